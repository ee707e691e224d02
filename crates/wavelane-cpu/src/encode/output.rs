//! Codes blocks and keeps what comes out.

use std::{path::Path, sync::Mutex};

use wavelane_codestream::{
    BlockStyle, Error, Result, grow,
    write::{Coded, CodedBlock, Cut, Store},
};
use wavelane_math::Isa;

use super::{
    crew::lock,
    patch::Block,
    quantize::{self, FRACTION_BITS, Rounding},
    steps::{Scale, Steps},
    sweep::Sweep,
    truncate,
    wavelet::Sample,
};
use crate::block_encoder::{self, BlockEncoder, Input, Pass};

/// A tag has the sub-band from this bit up, and the block's index below.
const BAND_SHIFT: u32 = 40;

/// The index of the block with this tag.
pub fn index_of(tag: u64) -> usize {
    (tag & ((1 << BAND_SHIFT) - 1)) as usize
}

/// One thread's quantiser and block coder.
pub struct Coder {
    pub isa: Isa,
    pub encoder: BlockEncoder,
    scratch: quantize::Scratch,
}

impl Coder {
    pub fn new(isa: Isa) -> Self {
        Self {
            isa,
            encoder: BlockEncoder::new(isa),
            scratch: quantize::Scratch::default(),
        }
    }

    /// Takes in a block, and gives `done` any that are finished.
    pub fn push<T: Sample>(
        &mut self,
        block: &Block<T>,
        scale: Scale,
        style: BlockStyle,
        gains: bool,
        done: &mut dyn FnMut(block_encoder::Coded),
    ) -> Result<()> {
        let rounding = Rounding {
            factor: scale.factor,
            keeps_fraction: gains && T::PAIRS == 2,
        };
        let (samples, stride) = T::quantize(self.isa, block, rounding, &mut self.scratch)?;
        let input = Input {
            tag: (block.band as u64) << BAND_SHIFT | block.index as u64,
            samples,
            stride,
            width: block.width,
            height: block.height,
            orientation: block.orientation,
            style,
            fraction_bits: u8::from(rounding.keeps_fraction) * FRACTION_BITS,
            lowest_plane: 0,
            last_pass: Pass::CleanUp,
            gains,
        };
        self.encoder.push(&input, done);
        Ok(())
    }
}

/// About the memory that the tables here and in the writer take for a block.
pub fn bytes_for_block(many_cuts: bool, layers: u16) -> u64 {
    let cuts = if many_cuts { 24 } else { 1 };
    64 + 36 * cuts + 64 * cuts.min(layers.into())
}

/// The coded blocks of an image.
pub struct Output {
    pub store: Store,
    pub coded: Coded,
    /// With gains: what each cut is worth, and the component of each block.
    pub slopes: Vec<f32>,
    pub components: Vec<u16>,
    /// For each sub-band, the bits of its largest magnitude.
    pub bits: Vec<u8>,
}

impl Output {
    /// That of an image whose blocks are all empty.
    pub fn empty() -> Self {
        Self {
            store: Store::new(0, None),
            coded: Coded::default(),
            slopes: Vec::new(),
            components: Vec::new(),
            bits: Vec::new(),
        }
    }

    pub fn new(blocks: u64, steps: &Steps, memory: u64, spill: Option<&Path>) -> Result<Self> {
        let mut output = Self {
            store: Store::new(memory, spill),
            bits: vec![0; steps.0.len()],
            ..Self::empty()
        };
        let blocks = usize::try_from(blocks).unwrap_or(usize::MAX);
        grow(&mut output.coded.blocks, blocks)?;
        grow(&mut output.components, blocks)?;
        Ok(output)
    }

    /// Codes the picture's blocks, with all their passes in the first layer.
    pub fn fill<T: Sample>(
        self,
        sweep: Sweep,
        steps: &Steps,
        style: BlockStyle,
        gains: bool,
    ) -> Result<Self> {
        let (output, crew) = (Mutex::new(self), sweep.crew);
        let keep = |outcome: &mut Result<()>, coded: block_encoder::Coded| {
            if outcome.is_ok() && !coded.passes.is_empty() {
                *outcome = lock(&output).add(coded, steps, style, gains);
            }
        };
        sweep.run::<T>(&|coder, block| {
            let (mut outcome, scale) = (Ok(()), steps.0[block.band]);
            coder.push(block, scale, style, gains, &mut |it| keep(&mut outcome, it))?;
            outcome
        })?;
        crew.for_coders(&|coder| {
            let mut outcome = Ok(());
            coder.encoder.flush(&mut |it| keep(&mut outcome, it));
            outcome
        })?;
        Ok(output.into_inner().expect("no holder panics"))
    }

    fn add(
        &mut self,
        coded: block_encoder::Coded,
        steps: &Steps,
        style: BlockStyle,
        gains: bool,
    ) -> Result<()> {
        let band = (coded.tag >> BAND_SHIFT) as usize;
        let index = index_of(coded.tag);
        let (cuts, count) = (&mut self.coded.cuts, coded.passes.len());
        let first = cuts.len();
        if cuts.try_reserve(count).is_err() || u32::try_from(first + count).is_err() {
            return Err(Error::Limit("there are too many coding passes".into()));
        }
        for (passes, pass) in (1..).zip(coded.passes) {
            let ends_segment = style.segment_end(u32::from(passes) - 1) == u32::from(passes);
            if gains || ends_segment || usize::from(passes) == count {
                cuts.push(Cut {
                    passes,
                    end: pass.end,
                    layer: 0,
                });
            }
        }
        if gains {
            grow(&mut self.slopes, cuts.len())?;
            truncate::slopes(
                coded.passes,
                steps.0[band].weight,
                &mut self.slopes[first..],
            );
        }
        self.coded.blocks[index] = CodedBlock {
            offset: self.store.append(coded.bytes)?,
            planes: coded.planes,
            cuts: first as u32..cuts.len() as u32,
        };
        self.components[index] = steps.0[band].component;
        self.bits[band] = self.bits[band].max(coded.bits);
        Ok(())
    }
}

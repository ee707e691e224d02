//! The block encoders: classic (T.800 Annexes C and D) and HT (T.814).
//!
//! Each has a vector form and a plain twin, which write the same bytes.

mod classic;
mod ht;
mod padded;
#[cfg(test)]
mod tests;

pub use wavelane_codestream::classic::tables::Pass;
use wavelane_codestream::{BlockStyle, Orientation};
use wavelane_math::Isa;

/// Quantised coefficients, from a block's first. Magnitudes must be below 2^31.
#[derive(Clone, Copy)]
pub enum Samples<'a> {
    /// The faster kind.
    I16(&'a [i16]),
    /// For magnitudes that may not fit in 16 bits.
    I32(&'a [i32]),
}

/// One code-block to encode.
#[derive(Clone, Copy)]
pub struct Input<'a> {
    /// The caller's name for the block, given back in [`Coded`].
    pub tag: u64,
    /// Its coefficients, row by row.
    pub samples: Samples<'a>,
    /// The distance between rows, in samples.
    pub stride: usize,
    /// From 1 to 1,024.
    pub width: usize,
    /// From 1 to 1,024. Rounded up to powers of two of at least 4, the area is at most 4,096.
    pub height: usize,
    /// Which filters made its sub-band.
    pub orientation: Orientation,
    /// Which coder to use, and its switches.
    pub style: BlockStyle,
    /// How many low bits of each magnitude lie below bit-plane 0. They only refine the gains.
    /// With none, the coefficients count as exact once plane 0 is coded.
    pub fraction_bits: u8,
    /// The last bit-plane to code.
    pub lowest_plane: u8,
    /// The last pass to code in that plane: [`Pass::CleanUp`] for all of it. With another, an HT
    /// block has its clean-up pass in the plane above, then SigProp and perhaps MagRef.
    pub last_pass: Pass,
    /// Whether to measure [`CodedPass::gain`]. Only the classic coder does.
    pub gains: bool,
}

/// An encoded block.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Coded<'a> {
    /// From its [`Input`].
    pub tag: u64,
    /// One more than the bit-plane of its first pass, so that Mb less this is the number of zero
    /// bit-planes in its packet header.
    pub planes: u8,
    /// The bits in its largest magnitude, from plane 0 up. Mb must be at least this.
    pub bits: u8,
    /// Its codeword segments, one after another.
    pub bytes: &'a [u8],
    /// Its passes. With none, it is left out of every packet, and the fields above are zero.
    pub passes: &'a [CodedPass],
}

/// A point at which a block can be cut.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct CodedPass {
    /// How many of [`Coded::bytes`] decode this pass and all before it. It never falls from one
    /// pass to the next, and the last of those bytes is never FF.
    pub end: u32,
    /// How much this pass lowers the sum of squared errors, in squared quantisation steps.
    pub gain: f32,
}

/// One thread's block encoder, with its working memory.
///
/// The classic coder has a block in each vector lane, and a lane that ends its block takes the
/// next. So blocks come out late and in any order, and it pays to flush seldom.
pub struct BlockEncoder {
    classic: Box<dyn classic::BlockQueue>,
    ht: ht::Encoder,
}

impl BlockEncoder {
    /// An encoder that uses this instruction set.
    pub fn new(isa: Isa) -> Self {
        Self {
            classic: classic::encoder(isa),
            ht: ht::Encoder::new(isa),
        }
    }

    /// Takes in a block, and gives `done` any blocks that are finished. An HT block or an empty
    /// one is finished at once.
    pub fn push(&mut self, block: &Input, done: &mut dyn FnMut(Coded)) {
        if block.style.has(BlockStyle::HT) {
            done(self.ht.encode(block));
        } else {
            self.classic.push(block, done);
        }
    }

    /// Finishes all blocks.
    pub fn flush(&mut self, done: &mut dyn FnMut(Coded)) {
        self.classic.flush(done);
    }
}

impl Input<'_> {
    #[inline(always)]
    fn get(&self, x: usize, y: usize) -> i32 {
        match self.samples {
            Samples::I16(samples) => samples[y * self.stride + x].into(),
            Samples::I32(samples) => samples[y * self.stride + x],
        }
    }

    /// How many low bits of each magnitude are not coded.
    fn dropped_bits(&self) -> u32 {
        (u32::from(self.fraction_bits) + u32::from(self.lowest_plane)).min(31)
    }

    /// What comes of a block that has nothing to code.
    fn empty(&self) -> Coded<'static> {
        Coded {
            tag: self.tag,
            ..Coded::default()
        }
    }
}

/// Few processors can shift each word by its own count, but all can multiply.
const POWERS_OF_TWO: [u8; 16] = table!(16, 0, |n| 1 << (n % 8));

/// Where `Lanes::widen` puts a lane's word: in which vector, and where in that.
#[inline(always)]
fn word_of(lane: usize) -> (usize, usize) {
    (lane / 8 % 2, lane / 16 * 8 + lane % 8)
}

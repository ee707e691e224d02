//! A code-block: its quantization (Annex E), region of interest (Annex H) and share of the layers.

use fastrand::Rng;

use crate::geometry::{Orientation, Plane, Rect};
use crate::options::{BlockCoder, BlockStyle, Options, Style};
use crate::{classic, ht};

/// In place of a pass or a bit-plane: none.
pub const NEVER: u8 = u8::MAX;

/// What the blocks of a sub-band have in common.
#[derive(Clone, Copy)]
pub struct Band {
    pub orientation: Orientation,
    /// Δb, or `None` on the reversible path.
    pub step: Option<f64>,
    /// Mb.
    pub planes: u8,
    pub roi_shift: u8,
}

/// Quantized coefficients in raster order, after the region of interest's shift.
pub struct Coefficients {
    pub width: usize,
    pub height: usize,
    pub magnitudes: Vec<u64>,
    pub negative: Vec<bool>,
}

/// What a block coder gives.
pub struct Coded {
    pub passes: Vec<Pass>,
    /// The pass in which each sample becomes significant.
    pub significant_in: Vec<u8>,
}

/// The bytes that one coding pass adds.
pub struct Pass {
    pub bytes: Vec<u8>,
    pub ends_segment: bool,
    /// The number of passes that count once this one has come. HT has passes that add nothing.
    pub decoded: u8,
}

/// What a block's Lblock may be. Where blocks are mixed it tells their kind (T.814 A.4).
#[derive(Clone, Copy, PartialEq)]
pub enum Lblock {
    Any,
    /// A classic block's: no larger than the lengths need.
    Tight,
    /// An HT block's: over 3, and with a bit to spare.
    Loose,
}

pub struct Block {
    pub lblock: Lblock,
    rect: Rect,
    band: Band,
    coefficients: Coefficients,
    /// The bit-plane of the first pass.
    top: u8,
    coded: Coded,
    /// The number of passes in the first 0, 1, 2 and more layers.
    layer_ends: Vec<usize>,
}

impl Coefficients {
    pub fn magnitude(&self, x: usize, y: usize) -> u64 {
        self.magnitudes[y * self.width + x]
    }

    fn quantize(plane: &Plane, rect: Rect, band: Band, rng: &mut Rng) -> Self {
        let values = || rect.points().map(|(x, y)| plane.at(x, y));
        let magnitudes = values().map(|value| {
            let index = (value.abs() / band.step.unwrap_or(1.0)) as u64;
            let index = index.min((1 << band.planes) - 1);
            // What is too large for the background has to be of interest.
            let of_interest = index >> band.roi_shift != 0 || rng.bool();
            if of_interest {
                index << band.roi_shift
            } else {
                index
            }
        });
        Self {
            width: rect.width(),
            height: rect.height(),
            magnitudes: magnitudes.collect(),
            negative: values().map(|value| value < 0.0).collect(),
        }
    }
}

impl Coded {
    pub fn new(block: &Coefficients) -> Self {
        Self {
            passes: Vec::new(),
            significant_in: vec![NEVER; block.magnitudes.len()],
        }
    }
}

/// What the blocks of a tile-component have in common.
#[derive(Clone, Copy)]
pub struct Settings<'a> {
    pub style: &'a Style,
    pub layers: u16,
    pub options: &'a Options,
}

impl Block {
    pub fn encode(
        plane: &Plane,
        rect: Rect,
        band: Band,
        settings: Settings,
        rng: &mut Rng,
    ) -> Self {
        let coefficients = Coefficients::quantize(plane, rect, band, rng);
        let largest = coefficients
            .magnitudes
            .iter()
            .max()
            .expect("a block has a sample");
        let planes = (u64::BITS - largest.leading_zeros()) as u8;
        let Settings {
            style,
            layers,
            options,
        } = settings;
        let drops = options.drop_passes && rng.bool();
        let (is_ht, lblock) = match style.block_coder {
            BlockCoder::Classic => (false, Lblock::Any),
            BlockCoder::Ht => (true, Lblock::Any),
            BlockCoder::Mixed if rng.bool() => (false, Lblock::Tight),
            BlockCoder::Mixed => (true, Lblock::Loose),
        };
        let style = BlockStyle::from_bits(style.block_style_bits());
        let mut layer_ends = vec![0];
        let (top, coded) = if is_ht && planes > 0 {
            let highest = planes.min(band.planes + band.roi_shift - 1);
            let passes = choose_ht_passes(highest, drops, settings, rng);
            if passes.count > passes.first + 3 {
                // The first cleanup pass shares its packet with no other (T.814 B.3).
                layer_ends.push(usize::from(passes.first + rng.u8(1..=3)));
            }
            (
                passes.top,
                ht::encode(&coefficients, style.causal, passes, rng),
            )
        } else {
            let (top, all) = (planes.saturating_sub(1), (3 * planes).saturating_sub(2));
            let count = if drops { rng.u8(..=all) } else { all };
            (
                top,
                classic::encode(&coefficients, band.orientation, style, top, count),
            )
        };
        layer_ends.push(coded.passes.len());
        layer_ends.resize_with(usize::from(layers) + 1, || rng.usize(..=coded.passes.len()));
        layer_ends.sort_unstable();
        Self {
            lblock,
            rect,
            band,
            coefficients,
            top,
            coded,
            layer_ends,
        }
    }

    /// The number of missing most significant bit-planes (B.10.5).
    pub fn zero_planes(&self) -> usize {
        usize::from((self.band.planes + self.band.roi_shift).saturating_sub(self.top + 1))
    }

    /// The layer that first includes the block, or the number of layers.
    pub fn first_layer(&self) -> usize {
        self.layer_ends[1..].partition_point(|&end| end == 0)
    }

    pub fn passes_in(&self, layer: usize) -> &[Pass] {
        &self.coded.passes[self.layer_ends[layer]..self.layer_ends[layer + 1]]
    }

    /// The coefficients that a decoder rebuilds from the first `layers` layers (E.1.1.2, H.1).
    pub fn reconstruct(&self, layers: u16) -> Plane {
        let end = self.layer_ends[usize::from(layers).min(self.layer_ends.len() - 1)];
        let count = self.coded.passes[..end]
            .last()
            .map_or(0, |pass| pass.decoded);
        let Coefficients {
            magnitudes,
            negative,
            ..
        } = &self.coefficients;
        let samples = self
            .coded
            .significant_in
            .iter()
            .enumerate()
            .map(|(i, &significant_in)| {
                if significant_in >= count {
                    return 0.0;
                }
                let last = count - 1;
                let awaits_refinement = last % 3 == 1 && significant_in != last;
                let mut unknown = self.top - last.div_ceil(3) + u8::from(awaits_refinement);
                let mut magnitude = magnitudes[i] >> unknown << unknown;
                if magnitude >> self.band.roi_shift != 0 {
                    magnitude >>= self.band.roi_shift;
                    unknown = unknown.saturating_sub(self.band.roi_shift);
                }
                let midpoint = magnitude as f64 + (1u64 << unknown) as f64 / 2.0;
                let value = self
                    .band
                    .step
                    .map_or(midpoint.floor(), |step| midpoint * step);
                if negative[i] { -value } else { value }
            });
        Plane {
            rect: self.rect,
            samples: samples.collect(),
        }
    }
}

/// Picks the bit-planes, none above `highest`, of the placeholders and the first and last sets.
fn choose_ht_passes(highest: u8, drops: bool, settings: Settings, rng: &mut Rng) -> ht::Passes {
    let Settings {
        layers, options, ..
    } = settings;
    let last = if drops { rng.u8(..=highest) } else { 0 };
    let first = if options.multiple_sets && layers > 1 {
        rng.u8(last..=highest)
    } else {
        last
    };
    let top = if options.placeholder_passes {
        rng.u8(first..=highest)
    } else {
        first
    };
    let refinements = if last > 0 { rng.u8(..=2) } else { 0 };
    ht::Passes {
        top,
        first: 3 * (top - first),
        count: 3 * (top - last) + 1 + refinements,
    }
}

//! Statistics of the coefficients, which predict a file's size and error at any step.
//!
//! Every block adds the entropy of its magnitudes at each of many steps. That misses what contexts
//! gain, so for HT a sample of the blocks is also kept, and coded to correct the prediction.

use std::sync::{
    Mutex,
    atomic::{AtomicU64, Ordering::Relaxed},
};

use fearless_simd::prelude::*;
use fearless_simd_macros::simd;
use wavelane_codestream::{BlockStyle, Orientation, Result};
use wavelane_math::dispatch;

use super::{
    patch::{Block, LANES},
    steps::{FINEST, Steps},
    sweep::{Crew, Sweep, lock},
};

/// Magnitudes are counted in four bins to the octave. Bin 0 is all below the finest step.
const BINS: usize = 256;

/// Every fourth row is counted, which makes at most this many samples of a block.
const MOST_COUNTED: usize = 1024;

/// Sums are in 256ths, as integers, so that their order does not matter.
const UNIT: u64 = 256;

/// About what an HT block adds to its packet's header, in bytes.
const HEADER_BYTES: f64 = 1.8;

/// The lowest magnitude in a bin, from bin 1 up.
fn edge(bin: usize) -> f64 {
    f32::from_bits((FINEST as f32).to_bits() + ((bin as u32 - 1) << 21)).into()
}

/// A curve over the bins' edges, at any step.
fn at(curve: &[u64], step: f64) -> f64 {
    let bin = (1..BINS - 1).find(|&bin| step < edge(bin + 1));
    bin.map_or(0.0, |bin| {
        let value = |bin: usize| curve.get(bin).map_or(0.0, |&value| value as f64);
        let share = (step - edge(bin)) / (edge(bin + 1) - edge(bin));
        (value(bin) + share * (value(bin + 1) - value(bin))) / UNIT as f64
    })
}

/// The step at which a curve, given at each bin's edge, first falls to `goal`.
fn solve(curve: impl Fn(usize) -> f64, goal: f64) -> f64 {
    match (1..BINS).find(|&bin| curve(bin) <= goal) {
        None => edge(BINS - 1),
        Some(1) => FINEST,
        Some(bin) => {
            let share = (curve(bin - 1) - goal) / (curve(bin - 1) - curve(bin));
            edge(bin - 1) + share * (edge(bin) - edge(bin - 1))
        }
    }
}

/// A block of the sample.
struct Kept {
    band: usize,
    orientation: Orientation,
    width: usize,
    height: usize,
    samples: Vec<f32>,
    /// How many blocks it stands for.
    weight: u64,
}

pub struct Survey {
    /// For each bin, the coefficients in it.
    counts: [u64; BINS],
    /// For a step at each bin's edge, the entropy of all blocks, and of what the sample stands for.
    bits: [u64; BINS],
    kept_bits: [u64; BINS],
    kept: Vec<Kept>,
}

impl Survey {
    /// `steps` may be for any step. With `one_in`, about one in so many blocks of the finest level
    /// is kept, and twice the share of each level below.
    pub fn new(sweep: Sweep, steps: &Steps, one_in: Option<u64>) -> Result<Self> {
        let survey = Mutex::new(Self {
            counts: [0; BINS],
            bits: [0; BINS],
            kept_bits: [0; BINS],
            kept: Vec::new(),
        });
        let n_log_n = |n: usize| (n as f64 * (n.max(1) as f64).log2() * UNIT as f64) as u32;
        let logs = Vec::from_iter((0..=MOST_COUNTED).map(n_log_n));
        sweep.run::<f32>(&|coder, block| {
            let scale = steps.0[block.band];
            let factor = scale.factor * scale.weight.sqrt();
            let mut counts = [0; BINS];
            let counted = dispatch!(coder.isa, simd => count(simd, block, factor, &mut counts));
            let used = counts
                .iter()
                .rposition(|&count| count > 0)
                .map_or(0, |bin| bin + 1);
            let bits = entropies(&counts[..used], counted, &logs);
            let weight = one_in.map(|one_in| (one_in >> scale.level.saturating_sub(1)).max(1));
            // Multiples of the golden ratio spread evenly, whatever the width of the sub-band.
            let place = (block.index as u64).wrapping_mul(0x9E37_79B9_7F4A_7C15);
            let kept = weight.filter(|weight| place <= u64::MAX / weight);
            let kept = kept.map(|weight| Kept::new(block, weight));

            let share = UNIT * (block.width * block.height) as u64 / counted as u64;
            let survey = &mut *lock(&survey);
            for bin in 0..used {
                let bits = u64::from(bits[bin]) * share / UNIT;
                survey.counts[bin] += u64::from(counts[bin]) * share;
                survey.bits[bin] += bits;
                survey.kept_bits[bin] += bits * kept.as_ref().map_or(0, |kept| kept.weight);
            }
            survey.kept.extend(kept);
            Ok(())
        })?;
        Ok(survey.into_inner().expect("no holder panics"))
    }

    /// The entropy at a step, in bytes.
    pub fn bytes(&self, step: f64) -> f64 {
        at(&self.bits, step) / 8.0
    }

    pub fn step_for_bytes(&self, bytes: f64) -> f64 {
        solve(|bin| self.bits[bin] as f64 / (8 * UNIT) as f64, bytes)
    }

    /// The sum of squared errors with a step at each bin's edge.
    fn errors(&self) -> [f64; BINS] {
        let (mut errors, mut lost, mut coded) = ([0.0; BINS], 0.0, self.counts.iter().sum::<u64>());
        for (bin, error) in errors.iter_mut().enumerate().skip(1) {
            let (low, high) = (if bin > 1 { edge(bin - 1) } else { 0.0 }, edge(bin));
            lost += self.counts[bin - 1] as f64 * (low * low + low * high + high * high) / 3.0;
            coded -= self.counts[bin - 1];
            *error = (lost + coded as f64 * high * high / 12.0) / UNIT as f64;
        }
        errors
    }

    /// The sum of squared errors at about a step.
    pub fn error(&self, step: f64) -> f64 {
        let (errors, bin) = (self.errors(), (2..BINS - 1).find(|&bin| step < edge(bin)));
        let bin = bin.unwrap_or(BINS - 1);
        let share = ((step - edge(bin - 1)) / (edge(bin) - edge(bin - 1))).min(1.0);
        errors[bin - 1] + share * (errors[bin] - errors[bin - 1])
    }

    pub fn step_for_error(&self, error: f64) -> f64 {
        let errors = self.errors();
        solve(|bin| -errors[bin], -error)
    }

    /// Codes the sample at a step. Gives the ratio of its size to its entropy, unless it is empty.
    pub fn calibrate(
        &self,
        step: f64,
        steps: &Steps,
        style: BlockStyle,
        crew: &Crew,
    ) -> Result<Option<f64>> {
        let (bytes, blocks) = (AtomicU64::new(0), AtomicU64::new(0));
        crew.for_each(self.kept.chunks(8).collect(), &|_, coder, run: &[Kept]| {
            run.iter().try_for_each(|kept| {
                coder.push(
                    &kept.block(),
                    steps.0[kept.band],
                    style,
                    false,
                    &mut |coded| {
                        bytes.fetch_add(kept.weight * coded.bytes.len() as u64, Relaxed);
                        blocks.fetch_add(kept.weight * coded.passes.len() as u64, Relaxed);
                    },
                )
            })
        })?;
        let bytes = bytes.into_inner() as f64 + HEADER_BYTES * blocks.into_inner() as f64;
        let ratio = 8.0 * bytes / at(&self.kept_bits, step);
        Ok(ratio.is_normal().then_some(ratio))
    }
}

impl Kept {
    fn new(block: &Block<f32>, weight: u64) -> Self {
        let mut samples = Vec::with_capacity(block.width * block.height + LANES);
        (0..block.height).for_each(|y| samples.extend(block.row(y, block.width)));
        samples.extend([0.0; LANES]);
        Self {
            band: block.band,
            orientation: block.orientation,
            width: block.width,
            height: block.height,
            samples,
            weight,
        }
    }

    fn block(&self) -> Block<'_, f32> {
        Block {
            index: 0,
            band: self.band,
            orientation: self.orientation,
            samples: &self.samples,
            stride: self.width,
            width: self.width,
            height: self.height,
        }
    }
}

/// Counts the magnitudes of every fourth row, and gives their number.
#[inline(never)]
#[simd]
fn count<S: Simd>(simd: S, block: &Block<f32>, factor: f32, counts: &mut [u16; BINS]) -> usize {
    let lanes = S::f32s::LEN;
    let below = ((FINEST as f32).to_bits() >> 21) - 1;
    let (mut bins, mut counted) = ([0; MOST_COUNTED + LANES], 0);
    for y in ((block.index % 4).min(block.height - 1)..block.height).step_by(4) {
        let row = block.row(y, block.width.next_multiple_of(lanes));
        for (row, bins) in row
            .chunks_exact(lanes)
            .zip(bins[counted..].chunks_exact_mut(lanes))
        {
            let octaves = (S::f32s::from_slice(simd, row) * factor).abs().to_bits() >> 21;
            (octaves.clamp(below, below + BINS as u32 - 1) - below).store_slice(bins);
        }
        counted += block.width;
    }
    for &bin in &bins[..counted] {
        counts[bin as usize % BINS] += 1;
    }
    counted
}

/// For a step at each bin's edge: the entropy of the quantised magnitudes' lengths, plus a bit for
/// each sign and each bit below the first. `logs` has n log2 n.
fn entropies(counts: &[u16], counted: usize, logs: &[u32]) -> [u32; BINS] {
    let choose = |all: usize, some: usize| logs[all].saturating_sub(logs[some] + logs[all - some]);
    // The samples that reach each bin, and the bits that tell the rest of them.
    let (mut reach, mut rest, mut bits) = ([0; BINS + 4], [0; BINS + 4], [0; BINS]);
    for (bin, &count) in counts.iter().enumerate().rev() {
        let here = usize::from(reach[bin + 1] + count);
        reach[bin] = here as u16;
        rest[bin] = choose(here, reach[bin + 4].into()) + here as u32 * UNIT as u32 + rest[bin + 4];
        bits[bin] = choose(counted, here) + rest[bin];
    }
    bits
}

//! Statistics of the coefficients, which predict a file's size and error at any step.
//!
//! Every block adds the entropy of its magnitudes at each of many steps. That misses what contexts
//! gain, so a sample of the blocks is also kept, and coded to correct the prediction.

use std::sync::{
    Mutex,
    atomic::{AtomicU64, Ordering::Relaxed},
};

use fearless_simd::prelude::*;
use fearless_simd_macros::simd;
use wavelane_codestream::{BlockStyle, Orientation, Result};
use wavelane_math::dispatch;

use super::{
    crew::{Crew, lock},
    output::index_of,
    patch::{Block, LANES},
    steps::{FINEST, Steps},
    sweep::Sweep,
};
use crate::block_encoder::Coded;

/// Magnitudes are counted in four bins to the octave. Bin 0 is all below the finest step.
const BINS: usize = 256;

/// Every fourth row is counted, which makes at most this many samples of a block.
const MOST_COUNTED: usize = 1024;

/// Sums are in 256ths, as integers, so that their order does not matter.
const UNIT: u64 = 256;

/// About what a block adds to its packet's header, in bytes.
const HEADER_BYTES: u64 = 2;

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
            let weight = one_in.map(|one_in| (one_in >> scale.level.saturating_sub(1)).max(1));
            // Multiples of the golden ratio spread evenly, whatever the width of the sub-band.
            let place = (block.index as u64).wrapping_mul(0x9E37_79B9_7F4A_7C15);
            let kept = weight.filter(|weight| place <= u64::MAX / weight);
            // The luck of which rows are counted evens out over all blocks, but not over the few
            // that are kept. So those count all their rows, in turns.
            let turns = if kept.is_some() {
                block.height.min(4)
            } else {
                1
            };
            for turn in 0..turns {
                let first = (block.index + turn) % block.height.min(4);
                let mut counts = [0; BINS];
                let counted =
                    dispatch!(coder.isa, simd => count(simd, block, first, factor, &mut counts));
                let used = counts
                    .iter()
                    .rposition(|&count| count > 0)
                    .map_or(0, |bin| bin + 1);
                let bits = entropies(&counts[..used], counted, &logs);
                let share = UNIT * (block.width * block.height) as u64 / (counted * turns) as u64;
                let survey = &mut *lock(&survey);
                for bin in 0..used {
                    let bits = u64::from(bits[bin]) * share / UNIT;
                    survey.counts[bin] += u64::from(counts[bin]) * share;
                    survey.bits[bin] += bits;
                    survey.kept_bits[bin] += bits * kept.unwrap_or(0);
                }
            }
            if let Some(kept) = kept.map(|weight| Kept::new(block, weight)) {
                lock(&survey).kept.push(kept);
            }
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
        let bytes = AtomicU64::new(0);
        let add = |coded: Coded| {
            let header = if coded.passes.is_empty() {
                0
            } else {
                HEADER_BYTES
            };
            let weight = self.kept[index_of(coded.tag)].weight;
            bytes.fetch_add(weight * (coded.bytes.len() as u64 + header), Relaxed);
        };
        let runs = Vec::from_iter((0..self.kept.len()).step_by(8));
        crew.for_each(runs, &|_, coder, first| {
            let mut run = self.kept.iter().enumerate().skip(first).take(8);
            run.try_for_each(|(index, kept)| {
                coder.push(
                    &kept.block(index),
                    steps.0[kept.band],
                    style,
                    false,
                    &mut &add,
                )
            })
        })?;
        crew.for_coders(&|coder| {
            coder.encoder.flush(&mut &add);
            Ok(())
        })?;
        let bytes = bytes.into_inner() as f64;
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

    fn block(&self, index: usize) -> Block<'_, f32> {
        Block {
            index,
            band: self.band,
            orientation: self.orientation,
            samples: &self.samples,
            stride: self.width,
            width: self.width,
            height: self.height,
        }
    }
}

/// Counts the magnitudes of every fourth row from `first` on, and gives their number.
#[inline(never)]
#[simd]
fn count<S: Simd>(
    simd: S,
    block: &Block<f32>,
    first: usize,
    factor: f32,
    counts: &mut [u32; BINS],
) -> usize {
    let lanes = S::f32s::LEN;
    let below = ((FINEST as f32).to_bits() >> 21) as i32 - 1;
    let (mut bins, mut counted) = ([0; MOST_COUNTED + LANES], 0);
    for y in (first..block.height).step_by(4) {
        let row = block.row(y, block.width.next_multiple_of(2 * lanes));
        let outs = bins[counted..].chunks_exact_mut(2 * lanes);
        for (row, out) in row.chunks_exact(2 * lanes).zip(outs) {
            let low = (S::f32s::from_slice(simd, &row[..lanes]) * factor).abs();
            let high = (S::f32s::from_slice(simd, &row[lanes..]) * factor).abs();
            let (low, high): (S::i32s, S::i32s) = (low.bitcast(), high.bitcast());
            let quarters = (low >> 21).saturating_narrow(high >> 21) - below as i16;
            quarters.clamp(0, BINS as i16 - 1).store_slice(out);
        }
        counted += block.width;
    }
    // With two tables, a run of like samples waits on itself half as much.
    let mut others = [0; BINS];
    let (pairs, last) = bins[..counted].as_chunks();
    for &[one, other] in pairs {
        counts[usize::from(one as u8)] += 1;
        others[usize::from(other as u8)] += 1;
    }
    last.iter()
        .for_each(|&bin| counts[usize::from(bin as u8)] += 1);
    (counts.iter_mut().zip(others)).for_each(|(count, other)| *count += other);
    counted
}

/// For a step at each bin's edge: the entropy of the quantised magnitudes' lengths, plus a bit for
/// each sign and each bit below the first. `logs` has n log2 n.
fn entropies(counts: &[u32], counted: usize, logs: &[u32]) -> [u32; BINS] {
    let choose = |all: usize, some: usize| logs[all].saturating_sub(logs[some] + logs[all - some]);
    // The samples that reach each bin, and the bits that tell the rest of them.
    let (mut reach, mut rest, mut bits) = ([0; BINS + 4], [0; BINS + 4], [0; BINS]);
    for (bin, &count) in counts.iter().enumerate().rev() {
        let here = (reach[bin + 1] + count) as usize;
        reach[bin] = here as u32;
        rest[bin] =
            choose(here, reach[bin + 4] as usize) + here as u32 * UNIT as u32 + rest[bin + 4];
        bits[bin] = choose(counted, here) + rest[bin];
    }
    bits
}

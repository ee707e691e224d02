//! From a block's coefficients to the integers that are coded (T.800 E.1).

use std::ops::Range;

use fearless_simd::prelude::*;
use fearless_simd_macros::simd;
use wavelane_codestream::{Error, Result};
use wavelane_math::{Isa, dispatch};

use super::patch::{Block, LANES};
use crate::{block_encoder::Samples, memory::Buffer};

/// A block's integers, and the distance between their rows.
pub type Integers<'a> = (Samples<'a>, usize);

/// How floats become integers.
#[derive(Clone, Copy)]
pub struct Rounding {
    /// Turns a coefficient into steps.
    pub factor: f32,
    /// Whether the result keeps [`FRACTION_BITS`] below a step, for measuring what passes gain.
    pub keeps_fraction: bool,
}

/// The bits below a step that are taken into account.
pub const FRACTION_BITS: u8 = 4;
const STEP: i16 = 1 << FRACTION_BITS;

/// In sixteenths of a step: the least magnitude that is coded alone, and among large neighbours;
/// and the part of a neighbour's that counts. They give the best PSNR at equal size, on average
/// over photographs, X-rays and text.
const LEAST_ALONE: i16 = 18;
const LEAST_IN_CROWD: i16 = 13;
const ACTIVE: Range<i16> = 8..20;

/// One thread's working memory.
#[derive(Default)]
pub struct Scratch {
    integers: Buffer,
    activity: Buffer,
}

/// A type of coefficient.
pub trait Quantize: Sized {
    /// Integers stay as they are.
    fn quantize<'a>(
        isa: Isa,
        block: &Block<'a, Self>,
        rounding: Rounding,
        scratch: &'a mut Scratch,
    ) -> Result<Integers<'a>>;
}

macro_rules! unchanged {
    ($($integer:ty: $variant:ident),*) => {$(
        impl Quantize for $integer {
            fn quantize<'a>(
                _: Isa,
                block: &Block<'a, Self>,
                _: Rounding,
                _: &mut Scratch,
            ) -> Result<Integers<'a>> {
                Ok((Samples::$variant(block.samples), block.stride))
            }
        }
    )*};
}
unchanged!(i16: I16, i32: I32);

impl Quantize for i64 {
    fn quantize<'a>(
        _: Isa,
        block: &Block<'a, i64>,
        _: Rounding,
        scratch: &'a mut Scratch,
    ) -> Result<Integers<'a>> {
        let buffer = &mut scratch.integers;
        buffer.reserve::<i32>(block.width * block.height)?;
        for (y, out) in (0..block.height).zip(buffer.get_mut::<i32>().chunks_mut(block.width)) {
            for (out, &value) in out.iter_mut().zip(block.row(y, block.width)) {
                if value.unsigned_abs() >> 31 > 0 {
                    return Err(Error::Unsupported(
                        "these samples need coefficients of more than 32 bits; declare a smaller \
                         depth if they have one, or use no wavelet levels"
                            .into(),
                    ));
                }
                *out = value as i32;
            }
        }
        Ok((Samples::I32(buffer.get()), block.width))
    }
}

impl Quantize for f32 {
    fn quantize<'a>(
        isa: Isa,
        block: &Block<'a, f32>,
        rounding: Rounding,
        Scratch { integers, activity }: &'a mut Scratch,
    ) -> Result<Integers<'a>> {
        let stride = block.width.next_multiple_of(LANES);
        integers.reserve::<i32>(stride * block.height)?;
        let fine = rounding.factor * f32::from(STEP);
        let words = &mut integers.get_mut()[..stride * block.height];
        let largest = dispatch!(isa, simd => to_words(simd, block, fine, words, stride));
        if largest >= i16::MAX as u16 {
            let factor = if rounding.keeps_fraction {
                fine
            } else {
                rounding.factor
            };
            dispatch!(isa, simd => to_integers(simd, block, factor, integers.get_mut(), stride));
            return Ok((Samples::I32(integers.get()), stride));
        }
        activity.reserve::<i16>((stride + LANES) * (block.height + 2) + LANES)?;
        let shift = if rounding.keeps_fraction {
            0
        } else {
            FRACTION_BITS
        };
        if largest < LEAST_IN_CROWD as u16 {
            words.fill(0);
        } else {
            dispatch!(isa, simd => decide(simd, words, stride, shift.into(), activity.get_mut()));
        }
        Ok((Samples::I16(integers.get()), stride))
    }
}

#[inline(always)]
fn load<S: Simd>(simd: S, words: &[i16], at: usize) -> S::i16s {
    S::i16s::from_slice(simd, &words[at..at + S::i16s::LEN])
}

/// Rounds toward zero, saturating, and fills each row with zeros. Gives the largest magnitude.
#[inline(never)]
#[simd]
fn to_words<S: Simd>(
    simd: S,
    block: &Block<f32>,
    factor: f32,
    out: &mut [i16],
    stride: usize,
) -> u16 {
    const INSIDE: [i16; 2 * LANES] = table!(2 * LANES, 0, |lane| -((lane < LANES) as i16));
    let lanes = S::i16s::LEN;
    let mut largest = S::u16s::splat(simd, 0);
    for x in (0..stride).step_by(lanes) {
        let inside = load(
            simd,
            &INSIDE,
            LANES - block.width.saturating_sub(x).min(LANES),
        );
        let rows = block.samples[x..].windows(lanes).step_by(block.stride);
        for (row, out) in rows.zip(out.chunks_exact_mut(stride)) {
            let (low, high) = row.split_at(lanes / 2);
            let low: S::i32s = (S::f32s::from_slice(simd, low) * factor).to_int();
            let high: S::i32s = (S::f32s::from_slice(simd, high) * factor).to_int();
            let words = low.saturating_narrow(high) & inside;
            largest = largest.max(words.abs().cast_unsigned());
            words.store_slice(&mut out[x..x + lanes]);
        }
    }
    largest.reduce_max()
}

#[inline(never)]
#[simd]
fn to_integers<S: Simd>(simd: S, block: &Block<f32>, factor: f32, out: &mut [i32], stride: usize) {
    let lanes = S::f32s::LEN;
    for (y, out) in (0..block.height).zip(out.chunks_exact_mut(stride)) {
        for (row, out) in
            (block.row(y, stride).chunks_exact(lanes)).zip(out.chunks_exact_mut(lanes))
        {
            let integers: S::i32s = (S::f32s::from_slice(simd, row) * factor).to_int();
            integers.store_slice(out);
        }
    }
}

/// Decides which of the words, which have a fraction, are significant; then shifts them down.
///
/// A lone 1 among zeros takes many bits, and one among other significant samples hardly more than a
/// 0. So the magnitude at which a sample becomes significant falls as its neighbours grow.
#[inline(never)]
#[simd]
fn decide<S: Simd>(simd: S, words: &mut [i16], stride: usize, shift: u32, activity: &mut [i16]) {
    let (lanes, pitch) = (S::i16s::LEN, stride + LANES);
    let zero = S::i16s::splat(simd, 0);
    // Each sample's share in its neighbours' activity, with zeros all round.
    let (before, rows) = activity.split_at_mut(LANES);
    before.fill(0);
    let mut rows = rows.chunks_exact_mut(pitch);
    for (row, out) in words.chunks_exact(stride).zip(&mut rows) {
        let (out, after) = out.split_at_mut(stride);
        for (row, out) in row.chunks_exact(lanes).zip(out.chunks_exact_mut(lanes)) {
            (S::i16s::from_slice(simd, row)
                .abs()
                .clamp(ACTIVE.start, ACTIVE.end)
                - ACTIVE.start)
                .store_slice(out);
        }
        after[..LANES].fill(0);
    }
    rows.next().unwrap_or_default().fill(0);

    for x in (0..stride).step_by(lanes) {
        let mut rows = activity[LANES + x - 1..].windows(lanes + 2).step_by(pitch);
        let first = rows.next().unwrap_or_default();
        let (mut above, mut centre) = (zero, load(simd, first, 1));
        let mut sides = load(simd, first, 0) + load(simd, first, 2);
        for (row, next) in words.chunks_exact_mut(stride).zip(rows) {
            let (next_centre, next_sides) = (
                load(simd, next, 1),
                load(simd, next, 0) + load(simd, next, 2),
            );
            let around = above + sides + next_centre + next_sides;
            (above, centre, sides) = (centre + sides, next_centre, next_sides);
            let least =
                (S::i16s::splat(simd, LEAST_ALONE) - ((around * 3) >> 5)).max(LEAST_IN_CROWD);
            let word = load(simd, row, x);
            let (magnitude, sign) = (word.abs(), word >> 15);
            // Small magnitudes are cheaper and more common, so the others lean a little that way.
            let steps = magnitude
                .simd_lt(least)
                .select(magnitude.min(STEP - 1), (magnitude - 1).max(STEP))
                >> shift;
            ((steps ^ sign) - sign).store_slice(&mut row[x..x + lanes]);
        }
    }
}

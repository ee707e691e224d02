//! From wavelet output to stored samples: component transform, level shift and clamp (T.800 Annex G).

use std::ops::Add;

use fearless_simd::prelude::*;
use wavelane_codestream::{
    Component,
    transform::{BLUE_FROM_CB, GREEN_FROM_CB, GREEN_FROM_CR, RED_FROM_CR},
};

use crate::wavelet::Sample;

/// A run of one component, after any transform: as many samples as a vector has bytes.
pub trait Vectors<S: Simd, T: Sample> {
    fn get(&self, index: usize) -> T::Vector<S>;
}

/// How a type of wavelet output becomes samples.
pub trait Output: Sample {
    /// Component `INDEX` of the inverse RCT or ICT.
    fn transform<S: Simd, const INDEX: usize>(
        y: Self::Vector<S>,
        cb: Self::Vector<S>,
        cr: Self::Vector<S>,
    ) -> Self::Vector<S>;

    /// One vector of the run as 32-bit integers, in order, rounded and saturated.
    fn integers<S: Simd>(run: &impl Vectors<S, Self>, index: usize) -> S::i32s;

    /// One vector of the run as words, saturated.
    #[inline(always)]
    fn saturated<S: Simd>(run: &impl Vectors<S, Self>, index: usize) -> S::i16s {
        Self::integers(run, 2 * index).saturating_narrow(Self::integers(run, 2 * index + 1))
    }

    /// The run as 16-bit samples.
    #[inline(always)]
    fn words<S: Simd>(run: &impl Vectors<S, Self>, range: Range) -> [S::u8s; 2] {
        let (low, high, shift) = (range.low as i16, range.high as i16, range.shift as i16);
        [
            (Self::saturated(run, 0).max(low).min(high) + shift).to_bytes(),
            (Self::saturated(run, 1).max(low).min(high) + shift).to_bytes(),
        ]
    }

    /// The run as 8-bit samples.
    #[inline(always)]
    fn bytes<S: Simd>(run: &impl Vectors<S, Self>, range: Range) -> S::u8s {
        let samples = Self::saturated(run, 0).saturating_narrow(Self::saturated(run, 1));
        (samples.max(range.low as i8).min(range.high as i8) + range.shift as i8).to_bytes()
    }
}

/// The values that a component can have, and then its level shift.
#[derive(Clone, Copy)]
pub struct Range {
    low: i32,
    high: i32,
    shift: i32,
}

impl Range {
    fn of(format: Component) -> Self {
        let low = i32::MIN >> (32 - format.depth);
        Self {
            low,
            high: !low,
            shift: if format.signed { 0 } else { low.wrapping_neg() },
        }
    }

    /// Makes samples of `BITS` bits from some vectors of a run, side by side in each lane.
    #[inline(always)]
    fn pack<S: Simd, const BITS: u32>(self, run: &impl Vectors<S, f32>, first: usize) -> S::u32s {
        // Adding this rounds to nearest, ties to even, and leaves the integer in the low bits.
        const ROUNDER: f32 = (3 << 22) as f32;
        let ones = u32::MAX / ((1 << BITS) - 1);
        // Counted from the lowest value, no sample borrows from its neighbour.
        let offset = (self.low as u32)
            .wrapping_add(ROUNDER.to_bits())
            .wrapping_mul(ones);
        macro_rules! rounded {
            ($index:literal) => {
                (run.get(first + $index)
                    .max(self.low as f32)
                    .min(self.high as f32)
                    + ROUNDER)
                    .bitcast::<S::u32s>()
            };
        }
        let mut packed = rounded!(0) + (rounded!(1) << BITS);
        if BITS == 8 {
            packed += (rounded!(2) << 16) + (rounded!(3) << 24);
        }
        packed - offset
    }
}

/// The four vectors of a run each hold every fourth sample.
impl Output for f32 {
    #[inline(always)]
    fn transform<S: Simd, const INDEX: usize>(y: S::f32s, cb: S::f32s, cr: S::f32s) -> S::f32s {
        match INDEX {
            0 => cr.mul_add_precise(RED_FROM_CR, y),
            1 => cr.mul_add_precise(GREEN_FROM_CR, cb.mul_add_precise(GREEN_FROM_CB, y)),
            _ => cb.mul_add_precise(BLUE_FROM_CB, y),
        }
    }

    #[inline(always)]
    fn integers<S: Simd>(run: &impl Vectors<S, f32>, index: usize) -> S::i32s {
        let even = <[S::f32s; 2]>::from(run.get(0).interleave(run.get(2)))[index / 2];
        let odd = <[S::f32s; 2]>::from(run.get(1).interleave(run.get(3)))[index / 2];
        <[S::f32s; 2]>::from(even.interleave(odd))[index % 2]
            .round_ties_even()
            .to_int_precise()
    }

    #[inline(always)]
    fn words<S: Simd>(run: &impl Vectors<S, f32>, range: Range) -> [S::u8s; 2] {
        let (first, second) = range
            .pack::<S, 16>(run, 0)
            .interleave(range.pack::<S, 16>(run, 2));
        let least = (range.low + range.shift) as i16;
        [
            (first.bitcast::<S::i16s>() + least).to_bytes(),
            (second.bitcast::<S::i16s>() + least).to_bytes(),
        ]
    }

    #[inline(always)]
    fn bytes<S: Simd>(run: &impl Vectors<S, f32>, range: Range) -> S::u8s {
        range.pack::<S, 8>(run, 0).to_bytes() + (range.low + range.shift) as u8
    }
}

/// Equations G-6 to G-8, for one type of integer.
macro_rules! reversible {
    ($vector:ident, $add:ident) => {
        #[inline(always)]
        fn transform<S: Simd, const INDEX: usize>(
            y: S::$vector,
            cb: S::$vector,
            cr: S::$vector,
        ) -> S::$vector {
            let green = y - ((cb + cr) >> 2);
            [green.$add(cr), green, green.$add(cb)][INDEX]
        }
    };
}

impl Output for i16 {
    reversible!(i16s, saturating_add);

    #[inline(always)]
    fn integers<S: Simd>(run: &impl Vectors<S, i16>, index: usize) -> S::i32s {
        <[S::i32s; 2]>::from(run.get(index / 2).widen())[index % 2]
    }

    #[inline(always)]
    fn saturated<S: Simd>(run: &impl Vectors<S, i16>, index: usize) -> S::i16s {
        run.get(index)
    }
}

impl Output for i32 {
    reversible!(i32s, add);

    #[inline(always)]
    fn integers<S: Simd>(run: &impl Vectors<S, i32>, index: usize) -> S::i32s {
        run.get(index)
    }
}

impl Output for i64 {
    reversible!(i64s, add);

    #[inline(always)]
    fn integers<S: Simd>(run: &impl Vectors<S, i64>, index: usize) -> S::i32s {
        run.get(2 * index).saturating_narrow(run.get(2 * index + 1))
    }
}

/// The value of `INDEX` that stands for no component transform.
const PLAIN: usize = 3;

/// Writes `count` native-endian samples of one component, and up to four vectors more.
///
/// `lines` are the component's own, or the three that a transform joins, of which it is number
/// `index`. Each must have eight vectors to spare.
#[inline(always)]
pub fn store<S: Simd, T: Output>(
    simd: S,
    lines: &[&[T]],
    index: usize,
    format: Component,
    count: usize,
    out: &mut [u8],
) {
    match (lines, index) {
        (&[y, cb, cr], 0) => store_one::<S, T, 0>(simd, [y, cb, cr], format, count, out),
        (&[y, cb, cr], 1) => store_one::<S, T, 1>(simd, [y, cb, cr], format, count, out),
        (&[y, cb, cr], _) => store_one::<S, T, 2>(simd, [y, cb, cr], format, count, out),
        _ => store_one::<S, T, PLAIN>(simd, [lines[0]; 3], format, count, out),
    }
}

/// The same few vectors of each line.
struct Piece<'a, S, T, const INDEX: usize>(S, [&'a [T]; 3]);

impl<S: Simd, T: Output, const INDEX: usize> Vectors<S, T> for Piece<'_, S, T, INDEX> {
    #[inline(always)]
    fn get(&self, index: usize) -> T::Vector<S> {
        let Self(simd, [y, cb, cr]) = *self;
        let at = index * T::Vector::<S>::LEN..(index + 1) * T::Vector::<S>::LEN;
        let y = T::Vector::<S>::from_slice(simd, &y[at.clone()]);
        let cb = T::Vector::<S>::from_slice(simd, &cb[at.clone()]);
        let cr = T::Vector::<S>::from_slice(simd, &cr[at]);
        if INDEX == PLAIN {
            y
        } else {
            T::transform::<S, INDEX>(y, cb, cr)
        }
    }
}

#[inline(always)]
fn store_one<S: Simd, T: Output, const INDEX: usize>(
    simd: S,
    lines: [&[T]; 3],
    format: Component,
    count: usize,
    out: &mut [u8],
) {
    let (size, range) = (S::u8s::LEN, Range::of(format));
    let pieces = pieces(lines, count, size);
    match format.sample_bytes() {
        1 => {
            for (((y, cb), cr), out) in pieces.zip(out.chunks_exact_mut(size)) {
                T::bytes(&Piece::<S, T, INDEX>(simd, [y, cb, cr]), range).store_slice(out);
            }
        }
        2 => {
            for (((y, cb), cr), out) in pieces.zip(out.chunks_exact_mut(2 * size)) {
                let [first, second] = T::words(&Piece::<S, T, INDEX>(simd, [y, cb, cr]), range);
                first.store_slice(&mut out[..size]);
                second.store_slice(&mut out[size..]);
            }
        }
        _ => {
            for (((y, cb), cr), out) in pieces.zip(out.chunks_exact_mut(4 * size)) {
                for (index, out) in out.chunks_exact_mut(size).enumerate() {
                    let samples = T::integers(&Piece::<S, T, INDEX>(simd, [y, cb, cr]), index);
                    (samples.max(range.low).min(range.high) + range.shift)
                        .to_bytes()
                        .store_slice(out);
                }
            }
        }
    }
}

#[inline(always)]
fn pieces<T>(
    [y, cb, cr]: [&[T]; 3],
    count: usize,
    size: usize,
) -> impl Iterator<Item = ((&[T], &[T]), &[T])> {
    let y = y[..count.next_multiple_of(size)].chunks_exact(size);
    y.zip(cb.chunks_exact(size)).zip(cr.chunks_exact(size))
}

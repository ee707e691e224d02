//! From wavelet output to stored samples: component transform, level shift and clamp (T.800 Annex G).

use std::ops::Add;

use fearless_simd::prelude::*;
use wavelane_codestream::{
    Component,
    transform::{BLUE_FROM_CB, GREEN_FROM_CB, GREEN_FROM_CR, RED_FROM_CR},
};

use crate::wavelet::Sample;

/// A run of vectors of one component, after any transform.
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

    /// One vector of the run as 32-bit integers, rounded and saturated.
    fn integers<S: Simd>(run: &impl Vectors<S, Self>, index: usize) -> S::i32s;

    /// One vector of the run as words, rounded and saturated.
    #[inline(always)]
    fn words<S: Simd>(run: &impl Vectors<S, Self>, index: usize) -> S::i16s {
        Self::integers(run, 2 * index).saturating_narrow(Self::integers(run, 2 * index + 1))
    }
}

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
        run.get(index).round_ties_even().to_int_precise()
    }

    #[inline(always)]
    fn words<S: Simd>(run: &impl Vectors<S, f32>, index: usize) -> S::i16s {
        // Adding this rounds to nearest, ties to even, and leaves the integer in the low bits.
        const ROUNDER: f32 = (3 << 22) as f32;
        const BITS: i32 = ROUNDER.to_bits() as i32;
        let first = (run.get(2 * index) + ROUNDER).bitcast::<S::i32s>().max(0) - BITS;
        first.saturating_narrow(
            (run.get(2 * index + 1) + ROUNDER)
                .bitcast::<S::i32s>()
                .max(0)
                - BITS,
        )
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
    fn words<S: Simd>(run: &impl Vectors<S, i16>, index: usize) -> S::i16s {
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

/// Writes `count` native-endian samples of one component, and up to two vectors more.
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
    let bytes = S::u8s::LEN;
    let low = i32::MIN >> (32 - format.depth);
    let (high, shift) = (!low, if format.signed { 0 } else { low.wrapping_neg() });
    match format.sample_bytes() {
        1 => {
            for (((y, cb), cr), out) in pieces(lines, count, bytes).zip(out.chunks_exact_mut(bytes))
            {
                let piece = Piece::<S, T, INDEX>(simd, [y, cb, cr]);
                let samples = T::words(&piece, 0).saturating_narrow(T::words(&piece, 1));
                (samples.max(low as i8).min(high as i8) + shift as i8)
                    .to_bytes()
                    .store_slice(out);
            }
        }
        2 => {
            for (((y, cb), cr), out) in
                pieces(lines, count, bytes / 2).zip(out.chunks_exact_mut(bytes))
            {
                let samples = T::words(&Piece::<S, T, INDEX>(simd, [y, cb, cr]), 0);
                (samples.max(low as i16).min(high as i16) + shift as i16)
                    .to_bytes()
                    .store_slice(out);
            }
        }
        _ => {
            for (((y, cb), cr), out) in
                pieces(lines, count, bytes / 2).zip(out.chunks_exact_mut(2 * bytes))
            {
                for (index, out) in out.chunks_exact_mut(bytes).enumerate() {
                    let samples = T::integers(&Piece::<S, T, INDEX>(simd, [y, cb, cr]), index);
                    (samples.max(low).min(high) + shift)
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

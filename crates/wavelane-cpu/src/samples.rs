//! From wavelet output to stored samples: component transform, level shift and clamp (T.800 Annex G).

use fearless_simd::prelude::*;
use wavelane_codestream::Component;

use crate::wavelet::{Sample, mean};

/// Equations G-12 to G-14.
const RED_FROM_CR: f32 = 1.402;
const GREEN_FROM_CB: f32 = -0.344_136_3;
const GREEN_FROM_CR: f32 = -0.714_136_3;
const BLUE_FROM_CB: f32 = 1.772;

/// How a type of wavelet output becomes samples.
pub trait Output: Sample {
    /// Component `INDEX` of the inverse RCT or ICT.
    fn transform<S: Simd, const INDEX: usize>(
        y: Self::Vector<S>,
        cb: Self::Vector<S>,
        cr: Self::Vector<S>,
    ) -> Self::Vector<S>;

    /// A vector of rounded, saturated words from the first one or two of `vector(0)`, `vector(1)`.
    fn words<S: Simd>(vector: impl Fn(usize) -> Self::Vector<S>) -> S::i16s;

    /// Writes a vector as rounded, saturated 32-bit integers.
    fn integers<S: Simd>(vector: Self::Vector<S>, write: impl FnMut(S::i32s));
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
    fn words<S: Simd>(vector: impl Fn(usize) -> S::f32s) -> S::i16s {
        // Adding this rounds to nearest, ties to even, and leaves the integer in the low bits.
        const ROUNDER: f32 = (3 << 22) as f32;
        let round =
            |x: S::f32s| (x + ROUNDER).bitcast::<S::i32s>().max(0) - ROUNDER.to_bits() as i32;
        round(vector(0)).saturating_narrow(round(vector(1)))
    }

    #[inline(always)]
    fn integers<S: Simd>(vector: S::f32s, mut write: impl FnMut(S::i32s)) {
        write(vector.round_ties_even().to_int_precise());
    }
}

impl Output for i32 {
    #[inline(always)]
    fn transform<S: Simd, const INDEX: usize>(y: S::i32s, cb: S::i32s, cr: S::i32s) -> S::i32s {
        let green = y - (mean(cb, cr) >> 1);
        [green + cr, green, green + cb][INDEX]
    }

    #[inline(always)]
    fn words<S: Simd>(vector: impl Fn(usize) -> S::i32s) -> S::i16s {
        vector(0).saturating_narrow(vector(1))
    }

    #[inline(always)]
    fn integers<S: Simd>(vector: S::i32s, mut write: impl FnMut(S::i32s)) {
        write(vector);
    }
}

impl Output for i16 {
    #[inline(always)]
    fn transform<S: Simd, const INDEX: usize>(y: S::i16s, cb: S::i16s, cr: S::i16s) -> S::i16s {
        let green = y - ((cb + cr) >> 2);
        [green.saturating_add(cr), green, green.saturating_add(cb)][INDEX]
    }

    #[inline(always)]
    fn words<S: Simd>(vector: impl Fn(usize) -> S::i16s) -> S::i16s {
        vector(0)
    }

    #[inline(always)]
    fn integers<S: Simd>(vector: S::i16s, mut write: impl FnMut(S::i32s)) {
        let (low, high) = vector.widen();
        write(low);
        write(high);
    }
}

/// What a line of samples is made from.
#[derive(Clone, Copy)]
pub enum Lines<'a, T> {
    Plain(&'a [T]),
    /// The three transformed components, and which of the results is wanted.
    Transformed([&'a [T]; 3], usize),
}

/// Writes `count` native-endian samples, and up to a vector more. Lines must have four to spare.
#[inline(always)]
pub fn store<S: Simd, T: Output>(
    simd: S,
    lines: Lines<T>,
    format: Component,
    count: usize,
    out: &mut [u8],
) {
    match lines {
        Lines::Plain(line) => store_with(simd, [line; 3], |y, _, _| y, format, count, out),
        Lines::Transformed(lines, 0) => {
            store_with(simd, lines, T::transform::<S, 0>, format, count, out)
        }
        Lines::Transformed(lines, 1) => {
            store_with(simd, lines, T::transform::<S, 1>, format, count, out)
        }
        Lines::Transformed(lines, _) => {
            store_with(simd, lines, T::transform::<S, 2>, format, count, out)
        }
    }
}

#[inline(always)]
fn store_with<S: Simd, T: Output>(
    simd: S,
    lines: [&[T]; 3],
    transform: impl Fn(T::Vector<S>, T::Vector<S>, T::Vector<S>) -> T::Vector<S>,
    format: Component,
    count: usize,
    out: &mut [u8],
) {
    let (lanes, bytes) = (T::Vector::<S>::LEN, S::u8s::LEN);
    let low = i32::MIN >> (32 - format.depth);
    let (high, shift) = (!low, if format.signed { 0 } else { low.wrapping_neg() });
    // Each turn of a loop takes `samples` from every line.
    macro_rules! for_each {
        ($samples:expr, $size:expr, |$vector:ident, $out:ident| $body:expr) => {{
            let [y, cb, cr] =
                lines.map(|line| line[..count.next_multiple_of($samples)].chunks_exact($samples));
            for (((y, cb), cr), $out) in y
                .zip(cb)
                .zip(cr)
                .zip(out.chunks_exact_mut($samples * $size))
            {
                let load = |line: &[T], index: usize| {
                    T::Vector::<S>::from_slice(simd, &line[index * lanes..][..lanes])
                };
                let $vector =
                    |index: usize| transform(load(y, index), load(cb, index), load(cr, index));
                $body
            }
        }};
    }
    match format.sample_bytes() {
        1 => for_each!(bytes, 1, |vector, out| {
            let first = T::words::<S>(vector);
            let samples =
                first.saturating_narrow(T::words::<S>(|index| vector(index + bytes / 2 / lanes)));
            (samples.max(low as i8).min(high as i8) + shift as i8)
                .to_bytes()
                .store_slice(out);
        }),
        2 => for_each!(bytes / 2, 2, |vector, out| {
            (T::words::<S>(vector).max(low as i16).min(high as i16) + shift as i16)
                .to_bytes()
                .store_slice(out);
        }),
        _ => for_each!(lanes, 4, |vector, out| {
            let mut at = 0;
            T::integers::<S>(vector(0), |samples| {
                (samples.max(low).min(high) + shift)
                    .to_bytes()
                    .store_slice(&mut out[at..at + bytes]);
                at += bytes;
            });
        }),
    }
}

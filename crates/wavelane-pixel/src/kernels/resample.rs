//! Chroma filters on floats. `count` is the length of the shorter side.

use fearless_simd::prelude::*;
use fearless_simd_macros::simd;
use wavelane_math::{Isa, dispatch};

use crate::{Siting, run::Line};

/// Gives each pixel the sample that it is nearest to, or the mean of two that are equally near.
/// `from` has one more sample than `count`.
pub fn enlarge(isa: Isa, siting: Siting, from: &Line, to: &mut Line, count: usize) {
    #[inline(never)]
    #[simd]
    fn run<S: Simd>(simd: S, siting: Siting, from: &Line, to: &mut Line, count: usize) {
        let len = S::f32s::LEN;
        for (index, out) in
            to.0.chunks_exact_mut(2 * len)
                .take(count.div_ceil(len))
                .enumerate()
        {
            let from = &from.0[index * len..][..len + 1];
            let even = S::f32s::from_slice(simd, &from[..len]);
            let odd = match siting {
                Siting::Left => (even + S::f32s::from_slice(simd, &from[1..])) * 0.5,
                Siting::Center => even,
            };
            let (low, high) = even.interleave(odd);
            low.store_slice(&mut out[..len]);
            high.store_slice(&mut out[len..]);
        }
    }
    dispatch!(isa, simd => run(simd, siting, from, to, count));
}

/// Weighs the pixels 1 2 1 around a sample on the left, or 1 1 around one in the centre.
pub fn shrink(isa: Isa, siting: Siting, before: f32, from: &Line, to: &mut Line, count: usize) {
    #[inline(never)]
    #[simd]
    fn run<S: Simd>(
        simd: S,
        siting: Siting,
        mut before: f32,
        from: &Line,
        to: &mut Line,
        count: usize,
    ) {
        let len = S::f32s::LEN;
        let outs = to.0.chunks_exact_mut(len).take(count.div_ceil(len));
        for (from, out) in from.0.chunks_exact(2 * len).zip(outs) {
            let low = S::f32s::from_slice(simd, &from[..len]);
            let (even, odd) = low.deinterleave(S::f32s::from_slice(simd, &from[len..]));
            let mean = match siting {
                Siting::Left => {
                    (odd.shift_elements_right::<1>(before) + odd + (even + even)) * 0.25
                }
                Siting::Center => (even + odd) * 0.5,
            };
            mean.store_slice(out);
            before = from[2 * len - 1];
        }
    }
    dispatch!(isa, simd => run(simd, siting, before, from, to, count));
}

/// Makes `row` the mean of itself and `other`.
pub fn average(isa: Isa, other: &Line, row: &mut Line, count: usize) {
    #[inline(never)]
    #[simd]
    fn run<S: Simd>(_simd: S, other: &Line, row: &mut Line, count: usize) {
        for (value, other) in row.0[..count].iter_mut().zip(&other.0) {
            *value = (*value + other) * 0.5;
        }
    }
    dispatch!(isa, simd => run(simd, other, row, count));
}

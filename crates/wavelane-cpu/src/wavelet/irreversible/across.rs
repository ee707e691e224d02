//! The 9/7 wavelet's four lifting steps along a line, in registers.

use fearless_simd::prelude::*;
use fearless_simd_macros::simd;

use super::place;
use crate::{
    ahead::Ahead,
    wavelet::{MARGIN, Output, PITCH, Sample, lifting::load},
};

/// Lines that have been lifted down, [`PITCH`] apart.
pub struct Lines<'a> {
    pub low: &'a [f32],
    /// `None` stands for zeros.
    pub high: Option<&'a [f32]>,
    /// The column of the first input, which is two before the first that gives output.
    pub lead: usize,
    /// The columns that give output.
    pub columns: usize,
}

/// Makes a batch of a level's lines.
#[inline(always)]
pub fn lift<S: Simd>(simd: S, lines: Lines, out: Output<f32>, ahead: &mut Ahead) {
    match (lines.high.is_some(), out.is_finest) {
        (true, true) => lift_lines::<S, true, true>(simd, lines, out, ahead),
        (true, false) => lift_lines::<S, true, false>(simd, lines, out, ahead),
        (false, true) => lift_lines::<S, false, true>(simd, lines, out, ahead),
        (false, false) => lift_lines::<S, false, false>(simd, lines, out, ahead),
    }
}

#[inline(never)]
#[simd]
fn lift_lines<S: Simd, const HIGH: bool, const FINEST: bool>(
    simd: S,
    lines: Lines,
    out: Output<f32>,
    ahead: &mut Ahead,
) {
    let lanes = S::f32s::LEN;
    let length = lines.columns.div_ceil(2 * lanes) * lanes;
    // The outputs lag two columns behind the inputs, and one vector more starts the steps off.
    let first = lines.lead + 4;
    let planes = [place(first + 1), place(first), place(first - 1)].map(|start| start - lanes);
    let inputs = lines.low.chunks_exact(PITCH);
    let inputs = inputs.zip(lines.high.unwrap_or(lines.low).chunks_exact(PITCH));
    for ((low, high), line) in inputs.zip(out.lines.chunks_exact_mut(out.stride)) {
        let [odd, even, before] = planes;
        let inputs = [
            &low[even..],
            &low[odd..],
            &high[before..],
            &high[even..],
            &high[odd..],
        ];
        let mut carried = [S::f32s::splat(simd, 0.0); 3];
        steps::<S, HIGH>(simd, inputs, 0, &mut carried);
        let [a, b, c, d, e] = inputs;
        let inputs = [
            &a[lanes..][..length],
            &b[lanes..][..length],
            &c[lanes..][..length],
            &d[lanes..][..length],
            &e[lanes..][..length],
        ];
        let mut x = 0;
        if FINEST {
            let mut stream = ahead.share(length / lanes);
            let line = &mut line[MARGIN..][..4 * length];
            while x + lanes <= length {
                stream.advance(simd);
                let [a, b, c, d, e] = steps::<S, HIGH>(simd, inputs, x, &mut carried);
                let line = &mut line[4 * x..4 * x + 4 * lanes];
                if out.starts_odd {
                    store_fours::<S>([b, c, d, e], line);
                } else {
                    store_fours::<S>([a, b, c, d], line);
                }
                x += lanes;
            }
        } else {
            let (even, odd) = line.split_at_mut(out.stride / 2);
            let (even, odd) = (
                &mut even[MARGIN / 2..][..2 * length],
                &mut odd[MARGIN / 2..][..2 * length],
            );
            while x + lanes <= length {
                let [a, b, c, d, _] = steps::<S, HIGH>(simd, inputs, x, &mut carried);
                let at = 2 * x..2 * x + 2 * lanes;
                store_planes::<S>([a, b, c, d], &mut even[at.clone()], &mut odd[at]);
                x += lanes;
            }
        }
    }
}

/// Takes, in each lane, the low-pass columns `n` and `n + 1` and the high-pass ones from `n - 1` to
/// `n + 1`. Gives the samples from `2n - 4` to `2n`.
#[inline(always)]
fn steps<S: Simd, const HIGH: bool>(
    simd: S,
    inputs: [&[f32]; 5],
    x: usize,
    carried: &mut [S::f32s; 3],
) -> [S::f32s; 5] {
    let mut low: [S::f32s; 2] = [load(simd, inputs[0], x), load(simd, inputs[1], x)];
    let mut high = [S::f32s::splat(simd, 0.0); 3];
    if HIGH {
        high = [
            load(simd, inputs[2], x),
            load(simd, inputs[3], x),
            load(simd, inputs[4], x),
        ];
        low = [
            f32::update::<S>(0, low[0], high[0] + high[1]),
            f32::update::<S>(0, low[1], high[1] + high[2]),
        ];
    }
    // Each step's columns are one or two before those of the last.
    let even = [shift_in::<S>(&mut carried[0], low[1]), low[0], low[1]];
    let odd = [
        f32::predict::<S>(0, high[0], even[0] + even[1]),
        f32::predict::<S>(0, high[1], even[1] + even[2]),
    ];
    let odd = [shift_in::<S>(&mut carried[1], odd[1]), odd[0], odd[1]];
    let even = [
        f32::update::<S>(1, even[0], odd[0] + odd[1]),
        f32::update::<S>(1, even[1], odd[1] + odd[2]),
    ];
    let even = [shift_in::<S>(&mut carried[2], even[1]), even[0], even[1]];
    [
        even[0],
        f32::predict::<S>(1, odd[0], even[0] + even[1]),
        even[1],
        f32::predict::<S>(1, odd[1], even[1] + even[2]),
        even[2],
    ]
}

/// Moves the lanes up by one, after the last lane of the vector before.
#[inline(always)]
fn shift_in<S: Simd>(before: &mut S::f32s, vector: S::f32s) -> S::f32s {
    let before = std::mem::replace(before, vector);
    match S::f32s::LEN {
        4 => before.slide::<3>(vector),
        8 => before.slide::<7>(vector),
        _ => before.slide::<15>(vector),
    }
}

/// Stores vectors that each hold every fourth column, as they are.
#[inline(always)]
pub fn store_fours<S: Simd>(vectors: [S::f32s; 4], line: &mut [f32]) {
    for (vector, place) in vectors.iter().zip(line.chunks_exact_mut(S::f32s::LEN)) {
        vector.store_slice(place);
    }
}

/// Stores vectors that each hold every fourth column, in the two planes of a line.
#[inline(always)]
fn store_planes<S: Simd>([a, b, c, d]: [S::f32s; 4], even: &mut [f32], odd: &mut [f32]) {
    for (plane, (first, second)) in [(even, a.interleave(c)), (odd, b.interleave(d))] {
        first.store_slice(&mut plane[..S::f32s::LEN]);
        second.store_slice(&mut plane[S::f32s::LEN..]);
    }
}

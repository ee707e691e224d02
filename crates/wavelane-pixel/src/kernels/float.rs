//! Runs the formulas on vectors.

use std::ops::Range;

use fearless_simd::prelude::*;
use fearless_simd_macros::simd;
use wavelane_math::{F32s, Isa, U32s, dispatch, prefetch};

use crate::{
    formula::{Float, Pixels},
    run::{CHUNK, Line},
    step::{ColorStep, FromSample, LANES, ToSample},
};

impl<S: Simd> Float for F32s<S> {
    #[inline(always)]
    fn any(mask: S::mask32s) -> bool {
        mask.any_true()
    }

    #[inline(always)]
    fn gather<const N: usize>(table: &[[f32; N]], index: U32s<S>) -> [Self; N] {
        let mut values = [F32s::new(index.0.token(), 0.0); N];
        for (lane, &index) in index.0.as_slice().iter().enumerate() {
            for (value, entry) in values.iter_mut().zip(table[index as usize]) {
                value.0.as_mut_slice()[lane] = entry;
            }
        }
        values
    }
}

/// The addresses that the next chunk will read and write. Asking for them a little at a time, while
/// this one is computed, hides the wait for memory.
#[derive(Clone, Default)]
pub struct Ahead(pub [Range<usize>; 2]);

impl Ahead {
    #[inline(always)]
    fn advance<S: Simd>(&mut self, simd: S) {
        for range in &mut self.0 {
            if range.start < range.end {
                prefetch(simd, range.start);
                prefetch(simd, range.start + 64);
                range.start += 128;
            }
        }
    }
}

/// The lanes of a chunk.
struct Vectors<'a, S> {
    simd: S,
    lanes: &'a mut [Line; LANES],
    width: usize,
    ahead: Ahead,
}

impl<S: Simd> Pixels for Vectors<'_, S> {
    type Float = F32s<S>;

    #[inline(always)]
    fn map<const I: usize, const O: usize>(
        &mut self,
        inputs: [usize; I],
        outputs: [usize; O],
        function: impl Fn([F32s<S>; I]) -> [F32s<S>; O],
    ) {
        let len = S::f32s::LEN;
        for at in 0..self.width.min(CHUNK).div_ceil(len) {
            let mut values = [F32s::new(self.simd, 0.0); I];
            for index in 0..I {
                values[index] = F32s::load(self.simd, &self.lanes[inputs[index]].0[at * len..]);
            }
            self.ahead.advance(self.simd);
            let results = function(values);
            for index in 0..O {
                results[index].store(&mut self.lanes[outputs[index]].0[at * len..]);
            }
        }
    }
}

/// Runs a step on the first `width` pixels of the lanes, with which `lines` starts.
pub fn color(isa: Isa, step: &ColorStep, lines: &mut [Line], width: usize, ahead: &mut Ahead) {
    let lanes = lines.first_chunk_mut().expect("every plan has the lanes");
    dispatch!(isa, simd => apply(simd, step, lanes, width, ahead));
}

#[inline(never)]
#[simd]
fn apply<S: Simd>(
    simd: S,
    step: &ColorStep,
    lanes: &mut [Line; LANES],
    width: usize,
    ahead: &mut Ahead,
) {
    let mut vectors = Vectors {
        simd,
        lanes,
        width,
        ahead: ahead.clone(),
    };
    step.apply(&mut vectors);
    *ahead = vectors.ahead;
}

/// Turns `count` samples into floats. Both sides are rounded up to whole vectors of samples.
pub fn load(isa: Isa, how: FromSample, samples: &[u8], out: &mut [u8], count: usize) {
    dispatch!(isa, simd => load_any(simd, how, samples, out, count));
}

#[inline(never)]
#[simd]
fn load_any<S: Simd>(simd: S, how: FromSample, samples: &[u8], out: &mut [u8], count: usize) {
    // Each arm knows its variant, so that its loop has no branch.
    match how {
        FromSample::Fraction { bytes: 1, .. } => load_sized::<S, 1>(simd, how, samples, out, count),
        FromSample::Fraction { .. } => load_sized::<S, 2>(simd, how, samples, out, count),
        FromSample::Integer { bytes: 1, .. } => load_sized::<S, 1>(simd, how, samples, out, count),
        FromSample::Integer { bytes: 2, .. } => load_sized::<S, 2>(simd, how, samples, out, count),
        FromSample::Integer { .. } => load_sized::<S, 4>(simd, how, samples, out, count),
        FromSample::Half => load_sized::<S, 2>(simd, how, samples, out, count),
        FromSample::Float => out[..4 * count].copy_from_slice(&samples[..4 * count]),
    }
}

#[inline(always)]
fn load_sized<S: Simd, const BYTES: usize>(
    simd: S,
    how: FromSample,
    samples: &[u8],
    out: &mut [u8],
    count: usize,
) {
    let len = S::u8s::LEN;
    let samples = &samples[..(count * BYTES).next_multiple_of(len)];
    for (bytes, out) in samples
        .chunks_exact(len)
        .zip(out.chunks_exact_mut(4 * len / BYTES))
    {
        let packed = S::u8s::from_slice(simd, bytes);
        let mut wide = [S::u32s::from_bytes(packed); 4];
        if BYTES == 1 {
            let (low, high) = packed.widen();
            ((wide[0], wide[1]), (wide[2], wide[3])) = (low.widen(), high.widen());
        } else if BYTES == 2 {
            (wide[0], wide[1]) = packed.bitcast::<S::u16s>().widen();
        }
        for index in 0..4 / BYTES {
            let value = how.apply::<F32s<S>>(U32s(wide[index]));
            value
                .0
                .to_bytes()
                .store_slice(&mut out[index * len..][..len]);
        }
    }
}

/// Turns `count` floats into samples. Both sides are rounded up to whole vectors of samples.
pub fn store(isa: Isa, how: ToSample, values: &[u8], out: &mut [u8], count: usize) {
    dispatch!(isa, simd => store_any(simd, how, values, out, count));
}

#[inline(never)]
#[simd]
fn store_any<S: Simd>(simd: S, how: ToSample, values: &[u8], out: &mut [u8], count: usize) {
    match how {
        _ if how == ToSample::BYTE => store_sized::<S, 1>(simd, ToSample::BYTE, values, out, count),
        ToSample::Integer {
            bytes: 1, shift: 0, ..
        } => store_sized::<S, 1>(simd, how, values, out, count),
        ToSample::Integer { bytes: 2, .. } => store_sized::<S, 2>(simd, how, values, out, count),
        ToSample::Integer { .. } => store_sized::<S, 4>(simd, how, values, out, count),
        ToSample::Half => store_sized::<S, 2>(simd, how, values, out, count),
    }
}

#[inline(always)]
fn store_sized<S: Simd, const BYTES: usize>(
    simd: S,
    how: ToSample,
    values: &[u8],
    out: &mut [u8],
    count: usize,
) {
    let len = S::u8s::LEN;
    let out = &mut out[..(count * BYTES).next_multiple_of(len)];
    for (values, out) in values
        .chunks_exact(4 * len / BYTES)
        .zip(out.chunks_exact_mut(len))
    {
        let mut wide = [S::u32s::splat(simd, 0); 4];
        for index in 0..4 / BYTES {
            let value = S::u8s::from_slice(simd, &values[index * len..][..len]);
            wide[index] = how.apply(F32s::<S>(value.bitcast())).0;
        }
        let packed = match BYTES {
            1 => wide[0]
                .relaxed_narrow(wide[1])
                .relaxed_narrow(wide[2].relaxed_narrow(wide[3])),
            2 => wide[0].relaxed_narrow(wide[1]).to_bytes(),
            _ => wide[0].to_bytes(),
        };
        packed.store_slice(out);
    }
}

/// Turns four rows of floats that stand for 0 to 1 into all the four-byte pixels of `out`.
pub fn store_pixels(isa: Isa, rows: [&Line; 4], out: &mut [u8]) {
    #[inline(never)]
    #[simd]
    fn run<S: Simd>(simd: S, rows: [&Line; 4], out: &mut [u8]) {
        let len = S::u8s::LEN;
        let (whole, mut groups) = (out.len() / len, out.chunks_exact_mut(len));
        for (at, out) in (0..CHUNK / S::f32s::LEN).zip(&mut groups) {
            pixels(simd, rows, at).store_slice(out);
        }
        let rest = groups.into_remainder();
        if !rest.is_empty() {
            rest.copy_from_slice(&pixels(simd, rows, whole).as_slice()[..rest.len()]);
        }
    }

    #[inline(always)]
    fn pixels<S: Simd>(simd: S, rows: [&Line; 4], at: usize) -> S::u8s {
        let mut pixels = S::u32s::splat(simd, 0);
        for (byte, row) in (0..).zip(rows) {
            let code = ToSample::BYTE
                .apply(F32s::load(simd, &row.0[at * S::f32s::LEN..]))
                .0;
            pixels |= code
                << (8 * if cfg!(target_endian = "big") {
                    3 - byte
                } else {
                    byte
                });
        }
        pixels.to_bytes()
    }
    dispatch!(isa, simd => run(simd, rows, out));
}

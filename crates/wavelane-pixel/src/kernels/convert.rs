//! Steps between rows of integers and lanes of floats.

use fearless_simd::prelude::*;
use fearless_simd_macros::simd;
use wavelane_math::{Isa, dispatch};

use super::{Lane, clamp_unit};
use crate::Depth;

/// Sets `width` values of `lane` to `(sample - depth.min() - bias) * scale`.
pub fn load(
    isa: Isa,
    samples: &[u8],
    depth: Depth,
    map: (f32, f32),
    lane: &mut Lane,
    width: usize,
) {
    match depth.bytes() {
        1 => dispatch!(isa, simd => load_sized::<_, 1>(simd, samples, depth, map, lane, width)),
        2 => dispatch!(isa, simd => load_sized::<_, 2>(simd, samples, depth, map, lane, width)),
        _ => dispatch!(isa, simd => load_sized::<_, 4>(simd, samples, depth, map, lane, width)),
    }
}

#[simd]
fn load_sized<S: Simd, const BYTES: usize>(
    simd: S,
    samples: &[u8],
    depth: Depth,
    map: (f32, f32),
    lane: &mut Lane,
    width: usize,
) {
    let ((bias, scale), len) = (map, S::u8s::LEN);
    // Flipping the sign bit subtracts the lowest value.
    let in_each_sample = u32::MAX / (u32::MAX >> (32 - 8 * BYTES));
    let sign = S::u32s::splat(simd, depth.min().unsigned_abs() as u32 * in_each_sample);
    let mask = S::u32s::splat(simd, (u32::MAX >> (32 - depth.bits)) * in_each_sample);
    let samples = &samples[..(width * BYTES).next_multiple_of(len)];
    for (bytes, out) in samples
        .chunks_exact(len)
        .zip(lane.chunks_exact_mut(len / BYTES))
    {
        let packed = (S::u32s::from_bytes(S::u8s::from_slice(simd, bytes)) ^ sign) & mask;
        let mut wide = [packed; 4];
        if BYTES == 1 {
            let (low, high) = packed.to_bytes().widen();
            ((wide[0], wide[1]), (wide[2], wide[3])) = (low.widen(), high.widen());
        } else if BYTES == 2 {
            (wide[0], wide[1]) = packed.bitcast::<S::u16s>().widen();
        }
        for (wide, out) in wide.into_iter().zip(out.chunks_exact_mut(S::f32s::LEN)) {
            // x86 converts signed integers faster.
            let value: S::f32s = match BYTES {
                4 => wide.to_float(),
                _ => wide.bitcast::<S::i32s>().to_float(),
            };
            ((value - bias) * scale).store_slice(out);
        }
    }
}

/// Clamps `width` values of `lane` and rounds them to `bits`, at most 23, held in `bytes`.
pub fn store(isa: Isa, lane: &Lane, (bits, bytes): (u8, usize), out: &mut [u8], width: usize) {
    let top = ((1u32 << bits) - 1) as f32;
    match bytes {
        1 => dispatch!(isa, simd => store_sized::<_, 1>(simd, lane, top, out, width)),
        2 => dispatch!(isa, simd => store_sized::<_, 2>(simd, lane, top, out, width)),
        _ => dispatch!(isa, simd => store_sized::<_, 4>(simd, lane, top, out, width)),
    }
}

#[simd]
fn store_sized<S: Simd, const BYTES: usize>(
    simd: S,
    lane: &Lane,
    top: f32,
    out: &mut [u8],
    width: usize,
) {
    let len = S::u8s::LEN;
    let out = &mut out[..(width * BYTES).next_multiple_of(len)];
    for (values, out) in lane
        .chunks_exact(len / BYTES)
        .zip(out.chunks_exact_mut(len))
    {
        let mut wide = [S::u32s::splat(simd, 0); 4];
        for (wide, values) in wide.iter_mut().zip(values.chunks_exact(S::f32s::LEN)) {
            // Adding 2^23 leaves the nearest integer, ties to even, in the fraction's bits.
            let scaled = clamp_unit::<S>(S::f32s::from_slice(simd, values)) * top;
            *wide = (scaled + 8_388_608.0).to_bits() & 0x7f_ffff;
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

//! Turns a group's lanes back into blocks.

use fearless_simd::{i16x16, prelude::*, u8x16, u16x16, u32x16};
use fearless_simd_macros::simd;
use wavelane_codestream::Result;

use super::{DIGIT, contexts::NEGATIVE};
use crate::{
    block::BlockJob,
    classic::Reconstruction,
    vector::{Lanes, prefetch},
};

/// `earlier` holds the grids of the higher bit-planes, highest first, and `last` that of the lowest.
/// `unused_planes` says how many planes at the bottom each block took no part in.
#[inline(never)]
#[simd]
pub fn write<S: Lanes>(
    simd: S,
    earlier: &[[S::u8s; 4]],
    last: &[[S::u8s; 4]],
    pitch: usize,
    jobs: &mut [BlockJob],
    unused_planes: impl Iterator<Item = u32>,
) -> Result<()> {
    let mut recipes = Vec::with_capacity(jobs.len());
    for (job, unused) in jobs.iter_mut().zip(unused_planes) {
        recipes.push((Reconstruction::prepare(job)?, unused));
    }
    let grids: Vec<_> = earlier.chunks(last.len()).chain([last]).rev().collect();
    let pieces = (pitch - 2).div_ceil(16);
    // For each grid and lane, a stripe's bytes in rows of `pieces`. At least two grids, the second
    // perhaps of zeros, so that one loop serves most groups.
    let (lanes, size) = (S::u8s::LEN, 4 * pieces);
    let mut digits = vec![[0_u8; 16]; grids.len().max(2) * lanes * size];
    for stripe in 0..last.len() / pitch - 2 {
        for (grid, digits) in grids.iter().zip(digits.chunks_exact_mut(lanes * size)) {
            separate(simd, &grid[(stripe + 1) * pitch + 1..], pieces, digits);
        }
        for (lane, (job, &(reconstruction, unused))) in jobs.iter_mut().zip(&recipes).enumerate() {
            let out = &mut *job.out;
            let (stride, own_pieces) = (out.stride, out.stride / 16);
            let rows = job.height.saturating_sub(4 * stripe).min(4);
            // Rows as wide as the group's are one run.
            let (runs, length) = if own_pieces == pieces {
                (rows.min(1), rows * pieces)
            } else {
                (rows, own_pieces)
            };
            for run in 0..runs {
                let first = (4 * stripe + run) * out.stride;
                let digit =
                    |grid: usize| &digits[(grid * lanes + lane) * size + run * pieces..][..length];
                if grids.len() <= 2 && !out.wide {
                    let out = out.samples.get_mut::<u16>()[first..]
                        .as_chunks_mut::<16>()
                        .0;
                    for ((low, high), out) in digit(0).iter().zip(digit(1)).zip(out) {
                        prefetch(simd, out.as_ptr().wrapping_add(4 * stride));
                        let low = widen(simd, low);
                        let magnitudes = (widen(simd, high) >> 2 << DIGIT | low >> 2) >> unused;
                        reconstruction
                            .apply(magnitudes, negative(low).cast_unsigned())
                            .store_array(out);
                    }
                    continue;
                }
                for piece in 0..length {
                    let mut magnitudes = u32x16::splat(simd, 0);
                    for grid in (0..grids.len()).rev() {
                        let (low, high) = (widen(simd, &digit(grid)[piece]) >> 2).widen();
                        magnitudes = magnitudes << DIGIT | low.combine(high);
                    }
                    let (low, high) = negative(widen(simd, &digit(0)[piece])).widen();
                    let samples = reconstruction
                        .apply(magnitudes >> unused, low.combine(high).cast_unsigned());
                    out.store(first + 16 * piece, samples);
                }
            }
        }
    }
    Ok(())
}

/// Transposes a stripe's columns into each lane's four rows of `pieces`.
#[inline(always)]
fn separate<S: Lanes>(simd: S, columns: &[[S::u8s; 4]], pieces: usize, out: &mut [[u8; 16]]) {
    for piece in 0..pieces {
        let columns = &columns[16 * piece..];
        for row in 0..4 {
            let mut vectors = [simd.bytes(0); 16];
            match columns.first_chunk::<16>() {
                Some(all) => (0..16).for_each(|index| vectors[index] = all[index][row]),
                None => vectors
                    .iter_mut()
                    .zip(columns)
                    .for_each(|(vector, column)| *vector = column[row]),
            }
            for (index, vector) in simd.transpose(vectors).iter().enumerate() {
                for (part, bytes) in vector.as_slice().as_chunks().0.iter().enumerate() {
                    out[((16 * part + index) * 4 + row) * pieces + piece] = *bytes;
                }
            }
        }
    }
}

#[inline(always)]
fn widen<S: Simd>(simd: S, bytes: &[u8; 16]) -> u16x16<S> {
    let (low, high) = u8x16::load_array_ref(simd, bytes).widen();
    low.combine(high)
}

#[inline(always)]
fn negative<S: Simd>(samples: u16x16<S>) -> i16x16<S> {
    (samples << (15 - NEGATIVE.ilog2())).cast_signed() >> 15
}

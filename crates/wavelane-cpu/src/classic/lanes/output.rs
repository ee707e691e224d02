//! Turns a group's lanes back into blocks.

use fearless_simd::{prelude::*, u8x16, u16x16, u32x16};
use fearless_simd_macros::simd;
use wavelane_codestream::Result;

use super::{DIGIT, MOST_LANES, contexts::NEGATIVE};
use crate::{block::BlockJob, classic::Reconstruction, vector::Lanes};

/// 31 bit-planes take this many bytes.
const MOST_DIGITS: usize = 6;

/// One byte of each sample in 16 columns of a stripe, for each row and lane.
type Patch = [[[u8; 16]; MOST_LANES]; 4];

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
    let mut patches: Vec<Patch> = vec![[[[0; 16]; MOST_LANES]; 4]; grids.len().min(MOST_DIGITS)];
    // Lane `16 * part + i` is in part `part` of vector `i` once transposed.
    let parts = S::u8s::LEN / 16;
    for stripe in 0..last.len() / pitch - 2 {
        for x in (0..pitch - 2).step_by(16) {
            for (patch, grid) in patches.iter_mut().zip(&grids) {
                let columns = &grid[(stripe + 1) * pitch + 1 + x..];
                for (row, lanes) in patch.iter_mut().enumerate() {
                    let mut vectors = [simd.bytes(0); 16];
                    match columns.first_chunk::<16>() {
                        Some(all) => (0..16).for_each(|index| vectors[index] = all[index][row]),
                        None => vectors
                            .iter_mut()
                            .zip(columns)
                            .for_each(|(vector, column)| *vector = column[row]),
                    }
                    for (vector, out) in simd
                        .transpose(vectors)
                        .iter()
                        .zip(lanes.chunks_exact_mut(parts))
                    {
                        vector.store_slice(out.as_flattened_mut());
                    }
                }
            }
            for (lane, (job, &(reconstruction, unused))) in
                jobs.iter_mut().zip(&recipes).enumerate()
            {
                if x >= job.width {
                    continue;
                }
                let place = (lane % 16 * parts + lane / 16) % MOST_LANES;
                let out = &mut *job.out;
                for row in 0..job.height.saturating_sub(4 * stripe).min(4) {
                    let index = (4 * stripe + row) * out.stride + x;
                    let digit = |patch: &Patch| -> u16x16<S> {
                        let (low, high) = u8x16::load_array_ref(simd, &patch[row][place]).widen();
                        low.combine(high)
                    };
                    let lowest = digit(&patches[0]);
                    let negative = (lowest & u16::from(NEGATIVE))
                        .simd_eq(u16::from(NEGATIVE))
                        .to_vector();
                    if patches.len() <= 2 && !out.wide {
                        let high = patches
                            .get(1)
                            .map_or(u16x16::splat(simd, 0), |patch| digit(patch) >> 2 << DIGIT);
                        let samples = reconstruction
                            .apply((high | lowest >> 2) >> unused, negative.cast_unsigned());
                        samples.store_slice(&mut out.samples.get_mut()[index..][..16]);
                    } else {
                        let mut magnitudes = u32x16::splat(simd, 0);
                        for patch in patches.iter().rev() {
                            let (low, high) = (digit(patch) >> 2).widen();
                            magnitudes = magnitudes << DIGIT | low.combine(high);
                        }
                        let (low, high) = negative.widen();
                        out.store(
                            index,
                            reconstruction
                                .apply(magnitudes >> unused, low.combine(high).cast_unsigned()),
                        );
                    }
                }
            }
        }
    }
    Ok(())
}

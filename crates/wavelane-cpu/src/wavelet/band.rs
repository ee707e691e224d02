//! Reads lines of a sub-band out of its decoded blocks.

use fearless_simd::{i16x16, i32x16, prelude::*};
use wavelane_codestream::Rect;

use super::lifting::{STEPS, Sample};
use crate::{block::Coefficients, store::DecodedTile, vector::prefetch};

/// The part of a sub-band that a synthesis reads.
#[derive(Clone, Copy, Default)]
pub struct BandWindow {
    /// An index into the tile's sub-bands.
    pub band: usize,
    pub samples: Rect,
    /// The size of a quantisation step, with the wavelet's scaling folded in.
    pub step: f32,
}

impl BandWindow {
    /// Writes `rows` to lines `stride` apart, and up to 15 samples past the end of each.
    /// Gives false, and writes nothing, if they have no coded block.
    #[inline(always)]
    pub fn read<S: Simd, T: Sample>(
        &self,
        simd: S,
        tile: &DecodedTile,
        rows: &[u32],
        out: &mut [T],
        stride: usize,
    ) -> bool {
        let band = &tile.plan.bands[self.band];
        let Some(first_block) = band.first_block.filter(|_| !self.samples.is_empty()) else {
            return false;
        };
        let size = band.block_size;
        let cells = self.samples.cells(size);
        let blocks = |y: u32| {
            &tile.blocks[first_block + band.grid.index_of(cells.x0, y >> size.y)..]
                [..cells.width() as usize]
        };
        let runs =
            || rows.chunk_by(|&row, &next| next == row + 1 && next >> size.y == row >> size.y);
        if runs().all(|run| blocks(run[0]).iter().all(Option::is_none)) {
            return false;
        }
        let mut line = 0;
        for run in runs() {
            let top = (run[0] - (run[0] >> size.y << size.y).max(band.rect.y0)) as usize;
            let mut left = (cells.x0 << size.x).max(band.rect.x0);
            for block in blocks(run[0]) {
                let right = (left | ((1 << size.x) - 1)).min(self.samples.x1 - 1) + 1;
                let x = left.max(self.samples.x0);
                let chunks = (right - x).div_ceil(16) as usize;
                let start = line * stride + (x - self.samples.x0) as usize;
                let lines = out[start..].chunks_mut(stride).take(run.len());
                let lines = lines.map(|line| line[..16 * chunks].as_chunks_mut().0);
                match block {
                    Some(block) => {
                        let first = top * block.stride + (x - left) as usize;
                        read_block(simd, block, first, self.step * block.unit, lines);
                    }
                    None => {
                        for out in lines.flatten() {
                            T::from_narrow(i16x16::splat(simd, 0), 0.0, out);
                        }
                    }
                }
                left = right;
            }
            line += run.len();
        }
        true
    }
}

/// Dequantises rows of a block from sample `first` on, and asks for the rows that come next.
#[inline(always)]
fn read_block<'a, S: Simd, T: Sample>(
    simd: S,
    block: &Coefficients,
    mut first: usize,
    step: f32,
    lines: impl Iterator<Item = &'a mut [[T; 16]]>,
) {
    let ahead = STEPS * block.stride;
    if block.wide {
        let samples = block.samples.get::<i32>();
        for line in lines {
            for (out, chunk) in line.iter_mut().zip(samples[first..].as_chunks::<16>().0) {
                prefetch(simd, chunk.as_ptr().wrapping_add(ahead));
                T::from_wide(i32x16::load_array_ref(simd, chunk), step, out);
            }
            first += block.stride;
        }
    } else {
        let samples = block.samples.get::<i16>();
        for line in lines {
            for (out, chunk) in line.iter_mut().zip(samples[first..].as_chunks::<16>().0) {
                prefetch(simd, chunk.as_ptr().wrapping_add(ahead));
                T::from_narrow(i16x16::load_array_ref(simd, chunk), step, out);
            }
            first += block.stride;
        }
    }
}

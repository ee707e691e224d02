//! Reads lines of a sub-band out of its decoded blocks.

use fearless_simd::{i16x16, i32x16, prelude::*};
use wavelane_codestream::Rect;

use super::Sample;
use crate::store::DecodedTile;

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
                for row in 0..run.len() {
                    let out = out[start + row * stride..][..16 * chunks].as_chunks_mut().0;
                    let Some(block) = block else {
                        for out in out {
                            T::from_narrow(i16x16::splat(simd, 0), 0.0, out);
                            // Else this becomes a call of `memset`, which is slower for so little.
                            std::sync::atomic::compiler_fence(std::sync::atomic::Ordering::SeqCst);
                        }
                        continue;
                    };
                    let (from, step) = (
                        (top + row) * block.stride + (x - left) as usize,
                        self.step * block.unit,
                    );
                    if block.wide {
                        for (out, chunk) in out
                            .iter_mut()
                            .zip(block.samples.get()[from..].as_chunks().0)
                        {
                            T::from_wide(i32x16::load_array_ref(simd, chunk), step, out);
                        }
                    } else {
                        for (out, chunk) in out
                            .iter_mut()
                            .zip(block.samples.get()[from..].as_chunks().0)
                        {
                            T::from_narrow(i16x16::load_array_ref(simd, chunk), step, out);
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

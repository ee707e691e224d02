//! Reads rows of a sub-band out of its decoded blocks.

use std::ops::Range;

use fearless_simd::{i16x16, i32x16, prelude::*};
use fearless_simd_macros::simd;
use wavelane_codestream::Rect;

use super::{STEPS, Sample};
use crate::{block::Coefficients, memory::VECTOR, store::DecodedTile, vector::prefetch};

/// The part of a sub-band that a synthesis reads.
#[derive(Clone, Copy, Default)]
pub struct BandWindow {
    /// An index into the tile's sub-bands.
    pub band: usize,
    pub samples: Rect,
    /// The size of a quantisation step, with the wavelet's scaling folded in.
    pub step: f32,
}

/// One row of a window, as it lies in the blocks.
#[derive(Clone, Copy, Default)]
pub struct Row<'a> {
    blocks: &'a [Option<Coefficients>],
    top: usize,
    step: f32,
}

impl BandWindow {
    /// Whether all its blocks hold words and start at multiples of 16 columns.
    pub fn is_plain(&self, tile: &DecodedTile) -> bool {
        let band = &tile.plan.bands[self.band];
        let first_block =
            (self.samples.x0 >> band.block_size.x << band.block_size.x).max(band.rect.x0);
        band.block_size.x >= 4 && first_block.is_multiple_of(16) && !tile.has_wide_blocks(self.band)
    }

    #[inline(always)]
    pub fn row<'a>(&self, tile: &'a DecodedTile, y: u32) -> Row<'a> {
        let band = &tile.plan.bands[self.band];
        if band.first_block.is_none() || self.samples.is_empty() {
            return Row::default();
        }
        let size = band.block_size;
        Row {
            blocks: tile.blocks(self.band, self.samples.cells(size).columns(), y >> size.y),
            top: (y - (y >> size.y << size.y).max(band.rect.y0)) as usize,
            step: self.step,
        }
    }
}

impl<'a> Row<'a> {
    #[inline(always)]
    pub fn is_coded(&self) -> bool {
        self.blocks.iter().any(Option::is_some)
    }

    /// Columns of the window's `index`th block, which must be [plain](BandWindow::is_plain), and
    /// the value of a unit. It asks for the same part of the next batch.
    #[inline(always)]
    pub fn words<S: Simd>(&self, simd: S, index: usize, columns: Range<usize>) -> (&'a [i16], f32) {
        static ZEROS: [i16; 1024] = [0; 1024];
        let Some(Some(block)) = self.blocks.get(index) else {
            return (&ZEROS[..columns.len()], 0.0);
        };
        let words =
            &block.samples.get::<i16>()[self.top * block.stride + columns.start..][..columns.len()];
        let ahead = words.as_ptr().wrapping_add(STEPS * block.stride);
        prefetch(simd, ahead);
        prefetch(simd, ahead.wrapping_add(VECTOR / 2));
        (words, self.step * block.unit)
    }
}

/// Writes `rows` of a window to lines `stride` apart, and up to 15 samples past the end of each.
/// Gives false, and writes nothing, if they have no coded block.
#[inline(never)]
#[simd]
pub fn read<S: Simd, T: Sample>(
    simd: S,
    window: &BandWindow,
    tile: &DecodedTile,
    rows: &[u32],
    out: &mut [T],
    stride: usize,
) -> bool {
    let (band, samples) = (&tile.plan.bands[window.band], window.samples);
    if band.first_block.is_none() || samples.is_empty() {
        return false;
    }
    let size = band.block_size;
    let columns = samples.cells(size).columns();
    let blocks = |y: u32| tile.blocks(window.band, columns.clone(), y >> size.y);
    let runs = || rows.chunk_by(|&row, &next| next == row + 1 && next >> size.y == row >> size.y);
    if runs().all(|run| blocks(run[0]).iter().all(Option::is_none)) {
        return false;
    }
    let mut line = 0;
    for run in runs() {
        let top = (run[0] - (run[0] >> size.y << size.y).max(band.rect.y0)) as usize;
        let mut left = (columns.start << size.x).max(band.rect.x0);
        let blocks = blocks(run[0]);
        for index in 0..columns.len() {
            let block = blocks.get(index).and_then(Option::as_ref);
            let right = (left | ((1 << size.x) - 1)).min(samples.x1 - 1) + 1;
            let x = left.max(samples.x0);
            let out = &mut out[line * stride + (x - samples.x0) as usize..];
            let piece = Piece {
                block,
                step: window.step,
                top,
                left: (x - left) as usize,
                width: (right - x) as usize,
            };
            if run.len() == STEPS {
                piece.read::<S, T, STEPS>(simd, out, stride);
            } else {
                for row in 0..run.len() {
                    Piece {
                        top: top + row,
                        ..piece
                    }
                    .read::<S, T, 1>(simd, &mut out[row * stride..], stride);
                }
            }
            left = right;
        }
        line += run.len();
    }
    true
}

/// Part of a block.
#[derive(Clone, Copy)]
struct Piece<'a> {
    block: Option<&'a Coefficients>,
    step: f32,
    top: usize,
    left: usize,
    width: usize,
}

impl Piece<'_> {
    /// Loops this short cost more than their work, so the usual sizes have none.
    #[inline(always)]
    fn read<S: Simd, T: Sample, const ROWS: usize>(self, simd: S, out: &mut [T], stride: usize) {
        let mut done = 0;
        while ROWS > 1 && done + 48 < self.width {
            self.read_columns::<S, T, ROWS, 64>(simd, done, out, stride);
            done += 64;
        }
        if ROWS > 1 && done + 16 < self.width {
            self.read_columns::<S, T, ROWS, 32>(simd, done, out, stride);
            done += 32;
        }
        while done < self.width {
            self.read_columns::<S, T, ROWS, 16>(simd, done, out, stride);
            done += 16;
        }
    }

    #[inline(always)]
    fn read_columns<S: Simd, T: Sample, const ROWS: usize, const COLUMNS: usize>(
        self,
        simd: S,
        x: usize,
        out: &mut [T],
        stride: usize,
    ) {
        macro_rules! for_each_row {
            (|$row:ident, $out:ident| $body:expr) => {
                for $row in 0..ROWS {
                    let start = $row * stride + x;
                    let $out = out[start..start + COLUMNS].as_chunks_mut::<16>().0;
                    $body
                }
            };
        }
        let Some(block) = self.block else {
            return for_each_row!(|row, out| out.fill([T::default(); 16]));
        };
        let (first, step) = (
            self.top * block.stride + self.left + x,
            self.step * block.unit,
        );
        macro_rules! convert {
            ($sample:ty, $vector:ident, $from:ident) => {{
                let samples = block.samples.get::<$sample>();
                for_each_row!(|row, out| {
                    let start = first + row * block.stride;
                    for (index, (out, chunk)) in out
                        .iter_mut()
                        .zip(samples[start..start + COLUMNS].as_chunks::<16>().0)
                        .enumerate()
                    {
                        if (index * size_of_val(chunk)).is_multiple_of(VECTOR) {
                            prefetch(simd, chunk.as_ptr().wrapping_add(STEPS * block.stride));
                        }
                        T::$from($vector::load_array_ref(simd, chunk), step, out);
                    }
                })
            }};
        }
        if block.wide {
            convert!(i32, i32x16, from_wide)
        } else {
            convert!(i16, i16x16, from_narrow)
        }
    }
}

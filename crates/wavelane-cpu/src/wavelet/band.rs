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

/// [`STEPS`] rows of a window that follow one another in one row of blocks.
#[derive(Clone, Copy, Default)]
pub struct Run<'a> {
    blocks: &'a [Option<Coefficients>],
    /// The first row's place in the blocks.
    pub top: usize,
    step: f32,
}

/// Some columns of a [`Run`] in one block, and the value of their unit.
pub struct Words<'a> {
    pub rows: [&'a [i16]; STEPS],
    pub unit: f32,
}

impl BandWindow {
    /// The rows as a run, if they are one, in blocks that hold words and start at multiples of 16.
    #[inline(always)]
    pub fn run<'a>(&self, tile: &'a DecodedTile, rows: &[u32; STEPS]) -> Option<Run<'a>> {
        let band = &tile.plan.bands[self.band];
        let size = band.block_size;
        let left = (self.samples.x0 >> size.x << size.x).max(band.rect.x0);
        let follow = rows
            .windows(2)
            .all(|pair| follows(pair[0], pair[1], size.y));
        let is_plain = size.x >= 4 && left.is_multiple_of(16) && !tile.has_wide_blocks(self.band);
        (follow && is_plain && !self.samples.is_empty()).then(|| Run {
            blocks: tile.blocks(
                self.band,
                self.samples.cells(size).columns(),
                rows[0] >> size.y,
            ),
            top: (rows[0] - (rows[0] >> size.y << size.y).max(band.rect.y0)) as usize,
            step: self.step,
        })
    }
}

/// Asks for [`STEPS`] rows of a block, if they are 64 words wide, or as much of any other.
#[inline(always)]
fn prefetch_rows<S: Simd>(simd: S, block: Option<&Option<Coefficients>>, top: usize) {
    if let Some(Some(block)) = block {
        let first = block
            .samples
            .get::<i16>()
            .as_ptr()
            .wrapping_add((top * block.stride) << u8::from(block.wide));
        for line in 0..2 * STEPS {
            prefetch(simd, first.wrapping_add(line * VECTOR / 2));
        }
    }
}

/// Whether a row is the next in the same block.
fn follows(row: u32, next: u32, height_log2: u8) -> bool {
    next == row + 1 && next >> height_log2 == row >> height_log2
}

impl<'a> Run<'a> {
    #[inline(always)]
    pub fn is_coded(&self) -> bool {
        self.blocks.iter().any(Option::is_some)
    }

    /// Columns of the window's `index`th block, if it is coded. It asks for the next block's.
    #[inline(always)]
    pub fn words<S: Simd>(
        &self,
        simd: S,
        index: usize,
        columns: Range<usize>,
    ) -> Option<Words<'a>> {
        prefetch_rows(simd, self.blocks.get(index + 1), self.top);
        let block = self.blocks.get(index)?.as_ref()?;
        let samples = &block.samples.get::<i16>()[self.top * block.stride + columns.start..];
        let mut rows = [samples; STEPS];
        for (index, row) in rows.iter_mut().enumerate() {
            *row = &samples[index * block.stride..][..columns.len()];
        }
        Some(Words {
            rows,
            unit: self.step * block.unit,
        })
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
    let runs = || rows.chunk_by(|&row, &next| follows(row, next, size.y));
    if runs().all(|run| blocks(run[0]).iter().all(Option::is_none)) {
        return false;
    }
    let mut line = 0;
    for run in runs() {
        let top = (run[0] - (run[0] >> size.y << size.y).max(band.rect.y0)) as usize;
        let mut left = (columns.start << size.x).max(band.rect.x0);
        let blocks = blocks(run[0]);
        for index in 0..columns.len() {
            prefetch_rows(simd, blocks.get(index + 1), top);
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
                    for (out, chunk) in out
                        .iter_mut()
                        .zip(samples[start..start + COLUMNS].as_chunks::<16>().0)
                    {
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

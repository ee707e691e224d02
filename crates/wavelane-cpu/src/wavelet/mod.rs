//! The inverse wavelet (T.800 Annex F) for a window of a tile-component, a few lines at a time.
//!
//! A level makes its lines when the level above asks for them. It keeps nothing from one window to
//! the next, so any window gives the same samples as that part of any other.

mod axis;
mod band;
mod irreversible;
mod lifting;
mod reversible;

use fearless_simd::prelude::*;
use fearless_simd_macros::simd;
use wavelane_codestream::{Orientation, Rect, Result, TileComponent, Wavelet};

pub use self::{axis::mirrored, lifting::Sample};
use self::{
    axis::{Axis, Mirror},
    band::BandWindow,
    irreversible::LastBlocks,
};
use crate::{
    ahead::Ahead,
    block_row::BlockRow,
    memory::{Buffer, VECTOR},
    store::DecodedTile,
};

/// The widest window, with room to spare in [`PITCH`].
pub const MOST_COLUMNS: u32 = 1536;

/// The distance between lines of sub-band samples. Being constant, it needs no registers.
const PITCH: usize = 29 * 32;

/// The rows of each sub-band that a level takes at once.
const STEPS: usize = 4;

/// The lines that a level makes at once.
const BATCH: usize = 2 * STEPS;

/// Spare samples before and after a line, for the level above to mirror into.
const MARGIN: usize = 64;

/// The most sub-band columns that a kernel takes at once.
const WIDEST_STEP: usize = 32;

/// One resolution level.
#[derive(Default)]
struct Level {
    /// The samples that are wanted of it.
    window: Rect,
    columns: Axis,
    rows: Axis,
    /// HL, LH and HH; or LL alone, in the lowest level.
    bands: [BandWindow; 3],
    /// For low-pass lines and for high-pass ones.
    mirrors: [Mirror; 2],
    /// The last one or two batches of lines.
    lines: Buffer,
    stride: usize,
    /// The column of a line's first sample after the margin, and the row of the first line made.
    /// They may come before the window.
    origin: (i64, i64),
    is_finest: bool,
    line_mask: usize,
    lines_made: usize,
    history: Buffer,
    /// For the columns that are low-pass across, and for the others.
    last_blocks: [LastBlocks; 2],
}

impl Level {
    /// Where the line of a row that was just made starts.
    #[inline(always)]
    fn start_of(&self, y: u32) -> usize {
        ((i64::from(y) - self.origin.1) as usize & self.line_mask) * self.stride
    }

    /// A column's place in a line that has them in order.
    #[inline(always)]
    fn place_of(&self, x: i64) -> usize {
        (x - self.origin.0 + MARGIN as i64) as usize
    }

    #[inline(always)]
    fn has_made(&self, y: u32) -> bool {
        i64::from(y) < self.origin.1 + self.lines_made as i64
    }
}

/// The state of one window's synthesis. Its memory serves for the next window too.
#[derive(Default)]
pub struct Synthesis {
    /// The finest level first. Only the first `depth` are in use.
    levels: Vec<Level>,
    depth: usize,
    /// Whether the last level in use is the lowest. If not, the one below it has no samples.
    has_lowest: bool,
    wavelet: Option<Wavelet>,
}

/// Lines of sub-band samples on their way into the wavelet, shared by a thread's syntheses.
#[derive(Default)]
pub struct Inputs {
    lines: Buffer,
    zeros: Buffer,
    pub ahead: Ahead,
}

impl Synthesis {
    /// Readies it to give the lines of `window`, which must not be empty, as samples of type `T`.
    pub fn start<T: Sample>(
        &mut self,
        tile: &DecodedTile,
        component: &TileComponent,
        mut window: Rect,
        inputs: &mut Inputs,
    ) -> Result<()> {
        if self.wavelet.replace(T::WAVELET) != Some(T::WAVELET) {
            // Spare lanes compute on old contents, and integers would be slow subnormal floats.
            self.levels.clear();
        }
        let reach = T::WAVELET.reach();
        inputs.lines.reserve::<T>((6 * STEPS + 1) * PITCH)?;
        inputs.zeros.reserve::<T>(STEPS * PITCH)?;
        let mut rect = component.rect;
        self.depth = 0;
        self.has_lowest = false;
        for resolution in (0..=component.levels()).rev() {
            if window.is_empty() {
                break;
            }
            if self.levels.len() == self.depth {
                self.levels.push(Level::default());
            }
            let level = &mut self.levels[self.depth];
            let support = if resolution == 0 {
                window
            } else {
                T::WAVELET.support(window)
            };
            let first_band =
                component.bands.start + (3 * usize::from(resolution)).saturating_sub(2);
            for index in 0..Orientation::of_resolution(resolution).len() {
                let band = &tile.plan.bands[first_band + index];
                level.bands[index] = BandWindow {
                    band: first_band + index,
                    samples: support.intersect(band.rect),
                };
            }
            level.window = window;
            level.is_finest = self.depth == 0;
            let starts_anywhere = level.is_finest && T::WAVELET == Wavelet::Irreversible;
            let left = window.x0 & !u32::from(!starts_anywhere);
            if resolution == 0 {
                self.has_lowest = true;
                level.origin = (left.into(), window.y0.into());
                level.stride =
                    ((window.x1 - left) as usize).next_multiple_of(2 * WIDEST_STEP) + 2 * MARGIN;
            } else {
                level.columns = Axis::new(rect.columns(), window.columns(), reach);
                level.rows = Axis::new(rect.rows(), window.rows(), reach);
                if window.height() > 8 * STEPS as u32 {
                    // Batches that do not straddle two blocks are worth a few more rows.
                    level.rows.align(STEPS);
                }
                // The vertical steps' outputs lag behind their inputs.
                level.origin = (left.into(), 2 * (level.rows.first_input - i64::from(reach)));
                rect = rect.band(Orientation::LL);
                window = support.intersect(rect);
                level.mirrors = [
                    level
                        .columns
                        .mirror(false, level.bands[1].samples.columns()),
                    level.columns.mirror(true, level.bands[0].samples.columns()),
                ];
                let padded = (level.columns.inputs - 2 * T::REACH).next_multiple_of(WIDEST_STEP);
                level.stride = 2 * padded + MARGIN;
                level
                    .history
                    .reserve::<T>(4 * (padded + 2 * WIDEST_STEP) * T::REACH)?;
            }
            // The level above may go back a few lines, to mirror them.
            let lines = if self.depth == 0 { BATCH } else { 2 * BATCH };
            level.line_mask = lines - 1;
            level.lines_made = 0;
            level.last_blocks = [None; 2];
            level
                .lines
                .reserve::<T>(lines * level.stride + MARGIN + 8 * VECTOR / size_of::<T>())?;
            self.depth += 1;
        }
        Ok(())
    }

    /// The window's part of a row, and at least eight vectors more. Rows must not go backwards.
    #[inline(always)]
    pub fn line<S: Simd, T: Sample>(
        &mut self,
        simd: S,
        tile: &DecodedTile,
        inputs: &mut Inputs,
        y: u32,
    ) -> &[T] {
        while !self.levels[0].has_made(y) {
            make_batch::<S, T>(
                simd,
                &mut self.levels[..self.depth],
                self.has_lowest,
                tile,
                inputs,
            );
        }
        let level = &self.levels[0];
        &level.lines.get()[level.start_of(y) + level.place_of(level.window.x0.into())..]
    }
}

/// Makes the next lines of the first of `levels`.
#[inline(never)]
#[simd]
fn make_batch<S: Simd, T: Sample>(
    simd: S,
    levels: &mut [Level],
    has_lowest: bool,
    tile: &DecodedTile,
    inputs: &mut Inputs,
) {
    let (level, below) = levels
        .split_first_mut()
        .expect("a level is asked only if it exists");
    let done = level.lines_made;
    level.lines_made += BATCH;
    let stride = level.stride;
    let out = Output {
        lines: &mut level.lines.get_mut::<T>()[(done & level.line_mask) * stride..]
            [..BATCH * stride],
        stride,
        is_finest: level.is_finest,
        starts_odd: level.origin.0 % 2 == 1,
    };
    if below.is_empty() && has_lowest {
        let (band, place) = (
            &level.bands[0],
            (i64::from(level.window.x0) - level.origin.0) as usize + MARGIN,
        );
        let size = tile.plan.bands[band.band].block_size.y;
        let rows = level.window.rows().skip(done);
        for (y, line) in rows.zip(out.lines.chunks_exact_mut(stride)) {
            let row = Lowest {
                band,
                blocks: tile.block_row(band.band, y >> size),
                y,
                line,
                place,
                is_finest: level.is_finest,
                spare: inputs.lines.get_mut(),
            };
            T::read_lowest(simd, row);
        }
        return;
    }

    let mut rows = [[0; STEPS]; 2];
    for (high, rows) in [false, true].into_iter().zip(&mut rows) {
        let available = level.bands[usize::from(high)].samples.rows();
        for (step, row) in rows.iter_mut().enumerate() {
            *row = level.rows.source(done / 2 + step, high, available.clone());
        }
    }
    let last = rows[0].into_iter().fold(0, u32::max);
    while below.first().is_some_and(|ll| !ll.has_made(last)) {
        make_batch::<S, T>(simd, below, has_lowest, tile, inputs);
    }
    // Whole blocks then land on whole vectors.
    let lead = level
        .columns
        .first_input
        .rem_euclid(S::i16s::LEN.max(16) as i64) as usize;
    let origin = level.columns.first_input - lead as i64;
    let ll = below.first_mut().map(|ll| Below {
        starts: rows[0].map(|y| ll.start_of(y)),
        column: ll.place_of(origin),
        stride: ll.stride,
        lines: ll.lines.get_mut(),
    });
    let batch = Batch {
        tile,
        bands: &level.bands,
        rows,
        steps: STEPS.min(level.rows.inputs - done / 2),
        ll,
        origin,
        lead,
        inputs: level.columns.inputs,
        mirrors: &level.mirrors,
        history: level.history.get_mut(),
        last_blocks: &mut level.last_blocks,
        spare: inputs.lines.get_mut(),
        zeros: inputs.zeros.get(),
        ahead: &mut inputs.ahead,
        out,
    };
    T::synthesize(simd, batch);
}

/// All that a level's next lines are made from.
pub struct Batch<'a, T> {
    tile: &'a DecodedTile,
    /// HL, LH and HH.
    bands: &'a [BandWindow; 3],
    /// The low-pass rows and the high-pass ones. Only the first `steps` matter.
    rows: [[u32; STEPS]; 2],
    steps: usize,
    ll: Option<Below<'a, T>>,
    /// The sub-band column that stands first in a line, how many columns come before the inputs,
    /// and the number of those.
    origin: i64,
    lead: usize,
    inputs: usize,
    mirrors: &'a [Mirror; 2],
    /// What the vertical steps carry from one batch to the next.
    history: &'a mut [T],
    last_blocks: &'a mut [LastBlocks; 2],
    spare: &'a mut [T],
    zeros: &'a [T],
    ahead: &'a mut Ahead,
    out: Output<'a, T>,
}

/// The lines of the level below, which are LL.
struct Below<'a, T> {
    /// Where each row's line starts, and the place of the batch's origin in it.
    starts: [usize; STEPS],
    column: usize,
    stride: usize,
    lines: &'a mut [T],
}

/// Where a batch of lines goes. Each starts with its [`MARGIN`].
pub struct Output<'a, T> {
    lines: &'a mut [T],
    stride: usize,
    is_finest: bool,
    /// Whether the first column is an odd one. Only the 9/7 wavelet's finest level allows that.
    starts_odd: bool,
}

/// A row of the lowest level, and its line.
pub struct Lowest<'a, T> {
    band: &'a BandWindow,
    blocks: Option<&'a BlockRow>,
    y: u32,
    line: &'a mut [T],
    /// Where the window starts in a line that has its columns in order.
    place: usize,
    is_finest: bool,
    spare: &'a mut [T],
}

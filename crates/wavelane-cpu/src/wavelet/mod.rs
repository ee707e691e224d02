//! The inverse wavelet (T.800 Annex F) for a window of a tile-component, a few lines at a time.
//!
//! A level makes its lines when the level above asks for them. It keeps nothing from one window to
//! the next, so any window gives the same samples as that part of any other.

mod axis;
mod band;
mod lifting;

use fearless_simd::prelude::*;
use fearless_simd_macros::simd;
use wavelane_codestream::{Orientation, Rect, Result, TileComponent, Wavelet};

pub use self::lifting::Sample;
use self::{
    axis::{Axis, Mirror},
    band::BandWindow,
    lifting::{Bands, K, PITCH, STEPS, lift},
};
use crate::{
    memory::{Buffer, VECTOR},
    store::DecodedTile,
};

/// The widest window, with room to spare in [`PITCH`].
pub const MOST_COLUMNS: u32 = 1536;

/// The lines that a level makes at once.
const BATCH: usize = 2 * STEPS;

/// Spare samples before and after a line, for the level above to mirror into.
const MARGIN: usize = 32;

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
    line_mask: usize,
    lines_made: usize,
    history: Buffer,
}

impl Level {
    /// Where the line of a row that was just made has the sample of a column.
    #[inline(always)]
    fn place(&self, x: i64, y: u32) -> usize {
        let line = (i64::from(y) - self.origin.1) as usize & self.line_mask;
        line * self.stride + (x - self.origin.0 + MARGIN as i64) as usize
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
    /// HL, LH and HH; then the four sub-bands between two pairs of lifting steps.
    lines: Buffer,
    zeros: Buffer,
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
        let lanes = VECTOR / size_of::<T>();
        let reach = T::WAVELET.reach();
        inputs.lines.reserve::<T>((7 * STEPS + 1) * PITCH)?;
        inputs.zeros.reserve::<T>(STEPS * PITCH)?;
        let (mut rect, mut gain) = (component.rect, 1.0);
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
            for (index, orientation) in Orientation::of_resolution(resolution).iter().enumerate() {
                let band = &tile.plan.bands[first_band + index];
                let scale = match orientation {
                    Orientation::HH => 1.0 / (K * K),
                    _ => 1.0,
                };
                level.bands[index] = BandWindow {
                    band: first_band + index,
                    samples: support.intersect(band.rect),
                    step: (band.step.unwrap_or(1.0) * gain * scale) as f32,
                };
            }
            level.window = window;
            if resolution == 0 {
                self.has_lowest = true;
                level.origin = (window.x0.into(), window.y0.into());
                level.stride = (window.width() as usize).next_multiple_of(lanes) + MARGIN;
            } else {
                level.columns = Axis::new(rect.columns(), window.columns(), reach);
                level.rows = Axis::new(rect.rows(), window.rows(), reach);
                // The vertical filter's first outputs come before it has all its inputs.
                let delay = 4 * i64::from(reach);
                level.origin = ((window.x0 & !1).into(), i64::from(window.y0 & !1) - delay);
                rect = rect.band(Orientation::LL);
                window = support.intersect(rect);
                gain *= K * K;
                level.mirrors = [
                    level
                        .columns
                        .mirror(false, level.bands[1].samples.columns()),
                    level.columns.mirror(true, level.bands[0].samples.columns()),
                ];
                let padded = (level.columns.inputs - 2 * T::REACH).next_multiple_of(lanes);
                level.stride = 2 * padded + MARGIN;
                level
                    .history
                    .reserve::<T>(4 * (padded + lanes) * T::REACH)?;
            }
            // The level above may go back a few lines, to mirror them.
            let lines = if self.depth == 0 { BATCH } else { 2 * BATCH };
            level.line_mask = lines - 1;
            level.lines_made = 0;
            level
                .lines
                .reserve::<T>(lines * level.stride + MARGIN + 8 * lanes)?;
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
        &level.lines.get()[level.place(level.window.x0.into(), y)..]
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
    let lines = &mut level.lines.get_mut::<T>()[(done & level.line_mask) * stride + MARGIN..]
        [..BATCH * stride];
    if below.is_empty() && has_lowest {
        let rows: [u32; BATCH] =
            std::array::from_fn(|line| level.window.y0.wrapping_add((done + line) as u32));
        let rows = &rows[..BATCH.min(level.window.height() as usize - done)];
        if !band::read(simd, &level.bands[0], tile, rows, lines, stride) {
            lines.fill(T::default());
        }
        return;
    }

    let steps = STEPS.min(level.rows.inputs - done / 2);
    let [hl, lh, hh] = &level.bands;
    let rows = |high, band: &BandWindow| -> [u32; STEPS] {
        std::array::from_fn(|step| {
            level
                .rows
                .source(done / 2 + step, high, band.samples.rows())
        })
    };
    let (low_rows, high_rows) = (&rows(false, hl)[..steps], &rows(true, lh)[..steps]);
    if let Some(&last) = low_rows.iter().max() {
        while below.first().is_some_and(|ll| !ll.has_made(last)) {
            make_batch::<S, T>(simd, below, has_lowest, tile, inputs);
        }
    }

    // Whole blocks then land on whole vectors.
    let lead = level.columns.first_input.rem_euclid(16) as usize;
    let (sub_bands, between) = inputs
        .lines
        .get_mut::<T>()
        .split_at_mut((3 * STEPS + 1) * PITCH);
    let zeros = inputs.zeros.get::<T>();
    let [low_mirror, high_mirror] = &level.mirrors;
    let mut bands = Bands {
        ll: [zeros; STEPS],
        high: [zeros; 3],
    };
    let mut has_high = false;
    let sources = [
        (hl, low_rows, high_mirror),
        (lh, high_rows, low_mirror),
        (hh, high_rows, high_mirror),
    ];
    let places = sub_bands[lead..]
        .chunks_exact_mut(STEPS * PITCH)
        .zip(&mut bands.high);
    for ((window, rows, mirror), (lines, band)) in sources.into_iter().zip(places) {
        let offset = (i64::from(window.samples.x0) - level.columns.first_input) as usize;
        if band::read(
            simd,
            window,
            tile,
            rows,
            &mut lines[offset.min(PITCH)..],
            PITCH,
        ) {
            lines
                .chunks_exact_mut(PITCH)
                .for_each(|line| mirror.apply(line));
            (*band, has_high) = (lines, true);
        }
    }
    if let Some(ll) = below.first_mut() {
        let mut starts = [0; STEPS];
        for (start, &y) in starts.iter_mut().zip(low_rows) {
            *start = ll.place(level.columns.first_input, y);
            low_mirror.apply(&mut ll.lines.get_mut::<T>()[*start..]);
        }
        bands.ll = starts.map(|start| &ll.lines.get()[start..]);
    }

    // Each pair of steps uses up a column on either side.
    let width =
        |pairs: usize| (level.columns.inputs - 2 * pairs).next_multiple_of(T::Vector::<S>::LEN);
    let (history, later) = level.history.get_mut::<T>().split_at_mut(4 * width(1));
    let out = if T::REACH == 1 {
        &mut *lines
    } else {
        &mut *between
    };
    if has_high {
        lift::<S, T, 0, true>(simd, bands, history, out, stride);
    } else {
        lift::<S, T, 0, false>(simd, bands, history, out, stride);
    }
    if T::REACH == 2 {
        let band = |index: usize| &between[index * STEPS * PITCH..];
        let bands = Bands {
            ll: std::array::from_fn(|row| &between[row * PITCH..]),
            high: [band(1), band(2), band(3)],
        };
        lift::<S, T, 1, true>(simd, bands, &mut later[..4 * width(2)], lines, stride);
    }
}

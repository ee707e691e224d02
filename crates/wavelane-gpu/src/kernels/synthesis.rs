//! One level of the inverse wavelet (T.800 Annex F), and after the last the samples (Annex G).
//!
//! A workgroup slides down a strip. Each lane holds a quad: a sample of each sub-band on the way
//! in, and two by two samples on the way out. A pair of lifting steps across spoils the outermost
//! lane on each side, and a pair down falls one row behind. As on the CPU, the 5/3 wavelet goes
//! across first and the 9/7 down first.

use std::mem::offset_of;

use cubecl::prelude::*;

use super::sample::Sample;
use crate::kernels::buffers::{get, set};
use crate::records::{Axis, Grid, LANES, Level, LevelComponent, Samples, Strips, product, words};

const COLUMNS: u32 = offset_of!(Level, columns) as u32 / 4;
const ROWS: u32 = offset_of!(Level, rows) as u32 / 4;
const COMPONENTS: u32 = offset_of!(Level, components) as u32 / 4;
const WHOLE: u32 = offset_of!(LevelComponent, whole) as u32 / 4;
const SAMPLES: u32 = offset_of!(LevelComponent, samples) as u32 / 4;
const COMPONENT_WORDS: u32 = words::<LevelComponent>();
const GRID_WORDS: u32 = words::<Grid>();

/// The sub-band sample that stands for number `index`, which may lie outside (F.3.7).
#[cube]
fn mirror(axis: &Axis, index: i32, #[comptime] high: bool) -> u32 {
    let start = if high {
        axis.high_start
    } else {
        axis.low_start
    };
    let end = if high { axis.high_end } else { axis.low_end };
    let mut sample = index;
    if index < start || index >= end {
        let period = (2 * (axis.edge_end - 1 - axis.edge_start)).max(1) as u32;
        let distance =
            (2 * index + comptime!(i32::from(high)) - axis.edge_start).abs() as u32 % period;
        sample = (axis.edge_start + distance.min(period - distance) as i32) >> 1;
        // A sample from further away could only affect outputs that are not wanted.
        sample = sample.min(end - 1).max(start);
    }
    sample as u32
}

/// Loads each component's quad in row `v`.
#[cube]
fn fetch<T: Sample>(
    work: &[u32],
    bands: &Sequence<Grid>,
    rows: &Axis,
    v: i32,
    quads: &mut Array<T>,
) {
    let (low_row, high_row) = (mirror(rows, v, false), mirror(rows, v, true));
    #[unroll]
    for index in 0..bands.len() {
        let band = &bands[index];
        let row = select(index % 4 < 2, low_row, high_row);
        quads[index] = T::from_int(0);
        if band.stride != 0 {
            quads[index] = T::load(work, band.origin + row * band.stride, band.high);
        }
    }
}

/// Does a pair of steps across the quad at `at`.
#[cube]
fn across<T: Sample>(
    quads: &mut Array<T>,
    #[comptime] at: usize,
    #[comptime] pair: usize,
    #[comptime] native: bool,
) {
    #[unroll]
    for row in 0usize..2usize {
        let odd = quads[at + 2 * row + 1];
        let even = T::update(
            quads[at + 2 * row],
            odd + T::from_lane(odd, UNIT_POS - 1, native),
            pair,
        );
        quads[at + 2 * row] = even;
        quads[at + 2 * row + 1] =
            T::predict(odd, even + T::from_lane(even, UNIT_POS + 1, native), pair);
    }
}

/// Does a pair of steps down, which gives the quad of the row before.
#[cube]
fn down<T: Sample>(
    quads: &mut Array<T>,
    history: &mut Array<T>,
    #[comptime] at: usize,
    #[comptime] pair: usize,
) {
    #[unroll]
    for column in 0usize..2usize {
        let saved = column + comptime!(2 * at + 4 * pair);
        let even: T = history[saved];
        let odd: T = history[saved + 2];
        let next_odd: T = quads[at + column + 2];
        let next_even = T::update(quads[at + column], odd + next_odd, pair);
        history[saved] = next_even;
        history[saved + 2] = next_odd;
        quads[at + column] = even;
        quads[at + column + 2] = T::predict(odd, even + next_even, pair);
    }
}

#[cube]
fn put<T: Sample>(
    out: &mut [u8],
    samples: &Samples,
    x: u32,
    y: u32,
    value: T,
    #[comptime] kind: u32,
) {
    let is_any = comptime!(kind == product::ANY);
    let integer: i32 = if is_any {
        T::integer(value)
    } else {
        T::short_integer(value)
    };
    let most: i32 = !samples.least;
    let sample: u32 = integer.max(samples.least).min(most) as u32 + samples.shift as u32;
    let at = samples.origin + y * samples.stride + x * samples.pixel_bytes;
    #[unroll]
    for byte in 0u32..comptime!(if is_any { 4 } else { kind }) {
        if comptime!(!is_any) || byte < samples.sample_bytes {
            set(out, at + byte, (sample >> (8u32 * byte)) as u8);
        }
    }
}

#[cube]
pub fn level<T: Sample>(
    input: &[u32],
    work: &mut [u32],
    out: &mut [u8],
    table: u32,
    count: u32,
    #[comptime] components: usize,
    #[comptime] pairs: usize,
    #[comptime] native: bool,
) {
    let group = CUBE_POS as u32;
    if group < count {
        let mut entry = table + 2;
        let mut candidates = get(input, table);
        while candidates > 1 {
            let half = candidates / 2;
            entry += select(get(input, entry + 2 * half) <= group, 2 * half, 0);
            candidates -= half;
        }
        let (strip, record) = (group - get(input, entry), get(input, entry + 1));
        let strips = Strips::read(input, record);
        let (columns, rows) = (
            Axis::read(input, record + COLUMNS),
            Axis::read(input, record + ROWS),
        );

        let reach = comptime!(pairs as u32);
        let useful = comptime!(LANES - 2 * reach);
        let u = (strip % strips.across * useful + UNIT_POS - reach) as i32;
        let height = get(input, table + 1);
        let top = (strip / strips.across * height) as i32;
        let bottom = (top + height as i32).min((rows.end + 1) / 2);
        let (low_column, high_column) = (mirror(&columns, u, false), mirror(&columns, u, true));

        let mut bands = Sequence::<Grid>::new();
        let mut wholes = Sequence::<Grid>::new();
        let mut samples = Sequence::<Samples>::new();
        let mut history = Array::<T>::new(comptime!(8 * components));
        #[unroll]
        for component in 0..components {
            let at = record + COMPONENTS + component as u32 * COMPONENT_WORDS;
            #[unroll]
            for index in 0u32..4u32 {
                let band = Grid::read(input, at + index * GRID_WORDS);
                let origin = band.origin + select(index % 2 == 0, low_column, high_column);
                bands.push(Grid {
                    origin,
                    stride: band.stride,
                    high: band.high,
                });
            }
            wholes.push(Grid::read(input, at + WHOLE));
            samples.push(Samples::read(input, at + SAMPLES));
            #[unroll]
            for index in 0usize..8usize {
                history[8 * component + index] = T::from_int(0);
            }
        }

        // The next row is loaded before this one is stored, so that the waits overlap.
        let mut quads = Array::<T>::new(comptime!(4 * components));
        let mut ahead = Array::<T>::new(comptime!(4 * components));
        fetch::<T>(&*work, &bands, &rows, top - reach as i32, &mut ahead);
        for v in top - 2 * reach as i32..bottom {
            #[unroll]
            for index in 0..comptime!(4 * components) {
                quads[index] = ahead[index];
            }
            fetch::<T>(&*work, &bands, &rows, v + reach as i32 + 1, &mut ahead);
            #[unroll]
            for component in 0..components {
                let at = comptime!(4 * component);
                if comptime!(pairs == 1) {
                    across::<T>(&mut quads, at, 0usize, native);
                    down::<T>(&mut quads, &mut history, at, 0usize);
                } else {
                    down::<T>(&mut quads, &mut history, at, 0usize);
                    down::<T>(&mut quads, &mut history, at, 1usize);
                    across::<T>(&mut quads, at, 0usize, native);
                    across::<T>(&mut quads, at, 1usize, native);
                }
            }
            if v >= top && UNIT_POS - reach < useful {
                // Three components are joined only in the last level, which makes no band.
                #[unroll]
                for kind in comptime!(u32::from(components == 3))..comptime!(product::ANY + 1) {
                    if strips.product == kind {
                        finish::<T>(
                            work, out, &wholes, &samples, &mut quads, &columns, &rows, u, v, kind,
                        );
                    }
                }
            }
        }
    }
}

/// Stores the quads of column `u` and row `v`, as far as they lie in the window.
#[cube]
fn finish<T: Sample>(
    work: &mut [u32],
    out: &mut [u8],
    wholes: &Sequence<Grid>,
    samples: &Sequence<Samples>,
    quads: &mut Array<T>,
    columns: &Axis,
    rows: &Axis,
    u: i32,
    v: i32,
    #[comptime] kind: u32,
) {
    let components = wholes.len();
    #[unroll]
    for index in 0usize..4usize {
        let (x, y) = (2 * u + index as i32 % 2, 2 * v + index as i32 / 2);
        if x >= columns.start && x < columns.end && y >= rows.start && y < rows.end {
            let (x, y) = (x as u32, y as u32);
            #[unroll]
            for component in 0..components {
                let whole = &wholes[component];
                let at = whole.origin + y * whole.stride + x;
                if comptime!(kind == product::BAND) {
                    T::store(work, at, whole.high, quads[index]);
                } else if comptime!(kind == product::ANY) && whole.stride != 0 {
                    quads[4 * component + index] = T::load(&*work, at, 0);
                }
            }
            if comptime!(components == 3) {
                let (red, green, blue) =
                    T::transform(quads[index], quads[4 + index], quads[8 + index]);
                quads[index] = red;
                quads[4 + index] = green;
                quads[8 + index] = blue;
            }
            if comptime!(kind != product::BAND) {
                #[unroll]
                for component in 0..components {
                    put::<T>(
                        out,
                        &samples[component],
                        x,
                        y,
                        quads[4 * component + index],
                        kind,
                    );
                }
            }
        }
    }
}

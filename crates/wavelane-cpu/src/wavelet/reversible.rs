//! The 5/3 wavelet: across and then down, in one kernel that reads the blocks where they lie.

use fearless_simd::prelude::*;
use fearless_simd_macros::simd;

use super::{
    BATCH, Batch, Below, Lowest, MARGIN, Output, PITCH, STEPS,
    lifting::{Sample, down, load},
};
use crate::{
    ahead::Ahead,
    block_row::BlockRow,
    vector::{MOST_LANES, prefetch},
};

/// A type in which the 5/3 wavelet is computed. It is used only if it holds the coefficients.
pub trait Integer: Sample {
    fn from_int(coefficient: i32) -> Self;

    /// Converts as many words as a vector has lanes.
    fn from_words<S: Simd>(simd: S, words: &[i16]) -> Self::Vector<S>;
}

impl Integer for i16 {
    fn from_int(coefficient: i32) -> Self {
        coefficient as i16
    }

    #[inline(always)]
    fn from_words<S: Simd>(simd: S, words: &[i16]) -> S::i16s {
        S::i16s::from_slice(simd, words)
    }
}

impl Integer for i32 {
    fn from_int(coefficient: i32) -> Self {
        coefficient
    }

    #[inline(always)]
    fn from_words<S: Simd>(simd: S, words: &[i16]) -> S::i32s {
        // The compiler sees that the upper half is never used.
        let mut padded = [0; MOST_LANES / 2];
        padded[..words.len()].copy_from_slice(words);
        S::i16s::from_slice(simd, &padded[..S::i16s::LEN]).widen().0
    }
}

impl Integer for i64 {
    fn from_int(coefficient: i32) -> Self {
        coefficient.into()
    }

    #[inline(always)]
    fn from_words<S: Simd>(simd: S, words: &[i16]) -> S::i64s {
        i32::from_words(simd, words).widen().0
    }
}

/// Copies coefficients from column `x` on.
#[inline(always)]
fn read<T: Integer>(blocks: Option<&BlockRow>, x: i64, y: u32, out: &mut [T]) {
    match blocks {
        None => out.fill(T::default()),
        Some(blocks) if blocks.wide => {
            let samples = out.iter_mut().zip(blocks.samples::<i32>(x, y));
            samples.for_each(|(out, &sample)| *out = T::from_int(sample));
        }
        Some(blocks) => {
            let samples = out.iter_mut().zip(blocks.samples::<i16>(x, y));
            samples.for_each(|(out, &sample)| *out = T::from_int(sample.into()));
        }
    }
}

#[inline(always)]
pub fn read_lowest<T: Integer>(row: Lowest<T>) {
    let samples = row.band.samples;
    let out = &mut row.line[row.place..][..samples.width() as usize];
    read(row.blocks, samples.x0.into(), row.y, out);
}

/// A batch's rows of HL, LH and HH, from one column before the first output.
trait High<S: Simd, T: Integer> {
    /// Only the first `length` columns. That one check spares those in a loop.
    fn cut(&mut self, length: usize);

    fn get(&self, simd: S, band: usize, step: usize, x: usize) -> T::Vector<S>;

    /// Asks for some of what the next batch will read.
    #[inline(always)]
    fn look_ahead(&self, _simd: S, _x: usize) {}
}

struct Zeros;

impl<S: Simd, T: Integer> High<S, T> for Zeros {
    #[inline(always)]
    fn cut(&mut self, _: usize) {}

    #[inline(always)]
    fn get(&self, simd: S, _: usize, _: usize, _: usize) -> T::Vector<S> {
        T::Vector::<S>::splat(simd, T::default())
    }
}

/// Rows in their blocks, and for each sub-band the distance between rows.
struct Words<'a>([[&'a [i16]; STEPS]; 3], [usize; 3]);

impl<S: Simd, T: Integer> High<S, T> for Words<'_> {
    #[inline(always)]
    fn cut(&mut self, length: usize) {
        for row in self.0.as_flattened_mut() {
            *row = &row[..length];
        }
    }

    #[inline(always)]
    fn get(&self, simd: S, band: usize, step: usize, x: usize) -> T::Vector<S> {
        T::from_words(simd, &self.0[band][step][x..x + T::Vector::<S>::LEN])
    }

    #[inline(always)]
    fn look_ahead(&self, simd: S, x: usize) {
        // A vector is about half a cache line of words, so the rows take turns.
        let row = STEPS + x / T::Vector::<S>::LEN % 2 * 2;
        for (rows, stride) in self.0.iter().zip(self.1) {
            let first = rows[0].as_ptr().wrapping_add(row * stride + x);
            prefetch(simd, first);
            prefetch(simd, first.wrapping_add(stride));
        }
    }
}

/// Copies of the rows, [`PITCH`] apart.
struct Copies<'a, T>(&'a [T]);

impl<S: Simd, T: Integer> High<S, T> for Copies<'_, T> {
    #[inline(always)]
    fn cut(&mut self, length: usize) {
        self.0 = &self.0[..(3 * STEPS - 1) * PITCH + length];
    }

    #[inline(always)]
    fn get(&self, simd: S, band: usize, step: usize, x: usize) -> T::Vector<S> {
        load(simd, self.0, (band * STEPS + step) * PITCH + x)
    }
}

#[inline(always)]
pub fn synthesize<S: Simd, T: Integer>(simd: S, batch: Batch<T>) {
    let Batch {
        tile,
        bands: [hl, lh, hh],
        rows,
        lead,
        zeros,
        out,
        ahead,
        ..
    } = batch;
    let mut ll = [zeros; STEPS];
    if let Some(Below {
        starts,
        column,
        lines,
        ..
    }) = batch.ll
    {
        let starts = starts.map(|start| start + column + lead);
        batch.mirrors[0].apply(lines, starts, |input| input);
        ll = starts.map(|start| &lines[start..]);
    }
    let width = (batch.inputs - 2).next_multiple_of(T::Vector::<S>::LEN);
    let (history, x) = (&mut batch.history[..4 * width], batch.origin + lead as i64);
    // HL is low-pass down, and LH and HH are high-pass.
    let rows = [rows[0], rows[1], rows[1]];
    let blocks = [
        hl.blocks(tile, &rows[0]),
        lh.blocks(tile, &rows[1]),
        hh.blocks(tile, &rows[2]),
    ];
    let coded = || blocks.as_flattened().iter().flatten();
    if coded().next().is_none() {
        lift(simd, ll, Zeros, history, out, ahead);
    } else if size_of::<T>() == 8 || size_of::<T>() == 4 && coded().any(|blocks| blocks.wide) {
        let sources = blocks.as_flattened().iter().zip(rows.as_flattened());
        for ((&blocks, &y), line) in sources.zip(batch.spare.chunks_exact_mut(PITCH)) {
            read(blocks, x, y, &mut line[..batch.inputs]);
        }
        lift(simd, ll, Copies(batch.spare), history, out, ahead);
    } else {
        let mut words = Words([[bytemuck::cast_slice(zeros); STEPS]; 3], [0; 3]);
        for band in 0..3 {
            for step in 0..STEPS {
                if let Some(blocks) = blocks[band][step] {
                    words.0[band][step] = blocks.samples(x, rows[band][step]);
                    words.1[band] = blocks.stride;
                }
            }
        }
        lift(simd, ll, words, history, out, ahead);
    }
}

/// Both steps along a line, from low-pass columns `n` and `n + 1` and high-pass ones from `n - 1`
/// to `n + 1`. Gives samples `2n` and `2n + 1`.
#[inline(always)]
fn across<S: Simd, T: Sample>(
    low: [T::Vector<S>; 2],
    high: [T::Vector<S>; 3],
) -> [T::Vector<S>; 2] {
    let even = T::update::<S>(0, low[0], high[0] + high[1]);
    // Working this out twice is cheaper than shifting it in from the next vector.
    let next_even = T::update::<S>(0, low[1], high[1] + high[2]);
    [even, T::predict::<S>(0, high[1], even + next_even)]
}

/// `ll` starts one column before the first output. `history` has four samples for each column.
#[inline(never)]
#[simd]
fn lift<S: Simd, T: Integer, H: High<S, T>>(
    simd: S,
    ll: [&[T]; STEPS],
    mut high: H,
    history: &mut [T],
    out: Output<T>,
    ahead: &mut Ahead,
) {
    let lanes = T::Vector::<S>::LEN;
    let width = (history.len() / 4).min(PITCH);
    let ll = ll.map(|line| &line[..width + 2]);
    high.cut(width + 2);
    let mut lines: [&mut [T]; BATCH] = Default::default();
    let mut rest = out.lines;
    for line in &mut lines {
        let whole = rest.split_off_mut(..out.stride).expect("a whole batch");
        *line = &mut whole[MARGIN..][..2 * width];
    }
    let mut x = 0;
    while x + lanes <= width {
        let saved = &mut history[4 * x..4 * (x + lanes)];
        let mut stream = ahead.share(STEPS);
        high.look_ahead(simd, x);
        let mut even_history = [load(simd, saved, 0), load(simd, saved, lanes)];
        let mut odd_history = [load(simd, saved, 2 * lanes), load(simd, saved, 3 * lanes)];
        macro_rules! step {
            ($($step:literal)*) => {$(
                macro_rules! columns {
                    ($band:literal) => {
                        [high.get(simd, $band, $step, x), high.get(simd, $band, $step, x + 1), high.get(simd, $band, $step, x + 2)]
                    };
                }
                stream.advance(simd);
                let (hl, [_, lh @ ..], hh) = (columns!(0), columns!(1), columns!(2));
                let low_row = across::<S, T>([load(simd, ll[$step], x + 1), load(simd, ll[$step], x + 2)], hl);
                let high_row = across::<S, T>(lh, hh);
                let even = down::<S, T, 1>(0, [low_row[0]], [high_row[0]], &mut even_history);
                let odd = down::<S, T, 1>(0, [low_row[1]], [high_row[1]], &mut odd_history);
                for line in 0..2 {
                    let out = &mut lines[2 * $step + line][2 * x..2 * x + 2 * lanes];
                    let (first, second) = even[line][0].interleave(odd[line][0]);
                    first.store_slice(&mut out[..lanes]);
                    second.store_slice(&mut out[lanes..]);
                }
            )*};
        }
        step!(0 1 2 3);
        for (vector, saved) in [even_history, odd_history]
            .as_flattened()
            .iter()
            .zip(saved.chunks_exact_mut(lanes))
        {
            vector.store_slice(saved);
        }
        x += lanes;
    }
}

//! The 9/7 wavelet: all four lifting steps down, and then all four across.
//!
//! That order fixes the decoder's output bits. Going down first needs no neighbouring columns, so
//! coefficients can come straight from their blocks.

use std::ops::Range;

use fearless_simd::prelude::*;
use fearless_simd_macros::simd;

use super::{
    BATCH, Batch, MARGIN, PITCH, STEPS,
    band::{BandWindow, Run, Words},
    lifting::{Sample, across, down, load},
};
use crate::{store::DecodedTile, vector::words_to_floats};

/// Rows of a sub-band, from the first column of a piece of work.
trait Rows<S: Simd> {
    fn get(&self, simd: S, row: usize, x: usize) -> S::f32s;

    #[inline(always)]
    fn load(&self, simd: S, x: usize) -> [S::f32s; STEPS] {
        [
            self.get(simd, 0, x),
            self.get(simd, 1, x),
            self.get(simd, 2, x),
            self.get(simd, 3, x),
        ]
    }
}

struct Floats<'a>([&'a [f32]; STEPS]);

/// The rows of a block that is not coded.
struct Zeros;

impl<S: Simd> Rows<S> for Zeros {
    #[inline(always)]
    fn get(&self, simd: S, _: usize, _: usize) -> S::f32s {
        S::f32s::splat(simd, 0.0)
    }
}

impl<S: Simd> Rows<S> for Floats<'_> {
    #[inline(always)]
    fn get(&self, simd: S, row: usize, x: usize) -> S::f32s {
        load(simd, self.0[row], x)
    }
}

impl<S: Simd> Rows<S> for Words<'_> {
    #[inline(always)]
    fn get(&self, simd: S, row: usize, x: usize) -> S::f32s {
        words_to_floats(simd, &self.rows[row][x..x + S::f32s::LEN]) * self.unit
    }
}

impl<'a> Floats<'a> {
    #[inline(always)]
    fn of(lines: [&'a [f32]; STEPS], columns: Range<usize>) -> Self {
        let [a, b, c, d] = lines;
        Self([
            &a[columns.clone()],
            &b[columns.clone()],
            &c[columns.clone()],
            &d[columns],
        ])
    }
}

/// Lifts `width` columns down, into [`BATCH`] lines [`PITCH`] apart.
#[inline(always)]
fn lift_down<S: Simd>(
    simd: S,
    low: impl Rows<S>,
    high: impl Rows<S>,
    width: usize,
    history: &mut [f32],
    out: &mut [f32],
) {
    let lanes = S::f32s::LEN;
    let (history, out) = (
        &mut history[..4 * width],
        &mut out[..(BATCH - 1) * PITCH + width],
    );
    let mut x = 0;
    while x + lanes <= width {
        let (saved, out) = (
            &mut history[4 * x..4 * (x + lanes)],
            &mut out[x..x + (BATCH - 1) * PITCH + lanes],
        );
        let mut rows = [low.load(simd, x), high.load(simd, x)];
        for (pair, saved) in saved.chunks_exact_mut(2 * lanes).enumerate() {
            let mut history = [load(simd, saved, 0), load(simd, saved, lanes)];
            rows = down::<S, f32, STEPS>(pair, rows[0], rows[1], &mut history);
            history[0].store_slice(&mut saved[..lanes]);
            history[1].store_slice(&mut saved[lanes..]);
        }
        for (parity, rows) in rows.iter().enumerate() {
            for (row, vector) in rows.iter().enumerate() {
                vector.store_slice(&mut out[(2 * row + parity) * PITCH..][..lanes]);
            }
        }
        x += lanes;
    }
}

fn rows_of(lines: &[f32]) -> [&[f32]; STEPS] {
    std::array::from_fn(|row| &lines[row * PITCH..])
}

/// The columns that are low-pass across, or those that are high-pass.
struct Half<'a> {
    tile: &'a DecodedTile,
    /// LL's lines, or else the sub-band that is low-pass down; then the one that is high-pass.
    ll: Option<[&'a [f32]; STEPS]>,
    low: Option<&'a BandWindow>,
    high: &'a BandWindow,
    rows: &'a [[u32; STEPS]; 2],
    origin: i64,
    follows: bool,
    history: &'a mut [f32],
    out: &'a mut [f32],
}

/// Lifts a half down. Gives false, and does nothing, if it is all zeros.
#[inline(never)]
#[simd]
fn half_down<S: Simd>(simd: S, half: Half, spare: &mut [f32], zeros: &[f32]) -> bool {
    let Half {
        tile,
        ll,
        low,
        high,
        rows,
        origin,
        follows,
        history,
        out,
    } = half;
    let columns = high.samples.columns();
    if columns.is_empty() {
        return false;
    }
    let lanes = S::f32s::LEN as u32;
    let (mut x, end) = (
        columns.start / lanes * lanes,
        columns.end.next_multiple_of(lanes),
    );
    let place = |x: u32| (i64::from(x) - origin) as usize;

    let low_run = low.map_or(Some(Run::default()), |low| low.run(tile, &rows[0]));
    let Some((low_run, high_run)) = low_run.zip(high.run(tile, &rows[1])) else {
        let (low_lines, high_lines) = spare.split_at_mut(STEPS * PITCH);
        let has_low =
            low.is_some_and(|low| low.read_lines(simd, tile, &rows[0], origin, low_lines));
        let has_high = high.read_lines(simd, tile, &rows[1], origin, high_lines);
        let low = ll.unwrap_or(rows_of(if has_low { low_lines } else { zeros }));
        let high = rows_of(if has_high { high_lines } else { zeros });
        let at = place(x)..place(end);
        let (low, high) = (Floats::of(low, at.clone()), Floats::of(high, at.clone()));
        lift_down(
            simd,
            low,
            high,
            at.len(),
            &mut history[4 * at.start..],
            &mut out[at.start..],
        );
        return true;
    };
    // One batch of zeros is enough to empty the history, so later ones in the same blocks are free.
    let is_settled = follows && low_run.top.min(high_run.top) >= STEPS;
    if is_settled && !low_run.is_coded() && !high_run.is_coded() {
        return false;
    }
    let band = &tile.plan.bands[high.band];
    let mut left = (x >> band.block_size.x << band.block_size.x).max(band.rect.x0);
    for block in 0.. {
        let right = (left | ((1 << band.block_size.x) - 1)).min(end - 1) + 1;
        let (within, at) = ((x - left) as usize..(right - left) as usize, place(x));
        let (width, history, out) = (within.len(), &mut history[4 * at..], &mut out[at..]);
        let ll = ll.map(|ll| Floats::of(ll, at..at + width));
        match (
            ll,
            low_run.words(simd, block, within.clone()),
            high_run.words(simd, block, within),
        ) {
            (Some(ll), _, Some(high)) => lift_down(simd, ll, high, width, history, out),
            (Some(ll), _, None) => lift_down(simd, ll, Zeros, width, history, out),
            (None, Some(low), Some(high)) => lift_down(simd, low, high, width, history, out),
            (None, Some(low), None) => lift_down(simd, low, Zeros, width, history, out),
            (None, None, Some(high)) => lift_down(simd, Zeros, high, width, history, out),
            (None, None, None) if is_settled => out
                .chunks_mut(PITCH)
                .for_each(|line| line[..width].fill(0.0)),
            (None, None, None) => lift_down(simd, Zeros, Zeros, width, history, out),
        }
        if right == end {
            break;
        }
        (x, left) = (right, right);
    }
    true
}

#[inline(always)]
pub fn synthesize<S: Simd>(simd: S, batch: Batch<f32>) {
    let Batch {
        tile,
        bands: [hl, lh, hh],
        rows,
        origin,
        lead,
        inputs,
        mirrors,
        follows,
        zeros,
        ..
    } = batch;
    let (lows, rest) = batch.spare.split_at_mut(BATCH * PITCH);
    let (highs, spare) = rest.split_at_mut(BATCH * PITCH);
    let (low_history, high_history) = batch
        .history
        .split_at_mut(4 * (inputs + MARGIN).next_multiple_of(16));
    let ll = Some(batch.ll.map_or([zeros; STEPS], |(starts, lines)| {
        starts.map(|start| &lines[start..])
    }));
    let half = Half {
        tile,
        ll,
        low: None,
        high: lh,
        rows: &rows,
        origin,
        follows,
        history: low_history,
        out: lows,
    };
    if !half_down(simd, half, spare, zeros) {
        lows.fill(0.0);
    }
    let half = Half {
        tile,
        ll: None,
        low: Some(hl),
        high: hh,
        rows: &rows,
        origin,
        follows,
        history: high_history,
        out: highs,
    };
    let has_high = half_down(simd, half, spare, zeros);

    // Each pair of steps uses up a column on either side.
    let width = |pairs: usize| (inputs - 2 * pairs).next_multiple_of(S::f32s::LEN);
    for (low, high) in lows
        .chunks_exact_mut(PITCH)
        .zip(highs.chunks_exact_mut(PITCH))
        .take(2 * batch.steps)
    {
        batch.ahead.advance::<S, 8>(simd);
        mirrors[0].apply(&mut low[lead..]);
        if has_high {
            mirrors[1].apply(&mut high[lead..]);
            first_pair::<S, true>(simd, low, high, lead, width(1));
        } else {
            first_pair::<S, false>(simd, low, high, lead, width(1));
        }
    }
    let lines = lows
        .chunks_exact(PITCH)
        .zip(highs.chunks_exact(PITCH))
        .zip(batch.lines.chunks_exact_mut(batch.stride));
    for ((low, high), out) in lines.take(2 * batch.steps) {
        batch.ahead.advance::<S, 12>(simd);
        second_pair(simd, low, high, &mut out[..2 * width(2)]);
    }
}

/// Lifts a line across, in place. Its inputs start at `lead`, and its outputs at 0.
#[inline(always)]
fn first_pair<S: Simd, const HIGH: bool>(
    simd: S,
    low: &mut [f32],
    high: &mut [f32],
    lead: usize,
    width: usize,
) {
    let lanes = S::f32s::LEN;
    let (low, high, lead) = (&mut low[..PITCH], &mut high[..PITCH], lead % 16);
    for x in (0..width.min(PITCH - 2 * MARGIN + 16)).step_by(lanes) {
        let inputs = x + lead..x + lead + lanes + 2;
        let [even, odd] = if HIGH {
            across::<S, f32>(simd, 0, &low[inputs.clone()], &high[inputs])
        } else {
            let (even, next): (S::f32s, S::f32s) = (
                load(simd, &low[inputs.clone()], 1),
                load(simd, &low[inputs], 2),
            );
            [
                even,
                f32::predict::<S>(0, S::f32s::splat(simd, 0.0), even + next),
            ]
        };
        even.store_slice(&mut low[x..x + lanes]);
        odd.store_slice(&mut high[x..x + lanes]);
    }
}

#[inline(always)]
fn second_pair<S: Simd>(simd: S, low: &[f32], high: &[f32], out: &mut [f32]) {
    let lanes = S::f32s::LEN;
    let (low, high) = (&low[..PITCH], &high[..PITCH]);
    for (x, out) in (0..PITCH - MARGIN)
        .step_by(lanes)
        .zip(out.chunks_exact_mut(2 * lanes))
    {
        let [even, odd] =
            across::<S, f32>(simd, 1, &low[x..x + lanes + 2], &high[x..x + lanes + 2]);
        let (first, second) = even.interleave(odd);
        first.store_slice(&mut out[..lanes]);
        second.store_slice(&mut out[lanes..]);
    }
}

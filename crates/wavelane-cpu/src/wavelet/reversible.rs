//! The 5/3 wavelet: across and then down, in one kernel.

use fearless_simd::prelude::*;
use fearless_simd_macros::simd;

use super::{
    BATCH, Batch, PITCH, STEPS,
    lifting::{Sample, across, down, load},
};
use crate::ahead::Ahead;

#[inline(always)]
pub fn synthesize<S: Simd, T: Sample>(simd: S, batch: Batch<T>) {
    let Batch {
        tile,
        rows,
        steps,
        origin,
        lead,
        mirrors,
        zeros,
        ..
    } = batch;
    let (mut high, mut has_high) = ([zeros; 3], false);
    let places = batch.spare.chunks_exact_mut(STEPS * PITCH).zip(&mut high);
    // HL is low-pass down and high-pass across, LH the other way about, and HH high-pass in both.
    for ((window, (down, across)), (lines, band)) in
        batch.bands.iter().zip([(0, 1), (1, 0), (1, 1)]).zip(places)
    {
        if window.read_lines(simd, tile, &rows[down][..steps], origin, lines) {
            lines
                .chunks_exact_mut(PITCH)
                .for_each(|line| mirrors[across].apply(&mut line[lead..]));
            (*band, has_high) = (&lines[lead..], true);
        }
    }
    let mut ll = [zeros; STEPS];
    if let Some((starts, lines)) = batch.ll {
        starts
            .iter()
            .for_each(|start| mirrors[0].apply(&mut lines[start + lead..]));
        ll = starts.map(|start| &lines[start + lead..]);
    }
    let width = (batch.inputs - 2).next_multiple_of(T::Vector::<S>::LEN);
    let history = &mut batch.history[..4 * width];
    if has_high {
        lift::<S, T, true>(
            simd,
            ll,
            high,
            history,
            batch.lines,
            batch.stride,
            batch.ahead,
        );
    } else {
        lift::<S, T, false>(
            simd,
            ll,
            high,
            history,
            batch.lines,
            batch.stride,
            batch.ahead,
        );
    }
}

/// `ll` and `high` start one column before the first output, and the rows of `high` are [`PITCH`]
/// apart. `history` has four samples for each column. Without `HIGH`, all but LL are zero.
#[inline(never)]
#[simd]
fn lift<S: Simd, T: Sample, const HIGH: bool>(
    simd: S,
    ll: [&[T]; STEPS],
    high: [&[T]; 3],
    history: &mut [T],
    mut out: &mut [T],
    stride: usize,
    ahead: &mut Ahead,
) {
    let lanes = T::Vector::<S>::LEN;
    let span = (STEPS - 1) * PITCH + lanes + 2;
    let zero = T::Vector::<S>::splat(simd, T::default());
    // One check for each slice here spares those in the loop.
    let last = history.len() / (4 * lanes) * lanes - lanes;
    let ll = ll.map(|line| &line[..last + lanes + 2]);
    let [hl, lh, hh] = high.map(|rows| &rows[..last + span]);
    let mut lines: [&mut [T]; BATCH] = Default::default();
    for line in &mut lines {
        *line = &mut out.split_off_mut(..stride).expect("a whole batch")[..2 * (last + lanes)];
    }
    for (index, saved) in history.chunks_exact_mut(4 * lanes).enumerate() {
        ahead.advance::<S, 4>(simd);
        let x = (index * lanes).min(last);
        let (hl, lh, hh) = (&hl[x..][..span], &lh[x..][..span], &hh[x..][..span]);
        let mut even_history = [load(simd, saved, 0), load(simd, saved, lanes)];
        let mut odd_history = [load(simd, saved, 2 * lanes), load(simd, saved, 3 * lanes)];
        macro_rules! step {
            ($($step:literal)*) => {$(
                let (line, row) = (&ll[$step][x..][..lanes + 2], $step * PITCH);
                let (low, high) = if HIGH {
                    (across::<S, T>(simd, 0, line, &hl[row..]), across::<S, T>(simd, 0, &lh[row..], &hh[row..]))
                } else {
                    let (even, next): (T::Vector<S>, T::Vector<S>) = (load(simd, line, 1), load(simd, line, 2));
                    ([even, T::predict::<S>(0, zero, even + next)], [zero; 2])
                };
                let even = down::<S, T, 1>(0, [low[0]], [high[0]], &mut even_history);
                let odd = down::<S, T, 1>(0, [low[1]], [high[1]], &mut odd_history);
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
    }
}

//! The 9/7 wavelet: all four lifting steps [`down`], and then all four [`across`].
//!
//! That order fixes the decoder's output bits. Going down first needs no neighbouring columns, so
//! coefficients can come straight from their blocks.
//!
//! Vectors hold every other column, so that most of a sample's neighbours are in the same lane of
//! another vector. The lines of every level but the finest have two planes: the even columns and
//! the odd ones. The finest level's lines are runs of four vectors, each with every fourth column.

mod across;
mod down;
mod rows;

use fearless_simd::prelude::*;

pub use self::down::LastBlocks;
use self::{down::Half, rows::Planes};
use super::{BATCH, Batch, Lowest, MARGIN, PITCH, WIDEST_STEP};

/// The distance between the planes of a line on its way from one direction to the other.
const PLANE: usize = PITCH / 2;

/// Where such a line has a column, counted from the batch's origin.
#[inline(always)]
const fn place(column: usize) -> usize {
    column % 2 * PLANE + (MARGIN + column) / 2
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
        last_blocks: [low_last, high_last],
        ..
    } = batch;
    let (lows, rest) = batch.spare.split_at_mut(BATCH * PITCH);
    let (highs, spare) = rest.split_at_mut(BATCH * PITCH);
    let length = 4 * (lead + inputs).next_multiple_of(WIDEST_STEP);
    let (low_history, high_history) = batch.history[..2 * length].split_at_mut(length);
    let ll = batch.ll.map(|ll| {
        let plane = |offset| ll.starts.map(|start| &ll.lines[start + offset..]);
        Planes([plane(ll.column / 2), plane((ll.column + ll.stride) / 2)])
    });
    let half = Half {
        tile,
        ll,
        low: None,
        high: lh,
        rows: &rows,
        origin,
        last: low_last,
        history: low_history,
        out: &mut lows[place(0)..],
    };
    if !down::lift_half(simd, half, spare) {
        lows.fill(0.0);
    }
    let half = Half {
        tile,
        ll: None,
        low: Some(hl),
        high: hh,
        rows: &rows,
        origin,
        last: high_last,
        history: high_history,
        out: &mut highs[place(0)..],
    };
    let has_high = down::lift_half(simd, half, spare);

    let count = 2 * batch.steps * PITCH;
    for (mirror, lines) in mirrors.iter().zip([&mut *lows, highs]) {
        mirror.apply::<_, BATCH>(lines, std::array::from_fn(|line| line * PITCH), |input| {
            place(lead + input)
        });
    }
    let lines = across::Lines {
        low: &lows[..count],
        high: has_high.then_some(&highs[..count]),
        lead,
        columns: inputs - 4,
    };
    across::lift(simd, lines, batch.out, batch.ahead);
}

#[inline(always)]
pub fn read_lowest<S: Simd>(simd: S, row: Lowest<f32>) {
    let (columns, lanes) = (rows::whole_vectors::<S>(row.band), S::f32s::LEN);
    let lead = row.band.samples.x0 as usize - columns.start;
    if !row.is_finest {
        let (even, odd) = row.line.split_at_mut(row.line.len() / 2);
        let start = (row.place - lead) / 2;
        return rows::dequantize(
            simd,
            row.blocks,
            columns,
            row.y,
            [&mut even[start..], &mut odd[start..]],
        );
    }
    let (even, odd) = row.spare.split_at_mut(2 * PITCH);
    rows::dequantize(simd, row.blocks, columns, row.y, [even, odd]);
    let planes = [&even[lead.div_ceil(2)..], &odd[lead / 2..]];
    for x in (0..row.band.samples.width() as usize).step_by(4 * lanes) {
        let (a, c) = rows::split::<S, S::f32s>(simd, planes[lead % 2], x / 2);
        let (b, d) = rows::split::<S, S::f32s>(simd, planes[1 - lead % 2], x / 2);
        across::store_fours::<S>([a, b, c, d], &mut row.line[row.place + x..][..4 * lanes]);
    }
}

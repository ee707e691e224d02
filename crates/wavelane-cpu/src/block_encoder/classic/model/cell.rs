//! All that the planes need to know of a sample, worked out once (T.800 D.3).
//!
//! A neighbour's *key* is its time, plus 1 if it is scanned earlier. In the plane with time `t`, it
//! counts as significant in the significance pass if its key is above `t + 1`, and in the clean-up
//! pass if it is above `t`.

use fearless_simd::prelude::*;
use fearless_simd_macros::simd;
use wavelane_codestream::{BlockStyle, Orientation, classic::tables::sign_context};

use super::grid::{Arrays, Grid, MAGNITUDE, Neighbours, PLANE, Place, SIGN, TIME, by_row, load_at};
use crate::{block_encoder::Input, vector::Lanes};

/// Before every plane.
const NEVER: i8 = 126;

/// A vector of samples.
#[derive(Clone, Copy)]
pub struct Cell<S: Simd> {
    /// Zero contexts only rise as neighbours become significant, so a sample's is the number of
    /// these that count as keys do. The first is the largest key, or 0 outside the block.
    pub thresholds: [S::i8s; 8],
    /// The time of its first plane, plus 1 if it has significant neighbours when first refined.
    pub plane: S::i8s,
    /// Its item in that plane, but for the zero context.
    pub item: S::i8s,
    /// Up to this time a run stands for it.
    pub run: S::i8s,
    /// After this time, its place in a clean-up pass is selected.
    pub clean_up: S::i8s,
    pub time: S::i8s,
    /// Zero, and then the bytes of its magnitude.
    pub magnitude: [S::i8s; 5],
}

/// Cells that follow each other in scan order.
pub struct Batch<'a, S: Simd> {
    pub cells: &'a [Cell<S>],
    pub columns: usize,
    /// Before this time every column is an empty run.
    pub first_hit: i8,
    /// The largest [`Cell::plane`].
    pub first_plane: i8,
    /// The latest time at which a sample or one of its neighbours first counts as significant.
    pub last_alone: i8,
}

impl<S: Simd> Cell<S> {
    #[inline(always)]
    pub fn new(simd: S) -> Self {
        let zero = S::i8s::splat(simd, 0);
        Self {
            thresholds: [zero; 8],
            plane: zero,
            item: zero,
            run: zero,
            clean_up: zero,
            time: zero,
            magnitude: [zero; 5],
        }
    }
}

/// Fills the cells from the stripe and column `next` on, as far as the block goes.
#[inline(never)]
#[simd]
pub fn fill<'a, S: Lanes>(
    simd: S,
    grid: &Grid,
    block: &Input,
    next: &mut (usize, usize),
    cells: &'a mut [Cell<S>],
) -> Batch<'a, S> {
    const COLUMNS: [i8; 64] = table!(64, 0, |lane| lane as i8 / 4);
    let (mut stripe, mut column) = *next;
    let (arrays, places, deep) = (grid.arrays(), grid.places(block), grid.deep);
    let (mut count, mut columns) = (0, 0);
    let zero = S::i8s::splat(simd, 0);
    let (mut first_hit, mut first_plane, mut last_alone) = (zero, zero, zero + NEVER);
    let raw_time = match block.style.has(BlockStyle::BYPASS) {
        // Signs are raw from the fifth plane on.
        true => grid.top as i8 - 8,
        false => 0,
    };
    while count < cells.len() && 4 * stripe < block.height {
        let width = (block.width - column).min(S::i8s::LEN / 4);
        let rows = (block.height - 4 * stripe).min(4);
        let inside = load_at(simd, &COLUMNS, 0).simd_lt(width as i8)
            & by_row(simd, [0, 1, 2, 3]).simd_lt(rows as i8);
        let (cell, place) = (&mut cells[count], places.of(stripe, column));
        let never = if rows < 4 { NEVER } else { 0 };
        let run = describe(
            simd,
            cell,
            arrays,
            place,
            block.orientation,
            never,
            raw_time,
        );
        for byte in (0..4).filter(|&byte| byte < 2 || deep) {
            cell.magnitude[1 + byte] = load_at(simd, &arrays[MAGNITUDE + byte], place.at());
        }
        cell.thresholds[0] &= inside.to_vector();
        cell.clean_up &= inside.to_vector();
        first_hit = first_hit.max(run);
        first_plane = first_plane.max(cell.plane);
        last_alone = last_alone.min(inside.select(cell.plane.max(cell.thresholds[0]), last_alone));
        (count, columns, column) = (count + 1, columns + width, column + width);
        if column == block.width {
            (stripe, column) = (stripe + 1, 0);
        }
    }
    *next = (stripe, column);
    Batch {
        cells: &cells[..count],
        columns,
        first_hit: first_hit.reduce_max(),
        first_plane: first_plane.reduce_max(),
        last_alone: last_alone.reduce_min(),
    }
}

/// Fills a cell, and gives the last time at which each column is in run mode, if after `least_run`.
#[inline(always)]
fn describe<S: Lanes>(
    simd: S,
    cell: &mut Cell<S>,
    arrays: &Arrays,
    place: Place,
    orientation: Orientation,
    least_run: i8,
    raw_time: i8,
) -> S::i8s {
    let plane = load_at(simd, &arrays[PLANE], place.at());
    cell.time = load_at(simd, &arrays[TIME], place.at());
    let near = Neighbours::load(simd, &arrays[TIME], &arrays[TIME], place);
    cell.plane = plane - (near.largest() + 2).simd_gt(plane).to_vector();

    let horizontal = [near.sides[0] + 1, near.sides[1]];
    let vertical = [near.up[1] + 1, near.down[1]];
    let upper = sorted::<S>([near.up[0] + 1, near.up[2] + by_row(simd, [1, 0, 0, 0])]);
    let lower = sorted::<S>([near.down[0] + by_row(simd, [1, 1, 1, 0]), near.down[2]]);
    let (d1, middle) = (upper[0].max(lower[0]), upper[0].min(lower[0]));
    let [d2, d3] = sorted::<S>([middle, upper[1].max(lower[1])]);
    let (h, v) = (sorted::<S>(horizontal), sorted::<S>(vertical));
    cell.thresholds = match orientation {
        Orientation::HH => diagonal_first::<S>([d1, d2, d3], h, v),
        Orientation::HL => straight_first::<S>(v, h, [d1, d2]),
        _ => straight_first::<S>(h, v, [d1, d2]),
    };

    // A column is in run mode until one of its samples or outer neighbours is significant.
    let ends =
        vertical[0] & by_row(simd, [-1, 0, 0, 0]) | vertical[1] & by_row(simd, [0, 0, 0, -1]);
    let run = column_max(simd, h[0].max(d1).max(ends).max(plane)).max(least_run);
    let hits: S::u32s = plane.simd_eq(run).to_vector().bitcast();
    let from_hit = hits | (S::u32s::splat(simd, 0) - hits);
    let hit = from_hit & !(from_hit << 8);
    // The rows that `planes::CLEAN_UP` takes to mean this hit.
    let shown = hit | hit << 16 | (hit & 0xFF_0000) << 8;
    cell.run = run - from_hit.bitcast::<S::i8s>();
    cell.clean_up = (run - shown.bitcast::<S::i8s>()) | by_row(simd, [NEVER, 0, 0, 0]);

    let signs = Neighbours::load(simd, &arrays[SIGN], &arrays[SIGN], place);
    let across = known_signs::<S>(cell.time, vertical, [signs.up[1], signs.down[1]]);
    let across = (across.bitcast::<S::u16s>() << 2).to_bytes();
    let seen = known_signs::<S>(cell.time, horizontal, signs.sides) | across;
    let mut item = simd.lookup(&SIGN_ITEMS, seen).cast_signed();
    if raw_time > 0 {
        let raw = cell.time.simd_gt(plane) & plane.simd_le(raw_time);
        item &= !(raw.to_vector() & 0x10);
    }
    let negative = load_at(simd, &arrays[SIGN], place.at()).simd_gt(1);
    let position = hit.bitcast::<S::i8s>() & by_row(simd, [9, 10, 9, 10]);
    cell.item = (item ^ negative.to_vector() & 0x10) + position;
    run
}

/// By the horizontal neighbours' signs and, two bits up, the vertical ones': the item of a
/// positive sample in zero context 0.
const SIGN_ITEMS: [u8; 16] = table!(16, 0, |signs| {
    let sum = [0, 1, -1, 0];
    let (context, inverted) = sign_context(sum[signs % 4], sum[signs / 4]);
    (2 + 2 * context as u8 + inverted as u8) << 4 | 1
});

/// The signs of those of two neighbours that are significant before a sample is.
#[inline(always)]
fn known_signs<S: Simd>(time: S::i8s, keys: [S::i8s; 2], signs: [S::i8s; 2]) -> S::u8s {
    let known = [keys[0].simd_gt(time), keys[1].simd_gt(time)];
    (known[0].to_vector() & signs[0] | known[1].to_vector() & signs[1]).cast_unsigned()
}

#[inline(always)]
fn sorted<S: Simd>([a, b]: [S::i8s; 2]) -> [S::i8s; 2] {
    [a.max(b), a.min(b)]
}

/// Table D.1 for LL, HL and LH, from keys in falling order.
#[inline(always)]
fn straight_first<S: Simd>(along: [S::i8s; 2], across: [S::i8s; 2], d: [S::i8s; 2]) -> [S::i8s; 8] {
    let any = along[0].max(across[0]);
    let seventh = along[1].max(along[0].min(across[0]));
    [
        any.max(d[0]),
        any.max(d[1]),
        any,
        along[0].max(across[1]),
        along[0],
        seventh.max(along[0].min(d[0])),
        seventh,
        along[1],
    ]
}

/// Table D.1 for HH.
#[inline(always)]
fn diagonal_first<S: Simd>(d: [S::i8s; 3], h: [S::i8s; 2], v: [S::i8s; 2]) -> [S::i8s; 8] {
    let [first, middle] = sorted::<S>([h[0], v[0]]);
    let second = middle.max(h[1].max(v[1]));
    [
        d[0].max(first),
        d[0].max(second),
        d[0],
        d[1].max(d[0].min(first)),
        d[1].max(d[0].min(second)),
        d[1],
        d[2].max(d[1].min(first)),
        d[2],
    ]
}

/// The largest byte of each column, in all its rows.
#[inline(always)]
fn column_max<S: Lanes>(simd: S, bytes: S::i8s) -> S::i8s {
    const SWAPS: [[u8; 16]; 2] = table!(2, [0; 16], |bit| table!(16, 0, |at| at as u8 ^ 1 << bit));
    let mut largest = bytes.cast_unsigned();
    for swap in &SWAPS {
        largest = largest.max(simd.shuffle(largest, simd.repeat(*swap)));
    }
    largest.cast_signed()
}

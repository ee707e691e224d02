//! The MEL and VLC steps (T.814 7.3.4 to 7.3.6) for one block in each 16-bit lane.
//!
//! A table look-up goes through memory a lane at a time, and is slow to arrive. So there are two
//! vectors of lanes, and each does a stage of a pair of quads while the other waits.

use std::sync::atomic::{Ordering, compiler_fence};

use fearless_simd::prelude::*;
use fearless_simd_macros::simd;

use crate::{
    ht::{
        mel::{EVENT_BYTES, most_events},
        strings::{CleanUp, Slots, Strings, VLC_SLOT},
        tables::*,
    },
    vector::Lanes,
};

/// Contexts are kept where an entry has the bits that make them, and shifted up into an index.
const TO_INDEX: u32 = CONTEXT_SHIFT - NEIGHBOURS_SHIFT;

const POWERS_OF_TWO: [u8; 16] = table!(16, 0, |n| 1 << (n % 8));
const PREFIX_FACTOR: [u8; 16] = table!(16, 0, |n| 1 << PREFIX_LENGTH[n]);
const SUFFIX_FACTOR: [u8; 16] = table!(16, 0, |n| 1 << SUFFIX_LENGTH[n]);
const SUFFIX_MASK: [u8; 16] = table!(16, 0, |n| SUFFIX_FACTOR[n] - 1);
const U_LENGTH: [u8; 16] = table!(16, 0, |n| PREFIX_LENGTH[n] + SUFFIX_LENGTH[n]);
const REVERSED: [u8; 16] = table!(16, 0, |n| (n as u8).reverse_bits() >> 4);

/// What the VLC step knows of a pair of quads, in both vectors of lanes.
#[derive(Clone, Copy)]
pub struct Pair<S: Lanes> {
    /// For each quad, what the row above adds to its context, and whether it is outside the block.
    contexts: [[S::u16s; 2]; 2],
    /// For each quad, its table entry.
    pub entries: [[S::u16s; 2]; 2],
    /// The first quad's u in the low byte, and the second's in the high one.
    pub u: [S::u16s; 2],
}

/// One vector of lanes.
#[derive(Clone, Copy)]
pub struct Half<S: Lanes> {
    simd: S,
    /// Each block's size in quads.
    columns: S::i16s,
    rows: S::i16s,
    /// The bits of the VLC string that have been used.
    pub position: S::u16s,
    /// The next MEL events, the first at the top; how many have been used; and how many there are.
    events: S::u16s,
    events_used: S::u16s,
    events_made: S::u16s,
    /// Offsets on their way to scalar registers.
    indices: S::u16s,
}

/// A pair of quads under way in one vector of lanes.
#[derive(Clone, Copy)]
struct Stage<S: Lanes> {
    /// The next 32 bits of the string, less those before the position in the first byte.
    high: S::u16s,
    low: S::u16s,
    first: S::u16s,
    /// Two to the power of the first codeword's length.
    factor: S::u16s,
}

#[inline(always)]
fn lookup<S: Lanes>(table: &[u8; 16], indices: S::u16s) -> S::u16s {
    indices.token().lookup(table, indices.to_bytes()).bitcast()
}

impl<S: Lanes> Pair<S> {
    #[inline(always)]
    pub fn empty(simd: S) -> Self {
        let zeros = [S::u16s::splat(simd, 0); 2];
        Self {
            contexts: [zeros; 2],
            entries: [zeros; 2],
            u: zeros,
        }
    }
}

impl<S: Lanes> Half<S> {
    /// `size` gives the columns and rows of quads in a lane's block.
    #[inline(always)]
    pub fn new(simd: S, size: impl Fn(usize) -> (usize, usize)) -> Self {
        let zero = S::u16s::splat(simd, 0);
        let (mut columns, mut rows) = (zero.cast_signed(), zero.cast_signed());
        for lane in 0..S::u16s::LEN {
            let size = size(lane);
            (columns[lane], rows[lane]) = (size.0 as i16, size.1 as i16);
        }
        Self {
            simd,
            columns,
            rows,
            position: zero,
            events: zero,
            events_used: zero,
            events_made: zero,
            indices: zero,
        }
    }

    /// Loads 32 bits from each lane's slot, at the byte that `indices` gives, and shifts out those
    /// before `position`.
    #[inline(always)]
    fn fetch<const SLOT: usize>(
        &self,
        slots: &Slots,
        half: usize,
        position: S::u16s,
    ) -> (S::u16s, S::u16s) {
        let simd = self.simd;
        let load = |lane: usize| {
            let start = (half * S::u16s::LEN + lane) * SLOT + usize::from(self.indices[lane]);
            bytemuck::pod_read_unaligned::<u32>(&slots[start..start + 4])
        };
        let even = S::u32s::from_fn(simd, |index| load(2 * index)).swap_bytes();
        let odd = S::u32s::from_fn(simd, |index| load(2 * index + 1)).swap_bytes();
        let high = (even >> 16 | odd & 0xFFFF_0000).bitcast::<S::u16s>();
        let low = (even & 0xFFFF | odd << 16).bitcast::<S::u16s>();
        let factor = lookup::<S>(&POWERS_OF_TWO, position & 7 | 0x8000);
        (
            (high * factor) | simd.multiply_high(low, factor),
            low * factor,
        )
    }

    #[inline(always)]
    fn set_indices(&mut self, indices: S::u16s) {
        self.indices = indices;
        // Scalar loads of these are cheaper than taking them out of the vector.
        compiler_fence(Ordering::SeqCst);
    }

    /// Gives every lane its next 16 MEL events.
    #[inline(always)]
    fn load_events(&mut self, half: usize, strings: &mut Strings, blocks: &mut [CleanUp]) {
        let mut short = (self.events_used + 16)
            .cast_signed()
            .simd_gt(self.events_made.cast_signed())
            .to_bitmask();
        while short != 0 {
            let lane = short.trailing_zeros() as usize % S::u16s::LEN;
            short &= short - 1;
            let slot = half * S::u16s::LEN + lane;
            // An idle lane uses no events.
            let mel = &mut blocks[slot].mel;
            while mel.count < self.events_used[lane] + 24 && self.rows[lane] > 0 {
                mel.extend(
                    strings.events(slot),
                    most_events(self.columns[lane] as u16, self.rows[lane] as u16),
                );
            }
            self.events_made[lane] = if self.rows[lane] > 0 { mel.count } else { 16 };
        }
        self.set_indices(self.events_used >> 3);
        self.events = self
            .fetch::<EVENT_BYTES>(&strings.events, half, self.events_used)
            .0;
        self.set_indices(self.position >> 3);
    }

    /// Takes the next event in some lanes, and gives the events as they were.
    #[inline(always)]
    fn take_event(&mut self, lanes: S::mask16s) -> S::u16s {
        let (events, lanes) = (self.events, lanes.to_vector().cast_unsigned());
        self.events += events & lanes;
        self.events_used -= lanes;
        events
    }

    /// Starts the look-up of a quad's entry.
    #[inline(always)]
    fn ask<const FIRST_ROW: bool>(&mut self, window: S::u16s, above: S::u16s, west: S::u16s) {
        let context = above | west & (if FIRST_ROW { 7 } else { 2 } << NEIGHBOURS_SHIFT);
        let event = self.take_event(context.simd_eq(0)) >> (15 - EVENT.ilog2()) & EVENT;
        self.set_indices(window >> 9 | (context << TO_INDEX | event));
    }

    #[inline(always)]
    fn answer<const FIRST_ROW: bool>(&self) -> S::u16s {
        let table = entries(FIRST_ROW);
        S::u16s::from_fn(self.simd, |lane| table[usize::from(self.indices[lane])])
    }

    #[inline(always)]
    fn begin<const FIRST_ROW: bool>(
        &mut self,
        half: usize,
        vlc: &Slots,
        pair: &Pair<S>,
        west: S::u16s,
    ) -> Stage<S> {
        let (high, low) = self.fetch::<VLC_SLOT>(vlc, half, self.position);
        self.ask::<FIRST_ROW>(high, pair.contexts[0][half], west);
        Stage {
            high,
            low,
            first: west,
            factor: west,
        }
    }

    #[inline(always)]
    fn go_on<const FIRST_ROW: bool>(&mut self, half: usize, stage: &mut Stage<S>, pair: &Pair<S>) {
        stage.first = self.answer::<FIRST_ROW>();
        stage.factor = lookup::<S>(&POWERS_OF_TWO, stage.first) & 0xFF;
        self.ask::<FIRST_ROW>(
            stage.high * stage.factor,
            pair.contexts[1][half],
            stage.first,
        );
    }

    /// Decodes both residuals, and gives the second quad's entry.
    #[inline(always)]
    fn end<const FIRST_ROW: bool>(
        &mut self,
        half: usize,
        stage: &Stage<S>,
        vlc: &Slots,
        pair: &mut Pair<S>,
    ) -> S::u16s {
        let quads = [stage.first, self.answer::<FIRST_ROW>()];
        let factor = stage.factor * (lookup::<S>(&POWERS_OF_TWO, quads[1]) & 0xFF);
        let window = (stage.high * factor) | self.simd.multiply_high(stage.low, factor);
        let position = self.position + (quads[0] & LENGTH) + (quads[1] & LENGTH);
        // In the first row, a pair with two residuals has an event of its own.
        let both = (quads[0] & quads[1] & U_OFFSET).simd_eq(U_OFFSET);
        let large = if FIRST_ROW {
            both & self.take_event(both).cast_signed().simd_lt(0)
        } else {
            both
        };
        let (mut u, mut length) = residuals::<S, FIRST_ROW>(window, quads, both, large);
        if (position + length - (self.position & !7))
            .cast_signed()
            .simd_gt(32)
            .any_true()
        {
            self.set_indices(position >> 3);
            (u, length) = residuals::<S, FIRST_ROW>(
                refetch(self.simd, self, vlc, half, position),
                quads,
                both,
                large,
            );
        }
        self.position = position + length;
        self.set_indices(self.position >> 3);
        [pair.entries[0][half], pair.entries[1][half]] = quads;
        pair.u[half] = u;
        quads[1]
    }
}

#[cold]
#[inline(never)]
#[simd]
fn refetch<S: Lanes>(
    _: S,
    lanes: &Half<S>,
    vlc: &Slots,
    half: usize,
    position: S::u16s,
) -> S::u16s {
    lanes.fetch::<VLC_SLOT>(vlc, half % 2, position).0
}

/// Both quads' u, a byte each, and the number of bits that they take (7.3.6).
#[inline(always)]
fn residuals<S: Lanes, const FIRST_ROW: bool>(
    window: S::u16s,
    quads: [S::u16s; 2],
    both: S::mask16s,
    large: S::mask16s,
) -> (S::u16s, S::u16s) {
    // With its top bit set, an index's high byte looks up zero.
    let first = quads[0] & U_OFFSET | 0x8000 | window >> 13;
    let window = window * lookup::<S>(&PREFIX_FACTOR, first);
    let mut second = quads[1] & U_OFFSET | 0x8000 | window >> 13;
    let mut extra = S::u16s::splat(window.token(), 0);
    if FIRST_ROW {
        let single_bit = both & !large & lookup::<S>(&PREFIX_LENGTH, first).simd_eq(3);
        second = single_bit.select(extra | SHORTEST_PREFIX | 0x8000, second);
        extra = large.select(extra | 0x0202, single_bit.select(window >> 15 << 8, extra));
    }
    let window = window * lookup::<S>(&PREFIX_FACTOR, second);
    let suffixes = window >> 8 | (window * lookup::<S>(&SUFFIX_FACTOR, first)) & 0xFF00;
    let suffixes = lookup::<S>(&REVERSED, suffixes >> 4 & 0x0F0F) | (suffixes + suffixes) & 0x1010;
    let prefixes = first ^ 0x8000 | second << 8;
    let u = lookup::<S>(&PREFIX_VALUE, prefixes)
        + (suffixes & lookup::<S>(&SUFFIX_MASK, prefixes))
        + extra;
    (u, (lookup::<S>(&U_LENGTH, prefixes) * 0x0101) >> 8)
}

/// Decodes a row of quads. `pairs` hold the row above, or nothing, and have an empty one at the end.
#[inline(never)]
#[simd]
pub fn decode_row<S: Lanes, const FIRST_ROW: bool>(
    simd: S,
    halves: &mut [Half<S>; 2],
    row: usize,
    pairs: &mut [Pair<S>],
    strings: &mut Strings,
    blocks: &mut [CleanUp],
) {
    for (index, half) in halves.iter().enumerate() {
        prepare_contexts(half, index, row, pairs);
    }
    let [a, b] = halves;
    let mut west = [S::u16s::splat(simd, 0); 2];
    let count = pairs.len() - 1;
    // As many pairs as cannot use more than 16 events.
    for pairs in pairs[..count].chunks_mut(if FIRST_ROW { 4 } else { 8 }) {
        a.load_events(0, strings, blocks);
        b.load_events(1, strings, blocks);
        let vlc = &*strings.vlc;
        for pair in pairs {
            let mut stages = [
                a.begin::<FIRST_ROW>(0, vlc, pair, west[0]),
                b.begin::<FIRST_ROW>(1, vlc, pair, west[1]),
            ];
            a.go_on::<FIRST_ROW>(0, &mut stages[0], pair);
            b.go_on::<FIRST_ROW>(1, &mut stages[1], pair);
            west = [
                a.end::<FIRST_ROW>(0, &stages[0], vlc, pair),
                b.end::<FIRST_ROW>(1, &stages[1], vlc, pair),
            ];
        }
    }
}

/// Works out what the row above adds to each context (equation 2).
#[inline(always)]
fn prepare_contexts<S: Lanes>(half: &Half<S>, index: usize, row: usize, pairs: &mut [Pair<S>]) {
    const LEFT_AND_RIGHT: u16 = 5 << NEIGHBOURS_SHIFT;
    #[inline(always)]
    fn lower_samples<S: Lanes>(entry: S::u16s, row: usize) -> S::u16s {
        // The first row's entries have them only in the state.
        (if row == 1 {
            entry >> 5 | entry >> 9
        } else {
            entry
        }) & LEFT_AND_RIGHT
    }
    let zero = S::u16s::splat(half.simd, 0);
    let mut left = half
        .rows
        .simd_gt(row as i16)
        .select(half.columns, zero.cast_signed());
    let (mut before, mut own) = (zero, lower_samples::<S>(pairs[0].entries[0][index], row));
    for at in 1..pairs.len() {
        let next = [pairs[at - 1].entries[1][index], pairs[at].entries[0][index]];
        for (context, next) in pairs[at - 1].contexts.iter_mut().zip(next) {
            let next = lower_samples::<S>(next, row);
            left -= 1;
            let outside = (left >> 15).cast_unsigned() & (OUTSIDE >> TO_INDEX);
            context[index] = (before >> 2 | own | next << 2) & LEFT_AND_RIGHT | outside;
            (before, own) = (own, next);
        }
    }
}

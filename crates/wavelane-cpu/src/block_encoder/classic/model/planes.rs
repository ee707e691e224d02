//! Sorts the samples of each bit-plane into its three passes.
//!
//! The significance and clean-up passes are first lists of *items*: bytes that stand for one symbol
//! or two. The low nibble is 0 for a run, 1 to 9 for a zero context, or 10 plus a uniform bit. The
//! high one is a uniform bit, 2 plus twice a sign context plus its bit, or 15 for nothing. A run or
//! zero decision is 1 exactly when a second symbol follows.

use fearless_simd::{prelude::*, u8x16, u64x2};
use fearless_simd_macros::simd;
use wavelane_codestream::BlockStyle;

use super::{
    cell::{Batch, Cell},
    grid::by_row,
};
use crate::{
    block_encoder::{Input, classic::symbols::*},
    memory::VECTOR,
    vector::Lanes,
};

const NOTHING: u8 = 0xF0;
const EMPTY_RUN: u8 = NOTHING;

/// The room for a pass: five items for each column, and two vectors to run over.
const SLOT: usize = 5 * 1024 + 3 * VECTOR;

/// By which of eight bytes are wanted, the shuffle that gathers them.
static COMPACT: Shuffles = Shuffles(table!(256, [0; 16], |mask| {
    let (mut shuffle, mut count, mut index) = ([0; 16], 0, 0);
    while index < 8 {
        shuffle[count] = index as u8;
        count += mask >> index & 1;
        index += 1;
    }
    shuffle
}));

/// The same for two columns of a clean-up pass, with the count in the last byte.
///
/// A run that is hit may need five items. But a gap inside a column cannot occur, so patterns
/// with one are free to mean hits. Index 8 gives a zero byte: a run and a uniform 0.
static CLEAN_UP: Shuffles = Shuffles(table!(256, [0; 16], |mask| {
    let (mut shuffle, mut count, mut index) = ([0; 16], 0, 0);
    while index < 8 {
        let (starts_with_zero, rows) = match mask >> (index & 4) & 15 {
            0b0101 => (true, 0b1111),
            0b1011 => (true, 0b1110),
            0b1101 => (false, 0b1110),
            0b1001 => (false, 0b1010),
            rows => (false, rows),
        };
        shuffle[count] = 8;
        count += (starts_with_zero && index % 4 == 0) as usize;
        shuffle[count] = index as u8;
        count += rows >> (index % 4) & 1;
        index += 1;
    }
    shuffle[15] = count as u8;
    shuffle
}));

static CLEAN_UP_COUNTS: [u8; 256] = table!(256, 0, |mask| CLEAN_UP.0[mask][15]);

/// By which of eight pairs of symbols have a second, the shuffle that drops the others'.
static EXPAND: Shuffles = Shuffles(table!(256, [0; 16], |mask| {
    let (mut shuffle, mut count, mut index) = ([0; 16], 0, 0);
    while index < 16 {
        shuffle[count] = index as u8;
        count += (index % 2 == 0 || mask >> (index / 2) & 1 != 0) as usize;
        index += 1;
    }
    shuffle
}));

#[repr(align(64))]
struct Shuffles([[u8; 16]; 256]);

impl Shuffles {
    #[inline(always)]
    fn apply<S: Simd>(&self, bytes: u8x16<S>, mask: u8, out: &mut [u8]) {
        let shuffle = u8x16::load_array_ref(bytes.token(), &self.0[usize::from(mask)]);
        bytes.swizzle_dyn(shuffle).store_slice(&mut out[..16]);
    }
}

/// The significance, refinement and clean-up passes of each plane, the top one first.
#[derive(Default)]
pub struct Passes {
    slots: Vec<[[u8; SLOT]; 3]>,
    tallies: Vec<Tally>,
}

#[derive(Clone, Copy, Default)]
struct Tally {
    lengths: [usize; 3],
    /// See [`Modelled::sum`].
    sums: [u32; 3],
}

impl Passes {
    pub fn start(&mut self, planes: usize) {
        if self.slots.len() < planes {
            self.slots.resize(planes, [[0; SLOT]; 3]);
        }
        self.tallies.clear();
        self.tallies.resize(planes, Tally::default());
    }
}

/// Adds a batch to every pass.
#[inline(never)]
#[simd]
pub fn add<S: Lanes>(simd: S, batch: &Batch<S>, block: &Input, passes: &mut Passes) {
    let planes = passes.tallies.len();
    for (index, (tally, slots)) in passes.tallies.iter_mut().zip(&mut passes.slots).enumerate() {
        let time = 2 * (planes - index) as i8;
        let bit = (planes - 1 - index) + block.dropped_bits() as usize;
        let lengths = &mut tally.lengths;
        if time > batch.first_hit {
            slots[2][lengths[2]..][..super::BATCH / 4].fill(EMPTY_RUN);
            lengths[2] += batch.columns;
            continue;
        }
        if batch.first_plane > time + 1 {
            lengths[1] = refine(simd, batch.cells, time, bit, &mut slots[1], lengths[1]);
        }
        if batch.last_alone > time + 1 {
            discover::<S, false>(simd, batch.cells, time, slots, lengths);
        } else {
            discover::<S, true>(simd, batch.cells, time, slots, lengths);
        }
        if block.gains {
            measure(simd, batch.cells, time, bit, &mut tally.sums);
        }
    }
}

/// Appends the chosen bytes of a vector to `slot[..length]`, and gives the new length.
#[inline(always)]
fn append<S: Lanes, const IS_CLEAN_UP: bool>(
    simd: S,
    bytes: S::i8s,
    chosen: S::mask8s,
    slot: &mut [u8; SLOT],
    length: usize,
) -> usize {
    let out = &mut slot[length..length + 2 * VECTOR];
    let (eights, chosen) = (bytes.bitcast::<S::u64s>(), chosen.to_bitmask());
    let mut count = 0;
    for index in 0..S::u64s::LEN {
        let eight = u64x2::load_array(simd, [eights[index], 0]).to_bytes();
        let mask = (chosen >> (8 * index)) as u8;
        if IS_CLEAN_UP {
            CLEAN_UP.apply(eight, mask, &mut out[count..]);
            count += usize::from(CLEAN_UP_COUNTS[usize::from(mask)] % 16);
        } else {
            COMPACT.apply(eight, mask, &mut out[count..]);
            count += mask.count_ones() as usize;
        }
    }
    length + count
}

/// The refinement pass, whose bit of the magnitudes is `bit`.
#[inline(always)]
fn refine<S: Lanes>(
    simd: S,
    cells: &[Cell<S>],
    time: i8,
    bit: usize,
    slot: &mut [u8; SLOT],
    mut length: usize,
) -> usize {
    const BY_AGE: [u8; 16] = table!(16, 0, |age| match age {
        1 => FIRST_REFINEMENT + 1,
        2 => FIRST_REFINEMENT,
        _ => LATER_REFINEMENT,
    });
    let byte = 1 + bit / 8 % 4;
    for cell in cells {
        let age = simd
            .bytes(time as u8 + 4)
            .saturating_sub(cell.plane.cast_unsigned());
        let decision = cell.magnitude[byte] & 1 << (bit % 8);
        let decision = !simd.ones(decision.simd_eq(0)) & ONE;
        let symbols = (simd.lookup(&BY_AGE, age) | decision).cast_signed();
        length = append::<S, false>(simd, symbols, cell.plane.simd_gt(time + 1), slot, length);
    }
    length
}

/// The significance pass, and the clean-up pass if any sample is left for it.
#[inline(always)]
fn discover<S: Lanes, const HAS_CLEAN_UP: bool>(
    simd: S,
    cells: &[Cell<S>],
    time: i8,
    [significance, _, clean_up]: &mut [[u8; SLOT]; 3],
    lengths: &mut [usize; 3],
) {
    let (mut early, mut late) = (lengths[0], lengths[2]);
    let now = S::i8s::splat(simd, time);
    for cell in cells {
        let (old, near) = (
            cell.plane.simd_gt(now + 1),
            cell.thresholds[0].simd_gt(now + 1),
        );
        let limit = if HAS_CLEAN_UP {
            now - near.to_vector()
        } else {
            now + 1
        };
        let unseen = S::i8s::splat(simd, (NOTHING | ZERO) as i8);
        let mut items = now.simd_gt(cell.plane).select(unseen, cell.item);
        for threshold in cell.thresholds {
            items -= threshold.simd_gt(limit).to_vector();
        }
        early = append::<S, false>(simd, items, near & !old, significance, early);
        if HAS_CLEAN_UP {
            // Row 1 serves a hit in row 2 or 3, with a run and a uniform 1.
            let in_run = by_row(simd, [EMPTY_RUN as i8, 0x10, 0, 0]);
            let items = cell.run.simd_gt(now).select(items, in_run);
            let chosen = cell.clean_up.simd_gt(now) & !(near | old);
            late = append::<S, true>(simd, items, chosen, clean_up, late);
        }
    }
    (lengths[0], lengths[2]) = (early, late);
}

/// Adds to each pass's [`Modelled::sum`].
#[inline(always)]
fn measure<S: Lanes>(simd: S, cells: &[Cell<S>], time: i8, bit: usize, sums: &mut [u32; 3]) {
    let (byte, up) = (bit / 8 % 4, 7 - bit as u32 % 8);
    let upper_bits = simd.bytes(0xFF << up);
    let mut totals = [S::u16s::splat(simd, 0); 3];
    for cell in cells {
        let upper = (cell.magnitude[byte + 1].bitcast::<S::u16s>() << up).to_bytes();
        let lower = (cell.magnitude[byte].bitcast::<S::u16s>() >> (8 - up)).to_bytes();
        let window = upper & upper_bits | lower & !upper_bits;
        let (found, refined) = (window - 96, (window ^ 128).cast_signed().unsigned_abs());
        let parts = [
            found & simd.ones(cell.time.simd_eq(time + 1)),
            refined & simd.ones(cell.time.simd_gt(time + 1)),
            found & simd.ones(cell.time.simd_eq(time)),
        ];
        for (total, part) in totals.iter_mut().zip(parts) {
            *total += part.pairwise_widening_add();
        }
    }
    const { assert!(super::BATCH * 160 <= u16::MAX as usize) };
    for (sum, total) in sums.iter_mut().zip(totals) {
        *sum += u32::from(total.reduce_sum());
    }
}

/// Joins the passes, as symbols.
#[inline(never)]
#[simd]
pub fn finish<S: Lanes>(simd: S, passes: &mut Passes, block: &Input, out: &mut Symbols) {
    for (index, (tally, slots)) in passes.tallies.iter().zip(&mut passes.slots).enumerate() {
        // The top plane has only a clean-up pass.
        for (pass, slot) in slots
            .iter_mut()
            .enumerate()
            .skip(if index == 0 { 2 } else { 0 })
        {
            let mut count = tally.lengths[pass];
            let room = out.room(2 * count + 2 * VECTOR);
            if pass == 1 {
                room[..count].copy_from_slice(&slot[..count]);
            } else {
                slot[count..][..VECTOR].fill(NOTHING);
                count += expand(simd, &slot[..count.next_multiple_of(S::u8s::LEN)], room);
            }
            if pass == 2 && block.style.has(BlockStyle::SEGMENTATION) {
                room[count..][..4].copy_from_slice(&segmentation());
                count += 4;
            }
            out.end_pass(count, tally.sums[pass]);
        }
    }
}

/// Makes symbols of items, and gives how many more there are.
#[inline(always)]
fn expand<S: Lanes>(simd: S, items: &[u8], out: &mut [u8]) -> usize {
    // A second symbol inverts the decision of the first, and always follows a uniform one.
    const FIRST: [u8; 16] = table!(16, 0, |nibble| match nibble {
        10 => UNIFORM | ONE,
        11 => UNIFORM,
        _ => nibble as u8,
    });
    const SECOND: [u8; 16] = table!(16, 0, |nibble| (nibble as u8 % 2 * ONE)
        | match nibble {
            0 | 1 => UNIFORM,
            _ => SIGN - 1 + nibble as u8 / 2,
        });
    let mut length = 0;
    for items in items.chunks_exact(S::u8s::LEN) {
        let items = S::u8s::from_slice(simd, items);
        let high = items >> 4;
        let paired = high.cast_signed().simd_lt(15);
        let first = simd.lookup(&FIRST, items & 15) ^ simd.ones(paired) & ONE;
        let pairs = simd.zip(1, first, simd.lookup(&SECOND, high));
        let (out, paired) = (&mut out[length..][..2 * S::u8s::LEN], paired.to_bitmask());
        let mut count = 0;
        for index in 0..S::u64s::LEN {
            let pairs =
                u8x16::from_slice(simd, &pairs[index % 2].as_slice()[index / 2 * 16..][..16]);
            let mask = (paired >> (8 * index)) as u8;
            EXPAND.apply(pairs, mask, &mut out[count..]);
            count += 8 + mask.count_ones() as usize;
        }
        length += count;
    }
    length - items.len()
}

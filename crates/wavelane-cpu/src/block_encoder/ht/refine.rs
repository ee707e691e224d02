//! The SigProp and MagRef passes (T.814 7.4, 7.5).
//!
//! Sixteen bits describe a column of a stripe, in four fields with a bit for each row. So a 64-bit
//! word is one of the groups of four columns in which SigProp works.

use fearless_simd::Simd;
use fearless_simd_macros::simd;
use wavelane_codestream::BlockStyle;

use super::{Streams, strings::Writer};
use crate::block_encoder::{Input, Pass, Samples};

/// The fields: significant after the clean-up pass; the bit in the plane below; negative; and made
/// significant by SigProp so far.
const ONE: u32 = 4;
const NEGATIVE: u32 = 8;
const NEW: u32 = 12;

const ROW_0: u64 = 0x0001_0001_0001_0001;
const ROWS: u64 = 15 * ROW_0;

/// The bits of the index's high nibble that its low nibble picks, and above them their number.
static PICKED: [u8; 256] = table!(256, 0, |index| {
    let (mut bits, mut count, mut row) = (0, 0, 0);
    while row < 4 {
        bits |= (index >> row & index >> (4 + row) & 1) << count;
        count += index >> row & 1;
        row += 1;
    }
    (bits | count << 4) as u8
});

/// The low fields' bits at `places`, in scan order, and their number.
#[inline(always)]
fn pick(bits: u64, places: u64) -> (u64, u64) {
    let indices = places | (bits & ROWS) << 4;
    (0..4).fold((0, 0), |(bits, count), column| {
        let entry = u64::from(PICKED[usize::from((indices >> (16 * column)) as u8)]);
        (bits | (entry & 15) << count, count + (entry >> 4))
    })
}

#[inline(always)]
fn word(columns: &[u16]) -> u64 {
    (0..4).fold(0, |word, x| word | u64::from(columns[x]) << (16 * x))
}

/// Codes the plane below the clean-up pass after its segment, which ends at `start`. Gives where
/// each pass ends. `columns` is working memory.
#[inline(never)]
#[simd]
pub fn refine<S: Simd>(
    simd: S,
    block: &Input,
    columns: &mut Vec<u16>,
    streams: &mut Streams,
    start: usize,
) -> [usize; 2] {
    let pitch = block.width.next_multiple_of(4) + 2;
    columns.clear();
    columns.resize(pitch * (block.height.div_ceil(4) + 2), 0);
    let plane = block.dropped_bits();
    for y in 0..block.height {
        let out = &mut columns[(y / 4 + 1) * pitch + 1..][..block.width];
        match block.samples {
            Samples::I16(all) => add_row(out, &all[y * block.stride..], y % 4, plane),
            Samples::I32(all) => add_row(out, &all[y * block.stride..], y % 4, plane),
        }
    }

    let mut forward = Writer::new(&mut streams.magsgn);
    propagate(block, columns, pitch, &mut forward);
    let stuffed = forward.stuff::<false>(simd, &mut streams.out, start);
    streams.out[stuffed.end] = stuffed.rest;
    let open = stuffed.rest_bits > 0 || streams.out[stuffed.end - 1] == 0xFF;
    let middle = stuffed.end + usize::from(open);
    if block.last_pass == Pass::Significance {
        return [middle; 2];
    }

    let mut backward = Writer::new(&mut streams.vlc);
    for stripe in columns.chunks_exact(pitch) {
        for group in stripe[1..].chunks_exact(4).map(word) {
            if group & ROWS != 0 {
                let (bits, count) = pick(group >> ONE, group & ROWS);
                backward.put(bits, count);
            }
        }
    }
    let stuffed = backward.stuff::<true>(simd, &mut streams.out, middle);
    streams.out[stuffed.end] = stuffed.rest;
    let end = stuffed.end + usize::from(stuffed.rest_bits > 0);
    streams.out[middle..end].reverse();
    [middle, end]
}

#[inline(always)]
fn add_row<T: Copy + Into<i32>>(columns: &mut [u16], samples: &[T], row: usize, plane: u32) {
    for (column, &sample) in columns.iter_mut().zip(samples) {
        let value: i32 = sample.into();
        let known = value.unsigned_abs() >> plane;
        let fields = u32::from(known > 1) | (known & 1) << ONE | u32::from(value < 0) << NEGATIVE;
        *column |= (fields as u16) << row;
    }
}

#[inline(always)]
fn propagate(block: &Input, columns: &mut [u16], pitch: usize, out: &mut Writer) {
    let seen_below = u64::from(!block.style.has(BlockStyle::CAUSAL)) * ROW_0;
    for (stripe, y) in (0..block.height).step_by(4).enumerate() {
        let rows = ROW_0 * ((1 << (block.height - y).min(4)) - 1);
        for x in (0..block.width).step_by(4) {
            let at = (stripe + 1) * pitch + x + 1;
            let significant_near = |at: usize| {
                let near = &columns[at - 1..at + 5];
                let all = word(near) | word(&near[1..]) | word(&near[2..]);
                (all | all >> NEW) & ROWS
            };
            let (own, level) = (word(&columns[at..at + 4]), significant_near(at));
            let free = rows & !own & u64::MAX >> (64 - 16 * (block.width - x).min(4));
            let above = significant_near(at - pitch) >> 3 & ROW_0;
            let below = (significant_near(at + pitch) & seen_below) << 3;
            let mut members = (level | level << 1 | level >> 1 | above | below) & free;
            let mut new = members & own >> ONE;
            if new == 0 {
                out.put(0, members.count_ones().into());
                continue;
            }
            // A new sample brings in its neighbours below and to the right.
            loop {
                members |= (new << 1 | new << 15 | new << 16 | new << 17) & free;
                if new == members & own >> ONE {
                    break;
                }
                new = members & own >> ONE;
            }
            let (bits, count) = pick(new, members);
            let (signs, sign_count) = pick(own >> NEGATIVE, new);
            out.put(bits | signs << count, count + sign_count);
            for (x, column) in columns[at..at + 4].iter_mut().enumerate() {
                *column |= (new << NEW >> (16 * x)) as u16;
            }
        }
    }
}

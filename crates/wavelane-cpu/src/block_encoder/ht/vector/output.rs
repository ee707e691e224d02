//! The MEL, VLC and MagSgn strings, from classified quads.

use std::sync::atomic::{Ordering, compiler_fence};

use fearless_simd::prelude::*;
use fearless_simd_macros::simd;

use super::{Encoder, PIECE, Quads};
use crate::{
    block_encoder::{
        POWERS_OF_TWO,
        ht::{Streams, codes::Codes, strings::Writer, tables::*},
        word_of,
    },
    vector::Lanes,
};

/// The low and the high byte of a mask of so many bits.
const MASKS: [[u8; 16]; 2] = table!(2, [0; 16], |byte| table!(16, 0, |bits| (((1 << bits) - 1)
    >> (8 * byte))
    as u8));
/// For each place in a quad, all ones for the patterns that have it.
const HAS: [[u8; 16]; 4] = table!(4, [0; 16], |place| table!(16, 0, |pattern| 0xFF
    * (pattern >> place & 1) as u8));

/// A short string of bits in each lane, and its length. The bits above it are zero.
#[derive(Clone, Copy)]
struct Fields<V>(V, V);

/// Joins each two bytes' strings, which have at most seven bits.
#[inline(always)]
fn join_bytes<S: Lanes>(simd: S, Fields(bits, lengths): Fields<S::u8s>) -> Fields<S::u16s> {
    let factors = simd.lookup(&POWERS_OF_TWO, lengths).bitcast::<S::u16s>() & 0xFF;
    let bits: S::u16s = bits.bitcast();
    Fields(
        bits & 0xFF | ((bits >> 8) * factors),
        lengths.pairwise_widening_add(),
    )
}

/// Joins each four words' strings.
#[inline(always)]
fn join_words<S: Lanes>(Fields(bits, lengths): Fields<S::u16s>) -> Fields<S::u64s> {
    let (bits, lengths): (S::u32s, S::u32s) = (bits.bitcast(), lengths.bitcast());
    let first = lengths & 0xFFFF;
    let (bits, lengths) = (bits & 0xFFFF | bits >> 16 << first, first + (lengths >> 16));
    let (bits, lengths): (S::u64s, S::u64s) = (bits.bitcast(), lengths.bitcast());
    let first = lengths & 0xFFFF_FFFF;
    Fields(
        bits & 0xFFFF_FFFF | bits >> 32 << first,
        first + (lengths >> 32),
    )
}

/// Appends the strings of each piece in turn. `LONG` ones may have more than 56 bits.
#[inline(always)]
fn append<S: Lanes, const LONG: bool>(out: &mut Writer, strings: &[Fields<S::u64s>]) {
    // Scalar loads are cheaper than taking the lanes out of the vectors.
    compiler_fence(Ordering::SeqCst);
    for piece in 0..S::u8s::LEN / PIECE {
        for Fields(bits, lengths) in strings {
            for lane in [2 * piece, 2 * piece + 1] {
                let (mut bits, mut length) = (bits[lane], lengths[lane]);
                if LONG && length > 56 {
                    out.put(bits & 0xFF, 8);
                    (bits, length) = (bits >> 8, length - 8);
                }
                out.put(bits, length);
            }
        }
    }
}

/// Writes the segment, and gives its length.
#[inline(never)]
#[simd]
pub fn write<S: Lanes>(simd: S, memory: &mut Encoder<S>, streams: &mut Streams) -> usize {
    let (lanes, codewords) = (S::u8s::LEN, &**CODEWORDS);
    let mut codes = Codes::new(&mut streams.mel, &mut streams.vlc);
    // The first row has rules of its own for residuals.
    let count = memory.size.0.div_ceil(2);
    for first in (0..count).step_by(2) {
        let (quads, lane) = (&memory.quads[first / lanes], first % lanes);
        let (half, word) = word_of(lane);
        let indices = &quads.codes[half].as_slice()[word..][..(count - first).min(2)];
        codes.pair(
            codewords,
            indices,
            [quads.residual[lane], quads.residual[lane + 1]],
        );
    }
    for quads in &mut memory.quads {
        let (mut events, mut ones) = (quads.events, quads.events & quads.occupied);
        while ones != 0 {
            let through = ones ^ (ones - 1);
            codes.mel.run += (events & through).count_ones() - 1;
            codes.mel.event(true);
            (events, ones) = (events & !through, ones & !through);
        }
        codes.mel.run += events.count_ones();
        for half in &mut quads.codes {
            for code in half.as_mut_slice() {
                *code = codewords[usize::from(*code)];
            }
        }
    }

    let zero = S::u64s::splat(simd, 0);
    let mut memory_for_strings = [Fields(zero, zero); 8];
    let strings = std::hint::black_box(&mut memory_for_strings);
    for (quads, edges) in memory.quads.iter().zip(&memory.edges) {
        [strings[0], strings[1]] = vlc(simd, quads, edges.after_first_row);
        append::<S, true>(&mut codes.vlc, &strings[..2]);
    }

    let mut magsgn = Writer::new(&mut streams.magsgn);
    for (index, quads) in memory.quads.iter().enumerate() {
        if quads.occupied == 0 {
            continue;
        }
        let lengths = magsgn_lengths(simd, quads);
        if let Some(values) = memory.deep_values.get(index * lanes..(index + 1) * lanes) {
            for (four, values) in values.chunks_exact(4).enumerate() {
                let lengths = &lengths[four % 4].as_slice()[four / 4 * 16..][..16];
                for (&value, &length) in values.as_flattened().iter().zip(lengths) {
                    magsgn.put(u64::from(value) & ((1 << length) - 1), length.into());
                }
            }
        } else if quads.bound.cast_signed().simd_gt(7).any_true() {
            for (four, lengths) in lengths.into_iter().enumerate() {
                let masks = simd.widen(
                    simd.lookup(&MASKS[0], lengths),
                    simd.lookup(&MASKS[1], lengths),
                );
                let lengths = simd.widen(lengths, simd.bytes(0));
                for half in 0..2 {
                    let bits = quads.values[2 * four + half] & masks[half];
                    strings[2 * four + half] = join_words::<S>(Fields(bits, lengths[half]));
                }
            }
            append::<S, false>(&mut magsgn, strings);
        } else {
            for (four, lengths) in lengths.into_iter().enumerate() {
                let words = [
                    quads.values[2 * four].cast_signed(),
                    quads.values[2 * four + 1].cast_signed(),
                ];
                let bits = simd.pack(words).cast_unsigned() & simd.lookup(&MASKS[0], lengths);
                strings[four] = join_words::<S>(join_bytes(simd, Fields(bits, lengths)));
            }
            append::<S, false>(&mut magsgn, &strings[..4]);
        }
    }
    let prefix = magsgn.finish_with_ones(simd, &mut streams.out);
    codes.finish(simd, &mut streams.out, prefix)
}

/// The VLC bits of each two pairs of quads, but for those that are not `wanted`.
#[inline(always)]
fn vlc<S: Lanes>(simd: S, quads: &Quads<S>, wanted: S::u8s) -> [Fields<S::u64s>; 2] {
    let entries = [quads.codes[0].cast_signed(), quads.codes[1].cast_signed()];
    let codewords = simd
        .pack([entries[0] & 0x7F, entries[1] & 0x7F])
        .cast_unsigned()
        & wanted;
    let lengths = simd.top_bits::<8>(quads.codes) & 7 & wanted;
    let codewords = join_bytes(simd, Fields(codewords, lengths));

    let residual = quads.residual & wanted;
    let class = residual.min(LAST_CLASS);
    let prefixes = Fields(
        simd.lookup(&PREFIX, class),
        simd.lookup(&PREFIX_LENGTH, class),
    );
    let suffixes = Fields(
        residual - simd.lookup(&SUFFIX_BASE, class),
        simd.lookup(&SUFFIX_LENGTH, class),
    );
    let (prefixes, suffixes) = (join_bytes(simd, prefixes), join_bytes(simd, suffixes));
    let factors = simd
        .lookup(&POWERS_OF_TWO, prefixes.1.to_bytes())
        .bitcast::<S::u16s>()
        & 0xFF;
    let residuals = Fields(prefixes.0 | (suffixes.0 * factors), prefixes.1 + suffixes.1);

    let bits = simd.zip_words(codewords.0, residuals.0);
    let lengths = simd.zip_words(codewords.1, residuals.1);
    [
        join_words::<S>(Fields(bits[0], lengths[0])),
        join_words::<S>(Fields(bits[1], lengths[1])),
    ]
}

/// How many MagSgn bits each sample has. A vector holds four quads of each piece.
#[inline(always)]
fn magsgn_lengths<S: Lanes>(simd: S, quads: &Quads<S>) -> [S::u8s; 4] {
    let settled = simd.top_bits::<4>(quads.codes) & 15;
    let mut lengths = [settled; 4];
    for (length, has) in lengths.iter_mut().zip(&HAS) {
        *length = (quads.bound + simd.lookup(has, settled)) & simd.lookup(has, quads.rho);
    }
    let (left, right) = (
        simd.widen(lengths[0], lengths[1]),
        simd.widen(lengths[2], lengths[3]),
    );
    let ([a, b], [c, d]) = (
        simd.zip_words(left[0], right[0]),
        simd.zip_words(left[1], right[1]),
    );
    [a.to_bytes(), b.to_bytes(), c.to_bytes(), d.to_bytes()]
}

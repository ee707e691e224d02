//! The MagSgn step for magnitudes that do not fit in words: a pair of quads at a time, in 32 bits.

use fearless_simd::{prelude::*, u8x16};
use fearless_simd_macros::simd;

use super::{
    Output, Place, VECTORS,
    magsgn::{Blocks, Chunk, Exponents, Samples, Windows},
};
use crate::vector::Lanes;

/// A sample and the up to seven bits before it in its first byte must fit in 32 bits.
pub const MOST_BITS: u8 = 25;

/// For each line of a pair of quads, where its four samples are among the pair's eight: in all the
/// bytes of a 32-bit lane, and in its lowest alone.
const SPREAD: [[u8; 16]; 2] = table!(2, [0; 16], |line| table!(16, 0, |n| (n / 4 * 2 + line)
    as u8));
const ABOVE_LOWEST: [u8; 16] = table!(16, 0, |n| if n % 4 == 0 { 0 } else { 0x80 });
/// The bytes of a lane, with the top bit set in the lanes of the other quad.
const OWN_QUAD: [[u8; 16]; 2] = table!(2, [0; 16], |quad| table!(16, 0, |n| (n / 8 != quad) as u8
    * 0x80
    + n as u8 % 4));
/// Moves the lowest byte of each lane to one quarter of the vector.
const TO_QUARTER: [[u8; 16]; 4] = table!(4, [0; 16], |quarter| table!(
    16,
    0,
    |n| if n / 4 == quarter {
        n as u8 % 4 * 4
    } else {
        0x80
    }
));

/// Decodes the samples of each block's chunk.
#[inline(never)]
#[simd]
pub fn unpack<S: Lanes>(
    simd: S,
    chunks: &[Chunk<S>],
    blocks: &[Blocks<S>; VECTORS],
    string: &[u8],
    outputs: &mut [Output],
    exponents: &mut [Exponents<S>; VECTORS],
    place: Place,
) {
    let vectors = chunks
        .iter()
        .zip(blocks)
        .zip(outputs.chunks_exact_mut(S::u8s::LEN / 16));
    for (((chunk, blocks), outputs), exponents) in vectors.zip(exponents) {
        let windows = Output::windows(outputs, chunk, string);
        // Each quad has a window of its own.
        let offsets = chunk.offsets(false);
        let bytes = offsets >> 3;
        *exponents = [simd.bytes(0); 2];
        for four in 0..place.stride.min(32) / 8 {
            let samples = chunk.samples(offsets & 7, four);
            for half in 0..2 {
                let pair = 2 * four + half;
                let windows = [
                    window(chunk, &windows, &bytes, 2 * pair),
                    window(chunk, &windows, &bytes, 2 * pair + 1),
                ];
                let (top, _) = line(
                    blocks,
                    &samples,
                    windows,
                    simd.repeat(SPREAD[0]) + 8 * half as u8,
                );
                let (bottom, v) = line(
                    blocks,
                    &samples,
                    windows,
                    simd.repeat(SPREAD[1]) + 8 * half as u8,
                );
                // A float's exponent gives the bit length.
                let lengths =
                    ((v >> 1).cast_signed().to_float::<S::f32s>().to_bits() >> 23).max(126) - 126;
                exponents[four / 2] |=
                    simd.shuffle(lengths.to_bytes(), simd.repeat(TO_QUARTER[pair % 4]));
                for (part, output) in outputs.iter_mut().enumerate() {
                    for (y, line) in [(place.y, top), (place.y + 1, bottom)] {
                        let start = y * place.stride + place.x + 4 * pair;
                        // A part that has no block has no buffer.
                        if let Some(samples) = output.wide.get_mut(start..start + 4) {
                            samples.copy_from_slice(&line.as_slice()[4 * part..][..4]);
                        }
                    }
                }
            }
        }
    }
}

/// Sixteen bytes of each block's string, from a quad's first. `bytes` count from its pair's.
#[inline(always)]
fn window<S: Lanes>(chunk: &Chunk<S>, windows: &Windows, bytes: &S::u8s, quad: usize) -> S::u8s {
    let simd = bytes.token();
    simd.join(
        #[inline(always)]
        |part| {
            let start = usize::from(
                (chunk.bytes[8 * part + quad / 2 % 8] as u8)
                    .wrapping_add(bytes[16 * part + quad % 16]),
            );
            u8x16::from_slice(simd, &windows[part][start..start + 16])
        },
    )
}

/// One line of a pair of quads: its samples, and their MagSgn values.
#[inline(always)]
fn line<S: Lanes>(
    blocks: &Blocks<S>,
    samples: &Samples<S>,
    windows: [S::u8s; 2],
    spread: S::u8s,
) -> (S::u32s, S::u32s) {
    let simd = spread.token();
    let offsets = samples.offsets.swizzle_dyn_within_blocks(spread);
    let first = simd.shuffle(windows[0], (offsets >> 3) + simd.repeat(OWN_QUAD[0]));
    let bytes = first | simd.shuffle(windows[1], (offsets >> 3) + simd.repeat(OWN_QUAD[1]));
    let bits = bytes.bitcast::<S::u32s>() >> (offsets.bitcast::<S::u32s>() & 7);
    let length = simd
        .shuffle(samples.lengths, spread | simd.repeat(ABOVE_LOWEST))
        .bitcast::<S::u32s>();
    let above = S::u32s::splat(simd, 1) << length;
    let v = bits & (above - 1)
        | above
            & samples
                .top
                .swizzle_dyn_within_blocks(spread)
                .bitcast::<S::u32s>();
    (
        blocks.signed(
            v,
            samples
                .significant
                .swizzle_dyn_within_blocks(spread)
                .bitcast(),
        ),
        v,
    )
}

//! Each sample's magnitude exponent and MagSgn value (T.814 7.3.2, 7.3.8).

use fearless_simd::{i16x8, prelude::*};
use fearless_simd_macros::simd;

use super::{Encoder, LEAD, PIECE};
use crate::{
    block_encoder::{Input, Samples},
    vector::{Lanes, MOST_LANES},
};

/// With magnitudes of this many bits, a quad's MagSgn bits can be written at once.
pub const MOST_BITS: u32 = 13;

/// The bits in a number of up to 14, by each part: 4 bits, 3, 4 and 3.
const BITS: [[u8; 16]; 4] = table!(4, [0; 16], |part| table!(16, 0, |value| {
    match value.checked_ilog2() {
        Some(log) if part % 2 == 0 || value < 8 => log as u8 + [1, 5, 8, 12][part],
        _ => 0,
    }
}));

/// Gives the bits in the largest magnitude. If there are more than [`MOST_BITS`], all is void.
#[inline(never)]
#[simd]
pub fn load<S: Lanes>(simd: S, memory: &mut Encoder<S>, block: &Input, shift: u32) -> u32 {
    let narrow = |sample: i32| {
        let magnitude = (u64::from(sample.unsigned_abs()) >> shift).min(0x7FFF) as i16;
        if sample < 0 { -magnitude } else { magnitude }
    };
    let words = memory.padded.words(block, &mut memory.words, narrow);
    let shift = match block.samples {
        Samples::I16(_) if shift > 15 => return 0,
        Samples::I16(_) => shift,
        Samples::I32(_) => 0,
    };
    let lanes = S::u8s::LEN;
    let (mut x, mut start) = (0, 0);
    let mut all = S::u16s::splat(simd, 0);
    for (index, quads) in memory.quads.iter_mut().enumerate() {
        let mut pieces = [[&[0; 2 * PIECE]; 2]; MOST_LANES / PIECE];
        for lines in &mut pieces[..lanes / PIECE] {
            for (line, samples) in lines.iter_mut().enumerate() {
                let rest = &words.samples[start + line * words.stride + x..];
                *samples = rest.first_chunk().expect("rows are padded");
            }
            x += 2 * PIECE;
            if x == memory.padded.width {
                (x, start) = (0, start + 2 * words.stride);
            }
        }
        // By the half of a piece, then by line.
        let mut exponents = [[simd.bytes(0); 2]; 2];
        for (half, exponents) in exponents.iter_mut().enumerate() {
            let mut values = [[all; 2]; 2];
            for line in 0..2 {
                let mut odd = [all.cast_signed(); 2];
                for quarter in 0..2 {
                    let first = 16 * half + 8 * quarter;
                    let samples = simd.join(
                        #[inline(always)]
                        |part| {
                            i16x8::from_slice(simd, &pieces[part][line][first..][..8]).to_bytes()
                        },
                    );
                    let samples: S::i16s = samples.bitcast();
                    let magnitudes = samples.unsigned_abs() >> shift;
                    all |= magnitudes;
                    odd[quarter] = (magnitudes + magnitudes - 1).cast_signed();
                    values[quarter][line] = (odd[quarter] + !(samples >> 15)).cast_unsigned();
                }
                // A zero magnitude gives negative bytes, which have no bits.
                let low = simd.pack(odd).cast_unsigned();
                let high = simd.pack([odd[0] >> 7, odd[1] >> 7]).cast_unsigned();
                let low = simd
                    .lookup(&BITS[0], low)
                    .max(simd.lookup(&BITS[1], low >> 4));
                let high = simd
                    .lookup(&BITS[2], high)
                    .max(simd.lookup(&BITS[3], high >> 4));
                exponents[line] = low.max(high);
            }
            for (quarter, [top, bottom]) in values.into_iter().enumerate() {
                let at = 4 * half + 2 * quarter;
                [quads.values[at], quads.values[at + 1]] = simd.zip_words(top, bottom);
            }
        }
        for (line, (first, second)) in exponents[0].into_iter().zip(exponents[1]).enumerate() {
            let pairs: [S::i16s; 2] = [first.bitcast(), second.bitcast()];
            let left = simd.pack([pairs[0] & 0xFF, pairs[1] & 0xFF]);
            let right = simd.pack([pairs[0] >> 8, pairs[1] >> 8]);
            for (place, exponents) in [(line, left), (line + 2, right)] {
                let out = &mut memory.exponents[place][LEAD + index * lanes..][..lanes];
                exponents.cast_unsigned().store_slice(out);
            }
        }
    }
    u16::BITS - all.reduce_max().leading_zeros()
}

/// [`load`] for magnitudes of any size. That has already put zeros outside the block.
#[inline(never)]
#[simd]
pub fn load_deep<S: Lanes>(_simd: S, memory: &mut Encoder<S>, block: &Input, shift: u32) -> u32 {
    let row = memory.row();
    let count = row * memory.padded.height / 2;
    memory.deep_values.resize(count, [0; 4]);
    let mut all = 0;
    for y in 0..block.height {
        for column in 0..2 {
            let (place, first) = (2 * column + y % 2, y / 2 * row);
            let exponents = &mut memory.exponents[place][LEAD + first..];
            let quads = exponents.iter_mut().zip(&mut memory.deep_values[first..]);
            for (x, (exponent, values)) in (column..block.width).step_by(2).zip(quads) {
                let sample = block.get(x, y);
                let magnitude = sample.unsigned_abs() >> shift;
                let odd = (2 * magnitude).saturating_sub(1);
                all |= magnitude;
                *exponent = (u32::BITS - odd.leading_zeros()) as u8;
                values[place] = odd ^ u32::from(sample >= 0);
            }
        }
    }
    u32::BITS - all.leading_zeros()
}

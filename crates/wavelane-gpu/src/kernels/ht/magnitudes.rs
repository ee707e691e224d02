//! The MagSgn stream (7.3.7, 7.3.8). A workgroup takes a block, and each lane a quad of a row.

use cubecl::prelude::*;

use crate::kernels::buffers::{get, set};
use crate::{
    kernels::{
        coefficients::{Scaling, block_at, with_sign},
        lanes::{largest, meet, running_sum, shuffle},
    },
    records::{HtHeader, LANES, status, words},
};

const HEADER_WORDS: u32 = words::<HtHeader>();
/// A row of quads in the widest block, and one more on each side.
const QUADS: u32 = 512 + 2;
/// The lanes that write in a round of unstuffing. The last two only pass on their bits.
const WRITERS: u32 = LANES - 2;

/// Copies the bits of `bytes` bytes to `work`, and at least 32 ones. Gives their number, without those.
#[cube]
fn unstuff(
    input: &[u32],
    work: &mut [u32],
    from: u32,
    bytes: u32,
    to: u32,
    #[comptime] native: bool,
) -> u32 {
    let words = (bytes + 3) / 4;
    let rounds = words / WRITERS + 1;
    let mut position = 0u32;
    for round in 0..rounds {
        let index = round * WRITERS + UNIT_POS;
        let word = select(index < words, get(input, from + index), u32::MAX);
        let mut before = select(index > 0, get(input, from + index - 1) >> 24, 0);
        let mut bits = 0u32;
        let mut count = 0u32;
        #[unroll]
        for place in 0u32..4u32 {
            let byte = word >> (8 * place) & 255;
            let stuffed = before == 255 && 4 * index + place < bytes;
            bits |= select(stuffed, byte & 0x7F, byte) << count;
            count += select(stuffed, 7u32, 8u32);
            before = byte;
        }
        let end = position + running_sum(count, native);
        position = shuffle(end, WRITERS - 1, native);

        // The lane in whose bits a word starts writes it, with bits of the next one or two.
        let skipped = (count - end) % 32;
        let two = bits as u64 | (shuffle(bits, UNIT_POS + 1, native) as u64) << count as u64;
        let third_at = count + shuffle(count, UNIT_POS + 1, native) - skipped;
        let third = shuffle(bits, UNIT_POS + 2, native);
        if UNIT_POS < WRITERS && skipped < count {
            set(
                work,
                to + (end - count + skipped) / 32,
                (two >> skipped as u64) as u32 | select(third_at < 32, third << (third_at % 32), 0),
            );
        }
    }
    sync_storage();
    8 * bytes - (rounds * WRITERS * 32 - position)
}

/// Writes the coefficients of plain blocks, and the signed magnitudes of the others.
#[cube]
pub fn decode(input: &[u32], work: &mut [u32], table: u32, count: u32, #[comptime] native: bool) {
    // For this row of quads and the last: the magnitude exponents of the two lower samples.
    let mut exponents = Shared::<[u32]>::new_slice(comptime!(2 * QUADS as usize));
    if (CUBE_POS as u32) < count {
        let number = get(input, table + CUBE_POS as u32);
        let block = block_at(input, number);
        let header = HtHeader::read(input, block.data);
        let scaling = Scaling::new(&block, 0, block.planes - 1);
        let (quads, rows, pairs) = (
            (block.width + 1) / 2,
            (block.height + 1) / 2,
            (block.width + 3) / 4,
        );
        for round in 0..(quads + 2 + LANES - 1) / LANES {
            let index = (round * LANES + UNIT_POS).min(QUADS - 1);
            exponents[index as usize] = 0;
            exponents[(QUADS + index) as usize] = 0;
        }
        let string = block.scratch + 1 + rows * pairs;
        // The encoder may have left out a last byte of ones.
        let end = unstuff(
            input,
            work,
            block.data + HEADER_WORDS,
            header.magsgn_bytes,
            string,
            native,
        ) + 8;

        let mut position = 0u32;
        let mut all_magnitudes = 0u32;
        let mut largest_bound = 0u32;
        for row in 0..rows {
            meet(native);
            for round in 0..(quads + LANES - 1) / LANES {
                let quad = round * LANES + UNIT_POS;
                let mut code = 0u32;
                if quad < quads {
                    code = get(&*work, block.scratch + 1 + row * pairs + quad / 2)
                        >> (16 * (quad % 2));
                }
                let above = (row % 2 * QUADS + quad) as usize;
                let north = exponents[above + 1];
                let near = (exponents[above] >> 8)
                    .max(north & 255)
                    .max(north >> 8)
                    .max(exponents[above + 2] & 255);
                // Equation 5.
                let rho = (code | code >> 4) & 15;
                let kappa = select(rho & (rho - 1) == 0, 1, near.max(2) - 1);
                let bound = select(rho == 0, 0, (code >> 8 & 255) + kappa);
                largest_bound = largest_bound.max(bound);
                let total = rho.count_ones() * bound.min(32) - (code & 15).count_ones();
                let quad_end = position + running_sum(total, native);
                position = shuffle(quad_end, LANES - 1, native);

                let mut at = quad_end - total;
                let mut values = Array::<u32>::new(4usize);
                #[unroll]
                for j in 0u32..4u32 {
                    let k = code >> j & 1;
                    let length = (rho >> j & 1) * bound.min(32) - k;
                    let word = string + at.min(end) / 32;
                    let bits = ((get(&*work, word + 1) as u64) << 32 | get(&*work, word) as u64)
                        >> (at % 32) as u64;
                    let top = (1u64 << length as u64) as u32;
                    values[j as usize] = bits as u32 & (top - 1) | ((k & code >> (j + 4)) * top);
                    at += length;
                }
                let mut lower = 0u32;
                #[unroll]
                for j in 0u32..4u32 {
                    let (v, significant) = (values[j as usize], rho >> j & 1);
                    let magnitude = v / 2 + significant;
                    all_magnitudes |= magnitude;
                    if j % 2 == 1 {
                        lower |= (32 - (v | significant).leading_zeros()) << (8 * (j / 2));
                    }
                    let (x, y) = (2 * quad + j / 2, 2 * row + j % 2);
                    if x < block.width && y < block.height {
                        let coefficient = scaling.apply(2 * magnitude + significant, v & 1, false);
                        set(
                            work,
                            block.target + y * block.stride + x,
                            select(header.plain != 0, coefficient, with_sign(magnitude, v & 1)),
                        );
                    }
                }
                exponents[((row + 1) % 2 * QUADS + quad + 1) as usize] = lower;
            }
        }

        let too_large = 64u32;
        let bits = largest(
            select(
                largest_bound > header.most_bits,
                too_large,
                32 - all_magnitudes.leading_zeros(),
            ),
            native,
        );
        if UNIT_POS == 0 {
            set(work, block.scratch, bits);
            if header.impossible != 0 {
                set(work, number, status::LENGTHS);
            } else if position > end || get(&*work, number) != 0 {
                set(work, number, status::TOO_SHORT);
            } else if bits == too_large {
                set(work, number, status::TOO_LARGE);
            } else if bits + block.planes > 32 {
                set(work, number, status::TOO_WIDE);
            }
        }
    }
}

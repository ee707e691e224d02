//! The SigProp and MagRef passes (7.4, 7.5), and the coefficients of blocks that are not plain.

use cubecl::prelude::*;
use wavelane_codestream::BlockStyle;

use super::{byte_at, is_stuffed_backwards};
use crate::kernels::buffers::{get, set};
use crate::{
    kernels::{
        classic::chunk::{Run, first, inside, later_neighbours, neighbours, touching},
        coefficients::{Scaling, block_at},
    },
    records::{Block, HtHeader, LANES},
};

/// The chunks of the tallest block, with an empty one after each stripe and an empty stripe above
/// and below. Shared memory has three such tables, after one empty word.
const CHUNKS: u32 = 2 * (1024 / 4 + 2);
/// Significant after the clean-up pass.
const OLD: u32 = 1;
/// The bits that the refinement passes give, and the signs of newly significant samples.
const ONES: u32 = OLD + CHUNKS;
const NEGATIVE: u32 = ONES + CHUNKS;
const SHARED_WORDS: u32 = NEGATIVE + CHUNKS;

/// The refinement segment, read from one end. Zeros follow it.
#[derive(CubeType)]
struct Bits {
    at: u32,
    bytes_left: u32,
    before: u32,
    /// What is left of the last byte, below a single 1.
    bits: u32,
}

#[cube]
impl Bits {
    fn next(&mut self, input: &[u32], #[comptime] backwards: bool) -> u32 {
        if self.bits == 1 {
            let mut byte = 0u32;
            if self.bytes_left > 0 {
                byte = byte_at(input, self.at);
                self.bytes_left -= 1;
                self.at += comptime!(if backwards { u32::MAX } else { 1 });
            }
            let stuffed = if backwards {
                is_stuffed_backwards(self.before, byte)
            } else {
                self.before == 255
            };
            self.bits = byte | select(stuffed, 0x80u32, 0x100u32);
            self.before = byte;
        }
        let bit = self.bits & 1;
        self.bits >>= 1;
        bit
    }

    /// Reads a bit for each of `samples` in scan order, and gives those that get a 1.
    fn deposit(&mut self, input: &[u32], samples: u32, #[comptime] backwards: bool) -> u32 {
        let mut todo = samples;
        let mut ones = 0u32;
        while todo != 0 {
            let p = first(todo);
            ones |= self.next(input, backwards) << p;
            todo ^= 1 << p;
        }
        ones
    }
}

#[cube]
fn significant(shared: &[u32], chunk: u32) -> u32 {
    shared[(OLD + chunk) as usize] | shared[(ONES + chunk) as usize]
}

#[cube]
fn outside(shared: &[u32], chunk: u32, pitch: u32, causal: bool) -> u32 {
    touching(
        significant(shared, chunk - pitch),
        select(causal, 0, significant(shared, chunk + pitch)),
    )
}

/// 7.4. Signs follow each group of four columns.
#[cube]
fn propagate(input: &[u32], shared: &mut [u32], block: &Block, bits: &mut Bits) {
    let pitch = (block.width + 7) / 8 + 1;
    let causal = block.style & BlockStyle::CAUSAL as u32 != 0;
    for stripe in 0..(block.height + 3) / 4 {
        for group in 0..(block.width + 3) / 4 {
            let chunk = (stripe + 1) * pitch + group / 2;
            let own = Run {
                left: significant(&*shared, chunk - 1),
                own: significant(&*shared, chunk),
                right: significant(&*shared, chunk + 1),
            };
            let around = Run {
                left: outside(&*shared, chunk - 1, pitch, causal),
                own: outside(&*shared, chunk, pitch, causal),
                right: outside(&*shared, chunk + 1, pitch, causal),
            };
            let columns = 0xFFFF_0000u32 >> (16 * (group % 2));
            let free =
                inside(block.width - group / 2 * 8, block.height - 4 * stripe) & columns & !own.own;
            let mut todo = free & neighbours(&own, &around);
            let mut found = 0u32;
            while todo != 0 {
                let p = first(todo);
                todo ^= 1 << p;
                if bits.next(input, false) != 0 {
                    found |= 1 << p;
                    todo |= later_neighbours(p) & free;
                }
            }
            shared[(ONES + chunk) as usize] |= found;
            shared[(NEGATIVE + chunk) as usize] |= bits.deposit(input, found, false);
        }
    }
}

/// A workgroup takes a block. Its first lane runs the passes, between steps that all share.
#[cube]
pub fn decode(input: &[u32], work: &mut [u32], table: u32, count: u32) {
    let mut shared = Shared::<[u32]>::new_slice(SHARED_WORDS as usize);
    if (CUBE_POS as u32) < count {
        let block = block_at(input, get(input, table + CUBE_POS as u32));
        let header = HtHeader::read(input, block.data);
        let pitch = (block.width + 7) / 8 + 1;
        let chunks = pitch * ((block.height + 3) / 4 + 2);
        for index in range_stepped(UNIT_POS, SHARED_WORDS, LANES) {
            shared[index as usize] = 0;
        }
        sync_cube();
        for chunk in range_stepped(pitch + UNIT_POS, chunks - pitch, LANES) {
            let mut old = 0u32;
            for index in 0u32..32u32 {
                let (x, y) = (
                    chunk % pitch * 8 + index / 4,
                    (chunk / pitch - 1) * 4 + index % 4,
                );
                old *= 2;
                if x < block.width && y < block.height {
                    old += get(&*work, block.target + y * block.stride + x).min(1);
                }
            }
            shared[(OLD + chunk) as usize] = old;
        }
        sync_cube();
        if UNIT_POS == 0 && block.passes > 0 {
            let (start, length) = (4 * (header.suffix_end + 1), header.refinement_bytes);
            let mut forwards = Bits {
                at: start,
                bytes_left: length,
                before: 0,
                bits: 1,
            };
            propagate(input, &mut shared, &block, &mut forwards);
            if block.passes > 1 {
                let mut backwards = Bits {
                    at: start + length - 1,
                    bytes_left: length,
                    before: 255,
                    bits: 1,
                };
                for chunk in pitch..chunks - pitch {
                    let old = shared[(OLD + chunk) as usize];
                    shared[(ONES + chunk) as usize] |= backwards.deposit(input, old, true);
                }
            }
        }
        sync_cube();

        let finer = block.passes.min(1);
        let bits = get(&*work, block.scratch).max(finer) + finer;
        let scaling = Scaling::new(&block, bits, block.planes - 1 - finer);
        for y in 0..block.height {
            for x in range_stepped(UNIT_POS, block.width, LANES) {
                let at = block.target + y * block.stride + x;
                let signed = get(&*work, at);
                let (chunk, p) = ((y / 4 + 1) * pitch + x / 8, 31 - 4 * (x % 8) - y % 4);
                let one = shared[(ONES + chunk) as usize] >> p & 1;
                let sign = signed >> 31;
                let magnitude = select(sign != 0, 0 - signed, signed);
                // The midpoint of the interval that remains, in half-steps of the last bit-plane (7.6).
                let mut half_steps = 2 * magnitude + magnitude.min(1);
                if block.passes == 1 {
                    half_steps = 2 * half_steps + 3 * one;
                } else if block.passes == 2 {
                    let fine = 2 * magnitude + one;
                    half_steps = 2 * fine + fine.min(1);
                }
                set(
                    work,
                    at,
                    scaling.apply(
                        half_steps,
                        sign | shared[(NEGATIVE + chunk) as usize] >> p & 1,
                        true,
                    ),
                );
            }
        }
    }
}

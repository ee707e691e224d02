//! The SigProp and MagRef passes (T.814 7.4, 7.5), and the step from magnitudes to coefficients.
//!
//! A byte describes a column of a stripe. Bits 1 to 4 are its rows, bit 0 is the row above and
//! bit 5 the row below. So in a word of neighbouring columns, the lowest bit is first in scan order.

use fearless_simd::{SimdIntElement, i16x16, i32x16, prelude::*, u8x16, u16x16, u32x16};
use fearless_simd_macros::simd;
use wavelane_codestream::{
    BlockStyle, Result,
    ht::{MOST_REFINEMENT_BYTES, refinement_passes},
};

use super::strings::{Start, unstuff};
use crate::{
    block::{BlockJob, Scaling},
    memory::{Buffer, VECTOR},
};

/// More than a pass can read: two bits a sample, and a vector or two.
const STRING_BYTES: usize = MOST_REFINEMENT_BYTES + 2 * VECTOR + 2;

/// Spare columns before each stripe, and at least as many after.
const BORDER: usize = 16;

/// The low bits of the second index, moved to the places of the bits of the first, as a column.
static DEPOSIT: [[u8; 16]; 16] = table!(16, [0; 16], |places| table!(16, 0, |bits| {
    let (mut column, mut row, mut rest) = (0, 0, bits);
    while row < 4 {
        column |= (places >> row & rest & 1) << (row + 1);
        rest >>= places >> row & 1;
        row += 1;
    }
    column as u8
}));

/// A block's signed magnitudes, as the clean-up pass gave them.
#[derive(Clone, Copy)]
pub struct Magnitudes<'a> {
    pub samples: &'a Buffer,
    pub stride: usize,
    pub wide: bool,
    pub bits: u32,
}

/// Working memory.
#[derive(Default)]
pub struct Refiner {
    segment: Vec<u8>,
    string: Vec<u8>,
    /// For each column: significance after the clean-up pass, refinement bits, and new signs.
    significant: Vec<u8>,
    refinement: Vec<u8>,
    negative: Vec<u8>,
}

#[inline(always)]
fn word(bytes: &[u8], at: usize) -> u64 {
    bytemuck::pod_read_unaligned::<u64>(&bytes[at..at + 8]).to_le()
}

/// Runs a block's refinement passes, if any, and writes its coefficients.
#[inline(never)]
#[simd]
pub fn finish<S: Simd>(
    simd: S,
    memory: &mut Refiner,
    source: Magnitudes,
    job: &mut BlockJob,
) -> Result<()> {
    let passes = refinement_passes(job.tile, job.block);
    let (finer, stride) = (u32::from(passes > 0), job.width.next_multiple_of(16));
    let pitch = stride + 2 * BORDER;
    if passes > 0 {
        memory.find_significant(simd, source, job, pitch);
        memory.segment.clear();
        for chunk in job.tile.chunks(job.block).skip(1) {
            let bytes = job.bytes.get(chunk.range());
            memory.segment.extend(
                &bytes[..bytes
                    .len()
                    .min(MOST_REFINEMENT_BYTES - memory.segment.len())],
            );
        }
        memory.load::<S, false>(simd, job);
        memory.propagate(job, pitch);
        if passes > 1 {
            memory.load::<S, true>(simd, job);
            memory.refine();
        }
    }
    let bits = source.bits.max(finer) + finer;
    let scaling = Scaling::prepare(job, bits, u32::from(job.block.planes) - 1 - finer, stride)?;
    let out = &mut *job.out;
    for y in 0..job.height {
        let columns = |all| {
            if passes > 0 {
                row_of(all, y / 4, pitch, stride)
            } else {
                &ZEROS[..stride / 16]
            }
        };
        let columns = columns(&memory.refinement)
            .iter()
            .zip(columns(&memory.negative));
        let (from, row) = (y * source.stride, y as u32 % 4 + 1);
        if !source.wide && !out.wide {
            let out = out.samples.get_mut()[y * stride..].as_chunks_mut().0;
            for ((samples, out), (ones, signs)) in source.samples.get()[from..]
                .as_chunks()
                .0
                .iter()
                .zip(out)
                .zip(columns)
            {
                let samples = i16x16::load_array_ref(simd, samples);
                let (ones, signs) = (row_bits(simd, ones, row), row_bits(simd, signs, row));
                let negative = (samples >> 15).cast_unsigned() | (u16x16::splat(simd, 0) - signs);
                scaling
                    .apply(half_steps(samples.unsigned_abs(), ones, passes), negative)
                    .store_array(out);
            }
            continue;
        }
        for (piece, (ones, signs)) in columns.enumerate() {
            let at = from + 16 * piece;
            let samples = if source.wide {
                i32x16::from_slice(simd, &source.samples.get()[at..at + 16])
            } else {
                let (low, high) =
                    i16x16::from_slice(simd, &source.samples.get()[at..at + 16]).widen();
                low.combine(high)
            };
            let (ones, signs) = (
                row_bits(simd, ones, row).widen(),
                row_bits(simd, signs, row).widen(),
            );
            let negative = (samples >> 31).cast_unsigned()
                | (u32x16::splat(simd, 0) - signs.0.combine(signs.1));
            let half_steps = half_steps(samples.unsigned_abs(), ones.0.combine(ones.1), passes);
            out.store(y * stride + 16 * piece, scaling.apply(half_steps, negative));
        }
    }
    Ok(())
}

static ZEROS: [[u8; 16]; 64] = [[0; 16]; 64];

fn row_of(columns: &[u8], stripe: usize, pitch: usize, stride: usize) -> &[[u8; 16]] {
    columns[(stripe + 1) * pitch + BORDER..][..stride]
        .as_chunks()
        .0
}

#[inline(always)]
fn row_bits<S: Simd>(simd: S, columns: &[u8; 16], row: u32) -> u16x16<S> {
    let (low, high) = u8x16::load_array_ref(simd, columns).widen();
    low.combine(high) >> row & 1
}

/// The midpoints of the intervals that remain, in half-steps of the last bit-plane (7.6).
#[inline(always)]
fn half_steps<S: Simd, V: SimdInt<S, Element: SimdIntElement>>(
    magnitudes: V,
    refinement: V,
    passes: u8,
) -> V {
    let one = V::splat(magnitudes.token(), true.into());
    let significant = magnitudes.min(one);
    let coarse = magnitudes + magnitudes + significant;
    match passes {
        0 => coarse,
        1 => coarse + coarse + refinement + refinement + refinement,
        _ => {
            let fine = magnitudes + magnitudes + refinement;
            fine + fine + fine.min(one)
        }
    }
}

impl Refiner {
    #[inline(always)]
    fn find_significant<S: Simd>(
        &mut self,
        simd: S,
        source: Magnitudes,
        job: &BlockJob,
        pitch: usize,
    ) {
        for columns in [
            &mut self.significant,
            &mut self.refinement,
            &mut self.negative,
        ] {
            columns.clear();
            columns.resize(pitch * (job.height.div_ceil(4) + 2), 0);
        }
        for (stripe, columns) in self.significant.chunks_exact_mut(pitch).skip(1).enumerate() {
            let rows = job.height.saturating_sub(4 * stripe).min(4);
            for (x, out) in (0..job.width)
                .step_by(16)
                .zip(columns[BORDER..].as_chunks_mut().0)
            {
                let mut bits = u16x16::splat(simd, 0);
                for row in 0..rows {
                    let at = (4 * stripe + row) * source.stride + x;
                    let samples = if source.wide {
                        let (low, high) =
                            i32x16::from_slice(simd, &source.samples.get()[at..at + 16]).split();
                        low.saturating_narrow(high)
                    } else {
                        i16x16::from_slice(simd, &source.samples.get()[at..at + 16])
                    };
                    bits |= samples.cast_unsigned().min(1) << (row as u32 + 1);
                }
                let (low, high) = bits.split();
                low.relaxed_narrow(high).store_array(out);
            }
            columns[BORDER + job.width..][..16].fill(0);
        }
    }

    /// Makes the SigProp or the MagRef string, which zeros follow.
    #[inline(always)]
    fn load<S: Simd, const BACKWARD: bool>(&mut self, simd: S, job: &BlockJob) {
        self.string.resize(STRING_BYTES, 0);
        let start = if BACKWARD {
            Start::BACKWARD
        } else {
            Start::FORWARD
        };
        let bits = unstuff::<S, BACKWARD, false>(
            simd,
            &self.segment,
            start,
            &self.segment,
            &mut self.string,
        );
        self.string[bits / 8] &= (1 << (bits % 8)) - 1;
        self.string[bits / 8 + 1..(bits / 8 + 1).max(job.width * job.height / 4 + 9)].fill(0);
    }

    /// 7.4. A word holds the column before a group of four, the group, and the column after.
    #[inline(always)]
    fn propagate(&mut self, job: &BlockJob, pitch: usize) {
        const ROW_0: u64 = 0x0202_0202_0202;
        let below = if job.band.block_style.has(BlockStyle::CAUSAL) {
            0
        } else {
            ROW_0
        };
        let mut position = 0;
        for (stripe, y) in (0..job.height).step_by(4).enumerate() {
            let rows = ROW_0 * ((1 << (job.height - y).min(4)) - 1);
            let mut new = 0;
            for x in (0..job.width).step_by(4) {
                let at = (stripe + 1) * pitch + BORDER + x - 1;
                let above =
                    word(&self.significant, at - pitch) | word(&self.refinement, at - pitch);
                let own = word(&self.significant, at);
                let known = own
                    | new >> 32
                    | (above & ROW_0 << 3) >> 4
                    | (word(&self.significant, at + pitch) & below) << 4;
                let columns = (1 << (8 * (job.width - x).min(4))) - 1;
                let free = rows & columns << 8 & !own;
                let across = known | known << 8 | known >> 8;
                let mut todo = (across | across << 1 | across >> 1) & free;
                new = 0;
                let mut bits = word(&self.string, position / 8) >> (position % 8);
                if bits.trailing_zeros() >= todo.count_ones() {
                    position += todo.count_ones() as usize;
                    continue;
                }
                while todo != 0 {
                    let sample = todo & todo.wrapping_neg();
                    let one = (bits & 1).wrapping_neg();
                    new |= sample & one;
                    // The neighbours below and to the right now have a significant neighbour.
                    todo = todo ^ sample | (sample * 0x382) & (free & one);
                    bits >>= 1;
                    position += 1;
                }
                let signs = deposit::<4>(new >> 8, bits) as u32;
                position += new.count_ones() as usize;
                self.refinement[at + 1..][..4].copy_from_slice(&((new >> 8) as u32).to_le_bytes());
                self.negative[at + 1..][..4].copy_from_slice(&signs.to_le_bytes());
            }
        }
    }

    /// 7.5.
    #[inline(always)]
    fn refine(&mut self) {
        let mut position = 0;
        for (significant, refinement) in self
            .significant
            .as_chunks()
            .0
            .iter()
            .zip(self.refinement.as_chunks_mut().0)
        {
            let significant = u64::from_le_bytes(*significant);
            if significant != 0 {
                let ones = deposit::<8>(
                    significant,
                    word(&self.string, position / 8) >> (position % 8),
                );
                *refinement = (u64::from_le_bytes(*refinement) | ones).to_le_bytes();
                position += significant.count_ones() as usize;
            }
        }
    }
}

/// Moves the low bits of `bits` to the samples of some columns, in scan order.
#[inline(always)]
fn deposit<const COLUMNS: u32>(samples: u64, mut bits: u64) -> u64 {
    let mut placed = 0;
    for column in 0..COLUMNS {
        let rows = samples >> (8 * column + 1) & 15;
        placed |= u64::from(DEPOSIT[rows as usize][bits as usize % 16]) << (8 * column);
        bits >>= rows.count_ones();
    }
    placed
}

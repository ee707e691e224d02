//! A block as arrays of bytes in scan order, so that four bytes are a column of a stripe.

use fearless_simd::prelude::*;
use fearless_simd_macros::simd;
use wavelane_codestream::BlockStyle;

use crate::{
    block_encoder::{
        Input, Samples,
        padded::{Padded, Words},
    },
    memory::VECTOR,
    vector::Lanes,
};

/// Stripes are padded to a multiple of this, and as many zeros lie between them.
const CHUNK: usize = VECTOR;

/// The arrays, each with a stripe of zeros above and below. First, the time of the plane in which
/// each sample becomes significant, or 0.
pub const PLANE: usize = 0;
/// That, plus 1 if it happens in the significance pass.
pub const TIME: usize = 1;
/// 1 for positive and 2 for negative.
pub const SIGN: usize = 2;
/// Two or four bytes of magnitude, lowest first.
pub const MAGNITUDE: usize = 3;

/// Long enough that no 16-bit place needs a check. The largest block touches less.
pub type Array = [i8; (1 << 16) + 5 * VECTOR];
pub type Arrays = [Array; MAGNITUDE + 4];

#[derive(Default)]
pub struct Grid {
    /// The arrays start at `memory[start]`, which is aligned.
    memory: Vec<i8>,
    start: usize,
    size: Padded,
    pitch: usize,
    /// Whether the magnitudes have four bytes.
    pub deep: bool,
    /// The time of the top plane.
    pub top: u8,
    halves: [Vec<i16>; 2],
}

/// Where a vector's samples are in each array, and those above and below them.
#[derive(Clone, Copy)]
pub struct Place {
    own: u16,
    above: u16,
    below: u16,
}

impl Place {
    #[inline(always)]
    pub fn at(self) -> usize {
        CHUNK + usize::from(self.own)
    }
}

/// What each sample's eight neighbours hold.
pub struct Neighbours<S: Simd> {
    /// Left and right.
    pub sides: [S::i8s; 2],
    /// Left, middle and right.
    pub up: [S::i8s; 3],
    pub down: [S::i8s; 3],
}

/// A vector with these bytes in each column.
#[inline(always)]
pub fn by_row<S: Simd>(simd: S, rows: [i8; 4]) -> S::i8s {
    S::u32s::splat(simd, bytemuck::cast(rows)).bitcast()
}

#[inline(always)]
pub fn load_at<S: Simd>(simd: S, bytes: &[i8], at: usize) -> S::i8s {
    S::i8s::from_slice(simd, &bytes[at..at + S::i8s::LEN])
}

impl<S: Simd> Neighbours<S> {
    /// Those in the stripe above come from their own array.
    #[inline(always)]
    pub fn load(simd: S, array: &Array, array_above: &Array, place: Place) -> Self {
        let length = S::i8s::LEN + 16;
        let own = &array[place.at() - 8..][..length];
        let above = &array_above[CHUNK - 8 + usize::from(place.above)..][..length];
        let below = &array[CHUNK - 8 + usize::from(place.below)..][..length];
        let first_row = S::mask8s::from_vector(by_row(simd, [-1, 0, 0, 0]));
        let last_row = S::mask8s::from_vector(by_row(simd, [0, 0, 0, -1]));
        let (mut up, mut down) = ([load_at(simd, own, 0); 3], [load_at(simd, own, 0); 3]);
        for column in 0..3 {
            let at = 4 + 4 * column;
            up[column] = first_row.select(load_at(simd, above, at + 3), load_at(simd, own, at - 1));
            down[column] =
                last_row.select(load_at(simd, below, at - 3), load_at(simd, own, at + 1));
        }
        Self {
            sides: [load_at(simd, own, 4), load_at(simd, own, 12)],
            up,
            down,
        }
    }

    #[inline(always)]
    pub fn largest(&self) -> S::i8s {
        let Self { sides, up, down } = self;
        let left = sides[0].max(up[0]).max(down[0]);
        let right = sides[1].max(up[2]).max(down[2]);
        left.max(right).max(up[1].max(down[1]))
    }
}

/// Finds places in the arrays.
#[derive(Clone, Copy)]
pub struct Places {
    pitch: usize,
    causal: bool,
}

impl Places {
    #[inline(always)]
    pub fn of(self, stripe: usize, column: usize) -> Place {
        let above = stripe * self.pitch + 4 * column;
        Place {
            own: (above + self.pitch) as u16,
            above: above as u16,
            below: if self.causal {
                0
            } else {
                (above + 2 * self.pitch) as u16
            },
        }
    }
}

impl Grid {
    #[inline(always)]
    pub fn arrays(&self) -> &Arrays {
        let arrays = self.memory[self.start..].as_chunks().0;
        arrays.first_chunk().expect("they are allocated")
    }

    #[inline(always)]
    fn arrays_mut(&mut self) -> &mut Arrays {
        let arrays = self.memory[self.start..].as_chunks_mut().0;
        arrays.first_chunk_mut().expect("they are allocated")
    }

    #[inline(always)]
    pub fn places(&self, block: &Input) -> Places {
        Places {
            pitch: self.pitch,
            causal: block.style.has(BlockStyle::CAUSAL),
        }
    }

    fn resize(&mut self, size: Padded) {
        if self.memory.is_empty() {
            self.memory = vec![0; size_of::<Arrays>() + VECTOR];
            self.start = self.memory.as_ptr().addr().wrapping_neg() % VECTOR;
        }
        (self.size, self.pitch) = (size, 4 * size.width + CHUNK);
        let length = CHUNK + self.pitch * (size.height / 4 + 2);
        for array in &mut self.arrays_mut()[..MAGNITUDE] {
            array[..length].fill(0);
        }
    }
}

/// Fills every array but [`TIME`]. Gives the number of planes to code.
#[inline(never)]
#[simd]
pub fn load<S: Lanes>(simd: S, grid: &mut Grid, block: &Input) -> usize {
    let size = Padded {
        width: block.width.next_multiple_of(S::i16s::LEN.max(CHUNK / 4)),
        height: block.height.next_multiple_of(4),
    };
    if size != grid.size {
        grid.resize(size);
    }
    let mut halves = std::mem::take(&mut grid.halves);
    let [low, high] = &mut halves;
    let mut all = 0;
    let low = size.words(block, low, |sample| {
        all |= sample ^ sample >> 31;
        sample as i16
    });
    grid.deep = matches!(block.samples, Samples::I32(_)) && all > i16::MAX.into();
    grid.top = if grid.deep {
        let high = size.words(block, high, |sample| (sample >> 16) as i16);
        split(simd, grid, block, [low, high])
    } else {
        split(simd, grid, block, [low])
    };
    grid.halves = halves;
    usize::from(grid.top / 2)
}

/// Gives the time of the top plane.
#[inline(always)]
fn split<S: Lanes, const N: usize>(
    simd: S,
    grid: &mut Grid,
    block: &Input,
    halves: [Words; N],
) -> u8 {
    /// Twice the bits in a number, by its highest nibble and the place of that.
    const TWICE_BITS: [[u8; 16]; 8] = table!(8, [0; 16], |place| table!(16, 0, |nibble| {
        match nibble.checked_ilog2() {
            Some(log) => 2 * (4 * place as u8 + log as u8 + 1),
            None => 0,
        }
    }));
    let (lanes, size, places) = (S::u8s::LEN, grid.size, grid.places(block));
    let arrays = grid.arrays_mut();
    let (dropped, mut top) = (2 * block.dropped_bits() as u8, simd.bytes(0));
    for y in (0..size.height).step_by(4) {
        for x in (0..size.width).step_by(lanes / 2) {
            // For each of the two vectors that these columns make: each byte of two's complement.
            let mut raw = [[simd.bytes(0); 4]; 2];
            for (half, words) in halves.iter().enumerate() {
                let mut rows = [S::u16s::splat(simd, 0); 4];
                for (row, vector) in rows.iter_mut().enumerate() {
                    let samples = &words.samples[(y + row) * words.stride + x..][..lanes / 2];
                    *vector = S::i16s::from_slice(simd, samples).cast_unsigned();
                }
                let [a, b, c, d] = rows;
                let low = (a & 0xFF | b << 8).interleave(c & 0xFF | d << 8);
                let high = (a >> 8 | b & 0xFF00).interleave(c >> 8 | d & 0xFF00);
                (raw[0][2 * half], raw[1][2 * half]) = (low.0.bitcast(), low.1.bitcast());
                (raw[0][2 * half + 1], raw[1][2 * half + 1]) = (high.0.bitcast(), high.1.bitcast());
            }
            let start = places.of(y / 4, x).at();
            for (raw, at) in [(raw[0], start), (raw[1], start + lanes)] {
                let negative = simd.ones(simd.has_bit(raw[2 * N - 1], 7));
                let (mut carry, mut time) = (negative, simd.bytes(0));
                for index in 0..2 * N {
                    let byte = (raw[index] ^ negative) - carry;
                    carry &= simd.ones(raw[index].simd_eq(0));
                    time = time.max(simd.lookup(&TWICE_BITS[2 * index], byte & 15));
                    time = time.max(simd.lookup(&TWICE_BITS[2 * index + 1], byte >> 4));
                    byte.cast_signed()
                        .store_slice(&mut arrays[MAGNITUDE + index][at..][..lanes]);
                }
                let time = time.saturating_sub(dropped);
                time.cast_signed()
                    .store_slice(&mut arrays[PLANE][at..][..lanes]);
                (simd.bytes(1) - negative)
                    .cast_signed()
                    .store_slice(&mut arrays[SIGN][at..][..lanes]);
                top = top.max(time);
            }
        }
    }
    top.reduce_max()
}

/// Fills [`TIME`], for all planes in one sweep.
///
/// A sample becomes significant in a significance pass if a neighbour did so in an earlier plane,
/// or earlier in that same pass. Within a stripe the second cause spreads along the scan.
#[inline(never)]
#[simd]
pub fn find_times<S: Lanes>(simd: S, grid: &mut Grid, block: &Input) {
    const NOT_FIRST_ROW: u64 = 0xEEEE_EEEE_EEEE_EEEE;
    let (lanes, size, places) = (S::u8s::LEN, grid.size, grid.places(block));
    let arrays = grid.arrays_mut();
    for stripe in 0..size.height / 4 {
        let mut before = 0_u64;
        for column in (0..size.width).step_by(CHUNK / 4) {
            // A bit for each sample: whether it is early, and which neighbours have its plane.
            let (mut early, mut same) = (0, [0; 4]);
            for offset in (0..CHUNK).step_by(lanes) {
                let place = places.of(stripe, column + offset / 4);
                let near = Neighbours::load(simd, &arrays[PLANE], &arrays[TIME], place);
                let own = load_at(simd, &arrays[PLANE], place.at());
                early |= (near.largest().simd_gt(own) & own.simd_gt(0)).to_bitmask() << offset;
                let earlier = [near.up[1], near.down[0], near.sides[0], near.up[0]];
                for (same, neighbour) in same.iter_mut().zip(earlier) {
                    *same |= neighbour.simd_eq(own).to_bitmask() << offset;
                }
            }
            let (up, up_left) = (same[0] & NOT_FIRST_ROW, same[3] & NOT_FIRST_ROW);
            let (down_left, left) = (same[1] & NOT_FIRST_ROW >> 1, same[2]);
            let mut new = before >> 61 & down_left | before >> 60 & left | before >> 59 & up_left;
            loop {
                // Most chains are short, and a step costs less than a wrong guess at their end.
                for _ in 0..3 {
                    early |= new;
                    new = early << 1 & up | early << 3 & down_left;
                    new |= early << 4 & left | early << 5 & up_left;
                }
                if new & !early == 0 {
                    break;
                }
            }
            before = early;
            let at = places.of(stripe, column).at();
            let [planes, times, ..] = arrays;
            let (planes, times) = (&planes[at..at + CHUNK], &mut times[at..at + CHUNK]);
            for offset in (0..CHUNK).step_by(lanes) {
                let early = S::mask8s::from_bitmask(simd, early >> offset).to_vector();
                (load_at(simd, planes, offset) - early).store_slice(&mut times[offset..][..lanes]);
            }
        }
    }
}

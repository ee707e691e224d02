//! A chunk is eight columns of a stripe in one word, at bit `31 - (4 column + row)`. So the top set
//! bit of a mask is the next sample in scan order.
//!
//! The window of the sample at bit `p` has bits `p - 5` to `p + 5` as bits 0 to 10: the left column
//! is 10, 9 and 8, up is 6, down is 4, and the right column is 2, 1 and 0.

use cubecl::prelude::*;

pub const ROW_0: u32 = 0x8888_8888;
pub const ROW_3: u32 = 0x1111_1111;
/// The neighbours in a window.
pub const WINDOW: u32 = 0x757;

/// The bit of the first sample of a mask, or all ones if it has none.
#[cube]
pub fn first(samples: u32) -> u32 {
    31 - samples.leading_zeros()
}

/// The samples after the one at bit `p`.
#[cube]
pub fn after(p: u32) -> u32 {
    (1 << p) - 1
}

/// The bits of a sample's window that lie in the stripe above or below.
#[cube]
pub fn edge(p: u32) -> u32 {
    (0x4001u32 >> (4 * (p % 4)) & 15) * 0x111
}

/// The neighbours that come after a sample in its own chunk.
#[cube]
pub fn later_neighbours(p: u32) -> u32 {
    ((0x17 & !edge(p)) << 26) >> (31 - p)
}

/// The samples of a chunk that lie in the block, given how many columns and rows are left.
#[cube]
pub fn inside(columns: u32, rows: u32) -> u32 {
    ((0xF0u32 >> rows.min(4) & 15) * ROW_3) & !(0x0FFF_FFFFu32 >> (4 * (columns.min(8) - 1)))
}

/// The rows that touch a chunk: the last of the chunk above, and the first of the one below.
#[cube]
pub fn touching(above: u32, below: u32) -> u32 {
    above & ROW_3 | below & ROW_0
}

/// Three chunks side by side.
#[derive(CubeType)]
pub struct Run {
    pub left: u32,
    pub own: u32,
    pub right: u32,
}

#[cube]
impl Run {
    /// Moves one chunk to the right.
    pub fn advance(&mut self, right: u32) {
        self.left = self.own;
        self.own = self.right;
        self.right = right;
    }

    fn sides(&self) -> u32 {
        self.left << 28 | self.own >> 4 | self.own << 4 | self.right >> 28
    }

    /// The middle chunk from bit 5 up, between its neighbouring columns.
    fn wide(&self) -> u64 {
        (self.left as u64) << 37 | (self.own as u64) << 5 | (self.right >> 28 << 1) as u64
    }
}

/// The samples that have a neighbour in `own`, or in the rows that touch it.
#[cube]
pub fn neighbours(own: &Run, touching: &Run) -> u32 {
    let sides = own.sides();
    let across = sides | own.own;
    let outside = touching.sides() | touching.own;
    sides
        | across >> 1 & !ROW_0
        | across << 1 & !ROW_3
        | (outside & ROW_3) << 3
        | (outside & ROW_0) >> 3
}

/// What any window of a chunk is cut from.
#[derive(CubeType)]
pub struct Windows {
    inner: u64,
    outer: u64,
}

#[cube]
impl Windows {
    pub fn new(own: &Run, touching: &Run) -> Windows {
        let rows = touching.wide();
        Windows {
            inner: own.wide(),
            outer: (rows & 0x222_2222_2222) << 4 | (rows & 0x111_1111_1110) >> 4,
        }
    }

    pub fn at(&self, p: u32) -> u32 {
        let edge = edge(p);
        (self.inner >> p as u64) as u32 & (WINDOW ^ edge) | (self.outer >> p as u64) as u32 & edge
    }

    /// Adds `bit`, 0 or 1, at sample `p`.
    pub fn add(&mut self, p: u32, bit: u32) {
        self.inner |= ((bit << 5) as u64) << p as u64;
    }
}

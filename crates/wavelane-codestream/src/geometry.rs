//! Rectangles on the reference grid and the grids derived from it (T.800 Annex B).

use std::ops::Range;

/// The samples with `x0 <= x < x1` and `y0 <= y < y1`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[allow(missing_docs, reason = "the type's own line says it")]
pub struct Rect {
    pub x0: u32,
    pub y0: u32,
    pub x1: u32,
    pub y1: u32,
}

impl Rect {
    /// The rectangle with these columns and rows.
    pub fn new(columns: Range<u32>, rows: Range<u32>) -> Self {
        Self {
            x0: columns.start,
            y0: rows.start,
            x1: columns.end,
            y1: rows.end,
        }
    }

    /// The number of columns.
    pub fn width(self) -> u32 {
        self.x1.saturating_sub(self.x0)
    }

    /// The number of rows.
    pub fn height(self) -> u32 {
        self.y1.saturating_sub(self.y0)
    }

    /// The number of samples.
    pub fn area(self) -> u64 {
        u64::from(self.width()) * u64::from(self.height())
    }

    /// Whether it has no samples.
    pub fn is_empty(self) -> bool {
        self.x0 >= self.x1 || self.y0 >= self.y1
    }

    /// Its columns.
    pub fn columns(self) -> Range<u32> {
        self.x0..self.x1
    }

    /// Its rows.
    pub fn rows(self) -> Range<u32> {
        self.y0..self.y1
    }

    /// Whether it holds the sample at (x, y).
    pub fn contains(self, x: u32, y: u32) -> bool {
        self.columns().contains(&x) && self.rows().contains(&y)
    }

    /// The place of (x, y) among its samples, in raster order.
    pub fn index_of(self, x: u32, y: u32) -> usize {
        (y - self.y0) as usize * self.width() as usize + (x - self.x0) as usize
    }

    /// The samples that both hold.
    pub fn intersect(self, other: Self) -> Self {
        Self::new(
            self.x0.max(other.x0)..self.x1.min(other.x1),
            self.y0.max(other.y0)..self.y1.min(other.y1),
        )
    }

    /// The smallest rectangle that holds both.
    pub fn union(self, other: Self) -> Self {
        match (self.is_empty(), other.is_empty()) {
            (true, _) => other,
            (_, true) => self,
            _ => Self::new(
                self.x0.min(other.x0)..self.x1.max(other.x1),
                self.y0.min(other.y0)..self.y1.max(other.y1),
            ),
        }
    }

    /// The same area on a grid with one sample for every `dx` by `dy` (equation B-12).
    pub fn subsample(self, dx: u8, dy: u8) -> Self {
        let (dx, dy) = (u32::from(dx), u32::from(dy));
        Self::new(
            self.x0.div_ceil(dx)..self.x1.div_ceil(dx),
            self.y0.div_ceil(dy)..self.y1.div_ceil(dy),
        )
    }

    /// The same area with `levels` resolution levels discarded (equation B-14).
    pub fn reduce(self, levels: u8) -> Self {
        let down = |edge| ceil_shift(edge, levels.min(32));
        Self::new(down(self.x0)..down(self.x1), down(self.y0)..down(self.y1))
    }

    /// One sub-band of a resolution level that covers this rectangle (equation B-15).
    pub fn band(self, orientation: Orientation) -> Self {
        let half = |edge: u32, high: bool| if high { edge / 2 } else { edge.div_ceil(2) };
        let (high_x, high_y) = orientation.is_high();
        Self::new(
            half(self.x0, high_x)..half(self.x1, high_x),
            half(self.y0, high_y)..half(self.y1, high_y),
        )
    }

    /// The indices of the cells that it touches, in a partition anchored at the origin.
    pub fn cells(self, size: CellSize) -> Self {
        if self.is_empty() {
            return Self::default();
        }
        Self::new(
            self.x0 >> size.x..ceil_shift(self.x1, size.x),
            self.y0 >> size.y..ceil_shift(self.y1, size.y),
        )
    }

    /// The part of it that lies in one cell of a partition anchored at the origin.
    pub fn cell(self, size: CellSize, x: u32, y: u32) -> Self {
        let span = |index: u32, log2: u8| {
            let edge = |index: u64| u32::try_from(index << log2).unwrap_or(u32::MAX);
            edge(index.into())..edge(u64::from(index) + 1)
        };
        self.intersect(Self::new(span(x, size.x), span(y, size.y)))
    }
}

fn ceil_shift(value: u32, bits: u8) -> u32 {
    ((u64::from(value) + (1 << bits) - 1) >> bits) as u32
}

/// The base-2 logarithms of the width and height of a precinct or code-block.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[allow(missing_docs, reason = "the type's own line says it")]
pub struct CellSize {
    pub x: u8,
    pub y: u8,
}

/// Which filters made a sub-band: the horizontal one, then the vertical one.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs, reason = "L is low-pass and H high-pass")]
pub enum Orientation {
    LL,
    HL,
    LH,
    HH,
}

impl Orientation {
    /// The sub-bands of a resolution level, in the order of its packets.
    pub fn of_resolution(resolution: u8) -> &'static [Self] {
        if resolution == 0 {
            &[Self::LL]
        } else {
            &[Self::HL, Self::LH, Self::HH]
        }
    }

    /// Whether it is high-pass horizontally, and vertically.
    pub fn is_high(self) -> (bool, bool) {
        (self as u8 & 1 != 0, self as u8 & 2 != 0)
    }
}

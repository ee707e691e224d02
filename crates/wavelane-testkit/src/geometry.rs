//! The rectangles of Annex B, and samples over them.

use crate::options::{Component, Style};

/// The points with `x0 <= x < x1` and `y0 <= y < y1`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Rect {
    /// The left edge.
    pub x0: u64,
    /// The top edge.
    pub y0: u64,
    /// One past the right edge.
    pub x1: u64,
    /// One past the bottom edge.
    pub y1: u64,
}

/// Whether a band is high-pass across and down.
pub(crate) type Orientation = [bool; 2];

/// The bands of a resolution, in codestream order: LL, or HL, LH and HH.
pub(crate) fn orientations(resolution: u8) -> &'static [Orientation] {
    if resolution == 0 {
        &[[false, false]]
    } else {
        &[[true, false], [false, true], [true, true]]
    }
}

impl Rect {
    /// The number of columns.
    pub fn width(self) -> usize {
        (self.x1 - self.x0) as usize
    }

    /// The number of rows.
    pub fn height(self) -> usize {
        (self.y1 - self.y0) as usize
    }

    /// Whether there is no point.
    pub fn is_empty(self) -> bool {
        self.x0 == self.x1 || self.y0 == self.y1
    }

    /// The points in raster order.
    pub fn points(self) -> impl Iterator<Item = (u64, u64)> {
        (self.y0..self.y1).flat_map(move |y| (self.x0..self.x1).map(move |x| (x, y)))
    }

    /// A component's samples within this part of the reference grid (B-12).
    pub fn sampled(self, component: &Component) -> Self {
        let [dx, dy] = component.subsampling.map(u64::from);
        self.map(|x| x.div_ceil(dx), |y| y.div_ceil(dy))
    }

    /// The same area, `levels` resolutions lower (B-14).
    pub fn reduced(self, levels: u8) -> Self {
        self.map(|x| x.div_ceil(1 << levels), |y| y.div_ceil(1 << levels))
    }

    /// This area in a band one level down (B-15).
    pub(crate) fn band(self, [across, down]: Orientation) -> Self {
        self.map(
            |x| (x + u64::from(!across)) / 2,
            |y| (y + u64::from(!down)) / 2,
        )
    }

    /// The precincts of one resolution of this tile-component, in raster order (B.6).
    pub(crate) fn precincts(self, style: &Style, resolution: u8) -> Vec<Self> {
        let size = style.precinct(resolution).map(|log| 1 << log);
        self.reduced(style.levels - resolution)
            .cells(size, [0, 0])
            .1
    }

    /// Cuts along a grid anchored at `origin`; gives the cells in a row and all the cells.
    pub(crate) fn cells(self, size: [u64; 2], origin: [u64; 2]) -> (usize, Vec<Self>) {
        if self.is_empty() {
            return (0, Vec::new());
        }
        let ([w, h], [ox, oy]) = (size, origin);
        let grid = Self {
            x0: (self.x0 - ox) / w,
            y0: (self.y0 - oy) / h,
            x1: (self.x1 - ox).div_ceil(w),
            y1: (self.y1 - oy).div_ceil(h),
        };
        let cell = |(i, j)| {
            Self {
                x0: i,
                y0: j,
                x1: i + 1,
                y1: j + 1,
            }
            .map(
                |i| (ox + i * w).clamp(self.x0, self.x1),
                |j| (oy + j * h).clamp(self.y0, self.y1),
            )
        };
        (grid.width(), grid.points().map(cell).collect())
    }

    fn map(self, x: impl Fn(u64) -> u64, y: impl Fn(u64) -> u64) -> Self {
        Self {
            x0: x(self.x0),
            y0: y(self.y0),
            x1: x(self.x1),
            y1: y(self.y1),
        }
    }
}

/// Samples over a rectangle. An `f64` holds every integer of the reversible path exactly.
#[derive(Clone, Debug, PartialEq)]
pub struct Plane {
    /// Where the samples lie.
    pub rect: Rect,
    /// The samples in raster order.
    pub samples: Vec<f64>,
}

impl Plane {
    /// The sample at a point of `rect`.
    pub fn at(&self, x: u64, y: u64) -> f64 {
        self.samples[self.index(x, y)]
    }

    pub(crate) fn from_fn(rect: Rect, sample: impl Fn(u64, u64) -> f64) -> Self {
        Self {
            rect,
            samples: rect.points().map(|(x, y)| sample(x, y)).collect(),
        }
    }

    pub(crate) fn zeros(rect: Rect) -> Self {
        Self {
            rect,
            samples: vec![0.0; rect.width() * rect.height()],
        }
    }

    pub(crate) fn paste(&mut self, part: &Self) {
        for ((x, y), &sample) in part.rect.points().zip(&part.samples) {
            let index = self.index(x, y);
            self.samples[index] = sample;
        }
    }

    fn index(&self, x: u64, y: u64) -> usize {
        (y - self.rect.y0) as usize * self.rect.width() + (x - self.rect.x0) as usize
    }
}

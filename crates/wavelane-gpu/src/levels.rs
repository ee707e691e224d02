//! Plans the wavelet levels of a window of a tile.

use std::ops::Range;

use wavelane_codestream::{Orientation, Rect, TileComponent, Wavelet};

use crate::{
    part::Part,
    records::{Arithmetic, Axis, Grid, Kernel, LANES, Level, Samples, Strips, product},
};

/// No value in a 5/3 synthesis exceeds the sum, over the sub-bands, of the largest magnitude plus 1.
/// Below this sum, nothing up to the end of the component transform overflows 32 bits.
const INT_LIMIT: u64 = 0x3000_0000;

/// A rectangle of values in `work`. By default it has none, and stands for zeros.
#[derive(Clone, Copy, Default)]
pub struct Area {
    rect: Rect,
    place: u32,
    pub stride: u32,
    high: u32,
    /// No magnitude has more bits than this.
    pub bits: u8,
}

impl Area {
    pub fn new(part: &mut Part, rect: Rect, is_long: bool) -> Self {
        // Rows start on the device's 32-byte sectors.
        let stride = u64::from(rect.width()).next_multiple_of(8);
        let words = stride * u64::from(rect.height());
        part.work_words = part.work_words.next_multiple_of(32);
        Self {
            rect,
            place: part.reserve(words << u8::from(is_long)),
            stride: stride as u32,
            high: if is_long { words as u32 } else { 0 },
            bits: 0,
        }
    }

    /// (x, y) may lie outside.
    pub fn place_of(&self, x: u32, y: u32) -> u32 {
        offset(self.place, self.rect, (x, y), 1, self.stride)
    }

    fn grid(&self, (x, y): (u32, u32)) -> Grid {
        Grid {
            origin: self.place_of(x, y),
            stride: self.stride,
            high: self.high,
        }
    }
}

/// The place of (x, y) in a rectangle that starts at `place`, in the kernels' wrapping arithmetic.
fn offset(place: u32, rect: Rect, (x, y): (u32, u32), across: u32, down: u32) -> u32 {
    let columns = x.wrapping_sub(rect.x0).wrapping_mul(across);
    place
        .wrapping_add(columns)
        .wrapping_add(y.wrapping_sub(rect.y0).wrapping_mul(down))
}

/// A level, and when and how it runs.
pub struct LevelTask {
    /// How many levels come after it.
    pub depth: u8,
    pub kernel: Kernel,
    /// Its strips side by side, and its pairs of rows.
    pub size: (u32, u32),
    pub record: Level,
}

/// Adds the levels that make `window` of one component, or of the three that a transform joins.
pub fn add(part: &mut Part, bands: &[Area], components: &[TileComponent], window: Rect) {
    let (first, window) = (&components[0], window.intersect(components[0].rect));
    if window.is_empty() {
        return;
    }
    let sum = |it: &TileComponent| {
        bands[it.bands.clone()]
            .iter()
            .map(|area| 1 << area.bits)
            .sum::<u64>()
    };
    let arithmetic = match first.wavelet {
        Wavelet::Irreversible => Arithmetic::Float,
        Wavelet::Reversible if components.iter().all(|it| sum(it) < INT_LIMIT) => Arithmetic::Int,
        Wavelet::Reversible => Arithmetic::Long,
    };
    let mut planner = Planner {
        part,
        wavelet: first.wavelet,
        arithmetic,
    };
    let mut task = planner.task(first.rect, window, 0, components.len() == 3);
    for (component, slot) in components.iter().zip(&mut task.record.components) {
        let own = &bands[component.bands.clone()];
        match own {
            [only] => slot.whole = only.grid(origin(window)),
            _ => slot.bands = planner.inputs(own, first.rect, window, 0),
        }
        slot.samples = samples(planner.part, component, window);
    }
    let slots = &task.record.components[..components.len()];
    let all_have = |bytes| {
        slots
            .iter()
            .all(|it| it.samples.sample_bytes == bytes && it.whole.stride == 0)
    };
    task.record.strips.product = match (all_have(1), all_have(2)) {
        (true, _) => product::BYTES,
        (_, true) => product::WORDS,
        _ => product::ANY,
    };
    part.levels.push(task);
}

/// The even place from which a level's record counts.
fn origin(window: Rect) -> (u32, u32) {
    (window.x0 & !1, window.y0 & !1)
}

fn samples(part: &Part, component: &TileComponent, window: Rect) -> Samples {
    let format = component.format;
    let mut outputs = part.outputs.iter();
    let found = outputs.find_map(|output| {
        Some((
            output,
            output
                .components
                .iter()
                .position(|&it| it == component.index)?,
        ))
    });
    let Some((output, channel)) = found else {
        return Samples::default();
    };
    let start = (output.start + (channel * format.sample_bytes()) as u64) as u32;
    let (stride, pixel_bytes) = (output.stride() as u32, output.pixel_bytes as u32);
    let least = i32::MIN >> (32 - format.depth);
    Samples {
        origin: offset(start, output.samples, origin(window), pixel_bytes, stride),
        stride,
        pixel_bytes,
        sample_bytes: format.sample_bytes() as u32,
        least,
        shift: if format.signed {
            0
        } else {
            least.wrapping_neg()
        },
    }
}

struct Planner<'p, 'a> {
    part: &'p mut Part<'a>,
    wavelet: Wavelet,
    arithmetic: Arithmetic,
}

impl Planner<'_, '_> {
    /// The level that makes `window` of a resolution that covers `rect`, as yet with no components.
    fn task(&self, rect: Rect, window: Rect, depth: u8, joined: bool) -> LevelTask {
        let support = self.wavelet.support(window);
        let [low, high] =
            [Orientation::LL, Orientation::HH].map(|it| support.intersect(rect.band(it)));
        let columns = axis(
            rect.columns(),
            window.columns(),
            low.columns(),
            high.columns(),
        );
        let rows = axis(rect.rows(), window.rows(), low.rows(), high.rows());
        let across = (columns.end as u32).div_ceil(2 * (LANES - 2 * self.wavelet.reach()));
        let strips = Strips {
            across,
            product: product::BAND,
        };
        LevelTask {
            depth,
            kernel: Kernel::Synthesis(self.arithmetic, joined),
            size: (across, (rows.end as u32).div_ceil(2)),
            record: Level {
                strips,
                columns,
                rows,
                ..Level::default()
            },
        }
    }

    /// The four sub-bands of such a level, given all up to its own. Adds the levels that make its LL.
    fn inputs(&mut self, bands: &[Area], rect: Rect, window: Rect, depth: u8) -> [Grid; 4] {
        let (lower, [hl, lh, hh]) = bands.split_last_chunk().expect("it has a level");
        let low_rect = rect.band(Orientation::LL);
        let low_window = self.wavelet.support(window).intersect(low_rect);
        let ll = match lower {
            _ if low_window.is_empty() => Area::default(),
            [only] => *only,
            _ => {
                let area = Area::new(self.part, low_window, self.arithmetic == Arithmetic::Long);
                let mut task = self.task(low_rect, low_window, depth + 1, false);
                task.record.components[0].bands =
                    self.inputs(lower, low_rect, low_window, depth + 1);
                task.record.components[0].whole = area.grid(origin(low_window));
                self.part.levels.push(task);
                area
            }
        };
        [&ll, hl, lh, hh].map(|area| area.grid((window.x0 / 2, window.y0 / 2)))
    }
}

fn axis(extent: Range<u32>, wanted: Range<u32>, low: Range<u32>, high: Range<u32>) -> Axis {
    let origin = i64::from(wanted.start & !1);
    // An edge that no filter reaches may as well be near.
    let place =
        |at: u32| (i64::from(at) - origin).clamp(-16, i64::from(wanted.end) - origin + 16) as i32;
    let half = |at: u32| (i64::from(at) - origin / 2) as i32;
    Axis {
        start: place(wanted.start),
        end: place(wanted.end),
        edge_start: place(extent.start),
        edge_end: place(extent.end),
        low_start: half(low.start),
        low_end: half(low.end),
        high_start: half(high.start),
        high_end: half(high.end),
    }
}

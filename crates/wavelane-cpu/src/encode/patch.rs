//! One wavelet level of a rectangle, small enough for its sub-bands to stay in cache.
//!
//! A patch reads a few samples beyond its edges, and takes nothing else from its neighbours.

use std::ops::Range;

use fearless_simd::prelude::*;
use fearless_simd_macros::simd;
use wavelane_codestream::{Band, Orientation, Rect, Result, Tile};
use wavelane_math::{Isa, dispatch};

use super::{
    picture::{Channel, Unpacker, Window},
    wavelet::{Sample, across, decorrelate, down},
};
use crate::memory::Buffer;

/// The samples in the widest vector of the narrowest type.
pub const LANES: usize = 32;

/// One code-block's coefficients.
#[derive(Clone, Copy)]
pub struct Block<'a, T> {
    /// Its place among the image's blocks.
    pub index: usize,
    /// Its sub-band's place among those of a tile.
    pub band: usize,
    pub orientation: Orientation,
    /// From its first on. At least [`LANES`] more follow its last.
    pub samples: &'a [T],
    pub stride: usize,
    pub width: usize,
    pub height: usize,
}

impl<'a, T> Block<'a, T> {
    /// A row, and whatever follows it up to `length` samples.
    #[inline(always)]
    pub fn row(&self, y: usize, length: usize) -> &'a [T] {
        &self.samples[y * self.stride..][..length]
    }
}

/// Where a level's samples come from.
pub enum Rows<'a, T> {
    /// The picture, with the patch's channels.
    Picture(&'a Window<'a>, &'a [Channel]),
    /// The LL sub-band of the level above, from a row on. Each row has its components in turn.
    Level(Vec<&'a [T]>, u32),
}

/// A piece of work.
pub struct Patch<'a, T> {
    pub tile: &'a Tile,
    /// The index of each sub-band's first block.
    pub first_blocks: &'a [usize],
    /// One component, or the three of a component transform.
    pub components: Range<usize>,
    /// The resolution level. The lowest is not split, but coded as it is.
    pub resolution: usize,
    /// That level's samples.
    pub rect: Rect,
    pub rows: Rows<'a, T>,
    /// The columns and rows to make, in each sub-band that has them.
    pub area: Rect,
    /// Where LL's go, with the components taking turns by the row.
    pub low: Vec<&'a mut [T]>,
}

/// One thread's working memory.
#[derive(Default)]
pub struct Scratch {
    lines: Buffer,
    bands: Buffer,
    unpacker: Unpacker,
}

/// The samples of a level, within `extent`, from which a span of its sub-bands is made.
pub fn support<T: Sample>(span: Range<u32>, extent: Range<u32>) -> Range<u32> {
    let reach = 2 * T::PAIRS as u32;
    let end = span.end.saturating_mul(2).saturating_add(reach - 1);
    (span.start.saturating_mul(2).saturating_sub(reach)).max(extent.start)..end.min(extent.end)
}

/// The sample that stands for `place` when `extent` is mirrored about its ends (F.3.7).
#[inline]
fn mirror(place: i64, extent: &Range<u32>, support: &Range<u32>) -> u32 {
    let (start, last) = (i64::from(extent.start), i64::from(extent.end - 1));
    if (start..=last).contains(&place) {
        return place as u32;
    }
    let period = (2 * (last - start)).max(1);
    let distance = (place - start).rem_euclid(period);
    let sample = (start + distance.min(period - distance)) as u32;
    // A sample from beyond the support could only affect outputs that do not exist.
    sample.clamp(support.start, support.end - 1)
}

/// Whether there is only one sample, at an odd place. F.4.8 doubles it, and so does lifting if its
/// even neighbours are its negative.
fn is_lone(extent: Range<u32>) -> bool {
    extent.len() == 1 && extent.start % 2 == 1
}

impl<T: Sample> Patch<'_, T> {
    /// Makes the sub-bands, and shows each of their blocks to `visit`.
    pub fn run(
        mut self,
        isa: Isa,
        scratch: &mut Scratch,
        visit: &mut dyn FnMut(&Block<T>) -> Result<()>,
    ) -> Result<()> {
        let area = self.area;
        let pitch = (area.width() as usize).next_multiple_of(LANES) + LANES;
        let size = pitch * area.height() as usize;
        let count = Orientation::of_resolution(self.resolution as u8).len();
        (scratch.bands).reserve::<T>(self.components.len() * count * size)?;
        // For each component two lines and four of history; then eight half lines.
        (scratch.lines).reserve::<T>((6 * self.components.len() + 4) * 2 * pitch)?;
        match self.resolution {
            0 => dispatch!(isa, simd => copy(simd, isa, &self, scratch, pitch)),
            _ => dispatch!(isa, simd => split(simd, isa, &mut self, scratch, pitch)),
        }?;

        let components = &self.tile.components[self.components.clone()];
        let bands = components.iter().flat_map(|component| {
            let first = component.bands.start + (3 * self.resolution).saturating_sub(2);
            first..first + count
        });
        for (band, samples) in bands.zip(scratch.bands.get::<T>().chunks(size)) {
            let &Band {
                rect,
                block_size,
                orientation,
                ..
            } = &self.tile.bands[band];
            let cells = rect.intersect(area).cells(block_size);
            for (x, y) in (cells.rows()).flat_map(|y| cells.columns().map(move |x| (x, y))) {
                let block = rect.cell(block_size, x, y);
                let start = (block.y0 - area.y0) as usize * pitch + (block.x0 - area.x0) as usize;
                visit(&Block {
                    index: self.first_blocks[band] + rect.cells(block_size).index_of(x, y),
                    band,
                    orientation,
                    samples: &samples[start..],
                    stride: pitch,
                    width: block.width() as usize,
                    height: block.height() as usize,
                })?;
            }
        }
        Ok(())
    }

    /// Puts `columns` of a row of each component into lines that are `pitch` apart, from `lead` on.
    #[inline(always)]
    fn fetch<S: Simd>(
        &self,
        token: (S, Isa),
        unpacker: &mut Unpacker,
        (columns, y): (Range<u32>, u32),
        lines: &mut [T],
        (pitch, lead): (usize, usize),
    ) -> Result<()> {
        let (count, length) = (self.components.len(), columns.len());
        match self.rows {
            Rows::Level(ref rows, first) => {
                let width = self.rect.width() as usize;
                let row = &rows[(y - first) as usize][(columns.start - self.rect.x0) as usize..];
                for index in 0..count {
                    lines[index * pitch + lead..][..length]
                        .copy_from_slice(&row[index * width..][..length]);
                }
            }
            Rows::Picture(window, channels) => {
                let columns = columns.start as usize..columns.end as usize;
                for (index, channel) in channels.iter().enumerate() {
                    let row = window.row(channel.plane, y);
                    let out = &mut lines[index * pitch + lead..][..length];
                    let after = channels[..index].last();
                    unpacker
                        .unpack(token, row, channel, after, columns.clone(), out)
                        .map_err(|x| {
                            channel.out_of_range(self.components.start + index, row, x, y)
                        })?;
                }
                if count == 3 {
                    let length = (lead + length).next_multiple_of(T::Vector::<S>::LEN);
                    let (red, others) = lines.split_at_mut(pitch);
                    let (green, blue) = others.split_at_mut(pitch);
                    decorrelate(token.0, &mut red[..length], green, blue);
                }
            }
        }
        Ok(())
    }
}

/// The lowest resolution level is its own sub-band.
#[inline(never)]
#[simd]
fn copy<S: Simd, T: Sample>(
    simd: S,
    isa: Isa,
    patch: &Patch<T>,
    scratch: &mut Scratch,
    pitch: usize,
) -> Result<()> {
    let (area, unpacker) = (patch.area, &mut scratch.unpacker);
    let size = pitch * area.height() as usize;
    for (index, y) in area.rows().enumerate() {
        let lines = &mut scratch.bands.get_mut()[index * pitch..];
        patch.fetch((simd, isa), unpacker, (area.columns(), y), lines, (size, 0))?;
    }
    Ok(())
}

/// F.4.2: down, and then across.
#[inline(never)]
#[simd]
fn split<S: Simd, T: Sample>(
    simd: S,
    isa: Isa,
    patch: &mut Patch<T>,
    scratch: &mut Scratch,
    pitch: usize,
) -> Result<()> {
    let (area, rect, count) = (patch.area, patch.rect, patch.components.len());
    let (lanes, pairs, line) = (T::Vector::<S>::LEN, T::PAIRS as i64, 2 * pitch);
    let columns = support::<T>(area.columns(), rect.columns());
    let rows = support::<T>(area.rows(), rect.rows());
    let width = area.width() as usize;
    // The outputs, and the inputs of each parity, in whole vectors.
    let outputs = width.next_multiple_of(lanes);
    let inputs = (width + 2 * T::PAIRS).next_multiple_of(lanes);

    let left = 2 * (i64::from(area.x0) - pairs);
    let lead = (i64::from(columns.start) - left) as usize;
    let mut copies = Vec::new();
    for to in (0..lead).chain(lead + columns.len()..2 * (width + 2 * T::PAIRS) - 1) {
        let from = mirror(left + to as i64, &rect.columns(), &columns);
        copies.push((to, (i64::from(from) - left) as usize));
    }
    let ll = rect.band(Orientation::LL).intersect(area);
    let mut low = std::mem::take(&mut patch.low).into_iter();

    let (fetched, rest) = scratch.lines.get_mut::<T>().split_at_mut(2 * count * line);
    let (history, rest) = rest.split_at_mut(4 * count * line);
    let mut halves = rest.chunks_exact_mut(pitch);
    let [low_even, low_odd, high_even, high_odd, a, b, c, d] =
        [(); 8].map(|()| halves.next().unwrap_or_default());
    let size = pitch * area.height() as usize;
    let first_step = i64::from(area.y0) - pairs;
    for step in first_step..i64::from(area.y1) + pairs {
        for (parity, lines) in fetched.chunks_exact_mut(count * line).enumerate() {
            if (step, parity) == (first_step, 0) {
                continue;
            }
            let y = mirror(2 * step - 1 + parity as i64, &rect.rows(), &rows);
            let (unpacker, place) = (&mut scratch.unpacker, (columns.clone(), y));
            patch.fetch((simd, isa), unpacker, place, lines, (line, lead))?;
            for line in lines.chunks_exact_mut(line) {
                if parity == 1 && is_lone(rect.rows()) {
                    let samples = &mut line[lead..][..columns.len()];
                    samples.iter_mut().for_each(|sample| *sample = -*sample);
                }
                for &(to, from) in &copies {
                    line[to] = line[from];
                }
            }
        }
        let y = step - pairs;
        for index in 0..count {
            let row = |parity: usize| &fetched[(parity * count + index) * line..][..2 * inputs];
            let history = &mut history[4 * index * line..][..4 * line];
            let halves = [&mut *low_even, low_odd, high_even, high_odd];
            down::<S, T>(simd, [row(0), row(1)], history, halves);
            let Ok(row) = usize::try_from(y - i64::from(area.y0)) else {
                continue;
            };
            if is_lone(rect.columns()) {
                low_even[..inputs].fill(-low_odd[0]);
                high_even[..inputs].fill(-high_odd[0]);
            }
            let (mut low_row, mut high_row) = ([&*low_even, low_odd], [&*high_even, high_odd]);
            if T::PAIRS == 2 {
                let length = (width + 2).next_multiple_of(lanes);
                across::<S, T>(simd, 0, low_row, [&mut a[..length], b]);
                across::<S, T>(simd, 0, high_row, [&mut c[..length], d]);
                (low_row, high_row) = ([&*a, b], [&*c, d]);
            }
            let bands = &mut scratch.bands.get_mut::<T>()[3 * index * size + row * pitch..];
            let (hl, bands) = bands.split_at_mut(size);
            let (lh, hh) = bands.split_at_mut(size);
            across::<S, T>(simd, T::PAIRS - 1, high_row, [&mut lh[..outputs], hh]);
            let has_low = ll.rows().contains(&(y as u32));
            let out = has_low.then(|| low.next()).flatten().unwrap_or_default();
            // This component's fetched lines are spent, so one takes an LL row of ragged length.
            let (spent, is_whole) = (
                &mut fetched[index * line..][..outputs],
                out.len() == outputs,
            );
            let target = if is_whole { &mut *out } else { &mut *spent };
            across::<S, T>(simd, T::PAIRS - 1, low_row, [target, hl]);
            if !is_whole {
                out.copy_from_slice(&spent[(ll.x0 - area.x0) as usize..][..out.len()]);
            }
        }
    }
    Ok(())
}

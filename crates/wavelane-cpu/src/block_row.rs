//! The coefficients of one row of a sub-band's blocks, side by side as the wavelet reads them.

use std::{mem::take, ops::Range};

use bytemuck::Pod;
use wavelane_codestream::{Band, Rect, Result, Tile};

use crate::{
    block::Coefficients,
    memory::{Buffer, Pool},
    wavelet::mirrored,
};

/// Rows start and end at multiples of this many columns, so that kernels can read whole vectors.
pub const ALIGNMENT: usize = 32;

/// A row of blocks of which at least one is coded. The coefficients stay integers.
pub struct BlockRow {
    /// A unit for each even column and then for each odd one, and after those the rows of samples.
    memory: Buffer,
    /// The samples of its blocks, and the column at which rows start.
    pub area: Rect,
    left: usize,
    /// The distance between rows, in samples.
    pub stride: usize,
    /// Whether the samples are `i32` rather than `i16`.
    pub wide: bool,
    /// No sample's magnitude has more bits than this.
    pub bits: u8,
    /// Long runs of columns with no coded block, in whole [`ALIGNMENT`]s and from left to right.
    gaps: Vec<Range<usize>>,
    /// What was wrong with its blocks.
    pub damage: Vec<&'static str>,
}

impl BlockRow {
    /// The distance between the rows that hold some columns.
    pub fn stride_for(band: &Band, columns: Range<u32>) -> usize {
        // The 5/3 wavelet reads a column more on either side.
        let mirrored = if band.step.is_none() { 2 } else { 0 };
        let left = columns.start as usize / ALIGNMENT * ALIGNMENT;
        let width = (columns.end as usize - left + mirrored).next_multiple_of(ALIGNMENT);
        // Rows a multiple of 1 KiB apart would fall in the same few sets of the cache.
        width
            + if width.is_multiple_of(512) {
                ALIGNMENT
            } else {
                0
            }
    }

    /// Room for a row of a sub-band's grid, which its blocks are still to write.
    pub fn new(band: &Band, row: u32, pool: &Pool) -> Result<Self> {
        let area = band.row_of_blocks(row);
        let stride = Self::stride_for(band, area.columns());
        // A short row at the top or bottom then takes a buffer that the others have used.
        let height = band.rect.height().min(1 << band.block_size.y) as usize;
        Ok(Self {
            memory: pool.take::<i16>((2 + height) * stride + ALIGNMENT)?,
            left: area.x0 as usize / ALIGNMENT * ALIGNMENT,
            area,
            stride,
            wide: false,
            bits: 0,
            gaps: Vec::new(),
            damage: Vec::new(),
        })
    }

    pub fn into_memory(self) -> Buffer {
        self.memory
    }

    /// Keeps only the rows from `y` on, if they are few, so that the next row of blocks can have
    /// its memory.
    pub fn trim(&mut self, band: &Band, y: u32, pool: &Pool) {
        let left = self.area.y1.saturating_sub(y);
        if left == 0 || left > self.area.height() / 4 {
            return;
        }
        // In words: the units, a row, and the mirrored sample that comes before a row.
        let (units, row) = (2 * self.stride, self.stride << u8::from(self.wide));
        let before = if band.step.is_none() { 2 } else { 0 };
        let (start, length) = (
            units + (y - self.area.y0) as usize * row,
            left as usize * row,
        );
        let Ok(mut memory) = pool.take::<i16>(units + length + 2 * ALIGNMENT) else {
            return;
        };
        let (from, to) = (self.memory.get::<i16>(), memory.get_mut::<i16>());
        to[..units].copy_from_slice(&from[..units]);
        to[units - before..units + length].copy_from_slice(&from[start - before..start + length]);
        pool.put([std::mem::replace(&mut self.memory, memory)]);
        self.area.y0 = y;
    }

    /// Shares out its rows among blocks, which go from left to right: all of one's, then the next's.
    pub fn lend<'a>(
        &'a mut self,
        blocks: impl Iterator<Item = Range<u32>>,
        rows: &mut Vec<&'a mut [i16]>,
    ) {
        let samples = &mut self.memory.get_mut()[2 * self.stride..]
            [..self.area.height() as usize * self.stride];
        let mut rests: Vec<_> = samples.chunks_exact_mut(self.stride).collect();
        let mut x = self.left;
        for columns in blocks {
            let (skipped, end) = (columns.start as usize - x, columns.end as usize - x);
            rows.extend(rests.iter_mut().map(|rest| {
                let own;
                (own, *rest) = take(rest).split_at_mut(end);
                &mut own[skipped..]
            }));
            if rests.len() % 2 == 1 {
                rows.push(&mut []);
            }
            x = columns.end as usize;
        }
    }

    /// Completes it, once its coded blocks are decoded. Each comes with its columns.
    pub fn finish(
        &mut self,
        tile: &Tile,
        band: usize,
        blocks: &mut [(Range<u32>, Coefficients)],
        pool: &Pool,
    ) -> Result<()> {
        let step = tile.bands[band]
            .step
            .map(|_| tile.bands[band].scaled_step(tile.finer_levels(band)));
        let (left, stride, height) = (self.left, self.stride, self.area.height() as usize);
        let (units, samples) = self.memory.get_mut::<i16>().split_at_mut(2 * stride);
        let (even, odd) = bytemuck::cast_slice_mut::<_, f32>(units).split_at_mut(stride / 2);
        let mut set_unit = |Range { start, end }: Range<usize>, unit: f32| {
            even[start.div_ceil(2)..end.div_ceil(2)].fill(unit);
            odd[start / 2..end / 2].fill(unit);
        };
        let place =
            |columns: &Range<u32>| columns.start as usize - left..columns.end as usize - left;
        // Where no block is coded, a unit of zero spares clearing the samples.
        if step.is_some() {
            set_unit(0..stride, 0.0);
        }
        let mut end = 0;
        let mut clear = |gap: Range<usize>| {
            if step.is_none() && !gap.is_empty() {
                let rows = samples.chunks_exact_mut(stride).take(height);
                rows.for_each(|row| row[gap.clone()].fill(0));
            } else if gap.len() >= Self::SHORTEST_GAP {
                let end = gap.end / ALIGNMENT * ALIGNMENT;
                self.gaps
                    .push(left + gap.start.next_multiple_of(ALIGNMENT)..left + end);
            }
        };
        let grid = self.area.columns();
        for (columns, block) in &*blocks {
            clear(end.max(place(&grid).start)..place(columns).start);
            end = place(columns).end;
            if let Some(step) = step {
                set_unit(place(columns), step * block.unit / Self::RAISED);
            }
            self.bits = self.bits.max(block.bits);
            self.damage.extend(block.damage);
        }
        clear(end..place(&grid).end);
        if blocks.iter().any(|(_, block)| block.wide) {
            self.widen(blocks, pool)?;
        }
        match step {
            None if self.wide => self.mirror::<i32>(tile, band),
            None => self.mirror::<i16>(tile, band),
            Some(_) => {}
        }
        Ok(())
    }

    /// Extends each row by a column on either side (T.800 F.3.7).
    fn mirror<T: Pod>(&mut self, tile: &Tile, band: usize) {
        let Some(extent) = tile.resolution_columns(band) else {
            return;
        };
        let (area, (high, _)) = (self.area, tile.bands[band].orientation.is_high());
        for x in [i64::from(area.x0) - 1, area.x1.into()] {
            let source = mirrored(extent.clone(), x, high, area.columns());
            let (to, from) = (
                self.index::<T>(x, area.y0),
                self.index::<T>(source.into(), area.y0),
            );
            let samples = self.memory.get_mut::<T>();
            for row in (0..area.height() as usize).map(|row| row * self.stride) {
                samples[row + to] = samples[row + from];
            }
        }
    }

    /// Takes in the blocks that did not fit in words.
    fn widen(&mut self, blocks: &mut [(Range<u32>, Coefficients)], pool: &Pool) -> Result<()> {
        let (stride, count) = (self.stride, self.area.height() as usize * self.stride);
        let mut memory = pool.take::<i32>(stride + count)?;
        let (units, samples) = memory.get_mut::<i32>().split_at_mut(stride);
        units.copy_from_slice(&self.memory.get()[..stride]);
        let words = &self.memory.get::<i16>()[2 * stride..][..count];
        samples
            .iter_mut()
            .zip(words)
            .for_each(|(sample, &word)| *sample = word.into());
        for (columns, block) in blocks.iter_mut().filter(|(_, block)| block.wide) {
            let (start, width) = (columns.start as usize - self.left, columns.len());
            let rows = block.samples.get::<i32>().chunks(block.stride);
            for (row, from) in samples[..count].chunks_exact_mut(stride).zip(rows) {
                row[start..][..width].copy_from_slice(&from[..width]);
            }
            pool.put([take(&mut block.samples)]);
        }
        pool.put([std::mem::replace(&mut self.memory, memory)]);
        self.wide = true;
        Ok(())
    }

    /// Skipping fewer columns than this costs more than it saves.
    const SHORTEST_GAP: usize = 2 * ALIGNMENT;

    /// Whether column `x` may be coded, and where that changes, or `end` if it is sooner.
    #[inline(always)]
    pub fn run(&self, x: usize, end: usize) -> (bool, usize) {
        match self.gaps.get(self.gaps.partition_point(|gap| gap.end <= x)) {
            Some(gap) if gap.start <= x => (false, gap.end.min(end)),
            Some(gap) => (true, gap.start.min(end)),
            None => (true, end),
        }
    }

    /// A word in the upper half of 32 bits is worth this many times its value.
    pub const RAISED: f32 = 65536.0;

    /// With the irreversible wavelet: the worth of a [raised](Self::RAISED) word in each even column
    /// from `x`, which must be even, and in each odd one.
    #[inline(always)]
    pub fn units(&self, x: usize) -> [&[f32]; 2] {
        let units = &self.memory.get()[(x - self.left) / 2..];
        [units, &units[self.stride / 2..]]
    }

    /// Its samples from a column of a row on, and a vector more. `T` must suit [`Self::wide`].
    #[inline(always)]
    pub fn samples<T: Pod>(&self, x: i64, y: u32) -> &[T] {
        &self.memory.get()[self.index::<T>(x, y)..]
    }

    #[inline(always)]
    fn index<T>(&self, x: i64, y: u32) -> usize {
        let rows = (y - self.area.y0) as usize + size_of::<f32>() / size_of::<T>();
        ((rows * self.stride) as i64 + x - self.left as i64) as usize
    }
}

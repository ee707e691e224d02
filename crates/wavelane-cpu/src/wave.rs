//! Cuts jobs into waves: runs of rows whose blocks are many enough to keep lanes and threads full,
//! and few enough to stay in cache. A wave may span tiles and images.

use std::{
    collections::VecDeque,
    ops::Range,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
};

use rayon::prelude::*;
use wavelane_codestream::{Extents, Rect, Report, Result, Tile, check_memory};

use crate::{block_row::BlockRow, job::Order, wavelet::MOST_COLUMNS};

/// The samples of coded blocks in a wave, for each thread.
const WAVE_SAMPLES: u64 = 4 << 20;

/// HT blocks count this many times: they gain less from sorting, and more from staying in cache.
const HT_WEIGHT: u64 = 3;

/// A wave grows by this many rows at a time: one row of the finest level's usual blocks.
const STEP_ROWS: u32 = 128;

/// About what a synthesis needs for each of its levels, and for each of its columns.
const BYTES_PER_LEVEL: u64 = 12 << 10;
const BYTES_PER_COLUMN: u64 = 128;

/// A job, as all stages see it.
pub struct Work<'a> {
    pub order: Order<'a>,
    /// The components that its planes read, in rising order.
    pub components: Vec<u16>,
    /// The columns and rows of the tiles that it touches.
    pub tiles: Rect,
    /// Set once it has failed, so that no more of it is planned.
    pub abandoned: AtomicBool,
}

impl<'a> Work<'a> {
    pub fn new(order: Order<'a>) -> Self {
        let components = order.components();
        let tiles =
            order
                .codestream
                .tiles_under(order.request.area, order.request.reduce, &components);
        Self {
            order,
            components,
            tiles,
            abandoned: AtomicBool::new(false),
        }
    }

    /// The samples of each of a tile's sub-bands that some rows of the request's area need.
    pub fn samples_under(
        &self,
        tile: &Tile,
        rows: Range<u32>,
    ) -> impl Iterator<Item = (usize, Rect)> {
        let Order {
            codestream,
            request,
            ..
        } = &self.order;
        let area = Rect::new(request.area.columns(), rows);
        tile.components.iter().flat_map(move |component| {
            component.windows(codestream.header().samples_under(
                component.index,
                area,
                request.reduce,
            ))
        })
    }

    /// The rows of tiles that some rows of the request's area need.
    pub fn tile_rows(&self, rows: Range<u32>) -> Range<u32> {
        let Order {
            codestream,
            request,
            ..
        } = &self.order;
        codestream
            .tiles_under(
                Rect::new(request.area.columns(), rows),
                request.reduce,
                &self.components,
            )
            .rows()
    }

    /// Roughly the least memory that it can be decoded in: two rows of blocks of every sub-band,
    /// which is six blocks' height of samples, and the lines of every level under a patch.
    fn least_memory(&self) -> u64 {
        let (header, area) = (self.order.codestream.header(), self.order.request.area);
        let bytes = self.components.iter().map(|&index| {
            let format = header.components[usize::from(index)];
            let samples = area.subsample(format.dx, format.dy);
            let rows = samples
                .height()
                .min(6 << header.component_style(index).block_size.y)
                .max(16);
            let levels = header
                .component_style(index)
                .levels
                .saturating_sub(self.order.request.reduce);
            let lines = (u64::from(levels) + 1) * BYTES_PER_LEVEL
                + u64::from(samples.width().min(MOST_COLUMNS)) * BYTES_PER_COLUMN;
            u64::from(samples.width()) * u64::from(rows) * format.sample_bytes().min(2) as u64 * 2
                + lines
        });
        bytes.fold(0, u64::saturating_add)
    }
}

/// A row of blocks to decode.
pub struct RowTask {
    /// An index into its slice's tiles.
    pub tile: u32,
    pub band: usize,
    /// Its row in the sub-band's grid, and the number of its blocks that are coded.
    pub row: u32,
    pub coded: usize,
}

/// One job's share of a wave.
#[derive(Default)]
pub struct Slice {
    pub job: usize,
    /// The rows that can be made once its blocks are decoded.
    pub rows: Range<u32>,
    /// Whole rows of the job's tiles, from `first_tile_row` on.
    pub tiles: Vec<Arc<Tile>>,
    pub first_tile_row: u32,
    pub tasks: Vec<RowTask>,
    pub extents: Extents,
    /// What its tasks gave, once they are decoded.
    pub decoded: Vec<BlockRow>,
    /// If it is the job's last: how planning ended.
    pub end: Option<Result<Report>>,
}

/// How far a job has been planned.
struct Progress {
    row: u32,
    /// Whole rows of tiles, each tile with the next row of blocks of each of its sub-bands.
    tiles: VecDeque<(Arc<Tile>, Vec<u32>)>,
    tile_rows: Range<u32>,
    report: Report,
}

/// Gives the waves of some jobs.
pub struct Planner<'w, 'a> {
    works: &'w [Work<'a>],
    threads: usize,
    job: usize,
    progress: Option<Progress>,
}

impl<'w, 'a> Planner<'w, 'a> {
    pub fn new(works: &'w [Work<'a>], threads: usize) -> Self {
        Self {
            works,
            threads,
            job: 0,
            progress: None,
        }
    }

    /// The next wave, which is empty when there are no more.
    pub fn next(&mut self) -> Vec<Slice> {
        let mut wave = Vec::new();
        let mut room = WAVE_SAMPLES * self.threads as u64;
        while let Some(work) = self.works.get(self.job).filter(|_| room > 0) {
            let mut slice = Slice {
                job: self.job,
                ..Slice::default()
            };
            let planned = self.fill(work, &mut slice, &mut room);
            let chunks = slice.tasks.iter().flat_map(|task| {
                let tile = &slice.tiles[task.tile as usize];
                let blocks = tile.row_of_blocks(task.band, task.row).iter();
                blocks
                    .filter(|block| block.passes > 0)
                    .flat_map(|&block| tile.chunks(block))
                    .map(|chunk| chunk.range())
            });
            let loaded = slice.extents.load(work.order.codestream.source(), chunks);
            if loaded.is_err() {
                slice = Slice {
                    job: self.job,
                    ..Slice::default()
                };
            }
            let finished = slice.rows.end == work.order.request.area.y1
                || work.abandoned.load(Ordering::Relaxed);
            let outcome = planned.and(loaded);
            if finished || outcome.is_err() {
                let report = self
                    .progress
                    .take()
                    .map(|progress| progress.report)
                    .unwrap_or_default();
                slice.end = Some(outcome.map(|()| report));
                self.job += 1;
            }
            wave.push(slice);
        }
        wave
    }

    /// Adds rows to a slice until the job ends or there is no `room` for more samples.
    fn fill(&mut self, work: &Work, slice: &mut Slice, room: &mut u64) -> Result<()> {
        let Order {
            codestream,
            request,
            ..
        } = &work.order;
        let area = request.area;
        let least = work.least_memory();
        if self.progress.is_none() {
            check_memory(least, request.memory_limit)?;
            codestream.check(request, &work.components)?;
        }
        // Three waves can be under way, at up to four bytes a sample.
        *room = (*room).min((request.memory_limit - least) / 12 + 1);
        let progress = self.progress.get_or_insert_with(|| Progress {
            row: area.y0,
            tiles: VecDeque::new(),
            tile_rows: work.tiles.y0..work.tiles.y0,
            report: Report::default(),
        });
        slice.rows = progress.row..progress.row;
        let columns = work.tiles.width() as usize;
        while progress.tile_rows.start
            < work
                .tile_rows(progress.row..area.y1)
                .start
                .min(progress.tile_rows.end)
        {
            progress.tiles.drain(..columns);
            progress.tile_rows.start += 1;
        }
        slice.first_tile_row = progress.tile_rows.start;
        slice
            .tiles
            .extend(progress.tiles.iter().map(|(tile, _)| tile.clone()));

        while *room > 0 && progress.row < area.y1 && !work.abandoned.load(Ordering::Relaxed) {
            let rows = progress.row..step_end(work, progress.row);
            let tile_rows = work.tile_rows(rows.clone());
            let places = (progress.tile_rows.end..tile_rows.end)
                .flat_map(|y| work.tiles.columns().map(move |x| (x, y)));
            let places: Vec<_> = places.collect();
            let plan = |&place: &(u32, u32)| codestream.plan(place, request, &work.components);
            let mut memory = least;
            // A few at a time, so that the limit stops tiles whose plans are huge.
            for places in places.chunks(4 * self.threads) {
                let plans: Vec<_> = if self.threads > 1 && places.len() > 1 {
                    places.par_iter().map(plan).collect()
                } else {
                    places.iter().map(plan).collect()
                };
                for planned in plans {
                    let (tile, report) = planned?;
                    memory += tile.memory();
                    check_memory(memory, request.memory_limit)?;
                    *room = room.saturating_sub(tile.memory() / 2);
                    progress.report.merge(&report);
                    let next_rows = tile.bands.iter().map(|band| band.grid.y0).collect();
                    slice.tiles.push(Arc::new(tile));
                    progress
                        .tiles
                        .push_back((slice.tiles[slice.tiles.len() - 1].clone(), next_rows));
                }
            }
            progress.tile_rows.end = progress.tile_rows.end.max(tile_rows.end);

            let skipped = tile_rows.start.saturating_sub(slice.first_tile_row) as usize * columns;
            let (first_new, mut samples) = (slice.tasks.len(), 0);
            for (index, (tile, next_rows)) in progress.tiles.iter_mut().enumerate().skip(skipped) {
                for (band, window) in work.samples_under(tile, rows.clone()) {
                    let cells = window.cells(tile.bands[band].block_size);
                    let new_rows = next_rows[band]..cells.y1.max(next_rows[band]);
                    next_rows[band] = new_rows.end;
                    let (listed, weight) = list_rows(tile, index, band, new_rows, &mut slice.tasks);
                    samples += listed;
                    *room = room.saturating_sub(weight);
                }
            }
            check_memory(2 * samples, request.memory_limit)
                .inspect_err(|_| slice.tasks.truncate(first_new))?;
            // Rows without coded blocks count a little too, so that progress is seen.
            let pixels = u64::from(area.width()) * u64::from(rows.end - rows.start);
            *room = room.saturating_sub(pixels / 16);
            progress.row = rows.end;
            slice.rows.end = rows.end;
        }
        Ok(())
    }
}

/// Where the step that starts at a row ends: with a row of tiles, or just where the finest level
/// would need another row of blocks.
fn step_end(work: &Work, row: u32) -> u32 {
    const OVERLAP: u32 = 4;
    let Order {
        codestream,
        request,
        ..
    } = &work.order;
    let mut end = request.area.y1;
    if let Some(tile_row) = work.tile_rows(row..row + 1).last() {
        let tile_end = codestream
            .header()
            .tile_rect(0, tile_row)
            .reduce(request.reduce)
            .y1;
        end = if tile_end > row {
            end.min(tile_end)
        } else {
            end
        };
    }
    if end - row < STEP_ROWS * 3 / 2 {
        end
    } else {
        (row + OVERLAP + 1).next_multiple_of(STEP_ROWS) - OVERLAP
    }
}

/// Lists the rows of a sub-band's grid that have coded blocks, and gives the words of memory that
/// they need and their share of a wave.
fn list_rows(
    tile: &Tile,
    index: usize,
    band: usize,
    rows: Range<u32>,
    tasks: &mut Vec<RowTask>,
) -> (u64, u64) {
    let (mut words, mut weight) = (0, 0);
    for row in rows.filter(|_| tile.bands[band].first_block.is_some()) {
        let blocks = tile.row_of_blocks(band, row);
        let coded = blocks.iter().filter(|block| block.passes > 0).count();
        if coded == 0 {
            continue;
        }
        tasks.push(RowTask {
            tile: index as u32,
            band,
            row,
            coded,
        });
        let area = tile.bands[band].row_of_blocks(row);
        let height = u64::from(area.height());
        let samples = BlockRow::stride_for(&tile.bands[band], area.columns()) as u64 * (height + 2);
        // Each coded block has some bookkeeping, and more for each of its rows.
        let size = samples + coded as u64 * (96 + 8 * height);
        words += size;
        weight += if blocks.iter().any(|block| block.ht) {
            HT_WEIGHT * size
        } else {
            // Uncoded blocks take memory too, but do nothing to fill lanes.
            let area = u64::from(area.width().max(16)) * height;
            (size + area * coded as u64 / blocks.len() as u64) / 2
        };
    }
    (words, weight)
}

//! Turns decoded waves into rows of pixels, and delivers them.

use std::{ops::Range, sync::atomic::Ordering};

use wavelane_codestream::{Error, Rect, Report, Result, grow};

use crate::{
    block_row::BlockRow,
    job::{Destination, Order},
    memory::Pool,
    patch::{self, Patch},
    store::Store,
    wave::{Slice, Work},
    wavelet::MOST_COLUMNS,
    workers::Workers,
};

/// A patch this wide keeps the wavelet's lines in cache. One at an edge may be half as wide again.
const PATCH_WIDTH: u32 = MOST_COLUMNS / 3 * 2;

/// Each tile under a patch has lines of its own, so with small tiles it is narrower.
const TILES_IN_PATCH: u32 = 8;

/// Each patch repeats a few rows of its neighbours' work, so it should not be too low.
const PATCH_HEIGHTS: Range<u32> = 64..512;

/// The bytes of pixels that a sink gets at once, for each thread.
const STRIP_BYTES: usize = 3 << 20;

/// A job, as the last stage sees it.
pub struct Delivery<'a> {
    destination: Destination<'a>,
    store: Store,
    pub result: Option<Result<Report>>,
}

impl<'a> Delivery<'a> {
    pub fn new(destination: Destination<'a>) -> Self {
        Self {
            destination,
            store: Store::default(),
            result: None,
        }
    }

    /// Ends the job, unless it has already ended.
    pub fn end(&mut self, work: &Work, result: Result<Report>) {
        work.abandoned.store(true, Ordering::Relaxed);
        let blocks = std::mem::take(&mut self.store).report;
        self.result.get_or_insert(result.map(|mut report| {
            report.merge(&blocks);
            report
        }));
    }

    /// Makes and delivers a slice's rows. `strip` is memory for rows on their way to a sink.
    pub fn take(
        &mut self,
        work: &Work,
        mut slice: Slice,
        strip: &mut Vec<u8>,
        pool: &Pool,
        workers: &Workers,
    ) {
        if self.result.is_some() {
            return pool.put(slice.decoded.into_iter().map(BlockRow::into_memory));
        }
        let mut delivered = self.store.add(work, &mut slice);
        if !matches!(slice.end, Some(Err(_))) {
            delivered =
                delivered.and_then(|()| self.deliver(work, slice.rows.clone(), strip, workers));
        }
        match (delivered, slice.end) {
            (Err(error), _) | (_, Some(Err(error))) => self.end(work, Err(error)),
            (_, end) => {
                self.store.release(work, slice.rows.end, pool);
                end.into_iter().for_each(|report| self.end(work, report));
            }
        }
    }

    fn deliver(
        &mut self,
        work: &Work,
        rows: Range<u32>,
        strip: &mut Vec<u8>,
        workers: &Workers,
    ) -> Result<()> {
        let Order {
            request,
            planes,
            progress,
            ..
        } = &work.order;
        let whole = request.area;
        let most_rows = match self.destination {
            Destination::Buffers(_) => u32::MAX,
            Destination::Sink(_) => {
                let row_bytes: usize = planes.iter().map(|plane| plane.row_bytes(whole)).sum();
                let bytes =
                    (STRIP_BYTES * workers.threads).min((request.memory_limit / 4) as usize);
                (bytes / row_bytes.max(1)).max(16) as u32
            }
        };
        for rows in even_parts(rows, most_rows) {
            let area = Rect::new(whole.columns(), rows);
            let first_row =
                |index: usize| planes[index].pixels(area).y0 - planes[index].pixels(whole).y0;
            match &mut self.destination {
                Destination::Buffers(buffers) => {
                    let buffers = buffers
                        .iter_mut()
                        .enumerate()
                        .map(|(index, (bytes, stride))| {
                            (
                                bytes
                                    .get_mut(first_row(index) as usize * *stride..)
                                    .unwrap_or_default(),
                                *stride,
                            )
                        });
                    render(work, &self.store, area, buffers.collect(), workers)?;
                }
                Destination::Sink(sink) => {
                    let sizes = planes
                        .iter()
                        .map(|plane| plane.row_bytes(area) * plane.pixels(area).height() as usize);
                    grow(strip, sizes.clone().sum())?;
                    let mut rest = strip.as_mut_slice();
                    let buffers = sizes.zip(*planes).map(|(size, plane)| {
                        (
                            rest.split_off_mut(..size).expect("just grown"),
                            plane.row_bytes(area),
                        )
                    });
                    let mut buffers: Vec<_> = buffers.collect();
                    let lent = buffers
                        .iter_mut()
                        .map(|(bytes, stride)| (&mut **bytes, *stride));
                    render(work, &self.store, area, lent.collect(), workers)?;
                    for (index, (bytes, _)) in buffers
                        .iter()
                        .enumerate()
                        .filter(|(_, (bytes, _))| !bytes.is_empty())
                    {
                        sink(index, first_row(index), bytes)?;
                    }
                }
            }
            let done = f64::from(area.y1 - whole.y0) / f64::from(whole.height());
            if progress.is_some_and(|progress| progress(done).is_break()) {
                return Err(Error::Cancelled);
            }
        }
        Ok(())
    }
}

/// Cuts a range into the fewest equal parts that are no longer than `most`.
fn even_parts(range: Range<u32>, most: u32) -> impl Iterator<Item = Range<u32>> {
    let length = range.end.saturating_sub(range.start);
    let step = length.div_ceil(length.div_ceil(most).max(1)).max(1);
    range
        .clone()
        .step_by(step as usize)
        .map(move |start| start..range.end.min(start.saturating_add(step)))
}

/// Fills each plane's buffer, which starts at its first row in `area`, a patch at a time.
fn render(
    work: &Work,
    store: &Store,
    area: Rect,
    buffers: Vec<(&mut [u8], usize)>,
    workers: &Workers,
) -> Result<()> {
    let tile_width = work.order.request.area.width() / work.tiles.width().max(1);
    let width = tile_width
        .saturating_mul(TILES_IN_PATCH)
        .clamp(PATCH_WIDTH / 4, PATCH_WIDTH)
        .next_power_of_two();
    // Cuts at multiples of the width fall on the edges of the usual tiles and blocks.
    let cuts = (area.x0 / width + 1..area.x1.div_ceil(width)).map(|index| index * width);
    let cuts = cuts.filter(|cut| (cut - area.x0).min(area.x1 - cut) > width / 4);
    let edges: Vec<u32> = [area.x0].into_iter().chain(cuts).chain([area.x1]).collect();
    let columns = edges.len() - 1;
    let wanted_rows = (4 * (workers.threads - 1)).div_ceil(columns).max(1) as u32;
    let height = area
        .height()
        .div_ceil(wanted_rows)
        .clamp(PATCH_HEIGHTS.start, PATCH_HEIGHTS.end);

    let mut planes: Vec<_> = buffers
        .into_iter()
        .map(|(bytes, stride)| bytes.chunks_mut(stride.max(1)))
        .collect();
    let mut patches = Vec::new();
    for rows in even_parts(area.rows(), height) {
        let first = patches.len();
        patches.extend(edges.windows(2).map(|edge| Patch {
            area: Rect::new(edge[0]..edge[1], rows.clone()),
            rows: Vec::new(),
        }));
        for (plane, lines) in work.order.planes.iter().zip(&mut planes) {
            let count = plane.pixels(patches[first].area).height() as usize;
            let mut lines: Vec<_> = lines.take(count).collect();
            for patch in &mut patches[first..] {
                let bytes = plane.row_bytes(patch.area);
                let parts = lines
                    .iter_mut()
                    .map(|line| line.split_off_mut(..bytes).expect("sizes are checked"));
                patch.rows.push(parts.collect());
            }
        }
    }
    workers.for_each(patches, |scratch, patch| {
        patch::render(workers.isa, work, store, patch, &mut scratch.patch)
    })
}

//! A job on its way through an engine, a window of rows at a time.

use std::{mem::take, sync::Arc};

use rayon::prelude::*;
use wavelane_codestream::{
    Error, Rect, Report, Result, Tile, check_memory,
    job::{Destination, Order},
};

use crate::{
    GpuOrder,
    deliver::deliver,
    engine::{BYTES_PER_SAMPLE, MOST_WAVE_BYTES, QUEUES},
    part::Part,
    pixels::Programs,
};

pub enum Target<'a> {
    Host(Destination<'a>),
    /// Each plane's place in the caller's device buffer.
    Device(Vec<u64>),
}

/// A job, and how far it has come.
pub struct Work<'a> {
    pub job: GpuOrder<'a>,
    target: Target<'a>,
    components: Vec<u16>,
    /// The first row that is not planned yet, and the part before it if that is not sent yet.
    pub row: u32,
    pub ready: Option<Part<'a>>,
    /// The plans of the last part's tiles, in rising order.
    tiles: Vec<Arc<Tile>>,
    pub report: Report,
    pub end: Option<Result<()>>,
}

impl<'a> Work<'a> {
    pub fn new(job: GpuOrder<'a>, target: Target<'a>) -> Self {
        Self {
            components: job.order.components(),
            row: job.order.request.area.y0,
            job,
            target,
            ready: None,
            tiles: Vec::new(),
            report: Report::default(),
            end: None,
        }
    }

    pub fn downloads(&self) -> bool {
        matches!(self.target, Target::Host(_))
    }

    /// The host memory that a wave may need.
    pub fn host_bytes(&self) -> u64 {
        self.job.order.request.memory_limit / (QUEUES as u64 + 1)
    }

    fn row_samples(&self) -> u64 {
        u64::from(self.job.order.request.area.width()) * self.components.len() as u64
    }

    pub fn samples_left(&self) -> u64 {
        let row = self.ready.as_ref().map_or(self.row, |part| part.area.y0);
        self.row_samples()
            .saturating_mul((self.job.order.request.area.y1 - row).into())
    }

    /// Plans its next part, unless it has one or has ended.
    pub fn prepare(&mut self, job: usize, wave_bytes: u64, programs: &Programs) {
        if self.ready.is_none() && self.end.is_none() {
            match self.plan(job, wave_bytes, programs) {
                Ok(part) => (self.row, self.ready) = (part.area.y1, Some(part)),
                Err(error) => self.end = Some(Err(error)),
            }
        }
    }

    /// Plans as many rows as fit in a wave.
    fn plan(&mut self, job: usize, wave_bytes: u64, programs: &Programs) -> Result<Part<'a>> {
        let (whole, limit) = (
            self.job.order.request.area,
            self.job.order.request.memory_limit,
        );
        check_memory(self.row_samples(), limit)?;
        if self.row == whole.y0 {
            self.job
                .order
                .codestream
                .check(&self.job.order.request, &self.components)?;
        }
        let samples = (wave_bytes / BYTES_PER_SAMPLE).min(self.host_bytes() / 2);
        // The rows that share their chroma stay together.
        let least = 1 + u32::from(self.job.converter.is_some());
        let mut rows = (samples / self.row_samples().max(1)).min(1 << 31) as u32;
        loop {
            rows = rows.max(1).next_multiple_of(least).min(whole.y1 - self.row);
            let area = Rect::new(whole.columns(), self.row..self.row + rows);
            let tiles = self.tiles_under(area)?;
            let places = match &self.target {
                Target::Host(_) => None,
                Target::Device(places) => Some(&places[..]),
            };
            let mut part = Part::new(job, &self.job, area, tiles, places);
            let (device, host) = part.memory(self.downloads());
            let span = part.out_bytes().end - part.out_bytes().start;
            if device <= wave_bytes && host <= self.host_bytes() && span <= MOST_WAVE_BYTES {
                part.load(&self.job, programs)?;
                return Ok(part);
            }
            if rows <= least {
                check_memory(host * (QUEUES as u64 + 1), limit)?;
                let needed = device.max(span);
                return Err(Error::Device(format!(
                    "one row needs {needed} bytes of its memory at once; the budget allows {wave_bytes}"
                )));
            }
            rows = rows.div_ceil(2);
        }
    }

    /// The plans of the tiles that `area` needs. It keeps them for the next part.
    fn tiles_under(&mut self, area: Rect) -> Result<Vec<Arc<Tile>>> {
        let Order {
            codestream,
            request,
            ..
        } = &self.job.order;
        let places = codestream.tiles_under(area, request.reduce, &self.components);
        let number = |(x, y)| codestream.header().tiles().index_of(x, y);
        let places: Vec<_> = places
            .rows()
            .flat_map(|y| places.columns().map(move |x| (x, y)))
            .collect();
        let known = take(&mut self.tiles);
        let plan = |&place: &(u32, u32)| match known
            .binary_search_by_key(&number(place), |tile| tile.index.into())
        {
            Ok(found) => Ok((known[found].clone(), Report::default())),
            Err(_) => codestream
                .plan(place, request, &self.components)
                .map(|(tile, report)| (Arc::new(tile), report)),
        };
        let mut memory = 0;
        // A few at a time, so that the limit stops tiles whose plans are huge.
        for places in places.chunks(4 * rayon::current_num_threads()) {
            for planned in places.par_iter().map(plan).collect::<Vec<_>>() {
                let (tile, report) = planned?;
                memory += tile.memory();
                check_memory(memory, request.memory_limit)?;
                self.report.merge(&report);
                self.tiles.push(tile);
            }
        }
        Ok(self.tiles.clone())
    }

    /// Takes a decoded part, unless the job has failed.
    pub fn take(&mut self, part: &Part, samples: &[u8]) {
        if self.end.is_some() {
            return;
        }
        let whole = self.job.order.request.area;
        let mut result = match &mut self.target {
            Target::Host(destination) => deliver(part, samples, destination),
            Target::Device(_) => Ok(()),
        };
        let done = f64::from(part.area.y1 - whole.y0) / f64::from(whole.height().max(1));
        if result.is_ok()
            && self
                .job
                .order
                .progress
                .is_some_and(|progress| progress(done).is_break())
        {
            result = Err(Error::Cancelled);
        }
        if result.is_err() || part.area.y1 == whole.y1 {
            self.end = Some(result);
            self.tiles = Vec::new();
        }
    }
}

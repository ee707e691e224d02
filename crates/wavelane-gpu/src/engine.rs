//! Cuts jobs into parts and waves, and keeps the device's queues full.

use std::{collections::VecDeque, mem::take, sync::Arc};

use rayon::prelude::*;
use wavelane_codestream::{
    Error, Rect, Report, Result, Tile, check_memory,
    job::{Destination, Job, Order},
};
use wavelane_math::Isa;

use crate::{
    DeviceBuffer, Gpu, Stream,
    deliver::deliver,
    device::Queue,
    part::{Part, direct_planes, place_planes},
    wave::Wave,
};

/// The waves under way at once: the host's work and the copies of some overlap the kernels of others.
const QUEUES: usize = 6;
/// Kernels count bytes in 32 bits.
const MOST_WAVE_BYTES: u64 = 0xF000_0000;
/// The device memory that a sample usually needs.
const BYTES_PER_SAMPLE: u64 = 12;
/// Work of fewer samples is not split to overlap its steps.
const LEAST_WAVE_SAMPLES: u64 = 32 << 20;

/// When a classic block gets 32 threads instead of one. The result is the same.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Teams {
    /// For the longest blocks, on a device whose threads run in groups of 32 or more.
    #[default]
    WhereFaster,
    /// For no block.
    Never,
    /// For every block that is not too oblong.
    Always,
}

/// How an [`Engine`] runs. None of it changes the result.
#[derive(Clone, Copy, Debug, Default)]
pub struct EngineOptions {
    /// About the most device memory to use, if not half of what is free. More goes in windows.
    pub memory_budget: Option<u64>,
    /// How classic blocks are shared out.
    pub teams: Teams,
}

/// An image in a [`DeviceBuffer`].
#[derive(Clone, Debug)]
pub struct Placed {
    /// Where each plane starts, in bytes. Its rows have no padding.
    pub planes: Vec<u64>,
    /// What was wrong with the file.
    pub report: Report,
}

/// Decodes images on a GPU, and keeps its memory for the next ones.
///
/// The host's share of the work is done in the current rayon pool.
pub struct Engine {
    queues: Vec<Box<dyn Queue>>,
    wave_bytes: u64,
    teams: Teams,
    isa: Isa,
}

impl Engine {
    /// An engine with queues of its own on this device. Pixel steps on the host use `isa`.
    pub fn new(gpu: &Gpu, options: EngineOptions, isa: Isa) -> Result<Self> {
        let device = &gpu.0;
        let budget = options
            .memory_budget
            .map_or_else(|| device.memory_budget(), Ok)?;
        Ok(Self {
            queues: (0..QUEUES)
                .map(|_| device.clone().queue())
                .collect::<Result<_>>()?,
            wave_bytes: (budget / QUEUES as u64)
                .min(MOST_WAVE_BYTES)
                .min(device.largest_buffer()),
            teams: match options.teams {
                Teams::WhereFaster if !device.has_wide_subgroups() => Teams::Never,
                teams => teams,
            },
            isa,
        })
    }

    /// Decodes the jobs, which share launches. The failure of one does not affect the others.
    pub fn run(&mut self, jobs: Vec<Job>) -> Vec<Result<Report>> {
        let works = jobs
            .into_iter()
            .map(|job| Work::new(job.order, Target::Host(job.destination)));
        self.run_all(works.collect(), None)
    }

    /// The size of the buffer that [`Engine::run_on_device`] needs for these orders.
    pub fn bytes_for(orders: &[Order]) -> u64 {
        let mut end = 0;
        orders
            .iter()
            .for_each(|order| drop(place_planes(order, &mut end)));
        end
    }

    /// Decodes into a buffer on the engine's device, one image after another, and waits for it.
    /// Nothing is written before the work that `stream` has now is done.
    ///
    /// A plane must be stored samples, interleaved or not, with no enlarging or conversion.
    pub fn run_on_device(
        &mut self,
        orders: Vec<Order>,
        buffer: &mut DeviceBuffer,
        stream: Option<Stream>,
    ) -> Result<Vec<Result<Placed>>> {
        if let Some(stream) = stream {
            self.queues
                .iter_mut()
                .try_for_each(|queue| queue.follow(stream))?;
        }
        let (mut end, mut places) = (0u64, Vec::new());
        let works = orders.into_iter().map(|order| {
            let planes = place_planes(&order, &mut end);
            let target = Target::Device(planes.iter().map(|place| buffer.start + place).collect());
            places.push(planes);
            let refusal = direct_planes(&order).is_none().then(|| {
                Error::Unsupported("pixel conversion of a result that stays on the GPU".into())
            });
            Work {
                end: refusal.map(Err),
                ..Work::new(order, target)
            }
        });
        let works = works.collect();
        if end > buffer.len() {
            return Err(Error::Request(format!(
                "the device buffer needs {end} bytes; it has {}",
                buffer.len()
            )));
        }
        let reports = self.run_all(works, Some(buffer));
        let placed = |(report, planes): (Result<Report>, _)| {
            Ok(Placed {
                planes,
                report: report?,
            })
        };
        Ok(reports.into_iter().zip(places).map(placed).collect())
    }

    fn run_all(
        &mut self,
        mut works: Vec<Work>,
        buffer: Option<&DeviceBuffer>,
    ) -> Vec<Result<Report>> {
        // A scope enters the pool once, and not for each step of the work.
        let failure = rayon::scope(|_| self.flow(&mut works, buffer).err());
        if failure.is_some() {
            // The device must be done with the caller's buffer. A second error says nothing new.
            self.queues.iter_mut().for_each(|queue| drop(queue.wait()));
        }
        let result = |work: Work| match (work.end, &failure) {
            (Some(end), _) => end.map(|()| work.report),
            (None, Some(Error::Device(why))) => Err(Error::Device(why.clone())),
            (None, Some(Error::Limit(why))) => Err(Error::Limit(why.clone())),
            (None, Some(Error::Request(why))) => Err(Error::Request(why.clone())),
            (None, _) => {
                unreachable!("only the device, its buffer or a lack of memory stops a run")
            }
        };
        works.into_iter().map(result).collect()
    }

    fn flow(&mut self, works: &mut [Work], buffer: Option<&DeviceBuffer>) -> Result<()> {
        let samples = works
            .iter()
            .fold(0, |sum: u64, work| sum.saturating_add(work.samples_left()));
        let wave_samples = samples
            .div_ceil(QUEUES as u64)
            .max(LEAST_WAVE_SAMPLES)
            .min(self.wave_bytes / BYTES_PER_SAMPLE)
            .max(1);
        let sharers = samples.div_ceil(wave_samples).clamp(1, QUEUES as u64) as u32;
        let (mut flying, mut first) = (VecDeque::new(), 0);
        let wave_bytes = self.wave_bytes;
        let mut parts = next_parts(works, &mut first, wave_samples, wave_bytes);
        for queue in (0..QUEUES).cycle() {
            if parts.is_empty() {
                break;
            }
            if flying.len() == QUEUES {
                let (queue, wave) = flying.pop_front().expect("it is full");
                self.finish(queue, wave, works, buffer)?;
            }
            let wave = Wave::new(parts, buffer.is_some());
            let submitted;
            (submitted, parts) = rayon::join(
                || self.submit(queue, &wave, sharers, buffer),
                || next_parts(works, &mut first, wave_samples, wave_bytes),
            );
            submitted?;
            flying.push_back((queue, wave));
        }
        flying
            .into_iter()
            .try_for_each(|(queue, wave)| self.finish(queue, wave, works, buffer))
    }

    fn submit(
        &mut self,
        queue: usize,
        wave: &Wave,
        sharers: u32,
        buffer: Option<&DeviceBuffer>,
    ) -> Result<()> {
        let queue = &mut self.queues[queue];
        let commands = wave.pack(self.teams, sharers, |words| queue.staging(words))?;
        queue.submit(&commands, buffer)
    }

    /// Waits for a wave, and delivers it.
    fn finish(
        &mut self,
        queue: usize,
        mut wave: Wave,
        works: &mut [Work],
        buffer: Option<&DeviceBuffer>,
    ) -> Result<()> {
        let statuses = self.queues[queue].wait()?.0;
        let mut again = false;
        for (part, base) in wave.parts.iter_mut().zip(&wave.bases) {
            let work = &mut works[part.job];
            let damaged = part.take_statuses(&statuses[base.block..][..part.blocks.len()]);
            if let Err(error) = part.tolerate(work.order.request.partial, &mut work.report) {
                work.end.get_or_insert(Err(error));
            }
            again |= damaged && work.end.is_none();
        }
        // Damage is rare, so the whole wave goes again, with the damaged blocks cut short.
        if again {
            self.submit(queue, &wave, 1, buffer)?;
        }
        let out = self.queues[queue].wait()?.1;
        let (mut rest, mut passed) = (works, 0);
        let jobs = wave.parts.into_iter().zip(&wave.bases).map(|(part, base)| {
            let work = rest
                .split_off_mut(..=part.job - passed)
                .and_then(<[_]>::last_mut);
            passed = part.job + 1;
            (
                work.expect("parts are in their jobs' order"),
                part,
                out.get(base.out as usize..).unwrap_or_default(),
            )
        });
        let isa = self.isa;
        Vec::from_iter(jobs)
            .into_par_iter()
            .for_each(|(work, part, samples)| work.take(isa, &part, samples));
        Ok(())
    }
}

/// The parts of the next wave, at most one of each job. No job before `first` has any left.
fn next_parts<'a>(
    works: &mut [Work<'a>],
    first: &mut usize,
    wave_samples: u64,
    wave_bytes: u64,
) -> Vec<Part<'a>> {
    let mut parts: Vec<Part> = Vec::new();
    while parts.is_empty() && *first < works.len() {
        let mut samples = 0u64;
        let fitting = works[*first..].iter().take_while(|work| {
            let has_room = samples < wave_samples;
            samples = samples.saturating_add(work.samples_left());
            has_room
        });
        let (start, count) = (*first, fitting.count());
        let candidates = &mut works[start..][..count];
        candidates
            .par_iter_mut()
            .enumerate()
            .for_each(|(index, work)| work.prepare(start + index, wave_bytes));

        let (mut device, mut host) = (0, 0);
        for work in candidates {
            if let Some(part) = work.ready.as_ref().filter(|_| work.end.is_none()) {
                let memory = part.memory(work.downloads());
                (device, host) = (device + memory.0, host + memory.1);
                let is_far = |head: &Part| {
                    !work.downloads()
                        && part.out_bytes().end - head.out_bytes().start > MOST_WAVE_BYTES
                };
                if parts.first().is_some_and(|head| {
                    device > wave_bytes || host > work.host_bytes() || is_far(head)
                }) {
                    break;
                }
                parts.extend(work.ready.take());
            }
            if work.end.is_none() && work.row < work.order.request.area.y1 {
                break;
            }
            *first += 1;
        }
    }
    parts
}

enum Target<'a> {
    Host(Destination<'a>),
    /// Each plane's place in the caller's device buffer.
    Device(Vec<u64>),
}

/// A job, and how far it has come.
struct Work<'a> {
    order: Order<'a>,
    target: Target<'a>,
    components: Vec<u16>,
    /// The first row that is not planned yet, and the part before it if that is not sent yet.
    row: u32,
    ready: Option<Part<'a>>,
    /// The plans of the last part's tiles, in rising order.
    tiles: Vec<Arc<Tile>>,
    report: Report,
    end: Option<Result<()>>,
}

impl<'a> Work<'a> {
    fn new(order: Order<'a>, target: Target<'a>) -> Self {
        Self {
            components: order.components(),
            row: order.request.area.y0,
            order,
            target,
            ready: None,
            tiles: Vec::new(),
            report: Report::default(),
            end: None,
        }
    }

    fn downloads(&self) -> bool {
        matches!(self.target, Target::Host(_))
    }

    /// The host memory that a wave may need.
    fn host_bytes(&self) -> u64 {
        self.order.request.memory_limit / (QUEUES as u64 + 1)
    }

    fn row_samples(&self) -> u64 {
        u64::from(self.order.request.area.width()) * self.components.len() as u64
    }

    fn samples_left(&self) -> u64 {
        let row = self.ready.as_ref().map_or(self.row, |part| part.area.y0);
        self.row_samples()
            .saturating_mul((self.order.request.area.y1 - row).into())
    }

    /// Plans its next part, unless it has one or has ended.
    fn prepare(&mut self, job: usize, wave_bytes: u64) {
        if self.ready.is_none() && self.end.is_none() {
            match self.plan(job, wave_bytes) {
                Ok(part) => (self.row, self.ready) = (part.area.y1, Some(part)),
                Err(error) => self.end = Some(Err(error)),
            }
        }
    }

    /// Plans as many rows as fit in a wave.
    fn plan(&mut self, job: usize, wave_bytes: u64) -> Result<Part<'a>> {
        let (whole, limit) = (self.order.request.area, self.order.request.memory_limit);
        check_memory(self.row_samples(), limit)?;
        if self.row == whole.y0 {
            self.order
                .codestream
                .check(&self.order.request, &self.components)?;
        }
        let samples = (wave_bytes / BYTES_PER_SAMPLE).min(self.host_bytes() / 2);
        let mut rows = (samples / self.row_samples().max(1))
            .max(1)
            .min((whole.y1 - self.row).into()) as u32;
        loop {
            let area = Rect::new(whole.columns(), self.row..self.row + rows);
            let tiles = self.tiles_under(area)?;
            let places = match &self.target {
                Target::Host(_) => None,
                Target::Device(places) => Some(&places[..]),
            };
            let mut part = Part::new(job, &self.order, area, tiles, places);
            let (device, host) = part.memory(self.downloads());
            let span = part.out_bytes().end - part.out_bytes().start;
            if device <= wave_bytes && host <= self.host_bytes() && span <= MOST_WAVE_BYTES {
                part.load()?;
                return Ok(part);
            }
            if rows <= 1 {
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
        } = &self.order;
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
    fn take(&mut self, isa: Isa, part: &Part, samples: &[u8]) {
        if self.end.is_some() {
            return;
        }
        let whole = self.order.request.area;
        let mut result = match &mut self.target {
            Target::Host(destination) => deliver(isa, &self.order, part, samples, destination),
            Target::Device(_) => Ok(()),
        };
        let done = f64::from(part.area.y1 - whole.y0) / f64::from(whole.height().max(1));
        if result.is_ok()
            && self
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

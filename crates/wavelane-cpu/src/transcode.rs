//! Codes a codestream's blocks again with the other block coder. No wavelet is involved.
//!
//! HT's clean-up pass stands for all classic passes down to a bit-plane, and its SigProp and MagRef
//! reach the same samples as the two classic passes after that. So wherever a block was cut, either
//! coder can leave the decoder with the same knowledge, and so with the same pixels.

use std::{
    cmp::Reverse,
    ops::ControlFlow,
    path::Path,
    sync::{Arc, Mutex},
};

use wavelane_codestream::{
    BlockStyle, Codestream, Error, Extents, Loaded, Report, Request, Result, Tile, check_memory,
    classic::tables::planes_in,
    grow,
    ht::refinement_passes,
    write::{self, CodedBlock, Cut, Store, Writer},
};
use wavelane_math::Isa;

use crate::{
    block::{BlockJob, Coefficients},
    block_encoder::{BlockEncoder, Coded, Input, Pass, Samples},
    blocks::{groups, sort_key},
    encode::lock,
    memory::Buffer,
    vector::MOST_LANES,
    workers::{Scratch, Workers},
};

/// The samples of coded blocks in a wave, for each thread. Only their bytes are held.
const WAVE_SAMPLES: u64 = 8 << 20;

/// Roughly the bytes that each block takes in the tables, and then in the packets' lists.
const BLOCK_BYTES: u64 = 128;

/// One codestream to transcode.
pub struct Job<'a> {
    /// The source.
    pub codestream: &'a Codestream<'a>,
    /// Whether the new blocks are HT rather than classic.
    pub ht: bool,
    /// The most working memory to use. New blocks beyond half of it go to a temporary file.
    pub memory_limit: u64,
    /// Where that is made, if not in the system's folder for such.
    pub spill_folder: Option<&'a Path>,
    /// Gets the fraction done from time to time, and can cancel.
    pub progress: Option<&'a (dyn Fn(f64) -> ControlFlow<()> + Sync)>,
}

/// All that the new codestream is written from.
pub struct Transcoded {
    /// Its headers.
    pub writer: Writer,
    /// Its blocks.
    pub coded: write::Coded,
    /// Their bytes.
    pub store: Store,
    /// What was wrong with the source, and what changed besides the blocks.
    pub report: Report,
}

/// Transcodes codestreams, and keeps its working memory for the next ones.
pub struct Engine {
    workers: Workers,
    idle: Vec<Coder>,
}

/// One thread's encoder, and room for a group of decoded blocks.
struct Coder {
    encoder: BlockEncoder,
    decoded: Vec<Coefficients>,
    rows: Buffer,
}

/// A block that has data.
#[derive(Clone, Copy)]
struct Task {
    /// Its place among all blocks of the codestream.
    number: usize,
    /// An index into its wave's tiles.
    tile: usize,
    band: usize,
    block: usize,
    width: usize,
    height: usize,
}

#[derive(Default)]
struct Wave {
    tiles: Vec<Arc<Tile>>,
    tasks: Vec<Task>,
    extents: Extents,
    /// The fraction of the job that is done after it.
    done: f64,
}

/// The new blocks, which threads add in any order.
struct Output {
    coded: write::Coded,
    store: Store,
    /// For each sub-band that has blocks: the first's number, their style, and Mb.
    bands: Vec<(u64, BlockStyle, u16)>,
    /// How many bit-planes the largest magnitudes have beyond their sub-band's.
    excess: u16,
    outcome: Result<()>,
}

impl Engine {
    /// An engine that uses this instruction set.
    pub fn new(isa: Isa) -> Self {
        Self {
            workers: Workers::new(isa),
            idle: Vec::new(),
        }
    }

    /// With one thread, all work is done on the caller's. Otherwise it is done in the current rayon
    /// pool, which should have that many.
    pub fn run(&mut self, job: &Job, threads: usize) -> Result<Transcoded> {
        self.workers.threads = threads.max(1);
        let workers = &self.workers;
        let mut planner = Planner::new(job, workers.threads)?;
        let mut writer = (job.codestream).transcoding_writer(job.ht, &mut planner.report)?;
        let output = Mutex::new(Output::new(job, &writer)?);
        // After a failure these hold blocks of this job, so they are not kept.
        let idle = Mutex::new(std::mem::take(&mut self.idle));

        let (mut wave, mut next) = (Wave::default(), Wave::default());
        planner.fill(&mut wave)?;
        while !wave.tiles.is_empty() {
            let (coded, planned) = workers.join(
                || code(&mut wave, job, workers, &idle, &output),
                || planner.fill(&mut next),
            );
            coded.and(planned)?;
            std::mem::replace(&mut lock(&output).outcome, Ok(()))?;
            if job.progress.is_some_and(|tell| tell(wave.done).is_break()) {
                return Err(Error::Cancelled);
            }
            std::mem::swap(&mut wave, &mut next);
        }
        self.idle = idle.into_inner().expect("no holder panics");
        workers.for_each(self.idle.iter_mut().collect(), |_, coder| {
            coder.encoder.flush(&mut |coded| lock(&output).add(coded));
            Ok(())
        })?;

        let output = output.into_inner().expect("no holder panics");
        output.outcome?;
        // An HT block can hold a magnitude of exactly two to the power of Mb.
        if output.excess > 0 && !writer.add_guard_bits(output.excess as u8) {
            return Err(Error::Unsupported(
                "a coefficient has more bit-planes than its sub-band, and the guard bits have no \
                 room for more"
                    .into(),
            ));
        }
        Ok(Transcoded {
            writer,
            coded: output.coded,
            store: output.store,
            report: planner.report,
        })
    }
}

impl Output {
    fn new(job: &Job, writer: &Writer) -> Result<Self> {
        let (mut bands, mut count) = (Vec::new(), 0_u64);
        for tile in 0..writer.tile_count() {
            for band in writer
                .tile(tile)?
                .bands
                .iter()
                .filter(|band| !band.rect.is_empty())
            {
                bands.push((count, band.block_style, band.planes));
                count += band.rect.cells(band.block_size).area();
                check_memory(count.saturating_mul(BLOCK_BYTES), job.memory_limit)?;
            }
        }
        let mut coded = write::Coded::default();
        grow(&mut coded.blocks, count as usize)?;
        Ok(Self {
            coded,
            store: Store::new(job.memory_limit / 2, job.spill_folder),
            bands,
            excess: 0,
            outcome: Ok(()),
        })
    }

    fn add(&mut self, block: Coded) {
        let after = self.bands.partition_point(|band| band.0 <= block.tag);
        let (_, style, planes) = self.bands[after - 1];
        self.excess = self
            .excess
            .max(u16::from(block.bits).saturating_sub(planes));
        let cuts = &mut self.coded.cuts;
        let first = cuts.len() as u32;
        for (passes, pass) in (1..).zip(block.passes) {
            let ends_segment = match style.has(BlockStyle::HT) {
                true => passes == 1,
                false => style.segment_end(passes - 1) == passes,
            };
            if ends_segment || passes as usize == block.passes.len() {
                cuts.push(Cut {
                    passes: passes as u8,
                    end: pass.end,
                    layer: 0,
                });
            }
        }
        match self.store.append(block.bytes) {
            Ok(offset) => {
                self.coded.blocks[block.tag as usize] = CodedBlock {
                    offset,
                    planes: block.planes,
                    cuts: first..cuts.len() as u32,
                };
            }
            Err(error) => self.outcome = Err(error),
        }
    }
}

/// Lists the blocks in the order in which the writer numbers them.
struct Planner<'a> {
    job: &'a Job<'a>,
    request: Request,
    components: Vec<u16>,
    wave_samples: u64,
    report: Report,
    /// How many tiles have been planned, and how many blocks they have.
    planned: u32,
    numbered: usize,
    /// The last of those, its blocks that have data, and how many of them are in waves.
    tile: Arc<Tile>,
    tasks: Vec<Task>,
    listed: usize,
}

impl<'a> Planner<'a> {
    fn new(job: &'a Job, threads: usize) -> Result<Self> {
        let header = job.codestream.header();
        let request = Request {
            area: header.image,
            reduce: 0,
            layers: u16::MAX,
            partial: false,
            memory_limit: job.memory_limit,
        };
        let components = Vec::from_iter(0..header.components.len() as u16);
        job.codestream.check(&request, &components)?;
        Ok(Self {
            job,
            request,
            components,
            wave_samples: (WAVE_SAMPLES * threads as u64).min(job.memory_limit / 16 + 1),
            report: Report::default(),
            planned: 0,
            numbered: 0,
            tile: Arc::default(),
            tasks: Vec::new(),
            listed: 0,
        })
    }

    /// Makes the next wave, which has no tiles when there are no more.
    fn fill(&mut self, wave: &mut Wave) -> Result<()> {
        let tile_count = self.job.codestream.header().tiles().area() as u32;
        wave.tiles.clear();
        wave.tasks.clear();
        let mut samples = 0;
        while samples < self.wave_samples {
            if self.listed == self.tasks.len() {
                if self.planned == tile_count {
                    break;
                }
                self.plan_tile()?;
                samples += self.tile.memory();
            }
            let tile = wave.tiles.len();
            wave.tiles.push(self.tile.clone());
            for &task in &self.tasks[self.listed..] {
                wave.tasks.push(Task { tile, ..task });
                self.listed += 1;
                // A small block's bookkeeping counts too.
                samples += (task.width * task.height + 256) as u64;
                if samples >= self.wave_samples {
                    break;
                }
            }
        }
        let unlisted = (self.tasks.len() - self.listed) as f64 / self.tasks.len().max(1) as f64;
        wave.done = (f64::from(self.planned) - unlisted) / f64::from(tile_count);
        let chunks = wave.tasks.iter().flat_map(|task| {
            let tile = &wave.tiles[task.tile];
            tile.chunks(tile.blocks[task.block])
        });
        (wave.extents).load(self.job.codestream.source(), chunks.map(|it| it.range()))
    }

    fn plan_tile(&mut self) -> Result<()> {
        let codestream = self.job.codestream;
        let across = codestream.header().tiles().width();
        let place = (self.planned % across, self.planned / across);
        let (mut tile, report) = codestream.plan(place, &self.request, &self.components)?;
        self.report.merge(&report);
        self.tasks.clear();
        (self.planned, self.listed) = (self.planned + 1, 0);

        for (index, band) in tile.bands.iter_mut().enumerate() {
            // The decoders are to give the coded integers, neither scaled nor shifted.
            (band.step, band.roi_shift) = (None, 0);
            let (grid, first) = (band.rect.cells(band.block_size), self.numbered);
            self.numbered += grid.area() as usize;
            let Some(first_block) = band.first_block else {
                continue;
            };
            for y in band.grid.rows() {
                for x in band.grid.columns() {
                    let block = first_block + band.grid.index_of(x, y);
                    let rect = band.rect.cell(band.block_size, x, y);
                    self.tasks
                        .extend((tile.blocks[block].passes > 0).then(|| Task {
                            number: first + grid.index_of(x, y),
                            tile: 0,
                            band: index,
                            block,
                            width: rect.width() as usize,
                            height: rect.height() as usize,
                        }));
                }
            }
        }
        self.tile = Arc::new(tile);
        Ok(())
    }
}

/// A wave's tiles, with their bytes.
struct Source<'a> {
    tiles: &'a [Arc<Tile>],
    bytes: Loaded<'a>,
}

impl Source<'_> {
    fn job<'a>(
        &'a self,
        task: &Task,
        rows: &'a mut [&'a mut [i16]],
        out: &'a mut Coefficients,
    ) -> BlockJob<'a> {
        let tile = &*self.tiles[task.tile];
        BlockJob {
            tile,
            band: &tile.bands[task.band],
            block: tile.blocks[task.block],
            width: task.width,
            height: task.height,
            rows,
            bytes: &self.bytes,
            out,
        }
    }
}

/// Decodes a wave's blocks in groups, and encodes each group while it is in cache.
fn code(
    wave: &mut Wave,
    job: &Job,
    workers: &Workers,
    idle: &Mutex<Vec<Coder>>,
    output: &Mutex<Output>,
) -> Result<()> {
    let source = Source {
        tiles: &wave.tiles,
        bytes: wave.extents.view(job.codestream.source()),
    };
    let mut unused = Vec::from_iter(wave.tasks.iter().map(|_| Coefficients::default()));
    (wave.tasks)
        .sort_by_cached_key(|task| Reverse(sort_key(&source.job(task, &mut [], &mut unused[0]))));
    let jobs = wave.tasks.iter().zip(&mut unused);
    let mut jobs = Vec::from_iter(jobs.map(|(task, out)| source.job(task, &mut [], out)));
    let mut rest = &wave.tasks[..];
    let groups = groups(&mut jobs, workers).into_iter();
    let groups = groups.map(|group| rest.split_off(..group.len()).expect("a task for each job"));
    workers.for_each(groups.collect(), |scratch, tasks| {
        let coder = lock(idle).pop();
        let mut coder = coder.unwrap_or_else(|| Coder {
            encoder: BlockEncoder::new(workers.isa),
            decoded: Vec::from_iter((0..MOST_LANES).map(|_| Coefficients::default())),
            rows: Buffer::default(),
        });
        coder.decode(scratch, &source, tasks)?;
        coder.encode(&source, tasks, job.ht, output)?;
        lock(idle).push(coder);
        Ok(())
    })
}

impl Task {
    /// The room that the decoders want for its rows.
    fn row_count(&self) -> usize {
        self.height.next_multiple_of(2)
    }
}

impl Coder {
    fn decode(&mut self, scratch: &mut Scratch, source: &Source, tasks: &[Task]) -> Result<()> {
        let samples = tasks.iter().map(|task| task.width * task.row_count());
        self.rows.reserve::<i16>(samples.sum())?;
        let mut free = self.rows.get_mut();
        let widths = (tasks.iter()).flat_map(|task| (0..task.row_count()).map(|_| task.width));
        let mut rows =
            Vec::from_iter(widths.map(|width| free.split_off_mut(..width).expect("reserved")));
        let mut rows = &mut rows[..];
        let mut jobs = Vec::from_iter(tasks.iter().zip(&mut self.decoded).map(|(task, out)| {
            let rows = rows.split_off_mut(..task.row_count()).expect("counted");
            source.job(task, rows, out)
        }));
        if jobs[0].block.ht {
            scratch.ht.decode(&mut jobs)
        } else {
            scratch.classic.decode(&mut jobs)
        }
    }

    fn encode(
        &mut self,
        source: &Source,
        tasks: &[Task],
        ht: bool,
        output: &Mutex<Output>,
    ) -> Result<()> {
        let mut rows = self.rows.get();
        for (task, decoded) in tasks.iter().zip(&self.decoded) {
            let tile = &source.tiles[task.tile];
            if let Some(what) = decoded.damage {
                return Err(tile.damaged_block(what));
            }
            let placed = rows
                .split_off(..task.width * task.row_count())
                .expect("reserved");
            let (samples, stride) = match (decoded.placed, decoded.wide) {
                (_, true) => (Samples::I32(decoded.samples.get()), decoded.stride),
                (true, _) => (Samples::I16(placed), task.width),
                _ => (Samples::I16(decoded.samples.get()), decoded.stride),
            };
            let (band, block) = (&tile.bands[task.band], tile.blocks[task.block]);
            let passes = u32::from(match block.ht {
                true => 1 + refinement_passes(tile, block),
                false => block.passes,
            });
            // Below the last plane, the samples have only the middles of their intervals.
            let input = Input {
                tag: task.number as u64,
                samples,
                stride,
                width: task.width,
                height: task.height,
                orientation: band.orientation,
                style: band.block_style.for_coder(ht),
                fraction_bits: 0,
                lowest_plane: block.planes - planes_in(passes) as u8,
                last_pass: Pass::at(passes - 1),
                gains: false,
            };
            (self.encoder).push(&input, &mut |coded| lock(output).add(coded));
        }
        Ok(())
    }
}

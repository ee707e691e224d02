//! The choice between the CPU and a GPU.

use std::io;

use rayon::{ThreadPool, ThreadPoolBuilder};
use wavelane_codestream::{
    BlockStyle, Report,
    job::{Destination, Job, Order},
};

use wavelane_gpu::GpuOrder;

use crate::{Backend, Error, Gpu, GpuOptions, Isa, Result, stage::Stage};

/// Seconds, as measured on an H100 and its host: what a CPU thread needs for a byte of classic
/// blocks, and what the GPU needs to start, for a call, and to bring back a byte of pixels.
const CPU_BYTE: f64 = 25e-9;
const GPU_START: f64 = 0.5;
const GPU_CALL: f64 = 8e-3;
const GPU_PIXEL_BYTE: f64 = 0.3e-9;

/// Where a [`Decoder`](crate::Decoder) works. The bytes are the same.
#[derive(Clone, Debug, Default)]
pub enum Device {
    /// The CPU, until an NVIDIA GPU would have saved more time than it takes to start. After that,
    /// whichever is faster for each call. What the GPU cannot start on goes to the CPU.
    #[default]
    Auto,
    /// The CPU.
    Cpu,
    /// This GPU, such as [`Gpu::first`]. If it fails, so does the decode.
    Gpu(Gpu, GpuOptions),
    /// As [`Device::Auto`] once it has started a GPU, but with this one.
    Either(Gpu, GpuOptions),
}

/// A job, and the last stage between it and its destination.
pub(crate) type Staged<'a> = (Job<'a>, Option<&'a Stage>);

/// Gives jobs to one device or the other.
pub(crate) struct Engine {
    cpu: wavelane_cpu::Engine,
    choice: Choice,
}

enum Choice {
    Cpu,
    Gpu(GpuEngine),
    /// No driver has been loaded yet. A GPU would have saved this many seconds so far.
    Undecided(f64),
    Either(GpuEngine),
}

impl Engine {
    pub fn new(isa: Isa) -> Self {
        Self {
            cpu: wavelane_cpu::Engine::new(isa),
            choice: Choice::Undecided(0.0),
        }
    }

    pub fn on(device: Device, isa: Isa, is_single_threaded: bool) -> Result<Self> {
        let start = |gpu, options| GpuEngine::new(&gpu, options, is_single_threaded);
        let choice = match device {
            Device::Auto => Choice::Undecided(0.0),
            Device::Cpu => Choice::Cpu,
            Device::Gpu(gpu, options) => Choice::Gpu(start(gpu, options)?),
            Device::Either(gpu, options) => Choice::Either(start(gpu, options)?),
        };
        Ok(Self {
            choice,
            ..Self::new(isa)
        })
    }

    pub fn run(&mut self, mut jobs: Vec<Staged>, threads: usize) -> Vec<Result<Report>> {
        let saving = || {
            jobs.iter()
                .map(|(job, _)| saving(&job.order, threads))
                .sum::<f64>()
                - GPU_CALL
        };
        if let Choice::Undecided(forgone) = &mut self.choice {
            *forgone += saving().max(0.0);
            if *forgone > GPU_START {
                // The other back ends have not been timed.
                let gpu = Gpu::open(Backend::Cuda)
                    .and_then(|gpu| GpuEngine::new(&gpu, GpuOptions::default(), threads == 1));
                self.choice = gpu.map_or(Choice::Cpu, Choice::Either);
            }
        }
        match &mut self.choice {
            Choice::Gpu(gpu) => gpu.run(jobs),
            Choice::Either(gpu) if saving() > 0.0 => {
                let results = gpu.attempt(&mut jobs);
                let left = jobs
                    .into_iter()
                    .zip(&results)
                    .filter(|(_, result)| result.is_none());
                let mut retried =
                    run_on_cpu(&mut self.cpu, left.map(|(job, _)| job).collect(), threads)
                        .into_iter();
                results
                    .into_iter()
                    .filter_map(|result| result.or_else(|| retried.next()))
                    .collect()
            }
            _ => run_on_cpu(&mut self.cpu, jobs, threads),
        }
    }
}

fn run_on_cpu(
    engine: &mut wavelane_cpu::Engine,
    jobs: Vec<Staged>,
    threads: usize,
) -> Vec<Result<Report>> {
    let mut sinks = Vec::from_iter(jobs.iter().map(|_| None));
    let jobs = jobs
        .into_iter()
        .zip(&mut sinks)
        .map(|((job, stage), sink)| Job {
            order: job.order,
            destination: match (stage, job.destination) {
                (Some(stage), destination) => {
                    Destination::Sink(sink.insert(stage.sink(destination, threads > 1)))
                }
                (None, Destination::Buffers(buffers)) => Destination::Buffers(buffers),
                // The cast shortens the sink's lifetime to that of the others.
                (None, Destination::Sink(sink)) => Destination::Sink(sink as _),
            },
        });
    engine.run(jobs.collect(), threads)
}

/// A GPU takes the last stage together with the steps before it.
pub(crate) fn for_gpu<'a>(order: Order<'a>, stage: Option<&'a Stage>) -> GpuOrder<'a> {
    GpuOrder {
        order,
        converter: stage.map(|stage| &stage.converter),
    }
}

/// Roughly the seconds that a running GPU saves on a job.
///
/// Only whole images of classic blocks count: HT blocks cost the CPU far less, and the bytes that a
/// part of an image needs are not known yet.
fn saving(order: &Order, threads: usize) -> f64 {
    let (header, request) = (order.codestream.header(), &order.request);
    let counts = !header.component_style(0).block_style.has(BlockStyle::HT)
        && (request.area, request.reduce) == (header.image, 0)
        && request.layers >= header.tile_style().layers;
    let pixels = order.planes.iter().map(|plane| {
        plane.pixels(request.area).area() as f64 * plane.renderer.pixel_bytes() as f64
    });
    let pixel_bytes: f64 = pixels.sum();
    let coded = if counts {
        order.codestream.coded_bytes() as f64
    } else {
        0.0
    };
    coded.min(pixel_bytes) * CPU_BYTE / threads as f64 - pixel_bytes * GPU_PIXEL_BYTE
}

struct GpuEngine {
    engine: wavelane_gpu::Engine,
    /// Keeps the host's work to one thread, where that was asked for.
    one_thread: Option<ThreadPool>,
}

impl GpuEngine {
    fn new(gpu: &Gpu, options: GpuOptions, is_single_threaded: bool) -> Result<Self> {
        let pool = is_single_threaded.then(|| ThreadPoolBuilder::new().num_threads(1).build());
        Ok(Self {
            engine: wavelane_gpu::Engine::new(gpu, options)?,
            one_thread: pool.transpose().map_err(io::Error::other)?,
        })
    }

    fn run(&mut self, jobs: Vec<Staged>) -> Vec<Result<Report>> {
        let jobs = jobs
            .into_iter()
            .map(|(job, stage)| (for_gpu(job.order, stage), job.destination));
        let jobs = jobs.collect();
        match &self.one_thread {
            Some(pool) => pool.install(|| self.engine.run(jobs)),
            None => self.engine.run(jobs),
        }
    }

    /// Gives `None` for a job that failed for lack of a device or of memory, and can start again.
    fn attempt(&mut self, jobs: &mut [Staged]) -> Vec<Option<Result<Report>>> {
        let mut has_rows = vec![false; jobs.len()];
        let mut sinks = Vec::from_iter(jobs.iter().map(|_| None));
        let lent = jobs.iter_mut().zip(&mut has_rows).zip(&mut sinks).map(
            |(((job, stage), has_rows), slot)| {
                let destination = match &mut job.destination {
                    Destination::Buffers(buffers) => Destination::Buffers(
                        buffers
                            .iter_mut()
                            .map(|(bytes, stride)| (&mut **bytes, *stride))
                            .collect(),
                    ),
                    Destination::Sink(sink) => {
                        Destination::Sink(slot.insert(move |plane, y, bytes: &[u8]| {
                            *has_rows = true;
                            sink(plane, y, bytes)
                        }))
                    }
                };
                let order = Order {
                    request: job.order.request.clone(),
                    ..job.order
                };
                (Job { order, destination }, *stage)
            },
        );
        let results = self.run(lent.collect());
        let is_final = |result: &Result<_>, has_rows| {
            has_rows || !matches!(result, Err(Error::Device(_) | Error::Limit(_)))
        };
        results
            .into_iter()
            .zip(has_rows)
            .map(|(result, has_rows)| is_final(&result, has_rows).then_some(result))
            .collect()
    }
}

#[cfg(test)]
mod tests {
    use wavelane_testkit::{Options, encode};

    use super::*;
    use crate::{DecodeOptions, Image, decoder::order, plan::Plan};

    #[test]
    fn auto_looks_for_a_gpu_only_once_it_would_pay_and_does_without() {
        let bytes = encode(&Options::new(4, 1, 1, 8), |_, x, _| x as i64).bytes;
        let (image, options) = (Image::from_bytes(&bytes).unwrap(), DecodeOptions::default());
        let plan = Plan::new(&image, &options).unwrap();
        let choice_after = |forgone| {
            let (mut engine, mut row) = (Engine::new(Isa::best()), [9; 4]);
            engine.choice = Choice::Undecided(forgone);
            let job = Job {
                order: order(&image, &options, &plan),
                destination: Destination::Buffers(vec![(&mut row, 4)]),
            };
            engine.run(vec![(job, None)], 1).remove(0).unwrap();
            assert_eq!(row, [0, 1, 2, 3]);
            engine.choice
        };
        assert!(matches!(choice_after(0.0), Choice::Undecided(_)));
        match choice_after(2.0 * GPU_START) {
            Choice::Cpu => assert!(Gpu::open(Backend::Cuda).is_err()),
            choice => assert!(matches!(choice, Choice::Either(_))),
        }
    }
}

//! Takes batches of jobs, and decides how large their waves are.

use wavelane_codestream::{Error, Report, Result, job::Destination};

use crate::{
    DeviceBuffer, Gpu, GpuOrder, Stream,
    device::Queue,
    pipeline::Pipeline,
    pixels::Programs,
    work::{Target, Work},
};

/// The waves under way at once: the host's work and the copies of some overlap the kernels of others.
pub const QUEUES: usize = 6;
/// Kernels count bytes in 32 bits.
pub const MOST_WAVE_BYTES: u64 = 0xF000_0000;
/// The device memory that a sample usually needs.
pub const BYTES_PER_SAMPLE: u64 = 12;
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
    programs: Programs,
}

impl Engine {
    /// An engine with queues of its own on this device.
    pub fn new(gpu: &Gpu, options: EngineOptions) -> Result<Self> {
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
            programs: Programs::new(gpu.cuda_index().is_some(), true),
        })
    }

    /// Decodes the jobs, which share launches. The failure of one does not affect the others.
    pub fn run<'a>(&mut self, jobs: Vec<(GpuOrder<'a>, Destination<'a>)>) -> Vec<Result<Report>> {
        let works = jobs
            .into_iter()
            .map(|(order, destination)| Work::new(order, Target::Host(destination)));
        self.run_all(works.collect(), None, None)
    }

    /// The size of the buffer that [`Engine::run_on_device`] needs for these orders.
    pub fn bytes_for(orders: &[GpuOrder]) -> u64 {
        let mut end = 0;
        orders.iter().for_each(|order| drop(order.place(&mut end)));
        end
    }

    /// Decodes into a buffer on the engine's device, one image after another, and waits for it.
    /// Nothing is written before the work that `stream` has now is done.
    pub fn run_on_device(
        &mut self,
        orders: Vec<GpuOrder>,
        buffer: &mut DeviceBuffer,
        stream: Option<Stream>,
    ) -> Result<Vec<Result<Placed>>> {
        let (mut end, mut places) = (0u64, Vec::new());
        let works = orders.into_iter().map(|order| {
            let planes = order.place(&mut end);
            let target = Target::Device(planes.iter().map(|place| buffer.start + place).collect());
            places.push(planes);
            Work::new(order, target)
        });
        let works = works.collect();
        if end > buffer.len() {
            return Err(Error::Request(format!(
                "the device buffer needs {end} bytes; it has {}",
                buffer.len()
            )));
        }
        let reports = self.run_all(works, Some(buffer), stream);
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
        stream: Option<Stream>,
    ) -> Vec<Result<Report>> {
        let failure = self.flow(&mut works, buffer, stream).err();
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

    fn flow(
        &mut self,
        works: &mut [Work],
        buffer: Option<&DeviceBuffer>,
        stream: Option<Stream>,
    ) -> Result<()> {
        let samples = works
            .iter()
            .map(Work::samples_left)
            .fold(0, u64::saturating_add);
        // On the caller's thread, since a stream's handle may depend on that.
        if let Some(stream) = stream {
            self.queues
                .iter_mut()
                .try_for_each(|queue| queue.follow(stream))?;
        }
        let wave_samples = samples
            .div_ceil(QUEUES as u64)
            .max(LEAST_WAVE_SAMPLES)
            .min(self.wave_bytes / BYTES_PER_SAMPLE)
            .max(1);
        let pipeline = Pipeline {
            wave_samples,
            wave_bytes: self.wave_bytes,
            sharers: samples.div_ceil(wave_samples).clamp(1, QUEUES as u64) as u32,
            teams: self.teams,
            programs: &self.programs,
            buffer,
        };
        // A scope enters the pool once, and not for each step of the work.
        rayon::scope(|_| pipeline.run(&mut self.queues, works))
    }
}

//! The choice between the CPU and a GPU.

use std::io;

use rayon::{ThreadPool, ThreadPoolBuilder};
use wavelane_codestream::{Report, job::Job};

use crate::{Gpu, GpuOptions, Isa, Result};

/// Where a [`Decoder`](crate::Decoder) works. The bytes are the same.
#[derive(Clone, Debug, Default)]
pub enum Device {
    /// Whichever is faster for each call, start-up included.
    #[default]
    Auto,
    /// The CPU.
    Cpu,
    /// This GPU, such as [`Gpu::first`]. If it fails, so does the decode.
    Gpu(Gpu, GpuOptions),
}

/// Gives jobs to one device or the other.
pub(crate) struct Engine {
    cpu: wavelane_cpu::Engine,
    gpu: Option<wavelane_gpu::Engine>,
    /// Keeps a GPU's host work to one thread, where that was asked for.
    one_thread: Option<ThreadPool>,
}

impl Engine {
    pub fn new(isa: Isa) -> Self {
        Self {
            cpu: wavelane_cpu::Engine::new(isa),
            gpu: None,
            one_thread: None,
        }
    }

    pub fn on(device: Device, isa: Isa, is_single_threaded: bool) -> Result<Self> {
        let mut engine = Self::new(isa);
        if let Device::Gpu(gpu, options) = device {
            engine.gpu = Some(wavelane_gpu::Engine::new(&gpu, options, isa)?);
            if is_single_threaded {
                engine.one_thread = Some(
                    ThreadPoolBuilder::new()
                        .num_threads(1)
                        .build()
                        .map_err(io::Error::other)?,
                );
            }
        }
        Ok(engine)
    }

    pub fn run(&mut self, jobs: Vec<Job>, threads: usize) -> Vec<Result<Report>> {
        match (&mut self.gpu, &self.one_thread) {
            (Some(gpu), Some(pool)) => pool.install(|| gpu.run(jobs)),
            (Some(gpu), None) => gpu.run(jobs),
            (None, _) => self.cpu.run(jobs, threads),
        }
    }
}

//! JPEG 2000 block coders, wavelets and strip pipeline for CPU vector units.
//!
//! An [`Engine`] sends its jobs through three stages, a wave of rows at a time. With several
//! threads, three waves are under way at once, one in each stage.
//!
//! 1. `wave` parses packets and lists the blocks that the next rows need.
//! 2. `blocks` decodes them, in groups that fill the vector lanes.
//! 3. `strips` runs the wavelet and makes pixels, in patches that stay in cache.

#![forbid(unsafe_code)]

#[cfg(target_endian = "big")]
compile_error!("the kernels pack samples into wider lanes in little-endian order");

/// Builds an array in a constant, where `array::from_fn` cannot be used.
macro_rules! table {
    ($length:expr, $fill:expr, |$index:ident| $entry:expr) => {{
        let mut table = [$fill; $length];
        let mut $index = 0;
        while $index < $length {
            table[$index] = $entry;
            $index += 1;
        }
        table
    }};
}

mod ahead;
mod block;
pub mod block_encoder;
mod block_row;
mod blocks;
mod classic;
pub mod encode;
mod ht;
mod memory;
mod patch;
mod samples;
mod store;
mod strips;
pub mod transcode;
mod vector;
mod wave;
mod wavelet;
mod workers;

use std::mem::take;

use rayon::prelude::*;
use wavelane_codestream::{Error, Report, Result, job};
use wavelane_math::Isa;

pub use self::job::{Destination, Job, Order, Plane, Sink};
use self::{
    memory::Pool,
    strips::Delivery,
    wave::{Planner, Slice, Work},
    workers::Workers,
};

/// Decodes images, and keeps its working memory for the next ones.
pub struct Engine {
    workers: Workers,
    pool: Pool,
    strip: Vec<u8>,
}

impl Engine {
    /// An engine that uses this instruction set.
    pub fn new(isa: Isa) -> Self {
        Self {
            workers: Workers::new(isa),
            pool: Pool::default(),
            strip: Vec::new(),
        }
    }

    /// Decodes the jobs, with their blocks pooled. The failure of one does not affect the others.
    ///
    /// With one thread, all work is done on the caller's. Otherwise it is done in the current rayon
    /// pool, which should have that many.
    pub fn run(&mut self, jobs: Vec<Job>, threads: usize) -> Vec<Result<Report>> {
        self.workers.threads = threads.max(1);
        let Self {
            workers,
            pool,
            strip,
        } = self;
        let (works, mut deliveries): (Vec<_>, Vec<_>) = jobs
            .into_iter()
            .map(|job| (Work::new(job.order), Delivery::new(job.destination)))
            .unzip();

        let mut planner = Planner::new(&works, workers.threads);
        let decode = |mut wave: Vec<Slice>| {
            if let Err(error) = blocks::decode(&mut wave, &works, pool, workers) {
                let Error::Limit(reason) = error else {
                    unreachable!("faults are kept with their blocks")
                };
                let failed = |job| Slice {
                    job,
                    end: Some(Err(Error::Limit(reason.clone()))),
                    ..Slice::default()
                };
                wave = wave.iter().map(|slice| failed(slice.job)).collect();
            }
            wave
        };
        let mut deliver = |wave: Vec<Slice>| {
            // A wave has one slice of each of some jobs that follow one another.
            let deliveries = &mut deliveries[wave.first().map_or(0, |slice| slice.job)..];
            let take = |strip: &mut Vec<u8>, (slice, delivery): (Slice, &mut Delivery)| {
                delivery.take(&works[slice.job], slice, strip, pool, workers);
            };
            if workers.threads > 1 && wave.len() > 1 {
                // A small image has too few patches for all threads.
                wave.into_par_iter()
                    .zip(deliveries)
                    .for_each_init(Vec::new, take);
            } else {
                wave.into_iter()
                    .zip(deliveries)
                    .for_each(|pair| take(strip, pair));
            }
        };
        let (mut planned, mut decoded) = (planner.next(), Vec::new());
        while !planned.is_empty() || !decoded.is_empty() {
            // One thread runs these in turn, so that the blocks of one wave make room for the next.
            let (wave, finished) = (take(&mut planned), take(&mut decoded));
            ((), (planned, decoded)) = workers.join(
                || deliver(finished),
                || workers.join(|| planner.next(), || decode(wave)),
            );
        }
        deliveries
            .into_iter()
            .map(|delivery| delivery.result.expect("the planner ends every job"))
            .collect()
    }
}

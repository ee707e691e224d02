//! The reusable decoder.

use std::{io, num::NonZeroUsize, sync::Arc};

use wavelane_codestream::check_memory;
use wavelane_cpu::{Destination, Job, Order};

use crate::{
    DecodeOptions, Device, Image, Isa, Picture, Report, Result, Samples,
    devices::{Engine, Staged},
    plan::Plan,
};

/// How a [`Decoder`] runs. None of it changes the result.
#[derive(Clone, Debug, Default)]
pub struct DecoderOptions {
    /// The threads to use.
    pub threads: Threads,
    /// The instruction set, if not [`Isa::best`].
    pub isa: Option<Isa>,
    /// The CPU or a GPU.
    pub device: Device,
}

/// The threads that a [`Decoder`] uses.
#[derive(Clone, Debug, Default)]
pub enum Threads {
    /// The rayon pool that the call is made in, or else the global one.
    #[default]
    Ambient,
    /// This many of its own. With one, all work is done on the calling thread.
    Count(NonZeroUsize),
    /// The caller's pool.
    Pool(Arc<rayon::ThreadPool>),
}

/// The caller's memory for one plane. It needs no alignment.
#[derive(Debug)]
pub struct Buffer<'a> {
    /// The rows. The last needs no padding, and bytes between rows are never touched.
    pub bytes: &'a mut [u8],
    /// The distance in bytes from the start of a row to the start of the next.
    pub stride: usize,
}

/// A run of whole rows of one plane.
#[derive(Clone, Copy, Debug)]
pub struct Rows<'a> {
    /// The plane's index in the [`Layout`](crate::Layout).
    pub plane: usize,
    /// The index of the first row.
    pub y: u32,
    /// The number of rows.
    pub count: u32,
    /// The rows, with no padding between them and no particular alignment.
    pub bytes: &'a [u8],
}

/// Decodes images. Keep one for many images: it reuses its threads and scratch memory.
pub struct Decoder {
    engine: Engine,
    /// Never a count above one, for which a pool has been made.
    threads: Threads,
}

impl Default for Decoder {
    fn default() -> Self {
        Self {
            engine: Engine::new(Isa::best()),
            threads: Threads::Ambient,
        }
    }
}

impl Decoder {
    /// A decoder with chosen threads or instruction set. It fails only if threads or a GPU's
    /// queues cannot start.
    pub fn new(options: DecoderOptions) -> Result<Self> {
        let threads = options.threads.start()?;
        Ok(Self {
            engine: Engine::on(
                options.device,
                options.isa.unwrap_or_else(Isa::best),
                matches!(threads, Threads::Count(_)),
            )?,
            threads,
        })
    }

    /// Decodes into a new picture.
    pub fn decode(&mut self, image: &Image, options: &DecodeOptions) -> Result<Picture> {
        self.decode_batch([(image, options)]).remove(0)
    }

    /// Decodes into the caller's buffers, one for each plane of [`Image::layout`].
    ///
    /// Their sizes are checked before anything is written.
    pub fn decode_into(
        &mut self,
        image: &Image,
        options: &DecodeOptions,
        buffers: &mut [Buffer],
    ) -> Result<Report> {
        self.decode_batch_into([(image, options, buffers)])
            .remove(0)
    }

    /// Decodes many images at once into the caller's buffers. The results are in the same order,
    /// and one failure does not affect the others.
    pub fn decode_batch_into<'i, 'a: 'i, 'b: 'i>(
        &mut self,
        images: impl IntoIterator<Item = (&'i Image<'a>, &'i DecodeOptions, &'i mut [Buffer<'b>])>,
    ) -> Vec<Result<Report>> {
        let mut images = Vec::from_iter(images);
        let plans = Vec::from_iter(images.iter().map(|(image, options, buffers)| {
            let plan = Plan::new(image, options)?;
            let sizes = buffers.iter().map(|it| (it.bytes.len(), it.stride));
            plan.layout.check_buffers(sizes).map(|()| plan)
        }));
        let jobs = images
            .iter_mut()
            .zip(&plans)
            .filter_map(|((image, options, buffers), plan)| {
                let buffers = buffers
                    .iter_mut()
                    .map(|buffer| (&mut *buffer.bytes, buffer.stride));
                let destination = Destination::Buffers(buffers.collect());
                Some(job(image, options, plan.as_ref().ok()?, destination))
            });
        let mut outcomes = self.run(jobs.collect()).into_iter();
        let finish = |plan: Result<Plan>| {
            let warnings = plan?.warnings;
            Ok(report(
                warnings,
                outcomes.next().expect("each plan was a job")?,
            ))
        };
        plans.into_iter().map(finish).collect()
    }

    /// Decodes a strip at a time, in memory that follows the width and not the area.
    ///
    /// `sink` gets each plane's rows from top to bottom; runs of different planes alternate.
    /// Its error ends the decode. A decode can fail after some rows have been given.
    pub fn decode_rows(
        &mut self,
        image: &Image,
        options: &DecodeOptions,
        mut sink: impl FnMut(Rows) -> io::Result<()> + Send,
    ) -> Result<Report> {
        let plan = Plan::new(image, options)?;
        let mut sink = |plane: usize, y, bytes: &[u8]| {
            let count = (bytes.len() as u64 / plan.layout.planes[plane].row_bytes()) as u32;
            sink(Rows {
                plane,
                y,
                count,
                bytes,
            })
        };
        let job = job(image, options, &plan, Destination::Sink(&mut sink));
        Ok(report(
            plan.warnings.clone(),
            self.run(vec![job]).remove(0)?,
        ))
    }

    /// Decodes many images at once, which fills the vector lanes that one small image cannot.
    ///
    /// The results are in the same order, and one failure does not affect the others. Each image
    /// has its own memory limit.
    pub fn decode_batch<'i, 'a: 'i>(
        &mut self,
        images: impl IntoIterator<Item = (&'i Image<'a>, &'i DecodeOptions)>,
    ) -> Vec<Result<Picture>> {
        let images = Vec::from_iter(images);
        let mut prepared = Vec::from_iter(
            images
                .iter()
                .map(|(image, options)| allocate(image, options)),
        );
        let jobs = images
            .iter()
            .zip(&mut prepared)
            .filter_map(|((image, options), prepared)| {
                let (plan, planes) = prepared.as_mut().ok()?;
                let strides = plan
                    .layout
                    .planes
                    .iter()
                    .map(|plane| plane.row_bytes() as usize);
                let buffers = planes.iter_mut().map(Samples::as_bytes_mut).zip(strides);
                Some(job(
                    image,
                    options,
                    plan,
                    Destination::Buffers(buffers.collect()),
                ))
            });
        let mut outcomes = self.run(jobs.collect()).into_iter();
        let pictures = prepared.into_iter().map(|prepared| {
            let (
                Plan {
                    layout, warnings, ..
                },
                planes,
            ) = prepared?;
            let outcome = outcomes.next().expect("each prepared image was a job")?;
            Ok(Picture {
                layout,
                planes,
                report: report(warnings, outcome),
            })
        });
        pictures.collect()
    }

    fn run(&mut self, jobs: Vec<Staged>) -> Vec<Result<wavelane_codestream::Report>> {
        self.threads.run(|threads| self.engine.run(jobs, threads))
    }
}

/// Plans a decode and makes its picture, which comes out of the memory limit.
fn allocate(image: &Image, options: &DecodeOptions) -> Result<(Plan, Vec<Samples>)> {
    let mut plan = Plan::new(image, options)?;
    let bytes = plan
        .layout
        .planes
        .iter()
        .fold(0u64, |sum, plane| sum.saturating_add(plane.bytes()));
    check_memory(bytes, options.memory_limit)?;
    plan.request.memory_limit -= bytes;
    let planes = plan
        .layout
        .planes
        .iter()
        .map(Samples::zeroed)
        .collect::<Result<_>>()?;
    Ok((plan, planes))
}

fn job<'a>(
    image: &'a Image,
    options: &'a DecodeOptions,
    plan: &'a Plan,
    destination: Destination<'a>,
) -> Staged<'a> {
    let order = order(image, options, plan);
    (Job { order, destination }, plan.stage.as_ref())
}

pub(crate) fn order<'a>(image: &'a Image, options: &'a DecodeOptions, plan: &'a Plan) -> Order<'a> {
    Order {
        codestream: &image.codestream,
        request: plan.request.clone(),
        planes: &plan.planes,
        progress: options.progress.as_ref().map(|progress| &*progress.0 as _),
    }
}

pub(crate) fn report(mut warnings: Vec<String>, outcome: wavelane_codestream::Report) -> Report {
    warnings.extend(outcome.warnings);
    Report {
        warnings,
        missing: outcome.losses,
    }
}

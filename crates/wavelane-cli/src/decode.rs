//! `wavelane decode`.

use std::{mem, path::Path};

use rayon::prelude::*;
use wavelane::{
    ColorSpace, DecodeOptions, Decoder, Error, Format, Image, Info, Layout, Picture, Report, Rows,
};

use crate::{
    args::{self, Shared},
    batch::{FILES_AT_ONCE, Files, Tally},
    console::Console,
    failure::{Failure, Result},
    input::{self, Input},
    output::Outputs,
    write::{FileType, Writer},
};

/// An image of up to this many bytes cannot fill the vector lanes or the threads by itself.
const SMALL_IMAGE: u64 = 2 << 20;
/// How many bytes of small images to decode together, for each thread.
const BATCH_BYTES: u64 = 8 << 20;

pub fn run(args: &args::Decode, shared: &Shared, console: &mut Console) -> Result<()> {
    Files::check_call(&args.inputs, &args.output, "png")?;
    let file_type = FileType::of(&args.output)?;
    let options = args.options(shared)?;
    let files = Files::new(&args.inputs, &input::JPEG_2000, &args.output, console)?;

    shared.start_threads()?;

    let mut run = Run {
        file_type,
        options,
        conversion: &args.conversion,
        outputs: files.outputs(shared),
        decoder: crate::devices::decoder(shared.device)?,
        tally: Tally::new(&files, console),
    };
    run.all(files.pairs());
    run.tally.finish()
}

/// One input that is open, and whose output has passed every check that needs no pixels.
struct Job<'a> {
    input: &'a Input,
    path: &'a Path,
    image: Image<'static>,
    options: DecodeOptions,
    layout: Layout,
}

impl Job<'_> {
    fn bytes(&self) -> u64 {
        self.layout
            .planes
            .iter()
            .fold(0, |sum, plane| sum.saturating_add(plane.bytes()))
    }

    fn input_failure(&self, error: Error) -> Failure {
        let advice = match error {
            Error::Truncated(_) | Error::Damaged(_) if !self.options.partial => {
                " (--partial decodes what is there)"
            }
            Error::Limit(_) => " (see --memory-limit)",
            _ => "",
        };
        Failure::of(self.input, format!("{error}{advice}"))
    }
}

struct Run<'a> {
    file_type: FileType,
    options: DecodeOptions,
    conversion: &'a args::Conversion,
    outputs: Outputs<'a>,
    decoder: Decoder,
    tally: Tally<'a>,
}

impl<'a> Run<'a> {
    /// Streams large images one by one, and gathers small ones into batches.
    fn all(&mut self, files: impl Iterator<Item = (&'a Input, &'a Path)>) {
        let threads = rayon::current_num_threads() as u64;
        let budget = (BATCH_BYTES * threads).min(self.options.memory_limit / 8);
        let mut batch = Vec::new();
        for (input, path) in files {
            match self.open(input, path) {
                Err(failure) => self.record(input, Err(failure)),
                Ok(job) if job.bytes() > SMALL_IMAGE.min(budget) => self.stream(job),
                Ok(job) => batch.push(job),
            }
            if batch.len() == FILES_AT_ONCE || batch.iter().map(Job::bytes).sum::<u64>() > budget {
                self.batch(mem::take(&mut batch));
            }
        }
        self.batch(batch);
    }

    fn open(&self, input: &'a Input, path: &'a Path) -> Result<Job<'a>> {
        let image = input.open()?;
        let mut options = self.options.clone();
        if let FileType::Y4m(_) = self.file_type
            && options.format.is_none()
        {
            (options.format, options.components_as_coded) = (nearest_video(&image.info()), false);
        }
        let mut layout = image
            .layout(&options)
            .map_err(|error| Failure::of(input, error))?;
        if layout.planes.len() > 1
            && !self.file_type.holds_planes()
            && let Some(as_one) = interleaved(&image, &options, &layout)
        {
            (options, layout) = as_one;
        }
        self.file_type
            .check(&layout)
            .map_err(|refusal| Failure::of(input, refusal))?;
        for path in self.file_type.paths(path, &layout) {
            self.outputs
                .check(&path)
                .map_err(|error| Failure::on_output(&path, error))?;
        }
        if let Some(warning) = layout
            .video
            .and_then(|video| self.conversion.overruled(video))
        {
            self.tally.console.warn(input, &warning);
        }
        Ok(Job {
            input,
            path,
            image,
            options,
            layout,
        })
    }

    fn stream(&mut self, mut job: Job) {
        job.options.progress = Some(self.tally.progress(true));
        let decoder = &mut self.decoder;
        let result = write(&job, self.file_type, &self.outputs, |writer| {
            let mut output_failed = false;
            let sink = |rows: Rows| writer.write(rows).inspect_err(|_| output_failed = true);
            decoder
                .decode_rows(&job.image, &job.options, sink)
                .map_err(|error| match error {
                    Error::Io(error) if output_failed => Failure::on_output(job.path, error),
                    error => job.input_failure(error),
                })
        });
        self.record(job.input, result);
    }

    fn batch(&mut self, jobs: Vec<Job>) {
        if jobs.len() < 2 {
            return jobs.into_iter().for_each(|job| self.stream(job));
        }
        let pictures = self
            .decoder
            .decode_batch(jobs.iter().map(|job| (&job.image, &job.options)));
        let (file_type, outputs) = (self.file_type, &self.outputs);
        let save = |(job, picture): (&Job, wavelane::Result<Picture>)| {
            let picture = picture.map_err(|error| job.input_failure(error))?;
            write(job, file_type, outputs, |writer| {
                for (plane, samples) in picture.planes.iter().enumerate() {
                    let count = job.layout.planes[plane].height;
                    let rows = Rows {
                        plane,
                        y: 0,
                        count,
                        bytes: samples.as_bytes(),
                    };
                    writer
                        .write(rows)
                        .map_err(|error| Failure::on_output(job.path, error))?;
                }
                Ok(picture.report)
            })
        };
        let results: Vec<_> = jobs.par_iter().zip(pictures).map(save).collect();
        for (job, result) in jobs.iter().zip(results) {
            self.record(job.input, result);
        }
    }

    fn record(&mut self, input: &Input, result: Result<Report>) {
        if let Some(Report { warnings, missing }) = self.tally.record(result) {
            self.tally.console.warn_of_all(input, &warnings);
            if !missing.is_empty() {
                let text = format!("partial picture: {}", missing.join("; "));
                self.tally.console.warn(input, &text);
            }
        }
    }
}

/// The format of y4m that changes the stored samples least.
fn nearest_video(info: &Info) -> Option<Format> {
    let bits = info.components[0].depth.bits.clamp(8, 16);
    let chroma = match info
        .components
        .get(2)
        .map(|component| component.subsampling)
    {
        None if info.color == ColorSpace::Gray => return format!("sgray{bits}").parse().ok(),
        Some((2, 2)) => "i420",
        Some((2, 1)) => "i422",
        _ => "i444",
    };
    if bits == 8 {
        chroma.parse()
    } else {
        format!("{chroma}p{bits}").parse()
    }
    .ok()
}

/// Options that give the same values as the components `coded`, but in one plane, if any do.
fn interleaved(
    image: &Image,
    options: &DecodeOptions,
    coded: &Layout,
) -> Option<(DecodeOptions, Layout)> {
    let mut options = options.clone();
    options.components_as_coded = false;
    options
        .components
        .get_or_insert_with(|| (0..coded.planes.len() as u16).collect());
    let mut layout = image.layout(&options).ok()?;
    if layout.color != coded.color {
        // Y'CbCr would become RGB.
        options.assume_color = Some(ColorSpace::Unknown);
        layout = image.layout(&options).ok()?;
    }
    let is_whole = coded
        .planes
        .iter()
        .all(|plane| plane.scale == layout.planes[0].scale);
    is_whole.then_some((options, layout))
}

/// Opens a job's output, lets `fill` give it every row, and puts it in place.
fn write(
    job: &Job,
    file_type: FileType,
    outputs: &Outputs,
    fill: impl FnOnce(&mut dyn Writer) -> Result<Report>,
) -> Result<Report> {
    let failure = |error| Failure::on_output(job.path, error);
    let mut warnings = Vec::new();
    let mut writer = file_type
        .create(job.path, &job.layout, outputs, &mut warnings)
        .map_err(failure)?;
    let mut report = fill(&mut *writer)?;
    writer.finish().map_err(failure)?;
    report.warnings.append(&mut warnings);
    Ok(report)
}

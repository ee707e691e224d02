//! The encoder: from a picture's samples to a codestream.
//!
//! `sweep` sends the picture through the wavelet, a wave of rows at a time, and shows each
//! code-block to a visitor while it is in cache. One visitor, `output`, codes the blocks. For a
//! lossy file another, `survey`, first gathers statistics, from which `rate` chooses the step size.

mod compare;
mod crew;
mod output;
mod patch;
mod picture;
mod quantize;
mod rate;
mod steps;
mod survey;
mod sweep;
mod truncate;
mod wavelet;

use std::{ops::ControlFlow, path::Path};

use wavelane_codestream::{
    BlockStyle, ComponentStyle, Error, Result, Wavelet,
    job::Sink,
    jp2,
    write::{Stream, Writer},
};
use wavelane_math::Isa;

pub(crate) use self::crew::lock;
pub use self::picture::{Channel, Picture, Pixels, PlaneSize, ReadRows};
use self::{
    crew::Crew, output::Output, steps::Steps, sweep::Sweep, truncate::Truncation, wavelet::Sample,
};

/// What a file must achieve.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Target {
    /// Every sample.
    Lossless,
    /// A size, boxes included.
    Bytes(u64),
    /// A peak signal-to-noise ratio in dB.
    Psnr(f64),
}

/// Decodes a file into a sink, with a plane for each component, under a memory limit.
pub type Decode<'a> = &'a mut (dyn FnMut(Stream, Sink, u64) -> Result<()> + Send);

/// One image to encode.
pub struct Job<'a> {
    /// The headers, but for the wavelet filter and quantisation. All components and tiles have the
    /// main header's style, and image and tiles start at the origin.
    pub writer: Writer,
    /// What comes before the codestream's box; nothing if it has none.
    pub boxes: Vec<u8>,
    /// The samples.
    pub picture: Picture<'a>,
    /// What the file must achieve.
    pub target: Target,
    /// With [`Target::Bytes`] and classic blocks: the most for one component.
    pub component_bytes: u64,
    /// From 1 to 7.
    pub guard_bits: u8,
    /// Whether to decode the result and compare it with the picture.
    pub verify: bool,
    /// The decoder for that, and for [`Target::Psnr`].
    pub decode: Decode<'a>,
    /// The most memory to use. Coded bytes that do not fit go to a temporary file.
    pub memory_limit: u64,
    /// Where that file is, if not in the system's folder.
    pub spill_folder: Option<&'a Path>,
    /// Gets the fraction done from time to time, and can cancel.
    pub progress: Option<&'a (dyn Fn(f64) -> ControlFlow<()> + Sync)>,
}

/// A file that is ready to be written.
pub struct Encoded {
    writer: Writer,
    boxes: Vec<u8>,
    output: Output,
    /// Whether it has every pass of the reversible wavelet.
    pub lossless: bool,
    /// In dB, if the file has been decoded.
    pub psnr: Option<f64>,
    /// How it differs from what was asked for.
    pub warnings: Vec<String>,
}

impl Encoded {
    /// Its bytes.
    pub fn stream(&self) -> Result<Stream<'_>> {
        arrange(&self.writer, &self.boxes, &self.output)
    }
}

fn arrange<'a>(writer: &Writer, boxes: &[u8], output: &'a Output) -> Result<Stream<'a>> {
    let mut stream = writer.write(&output.coded, &output.store)?;
    if !boxes.is_empty() {
        stream.prepend(&[boxes, &jp2::codestream_box(Some(stream.len()))].concat());
    }
    Ok(stream)
}

/// Encodes images, and keeps its threads' working memory for the next ones.
pub struct Engine {
    crew: Crew,
}

impl Engine {
    /// An engine that uses this instruction set.
    pub fn new(isa: Isa) -> Self {
        Self {
            crew: Crew::new(isa),
        }
    }

    /// With one thread, all work is done on the caller's. Otherwise it is done in the current rayon
    /// pool, which must have that many.
    pub fn run(&mut self, job: Job, threads: usize) -> Result<Encoded> {
        // Each thread needs memory, and more rows in a wave.
        let fits = sweep::memory(&job, threads, size_of::<f32>()) <= job.memory_limit / 2;
        // A crew that fails or panics is not kept: its block coders may still hold blocks.
        let fresh = Crew::new(self.crew.isa);
        let mut crew = std::mem::replace(&mut self.crew, fresh);
        crew.resize(if fits { threads.max(1) } else { 1 });
        let encoded = Run::new(job, &crew)?.finish()?;
        self.crew = crew;
        Ok(encoded)
    }
}

/// Tells how far the work has come, although the number of passes is not known beforehand.
struct Meter<'a> {
    callback: Option<&'a (dyn Fn(f64) -> ControlFlow<()> + Sync)>,
    /// The fractions at which the current pass starts and ends.
    pass: (f64, f64),
}

impl Meter<'_> {
    /// Starts a pass that counts for this share of the work that is left.
    fn start(&mut self, share: f64) {
        let done = self.pass.1;
        self.pass = (done, done + share * (1.0 - done));
    }

    fn tell(&self, fraction: f64) -> Result<()> {
        let (start, end) = self.pass;
        match (self.callback).map(|callback| callback(end.min(start + fraction * (end - start)))) {
            Some(ControlFlow::Break(())) => Err(Error::Cancelled),
            _ => Ok(()),
        }
    }
}

/// A job under way.
struct Run<'a> {
    job: Job<'a>,
    crew: &'a Crew,
    meter: Meter<'a>,
    /// The number of code-blocks.
    blocks: u64,
    warnings: Vec<String>,
}

/// The coded blocks, and their PSNR if it has been measured.
type Attempt = (Output, Option<f64>);

impl<'a> Run<'a> {
    fn new<'j: 'a>(job: Job<'j>, crew: &'a Crew) -> Result<Self> {
        let callback = job.progress;
        let mut run = Self {
            job: Job {
                picture: job.picture.shorten(),
                decode: job.decode as _,
                ..job
            },
            crew,
            meter: Meter {
                callback,
                pass: (0.0, 0.0),
            },
            blocks: 0,
            warnings: Vec::new(),
        };
        run.set_steps(None)?;
        for index in 0..run.job.writer.tile_count() {
            for band in run.job.writer.tile(index)?.bands {
                let blocks = band.rect.cells(band.block_size).area();
                run.blocks = run.blocks.saturating_add(blocks);
            }
        }
        Ok(run)
    }

    fn finish(mut self) -> Result<Encoded> {
        // Arranging a file without blocks finds impossible options before any work is done.
        self.spare_memory(1)?;
        self.empty_size()?;
        let (output, mut psnr) = match self.job.target {
            Target::Lossless => (self.lossless()?, None),
            Target::Bytes(budget) => (self.fit_bytes(budget)?, None),
            Target::Psnr(target) => self.reach_psnr(target)?,
        };
        if self.job.verify && psnr.is_none() {
            psnr = Some(self.measure(&output)?);
        }
        let lossless = self.style().wavelet == Wavelet::Reversible;
        if lossless && psnr.is_some_and(f64::is_finite) {
            return Err(Error::Damaged(
                "verification failed: the file does not decode to the input".into(),
            ));
        }
        self.meter.pass.1 = 1.0;
        self.meter.tell(f64::MAX)?;
        Ok(Encoded {
            writer: self.job.writer,
            boxes: self.job.boxes,
            output,
            lossless,
            psnr,
            warnings: self.warnings,
        })
    }

    fn style(&self) -> &ComponentStyle {
        self.job.writer.header.component_style(0)
    }

    fn is_ht(&self) -> bool {
        self.style().block_style.has(BlockStyle::HT)
    }

    fn layers(&self) -> u16 {
        self.job.writer.header.tile_style().layers
    }

    /// Whether every pass is a place to cut, and so needs its gain.
    fn needs_gains(&self) -> bool {
        let is_cut = matches!(self.job.target, Target::Bytes(_))
            && self.style().wavelet == Wavelet::Irreversible;
        !self.is_ht() && (self.layers() > 1 || is_cut)
    }

    /// Chooses the 9/7 wavelet with a step, or else the 5/3.
    fn set_steps(&mut self, step: Option<f64>) -> Result<Steps> {
        Steps::set(&mut self.job.writer, step, self.job.guard_bits)
    }

    fn stream<'o>(&self, output: &'o Output) -> Result<Stream<'o>> {
        arrange(&self.job.writer, &self.job.boxes, output)
    }

    /// The size of the file with every block empty.
    fn empty_size(&self) -> Result<u64> {
        Ok(self.stream(&Output::empty())?.len())
    }

    /// The memory that is left for coded bytes, if the wavelet's samples are of this size.
    fn spare_memory(&self, sample_bytes: usize) -> Result<u64> {
        let style = self.style().block_style;
        let many_cuts = self.needs_gains() || style.segment_end(0) < u32::MAX;
        let for_block = output::bytes_for_block(many_cuts, self.layers());
        let needed = sweep::memory(&self.job, self.crew.threads(), sample_bytes)
            .saturating_add(self.blocks.saturating_mul(for_block));
        let limit = self.job.memory_limit;
        limit.checked_sub(needed).ok_or_else(|| {
            Error::Limit(format!(
                "encoding needs {needed} bytes of memory or more; the limit is {limit}"
            ))
        })
    }

    fn sweep(&mut self, share: f64) -> Sweep<'_, 'a> {
        self.meter.start(share);
        Sweep {
            writer: &self.job.writer,
            picture: &mut self.job.picture,
            crew: self.crew,
            meter: &self.meter,
        }
    }

    /// Codes every block with all its passes.
    fn code<T: Sample>(&mut self, steps: &Steps) -> Result<Output> {
        let spare = self.spare_memory(size_of::<T>())?;
        let output = Output::new(self.blocks, steps, spare, self.job.spill_folder)?;
        let (gains, style) = (self.needs_gains(), self.style().block_style);
        let share = match self.job.target {
            Target::Psnr(_) => 0.3,
            _ if self.job.verify => 0.5,
            Target::Bytes(_) => 0.9,
            Target::Lossless => 0.99,
        };
        output.fill::<T>(self.sweep(share), steps, style, gains)
    }

    fn lossless(&mut self) -> Result<Output> {
        let steps = self.set_steps(None)?;
        let header = &self.job.writer.header;
        let has_rct = header.tile_style().component_transform;
        let bits = (header.components.iter().enumerate())
            .map(|(index, component)| component.depth + u8::from(has_rct && index < 3));
        // No 5/3 coefficient is over 8.3 times the largest magnitude of a sample, however many
        // levels there are, and a lifting step adds two. That takes 5 more bits.
        let mut output = match bits.max().unwrap_or(0) + 5 {
            ..=16 => self.code::<i16>(&steps),
            17..=32 => self.code::<i32>(&steps),
            _ => self.code::<i64>(&steps),
        }?;
        steps::make_room(&mut self.job.writer, &output.bits);
        self.spread(&mut output);
        Ok(output)
    }

    /// Divides all passes among the layers.
    fn spread(&self, output: &mut Output) {
        if self.layers() > 1 {
            Truncation::new(output, self.layers()).keep_all(&mut output.coded);
        }
    }

    /// Decodes the file, and gives its PSNR.
    fn measure(&mut self, output: &Output) -> Result<f64> {
        self.meter.start(0.5);
        // A decoder spends what it may on long waves, so it first gets only what a sweep takes.
        let (limit, threads) = (self.job.memory_limit, self.crew.threads());
        let modest = sweep::memory(&self.job, threads, size_of::<i16>()).max(16 << 20);
        match self.compare(output, modest.min(limit)) {
            Err(Error::Limit(_)) if modest < limit => {
                self.meter.start(0.5);
                self.compare(output, limit)
            }
            outcome => outcome,
        }
    }

    fn compare(&mut self, output: &Output, memory_limit: u64) -> Result<f64> {
        let (stream, job) = (self.stream(output)?, &mut self.job);
        let (header, isa) = (&job.writer.header, self.crew.isa);
        compare::psnr(header, &mut job.picture, isa, &self.meter, |sink| {
            (job.decode)(stream, sink, memory_limit)
        })
    }
}

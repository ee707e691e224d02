//! The reusable encoder.

mod feed;
mod headers;
mod input;
mod options;

use std::{fmt::Display, io::Write, num::NonZeroUsize};

use wavelane_codestream::{Rect, job::Sink, write::Stream};
use wavelane_cpu::encode::{self as engine, Encoded, Engine, Job};

use self::feed::{Conversion, Feed};
pub use self::{
    input::{Input, Pixels, RowSource},
    options::{EncodeOptions, Rate},
};
use crate::{
    DecodeOptions, Decoder, DecoderOptions, Device, Error, Image, Isa, Result, Threads,
    wrapper::Contents,
};

/// How an [`Encoder`] runs. None of it changes the result.
#[derive(Clone, Debug, Default)]
pub struct EncoderOptions {
    /// The threads to use.
    pub threads: Threads,
    /// The instruction set, if not [`Isa::best`].
    pub isa: Option<Isa>,
}

/// What an encode made.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct EncodeReport {
    /// The size of the file.
    pub bytes: u64,
    /// Whether it holds every sample exactly, after any conversion of format.
    pub lossless: bool,
    /// The PSNR of the decoded file in dB, with `verify` or [`Rate::Psnr`]; infinite if it is exact.
    pub psnr: Option<f64>,
    /// What the file does not carry, and how it differs from what was asked for.
    pub warnings: Vec<String>,
}

/// Encodes images. Keep one for many images: it reuses its threads and scratch memory.
pub struct Encoder {
    engine: Engine,
    threads: Threads,
    isa: Isa,
}

impl Default for Encoder {
    fn default() -> Self {
        Self::new(EncoderOptions::default()).expect("it starts no threads")
    }
}

impl Encoder {
    /// An encoder with chosen threads or instruction set. It fails only if threads cannot start.
    pub fn new(options: EncoderOptions) -> Result<Self> {
        let isa = options.isa.unwrap_or_else(Isa::best);
        Ok(Self {
            engine: Engine::new(isa),
            threads: options.threads.start()?,
            isa,
        })
    }

    /// Encodes into memory.
    pub fn encode(
        &mut self,
        input: Input,
        options: &EncodeOptions,
    ) -> Result<(Vec<u8>, EncodeReport)> {
        let mut bytes = Vec::new();
        let report = self.deliver(input, options, |stream| {
            let length = usize::try_from(stream.len()).unwrap_or(usize::MAX);
            bytes.try_reserve_exact(length).map_err(|_| {
                Error::Limit(format!("the system cannot give {length} bytes of memory"))
            })?;
            Ok(stream.write_to(&mut bytes)?)
        })?;
        Ok((bytes, report))
    }

    /// Encodes to a writer, which needs no buffer and is not flushed. Nothing is written until all
    /// is coded and any verification has passed.
    pub fn encode_to(
        &mut self,
        input: Input,
        options: &EncodeOptions,
        out: &mut dyn Write,
    ) -> Result<EncodeReport> {
        self.deliver(input, options, |stream| Ok(stream.write_to(out)?))
    }

    fn deliver(
        &mut self,
        input: Input,
        options: &EncodeOptions,
        write: impl FnOnce(&Stream) -> Result<()>,
    ) -> Result<EncodeReport> {
        let mut warnings = Vec::new();
        let encoded = self.code(input, options, &mut warnings)?;
        let stream = encoded.stream()?;
        write(&stream)?;
        warnings.extend_from_slice(&encoded.warnings);
        Ok(EncodeReport {
            bytes: stream.len(),
            lossless: encoded.lossless,
            psnr: encoded.psnr,
            warnings,
        })
    }

    fn code(
        &mut self,
        input: Input,
        options: &EncodeOptions,
        warnings: &mut Vec<String>,
    ) -> Result<Encoded> {
        options.check()?;
        let options = &mut options.clone();
        if let Some(preset) = options.preset {
            preset.fit(&input, options, warnings)?;
        }
        let (width, height, mut layout, isa) = (input.width, input.height, input.layout, self.isa);
        let image = Rect::new(0..width, 0..height);
        let sizes = input::plane_sizes(&layout, image)?;
        if let Pixels::Buffers(buffers) = &input.pixels {
            layout.check_buffers(buffers.iter().map(|(bytes, stride)| (bytes.len(), *stride)))?;
        }
        let conversion = Conversion::new(&mut layout, (width, height), options, isa, warnings)?;
        let planes = input::plane_sizes(&layout, image)?;
        let (components, channels) = input::components(&mut layout, warnings)?;
        let writer = headers::writer(image, components, &layout, options, warnings)?;
        let contents = Contents {
            width,
            height,
            components: &writer.header.components,
            color: layout.color,
            lab: layout.lab,
            alpha: layout.alpha,
            metadata: &layout.metadata,
        };
        let boxes = contents.boxes(headers::container(options), warnings);
        let target = headers::target(&writer.header, options.rate);

        let buffers = match (&input.pixels, &conversion) {
            (Pixels::Buffers(buffers), None) => Some(buffers.clone()),
            _ => None,
        };
        let mut feed = Feed {
            pixels: input.pixels,
            sizes,
            conversion,
        };
        let engine = &mut self.engine;
        self.threads.run(|threads| {
            let mut read = |rows, planes: &mut [&mut [u8]]| feed.read(rows, planes);
            let job = Job {
                writer,
                boxes,
                picture: engine::Picture {
                    planes,
                    channels,
                    pixels: buffers
                        .map_or(engine::Pixels::Rows(&mut read), engine::Pixels::Buffers),
                },
                target,
                component_bytes: options.component_bytes.unwrap_or(u64::MAX),
                guard_bits: options.guard_bits.unwrap_or(2),
                verify: options.verify,
                decode: &mut |file, sink, limit| decode(file, sink, isa, threads, limit),
                memory_limit: options.memory_limit,
                spill_folder: options.spill_folder.as_deref(),
                progress: options.progress.as_ref().map(|progress| &*progress.0 as _),
            };
            engine.run(job, threads)
        })
    }
}

/// Decodes a new file as any reader would.
fn decode(file: Stream, sink: Sink, isa: Isa, threads: usize, memory_limit: u64) -> Result<()> {
    let mut decoder = Decoder::new(DecoderOptions {
        threads: match threads {
            1 => Threads::Count(NonZeroUsize::MIN),
            _ => Threads::Ambient,
        },
        isa: Some(isa),
        device: Device::Cpu,
    })?;
    let options = DecodeOptions {
        components_as_coded: true,
        memory_limit,
        ..DecodeOptions::default()
    };
    let image = Image::from_source(file)?;
    decoder.decode_rows(&image, &options, |rows| {
        sink(rows.plane, rows.y, rows.bytes)
    })?;
    Ok(())
}

fn refuse<T>(why: impl Display) -> Result<T> {
    Err(Error::Request(why.to_string()))
}

fn require(condition: bool, otherwise: impl Display) -> Result<()> {
    if condition { Ok(()) } else { refuse(otherwise) }
}

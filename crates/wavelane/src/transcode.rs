//! Changes a file's block coder, and none of its pixels.

use std::{
    io::{self, Write},
    path::PathBuf,
};

use wavelane_codestream::jp2::{Rebranded, codestream_box};
use wavelane_cpu::transcode::{Engine, Job};

use crate::{
    BlockCoder, Container, DecodeOptions, Error, Image, Isa, Progress, Result, Threads,
    wrapper::Contents,
};

/// How a [`Transcoder`] runs. None of it changes the result.
#[derive(Clone, Debug, Default)]
pub struct TranscoderOptions {
    /// The threads to use.
    pub threads: Threads,
    /// The instruction set, if not [`Isa::best`].
    pub isa: Option<Isa>,
}

/// What a transcode is to make.
#[derive(Clone, Debug)]
pub struct TranscodeOptions {
    /// The new block coder: HT, the default, or classic.
    pub to: BlockCoder,
    /// The kind of file. By default a bare codestream stays bare, and any other file keeps its
    /// boxes. JP2 becomes JPH for HT blocks.
    pub container: Option<Container>,
    /// The most working memory to use, in bytes. New blocks beyond half of it wait in a temporary
    /// file.
    pub memory_limit: u64,
    /// Where that is made, if not in the system's folder for such.
    pub spill_folder: Option<PathBuf>,
    /// Gets the fraction done, and can cancel.
    pub progress: Option<Progress>,
}

impl Default for TranscodeOptions {
    fn default() -> Self {
        Self {
            to: BlockCoder::Ht,
            container: None,
            memory_limit: DecodeOptions::default().memory_limit,
            spill_folder: None,
            progress: None,
        }
    }
}

/// What a transcode made.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct TranscodeReport {
    /// The size of the file.
    pub bytes: u64,
    /// Harmless faults of the source, and what changed besides the blocks, such as merged layers.
    pub warnings: Vec<String>,
}

/// Turns classic files into HT and back, without a wavelet transform. The new file decodes to the
/// same pixels as the old, lossy or not.
///
/// Keep one for many files: it reuses its threads and scratch memory.
pub struct Transcoder {
    engine: Engine,
    threads: Threads,
}

impl Default for Transcoder {
    fn default() -> Self {
        Self::new(TranscoderOptions::default()).expect("it starts no threads")
    }
}

impl Transcoder {
    /// A transcoder with chosen threads or instruction set. It fails only if threads cannot start.
    pub fn new(options: TranscoderOptions) -> Result<Self> {
        Ok(Self {
            engine: Engine::new(options.isa.unwrap_or_else(Isa::best)),
            threads: options.threads.start()?,
        })
    }

    /// Transcodes into memory.
    pub fn transcode(
        &mut self,
        image: &Image,
        options: &TranscodeOptions,
    ) -> Result<(Vec<u8>, TranscodeReport)> {
        let mut memory = Memory(Vec::new());
        let report = self.transcode_to(image, options, &mut memory)?;
        Ok((memory.0, report))
    }

    /// Transcodes to a writer, which needs no buffer and is not flushed. Nothing is written until
    /// every block is coded. A cut or damaged source is an error.
    pub fn transcode_to(
        &mut self,
        image: &Image,
        options: &TranscodeOptions,
        out: &mut dyn Write,
    ) -> Result<TranscodeReport> {
        let (boxes, codestream) = (&image.boxes, &image.codestream);
        let container = container(boxes.container, options)?;
        let mut warnings = boxes.warnings.clone();
        let (mut kept, mut new) = (None, Vec::new());
        match (boxes.container, container) {
            (Container::Codestream, Container::Codestream) => {}
            (Container::Codestream, _) => new = new_boxes(image, container, &mut warnings),
            (_, Container::Codestream) => warnings.push(dropped_boxes(image)?),
            _ => {
                kept = Some(Rebranded::new(
                    codestream.source(),
                    boxes,
                    container,
                    &mut warnings,
                )?)
            }
        }

        let job = Job {
            codestream,
            ht: options.to == BlockCoder::Ht,
            memory_limit: options.memory_limit,
            spill_folder: options.spill_folder.as_deref(),
            progress: options.progress.as_ref().map(|progress| &*progress.0 as _),
        };
        let done = self.threads.run(|threads| self.engine.run(&job, threads))?;
        let mut stream = done.writer.write(&done.coded, &done.store)?;
        if container != Container::Codestream {
            new.extend(codestream_box(Some(stream.len())));
            stream.prepend(&new);
        }

        let mut out = Counted { out, bytes: 0 };
        kept.iter()
            .try_for_each(|kept| kept.write_before(&mut out))?;
        stream.write_to(&mut out)?;
        kept.iter()
            .try_for_each(|kept| kept.write_after(&mut out))?;
        warnings.extend(done.report.warnings);
        Ok(TranscodeReport {
            bytes: out.bytes,
            warnings,
        })
    }
}

fn container(source: Container, options: &TranscodeOptions) -> Result<Container> {
    let refuse = |why: &str| Err(Error::Request(why.into()));
    match (options.to, options.container, source) {
        (BlockCoder::Mixed, ..) => refuse("the new block coder must be classic or HT"),
        (BlockCoder::Classic, Some(Container::Jph), _) => refuse("a JPH file needs HT blocks"),
        (_, Some(Container::Codestream), _) | (_, None, Container::Codestream) => {
            Ok(Container::Codestream)
        }
        (BlockCoder::Ht, ..) => Ok(Container::Jph),
        (_, Some(Container::Jpx), Container::Codestream) => Ok(Container::Jpx),
        _ => Ok(Container::Jp2),
    }
}

/// The boxes that say what a reader takes a bare codestream to hold.
fn new_boxes(image: &Image, container: Container, warnings: &mut Vec<String>) -> Vec<u8> {
    let (header, color) = (image.codestream.header(), image.channels.color);
    let contents = Contents {
        width: header.image.width(),
        height: header.image.height(),
        components: &header.components,
        color,
        lab: None,
        alpha: image.channels.ordered(color).1,
        metadata: &image.boxes.metadata,
    };
    contents.boxes(container, warnings)
}

/// The warning for a file that loses its boxes, unless its pixels would then change.
fn dropped_boxes(image: &Image) -> Result<String> {
    let (channels, _) = image.channels.ordered(image.channels.color);
    let as_coded = (0..image.codestream.header().components.len() as u16).map(|it| (it, None));
    if !channels
        .iter()
        .map(|it| (it.component, it.column))
        .eq(as_coded)
    {
        return Err(Error::Unsupported(
            "a bare codestream has no place for this file's palette or order of channels".into(),
        ));
    }
    Ok(
        "a bare codestream has no place for the boxes, which hold the colour space and metadata"
            .into(),
    )
}

/// A vector for which a failed allocation is an error.
struct Memory(Vec<u8>);

impl Write for Memory {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.0.try_reserve(bytes.len())?;
        self.0.write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

struct Counted<'a> {
    out: &'a mut dyn Write,
    bytes: u64,
}

impl Write for Counted<'_> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let written = self.out.write(bytes)?;
        self.bytes += written as u64;
        Ok(written)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.out.flush()
    }
}

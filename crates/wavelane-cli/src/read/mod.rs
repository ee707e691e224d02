//! The file types that `convert` reads. All give their pixels a few rows at a time.

mod npy;
mod plain;
mod png;
mod pnm;
mod tiff;
mod y4m;

use std::{
    fs::File,
    io::{self, BufReader, Read, Seek},
};

use wavelane::{
    Format, Metadata,
    pixel::{AlphaMode, Model, Range, Sample, Siting, Transfer},
};

use crate::{
    failure::is_dash,
    input::{self, Input},
    write::Timing,
};

/// A file being read.
pub trait Reader {
    /// Fills each plane's buffer with its next whole rows. Frames follow one another.
    fn read(&mut self, planes: &mut [&mut [u8]]) -> io::Result<()>;
}

/// An open file, and what its header says.
pub struct Picture {
    pub width: u32,
    pub height: u32,
    pub format: Format,
    pub frames: usize,
    pub range: Option<Range>,
    pub siting: Option<Siting>,
    pub timing: Timing,
    pub metadata: Metadata,
    /// What was assumed of its colours; `--from` makes this moot.
    pub doubt: Option<String>,
    pub warnings: Vec<String>,
    pub reader: Box<dyn Reader>,
}

impl Picture {
    fn new((width, height): (u32, u32), format: Format, reader: impl Reader + 'static) -> Self {
        Self {
            width,
            height,
            format,
            frames: 1,
            range: None,
            siting: None,
            timing: Timing::STILL,
            metadata: Metadata::default(),
            doubt: None,
            warnings: Vec::new(),
            reader: Box::new(reader),
        }
    }

    /// Takes floats for linear light, in a type that does not say.
    fn assume_floats_linear(mut self) -> Self {
        if self.format.sample.held_as().is_float()
            && self.metadata.icc.is_none()
            && matches!(self.format.model, Model::Gray | Model::Rgb)
        {
            self.format.transfer = Transfer::Linear;
            self.doubt = Some(format!("its floats were taken for {}", self.format));
        }
        self
    }
}

/// What the caller says of the input.
#[derive(Clone, Copy)]
pub struct Given {
    pub format: Option<Format>,
    pub size: Option<(u32, u32)>,
    pub memory_limit: u64,
}

type Open = fn(BufReader<File>, Given) -> io::Result<Picture>;

fn opener(start: &[u8]) -> Option<Open> {
    Some(match start {
        [0x89, b'P', b'N', b'G', ..] => png::open,
        [b'I', b'I', 42 | 43, 0, ..] | [b'M', b'M', 0, 42 | 43, ..] => tiff::open,
        [b'P', b'1'..=b'7' | b'F' | b'f', next, ..]
            if next.is_ascii_whitespace() || *next == b'#' =>
        {
            pnm::open
        }
        _ if start.starts_with(b"\x93NUMPY") => npy::open,
        _ if start.starts_with(b"YUV4MPEG2") => y4m::open,
        _ => return None,
    })
}

/// Opens a file by its first bytes, or as raw samples if a format and a size are given.
pub fn open(input: &Input, given: Given) -> io::Result<Picture> {
    let raw = given.format.zip(given.size);
    let raw_bytes = raw.map(|(format, (width, height))| format.bytes(width, height));
    let (mut file, start) = seekable(input, raw_bytes)?;
    let length = file.metadata()?.len();
    file.rewind()?;
    let file = BufReader::with_capacity(1 << 16, file);
    // Raw samples may start with anything.
    let mut picture = match (opener(&start).filter(|_| raw_bytes != Some(length)), raw) {
        (Some(open), _) => open(file, given)?,
        (None, Some((format, size))) => return plain::raw(file, format, size),
        _ if input::has_signature(&start) => {
            return fault("this is JPEG 2000; use `wavelane decode`");
        }
        _ => {
            return fault(
                "not PNG, TIFF, PNM, PFM, npy or y4m; for raw samples give --from and --size",
            );
        }
    };
    let (width, height, held) = (picture.width, picture.height, picture.format);
    if width == 0 || height == 0 {
        return fault(format!("the picture is {width} x {height}"));
    }
    if let Some((across, down)) = given.size.filter(|&size| size != (width, height)) {
        return fault(format!(
            "--size is {across} x {down}, but the file is {width} x {height}"
        ));
    }
    if let Some(format) = given.format {
        let memory = |it: Format| {
            let planes = it
                .shapes()
                .into_iter()
                .map(|shape| (shape.channels.len(), shape.step, shape.row_bytes(2)));
            (it.sample.held_as(), Vec::from_iter(planes))
        };
        if memory(format) != memory(held) {
            return fault(format!(
                "--from {format} does not fit its samples, which are laid out as {held}"
            ));
        }
        (picture.format, picture.doubt, picture.metadata.icc) = (format, None, None);
    }
    Ok(picture)
}

/// A file and its first bytes. Sizes are checked before anything is written, so a pipe is first
/// read to its end, unless it is plainly not what it should be.
fn seekable(input: &Input, raw_bytes: Option<u64>) -> io::Result<(File, Vec<u8>)> {
    let mut pipe: Box<dyn Read> = if is_dash(&input.0) {
        Box::new(io::stdin().lock())
    } else {
        let file = File::open(&input.0)?;
        if file.metadata()?.is_file() {
            let start = input::read_start(&file)?;
            return Ok((file, start));
        }
        Box::new(file)
    };
    let start = input::read_start(&mut pipe)?;
    let most = match opener(&start) {
        Some(_) => u64::MAX,
        None => raw_bytes.map_or(0, |bytes| bytes.saturating_add(1)),
    };
    let mut copy = tempfile::tempfile()?;
    let length = io::copy(&mut start.as_slice().chain(pipe).take(most), &mut copy)?;
    match raw_bytes {
        Some(expected) if length == most => fault(format!("expected {expected} bytes, got more")),
        _ => Ok((copy, start)),
    }
}

fn fault<T>(why: impl Into<String>) -> io::Result<T> {
    Err(io::Error::other(why.into()))
}

/// Grey or RGB, with alpha if the number of channels is even.
fn by_channels(channels: u64, sample: Sample) -> io::Result<Format> {
    let model = match channels {
        1 | 2 => Model::Gray,
        3 | 4 => Model::Rgb,
        _ => return fault(format!("expected 1 to 4 channels, got {channels}")),
    };
    let alpha = if channels.is_multiple_of(2) {
        AlphaMode::Straight
    } else {
        AlphaMode::None
    };
    Ok(Format {
        alpha,
        ..Format::new(model, sample)
    })
}

/// A number in a text header.
fn number<T: std::str::FromStr>(what: &str, text: &str) -> io::Result<T> {
    text.parse().or_else(|_| {
        fault(format!(
            "its {what} is {text:?}, which is not a valid number"
        ))
    })
}

/// Makes `memory` hold `bytes`, if the limit and the system allow.
pub fn allocate(memory: &mut Vec<u8>, bytes: u64, limit: u64) -> io::Result<()> {
    if bytes > limit {
        return fault(format!(
            "it needs {bytes} bytes of memory, and the limit is {limit} (see --memory-limit)"
        ));
    }
    let bytes = usize::try_from(bytes).map_err(io::Error::other)?;
    memory.try_reserve(bytes.saturating_sub(memory.len()))?;
    memory.resize(bytes, 0);
    Ok(())
}

/// Turns the packed samples of a row, first one highest, into bytes from 0 to 255.
fn unpack_bits(packed: &[u8], bits: u8, out: &mut [u8]) {
    let (in_byte, top) = (usize::from(8 / bits), (1 << bits) - 1);
    for (out, byte) in out.chunks_mut(in_byte).zip(packed) {
        for (out, place) in out.iter_mut().zip(1..=8) {
            *out = (byte >> (8 - bits * place) & top) * (255 / top);
        }
    }
}

//! The file types that `encode` and `convert` read. All give their rows a few at a time.

mod depth;
mod formatted;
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
    Alpha, ColorSpace, Depth, Format, Layout, Metadata, Plane, RowSource, SampleType,
    pixel::{Range, Siting, Transfer},
};

pub use self::formatted::{Picture, open};
use crate::{
    failure::is_dash,
    input::{self, Input, Kind},
    write::Timing,
};

/// An open file, whose rows hold its samples as it stores them.
pub struct Raster {
    pub size: (u32, u32),
    /// It has a format only where the file or the caller names one.
    pub layout: Layout,
    pub transfer: Transfer,
    /// The value of white, if it is not the highest that the depth allows.
    pub white: Option<u16>,
    /// For each channel, how many of its high bits were the original sample.
    pub significant_bits: Option<Vec<u8>>,
    /// The number of pictures in the file, of which only one is read.
    pub pages: usize,
    pub film: Option<Film>,
    /// Whether reading the rows again costs more than keeping them.
    pub is_compressed: bool,
    /// What was assumed of its colours; `--from` makes this moot.
    pub doubt: Option<String>,
    pub warnings: Vec<String>,
    pub rows: Box<dyn RowSource>,
}

/// What a film states. The rows of each frame follow those of the one before.
#[derive(Clone, Copy)]
pub struct Film {
    pub range: Option<Range>,
    pub siting: Option<Siting>,
    pub timing: Timing,
}

/// What the caller says of the input.
#[derive(Clone, Copy)]
pub struct Given {
    pub format: Option<Format>,
    pub size: Option<(u32, u32)>,
    pub memory_limit: u64,
}

type Open = fn(BufReader<File>, Given, usize) -> io::Result<Raster>;

fn opener(start: &[u8]) -> Option<Open> {
    Some(match start {
        [0x89, b'P', b'N', b'G', ..] => |file, given, _| png::open(file, given),
        [b'I', b'I', 42 | 43, 0, ..] | [b'M', b'M', 0, 42 | 43, ..] => tiff::open,
        [b'P', b'1'..=b'7' | b'F' | b'f', next, ..]
            if next.is_ascii_whitespace() || *next == b'#' =>
        {
            |file, _, _| pnm::open(file)
        }
        [b'P', b'G', b' ' | b'\t', ..] => |file, _, _| pnm::open_pgx(file),
        _ if start.starts_with(b"\x93NUMPY") => |file, given, _| npy::open(file, given),
        _ if start.starts_with(b"YUV4MPEG2") => |file, _, page| y4m::open(file, page),
        _ => return None,
    })
}

pub const PICTURES: Kind = Kind {
    name: "PNG, TIFF, PNM, PGX, npy, y4m or raw",
    extensions: &[
        "png", "tif", "tiff", "pbm", "pgm", "ppm", "pam", "pnm", "pgx", "npy", "y4m", "raw",
    ],
    has_signature: |start| opener(start).is_some(),
};

impl Raster {
    /// Opens a file by its first bytes, or as raw samples if a format and a size are given. `page`
    /// counts from 0.
    pub fn open(input: &Input, given: Given, page: usize) -> io::Result<Self> {
        let raw = given.format.zip(given.size);
        let raw_bytes = raw.map(|(format, (width, height))| format.bytes(width, height));
        let (mut file, start) = seekable(input, raw_bytes)?;
        let length = file.metadata()?.len();
        file.rewind()?;
        let file = BufReader::new(file);
        // Raw samples may start with anything.
        let mut raster = match (opener(&start).filter(|_| raw_bytes != Some(length)), raw) {
            (Some(open), _) => open(file, given, page)?,
            (None, Some((format, size))) => plain::raw(file, format, size)?,
            _ if input::has_signature(&start) => {
                return fault("this is JPEG 2000; use `wavelane decode` or `wavelane transcode`");
            }
            _ => {
                return fault(
                    "not PNG, TIFF, PNM, PFM, PGX, npy or y4m; for raw samples give --from and --size",
                );
            }
        };
        check_page(page, raster.pages)?;
        let (width, height) = raster.size;
        if width == 0 || height == 0 {
            return fault(format!("the picture is {width} x {height}"));
        }
        if let Some((across, down)) = given.size.filter(|&size| size != raster.size) {
            return fault(format!(
                "--size is {across} x {down}, but the file is {width} x {height}"
            ));
        }
        if let Some(format) = given.format {
            raster.take_for(format)?;
        }
        Ok(raster)
    }

    /// All the rows of each plane, unless they take more than `limit` bytes.
    pub fn read_whole(&mut self, limit: u64) -> io::Result<Option<Vec<Vec<u8>>>> {
        let planes = &self.layout.planes;
        if planes.iter().map(Plane::bytes).fold(0, u64::saturating_add) > limit {
            return Ok(None);
        }
        let read = |(index, plane): (usize, &Plane)| {
            // Memory grows only with the rows that the file really has.
            let (mut bytes, step) = (Vec::new(), ((1 << 20) / plane.row_bytes()).max(1));
            for y in (0..u64::from(plane.height)).step_by(step as usize) {
                let (start, end) = (bytes.len(), (y + step).min(plane.height.into()));
                allocate(&mut bytes, end * plane.row_bytes(), limit)?;
                self.rows.read(index, y as u32, &mut bytes[start..])?;
            }
            Ok(bytes)
        };
        planes
            .iter()
            .enumerate()
            .map(read)
            .collect::<io::Result<_>>()
            .map(Some)
    }

    fn new(size: (u32, u32), layout: Layout, rows: impl RowSource + 'static) -> Self {
        Self {
            size,
            layout,
            transfer: Transfer::Srgb,
            white: None,
            significant_bits: None,
            pages: 1,
            film: None,
            is_compressed: false,
            doubt: None,
            warnings: Vec::new(),
            rows: Box::new(rows),
        }
    }

    /// Puts the caller's word in place of the file's.
    fn take_for(&mut self, format: Format) -> io::Result<()> {
        let mut layout = Layout::of(format, None, self.size.0, self.size.1);
        let memory = |layout: &Layout| {
            let planes = layout.planes.iter();
            Vec::from_iter(planes.map(|plane| (plane.sample, plane.channels(), plane.scale)))
        };
        if memory(&layout) != memory(&self.layout) {
            let held = self
                .nearest_format()
                .map_or(self.describe(), |it| it.to_string());
            return fault(format!(
                "--from {format} does not fit its samples, which are laid out as {held}"
            ));
        }
        layout.metadata = Metadata {
            icc: None,
            ..self.layout.metadata.clone()
        };
        (self.layout, self.transfer) = (layout, format.transfer);
        (self.white, self.significant_bits, self.doubt) = (None, None, None);
        Ok(())
    }

    fn channels(&self) -> usize {
        self.layout.planes.iter().map(Plane::channels).sum()
    }

    fn describe(&self) -> String {
        let (sample, color) = (self.layout.planes[0].sample, self.layout.color);
        format!(
            "{} channels of {sample:?} in the {color} colour space",
            self.channels()
        )
    }

    /// Takes floats for linear light, in a type that does not say.
    fn assume_floats_linear(mut self) -> Self {
        if self.layout.planes[0].sample.is_float()
            && self.layout.metadata.icc.is_none()
            && matches!(self.layout.color, ColorSpace::Gray | ColorSpace::Rgb)
        {
            self.transfer = Transfer::Linear;
            let format = self.nearest_format();
            self.doubt = format.map(|format| format!("its floats were taken for {format}"));
        }
        self
    }
}

fn check_page(page: usize, pages: usize) -> io::Result<()> {
    match page < pages {
        true => Ok(()),
        false => fault(format!("it has no page {}, only {pages}", page + 1)),
    }
}

/// A file and its first bytes. Sizes are checked before anything is written, so a pipe is first
/// read to its end, unless it is plainly not what it should be.
fn seekable(input: &Input, raw_bytes: Option<u64>) -> io::Result<(File, Vec<u8>)> {
    if input::as_url(&input.0).is_some() {
        return fault("only JPEG 2000 files are read from URLs");
    }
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

/// The most channels that JPEG 2000 holds.
const MAX_CHANNELS: usize = 16384;

/// One plane of grey or RGB, with alpha if there are two or four channels; more have no meaning.
fn by_channels((width, height): (u32, u32), sample: SampleType, depths: Vec<Depth>) -> Layout {
    let channels = depths.len();
    Layout {
        planes: vec![Plane {
            width,
            height,
            sample,
            depths,
            origin: (0, 0),
            scale: (1, 1),
        }],
        format: None,
        video: None,
        color: match channels {
            1 | 2 => ColorSpace::Gray,
            3 | 4 => ColorSpace::Rgb,
            _ => ColorSpace::Unknown,
        },
        lab: None,
        alpha: matches!(channels, 2 | 4).then(|| Alpha {
            channel: channels - 1,
            premultiplied: false,
        }),
        metadata: Metadata::default(),
    }
}

/// Gives each channel a plane of its own.
fn make_planar(layout: &mut Layout) {
    let mut whole = layout.planes.remove(0);
    let depths = std::mem::take(&mut whole.depths);
    layout.planes.extend(depths.into_iter().map(|depth| Plane {
        depths: vec![depth],
        ..whole.clone()
    }));
}

/// The whole range of a type.
fn full_depth(sample: SampleType) -> Depth {
    Depth {
        bits: 8 * sample.bytes() as u8,
        signed: sample.is_signed() || sample.is_float(),
    }
}

/// A number in a text header.
fn number<T: std::str::FromStr>(what: &str, text: &str) -> io::Result<T> {
    text.parse().or_else(|_| {
        fault(format!(
            "its {what} is {text:?}, which is not a valid number"
        ))
    })
}

fn check_memory(bytes: u64, limit: u64) -> io::Result<()> {
    if bytes > limit {
        return fault(format!(
            "it needs {bytes} bytes of memory, and the limit is {limit} (see --memory-limit)"
        ));
    }
    Ok(())
}

/// Makes `memory` hold `bytes`, if the limit and the system allow.
pub fn allocate(memory: &mut Vec<u8>, bytes: u64, limit: u64) -> io::Result<()> {
    check_memory(bytes, limit)?;
    let bytes = usize::try_from(bytes).map_err(io::Error::other)?;
    memory.try_reserve(bytes.saturating_sub(memory.len()))?;
    memory.resize(bytes, 0);
    Ok(())
}

/// Turns the packed samples of a row, first one highest, into whole native-endian numbers.
fn unpack(packed: &[u8], depth: Depth, out: &mut [u8]) {
    let (bits, size) = (u32::from(depth.bits), depth.bytes());
    let (mut bytes, mut window, mut held) = (packed.iter(), 0u64, 0);
    for out in out.chunks_exact_mut(size) {
        while held < bits {
            window = window << 8 | u64::from(bytes.next().copied().unwrap_or(0));
            held += 8;
        }
        let top = window << (64 - held);
        held -= bits;
        match depth.signed {
            true => put(top as i64 >> (64 - bits), out),
            false => put((top >> (64 - bits)) as i64, out),
        }
    }
}

/// Stores a native-endian sample of 1, 2 or 4 bytes.
fn put(value: i64, out: &mut [u8]) {
    match out.len() {
        1 => out[0] = value as u8,
        2 => out.copy_from_slice(&(value as u16).to_ne_bytes()),
        _ => out.copy_from_slice(&(value as u32).to_ne_bytes()),
    }
}

/// An unsigned native-endian sample of 1 or 2 bytes.
fn get(sample: &[u8]) -> u16 {
    match *sample {
        [first, second] => u16::from_ne_bytes([first, second]),
        _ => sample[0].into(),
    }
}

fn check_sample(value: u16, most: u16) -> io::Result<u16> {
    match value <= most {
        true => Ok(value),
        false => fault(format!("expected samples of at most {most}, got {value}")),
    }
}

//! The command line. The comments on its items are the help text.

mod encode;

use std::{error::Error, path::PathBuf, str::FromStr};

use clap::{
    Args, Parser, Subcommand, ValueEnum,
    builder::{PossibleValuesParser, TypedValueParser},
    value_parser,
};
use wavelane::{
    ColorSpace, ConvertOptions, DecodeOptions, Format, Region, Video, Window,
    pixel::{Luminance, Matrix, Normalize, Range, Siting},
};

pub use self::encode::{Coder, Encode, Transcode};
use crate::{failure::Failure, interrupt};

const AFTER_HELP: &str = "\
Examples:
  wavelane decode scan.jp2 -o scan.png
  wavelane decode scan.jp2 -o preview.png --fit 1024x1024 --format srgb8
  wavelane decode scans/ -o 'out/{stem}.tif'
  wavelane encode scan.tif -o scan.jp2 --preset archive
  wavelane encode photo.png -o photo.jph --ratio 12
  wavelane transcode scans/ -o 'out/{stem}.jph' --to ht
  wavelane convert frame.png -o frame.raw --format nv12
  wavelane info scan.jp2 --json

A format is a model and a sample type, such as srgba8, linear-rgba32f or planar-srgb16f, or video.
  Models:   srgb srgba sbgr sbgra sargb sabgr sgray sgraya linear-rgb linear-rgba linear-gray
            linear-graya premul-rgba premul-srgba premul-sbgra ycbcr ycbcra hsv hsva lab xyz cmyk
  Samples:  8 to 16 (bits), 16s (signed), 16f, 32f
  Video:    yuyv uyvy nv12 nv21 nv16 i420 yv12 i422 i444 p010 p016 p210, i420p10 and the like

Exit status: 0 done, 1 an input or output failed, 2 a wrong call.

WAVELANE_SIMD=scalar|sse4|avx2|avx512|neon caps the instruction set.";

/// A fast, memory-safe JPEG 2000 codec
#[derive(Parser)]
#[command(name = "wavelane", version, after_help = AFTER_HELP)]
pub struct Cli {
    #[command(subcommand)]
    pub command: Command,
    #[command(flatten)]
    pub shared: Shared,
}

#[derive(Subcommand)]
pub enum Command {
    /// Decode JPEG 2000 to PNG, TIFF, PNM, PFM, PGX, npy, y4m or raw samples
    Decode(Decode),
    /// Encode PNG, TIFF, PNM, PGX, npy, y4m or raw samples as JPEG 2000, without loss by default
    Encode(Encode),
    /// Turn classic JPEG 2000 into HTJ2K or back, without changing a pixel
    Transcode(Transcode),
    /// Convert PNG, TIFF, PNM, PFM, PGX, npy, y4m or raw samples to another pixel format
    Convert(Convert),
    /// Show what a file's headers say
    Info(Info),
    /// List the CPU and the GPUs, and say why any cannot be used
    Devices,
    /// Print a shell's completion script
    Completions {
        /// The shell
        shell: clap_complete::Shell,
    },
    /// Print the manual page
    Man,
}

#[derive(Args)]
#[command(next_help_heading = "Shared options")]
pub struct Shared {
    /// How many threads to use [default: one for each core]
    #[arg(long, global = true, value_name = "N", value_parser = value_parser!(u16).range(1..=4096))]
    pub threads: Option<u16>,
    /// Where to do the work; the result is the same
    #[arg(long, global = true, value_enum, default_value_t = Device::Auto)]
    pub device: Device,
    /// Replace outputs that exist
    #[arg(long, global = true)]
    pub force: bool,
    /// Print errors only: no warnings and no progress bar
    #[arg(short, long, global = true)]
    pub quiet: bool,
    /// The most memory that the work may need, such as 512M or 16G
    #[arg(long, global = true, value_name = "SIZE", default_value = "4G", value_parser = bytes)]
    pub memory_limit: u64,
}

impl Shared {
    /// Makes the one pool of threads, of which this is a member, and starts to watch for signals.
    pub fn start_threads(&self) -> Result<(), Failure> {
        if rayon::current_thread_index().is_some() {
            return Ok(());
        }
        interrupt::install();
        let pool = rayon::ThreadPoolBuilder::new().num_threads(self.threads.map_or(0, usize::from));
        pool.use_current_thread()
            .build_global()
            .map_err(|error| Failure::of("--threads", error))
    }
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub enum Device {
    Auto,
    Cpu,
    Gpu,
}

#[derive(Args)]
pub struct Decode {
    /// Files, folders of them, http or https URLs, or - for standard input
    #[arg(value_name = "IN", required = true)]
    pub inputs: Vec<PathBuf>,
    /// A .png, .tif, .pgm, .ppm, .pam, .pnm, .pfm, .pgx, .npy, .y4m or .raw file, or - for PNM on standard
    /// output. For several inputs or a folder, a pattern such as 'out/{stem}.png'
    #[arg(short, long, value_name = "OUT")]
    pub output: PathBuf,
    /// Convert to this pixel format, such as srgb8, linear-rgba32f or nv12, applying any ICC
    /// profile; `wavelane --help` lists them [default: the stored values]
    #[arg(long, value_name = "NAME")]
    format: Option<Format>,
    /// Decode only this rectangle, in full-resolution pixels from the top left corner
    #[arg(long, value_name = "X,Y,W,H", value_parser = region)]
    region: Option<Region>,
    /// Halve the width and height N times, rounding up
    #[arg(long, value_name = "N", value_parser = value_parser!(u8).range(..=32))]
    reduce: Option<u8>,
    /// Use only the first N quality layers
    #[arg(long, value_name = "N", value_parser = value_parser!(u16).range(1..))]
    layers: Option<u16>,
    /// Reduce to the smallest level that covers this size
    #[arg(long, value_name = "WxH", value_parser = size, conflicts_with = "reduce")]
    fit: Option<(u32, u32)>,
    /// Decode only these components, in this order, counting from 0: for example 3,2,1
    #[arg(long, value_name = "LIST", value_delimiter = ',')]
    components: Option<Vec<u16>>,
    /// Keep each component at its own size, with no palette, channel order or colour conversion
    #[arg(long, conflicts_with = "format")]
    components_as_coded: bool,
    /// Write the best picture that a cut or damaged file allows, and report what is missing
    #[arg(long)]
    partial: bool,
    /// With --format: the stored values that become black and white [default: their full range]
    #[arg(long, value_name = "LOW,HIGH", value_parser = window)]
    #[arg(requires = "format", allow_hyphen_values = true)]
    window: Option<Window>,
    /// The colour space of the components, in place of what the file says: for example gray, rgb,
    /// sycc, cmyk or xyz
    #[arg(long, value_name = "SPACE")]
    assume_color: Option<ColorSpace>,
    /// Read unsigned samples as two's complement, as some DICOM files need
    #[arg(long)]
    assume_signed: bool,
    #[command(flatten)]
    pub conversion: Conversion,
}

impl Decode {
    pub fn options(&self, shared: &Shared) -> Result<DecodeOptions, Failure> {
        Ok(DecodeOptions {
            region: self.region,
            reduce: self.reduce.unwrap_or(0),
            fit: self.fit,
            layers: self.layers,
            components: self.components.clone(),
            components_as_coded: self.components_as_coded,
            format: self.format,
            window: self.window,
            convert: self.conversion.options(self.format)?,
            assume_color: self.assume_color,
            assume_signed: self.assume_signed,
            partial: self.partial,
            memory_limit: shared.memory_limit,
            progress: None,
        })
    }
}

#[derive(Args)]
#[command(after_help = "`wavelane --help` lists the formats.")]
pub struct Convert {
    /// A PNG, TIFF, PNM, PFM, PGX, npy, y4m or raw file, or - for standard input
    #[arg(value_name = "IN")]
    pub input: PathBuf,
    /// A file of any type that decode writes, or - for PNM on standard output
    #[arg(short, long, value_name = "OUT")]
    pub output: PathBuf,
    /// The pixel format to convert to, such as srgb8, linear-rgba32f or nv12
    #[arg(long, value_name = "NAME")]
    pub format: Format,
    /// The format of a raw input, or what another input's samples mean in place of what it says
    #[arg(long, value_name = "NAME")]
    pub from: Option<Format>,
    /// The size of a raw input
    #[arg(long, value_name = "WxH", value_parser = size, requires = "from")]
    pub size: Option<(u32, u32)>,
    #[command(flatten)]
    pub conversion: Conversion,
}

#[derive(Args)]
#[command(next_help_heading = "Conversion")]
pub struct Conversion {
    #[command(flatten)]
    video: VideoMeaning,
    /// The weights by which colour becomes grey
    #[arg(long, value_name = "WEIGHTS", value_parser = named(Luminance::NAMES), default_value = "d50")]
    luminance: Luminance,
    /// Premultiply with an alpha of at least 2^-16, so that transparent pixels keep their colour
    #[arg(long)]
    alpha_floor: bool,
    /// With a float format: multiply the colours by one number, or by three
    #[arg(long, value_name = "R,G,B", value_parser = three, allow_hyphen_values = true)]
    scale: Option<[f32; 3]>,
    /// With a float format: then add one number, or three
    #[arg(long, value_name = "R,G,B", value_parser = three, allow_hyphen_values = true)]
    offset: Option<[f32; 3]>,
}

impl Conversion {
    pub fn video(&self) -> Video {
        self.video.video()
    }

    pub fn options(&self, format: Option<Format>) -> Result<ConvertOptions, Failure> {
        let normalize = self.scale.or(self.offset).map(|_| Normalize {
            scale: self.scale.unwrap_or([1.0; 3]),
            offset: self.offset.unwrap_or([0.0; 3]),
        });
        if normalize.is_some() && !format.is_some_and(|format| format.sample.held_as().is_float()) {
            return Err(Failure::wrong_call(
                "--scale and --offset need a --format of floats",
            ));
        }
        Ok(ConvertOptions {
            video: Some(self.video()),
            luminance: self.luminance,
            alpha_floor: self.alpha_floor,
            normalize,
        })
    }

    pub fn overruled(&self, video: Video) -> Option<String> {
        self.video.overruled(video)
    }
}

#[derive(Args)]
pub struct VideoMeaning {
    /// The matrix of video, unless the file states one [default: 709, that is BT.709]
    #[arg(long, value_parser = matrix)]
    #[arg(value_name = "601|709|2020")]
    matrix: Option<Matrix>,
    /// The range of video, unless the file states one [default: limited]
    #[arg(long, value_parser = named(Range::NAMES))]
    range: Option<Range>,
    /// Where subsampled chroma lies, unless the file states it [default: left]
    #[arg(long, value_parser = named(Siting::NAMES))]
    siting: Option<Siting>,
}

impl VideoMeaning {
    pub fn video(&self) -> Video {
        Video {
            matrix: self.matrix.unwrap_or(Matrix::Bt709),
            range: self.range.unwrap_or(Range::Limited),
            siting: self.siting.unwrap_or(Siting::Left),
        }
    }

    /// A warning, if what a file states has won over an option.
    pub fn overruled(
        &self,
        Video {
            matrix,
            range,
            siting,
        }: Video,
    ) -> Option<String> {
        let differs = self.matrix.is_some_and(|asked| asked != matrix)
            || self.range.is_some_and(|asked| asked != range)
            || self.siting.is_some_and(|asked| asked != siting);
        differs.then(|| {
            format!("what the file states wins: matrix {matrix}, range {range}, siting {siting}")
        })
    }
}

#[derive(Args)]
pub struct Info {
    /// Files, folders of them, http or https URLs, or - for standard input
    #[arg(value_name = "IN", required = true)]
    pub inputs: Vec<PathBuf>,
    /// Print one line of JSON for each file
    #[arg(long)]
    pub json: bool,
}

/// Takes one of a list of names, which then show in the help and in completions.
fn named<T>(names: &'static [(&'static str, T)]) -> impl TypedValueParser<Value = T>
where
    T: FromStr<Err: Error + Send + Sync> + Clone + Send + Sync,
{
    PossibleValuesParser::new(names.iter().map(|entry| entry.0)).try_map(|name| name.parse())
}

fn numbers<T: FromStr, const N: usize>(text: &str, separators: &[char]) -> Option<[T; N]> {
    let parts = text.split(separators).map(|part| part.trim().parse().ok());
    parts.collect::<Option<Vec<T>>>()?.try_into().ok()
}

fn region(text: &str) -> Result<Region, &'static str> {
    match numbers(text, &[',']) {
        Some([x, y, width @ (1..), height @ (1..)]) => Ok(Region {
            x,
            y,
            width,
            height,
        }),
        _ => Err("expected four whole numbers, the last two above zero, such as 0,0,512,512"),
    }
}

fn size(text: &str) -> Result<(u32, u32), &'static str> {
    match numbers(text, &['x', 'X']) {
        Some([width @ (1..), height @ (1..)]) => Ok((width, height)),
        _ => Err("expected a width and a height above zero, such as 640x480"),
    }
}

/// Takes 709, bt709 and BT.709 alike.
fn matrix(text: &str) -> Result<Matrix, wavelane::UnknownName> {
    text.to_lowercase()
        .trim_start_matches("bt")
        .trim_start_matches('.')
        .parse()
}

fn three(text: &str) -> Result<[f32; 3], &'static str> {
    let values = numbers(text, &[',']).or(numbers(text, &[]).map(|[value]| [value; 3]));
    values
        .filter(|values: &[f32; 3]| values.iter().all(|value| value.is_finite()))
        .ok_or("expected one number or three, such as 2,4,0.5")
}

fn window(text: &str) -> Result<Window, &'static str> {
    match numbers::<f64, 2>(text, &[',']) {
        Some([low, high]) if (high - low).is_normal() => Ok(Window { low, high }),
        _ => Err("expected two different numbers, such as -160,240"),
    }
}

/// A number of bytes. K, M, G and T are powers of 1024, whether or not B or iB follows.
fn bytes(text: &str) -> Result<u64, &'static str> {
    let number = text.trim_end_matches(char::is_alphabetic);
    let shift = match &*text[number.len()..].to_lowercase() {
        "" | "b" => Some(0),
        "k" | "kb" | "kib" => Some(10),
        "m" | "mb" | "mib" => Some(20),
        "g" | "gb" | "gib" => Some(30),
        "t" | "tb" | "tib" => Some(40),
        _ => None,
    };
    let count = number.trim().parse::<f64>().ok().zip(shift);
    let count = count.map(|(number, shift)| (number * (1u64 << shift) as f64) as u64);
    count
        .filter(|&count| count > 0)
        .ok_or("expected a size such as 512M or 16G")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn sizes_are_binary() {
        for (text, count) in [
            ("77", 77),
            ("2k", 2048),
            ("1.5 MiB", 3 << 19),
            ("4GB", 4 << 30),
        ] {
            assert_eq!(bytes(text), Ok(count));
        }
        for text in ["", "0", "-1G", "G", "4X", "nan", "inf", "4GG"] {
            assert!(bytes(text).is_err(), "{text}");
        }
    }
}

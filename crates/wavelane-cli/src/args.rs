//! The command line. The comments on its items are the help text.

use std::{path::PathBuf, str::FromStr};

use clap::{
    Args, Parser, Subcommand, ValueEnum,
    builder::{PossibleValuesParser, TypedValueParser},
    value_parser,
};
use wavelane::{ColorSpace, DecodeOptions, Format, Region, Window};

const AFTER_HELP: &str = "\
Examples:
  wavelane decode scan.jp2 -o scan.png
  wavelane decode scan.jp2 -o preview.png --fit 1024x1024 --format srgb8
  wavelane decode scans/ -o 'out/{stem}.tif'
  wavelane info scan.jp2 --json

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
    /// Decode JPEG 2000 to PNG, TIFF, PNM, PGX, npy or raw samples
    Decode(Decode),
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
    /// The most memory that a decode may need, such as 512M or 16G
    #[arg(long, global = true, value_name = "SIZE", default_value = "4G", value_parser = bytes)]
    pub memory_limit: u64,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub enum Device {
    Auto,
    Cpu,
    Gpu,
}

#[derive(Args)]
pub struct Decode {
    /// Files, folders of them, or - for standard input
    #[arg(value_name = "IN", required = true)]
    pub inputs: Vec<PathBuf>,
    /// A .png, .tif, .pgm, .ppm, .pam, .pnm, .pgx, .npy or .raw file, or - for PNM on standard
    /// output. For several inputs or a folder, a pattern such as 'out/{stem}.png'
    #[arg(short, long, value_name = "OUT")]
    pub output: PathBuf,
    /// Convert to this pixel format, applying any ICC profile [default: the stored values]
    #[arg(long, value_name = "NAME", value_parser = named(&[("srgb8", Format::SRGB8), ("srgba8", Format::SRGBA8)]))]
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
}

impl Decode {
    pub fn options(&self, shared: &Shared) -> DecodeOptions {
        DecodeOptions {
            region: self.region,
            reduce: self.reduce.unwrap_or(0),
            fit: self.fit,
            layers: self.layers,
            components: self.components.clone(),
            components_as_coded: self.components_as_coded,
            format: self.format,
            window: self.window,
            convert: Default::default(),
            assume_color: self.assume_color,
            assume_signed: self.assume_signed,
            partial: self.partial,
            memory_limit: shared.memory_limit,
            progress: None,
        }
    }
}

#[derive(Args)]
pub struct Info {
    /// Files, folders of them, or - for standard input
    #[arg(value_name = "IN", required = true)]
    pub inputs: Vec<PathBuf>,
    /// Print one line of JSON for each file
    #[arg(long)]
    pub json: bool,
}

/// Takes one of a list of names, which then show in the help and in completions.
fn named<T>(names: &'static [(&'static str, T)]) -> impl TypedValueParser<Value = T>
where
    T: FromStr<Err = wavelane::UnknownName> + Clone + Send + Sync,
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

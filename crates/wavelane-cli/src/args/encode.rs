//! The arguments of `encode` and `transcode`.

use std::path::PathBuf;

use clap::{Args, ValueEnum, value_parser};
use wavelane::{
    BlockCoder, BlockStyle, EncodeOptions, Format, Preset, Progression, Rate, TileParts,
};

use super::{VideoMeaning, bytes, named, numbers, size};
use crate::failure::{Failure, Result};

#[derive(Args)]
pub struct Encode {
    /// PNG, TIFF, PNM, PGX, npy, y4m or raw files, folders of them, or - for standard input
    #[arg(value_name = "IN", required = true)]
    pub inputs: Vec<PathBuf>,
    /// A .jp2 or .jph file, a bare .j2k, .j2c or .jhc codestream, or - for standard output. For
    /// several inputs or a folder, a pattern such as 'out/{stem}.jp2'
    #[arg(short, long, value_name = "OUT")]
    pub output: PathBuf,
    /// Use the high-throughput block coder (HTJ2K), as a .jph or .jhc name does
    #[arg(long)]
    pub ht: bool,
    /// Lossy: make the file at most 1/R of the samples' size
    #[arg(long, value_name = "R", group = "rate", value_parser = positive)]
    ratio: Option<f64>,
    /// Lossy: make the file at most this large, such as 500000 or 2M
    #[arg(long, value_name = "N", group = "rate", value_parser = bytes)]
    bytes: Option<u64>,
    /// Lossy: reach at least this PSNR, in decibels
    #[arg(long, value_name = "DB", group = "rate", value_parser = positive)]
    psnr: Option<f64>,
    /// Start from the options of a recipe, and refuse what would break its standard
    #[arg(long, value_name = "NAME", value_parser = named(Preset::NAMES))]
    preset: Option<Preset>,
    /// With a cinema preset: the frame rate, from which the caps on size follow [default: 24]
    #[arg(long, value_name = "N", requires = "preset")]
    fps: Option<u32>,
    /// Decode the result before it takes its name. Lossless must be exact; lossy reports its PSNR
    #[arg(long)]
    verify: bool,
    /// The format of a raw input, or what another input's samples mean in place of what it says
    #[arg(long, value_name = "NAME")]
    pub from: Option<Format>,
    /// The size of a raw input
    #[arg(long, value_name = "WxH", value_parser = size, requires = "from")]
    pub size: Option<(u32, u32)>,
    /// The samples fit in this many bits. They are not scaled, and one that does not fit is an error
    #[arg(long, value_name = "BITS", value_parser = value_parser!(u8).range(1..=32))]
    pub depth: Option<u8>,
    /// Which picture of a TIFF or y4m file with several to encode, counting from 1
    #[arg(long, value_name = "N", value_parser = value_parser!(u32).range(1..))]
    pub page: Option<u32>,
    #[command(flatten)]
    coding: Coding,
    #[command(flatten, next_help_heading = "Video input")]
    pub video: VideoMeaning,
}

#[derive(Args)]
#[command(next_help_heading = "Coding options")]
struct Coding {
    /// The size of a tile, such as 1024 or 1024x512 [default: the whole picture]
    #[arg(long, value_name = "WxH", value_parser = sides, alias = "tile-size")]
    tile: Option<(u32, u32)>,
    /// The number of wavelet levels [default: fitted to the picture]
    #[arg(long, value_name = "N", value_parser = value_parser!(u8).range(..=32))]
    levels: Option<u8>,
    /// The size of a code-block [default: 64x64]
    #[arg(long, value_name = "WxH", value_parser = sides, alias = "block-size")]
    block: Option<(u32, u32)>,
    /// Switches of the block coder; HT has only causal [default: none]
    #[arg(long, value_name = "LIST", value_enum, value_delimiter = ',')]
    block_style: Option<Vec<Style>>,
    /// The size of a precinct at each resolution, lowest first; the last repeats. Or none
    /// [default: 256x256]
    #[arg(long, value_name = "LIST", value_parser = precinct, value_delimiter = ',')]
    precincts: Option<Vec<(u32, u32)>>,
    /// The order of packets [default: RPCL]
    #[arg(long, value_name = "ORDER", value_parser = named(Progression::NAMES), ignore_case = true)]
    progression: Option<Progression>,
    /// The number of quality layers; HT has one [default: 1]
    #[arg(long, value_name = "N", value_parser = value_parser!(u16).range(1..))]
    layers: Option<u16>,
    /// Start a tile-part whenever one of these changes [default: none]
    #[arg(long, value_name = "LIST", value_enum, value_delimiter = ',')]
    tile_parts: Option<Vec<Division>>,
    /// List the lengths of tile-parts (TLM) [default]
    #[arg(long, conflicts_with = "no_tlm")]
    tlm: bool,
    /// Leave TLM out
    #[arg(long)]
    no_tlm: bool,
    /// List the lengths of packets (PLT) [default]
    #[arg(long, conflicts_with = "no_plt")]
    plt: bool,
    /// Leave PLT out
    #[arg(long)]
    no_plt: bool,
    /// Mark the start of each packet (SOP)
    #[arg(long)]
    sop: bool,
    /// Mark the end of each packet header (EPH)
    #[arg(long)]
    eph: bool,
    /// Whether the first three components pass through the RCT or ICT [default: true for RGB]
    #[arg(long, value_name = "BOOL")]
    component_transform: Option<bool>,
    /// The number of guard bits [default: 2]
    #[arg(long, value_name = "N", value_parser = value_parser!(u8).range(1..=7))]
    guard_bits: Option<u8>,
}

#[derive(Clone, Copy, ValueEnum)]
#[repr(u8)]
enum Style {
    None = 0,
    Bypass = BlockStyle::BYPASS,
    Reset = BlockStyle::RESET,
    Terminate = BlockStyle::TERMINATE,
    Causal = BlockStyle::CAUSAL,
    Predictable = BlockStyle::PREDICTABLE,
    Segmentation = BlockStyle::SEGMENTATION,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Division {
    None,
    Resolution,
    Component,
    Layer,
}

impl Encode {
    /// The defaults or the preset, with what the other arguments change.
    pub fn options(&self, block_coder: BlockCoder) -> Result<EncodeOptions> {
        let preset = match (self.preset, self.fps) {
            (Some(preset), Some(fps)) => Some(preset.with_fps(fps).map_err(Failure::wrong_call)?),
            (preset, _) => preset,
        };
        let base = preset.map_or_else(EncodeOptions::default, |it| it.options(block_coder));
        let rate = (self.ratio.map(Rate::Ratio))
            .or(self.bytes.map(Rate::Bytes))
            .or(self.psnr.map(Rate::Psnr));
        let coding = &self.coding;
        let style = |list: &[Style]| BlockStyle(list.iter().fold(0, |all, &it| all | it as u8));
        let parts = |list: &[Division]| TileParts {
            by_resolution: list.contains(&Division::Resolution),
            by_component: list.contains(&Division::Component),
            by_layer: list.contains(&Division::Layer),
        };
        Ok(EncodeOptions {
            block_coder,
            rate: rate.unwrap_or(base.rate),
            verify: self.verify || base.verify,
            tile_size: coding.tile.or(base.tile_size),
            levels: coding.levels.or(base.levels),
            block_size: coding.block.unwrap_or(base.block_size),
            block_style: coding
                .block_style
                .as_deref()
                .map_or(base.block_style, style),
            precincts: match coding.precincts.as_deref() {
                None => base.precincts.clone(),
                Some([WHOLE]) => Vec::new(),
                Some(sizes) => sizes.into(),
            },
            progression: coding.progression.unwrap_or(base.progression),
            layers: coding.layers.unwrap_or(base.layers),
            tile_parts: coding.tile_parts.as_deref().map_or(base.tile_parts, parts),
            tlm: coding.tlm || base.tlm && !coding.no_tlm,
            plt: coding.plt || base.plt && !coding.no_plt,
            sop: coding.sop || base.sop,
            eph: coding.eph || base.eph,
            component_transform: coding.component_transform.or(base.component_transform),
            guard_bits: coding.guard_bits.or(base.guard_bits),
            ..base
        })
    }
}

#[derive(Args)]
pub struct Transcode {
    /// Files, folders of them, http or https URLs, or - for standard input
    #[arg(value_name = "IN", required = true)]
    pub inputs: Vec<PathBuf>,
    /// A .jp2 or .jph file, a bare .j2k, .j2c or .jhc codestream, or - for standard output. For
    /// several inputs or a folder, a pattern such as 'out/{stem}.jph'
    #[arg(short, long, value_name = "OUT")]
    pub output: PathBuf,
    /// The block coder of the result
    #[arg(long, value_enum, value_name = "CODER")]
    pub to: Coder,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub enum Coder {
    Ht,
    Classic,
}

/// The precinct of a resolution that is not divided.
const WHOLE: (u32, u32) = (1 << 15, 1 << 15);

fn precinct(text: &str) -> Result<(u32, u32), &'static str> {
    if text == "none" {
        Ok(WHOLE)
    } else {
        sides(text)
    }
}

/// A width and a height, or one number for both.
fn sides(text: &str) -> Result<(u32, u32), &'static str> {
    match numbers(text, &[]) {
        Some([side @ (1..)]) => Ok((side, side)),
        _ => size(text),
    }
}

fn positive(text: &str) -> Result<f64, &'static str> {
    match numbers::<f64, 1>(text, &[]) {
        Some([value]) if value.is_finite() && value > 0.0 => Ok(value),
        _ => Err("expected a number above zero, such as 12.5"),
    }
}

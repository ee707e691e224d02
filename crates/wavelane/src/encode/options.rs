//! How to encode.

use std::path::PathBuf;

use super::require;
use crate::{
    BlockCoder, BlockStyle, Container, ConvertOptions, Format, Preset, Progress, Progression,
    ProgressionChange, Result, TileParts,
};

/// What a file must achieve. All but [`Rate::Lossless`] use the 9/7 wavelet.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Rate {
    /// Every sample comes back.
    #[default]
    Lossless,
    /// The file is this many times as small as the samples' bits, as with [`Rate::Bytes`].
    Ratio(f64),
    /// The whole file has at most this many bytes, and at least 99% of them; with HT blocks, 97%.
    /// Where it cannot use that many, a warning says why.
    Bytes(u64),
    /// The decoded picture has at least this peak signal-to-noise ratio, in dB, over all samples.
    /// The peak is the range of a sample's depth.
    Psnr(f64),
}

/// How to encode. The default is a lossless JP2 file that gives fast regions and thumbnails.
#[derive(Clone, Debug)]
pub struct EncodeOptions {
    /// The recipe whose standard the file must meet. [`Preset::options`] sets it.
    pub preset: Option<Preset>,
    /// The kind of file. With HT blocks, JP2 becomes JPH.
    pub container: Container,
    /// Classic or HT.
    pub block_coder: BlockCoder,
    /// Lossless, or a size or quality.
    pub rate: Rate,
    /// With a size and classic blocks: the most bytes for one component, as in digital cinema.
    pub component_bytes: Option<u64>,
    /// Decodes the file before any of it is written. A lossless one must be exact.
    pub verify: bool,
    /// A pixel format to convert to first. The input needs a [`format`](crate::Layout::format).
    pub format: Option<Format>,
    /// What else that conversion needs.
    pub convert: ConvertOptions,
    /// Whether the first three components pass through the RCT or ICT. By default RGB and X'Y'Z' do.
    pub component_transform: Option<bool>,
    /// The width and height of a tile, if the image is to have more than one.
    pub tile_size: Option<(u32, u32)>,
    /// The number of wavelet levels, up to 32. By default 5, fewer for a tile under 128 pixels, and
    /// more until its lowest resolution is at most 256 pixels.
    pub levels: Option<u8>,
    /// The width and height of a code-block: powers of two from 4, with an area of at most 4,096.
    pub block_size: (u32, u32),
    /// The code-block style switches. HT blocks have only [`BlockStyle::CAUSAL`].
    pub block_style: BlockStyle,
    /// The width and height of a precinct at each resolution, lowest first, in powers of two. The
    /// last holds for all higher ones. With none, a precinct is as large as can be.
    pub precincts: Vec<(u32, u32)>,
    /// The order of packets.
    pub progression: Progression,
    /// In place of that: runs of packets, each with its own order, that together hold every one.
    pub progression_changes: Vec<ProgressionChange>,
    /// The number of quality layers of classic blocks. Each doubles the size, or multiplies it by
    /// less if the first would else be under a 256th of the file.
    pub layers: u16,
    /// Where tiles are cut into tile-parts.
    pub tile_parts: TileParts,
    /// Lists the tile-parts' lengths in the main header.
    pub tlm: bool,
    /// Lists the packets' lengths in each tile-part's header.
    pub plt: bool,
    /// Puts a marker before each packet.
    pub sop: bool,
    /// Puts a marker after each packet's header.
    pub eph: bool,
    /// The profile that Rsiz claims. It is not checked against the other options.
    pub profile: u16,
    /// The number of guard bits, from 1 to 7, if not 2.
    pub guard_bits: Option<u8>,
    /// The most memory to work in, not counting the input or a returned file. Coded bytes that do
    /// not fit wait in a temporary file. The default is 4 GiB.
    pub memory_limit: u64,
    /// Where that file is, if not in the system's folder for them.
    pub spill_folder: Option<PathBuf>,
    /// Told how far the work has come; it can cancel.
    pub progress: Option<Progress>,
}

impl Default for EncodeOptions {
    fn default() -> Self {
        Self {
            preset: None,
            container: Container::Jp2,
            block_coder: BlockCoder::Classic,
            rate: Rate::Lossless,
            component_bytes: None,
            verify: false,
            format: None,
            convert: ConvertOptions::default(),
            component_transform: None,
            tile_size: None,
            levels: None,
            block_size: (64, 64),
            block_style: BlockStyle::default(),
            precincts: vec![(256, 256)],
            progression: Progression::RPCL,
            progression_changes: Vec::new(),
            layers: 1,
            tile_parts: TileParts::default(),
            tlm: true,
            plt: true,
            sop: false,
            eph: false,
            profile: 0,
            guard_bits: None,
            memory_limit: 4 << 30,
            spill_folder: None,
            progress: None,
        }
    }
}

impl EncodeOptions {
    /// Finds the faults that show without a picture. Encoding does so too.
    pub fn check(&self) -> Result<()> {
        if let Some(preset) = self.preset {
            preset.check(self)?;
        }
        let (is_ht, style) = (self.block_coder == BlockCoder::Ht, self.block_style);
        let has_sides = |&(width, height): &(u32, u32), least: u32| {
            let fits = |side: u32| side.is_power_of_two() && (least..=1 << 15).contains(&side);
            fits(width) && fits(height)
        };
        let is_sound = |it: &ProgressionChange| {
            let is_empty = it.resolutions.is_empty() || it.components.is_empty() || it.layers == 0;
            !is_empty && it.resolutions.end <= 33
        };
        let has_size = matches!(self.rate, Rate::Ratio(_) | Rate::Bytes(_));
        let rules = [
            (
                self.container != Container::Jpx,
                "JPX files cannot be written; use JP2 or JPH",
            ),
            (
                self.container != Container::Jph || is_ht,
                "a JPH file needs HT blocks",
            ),
            (
                self.block_coder != BlockCoder::Mixed
                    && !style.has(BlockStyle::HT | BlockStyle::MIXED),
                "the block coder must be classic or HT, and the block style cannot choose it",
            ),
            (
                !is_ht || !style.has(!BlockStyle::CAUSAL),
                "HT blocks have no style but vertically causal",
            ),
            (self.layers > 0, "there must be a quality layer"),
            (
                !is_ht || self.layers == 1,
                "HT blocks have only one quality layer",
            ),
            (
                !matches!(self.rate, Rate::Ratio(ratio) if !(1.0..=f64::MAX).contains(&ratio)),
                "a ratio must be a number of at least 1",
            ),
            (
                !matches!(self.rate, Rate::Psnr(psnr) if !(psnr > 0.0 && psnr.is_finite())),
                "a PSNR must be a number above 0",
            ),
            (
                self.component_bytes.is_none() || has_size && !is_ht,
                "a cap on components needs classic blocks, and a ratio or a number of bytes",
            ),
            (
                self.tile_size
                    .is_none_or(|(width, height)| width.min(height) > 0),
                "a tile cannot be empty",
            ),
            (
                self.levels.is_none_or(|levels| levels <= 32),
                "there can be at most 32 wavelet levels",
            ),
            (
                has_sides(&self.block_size, 4) && self.block_size.0 * self.block_size.1 <= 4096,
                "a code-block's sides must be powers of two from 4, and its area at most 4,096",
            ),
            (
                self.precincts.iter().all(|size| has_sides(size, 2)),
                "a precinct's sides must be powers of two from 2 to 32,768",
            ),
            (
                self.progression_changes.iter().all(is_sound),
                "a progression change needs a layer, a component, and resolutions from 0 to 32",
            ),
            (
                self.guard_bits.is_none_or(|bits| (1..=7).contains(&bits)),
                "there must be 1 to 7 guard bits",
            ),
        ];
        (rules.into_iter()).try_for_each(|(holds, otherwise)| require(holds, otherwise))
    }
}

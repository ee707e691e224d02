//! Recipes for archives, maps, DICOM and digital cinema.

use std::{fmt, str::FromStr};

use wavelane_pixel::{Model, Sample};

use crate::{
    BlockCoder, BlockStyle, ColorSpace, Container, Depth, EncodeOptions, Error, Format, Input,
    Progression, ProgressionChange, Rate, Result, TileParts,
};

/// The most bits a second of a cinema codestream, and of one component (T.800 Table A.46).
const CINEMA_BITS: u64 = 250_000_000;
const CINEMA_COMPONENT_BITS: u64 = 200_000_000;
const XYZ_12: Format = Format::new(Model::CinemaXyz, Sample::U16(12));
/// The longest side of the lowest resolution in DICOM's HTJ2K RPCL syntax (PS3.5 10.18.1).
const DICOM_THUMBNAIL: u32 = 64;

/// A recipe. Its [`options`](Self::options) can be changed, but the encoder refuses a change or a
/// picture that would break the recipe's standard.
///
/// ```
/// use wavelane::{BlockCoder, EncodeOptions, Preset};
///
/// let options = EncodeOptions {
///     layers: 6,
///     ..Preset::Archive.options(BlockCoder::Classic)
/// };
/// assert!(options.verify && options.check().is_ok());
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs, reason = "`fps` is the number of frames a second")]
pub enum Preset {
    /// Lossless and verified, in layers and tiles, with the markers that confine damage.
    Archive,
    /// Tiles and indexes, for reading windows of large scenes.
    Geo,
    /// A bare codestream for DICOM's JPEG 2000 and HTJ2K transfer syntaxes, the RPCL one included.
    Dicom,
    /// The 2K digital cinema profile. Pixels are converted to 12-bit X'Y'Z'.
    Cinema2k { fps: u32 },
    /// The 4K digital cinema profile. Pixels are converted to 12-bit X'Y'Z'.
    Cinema4k { fps: u32 },
}

impl Preset {
    /// Every preset, with the name that parses to it.
    pub const NAMES: &[(&str, Self)] = &[
        ("archive", Self::Archive),
        ("geo", Self::Geo),
        ("dicom", Self::Dicom),
        ("cinema2k", Self::Cinema2k { fps: 24 }),
        ("cinema4k", Self::Cinema4k { fps: 24 }),
    ];

    /// A cinema preset at another frame rate.
    pub fn with_fps(self, fps: u32) -> Result<Self> {
        match self {
            Self::Cinema2k { .. } => Ok(Self::Cinema2k { fps }),
            Self::Cinema4k { .. } => Ok(Self::Cinema4k { fps }),
            _ => Err(Error::Request(format!(
                "the {self} preset has no frame rate"
            ))),
        }
    }

    /// The recipe for a block coder. HT has no layers or segmentation symbols, and no cinema profile.
    pub fn options(self, block_coder: BlockCoder) -> EncodeOptions {
        let indexed = EncodeOptions {
            preset: Some(self),
            block_coder,
            progression: Progression::RPCL,
            precincts: vec![(256, 256)],
            tlm: true,
            plt: true,
            ..EncodeOptions::default()
        };
        let (tile_size, is_classic) = (Some((1024, 1024)), block_coder == BlockCoder::Classic);
        match self {
            Self::Archive => EncodeOptions {
                tile_size,
                layers: if is_classic { 12 } else { 1 },
                block_style: BlockStyle(if is_classic {
                    BlockStyle::SEGMENTATION
                } else {
                    0
                }),
                sop: true,
                eph: true,
                verify: true,
                ..indexed
            },
            Self::Geo => EncodeOptions {
                tile_size,
                ..indexed
            },
            // TLM then says where each resolution ends.
            Self::Dicom => EncodeOptions {
                container: Container::Codestream,
                tile_parts: TileParts {
                    by_resolution: !is_classic,
                    ..TileParts::default()
                },
                ..indexed
            },
            Self::Cinema2k { fps } => cinema(fps, 5, indexed),
            Self::Cinema4k { fps } => EncodeOptions {
                profile: 4,
                guard_bits: Some(2),
                // The 2K picture comes first (Figure A.25).
                progression_changes: Vec::from([0..6, 6..7].map(|resolutions| ProgressionChange {
                    resolutions,
                    components: 0..3,
                    layers: 1,
                    progression: Progression::CPRL,
                })),
                ..cinema(fps, 6, indexed)
            },
        }
    }

    /// Refuses options that break the recipe's standard, whatever the picture.
    pub(crate) fn check(self, options: &EncodeOptions) -> Result<()> {
        let own = self.options(BlockCoder::Classic);
        let is_classic = options.block_coder == BlockCoder::Classic;
        let is_ordered = options.progression == own.progression
            && options.progression_changes == own.progression_changes;
        match self {
            Self::Archive => self.require(&[(options.rate == Rate::Lossless, "lossless coding")]),
            Self::Geo => Ok(()),
            Self::Dicom => self.require(&[
                (
                    options.container == own.container,
                    "a bare codestream (.j2k, .j2c or .jhc)",
                ),
                (
                    is_classic || is_ordered && options.tlm,
                    "RPCL order and TLM with HT",
                ),
            ]),
            Self::Cinema2k { fps } | Self::Cinema4k { fps } => {
                let is_4k = own.profile == 4;
                let fits_caps = match options.rate {
                    Rate::Bytes(bytes) => bytes <= per_frame(CINEMA_BITS, fps),
                    rate => matches!(rate, Rate::Ratio(_)),
                };
                let has_levels = options.levels == own.levels || !is_4k && options.levels < Some(5);
                self.require(&[
                    (is_classic, "the classic block coder"),
                    (is_4k || (1..=60).contains(&fps), "1 to 60 frames a second"),
                    (!is_4k || (1..=30).contains(&fps), "1 to 30 frames a second"),
                    (
                        fits_caps && options.component_bytes == own.component_bytes,
                        "a ratio, or a size within 250 Mbit/s",
                    ),
                    (options.tile_size.is_none(), "a single tile"),
                    (options.layers == 1, "a single layer"),
                    (
                        has_levels && options.levels.is_some(),
                        "at most 5 levels at 2K, and 6 at 4K",
                    ),
                    (
                        (options.block_size, options.block_style)
                            == (own.block_size, own.block_style),
                        "plain 32 x 32 code-blocks",
                    ),
                    (options.precincts == own.precincts, "its own precincts"),
                    (is_ordered, "CPRL order"),
                    (
                        options.tile_parts == own.tile_parts,
                        "tile-parts by component",
                    ),
                    (options.tlm, "TLM"),
                    (options.profile == own.profile, "its own profile"),
                ])
            }
        }
    }

    /// Refuses a picture that breaks the recipe's standard, and sets the options that depend on it.
    pub(crate) fn fit(
        self,
        input: &Input,
        options: &mut EncodeOptions,
        warnings: &mut Vec<String>,
    ) -> Result<()> {
        let (width, height, layout) = (input.width, input.height, &input.layout);
        let depths = Vec::from_iter(
            layout
                .planes
                .iter()
                .flat_map(|it| it.depths.iter().copied()),
        );
        let is_whole = layout.planes.iter().all(|plane| plane.scale == (1, 1));
        match self {
            Self::Archive => Ok(()),
            Self::Geo => {
                if layout.metadata.geojp2.is_none() {
                    warnings.push("the picture has no georeferencing".into());
                }
                Ok(())
            }
            Self::Dicom => {
                let side = width.max(height).div_ceil(DICOM_THUMBNAIL);
                let needed = side.next_power_of_two().ilog2() as u8;
                let levels = *options.levels.get_or_insert(needed);
                let is_color =
                    depths == [Depth::unsigned(depths.first().map_or(0, |it| it.bits)); 3];
                self.require(&[
                    (width.max(height) <= 65535, "at most 65535 rows and columns"),
                    (
                        depths.len() == 1 || is_color,
                        "one component, or three unsigned ones of a depth",
                    ),
                    (is_whole, "components that are not subsampled"),
                    (
                        options.block_coder == BlockCoder::Classic || levels >= needed,
                        &format!("at least {needed} levels for this picture with HT"),
                    ),
                ])
            }
            Self::Cinema2k { fps } | Self::Cinema4k { fps } => {
                let is_4k = matches!(self, Self::Cinema4k { .. });
                let (across, down) = if is_4k { (4096, 2160) } else { (2048, 1080) };
                let is_coded = layout.color == ColorSpace::CinemaXyz
                    && depths == [Depth::unsigned(12); 3]
                    && is_whole;
                options.format = (!is_coded).then_some(XYZ_12);
                if let Rate::Ratio(ratio) = options.rate {
                    let bytes = f64::from(width) * f64::from(height) * 3.0 * 1.5 / ratio;
                    options.rate = Rate::Bytes(per_frame(CINEMA_BITS, fps).min(bytes as u64));
                }
                if layout.alpha.is_some() {
                    warnings.push("a cinema frame has no place for its alpha".into());
                }
                self.require(&[(
                    width <= across && height <= down,
                    &format!("at most {across} x {down} pixels, not {width} x {height}"),
                )])
            }
        }
    }

    fn require(self, rules: &[(bool, &str)]) -> Result<()> {
        match rules.iter().find(|rule| !rule.0) {
            Some((_, what)) => Err(Error::Request(format!("the {self} preset needs {what}"))),
            None => Ok(()),
        }
    }
}

/// T.800 Table A.46, as for 2K.
fn cinema(fps: u32, levels: u8, base: EncodeOptions) -> EncodeOptions {
    EncodeOptions {
        container: Container::Codestream,
        profile: 3,
        format: Some(XYZ_12),
        rate: Rate::Bytes(per_frame(CINEMA_BITS, fps)),
        component_bytes: Some(per_frame(CINEMA_COMPONENT_BITS, fps)),
        levels: Some(levels),
        block_size: (32, 32),
        precincts: vec![(128, 128), (256, 256)],
        progression: Progression::CPRL,
        tile_parts: TileParts {
            by_component: true,
            ..TileParts::default()
        },
        plt: false,
        guard_bits: Some(1),
        ..base
    }
}

/// Equation A-8.
fn per_frame(bits_a_second: u64, fps: u32) -> u64 {
    bits_a_second / 8 / u64::from(fps.max(1))
}

impl FromStr for Preset {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self> {
        let names = Vec::from_iter(Self::NAMES.iter().map(|entry| entry.0));
        match names.iter().position(|known| *known == name) {
            Some(index) => Ok(Self::NAMES[index].1),
            None => Err(Error::Request(format!(
                "unknown preset {name:?}; expected one of {}",
                names.join(", ")
            ))),
        }
    }
}

impl fmt::Display for Preset {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let kind = std::mem::discriminant;
        let entry = Self::NAMES
            .iter()
            .find(|entry| kind(&entry.1) == kind(self));
        f.write_str(entry.map_or("", |entry| entry.0))
    }
}

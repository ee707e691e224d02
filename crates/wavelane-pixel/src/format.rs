//! Descriptions of samples and pixels.

use std::{fmt, str::FromStr};

/// The range of an integer sample.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Depth {
    /// The number of bits, from 1 to 32, counting the sign.
    pub bits: u8,
    /// Whether the range is centred on zero.
    pub signed: bool,
}

impl Depth {
    /// The lowest value.
    pub fn min(self) -> i64 {
        -(i64::from(self.signed) << (self.bits - 1))
    }

    /// The highest value.
    pub fn max(self) -> i64 {
        self.min() + (1 << self.bits) - 1
    }

    /// The size of the smallest sample type that holds it.
    pub fn bytes(self) -> usize {
        usize::from(self.bits.div_ceil(8)).next_power_of_two()
    }
}

/// How a sample is held in memory. Samples are native-endian.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs)]
pub enum SampleType {
    U8,
    I8,
    U16,
    I16,
    U32,
    I32,
}

impl SampleType {
    /// The smallest type that holds every one of `depths`, if there is one.
    pub fn holding(depths: &[Depth]) -> Option<Self> {
        let signed = depths.iter().any(|depth| depth.signed);
        let bits = |depth: &Depth| depth.bits + u8::from(signed && !depth.signed);
        match (depths.iter().map(bits).max()?, signed) {
            (..=8, false) => Some(Self::U8),
            (..=8, true) => Some(Self::I8),
            (..=16, false) => Some(Self::U16),
            (..=16, true) => Some(Self::I16),
            (..=32, false) => Some(Self::U32),
            (..=32, true) => Some(Self::I32),
            _ => None,
        }
    }

    /// The size of one sample.
    pub fn bytes(self) -> usize {
        match self {
            Self::U8 | Self::I8 => 1,
            Self::U16 | Self::I16 => 2,
            Self::U32 | Self::I32 => 4,
        }
    }

    /// Whether samples are two's complement.
    pub fn is_signed(self) -> bool {
        matches!(self, Self::I8 | Self::I16 | Self::I32)
    }
}

/// What the colour channels mean. An ICC profile, where there is one, refines it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum ColorSpace {
    /// Channels with no stated meaning, such as the bands of a satellite image.
    Unknown,
    /// Grey, with the sRGB curve unless a profile says otherwise.
    Gray,
    /// Grey whose lowest value is white, as in a bi-level scan.
    InvertedGray,
    /// Red, green and blue: sRGB unless a profile says otherwise.
    Rgb,
    /// Y'CbCr with the BT.601 matrix, in full range.
    Sycc,
    /// Y'CbCr with the BT.601 matrix, in video range.
    Ycbcr601,
    /// Y'CbCr with the BT.709 matrix, in video range.
    Ycbcr709,
    /// sRGB with room below black and above white (PIMA 7667).
    ESrgb,
    /// ROMM RGB, also called ProPhoto.
    Romm,
    /// Cyan, magenta and yellow; the lowest value is no ink.
    Cmy,
    /// Cyan, magenta, yellow and black; the lowest value is no ink.
    Cmyk,
    /// CMYK whose first three channels are inverted and held as sYCC.
    Ycck,
    /// CIE L\*a\*b\*.
    Lab,
    /// Digital cinema's X'Y'Z'.
    CinemaXyz,
}

impl ColorSpace {
    /// Every space, with the name that parses to it.
    pub const NAMES: &[(&str, Self)] = &[
        ("unknown", Self::Unknown),
        ("gray", Self::Gray),
        ("inverted-gray", Self::InvertedGray),
        ("rgb", Self::Rgb),
        ("sycc", Self::Sycc),
        ("ycbcr601", Self::Ycbcr601),
        ("ycbcr709", Self::Ycbcr709),
        ("e-srgb", Self::ESrgb),
        ("romm", Self::Romm),
        ("cmy", Self::Cmy),
        ("cmyk", Self::Cmyk),
        ("ycck", Self::Ycck),
        ("lab", Self::Lab),
        ("xyz", Self::CinemaXyz),
    ];

    /// The number of colour channels, where the space fixes it.
    pub fn channels(self) -> Option<usize> {
        match self {
            Self::Unknown => None,
            Self::Gray | Self::InvertedGray => Some(1),
            Self::Cmyk | Self::Ycck => Some(4),
            _ => Some(3),
        }
    }
}

impl FromStr for ColorSpace {
    type Err = UnknownName;

    /// Takes the names in [`Self::NAMES`], and the format models `sgray`, `srgb` and `ycbcr`.
    fn from_str(name: &str) -> Result<Self, UnknownName> {
        match name {
            "sgray" => Ok(Self::Gray),
            "srgb" => Ok(Self::Rgb),
            "ycbcr" => Ok(Self::Sycc),
            _ => find(Self::NAMES, name),
        }
    }
}

impl fmt::Display for ColorSpace {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write_name(Self::NAMES, self, f)
    }
}

/// Which channel holds opacity.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Alpha {
    /// The channel's index, counting through all planes.
    pub channel: usize,
    /// Whether the colour channels have been multiplied by it.
    pub premultiplied: bool,
}

/// A pixel format to convert to.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Format {
    pub(crate) alpha: bool,
}

impl Format {
    /// sRGB in three bytes. Alpha is dropped, not composited.
    pub const SRGB8: Self = Self { alpha: false };
    /// sRGB and straight alpha in four bytes.
    pub const SRGBA8: Self = Self { alpha: true };
    /// Every format, with the name that parses to it.
    pub const NAMES: &[(&str, Self)] = &[("srgb8", Self::SRGB8), ("srgba8", Self::SRGBA8)];
}

impl FromStr for Format {
    type Err = UnknownName;

    fn from_str(name: &str) -> Result<Self, UnknownName> {
        find(Self::NAMES, name)
    }
}

impl fmt::Display for Format {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write_name(Self::NAMES, self, f)
    }
}

/// The stored values that become the two ends of a [`Format`]'s range. Values beyond them are
/// clamped, and a `low` above `high` inverts the picture.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Window {
    /// The value that becomes black.
    pub low: f64,
    /// The value that becomes white.
    pub high: f64,
}

/// A name that no format or colour space has.
#[derive(Clone, Debug, thiserror::Error)]
#[error("unknown name {name:?}; expected one of {expected}")]
pub struct UnknownName {
    name: String,
    expected: String,
}

fn find<T: Copy>(names: &[(&str, T)], name: &str) -> Result<T, UnknownName> {
    let found = names.iter().find(|entry| entry.0 == name);
    found.map(|entry| entry.1).ok_or_else(|| UnknownName {
        name: name.into(),
        expected: Vec::from_iter(names.iter().map(|entry| entry.0)).join(", "),
    })
}

fn write_name<T: PartialEq>(names: &[(&str, T)], value: &T, f: &mut fmt::Formatter) -> fmt::Result {
    let found = names.iter().find(|entry| entry.1 == *value);
    f.pad(found.ok_or(fmt::Error)?.0)
}

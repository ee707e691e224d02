//! What stored channels mean.

use std::{fmt, str::FromStr};

use crate::names::{UnknownName, find, write_name};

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

/// The stored values that become the two ends of a [`Format`](crate::Format)'s range. Values beyond them are
/// clamped, and a `low` above `high` inverts the picture.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Window {
    /// The value that becomes black.
    pub low: f64,
    /// The value that becomes white.
    pub high: f64,
}

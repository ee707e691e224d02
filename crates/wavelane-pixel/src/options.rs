//! What a conversion needs to know besides its two formats.

use std::{fmt, str::FromStr};

use crate::names::{UnknownName, find, write_name};

/// What a conversion needs to know besides its two formats.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Options {
    /// The meaning of a video format. It is required unless the conversion does not depend on it.
    pub video: Option<Video>,
    /// The weights by which colour becomes grey.
    pub luminance: Luminance,
    /// Premultiplies as babl does: an alpha within 2^-16 of zero counts as 2^-16, so that
    /// transparent pixels keep their colour.
    pub alpha_floor: bool,
    /// A last change to the colours of a float format.
    pub normalize: Option<Normalize>,
}

/// Makes each colour `value * scale + offset`, as a network's input needs. The arrays follow the
/// model's order, such as red, green and blue, whatever the order in memory.
#[derive(Clone, Copy, Debug, PartialEq)]
#[allow(missing_docs)]
pub struct Normalize {
    pub scale: [f32; 3],
    pub offset: [f32; 3],
}

/// How the samples of a video format stand for sRGB-encoded colour.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs)]
pub struct Video {
    pub matrix: Matrix,
    pub range: Range,
    pub siting: Siting,
}

/// Defines an enum whose variants parse from, and print as, their names.
macro_rules! named {
    ($(#[$meta:meta])* $name:ident { $($(#[$doc:meta])* $variant:ident = $text:literal,)* }) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        $(#[$meta])*
        pub enum $name {
            $($(#[$doc])* $variant,)*
        }

        impl $name {
            /// Every value, with the name that parses to it.
            pub const NAMES: &[(&str, Self)] = &[$(($text, Self::$variant)),*];
        }

        impl FromStr for $name {
            type Err = UnknownName;

            fn from_str(name: &str) -> Result<Self, UnknownName> {
                find(Self::NAMES, name)
            }
        }

        impl fmt::Display for $name {
            fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
                write_name(Self::NAMES, self, f)
            }
        }
    };
}

named! {
    /// The weights of R', G' and B' in luma. Primaries and curve stay those of sRGB.
    Matrix {
        /// Standard definition, and JPEG.
        Bt601 = "601",
        /// High definition.
        Bt709 = "709",
        /// Ultra-high definition, with non-constant luminance.
        Bt2020 = "2020",
    }
}

named! {
    /// The codes that video uses.
    Range {
        /// In 8 bits, 16 to 235 for luma and 16 to 240 for chroma.
        Limited = "limited",
        /// All of them.
        Full = "full",
    }
}

named! {
    /// Where subsampled chroma lies. In 4:2:0 it is always halfway between its two rows.
    Siting {
        /// On the first of its two columns, as in MPEG-2 and H.264.
        Left = "left",
        /// Between its two columns, as in JPEG.
        Center = "center",
    }
}

named! {
    /// The weights of linear red, green and blue in grey.
    #[derive(Default)]
    Luminance {
        /// sRGB's primaries adapted to D50, as in GEGL and ICC profiles.
        #[default]
        D50 = "d50",
        /// Those of BT.709, under D65.
        Bt709 = "709",
    }
}

impl Matrix {
    /// Kr, Kg and Kb.
    pub fn weights(self) -> [f64; 3] {
        let (kr, kb) = match self {
            Self::Bt601 => (0.299, 0.114),
            Self::Bt709 => (0.2126, 0.0722),
            Self::Bt2020 => (0.2627, 0.0593),
        };
        [kr, 1.0 - kr - kb, kb]
    }

    /// The factors of Cr in R', of Cb and Cr in G', and of Cb in B'.
    pub(crate) fn inverse(self) -> [f64; 4] {
        let [kr, kg, kb] = self.weights();
        let (cr_to_r, cb_to_b) = (2.0 - 2.0 * kr, 2.0 - 2.0 * kb);
        [cr_to_r, -cb_to_b * kb / kg, -cr_to_r * kr / kg, cb_to_b]
    }
}

impl Luminance {
    pub(crate) fn weights(self) -> [f32; 3] {
        match self {
            Self::D50 => [0.222_491, 0.716_888, 0.060_621],
            Self::Bt709 => [0.2126, 0.7152, 0.0722],
        }
    }
}

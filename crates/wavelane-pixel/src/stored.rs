//! The description of samples as a decoder leaves them.

use crate::{Alpha, ColorSpace, Depth, Profile};

/// Planar integer samples, and what they mean.
#[derive(Clone, Copy, Debug)]
pub struct Stored<'a> {
    /// The channels, with the colours first and in their space's order.
    pub channels: &'a [Channel<'a>],
    /// Their colour space. Conversion takes an unknown one for RGB, or for grey if it has fewer
    /// than three channels besides alpha.
    pub color: ColorSpace,
    /// A profile that takes the place of `color` in conversion, unless it is useless.
    pub profile: Option<&'a Profile>,
    /// How L\*a\*b\* is coded, if not in the default way.
    pub lab: Option<LabEncoding>,
    /// The channel that holds opacity.
    pub alpha: Option<Alpha>,
}

impl<'a> Stored<'a> {
    /// Channels in a colour space, with no profile and no alpha.
    pub fn new(channels: &'a [Channel<'a>], color: ColorSpace) -> Self {
        Self {
            channels,
            color,
            profile: None,
            lab: None,
            alpha: None,
        }
    }
}

/// Where one channel's values come from.
#[derive(Clone, Copy, Debug)]
pub struct Channel<'a> {
    /// The plane that is read.
    pub component: u16,
    /// The range of that plane. If it is signed, only the low `bits` of a sample count, so that
    /// an unsigned plane can be read as two's complement.
    pub depth: Depth,
    /// Whether the bits above `depth` may be zero in a negative sample.
    pub extend_sign: bool,
    /// The table that the plane's samples index. An index outside it takes the last entry.
    pub palette: Option<PaletteColumn<'a>>,
}

impl Channel<'_> {
    /// A plane's samples as they are.
    pub fn direct(component: u16, depth: Depth) -> Self {
        Self {
            component,
            depth,
            extend_sign: false,
            palette: None,
        }
    }

    /// The range of the channel's values.
    pub fn value_depth(&self) -> Depth {
        self.palette.map_or(self.depth, |column| column.depth)
    }
}

/// One column of a palette.
#[derive(Clone, Copy, Debug)]
pub struct PaletteColumn<'a> {
    /// The range of its values.
    pub depth: Depth,
    /// The value for each index.
    pub values: &'a [i64],
}

/// How integers stand for L\*, a\* and b\*: each is `range * (sample - offset) / (2^bits - 1)`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct LabEncoding {
    /// The span of each channel.
    pub ranges: [f64; 3],
    /// The sample that stands for zero in each channel.
    pub offsets: [f64; 3],
}

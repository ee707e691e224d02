//! The steps that a plan is made of, for back ends that run them in their own way.
//!
//! Steps fill numbered scratch *rows*. The first [`LANES`] of them are *lanes* of floats, one for
//! each channel, on which colour steps work in place. Last, some of the rows are interleaved.
//! What each float step computes is in [`formula`](crate::formula).

use std::sync::Arc;

use crate::{Depth, Siting};

/// The lane of alpha, which follows up to four colours.
pub const ALPHA_LANE: usize = 4;
/// The number of lanes.
pub const LANES: usize = ALPHA_LANE + 1;

/// Steps, and the rows that they leave.
#[derive(Clone, Debug, Default)]
pub struct Plan {
    /// The component behind each [`Row::Input`].
    pub inputs: Vec<u16>,
    /// What to do, in order.
    pub steps: Vec<Step>,
    /// The number of scratch rows, with the lanes.
    pub scratch_rows: usize,
    /// The row of each channel of the result.
    pub channels: Vec<Row>,
}

/// A row of samples.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Row {
    /// One of the caller's.
    Input(usize),
    /// One that a step filled.
    Scratch(usize),
}

/// One pass over some pixels. `to` is a scratch row, and `bytes` the size of its samples.
///
/// A [`Renderer`](crate::Renderer) never resamples, and so has no step that is `halved`: one that
/// works on a sample for every two pixels.
#[derive(Clone, Debug)]
#[allow(missing_docs)]
pub enum Step {
    /// Widens an input's samples, and extends their sign.
    Extend {
        input: usize,
        depth: Depth,
        to: usize,
        bytes: usize,
    },
    /// Replaces an input's samples with the entries that they index.
    LookUp {
        input: usize,
        table: Table,
        to: usize,
    },
    /// Gives every sample the same bits.
    Fill { bits: u32, to: usize, bytes: usize },
    /// Turns samples into floats.
    Load {
        from: Row,
        how: FromSample,
        to: usize,
        halved: bool,
    },
    /// Changes the lanes.
    Color(ColorStep),
    /// Changes the number of chroma samples.
    Resample(Resample),
    /// Turns a scratch row of floats into samples.
    Store {
        from: usize,
        how: ToSample,
        to: usize,
        halved: bool,
    },
}

/// A change to the number of chroma samples, between scratch rows of floats.
#[derive(Clone, Copy, Debug)]
#[allow(missing_docs)]
pub enum Resample {
    /// Doubles it across.
    Enlarge {
        from: usize,
        to: usize,
        siting: Siting,
    },
    /// Holds a row of the first line of a pair, and averages it into that of the second.
    Blend {
        row: usize,
        held: usize,
        halved: bool,
    },
    /// Halves it across.
    Shrink {
        lane: usize,
        to: usize,
        siting: Siting,
    },
}

/// How a sample becomes a float.
#[derive(Clone, Copy, Debug)]
#[allow(missing_docs)]
pub enum FromSample {
    /// An unsigned integer times a scale, which is the sum of two floats so as to round as a
    /// division would.
    Fraction {
        bytes: usize,
        scale: [f32; 2],
    },
    /// The same for `((sample ^ flip) & mask) - pivot - bias`.
    Integer {
        bytes: usize,
        flip: u32,
        mask: u32,
        pivot: u32,
        bias: f32,
        scale: [f32; 2],
    },
    Half,
    Float,
}

/// How a float becomes a sample, unless it stays as it is.
#[derive(Clone, Copy, Debug, PartialEq)]
#[allow(missing_docs)]
pub enum ToSample {
    /// `value * span + zero` clamped to 0 to `top`, rounded to nearest with ties to even, and
    /// then `(code ^ flip) << shift`. NaN gives the lowest code.
    Integer {
        bytes: usize,
        span: f32,
        zero: f32,
        top: f32,
        flip: u32,
        shift: u32,
    },
    Half,
}

/// A change to the lanes. A lone number is how many of the first lanes it changes.
#[derive(Clone, Debug)]
pub enum ColorStep {
    /// Mixes three lanes: each row has three factors and an offset.
    Matrix([[f32; 4]; 3]),
    /// Makes one lane `value * scale + offset`.
    #[allow(missing_docs)]
    Scale {
        lane: usize,
        scale: f32,
        offset: f32,
    },
    /// Limits lanes to 0 to 1.
    Clamp(usize),
    /// Multiplies lanes by alpha, or if the flag is set by alpha kept away from zero.
    Premultiply(usize, bool),
    /// Divides lanes in the same way. Without the flag they are 0 unless alpha is positive.
    Unpremultiply(usize, bool),
    /// Gives linear light the sRGB curve.
    EncodeSrgb(usize),
    /// Takes it away.
    DecodeSrgb(usize),
    /// Raises three lanes to a power, given as a numerator and a denominator. Negatives give 0.
    Power(u8, u8),
    /// Takes ROMM RGB's curve away from three lanes.
    DecodeRomm,
    /// Sets the first lane to a weighted sum of three.
    Luminance([f32; 3]),
    /// Copies the first lane to the next two.
    Spread,
    /// R'G'B' to Y'CbCr, by the weights in each result.
    ToYcbcr([[f32; 3]; 3]),
    /// The inverse, by the factors of Cr in R', of Cb and Cr in G', and of Cb in B'.
    FromYcbcr([f32; 4]),
    /// RGB to hue, saturation and value.
    ToHsv,
    /// The inverse, for any hue.
    FromHsv,
    /// The cube root of L\*a\*b\*, with its straight part, on three lanes.
    LabRoot,
    /// Its inverse.
    LabCube(usize),
    /// Darkens three lanes by the black ink in the fourth.
    Black,
    /// Turns three lanes of light into four of ink, with as much black as can be.
    Separate,
    /// Clamps a lane and passes it through a curve.
    Curve(usize, Curve),
    /// Interpolates three lanes from a table.
    Grid(Grid),
}

/// Entries of any size, found by index.
#[derive(Clone, Debug)]
pub struct Table {
    /// The size of an index.
    pub index_bytes: usize,
    /// The size of an entry.
    pub entry_bytes: usize,
    /// The number of entries that were given.
    pub len: usize,
    /// The entries, each padded to a power of two, with the last repeated to make at least 256.
    pub bytes: Vec<u8>,
}

impl Table {
    /// Takes at least one entry, packed.
    pub(crate) fn new(index_bytes: usize, entry_bytes: usize, entries: &[u8]) -> Self {
        let (len, stride) = (entries.len() / entry_bytes, entry_bytes.next_power_of_two());
        let mut bytes = vec![0; len.max(256) * stride];
        for (index, slot) in bytes.chunks_exact_mut(stride).enumerate() {
            let entry = &entries[index.min(len - 1) * entry_bytes..][..entry_bytes];
            slot[..entry_bytes].copy_from_slice(entry);
        }
        Self {
            index_bytes,
            entry_bytes,
            len,
            bytes,
        }
    }
}

/// A function on 0 to 1 as straight pieces, each a starting value and a rise.
#[derive(Clone, Debug)]
pub struct Curve(pub Arc<[[f32; 2]]>);

impl Curve {
    /// A multiple of 255, so that 8-bit samples fall on the joints. A last entry holds the end.
    pub const PIECES: usize = 255 * 16;

    /// Samples `function`, clamped to 0 to 1.
    pub(crate) fn new(function: impl Fn(f32) -> f32) -> Self {
        let mut pieces = vec![[0.0; 2]; Self::PIECES + 1];
        let mut next = None;
        for (index, piece) in pieces.iter_mut().enumerate().rev() {
            let value = function(index as f32 / Self::PIECES as f32);
            let value = if value > 0.0 { value.min(1.0) } else { 0.0 };
            *piece = [value, next.unwrap_or(value) - value];
            next = Some(value);
        }
        Self(pieces.into())
    }
}

/// Colours at evenly spaced points of a cube.
#[derive(Clone, Debug)]
pub struct Grid {
    /// The number of lanes read: 1, 3 or 4.
    pub inputs: usize,
    /// The number of points along each edge.
    pub points: usize,
    /// The colours, with the first lane changing fastest.
    pub colors: Arc<[[f32; 3]]>,
}

//! The steps that a plan is made of.
//!
//! Integer steps fill *rows* of samples. Colour steps work in place on *lanes* of floats, one for
//! each channel, where 0 to 1 is the nominal range. Last, the rows are interleaved.

use std::sync::Arc;

use crate::Depth;

/// The most pixels that go through the steps at once.
pub const CHUNK: usize = 512;
/// The bytes that a kernel may read past the last sample of a row.
pub const PADDING: usize = 64;
/// The lane of alpha, which follows up to four colours.
pub const ALPHA_LANE: usize = 4;

/// Three rows of three factors and an offset.
pub type Affine = [[f32; 4]; 3];

/// A row of integer samples.
#[derive(Clone, Copy, Debug)]
pub enum Row {
    /// One of the caller's.
    Input(usize),
    /// One that an earlier step filled.
    Scratch(usize),
    /// Bytes of 255.
    Opaque,
}

/// One pass over a chunk of pixels.
#[derive(Clone, Debug)]
pub enum Step {
    /// Widens an input's samples to `bytes`, and extends their sign.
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
    /// Sets a lane to `(sample - depth.min() - bias) * scale`.
    Load {
        from: Row,
        depth: Depth,
        bias: f32,
        scale: f32,
        lane: usize,
    },
    /// Changes the colour lanes.
    Color(ColorStep),
    /// Clamps a lane and rounds it to unsigned samples of `bits`, held in `bytes`.
    Store {
        lane: usize,
        bits: u8,
        to: usize,
        bytes: usize,
    },
}

/// A change to the colour lanes.
#[derive(Clone, Debug)]
pub enum ColorStep {
    /// Mixes the first three lanes.
    Matrix(Affine),
    /// Divides this many lanes by alpha, giving 0 where it is 0.
    Unpremultiply(usize),
    /// Clamps a lane and passes it through a curve.
    Curve(usize, Curve),
    /// Undoes the cube root of L\*a\*b\* on three lanes.
    LabCube,
    /// Darkens three lanes by the black ink in the fourth.
    Black,
    /// Interpolates three lanes from a table.
    Grid(Grid),
    /// Clamps this many lanes of linear light and gives them the sRGB curve.
    EncodeSrgb(usize),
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
    pub fn new(index_bytes: usize, entry_bytes: usize, entries: &[u8]) -> Self {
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
    /// A multiple of 255, so that 8-bit samples fall on the joints.
    pub const PIECES: usize = 255 * 16;

    /// Samples `function`, clamped to 0 to 1.
    pub fn new(function: impl Fn(f32) -> f32) -> Self {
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

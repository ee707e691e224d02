//! The result of a decode.

use crate::Layout;

/// Decoded pixels, in memory.
#[derive(Clone, Debug, PartialEq)]
pub struct Picture {
    /// Their shape and meaning.
    pub layout: Layout,
    /// The samples of each plane, row after row with no padding.
    pub planes: Vec<Samples>,
    /// What was wrong with the file.
    pub report: Report,
}

/// The samples of one plane, in its [`SampleType`](crate::SampleType).
#[derive(Clone, Debug, PartialEq)]
#[allow(missing_docs)]
pub enum Samples {
    U8(Vec<u8>),
    I8(Vec<i8>),
    U16(Vec<u16>),
    I16(Vec<i16>),
    U32(Vec<u32>),
    I32(Vec<i32>),
}

impl Samples {
    /// The samples as native-endian bytes.
    pub fn as_bytes(&self) -> &[u8] {
        match self {
            Self::U8(samples) => samples,
            Self::I8(samples) => bytemuck::cast_slice(samples),
            Self::U16(samples) => bytemuck::cast_slice(samples),
            Self::I16(samples) => bytemuck::cast_slice(samples),
            Self::U32(samples) => bytemuck::cast_slice(samples),
            Self::I32(samples) => bytemuck::cast_slice(samples),
        }
    }
}

/// What was wrong with a file that could still be decoded.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Report {
    /// Breaches of the standard that cost no picture data, including those found on opening.
    pub warnings: Vec<String>,
    /// What the picture lacks. Empty unless [`partial`](crate::DecodeOptions::partial) is set.
    pub missing: Vec<String>,
}

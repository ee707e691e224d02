//! The result of a decode.

use bytemuck::{Zeroable, cast_slice, cast_slice_mut};

use crate::{Error, Layout, Plane, Result, SampleType};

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
    /// The bits of IEEE 754 binary16 values.
    F16(Vec<u16>),
    F32(Vec<f32>),
}

impl Samples {
    /// The samples as native-endian bytes.
    pub fn as_bytes(&self) -> &[u8] {
        match self {
            Self::U8(samples) => samples,
            Self::I8(samples) => cast_slice(samples),
            Self::U16(samples) | Self::F16(samples) => cast_slice(samples),
            Self::F32(samples) => cast_slice(samples),
            Self::I16(samples) => cast_slice(samples),
            Self::U32(samples) => cast_slice(samples),
            Self::I32(samples) => cast_slice(samples),
        }
    }

    pub(crate) fn as_bytes_mut(&mut self) -> &mut [u8] {
        match self {
            Self::U8(samples) => samples,
            Self::I8(samples) => cast_slice_mut(samples),
            Self::U16(samples) | Self::F16(samples) => cast_slice_mut(samples),
            Self::F32(samples) => cast_slice_mut(samples),
            Self::I16(samples) => cast_slice_mut(samples),
            Self::U32(samples) => cast_slice_mut(samples),
            Self::I32(samples) => cast_slice_mut(samples),
        }
    }

    /// Zeros from the system, whose pages are first touched by the threads that fill them.
    pub(crate) fn zeroed(plane: &Plane) -> Result<Self> {
        fn zeros<T: Zeroable>(bytes: u64) -> Result<Vec<T>> {
            let count = usize::try_from(bytes / size_of::<T>() as u64).unwrap_or(usize::MAX);
            bytemuck::try_zeroed_vec(count).map_err(|()| {
                Error::Limit(format!("the system cannot give {bytes} bytes of memory"))
            })
        }
        let bytes = plane.bytes();
        match plane.sample {
            SampleType::U8 => zeros(bytes).map(Self::U8),
            SampleType::I8 => zeros(bytes).map(Self::I8),
            SampleType::U16 => zeros(bytes).map(Self::U16),
            SampleType::I16 => zeros(bytes).map(Self::I16),
            SampleType::U32 => zeros(bytes).map(Self::U32),
            SampleType::I32 => zeros(bytes).map(Self::I32),
            SampleType::F16 => zeros(bytes).map(Self::F16),
            SampleType::F32 => zeros(bytes).map(Self::F32),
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

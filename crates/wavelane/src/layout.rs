//! The shape and meaning of a decode's result.

use crate::{Alpha, ColorSpace, Depth, LabEncoding, Metadata, SampleType};

/// The shape and meaning of a decode's result.
#[derive(Clone, Debug, PartialEq)]
pub struct Layout {
    /// One interleaved plane; or, for components as coded, one plane for each.
    pub planes: Vec<Plane>,
    /// The space that the samples are in. Its channels come first, then alpha, then any others,
    /// except in components as coded, which keep their order.
    pub color: ColorSpace,
    /// For L\*a\*b\*: how the samples stand for it, if the file replaces JPX's defaults.
    pub lab: Option<LabEncoding>,
    /// The channel that holds opacity.
    pub alpha: Option<Alpha>,
    /// The metadata that applies to the result. The ICC profile is present only if it describes
    /// these samples, and resolutions are already adjusted for reduction. GeoJP2 data is not
    /// adjusted: use [`Plane::origin`] and [`Plane::scale`].
    pub metadata: Metadata,
}

/// A grid of pixels, each of one or more interleaved samples.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Plane {
    /// Pixels in a row. A subsampled component of a tiny region can have none.
    pub width: u32,
    /// The number of rows.
    pub height: u32,
    /// How each sample is held, native-endian.
    pub sample: SampleType,
    /// The range of each channel. Values are not scaled to fill `sample`.
    pub depths: Vec<Depth>,
    /// Where the first pixel lies, in full-resolution pixels from the image's top left corner.
    pub origin: (u64, u64),
    /// The distance between pixels, across and down, in full-resolution pixels.
    pub scale: (u64, u64),
}

impl Plane {
    /// Samples in a pixel.
    pub fn channels(&self) -> usize {
        self.depths.len()
    }

    /// The size of a row, without padding.
    pub fn row_bytes(&self) -> u64 {
        u64::from(self.width) * (self.channels() * self.sample.bytes()) as u64
    }

    /// The size of all rows, without padding; `u64::MAX` if it is more than that.
    pub fn bytes(&self) -> u64 {
        self.row_bytes().saturating_mul(self.height.into())
    }
}

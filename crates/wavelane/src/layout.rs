//! The shape and meaning of a decode's result.

use wavelane_pixel::{Model, Packing};

use crate::{Alpha, ColorSpace, Depth, Format, LabEncoding, Metadata, SampleType, Video};

/// The shape and meaning of a decode's result.
#[derive(Clone, Debug, PartialEq)]
pub struct Layout {
    /// One interleaved plane, or those of the format, or one for each component as coded.
    pub planes: Vec<Plane>,
    /// The pixel format, if one was asked for. It says more than `color` does.
    pub format: Option<Format>,
    /// The meaning of a video format.
    pub video: Option<Video>,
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

impl Layout {
    /// The layout of a whole picture in a format, with no metadata.
    pub fn of(format: Format, video: Option<Video>, width: u32, height: u32) -> Self {
        let planes = format.shapes().into_iter().map(|shape| {
            let (mut across, down) = shape.size(width, height);
            let mut channels = shape.channels.len();
            if matches!(format.packing, Packing::Yuyv | Packing::Uyvy) {
                (across, channels) = (across.saturating_add(across % 2), 2);
            }
            Plane {
                width: across,
                height: down,
                sample: format.sample.held_as(),
                depths: vec![format.sample.depth(); channels],
                origin: (0, 0),
                scale: (shape.step.0.into(), shape.step.1.into()),
            }
        });
        Self {
            planes: planes.collect(),
            format: Some(format),
            video: video.filter(|_| format.model == Model::Video),
            color: format.color(video),
            lab: format.lab(),
            alpha: format.alpha_channel(),
            metadata: Metadata::default(),
        }
    }
}

/// A grid of pixels, each of one or more interleaved samples.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Plane {
    /// Pixels in a row. A subsampled component of a tiny region can have none. Packed 4:2:2 has an
    /// even number, of two samples each.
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

//! The description of a pixel format.

use crate::{Alpha, ColorSpace, LabEncoding, Matrix, Range, Sample, Video};

/// A pixel format. Most have a name, which parses to them: `"nv12".parse()`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Format {
    /// What the colour channels are.
    pub model: Model,
    /// The curve of grey and RGB. The other models fix their own, and take [`Transfer::Srgb`].
    pub transfer: Transfer,
    /// Whether there is a channel of opacity, which is always linear.
    pub alpha: AlphaMode,
    /// How each value is held.
    pub sample: Sample,
    /// The order of the channels in a pixel, or of the planes.
    pub order: Order,
    /// How the channels share planes.
    pub packing: Packing,
    /// How many pixels share their chroma.
    pub subsampling: Subsampling,
}

/// What the colour channels of a [`Format`] are.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Model {
    /// Luminance.
    Gray,
    /// Red, green and blue, with the primaries of sRGB.
    Rgb,
    /// Y'CbCr by BT.601 in full range, as in JPEG. Float chroma is centred on 0.
    Ycbcr,
    /// Y'CbCr whose matrix, range and siting a [`Video`] gives.
    Video,
    /// Hue in turns, saturation and value, of sRGB-encoded colour.
    Hsv,
    /// CIE L\*a\*b\* under D50. Integers span 0 to 100 and -128 to 127, as in ICC profiles.
    Lab,
    /// Digital cinema's X'Y'Z'.
    CinemaXyz,
    /// Ink, without a profile: each takes away its share of sRGB-encoded light.
    Cmyk,
}

/// The relation of values to light.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Transfer {
    /// The piecewise curve of IEC 61966-2-1.
    Srgb,
    /// Values are proportional to light.
    Linear,
}

/// Whether a [`Format`] has opacity.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum AlphaMode {
    /// It has none. Converting to it drops alpha, and does not composite.
    None,
    /// Colour does not depend on it.
    Straight,
    /// The colour values, after any curve, are multiplied by it.
    Premultiplied,
}

/// The order of channels.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Order {
    /// The model's own order, then alpha.
    Rgba,
    /// Blue before red; in video, Cr before Cb.
    Bgra,
    /// Alpha first.
    Argb,
    /// Both.
    Abgr,
}

/// How channels share planes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Packing {
    /// One plane of whole pixels.
    Interleaved,
    /// A plane for each channel.
    Planar,
    /// A plane of luma, and one of both chroma channels.
    SemiPlanar,
    /// One plane of bytes Y U Y V. An odd row repeats its last Y.
    Yuyv,
    /// The same in the order U Y V Y.
    Uyvy,
}

/// How many pixels share their chroma. Sizes round up.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Subsampling {
    /// Each has its own.
    S444,
    /// Two across.
    S422,
    /// Two across and two down.
    S420,
}

impl Subsampling {
    /// The distance between chroma samples, across and down.
    pub fn step(self) -> (u8, u8) {
        match self {
            Self::S444 => (1, 1),
            Self::S422 => (2, 1),
            Self::S420 => (2, 2),
        }
    }
}

/// One plane of a [`Format`].
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct PlaneShape {
    /// Its channels in the order of memory, each by its place in the model, with alpha last.
    pub channels: Vec<usize>,
    /// The distance between its pixels, across and down.
    pub step: (u8, u8),
    /// The size of a sample.
    pub sample_bytes: usize,
    /// In packed 4:2:2, whether the first byte is luma.
    pub luma_first: Option<bool>,
}

impl PlaneShape {
    /// Its width and height in a picture of this size.
    pub fn size(&self, width: u32, height: u32) -> (u32, u32) {
        (
            width.div_ceil(self.step.0.into()),
            height.div_ceil(self.step.1.into()),
        )
    }

    /// The size of one of its rows, without padding, in a picture of this width.
    pub fn row_bytes(&self, width: u32) -> u64 {
        match self.luma_first {
            Some(_) => 4 * u64::from(width.div_ceil(2)),
            None => u64::from(self.size(width, 0).0) * self.pixel_bytes() as u64,
        }
    }

    pub(crate) fn pixel_bytes(&self) -> usize {
        self.channels.len() * self.sample_bytes
    }
}

impl Format {
    /// sRGB in three bytes.
    pub const SRGB8: Self = Self::new(Model::Rgb, Sample::U8);
    /// sRGB and straight alpha in four bytes.
    pub const SRGBA8: Self = Self {
        alpha: AlphaMode::Straight,
        ..Self::SRGB8
    };

    /// Interleaved pixels of a model in its own order, without alpha; grey and RGB are sRGB.
    pub const fn new(model: Model, sample: Sample) -> Self {
        Self {
            model,
            transfer: Transfer::Srgb,
            alpha: AlphaMode::None,
            sample,
            order: Order::Rgba,
            packing: Packing::Interleaved,
            subsampling: Subsampling::S444,
        }
    }

    /// The same samples with a plane for each channel, in the model's order.
    pub fn planar(self) -> Self {
        Self {
            order: Order::Rgba,
            packing: Packing::Planar,
            ..self
        }
    }

    /// The number of channels besides alpha.
    pub fn colors(self) -> usize {
        match self.model {
            Model::Gray => 1,
            Model::Cmyk => 4,
            _ => 3,
        }
    }

    /// The number of channels, with alpha.
    pub fn channels(self) -> usize {
        self.colors() + usize::from(self.alpha != AlphaMode::None)
    }

    /// Its planes, in order.
    pub fn shapes(self) -> Vec<PlaneShape> {
        let mut order = Vec::from_iter(0..self.channels());
        if matches!(self.order, Order::Bgra | Order::Abgr) {
            order[usize::from(self.model == Model::Video)..self.colors()].reverse();
        }
        if matches!(self.order, Order::Argb | Order::Abgr) {
            order.rotate_right(1);
        }
        let shape = |channels: &[usize]| PlaneShape {
            channels: channels.to_vec(),
            step: if channels[0] == 0 {
                (1, 1)
            } else {
                self.subsampling.step()
            },
            sample_bytes: self.sample.bytes(),
            luma_first: matches!(self.packing, Packing::Yuyv | Packing::Uyvy)
                .then_some(self.packing == Packing::Yuyv),
        };
        match self.packing {
            Packing::Planar => order.chunks(1).map(shape).collect(),
            Packing::SemiPlanar if order.len() > 1 => vec![shape(&order[..1]), shape(&order[1..])],
            _ => vec![shape(&order)],
        }
    }

    /// The size of a picture whose planes follow one another without padding; at most `u64::MAX`.
    pub fn bytes(self, width: u32, height: u32) -> u64 {
        let plane = |shape: &PlaneShape| {
            shape
                .row_bytes(width)
                .saturating_mul(shape.size(width, height).1.into())
        };
        self.shapes().iter().map(plane).fold(0, u64::saturating_add)
    }

    /// The stored colour space that has the same channels in the same order, if there is one.
    pub fn color(self, video: Option<Video>) -> ColorSpace {
        match (self.model, video.map(|video| (video.matrix, video.range))) {
            _ if self.order != Order::Rgba => ColorSpace::Unknown,
            (Model::Gray, _) => ColorSpace::Gray,
            (Model::Rgb, _) => ColorSpace::Rgb,
            (Model::Ycbcr, _) => ColorSpace::Sycc,
            (Model::Lab, _) => ColorSpace::Lab,
            (Model::CinemaXyz, _) => ColorSpace::CinemaXyz,
            (Model::Cmyk, _) => ColorSpace::Cmyk,
            (Model::Video, Some((Matrix::Bt601, Range::Full))) => ColorSpace::Sycc,
            (Model::Video, Some((Matrix::Bt601, Range::Limited))) => ColorSpace::Ycbcr601,
            (Model::Video, Some((Matrix::Bt709, Range::Limited))) => ColorSpace::Ycbcr709,
            (Model::Video | Model::Hsv, _) => ColorSpace::Unknown,
        }
    }

    /// Where its alpha is.
    pub fn alpha_channel(self) -> Option<Alpha> {
        let is_first = matches!(self.order, Order::Argb | Order::Abgr);
        (self.alpha != AlphaMode::None).then_some(Alpha {
            channel: if is_first { 0 } else { self.colors() },
            premultiplied: self.alpha == AlphaMode::Premultiplied,
        })
    }

    /// How its samples stand for L\*a\*b\*, if they are integers that do.
    pub fn lab(self) -> Option<LabEncoding> {
        let is_coded = self.model == Model::Lab && !self.sample.held_as().is_float();
        is_coded.then(|| {
            let depth = self.sample.depth();
            let neutral = (depth.max() - depth.min()) as f64 * 128.0 / 255.0;
            LabEncoding {
                ranges: [100.0, 255.0, 255.0],
                offsets: [0.0, neutral, neutral],
            }
        })
    }

    /// Why the fields do not go together, if they do not.
    pub(crate) fn fault(self) -> Option<&'static str> {
        let (is_video, depth) = (self.model == Model::Video, self.sample.depth());
        let is_light = matches!(self.model, Model::Gray | Model::Rgb);
        let has_alpha = self.alpha != AlphaMode::None;
        let fits_packing = match self.packing {
            Packing::Interleaved => self.subsampling == Subsampling::S444,
            Packing::Planar => is_video || self.subsampling == Subsampling::S444,
            Packing::SemiPlanar => is_video,
            Packing::Yuyv | Packing::Uyvy => {
                is_video && self.subsampling == Subsampling::S422 && self.sample == Sample::U8
            }
        };
        let rules = [
            (
                depth.signed || (1..=16).contains(&depth.bits),
                "a u16 holds 1 to 16 bits",
            ),
            (
                is_light || self.transfer == Transfer::Srgb,
                "only grey and RGB can be linear",
            ),
            (
                is_light || self.alpha != AlphaMode::Premultiplied,
                "only grey and RGB can be premultiplied",
            ),
            (
                !has_alpha || !is_video && self.model != Model::Cmyk,
                "video and CMYK have no alpha",
            ),
            (
                has_alpha || matches!(self.order, Order::Rgba | Order::Bgra),
                "its order needs alpha",
            ),
            (
                !is_video || !depth.signed && depth.bits >= 8,
                "video has 8 to 16 unsigned bits",
            ),
            (
                fits_packing,
                "its packing does not suit its model, subsampling or sample",
            ),
        ];
        rules.into_iter().find(|rule| !rule.0).map(|rule| rule.1)
    }
}

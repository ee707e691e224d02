//! How a channel's samples stand for values.

use crate::{
    ColorSpace, Depth, Format, LabEncoding, Model, Range, Sample, SampleType, Window,
    step::{FromSample, ToSample},
};

/// An integer stands for `(sample - depth.min() - zero) / span`, and a float for itself.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Code {
    pub sample: SampleType,
    pub depth: Depth,
    /// The unused bits below the value.
    pub shift: u8,
    pub zero: f64,
    pub span: f64,
}

impl Code {
    /// The whole range stands for 0 to 1.
    pub fn unit(depth: Depth) -> Self {
        Self {
            sample: SampleType::holding(&[depth]).expect("depths are checked"),
            depth,
            shift: 0,
            zero: 0.0,
            span: (depth.max() - depth.min()) as f64,
        }
    }

    /// A colour channel of a stored space.
    pub fn stored(
        color: ColorSpace,
        lab: Option<LabEncoding>,
        channel: usize,
        depth: Depth,
    ) -> Self {
        let code = Self::unit(depth);
        let codes = code.span + 1.0;
        match color {
            ColorSpace::Sycc | ColorSpace::Ycck if channel < 3 => code.video(channel, Range::Full),
            ColorSpace::Ycbcr601 | ColorSpace::Ycbcr709 => code.video(channel, Range::Limited),
            // In ten bits, black is 384 and white is 510 above it.
            ColorSpace::ESrgb => Self {
                zero: codes * 384.0 / 1024.0,
                span: codes * 510.0 / 1024.0,
                ..code
            },
            ColorSpace::Lab => code.lab(
                channel,
                lab.unwrap_or(LabEncoding {
                    ranges: [100.0, 170.0, 200.0],
                    offsets: [0.0, codes / 2.0, codes * 3.0 / 8.0],
                }),
            ),
            _ => code,
        }
    }

    /// A channel of a format.
    pub fn of(format: Format, channel: usize, range: Range) -> Self {
        let code = Self::plain(format.sample);
        match (format.model, format.lab()) {
            _ if channel >= 3 || code.sample.is_float() => code,
            (Model::Ycbcr, _) => code.video(channel, Range::Full),
            (Model::Video, _) => code.video(channel, range),
            (_, Some(lab)) => code.lab(channel, lab),
            _ => code,
        }
    }

    pub fn plain(sample: Sample) -> Self {
        Self {
            sample: sample.held_as(),
            shift: if let Sample::U16High(bits) = sample {
                16 - bits
            } else {
                0
            },
            ..Self::unit(sample.depth())
        }
    }

    /// Luma or chroma, by H.273.
    fn video(self, channel: usize, range: Range) -> Self {
        let eight_bit_code = (self.span + 1.0) / 256.0;
        let (zero, span) = match (channel, range) {
            (0, Range::Full) => (0.0, self.span),
            (_, Range::Full) => (128.0, self.span),
            (0, Range::Limited) => (16.0, 219.0 * eight_bit_code),
            (_, Range::Limited) => (128.0, 224.0 * eight_bit_code),
        };
        Self {
            zero: zero * eight_bit_code,
            span,
            ..self
        }
    }

    fn lab(self, channel: usize, LabEncoding { ranges, offsets }: LabEncoding) -> Self {
        Self {
            zero: offsets[channel],
            span: self.span / ranges[channel],
            ..self
        }
    }

    pub fn window(self, Window { low, high }: Window) -> Self {
        Self {
            zero: low - self.depth.min() as f64,
            span: high - low,
            ..self
        }
    }

    pub fn load(self) -> FromSample {
        let (bytes, bits) = (self.sample.bytes(), u32::from(self.depth.bits));
        let weight = f64::from(1u32 << self.shift);
        let (zero, scale) = (self.zero * weight, 1.0 / (self.span * weight));
        // The head is short enough for its product with any code to be exact.
        let head = f32::from_bits((scale as f32).to_bits() & (u32::MAX << bits.min(16)));
        let scale = [head, (scale - f64::from(head)) as f32];
        let mask = (u32::MAX >> (32 - bits)) << self.shift;
        // Most of the zero is taken off as an integer, where it costs no precision.
        let pivot = if bits == 32 {
            1 << 31
        } else {
            (zero as u32).min(mask)
        };
        match self.sample {
            SampleType::F16 => FromSample::Half,
            SampleType::F32 => FromSample::Float,
            SampleType::U8 | SampleType::U16 if bits as usize == 8 * bytes && zero == 0.0 => {
                FromSample::Fraction { bytes, scale }
            }
            _ => FromSample::Integer {
                bytes,
                flip: self.flip(),
                mask,
                pivot,
                bias: (zero - f64::from(pivot)) as f32,
                scale,
            },
        }
    }

    /// None for `f32`, which needs no step. Integers have at most 23 bits.
    pub fn store(self) -> Option<ToSample> {
        match self.sample {
            SampleType::F32 => None,
            SampleType::F16 => Some(ToSample::Half),
            sample => Some(ToSample::Integer {
                bytes: sample.bytes(),
                span: self.span as f32,
                zero: self.zero as f32,
                top: (self.depth.max() - self.depth.min()) as f32,
                flip: self.flip(),
                shift: self.shift.into(),
            }),
        }
    }

    /// Flipping the sign bit subtracts the lowest value.
    fn flip(self) -> u32 {
        self.depth.min().unsigned_abs() as u32
    }
}

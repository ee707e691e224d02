//! Between interleaved 8-bit RGB and 8-bit 4:2:0, in integers and within 0.6 of a code.
//!
//! These functions define the bytes. No value exceeds 32 bits.

use std::ops::{Add, Mul, Shr, Sub};

use crate::{Format, Model, Packing, Range, Sample, Subsampling, Video, step::ColorStep};

/// A conversion that is done in integers. Chroma is filtered as in any other.
#[derive(Clone, Copy, Debug)]
#[allow(missing_docs)]
pub enum FixedPoint {
    ToYuv(ToYuv),
    FromYuv(FromYuv),
}

impl FixedPoint {
    pub(crate) fn new(from: Format, steps: &[ColorStep], to: Format, video: Video) -> Option<Self> {
        let are = |rgb: Format, yuv: Format| {
            (rgb.model, rgb.packing, rgb.sample) == (Model::Rgb, Packing::Interleaved, Sample::U8)
                && (yuv.subsampling, yuv.sample) == (Subsampling::S420, Sample::U8)
        };
        match steps {
            // The kernels read several bytes as a little-endian word.
            _ if cfg!(target_endian = "big") => None,
            [ColorStep::ToYcbcr(_)] if are(from, to) => Some(Self::ToYuv(ToYuv::new(video))),
            [ColorStep::FromYcbcr(_)] if are(to, from) => Some(Self::FromYuv(FromYuv::new(video))),
            _ => None,
        }
    }
}

/// One or more `i32`, or their like in a GPU kernel. A shift keeps the sign.
pub trait Int:
    Copy + Add<Output = Self> + Sub<Output = Self> + Mul<Output = Self> + Shr<u32, Output = Self>
{
    /// `value` in every lane.
    fn splat(self, value: i32) -> Self;
    /// Clamps to 0 to 255.
    fn byte(self) -> Self;
}

impl Int for i32 {
    fn splat(self, value: i32) -> Self {
        value
    }

    fn byte(self) -> Self {
        self.clamp(0, 255)
    }
}

fn times<I: Int>(a: I, b: impl Into<i32>) -> I {
    a * a.splat(b.into())
}

/// `a * b / 2^15`, rounded to nearest with ties up.
fn multiply_round<I: Int>(a: I, b: i16) -> I {
    (times(a, b) + a.splat(1 << 14)) >> 15
}

/// Black, the span of luma and that of chroma, each span as a fraction of RGB's.
fn levels(range: Range) -> (u8, f64, f64) {
    match range {
        Range::Limited => (16, 219.0 / 255.0, 224.0 / 255.0),
        Range::Full => (0, 1.0, 1.0),
    }
}

/// The factors from RGB to Y'CbCr.
#[derive(Clone, Copy, Debug)]
pub struct ToYuv {
    /// The small factors of R and G in the first part of luma, and of B and G in the second.
    pub parts: [[i8; 2]; 2],
    /// The factors of those parts, over 2^20.
    pub weights: [i16; 2],
    /// The luma of black.
    pub black: u8,
    /// What R - G and B - G are multiplied by, so that a whole `gain` fits.
    pub scale: i8,
    /// The factor of B - G beside R - G in Cr, and of R - G beside B - G in Cb, over 2^15.
    pub cross: [i16; 2],
    /// The last factor of chroma, over 2^15.
    pub gain: i16,
}

impl ToYuv {
    fn new(video: Video) -> Self {
        let ((black, luma, chroma), [kr, kg, kb]) = (levels(video.range), video.matrix.weights());
        // The weights fit red and blue; the parts are searched for a good fit of green.
        let [red, green, blue] = [kr, kg, kb].map(|weight| weight * luma * f64::from(1 << 20));
        let fits =
            (24..=40).flat_map(|a| (32..=128 - a).map(move |b| (f64::from(a), f64::from(b))));
        let fits = fits.map(|(a, b)| {
            let (k0, k1) = ((red / a + 0.5) as i16, (blue / 16.0 + 0.5) as i16);
            let rest = green - f64::from(k0) * b;
            let d = (rest / f64::from(k1) + 0.5).clamp(0.0, 112.0) as i8;
            let error = (rest - f64::from(k1) * f64::from(d)).abs();
            (error as u32, [[a as i8, b as i8], [16, d]], [k0, k1])
        });
        let (_, parts, weights) = fits.min().expect("there are candidates");
        let scale = if video.range == Range::Full { 8 } else { 7 };
        Self {
            parts,
            weights,
            black,
            scale,
            cross: [kb / (1.0 - kr), kr / (1.0 - kb)].map(|k| (k * -32768.0).round() as i16),
            gain: (2048.0 * chroma / f64::from(scale)).round() as i16,
        }
    }

    /// The luma of a pixel.
    pub fn luma<I: Int>(&self, [r, g, b]: [I; 3]) -> I {
        let part = |index: usize, color: I| {
            let [own, green] = self.parts[index];
            times(times(color, own) + times(g, green), self.weights[index])
        };
        let rounded = (part(0, r) + part(1, b) + r.splat(1 << 19)) >> 20;
        (rounded + r.splat(self.black.into())).byte()
    }

    /// Cb and Cr, from the sum of the pixels around a sample with weights that add up to 8.
    pub fn chroma<I: Int>(&self, [r, g, b]: [I; 3]) -> [I; 2] {
        let differences = [r - g, b - g].map(|it| times(it, self.scale));
        [1, 0].map(|own| {
            let sum = differences[own] + multiply_round(differences[1 - own], self.cross[own]);
            (multiply_round(sum, self.gain) + r.splat(128)).byte()
        })
    }
}

/// The factors from Y'CbCr to RGB. Chroma is added in units of luma, and the sum is scaled once.
#[derive(Clone, Copy, Debug)]
pub struct FromYuv {
    /// The units in a code of luma, chosen so that a whole `gain` fits.
    pub scale: i8,
    /// Black in those units.
    pub black: i16,
    /// The factors of Cr in R', of Cb and Cr in G', and of Cb in B', over 2^7.
    pub chroma: [i16; 4],
    /// From those units to codes of RGB, over 2^15.
    pub gain: i16,
}

impl FromYuv {
    fn new(video: Video) -> Self {
        let (black, luma, chroma) = levels(video.range);
        let scale = if video.range == Range::Full { 64 } else { 65 };
        let units = f64::from(scale) * luma;
        let factors = video.matrix.inverse();
        Self {
            scale,
            black: i16::from(black) * i16::from(scale),
            chroma: factors.map(|factor| (factor / chroma * units * 128.0).round() as i16),
            gain: (32768.0 / units).round() as i16,
        }
    }

    /// A pixel, from its luma and twice its Cb and Cr: the sums of two samples, which may be one.
    pub fn rgb<I: Int>(&self, luma: I, chroma: [I; 2]) -> [I; 3] {
        let [cb, cr] = chroma.map(|sum| times(sum - sum.splat(256), 128));
        let [red, green_b, green_r, blue] = self.chroma;
        let luma = times(luma, self.scale) - luma.splat(self.black.into());
        [
            multiply_round(cr, red),
            multiply_round(cb, green_b) + multiply_round(cr, green_r),
            multiply_round(cb, blue),
        ]
        .map(|term| multiply_round(luma + term, self.gain).byte())
    }
}

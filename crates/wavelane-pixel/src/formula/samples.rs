//! Between the bits of a sample, widened to 32 with zeros, and its value.

use wavelane_math::{Bits, Lanes, Real};

use super::{Float, line};
use crate::step::{FromSample, ToSample};

/// The difference between the exponent biases of f32 and f16, in place.
const REBIAS: u32 = (127 - 15) << 23;
/// The least normal f16.
const HALF_NORMAL: f32 = 1.0 / 16384.0;

impl FromSample {
    /// The size of a sample.
    pub fn bytes(self) -> usize {
        match self {
            Self::Fraction { bytes, .. } | Self::Integer { bytes, .. } => bytes,
            Self::Half => 2,
            Self::Float => 4,
        }
    }

    /// The value of a sample.
    #[inline(always)]
    pub fn apply<R: Real>(self, bits: R::Bits) -> R {
        match self {
            Self::Fraction { scale, .. } => scaled(R::from_int(bits), scale),
            Self::Integer {
                flip,
                mask,
                pivot,
                bias,
                scale,
                ..
            } => {
                let code = (bits ^ bits.splat(flip)) & bits.splat(mask);
                let code = R::from_int(code.wrapping_sub(bits.splat(pivot)));
                scaled(code - code.splat(bias), scale)
            }
            Self::Half => from_half(bits),
            Self::Float => R::from_bits(bits),
        }
    }
}

impl ToSample {
    /// 0 to 1 as a whole byte.
    pub const BYTE: Self = Self::Integer {
        bytes: 1,
        span: 255.0,
        // Adding this zero changes nothing, so the compiler leaves it out.
        zero: -0.0,
        top: 255.0,
        flip: 0,
        shift: 0,
    };

    /// The size of a sample.
    pub fn bytes(self) -> usize {
        match self {
            Self::Integer { bytes, .. } => bytes,
            Self::Half => 2,
        }
    }

    /// The sample for a value.
    #[inline(always)]
    pub fn apply<R: Float>(self, x: R) -> R::Bits {
        // Adding this leaves the nearest integer, ties to even, in the fraction's bits.
        const ROUNDER: f32 = 8_388_608.0;
        match self {
            Self::Integer {
                span,
                zero,
                top,
                flip,
                shift,
                ..
            } => {
                let code = line(x, span, zero).limit(top);
                let bits = (code + x.splat(ROUNDER)).to_bits();
                (bits ^ bits.splat(ROUNDER.to_bits() ^ flip)) << shift
            }
            Self::Half => to_half(x),
        }
    }
}

#[inline(always)]
fn scaled<R: Real>(x: R, [head, tail]: [f32; 2]) -> R {
    x * x.splat(head) + x * x.splat(tail)
}

#[inline(always)]
fn from_half<R: Real>(half: R::Bits) -> R {
    let bits = ((half & half.splat(0x7fff)) << 13).wrapping_add(half.splat(REBIAS));
    let normal = R::from_bits(bits);
    let least = normal.splat(HALF_NORMAL);
    let extreme = R::from_bits(bits.wrapping_add(half.splat(REBIAS)));
    let magnitude = R::select(normal.less(normal.splat(65536.0)), normal, extreme);
    // A subnormal was given a leading one, and half its weight.
    let magnitude = R::select(normal.less(least), normal + normal - least, magnitude);
    R::from_bits(magnitude.to_bits() | (half >> 15) << 31)
}

/// Rounds to nearest, ties to even.
#[inline(always)]
fn to_half<R: Real>(x: R) -> R::Bits {
    let magnitude = x.abs().at_most(x.splat(65536.0));
    let bits = magnitude.to_bits();
    let rounding =
        ((bits >> 13) & bits.splat(1)).wrapping_add(bits.splat(0xfff_u32.wrapping_sub(REBIAS)));
    let normal = bits.wrapping_add(rounding) >> 13;
    // The ulp of a half is that of a subnormal f16.
    let subnormal = (magnitude + x.splat(0.5)).to_bits() & bits.splat(0xffff);
    let half = Lanes::select(magnitude.less(x.splat(HALF_NORMAL)), subnormal, normal);
    Lanes::select(
        x.equals(x),
        half | (x.to_bits() >> 31) << 15,
        bits.splat(0x7e00),
    )
}

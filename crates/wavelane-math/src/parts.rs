//! Takes floats apart and puts them together, with no arithmetic on subnormals: GPUs may flush them.

use crate::{Bits, Lanes, Real};

pub const SIGN: u32 = 0x8000_0000;
const INFINITY: u32 = 0x7F80_0000;
pub const NAN: u32 = 0x7FC0_0000;
const FRACTION: u32 = 0x007F_FFFF;

/// The sign bit, in place.
#[inline(always)]
pub fn sign<R: Real>(x: R) -> R::Bits {
    x.to_bits() & x.to_bits().splat(SIGN)
}

/// `x`, negated in the lanes where `sign` holds a sign bit.
#[inline(always)]
pub fn flip<R: Real>(x: R, sign: R::Bits) -> R {
    R::from_bits(x.to_bits() ^ sign)
}

/// Whether `x` is zero or subnormal.
#[inline(always)]
pub fn below_normal<R: Real>(x: R) -> R::Mask {
    x.abs().less(x.splat(f32::MIN_POSITIVE))
}

/// Whether `x` is NaN, asked in integers since compilers take liberties with float NaNs.
#[inline(always)]
pub fn is_nan<R: Real>(x: R) -> R::Mask {
    x.to_bits().splat(INFINITY).less(x.abs().to_bits())
}

/// The one NaN that this crate returns where `invalid` is set, and `x` elsewhere.
#[inline(always)]
pub fn nan_where<R: Real>(invalid: R::Mask, x: R) -> R {
    let bits = x.to_bits();
    R::from_bits(Lanes::select(invalid, bits.splat(NAN), bits))
}

/// 2^`exponent`, for a whole exponent from -126 to 127.
#[inline(always)]
pub fn exp2<R: Real>(exponent: R) -> R {
    R::from_bits((exponent + exponent.splat(127.0)).to_int() << 23)
}

/// The exponent that [`split`] gives infinity and NaN; negated, that of zero. It is so far out
/// that a quotient with a finite number overflows or underflows as it should.
pub const EXTREME: f32 = 512.0;

/// The magnitude of `x` as a significand in [1, 2) and a whole exponent.
#[inline(always)]
pub fn split<R: Real>(x: R) -> (R, R) {
    let (bits, tiny) = (x.abs().to_bits(), below_normal(x));
    // A subnormal's pattern is its value in units of 2^-149.
    let normal = R::select(tiny, R::from_int(bits), x.abs()).to_bits();
    let significand = R::from_bits(normal & bits.splat(FRACTION) | x.splat(1.0).to_bits());
    let bias = R::select(tiny, x.splat(127.0 + 149.0), x.splat(127.0));
    let exponent = R::from_int(normal >> 23) - bias;
    let exponent = R::select(bits.equals(bits.splat(0)), x.splat(-EXTREME), exponent);
    let exponent = R::select(bits.less(bits.splat(INFINITY)), exponent, x.splat(EXTREME));
    (significand, exponent)
}

/// `significand` 2^`exponent`, correctly rounded, for a significand in [1, 2).
///
/// If the significand is itself rounded, `excess` has the sign of what the true one has over it.
/// That settles the false ties that a second rounding, to a subnormal, would meet.
#[inline(always)]
pub fn join<R: Real>(significand: R, exponent: R, excess: R) -> R {
    let x = significand;
    let normal = R::from_bits(x.to_bits().wrapping_add(exponent.to_int() << 23));
    let normal = R::select(
        exponent.less(x.splat(128.0)),
        normal,
        x.splat(f32::INFINITY),
    );

    let shift = (exponent + x.splat(149.0)).at_least(x.splat(-2.0));
    let units = x * exp2(shift.at_most(x.splat(22.0)));
    let nearest = units.round_ties_even();
    let lost = units - nearest;
    let false_tie = lost.abs().equals(x.splat(0.5)) & x.splat(0.0).less(lost * excess);
    let subnormal = R::from_bits(R::select(false_tie, units + lost, nearest).to_int());

    R::select(exponent.less(x.splat(-126.0)), subnormal, normal)
}

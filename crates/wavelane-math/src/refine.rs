//! Correctly rounded division and square root, for devices that only have estimates.
//!
//! Both work on significands, where no residual is subnormal.

use crate::{Bits, Lanes, Mode, Real, parts, residual};

/// `x / y`.
#[inline(always)]
pub fn div<R: Real>(x: R, y: R, mode: Mode) -> R {
    let ((a, x_exponent), (b, y_exponent)) = (parts::split(x), parts::split(y));
    // With the quotient in [1, 2), its ulp is a constant.
    let (small, ulp) = (a.less(b), x.splat(f32::EPSILON));
    let a = R::select(small, a + a, a);
    let exponent = x_exponent - y_exponent - R::select(small, x.splat(1.0), x.splat(0.0));

    let inverse = b.rcp_estimate();
    let rough = a * inverse;
    let close = residual(rough, b, a, mode).mad(inverse, rough);
    // That is one of the two floats around a / b, and its exact residual tells if it is the nearer.
    // A quotient is never halfway between them.
    let excess = residual(close, b, a, mode);
    let farther = (b * ulp).less((excess + excess).abs());
    let nearest = R::select(
        farther,
        close + parts::flip(ulp, parts::sign(excess)),
        close,
    );
    let magnitude = parts::join(nearest, exponent, R::select(farther, -excess, excess));

    let both_extreme = (x_exponent + y_exponent)
        .abs()
        .equals(x.splat(2.0 * parts::EXTREME));
    let invalid = both_extreme | parts::is_nan(x) | parts::is_nan(y);
    parts::nan_where(
        invalid,
        parts::flip(magnitude, parts::sign(x) ^ parts::sign(y)),
    )
}

/// The square root.
#[inline(always)]
pub fn sqrt<R: Real>(x: R, mode: Mode) -> R {
    let (significand, exponent) = parts::split(x);
    let half = (exponent * x.splat(0.5)).floor();
    let square = significand * parts::exp2(exponent - half - half);

    let estimate = square.sqrt_estimate();
    let (bits, zero) = (estimate.to_bits(), x.splat(0.0));
    let below = R::from_bits(bits.wrapping_sub(bits.splat(1)));
    let above = R::from_bits(bits.wrapping_add(bits.splat(1)));
    // The product of two neighbours is so near the square of their midpoint that no float lies
    // between.
    let root = R::select(
        zero.less(residual(below, estimate, square, mode)),
        estimate,
        below,
    );
    let root = R::select(
        zero.less(residual(above, estimate, square, mode)),
        above,
        root,
    );

    // Zeros, infinity and NaN are their own roots.
    let ordinary = exponent.abs().less(x.splat(parts::EXTREME));
    let negative = bits.splat(parts::SIGN).less(x.to_bits());
    parts::nan_where(negative, R::select(ordinary, root * parts::exp2(half), x))
}

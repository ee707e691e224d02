//! The exact remainders.

use crate::{Bits, Lanes, Mode, Real, parts, residual};

/// How a quotient becomes the whole number `n` of the remainder `x - n y`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Rounding {
    /// As in [`fmod`].
    TowardZero,
    /// As in [`remainder`]: ties go to even.
    Nearest,
}

/// `x - n y` exactly, where `n` is `x / y` truncated. It has the sign of `x`.
///
/// The result is the NaN `0x7FC00000` if `x` is infinite, `y` is zero or either is NaN.
#[inline(always)]
pub fn fmod<R: Real>(x: R, y: R, mode: Mode) -> R {
    divide(x, y, Rounding::TowardZero, mode).0
}

/// `x - n y` exactly, where `n` is `x / y` rounded to nearest, ties to even.
///
/// A zero has the sign of `x`. NaN is as in [`fmod`].
#[inline(always)]
pub fn remainder<R: Real>(x: R, y: R, mode: Mode) -> R {
    remquo(x, y, mode).0
}

/// [`remainder`], and the low 7 bits of the magnitude of its `n` with the sign of `x / y`.
///
/// That quotient runs from -127 to 127 in two's complement, and is 0 beside a NaN.
///
/// ```
/// let (rest, quotient) = wavelane_math::remquo(-7.0, 2.0, Default::default());
/// assert_eq!((rest, quotient.cast_signed()), (1.0, -4));
/// ```
#[inline(always)]
pub fn remquo<R: Real>(x: R, y: R, mode: Mode) -> (R, R::Bits) {
    divide(x, y, Rounding::Nearest, mode)
}

#[inline(always)]
fn divide<R: Real>(x: R, y: R, rounding: Rounding, mode: Mode) -> (R, R::Bits) {
    let (dividend, divisor) = (mode.flush(x).abs(), mode.flush(y).abs());
    let (rest, n) = dividend.divide_whole(divisor, rounding, mode);
    let rest = mode.flush(parts::flip(rest, parts::sign(x)));
    let (n, zero) = (n & n.splat(127), n.splat(0));
    let same_sign = (parts::sign(x) ^ parts::sign(y)).equals(zero);
    let quotient = Lanes::select(same_sign, n, zero.wrapping_sub(n));
    if mode.finite_only {
        return (rest, quotient);
    }
    let finite = dividend.less(x.splat(f32::INFINITY));
    let invalid = !finite | divisor.to_bits().equals(zero) | parts::is_nan(divisor);
    (
        parts::nan_where(invalid, rest),
        Lanes::select(invalid, zero, quotient),
    )
}

/// Turns any `rest = x - n y` between `-y` and `y` into the one that `rounding` asks for.
#[inline(always)]
pub fn settle<R: Real>(rest: R, n: R::Bits, y: R, rounding: Rounding) -> (R, R::Bits) {
    let (negative, one) = (rest.less(y.splat(0.0)), n.splat(1));
    let wrong = match rounding {
        Rounding::TowardZero => negative,
        Rounding::Nearest => {
            // Doubling never rounds, and an overflow still compares as it should.
            let twice = (rest + rest).abs();
            y.less(twice) | twice.equals(y) & (n & one).equals(one)
        }
    };
    let other_rest = rest + R::select(negative, y, -y);
    let other_n = n.wrapping_add(Lanes::select(negative, n.splat(u32::MAX), one));
    (
        R::select(wrong, other_rest, rest),
        Lanes::select(wrong, other_n, n),
    )
}

/// Quotient bits in a step of [`long_division`]. A digit is then at most 2^20, so that even a
/// reciprocal 2.5 ulp off leaves it less than 1 from the truth.
const DIGIT_BITS: u32 = 19;
/// From the exponent of the least subnormal to that of the greatest float.
const WIDEST_GAP: u32 = 149 + 127;

/// [`Real::divide_whole`] in `f32` alone: long division of the significands, with signed digits.
#[inline(always)]
pub fn long_division<R: Real>(x: R, y: R, rounding: Rounding, mode: Mode) -> (R, R::Bits) {
    let ((a, x_exponent), (b, y_exponent)) = (parts::split(x), parts::split(y));
    let zero = x.splat(0.0);
    // All gaps from -2 down leave x as it is.
    let gap = (x_exponent - y_exponent).at_least(x.splat(-2.0));
    let gap = gap.at_most(x.splat(WIDEST_GAP as f32));
    // Below y's exponent, x has bits that x - y might not hold, so its digit must be 0.
    let inverse = R::select(gap.less(zero), zero, b.rcp_estimate());

    let [rest, n, ..] = R::repeat(
        WIDEST_GAP.div_ceil(DIGIT_BITS),
        [a, zero, gap, b, inverse],
        #[inline(always)]
        |[rest, n, gap, b, inverse]| {
            let bits = gap.at_most(b.splat(DIGIT_BITS as f32));
            let (scale, modulus) = (parts::exp2(bits), b.splat(128.0));
            let rest = rest * scale;
            // A finished lane takes no more digits.
            let (more, zero) = (bits.less(gap), b.splat(0.0));
            let digit = (rest * inverse).round_ties_even();
            let n = n.mad(scale.at_most(modulus), digit);
            let n = n - (n * b.splat(1.0 / 128.0)).floor() * modulus;
            let rest = residual(digit, b, rest, mode);
            (
                [rest, n, gap - bits, b, R::select(more, inverse, zero)],
                more,
            )
        },
    );

    let (rest, n) = settle(rest, n.to_int(), b, rounding);
    let (significand, exponent) = parts::split(rest);
    let magnitude = parts::join(significand, exponent + x_exponent - gap, zero);
    let sign = Lanes::select(rest.less(zero), n.splat(parts::SIGN), n.splat(0));
    (parts::flip(magnitude, sign), n)
}

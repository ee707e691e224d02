//! Functions of one value.

use std::f64::consts::LN_2;

use wavelane_math::{Bits, Lanes, Mode, Real};

use super::{Float, divide, line};

/// Horner's rule, with the highest power first.
#[inline(always)]
fn polynomial<R: Real, const N: usize>(x: R, factors: [f32; N]) -> R {
    let mut sum = x.splat(factors[0]);
    for &factor in &factors[1..] {
        sum = sum * x + x.splat(factor);
    }
    sum
}

/// A polynomial as two in the `square` of `x`, which do not wait for each other or for `x`.
#[inline(always)]
fn even_and_odd<R: Real, const N: usize, const M: usize>(
    x: R,
    square: R,
    even: [f32; N],
    odd: [f32; M],
) -> R {
    polynomial(square, even) + polynomial(square, odd) * x
}

/// Marks the way to it as seldom taken.
#[cold]
fn rare() {}

/// The sRGB curve: within 6e-7 of the formula, relative above 1, and exact at 1.
#[inline(always)]
pub fn encode_srgb<R: Float>(x: R) -> R {
    let (dim, is_bright) = (encode_dim(x), x.splat(1.0).less(x));
    if !R::any(is_bright) {
        return dim;
    }
    rare();
    R::select(is_bright, line(power(x, 5, 12), 1.055, -0.055), dim)
}

/// Up to 1, a ratio of polynomials in the square root.
#[inline(always)]
fn encode_dim<R: Real>(x: R) -> R {
    let root = x.ieee_sqrt(Mode::IEEE);
    let above = even_and_odd(
        root,
        x,
        [30.657_892, 16.679_468, -0.022_123_553],
        [62.237_217, 0.232_923_3],
    );
    let below = even_and_odd(
        root,
        x,
        [1.0, 56.693_058, 0.432_974_85],
        [38.685_23, 12.974_109],
    );
    let is_curved = x.splat(0.003_130_805).less(x);
    R::select(is_curved, divide(above, below), x * x.splat(12.92))
}

/// The inverse of [`encode_srgb`], as accurate.
#[inline(always)]
pub fn decode_srgb<R: Float>(x: R) -> R {
    let (dim, is_bright) = (decode_dim(x), x.splat(1.0).less(x));
    if !R::any(is_bright) {
        return dim;
    }
    rare();
    let base = line(x, (1.0 / 1.055_f64) as f32, (0.055 / 1.055_f64) as f32);
    R::select(is_bright, power(base, 12, 5), dim)
}

/// Up to 1, a ratio of polynomials.
#[inline(always)]
fn decode_dim<R: Real>(x: R) -> R {
    let above = even_and_odd(
        x,
        x * x,
        [1.654_280_3, 0.396_292_92, 0.000_554_449_16],
        [0.116_700_26, 1.807_867_5, 0.025_890_3],
    );
    let curved = divide(above, polynomial(x, [1.0, 2.339_524_5, 0.662_061_3]));
    let straight = x * x.splat((1.0 / 12.92_f64) as f32);
    R::select(x.splat(0.04045).less(x), curved, straight)
}

#[inline(always)]
pub fn decode_romm<R: Real>(x: R) -> R {
    R::select(
        x.less(x.splat(1.0 / 32.0)),
        x * x.splat(1.0 / 16.0),
        power(x, 9, 5),
    )
}

#[inline(always)]
pub fn lab_root<R: Real>(x: R) -> R {
    let is_curved = x.splat(216.0 / 24389.0).less(x);
    R::select(
        is_curved,
        power(x, 1, 3),
        line(x, 841.0 / 108.0, 4.0 / 29.0),
    )
}

#[inline(always)]
pub fn lab_cube<R: Real>(x: R) -> R {
    let straight = (x - x.splat(4.0 / 29.0)) * x.splat(108.0 / 841.0);
    R::select(x.splat(6.0 / 29.0).less(x), x * x * x, straight)
}

/// `x` to the power `above / below`, to a few ulp; 0 if `x` is less than the least normal number.
///
/// With a fraction, the exponent's share of the logarithm is exact however large `x` is.
#[inline(always)]
pub fn power<R: Real>(x: R, above: u8, below: u8) -> R {
    const ROOT_HALF: u32 = 0x3f35_04f3;
    // The series of 2^f, and of log2((1 + z) / (1 - z)) / z in the square of z.
    const EXP2: [f32; 8] = {
        let (mut factors, mut term, mut k) = ([0.0; 8], 1.0, 0);
        while k < 8 {
            factors[7 - k] = term as f32;
            k += 1;
            term *= LN_2 / k as f64;
        }
        factors
    };
    const LOG2: [f32; 5] = {
        let k = 2.0 / LN_2;
        [
            (k / 9.0) as f32,
            (k / 7.0) as f32,
            (k / 5.0) as f32,
            (k / 3.0) as f32,
            k as f32,
        ]
    };
    let (above, below, one) = (f32::from(above), f32::from(below), x.splat(1.0));
    // The significand is taken between the roots of a half and of two.
    let bits = x.to_bits();
    let shifted = bits.wrapping_add(bits.splat(1f32.to_bits() - ROOT_HALF));
    let exponent = R::from_int(shifted >> 23) - x.splat(127.0);
    let m = R::from_bits((shifted & bits.splat(0x7f_ffff)).wrapping_add(bits.splat(ROOT_HALF)));
    let z = divide(m - one, m + one);
    let small = z * x.splat(above / below) * polynomial(z * z, LOG2);

    let whole = (exponent * x.splat(above / below) + small).round_ties_even();
    let rest = (exponent * x.splat(above) - whole * x.splat(below)) * x.splat(1.0 / below) + small;
    let biased = (whole + x.splat(127.0))
        .at_least(x.splat(0.0))
        .at_most(x.splat(255.0));
    let value = polynomial(rest, EXP2) * R::from_bits(biased.to_int() << 23);
    let value = R::select(x.less(x.splat(f32::INFINITY)), value, x);
    R::select(x.less(x.splat(f32::MIN_POSITIVE)), x.splat(0.0), value)
}

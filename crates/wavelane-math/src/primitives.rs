//! Division, square root, and the small operations that exact algorithms are built from.

use crate::{Bits, Lanes, Mode, Real, parts};

/// `x / y`, correctly rounded. A NaN result is always `0x7FC00000`.
#[inline(always)]
pub fn div<R: Real>(x: R, y: R, mode: Mode) -> R {
    let quotient = mode.flush(mode.flush(x).ieee_div(mode.flush(y), mode));
    // This hides behind the division in full, where the integer form slows it by a fifth.
    R::select(
        quotient.equals(quotient),
        quotient,
        x.splat(f32::from_bits(parts::NAN)),
    )
}

/// `1 / x`, correctly rounded. A NaN result is always `0x7FC00000`.
#[inline(always)]
pub fn rcp<R: Real>(x: R, mode: Mode) -> R {
    div(x.splat(1.0), x, mode)
}

/// The square root, correctly rounded. A NaN result is always `0x7FC00000`.
#[inline(always)]
pub fn sqrt<R: Real>(x: R, mode: Mode) -> R {
    let root = mode.flush(x).ieee_sqrt(mode);
    // LLVM drops the float form of this test after a root, leaving the processor's own NaN.
    parts::nan_where(parts::is_nan(root), root)
}

/// `1 / x` within 1 ulp, if both are normal. The bits may differ between devices.
#[inline(always)]
pub fn fast_rcp<R: Real>(x: R) -> R {
    x.rcp_estimate()
}

/// `x / y` within 2.5 ulp, if `x`, `y`, `1 / y` and the result are normal.
///
/// The bits may differ between devices, and `x / x` need not be 1.
#[inline(always)]
pub fn fast_div<R: Real>(x: R, y: R) -> R {
    x * fast_rcp(y)
}

/// The square root of a normal number within 1 ulp. The bits may differ between devices.
#[inline(always)]
pub fn fast_sqrt<R: Real>(x: R) -> R {
    x.sqrt_estimate()
}

/// `a * b + c`, rounded once or twice as the device prefers. [`Real::fma`] is the portable form.
#[inline(always)]
pub fn mad<R: Real>(a: R, b: R, c: R) -> R {
    a.mad(b, c)
}

/// The number of leading zero bits; 32 for zero.
#[inline(always)]
pub fn clz<B: Bits>(x: B) -> B {
    x.leading_zeros()
}

/// The rounded product and its error, which add up to `a * b` exactly.
///
/// The product must be finite, and either zero by a zero factor or at least 2^-100 in magnitude.
/// On a device that flushes subnormals, the factors too must be that large, and the product 2^-78.
/// Of `mode`, only `no_fma` matters.
#[inline(always)]
pub fn exact_product<R: Real>(a: R, b: R, mode: Mode) -> (R, R) {
    let product = a * b;
    if !mode.no_fma {
        return (product, a.fma(b, -product));
    }
    let ((a_head, a_tail), (b_head, b_tail)) = (halves(a), halves(b));
    let error = a_head * b_head - product + a_head * b_tail + a_tail * b_head + a_tail * b_tail;
    (product, error)
}

/// `c - a * b` rounded once, and so exact whenever a float can hold it.
///
/// The product must suit [`exact_product`], and be zero or within a factor of two of `c`, as it is
/// when `a` estimates `c / b`. Of `mode`, only `no_fma` matters.
#[inline(always)]
pub fn residual<R: Real>(a: R, b: R, c: R, mode: Mode) -> R {
    if !mode.no_fma {
        return (-a).fma(b, c);
    }
    let (product, error) = exact_product(a, b, mode);
    let difference = c - product;
    difference + (c - difference - product - error)
}

/// Two floats of 12 significant bits that add up to `x`; products of such floats are exact.
#[inline(always)]
fn halves<R: Real>(x: R) -> (R, R) {
    let head = R::from_bits(x.to_bits() & x.to_bits().splat(0xFFFF_F000));
    (head, x - head)
}

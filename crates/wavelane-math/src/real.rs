//! The arithmetic over which an algorithm is written once, for scalars, vectors and GPU kernels.
//!
//! No method turns a lane into a `bool`, so generic code cannot branch on its data. That lets a
//! type record the operations as a GPU kernel instead of carrying them out.

use std::ops::{Add, BitAnd, BitOr, BitXor, Mul, Neg, Not, Shl, Shr, Sub};

use crate::{Mode, Rounding, parts, refine, remainder};

/// One or more 32-bit values that are worked on side by side.
pub trait Lanes: Copy {
    /// What one lane holds.
    type Element;
    /// One truth value for each lane.
    type Mask: Copy
        + BitAnd<Output = Self::Mask>
        + BitOr<Output = Self::Mask>
        + Not<Output = Self::Mask>;

    /// `value` in every lane. `self` only lends its instruction set or kernel.
    fn splat(self, value: Self::Element) -> Self;
    /// `self < other`.
    fn less(self, other: Self) -> Self::Mask;
    /// `self == other`.
    fn equals(self, other: Self) -> Self::Mask;
    /// `yes` where `mask` is set and `no` elsewhere, bit for bit.
    fn select(mask: Self::Mask, yes: Self, no: Self) -> Self;

    /// The greater of the two; `low` if either is NaN.
    #[inline(always)]
    fn at_least(self, low: Self) -> Self {
        Self::select(low.less(self), self, low)
    }

    /// The lesser of the two; `high` if either is NaN.
    #[inline(always)]
    fn at_most(self, high: Self) -> Self {
        Self::select(self.less(high), self, high)
    }
}

/// Lanes of `u32`. Shifts are by less than 32.
pub trait Bits:
    Lanes<Element = u32>
    + BitAnd<Output = Self>
    + BitOr<Output = Self>
    + BitXor<Output = Self>
    + Shl<u32, Output = Self>
    + Shr<u32, Output = Self>
{
    /// The sum modulo 2^32.
    fn wrapping_add(self, other: Self) -> Self;
    /// The difference modulo 2^32.
    fn wrapping_sub(self, other: Self) -> Self;
    /// The number of leading zero bits; 32 for zero.
    fn leading_zeros(self) -> Self;
}

/// Lanes of `f32`.
///
/// Each operator rounds once, to nearest with ties to even, and is never fused with another or
/// reordered. Arithmetic and comparisons may take subnormals for zero: the provided methods allow
/// for that, and hardware that does better overrides them.
///
/// Mark generic functions `#[inline(always)]`, or vector code loses its instruction set.
pub trait Real:
    Lanes<Element = f32>
    + Add<Output = Self>
    + Sub<Output = Self>
    + Mul<Output = Self>
    + Neg<Output = Self>
{
    /// As many lanes of `u32`.
    type Bits: Bits<Mask = Self::Mask>;

    /// The bit pattern.
    fn to_bits(self) -> Self::Bits;
    /// The float with this bit pattern.
    fn from_bits(bits: Self::Bits) -> Self;
    /// The integer part in two's complement; unspecified if it does not fit an `i32`.
    fn to_int(self) -> Self::Bits;
    /// The float nearest to a two's complement integer.
    fn from_int(int: Self::Bits) -> Self;
    /// The nearest whole number, ties to even.
    fn round_ties_even(self) -> Self;
    /// The greatest whole number that is not above `self`.
    fn floor(self) -> Self;
    /// `self * b + c`, rounded once.
    fn fma(self, b: Self, c: Self) -> Self;
    /// `1 / self` within 1 ulp, if both are normal.
    fn rcp_estimate(self) -> Self;
    /// The square root of a normal number within 1 ulp.
    fn sqrt_estimate(self) -> Self;

    /// `self` with its sign bit cleared.
    #[inline(always)]
    fn abs(self) -> Self {
        let bits = self.to_bits();
        Self::from_bits(bits & bits.splat(!parts::SIGN))
    }

    /// `self * b + c`, fused or not, whichever is faster.
    #[inline(always)]
    fn mad(self, b: Self, c: Self) -> Self {
        self * b + c
    }

    /// The core of [`div`](crate::div): IEEE 754 division, with any pattern for NaN.
    #[inline(always)]
    fn ieee_div(self, divisor: Self, mode: Mode) -> Self {
        refine::div(self, divisor, mode)
    }

    /// The core of [`sqrt`](crate::sqrt): the IEEE 754 root, with any pattern for NaN.
    #[inline(always)]
    fn ieee_sqrt(self, mode: Mode) -> Self {
        refine::sqrt(self, mode)
    }

    /// The core of the remainders: for operands without sign, the exact `self - n * divisor`, and
    /// `n` in the low 7 bits. Where the remainder is NaN, any values will do.
    #[inline(always)]
    fn divide_whole(self, divisor: Self, rounding: Rounding, mode: Mode) -> (Self, Self::Bits) {
        remainder::long_division(self, divisor, rounding, mode)
    }

    /// Applies `step` to `state`, `rounds` times.
    ///
    /// `step` also tells which lanes need another round. The others have reached a fixed point,
    /// so a type that can loop on its data should override this to stop early.
    #[inline(always)]
    fn repeat<const N: usize>(
        rounds: u32,
        mut state: [Self; N],
        step: impl Fn([Self; N]) -> ([Self; N], Self::Mask),
    ) -> [Self; N] {
        for _ in 0..rounds {
            (state, _) = step(state);
        }
        state
    }
}

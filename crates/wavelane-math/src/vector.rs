//! The arithmetic traits for the widest vectors of an instruction set.

use std::ops::{Add, BitAnd, BitOr, BitXor, Mul, Neg, Shl, Shr, Sub};

use fearless_simd::{Select, prelude::*};

use crate::{Bits, Lanes, Mode, Real, Rounding, remainder::settle};

/// A vector of `f32` that is [`Real`]. Use it inside a `#[simd]` function.
#[derive(Clone, Copy, Debug)]
pub struct F32s<S: Simd>(pub S::f32s);

/// The [`Bits`] of [`F32s`].
#[derive(Clone, Copy, Debug)]
pub struct U32s<S: Simd>(pub S::u32s);

macro_rules! vector {
    ($name:ident, $element:ty, $($operator:ident $method:ident),*) => {
        impl<S: Simd> $name<S> {
            /// The number of lanes.
            pub const LEN: usize = S::f32s::LEN;

            /// `value` in every lane.
            #[inline(always)]
            pub fn new(simd: S, value: $element) -> Self {
                Self(SimdBase::splat(simd, value))
            }

            /// The first [`LEN`](Self::LEN) values. Panics if there are fewer.
            #[inline(always)]
            pub fn load(simd: S, values: &[$element]) -> Self {
                Self(SimdBase::from_slice(simd, &values[..Self::LEN]))
            }

            /// Overwrites the first [`LEN`](Self::LEN) values. Panics if there are fewer.
            #[inline(always)]
            pub fn store(self, values: &mut [$element]) {
                self.0.store_slice(&mut values[..Self::LEN]);
            }
        }

        impl<S: Simd> Lanes for $name<S> {
            type Element = $element;
            type Mask = S::mask32s;

            #[inline(always)]
            fn splat(self, value: $element) -> Self {
                Self::new(self.0.token(), value)
            }
            #[inline(always)]
            fn less(self, other: Self) -> S::mask32s {
                self.0.simd_lt(other.0)
            }
            #[inline(always)]
            fn equals(self, other: Self) -> S::mask32s {
                self.0.simd_eq(other.0)
            }
            #[inline(always)]
            fn select(mask: S::mask32s, yes: Self, no: Self) -> Self {
                Self(mask.select(yes.0, no.0))
            }
            #[inline(always)]
            fn at_least(self, low: Self) -> Self {
                match has_plain_limits(self.0.token()) {
                    true => Self(self.0.max(low.0)),
                    false => Self::select(low.less(self), self, low),
                }
            }
            #[inline(always)]
            fn at_most(self, high: Self) -> Self {
                match has_plain_limits(self.0.token()) {
                    true => Self(self.0.min(high.0)),
                    false => Self::select(self.less(high), self, high),
                }
            }
        }

        $(impl<S: Simd> $operator for $name<S> {
            type Output = Self;

            #[inline(always)]
            fn $method(self, other: Self) -> Self {
                Self(self.0.$method(other.0))
            }
        })*
    };
}
vector!(F32s, f32, Add add, Sub sub, Mul mul);
vector!(U32s, u32, BitAnd bitand, BitOr bitor, BitXor bitxor);

impl<S: Simd> Neg for F32s<S> {
    type Output = Self;

    #[inline(always)]
    fn neg(self) -> Self {
        Self(-self.0)
    }
}

impl<S: Simd> Shl<u32> for U32s<S> {
    type Output = Self;

    #[inline(always)]
    fn shl(self, count: u32) -> Self {
        Self(self.0 << count)
    }
}

impl<S: Simd> Shr<u32> for U32s<S> {
    type Output = Self;

    #[inline(always)]
    fn shr(self, count: u32) -> Self {
        Self(self.0 >> count)
    }
}

impl<S: Simd> Bits for U32s<S> {
    #[inline(always)]
    fn wrapping_add(self, other: Self) -> Self {
        Self(self.0 + other.0)
    }
    #[inline(always)]
    fn wrapping_sub(self, other: Self) -> Self {
        Self(self.0 - other.0)
    }
    /// `fearless_simd` has no such operation, but the compiler makes one of this loop.
    #[inline(always)]
    fn leading_zeros(mut self) -> Self {
        for lane in self.0.as_mut_slice() {
            *lane = u32::leading_zeros(*lane);
        }
        self
    }
}

impl<S: Simd> Real for F32s<S> {
    type Bits = U32s<S>;

    #[inline(always)]
    fn to_bits(self) -> U32s<S> {
        U32s(self.0.bitcast())
    }
    #[inline(always)]
    fn from_bits(bits: U32s<S>) -> Self {
        Self(bits.0.bitcast())
    }
    #[inline(always)]
    fn to_int(self) -> U32s<S> {
        U32s(self.0.to_int::<S::i32s>().bitcast())
    }
    #[inline(always)]
    fn from_int(int: U32s<S>) -> Self {
        Self(int.0.cast_signed().to_float())
    }
    #[inline(always)]
    fn round_ties_even(self) -> Self {
        Self(self.0.round_ties_even())
    }
    #[inline(always)]
    fn floor(self) -> Self {
        Self(self.0.floor())
    }
    #[inline(always)]
    fn fma(self, b: Self, c: Self) -> Self {
        Self(self.0.mul_add_precise(b.0, c.0))
    }
    #[inline(always)]
    fn mad(self, b: Self, c: Self) -> Self {
        Self(self.0.mul_add(b.0, c.0))
    }
    /// The processors' own estimates have only 8 to 14 bits.
    #[inline(always)]
    fn rcp_estimate(self) -> Self {
        Self(self.0.recip())
    }
    #[inline(always)]
    fn sqrt_estimate(self) -> Self {
        Self(self.0.sqrt())
    }
    #[inline(always)]
    fn ieee_div(self, divisor: Self, _: Mode) -> Self {
        Self(self.0 / divisor.0)
    }
    #[inline(always)]
    fn ieee_sqrt(self, _: Mode) -> Self {
        Self(self.0.sqrt())
    }

    #[inline(always)]
    fn divide_whole(self, divisor: Self, rounding: Rounding, mode: Mode) -> (Self, U32s<S>) {
        let fused = has_fma(self.0.token()) && !mode.no_fma;
        let (rest, n) = if fused && self.less(divisor * self.splat(power(22) as f32)).all_true() {
            // The usual case: the quotient is one digit even in f32.
            let n = self.ieee_div(divisor, mode).round_ties_even();
            // An infinite divisor gives n = 0, and their product must be 0 too.
            let finite = divisor.at_most(self.splat(f32::MAX));
            ((-n).fma(finite, self), n.to_int())
        } else {
            divide_in_f64(self, divisor, fused)
        };
        settle(rest, n, divisor, rounding)
    }
}

/// Whether the maximum and minimum give their second operand for a NaN or an equal first, as x86's do.
#[inline(always)]
fn has_plain_limits<S: Simd>(simd: S) -> bool {
    cfg!(any(target_arch = "x86", target_arch = "x86_64")) && !simd.level().is_fallback()
}

/// Whether fused multiply-adds are instructions, not emulated.
#[inline(always)]
fn has_fma<S: Simd>(simd: S) -> bool {
    #[cfg(any(target_arch = "x86", target_arch = "x86_64"))]
    return simd.level().as_avx2().is_some();
    #[cfg(not(any(target_arch = "x86", target_arch = "x86_64")))]
    return !simd.level().is_fallback();
}

const fn power(exponent: u32) -> f64 {
    (1_u64 << exponent) as f64
}

/// Added to a smaller number, it rounds that to a whole one, which the sum's low bits then hold.
const ROUNDER: f64 = 1.5 * power(52);

/// Some `x - n y` between `-y` and `y`, and the low 7 bits of `n`.
///
/// An `f64` holds any quotient of two `f32`, so nothing needs scaling: each step takes off the
/// quotient's leading bits, 50 if `fused` and else 28, and what it leaves is exact.
#[inline(always)]
fn divide_in_f64<S: Simd>(x: F32s<S>, y: F32s<S>, fused: bool) -> (F32s<S>, U32s<S>) {
    let (x, y) = (x.0.widen(), y.0.widen());
    let mut low = WideDivision::<S>::new(x.0, y.0, fused);
    let mut high = WideDivision::<S>::new(x.1, y.1, fused);
    // Invalid operands turn into NaN within a step, which ends their part in the loop.
    while (low.far() | high.far()).any_true() {
        // Digits that are multiples of 128 leave the low bits of n to the last step.
        low.step(256.0 * ROUNDER);
        high.step(256.0 * ROUNDER);
    }
    let n = low.step(ROUNDER).narrow(high.step(ROUNDER));
    (F32s(low.rest.narrow(high.rest)), U32s(n))
}

/// Half the lanes of [`divide_in_f64`].
struct WideDivision<S: Simd> {
    rest: S::f64s,
    y: S::f64s,
    inverse: S::f64s,
    fused: bool,
}

impl<S: Simd> WideDivision<S> {
    #[inline(always)]
    fn new(rest: S::f64s, y: S::f64s, fused: bool) -> Self {
        // Any divisor far above the range of f32 does as well as an infinite one.
        let y = y.min(1e100);
        Self {
            rest,
            y,
            inverse: y.recip(),
            fused,
        }
    }

    /// The lanes whose quotient is more than one digit.
    #[inline(always)]
    fn far(&self) -> S::mask64s {
        let digit = if self.fused { power(50) } else { power(28) };
        self.rest.abs().simd_gt(self.y * digit)
    }

    /// Takes off one digit, rounded by `rounder`, and returns the pattern of their sum.
    #[inline(always)]
    fn step(&mut self, rounder: f64) -> S::u64s {
        let sum = if self.fused {
            self.rest.mul_add(self.inverse, rounder)
        } else {
            self.rest * self.inverse + rounder
        };
        let digit = sum - rounder;
        self.rest = if self.fused {
            (-digit).mul_add_precise(self.y, self.rest)
        } else {
            // 29 bits times the 24 of y make an exact product.
            self.rest - S::f64s::from_bits(digit.to_bits() & (u64::MAX << 24)) * self.y
        };
        sum.to_bits()
    }
}

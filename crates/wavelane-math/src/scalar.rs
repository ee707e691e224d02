//! The arithmetic traits for one plain value.

use fearless_simd::Simd;
use fearless_simd_macros::simd;

use crate::{Bits, F32s, Isa, Lanes, Mode, Real, Rounding, dispatch};

macro_rules! one_lane {
    ($($element:ty),*) => {$(
        impl Lanes for $element {
            type Element = Self;
            type Mask = bool;

            #[inline(always)]
            fn splat(self, value: Self) -> Self {
                value
            }
            #[inline(always)]
            fn less(self, other: Self) -> bool {
                self < other
            }
            #[inline(always)]
            fn equals(self, other: Self) -> bool {
                self == other
            }
            #[inline(always)]
            fn select(mask: bool, yes: Self, no: Self) -> Self {
                if mask { yes } else { no }
            }
        }
    )*};
}
one_lane!(f32, u32);

impl Bits for u32 {
    #[inline(always)]
    fn wrapping_add(self, other: Self) -> Self {
        self.wrapping_add(other)
    }
    #[inline(always)]
    fn wrapping_sub(self, other: Self) -> Self {
        self.wrapping_sub(other)
    }
    #[inline(always)]
    fn leading_zeros(self) -> Self {
        self.leading_zeros()
    }
}

impl Real for f32 {
    type Bits = u32;

    #[inline(always)]
    fn to_bits(self) -> u32 {
        self.to_bits()
    }
    #[inline(always)]
    fn from_bits(bits: u32) -> Self {
        Self::from_bits(bits)
    }
    #[inline(always)]
    fn to_int(self) -> u32 {
        (self as i32).cast_unsigned()
    }
    #[inline(always)]
    fn from_int(int: u32) -> Self {
        int.cast_signed() as Self
    }
    #[inline(always)]
    fn round_ties_even(self) -> Self {
        self.round_ties_even()
    }
    #[inline(always)]
    fn floor(self) -> Self {
        self.floor()
    }
    #[inline(always)]
    fn fma(self, b: Self, c: Self) -> Self {
        self.mul_add(b, c)
    }
    #[inline(always)]
    fn rcp_estimate(self) -> Self {
        1.0 / self
    }
    #[inline(always)]
    fn sqrt_estimate(self) -> Self {
        self.sqrt()
    }
    #[inline(always)]
    fn ieee_div(self, divisor: Self, _: Mode) -> Self {
        self / divisor
    }
    #[inline(always)]
    fn ieee_sqrt(self, _: Mode) -> Self {
        self.sqrt()
    }
    fn divide_whole(self, divisor: Self, rounding: Rounding, mode: Mode) -> (Self, u32) {
        dispatch!(Isa::best(), simd => divide_in_vector(simd, self, divisor, rounding, mode))
    }
}

/// The vector code on equal lanes, for the sake of its instruction set's fused multiply-add.
#[inline(never)]
#[simd]
fn divide_in_vector<S: Simd>(
    simd: S,
    x: f32,
    y: f32,
    rounding: Rounding,
    mode: Mode,
) -> (f32, u32) {
    let (rest, n) = F32s::new(simd, x).divide_whole(F32s::new(simd, y), rounding, mode);
    (rest.0[0], n.0[0])
}

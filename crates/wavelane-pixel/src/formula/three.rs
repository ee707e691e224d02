//! Three values that go through a formula side by side.
//!
//! A curve is one long chain of operations, each waiting for the last. Three chains written in turn
//! keep a processor busy where one does not.

use std::ops::{Add, BitAnd, BitOr, BitXor, Mul, Neg, Not, Shl, Shr, Sub};

use wavelane_math::{Bits, Lanes, Mode, Real};

use super::Float;

#[derive(Clone, Copy)]
pub struct Three<T>(pub [T; 3]);

/// Evaluates an expression for each of the three, with the named operands standing for their parts.
macro_rules! each {
    ($($name:ident = $operand:expr),+ => $body:expr) => {
        Three([
            { $(let $name = $operand.0[0];)+ $body },
            { $(let $name = $operand.0[1];)+ $body },
            { $(let $name = $operand.0[2];)+ $body },
        ])
    };
}

/// Defines methods that pass their operands on, part by part.
macro_rules! forward {
    ($($method:ident($($other:ident),* $(; $plain:ident: $type:ty)?) -> $result:ty;)*) => {$(
        #[inline(always)]
        fn $method(self $(, $other: Self)* $(, $plain: $type)?) -> $result {
            each!(own = self $(, $other = $other)* => own.$method($($other,)* $($plain)?))
        }
    )*};
}

macro_rules! operators {
    ($($operator:ident $(<$right:ty>)? $method:ident $operands:tt;)*) => {$(
        impl<T: Copy + $operator<$($right,)? Output = T>> $operator<$($right)?> for Three<T> {
            type Output = Self;

            forward!($method $operands -> Self;);
        }
    )*};
}

operators! {
    Add add(other);
    Sub sub(other);
    Mul mul(other);
    Neg neg();
    BitAnd bitand(other);
    BitOr bitor(other);
    BitXor bitxor(other);
    Not not();
    Shl<u32> shl(; count: u32);
    Shr<u32> shr(; count: u32);
}

impl<T: Lanes> Lanes for Three<T> {
    type Element = T::Element;
    type Mask = Three<T::Mask>;

    #[inline(always)]
    fn splat(self, value: T::Element) -> Self {
        Self([self.0[0].splat(value); 3])
    }

    #[inline(always)]
    fn select(mask: Self::Mask, yes: Self, no: Self) -> Self {
        each!(mask = mask, yes = yes, no = no => T::select(mask, yes, no))
    }

    forward! {
        less(other) -> Self::Mask;
        equals(other) -> Self::Mask;
        at_least(low) -> Self;
        at_most(high) -> Self;
    }
}

impl<T: Bits> Bits for Three<T> {
    forward! {
        wrapping_add(other) -> Self;
        wrapping_sub(other) -> Self;
        leading_zeros() -> Self;
    }
}

impl<T: Real> Real for Three<T> {
    type Bits = Three<T::Bits>;

    #[inline(always)]
    fn from_bits(bits: Self::Bits) -> Self {
        each!(bits = bits => T::from_bits(bits))
    }

    #[inline(always)]
    fn from_int(int: Self::Bits) -> Self {
        each!(int = int => T::from_int(int))
    }

    forward! {
        to_bits() -> Self::Bits;
        to_int() -> Self::Bits;
        round_ties_even() -> Self;
        floor() -> Self;
        fma(b, c) -> Self;
        rcp_estimate() -> Self;
        sqrt_estimate() -> Self;
        ieee_div(divisor; mode: Mode) -> Self;
        ieee_sqrt(; mode: Mode) -> Self;
    }
}

impl<T: Float> Float for Three<T> {
    #[inline(always)]
    fn any(Three([a, b, c]): Self::Mask) -> bool {
        T::any(a | b | c)
    }

    #[inline(always)]
    fn gather<const N: usize>(table: &[[f32; N]], index: Self::Bits) -> [Self; N] {
        let entries = each!(index = index => T::gather(table, index));
        std::array::from_fn(|at| each!(entry = entries => entry[at]))
    }
}

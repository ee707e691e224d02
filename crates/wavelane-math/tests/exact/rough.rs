//! A stand-in for a GPU: it flushes subnormals, and its estimates are wrong on purpose.

use std::ops::{Add, Mul, Neg, Sub};

use wavelane_math::{Lanes, Real};

/// A float whose reciprocal and root are `ULPS` from the correctly rounded ones.
///
/// It keeps the provided division, root and remainder. With `ULPS` below zero it also leaves
/// loops early and fuses `mad`, so that both ways are tested.
#[derive(Clone, Copy)]
pub struct Rough<const ULPS: i32>(pub f32);

impl<const ULPS: i32> Rough<ULPS> {
    fn read(self) -> f32 {
        if self.0.is_subnormal() {
            0_f32.copysign(self.0)
        } else {
            self.0
        }
    }

    fn write(value: f32) -> Self {
        Self(Self(value).read())
    }

    fn spoil(value: f32) -> Self {
        Self::write(f32::from_bits(value.to_bits().wrapping_add_signed(ULPS)))
    }
}

macro_rules! operators {
    ($($operator:ident $method:ident),*) => {$(
        impl<const ULPS: i32> $operator for Rough<ULPS> {
            type Output = Self;

            fn $method(self, other: Self) -> Self {
                Self::write(self.read().$method(other.read()))
            }
        }
    )*};
}
operators!(Add add, Sub sub, Mul mul);

impl<const ULPS: i32> Neg for Rough<ULPS> {
    type Output = Self;

    fn neg(self) -> Self {
        Self(-self.read())
    }
}

impl<const ULPS: i32> Lanes for Rough<ULPS> {
    type Element = f32;
    type Mask = bool;

    fn splat(self, value: f32) -> Self {
        Self(value)
    }
    fn less(self, other: Self) -> bool {
        self.read() < other.read()
    }
    fn equals(self, other: Self) -> bool {
        self.read() == other.read()
    }
    fn select(mask: bool, yes: Self, no: Self) -> Self {
        if mask { yes } else { no }
    }
}

impl<const ULPS: i32> Real for Rough<ULPS> {
    type Bits = u32;

    fn to_bits(self) -> u32 {
        self.0.to_bits()
    }
    fn from_bits(bits: u32) -> Self {
        Self(f32::from_bits(bits))
    }
    fn to_int(self) -> u32 {
        self.0.to_int()
    }
    fn from_int(int: u32) -> Self {
        Self(f32::from_int(int))
    }
    fn round_ties_even(self) -> Self {
        Self(self.read().round_ties_even())
    }
    fn floor(self) -> Self {
        Self(self.read().floor())
    }
    fn fma(self, b: Self, c: Self) -> Self {
        Self::write(self.read().mul_add(b.read(), c.read()))
    }
    fn rcp_estimate(self) -> Self {
        Self::spoil(1.0 / self.read())
    }
    fn sqrt_estimate(self) -> Self {
        Self::spoil(self.read().sqrt())
    }
    fn mad(self, b: Self, c: Self) -> Self {
        if ULPS < 0 {
            self.fma(b, c)
        } else {
            self * b + c
        }
    }

    fn repeat<const N: usize>(
        rounds: u32,
        mut state: [Self; N],
        step: impl Fn([Self; N]) -> ([Self; N], bool),
    ) -> [Self; N] {
        if ULPS >= 0 {
            // The provided method, which f32 keeps.
            let plain = |state: [Self; N]| state.map(|value| value.0);
            let step = |state: [f32; N]| (plain(step(state.map(Self)).0), true);
            return f32::repeat(rounds, plain(state), step).map(Self);
        }
        for _ in 0..rounds {
            let more;
            (state, more) = step(state);
            if !more {
                break;
            }
        }
        state
    }
}

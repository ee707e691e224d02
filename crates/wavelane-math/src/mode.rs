//! The switches that trade IEEE 754's corners for speed or for simpler hardware.

use crate::{Lanes, Real, parts};

/// How subnormals, invalid operands and fused multiply-adds are treated. The switches combine.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Mode {
    /// Subnormal operands, and results that are subnormal once rounded, become zeros of their sign.
    pub flush_to_zero: bool,
    /// A remainder that would be NaN is some unspecified value instead. No other result changes.
    pub finite_only: bool,
    /// No fused multiply-add is used, for devices where that is slow. No result changes.
    pub no_fma: bool,
}

impl Mode {
    /// IEEE 754 in full: the default.
    pub const IEEE: Self = Self {
        flush_to_zero: false,
        finite_only: false,
        no_fma: false,
    };

    #[inline(always)]
    pub(crate) fn flush<R: Real>(self, x: R) -> R {
        if !self.flush_to_zero {
            return x;
        }
        let sign = parts::sign(x);
        R::from_bits(Lanes::select(parts::below_normal(x), sign, x.to_bits()))
    }
}

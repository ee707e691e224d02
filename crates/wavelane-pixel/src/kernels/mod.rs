//! The loops over pixels. They work in whole vectors, so they may read a row's padding.

mod color;
mod convert;
mod integer;
mod interleave;

pub use color::color;
pub use convert::{load, store};
pub use integer::{extend, fits_shuffle, look_up};
pub use interleave::interleave;

use fearless_simd::prelude::*;

use crate::step::{ALPHA_LANE, CHUNK};

/// One channel of a chunk, as floats.
pub type Lane = [f32; CHUNK];

/// The colours and alpha of a chunk.
#[repr(align(64))]
pub struct Lanes(pub [Lane; ALPHA_LANE + 1]);

impl Default for Lanes {
    fn default() -> Self {
        Self([[0.0; _]; _])
    }
}

#[inline(always)]
fn clamp_unit<S: Simd>(value: S::f32s) -> S::f32s {
    value.max(0.0).min(1.0)
}

//! Exact float math, with the same bits on every processor.
//!
//! Each function is written once over [`Real`], so it takes an `f32`, a vector ([`F32s`]) or a
//! type of your own. [`Slices`] applies them to slices with the best instruction set at hand.
//!
//! ```
//! use wavelane_math::{Mode, Operand::InPlace, Slices, fmod};
//!
//! assert_eq!(fmod(1e10, 3.0, Mode::IEEE), 1.0);
//!
//! let mut hues = [370.0, -725.0, 90.0];
//! Slices::default().fmod(InPlace, 360.0, &mut hues)?;
//! assert_eq!(hues, [10.0, -5.0, 90.0]);
//! # Ok::<(), wavelane_math::LengthMismatch>(())
//! ```

mod isa;
mod mode;
mod parts;
mod primitives;
mod real;
mod refine;
mod remainder;
mod scalar;
mod shuffles;
mod slices;
mod vector;

/// The plain forms of [`Real`]'s cores, for a type that overrides them only in part.
pub mod cores {
    pub use crate::{
        refine::{div, sqrt},
        remainder::{long_division, settle},
    };
}

pub use isa::{Isa, UnknownIsa};
pub use mode::Mode;
pub use primitives::{
    clz, div, exact_product, fast_div, fast_rcp, fast_sqrt, mad, rcp, residual, sqrt,
};
pub use real::{Bits, Lanes, Real};
pub use remainder::{Rounding, fmod, remainder, remquo};
pub use shuffles::{Shuffles, prefetch};
pub use slices::{LengthMismatch, Operand, Slices};
pub use vector::{F32s, U32s};

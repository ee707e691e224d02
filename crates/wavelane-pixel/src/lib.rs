//! Pixel formats and the conversions between them.
//!
//! Describe the [`Stored`] samples and the [`Target`]. [`Renderer::new`] derives the few steps
//! between the two, and [`Renderer::row`] runs them on a piece of a row while it is in cache.

#![forbid(unsafe_code)]

mod color;
mod format;
mod icc;
mod kernels;
mod plan;
mod render;
mod step;
mod stored;

pub use format::{Alpha, ColorSpace, Depth, Format, SampleType, UnknownName, Window};
pub use icc::Profile;
pub use plan::{Output, PlanError, Target};
pub use render::{Renderer, Scratch};
pub use stored::{Channel, LabEncoding, PaletteColumn, Stored};

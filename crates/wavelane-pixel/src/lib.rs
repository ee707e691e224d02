//! Pixel formats and the conversions between them.
//!
//! A [`Format`] is a description, and a planner derives the few [`step`]s between any two. A
//! [`Converter`] runs them on whole pictures, a piece of a row at a time while it is in cache:
//!
//! ```
//! use wavelane_pixel::{Converter, Format, Options};
//!
//! let (from, to) = (Format::SRGB8, "linear-rgba32f".parse::<Format>()?);
//! let (input, mut output) = ([255, 0, 188], [0f32; 4]);
//! Converter::new(from, to, &Options::default())?.run(
//!     &from.planes(&input, 1, 1)?,
//!     &mut to.planes_mut(bytemuck::cast_slice_mut(&mut output), 1, 1)?,
//! )?;
//! assert_eq!(output.map(|value| (value * 100.0).round()), [100.0, 0.0, 50.0, 100.0]);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
//!
//! A [`Renderer`] runs the same steps on the [`Stored`] rows that a decoder leaves.

#![forbid(unsafe_code)]

mod code;
mod color;
mod convert;
mod format;
pub mod formula;
mod icc;
mod kernels;
mod names;
mod options;
mod plan;
mod render;
mod run;
mod sample;
mod space;
pub mod step;
mod stored;

pub use convert::{Converter, Plane, SizeError};
pub use format::{AlphaMode, Format, Model, Order, Packing, PlaneShape, Subsampling, Transfer};
pub use icc::Profile;
#[doc(hidden)]
pub use kernels::deinterleave;
pub use names::UnknownName;
pub use options::{Luminance, Matrix, Normalize, Options, Range, Siting, Video};
pub use plan::PlanError;
pub use render::{Output, Renderer, Target};
pub use run::Scratch;
pub use sample::{Depth, Sample, SampleType};
pub use space::{Alpha, ColorSpace, Window};
pub use stored::{Channel, LabEncoding, PaletteColumn, Stored};

//! Pixel formats and the conversions between them.

#![forbid(unsafe_code)]

mod format;

pub use format::{Alpha, ColorSpace, Depth, Format, SampleType, UnknownName, Window};

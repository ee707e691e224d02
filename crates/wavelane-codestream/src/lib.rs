//! JPEG 2000 boxes, markers, geometry and packets.

#![forbid(unsafe_code)]

mod error;
pub mod jp2;
mod source;

pub use error::{Error, Result};
pub use source::Source;

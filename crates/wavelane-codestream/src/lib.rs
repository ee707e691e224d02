//! JPEG 2000 boxes, markers, geometry and packets: everything but the samples.
//!
//! [`Codestream::plan`] turns a [`Request`] into flat tables of the code-blocks that it needs.

#![forbid(unsafe_code)]

pub mod classic;
mod codestream;
mod coding;
mod error;
mod geometry;
mod header;
pub mod ht;
pub mod job;
pub mod jp2;
mod layout;
mod marker;
mod packet;
mod plan;
mod progression;
mod reader;
mod remote;
mod report;
mod source;
mod tile_parts;
mod transcode;
pub mod transform;
mod walk;
pub mod write;

pub use codestream::Codestream;
pub use coding::{BlockStyle, ComponentStyle, Progression, TileStyle, Wavelet};
pub use error::{Error, Result};
pub use geometry::{CellSize, Orientation, Rect};
pub use header::{Comment, Component, Header};
pub use marker::ff_bytes;
pub use plan::{Band, Block, Chunk, Request, Tile, TileComponent};
pub use reader::{Extents, Loaded, grow};
pub use report::Report;
pub use source::Source;
pub use walk::check_memory;

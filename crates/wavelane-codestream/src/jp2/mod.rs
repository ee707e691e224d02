//! The JP2 family of containers (T.800 Annex I, T.814 Annex D).

mod boxes;
mod channels;
mod color;
mod metadata;
mod rebrand;
mod walk;
mod write;

use std::ops::Range;

pub use channels::{ChannelOrder, ChannelSource, Column, Opacity};
pub use color::Color;
pub use metadata::{Metadata, Resolution, UuidBox};
pub use rebrand::Rebranded;
pub use write::{Description, codestream_box};

use crate::{Result, Source};

/// The kind of file around a codestream.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Container {
    /// None: a bare codestream.
    #[default]
    Codestream,
    /// JP2, from Part 1.
    Jp2,
    /// JPX, from Part 2.
    Jpx,
    /// JPH, from Part 15.
    Jph,
}

/// What the boxes of a file say. A bare codestream has none, and says nothing.
#[derive(Clone, Debug, Default)]
pub struct Boxes {
    /// The kind of file.
    pub container: Container,
    /// Where the codestream lies. In a file that was cut, it ends with the file.
    pub codestream: Range<u64>,
    /// The colour space, if the file names one. `metadata.icc` takes its place where present.
    pub color: Option<Color>,
    /// Whether the image header says that `color` is only a stand-in (UnkC).
    pub is_color_unknown: bool,
    /// The columns of the palette, if there is one.
    pub palette: Vec<Column>,
    /// Everything but the comments, which are in the codestream.
    pub metadata: Metadata,
    /// Harmless breaches of the standard, each kind once.
    pub warnings: Vec<String>,
    /// The image header's width, height and number of components.
    size: Option<(u32, u32, u16)>,
    mapping: Option<Vec<ChannelSource>>,
    definitions: Option<Vec<channels::Definition>>,
    /// From Part 2's opacity box: the last channel is opacity, and whether it is premultiplied.
    last_is_opacity: Option<bool>,
}

impl Boxes {
    /// Reads the boxes, in one positioned read if they all lie in the first few kilobytes.
    pub fn read(source: &dyn Source) -> Result<Self> {
        walk::read(source)
    }

    /// Warns if the image header differs from the codestream, which is believed. So the depths in
    /// the header and the `bpcc` box are never needed.
    pub fn check_size(&mut self, width: u32, height: u32, components: u16) {
        if self
            .size
            .is_some_and(|size| size != (width, height, components))
        {
            self.warn("the image header box gives another size than the codestream");
        }
    }

    fn warn(&mut self, warning: &str) {
        if !self.warnings.iter().any(|known| known == warning) {
            self.warnings.push(warning.into());
        }
    }
}

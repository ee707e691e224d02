//! An opened file.

use std::{fmt, fs::File, path::Path, sync::Arc};

use wavelane_codestream::{Codestream, jp2::Boxes};

use crate::{DecodeOptions, Info, Layout, Result, Source, channels::Channels, plan::Plan};

/// An opened JPEG 2000 file or bare codestream. Opening reads only the headers.
///
/// It keeps what it learns of the file's layout, so later regions cost less. Threads can share it.
pub struct Image<'a> {
    pub(crate) codestream: Codestream<'a>,
    pub(crate) boxes: Boxes,
    pub(crate) channels: Channels,
}

impl<'a> Image<'a> {
    /// Opens a file, which is read as needed and not held in memory.
    pub fn open(path: impl AsRef<Path>) -> Result<Self> {
        Self::from_source(File::open(path)?)
    }

    /// Opens bytes in memory, without copying them. To own them, use [`Image::from_source`].
    pub fn from_bytes(bytes: &'a [u8]) -> Result<Self> {
        Self::from_source(bytes)
    }

    /// Opens anything with positioned reads, such as a `Vec<u8>` or a remote object.
    pub fn from_source(source: impl Source + 'a) -> Result<Self> {
        Self::read(Arc::new(source))
    }

    fn read(source: Arc<dyn Source + 'a>) -> Result<Self> {
        let mut boxes = Boxes::read(&*source)?;
        let codestream = Codestream::open(source, boxes.codestream.clone())?;
        let header = codestream.header();
        boxes.check_size(
            header.image.width(),
            header.image.height(),
            header.components.len() as u16,
        );
        let texts = header.comments.iter().filter(|comment| comment.is_text);
        boxes.metadata.comments = texts.map(|comment| text(&comment.bytes)).collect();
        let channels = Channels::new(&mut boxes, header)?;
        Ok(Self {
            codestream,
            boxes,
            channels,
        })
    }

    /// The header and metadata.
    pub fn info(&self) -> Info {
        Info::new(self)
    }

    /// The palette's values for each channel that has them, in the order of a decode's result.
    pub fn palette(&self) -> Vec<&[i64]> {
        let (sources, _) = self.channels.ordered(self.channels.color);
        let columns = sources.iter().filter_map(|source| source.column);
        columns
            .map(|column| &self.boxes.palette[usize::from(column)].values[..])
            .collect()
    }

    /// What decoding with `options` would give, without decoding.
    pub fn layout(&self, options: &DecodeOptions) -> Result<Layout> {
        Ok(Plan::new(self, options)?.layout)
    }
}

impl fmt::Debug for Image<'_> {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.debug_struct("Image")
            .field("header", self.codestream.header())
            .finish_non_exhaustive()
    }
}

/// A comment is ISO 8859-15 (A.9.2): Latin-1 with eight characters replaced.
pub(crate) fn text(bytes: &[u8]) -> String {
    let character = |&byte: &u8| match byte {
        0xa4 => '€',
        0xa6 => 'Š',
        0xa8 => 'š',
        0xb4 => 'Ž',
        0xb8 => 'ž',
        0xbc => 'Œ',
        0xbd => 'œ',
        0xbe => 'Ÿ',
        _ => char::from(byte),
    };
    bytes.iter().map(character).collect()
}

//! An opened file.

use std::{fs::File, path::Path};

use crate::{DecodeOptions, Info, Layout, Result, Source};

/// An opened JPEG 2000 file or bare codestream. Opening reads only the headers.
///
/// It keeps what it learns of the file's layout, so later regions cost less, and threads can share it.
pub struct Image<'a> {
    _source: Box<dyn Source + 'a>,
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
        Ok(Self {
            _source: Box::new(source),
        })
    }

    /// The header and metadata.
    pub fn info(&self) -> Info {
        todo!()
    }

    /// What decoding with `options` would give, without decoding.
    pub fn layout(&self, _options: &DecodeOptions) -> Result<Layout> {
        todo!()
    }
}

//! The structure of a box (I.4), and reading one without a system call for each field.

use std::{borrow::Cow, ops::Range};

use crate::{Error, Result, Source};

/// The least that is read at once: enough for all the header boxes of most files.
const WINDOW: u64 = 4096;

/// Reads small pieces of a source through a window.
pub(super) struct Reader<'a> {
    source: &'a dyn Source,
    pub size: u64,
    window: Cow<'a, [u8]>,
    window_start: u64,
}

/// A box's type and place.
pub(super) struct BoxHeader {
    pub kind: [u8; 4],
    /// Its contents as declared, which may run past the end of the file.
    pub body: Range<u64>,
}

/// What lies where a box could start.
pub(super) enum Next {
    Box(BoxHeader),
    /// Too few bytes for a header.
    Short,
    /// A length that is less than the header's own, or a type that is all zeros.
    Invalid,
}

impl<'a> Reader<'a> {
    pub fn new(source: &'a dyn Source) -> Result<Self> {
        let window = Cow::Borrowed(source.as_bytes().unwrap_or_default());
        Ok(Self {
            source,
            size: source.size()?,
            window,
            window_start: 0,
        })
    }

    /// The bytes of `range`, which lies in the file and whose length the caller has limited.
    pub fn bytes(&mut self, range: Range<u64>) -> Result<&[u8]> {
        if range.start < self.window_start
            || range.end - self.window_start > self.window.len() as u64
        {
            // What follows a long box is the next header, so take that too.
            let end = range.end.saturating_add(WINDOW).min(self.size);
            let mut window = vec![0; (end - range.start) as usize];
            self.source.read_at(range.start, &mut window)?;
            (self.window, self.window_start) = (window.into(), range.start);
        }
        let start = (range.start - self.window_start) as usize;
        Ok(&self.window[start..][..(range.end - range.start) as usize])
    }

    /// The header at the start of `space`. A length of zero means all of `space`.
    pub fn header(&mut self, space: Range<u64>) -> Result<Next> {
        let mut fields =
            Fields(self.bytes(space.start..space.end.min(space.start.saturating_add(16)))?);
        let (Some(length), Some(kind)) = (fields.u32(), fields.array()) else {
            return Ok(Next::Short);
        };
        let (header, length) = match length {
            0 => (8, space.end - space.start),
            1 => match fields.array() {
                Some(length) => (16, u64::from_be_bytes(length)),
                None => return Ok(Next::Short),
            },
            _ => (8, length.into()),
        };
        if length < header || kind == [0; 4] {
            return Ok(Next::Invalid);
        }
        let body = space.start + header..space.start.saturating_add(length);
        Ok(Next::Box(BoxHeader { kind, body }))
    }
}

impl BoxHeader {
    /// The type, made safe to print.
    pub fn name(&self) -> String {
        format!("'{}'", self.kind.escape_ascii())
    }

    pub fn damaged(&self) -> Error {
        Error::Damaged(format!("the {} box is malformed", self.name()))
    }
}

/// Takes big-endian fields from the front of a box's contents.
pub(super) struct Fields<'a>(pub &'a [u8]);

impl Fields<'_> {
    pub fn array<const N: usize>(&mut self) -> Option<[u8; N]> {
        let (field, rest) = self.0.split_first_chunk()?;
        self.0 = rest;
        Some(*field)
    }

    pub fn u8(&mut self) -> Option<u8> {
        self.array().map(u8::from_be_bytes)
    }

    pub fn u16(&mut self) -> Option<u16> {
        self.array().map(u16::from_be_bytes)
    }

    pub fn u32(&mut self) -> Option<u32> {
        self.array().map(u32::from_be_bytes)
    }
}

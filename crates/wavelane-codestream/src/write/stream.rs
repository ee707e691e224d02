//! A file as a list of pieces, which can be read or written out without being joined first.

use std::{
    io::{self, Write},
    ops::Range,
    sync::OnceLock,
};

use super::Store;
use crate::Source;

/// A codestream, and whatever has been put before it.
pub struct Stream<'a> {
    store: &'a Store,
    /// Markers, packet headers and boxes.
    own: Vec<u8>,
    pieces: Vec<Piece>,
    length: u64,
    /// Where each piece ends in the stream.
    ends: OnceLock<Vec<u64>>,
    pub(super) component_bytes: Vec<u64>,
}

#[derive(Clone, Default)]
struct Piece {
    is_stored: bool,
    bytes: Range<u64>,
}

impl<'a> Stream<'a> {
    pub(super) fn new(store: &'a Store, components: usize) -> Self {
        Self {
            store,
            own: Vec::new(),
            pieces: Vec::new(),
            length: 0,
            ends: OnceLock::new(),
            component_bytes: vec![0; components],
        }
    }

    /// The number of bytes.
    #[allow(clippy::len_without_is_empty, reason = "it never is")]
    pub fn len(&self) -> u64 {
        self.length
    }

    /// The bytes of each component's packets, with the headers of the tile-parts that they start.
    pub fn component_bytes(&self) -> &[u64] {
        &self.component_bytes
    }

    /// Puts bytes, such as boxes, before the rest.
    pub fn prepend(&mut self, bytes: &[u8]) {
        self.pieces.insert(0, Piece::default());
        self.fill(0, bytes);
        self.ends.take();
    }

    /// Writes it all.
    pub fn write_to(&self, out: &mut dyn Write) -> io::Result<()> {
        let mut buffer = vec![0; self.length.min(256 << 10) as usize];
        for offset in (0..self.length).step_by(buffer.len()) {
            let length = (self.length - offset).min(buffer.len() as u64) as usize;
            self.read_at(offset, &mut buffer[..length])?;
            out.write_all(&buffer[..length])?;
        }
        Ok(())
    }

    /// A place for bytes that are not known yet.
    pub(super) fn leave_gap(&mut self) -> usize {
        self.pieces.push(Piece::default());
        self.pieces.len() - 1
    }

    pub(super) fn fill(&mut self, gap: usize, bytes: &[u8]) {
        let start = self.own.len() as u64;
        self.own.extend_from_slice(bytes);
        self.pieces[gap].bytes = start..self.own.len() as u64;
        self.length += bytes.len() as u64;
    }

    pub(super) fn push_bytes(&mut self, bytes: &[u8]) {
        let gap = self.leave_gap();
        self.fill(gap, bytes);
    }

    pub(super) fn push_stored(&mut self, bytes: Range<u64>) {
        self.length += bytes.end - bytes.start;
        self.pieces.push(Piece {
            is_stored: true,
            bytes,
        });
    }
}

impl Source for Stream<'_> {
    fn size(&self) -> io::Result<u64> {
        Ok(self.length)
    }

    fn read_size(&self) -> u64 {
        8 << 10
    }

    fn read_at(&self, mut offset: u64, mut buffer: &mut [u8]) -> io::Result<()> {
        let ends = self.ends.get_or_init(|| {
            let ends = self.pieces.iter().scan(0, |end, piece| {
                *end += piece.bytes.end - piece.bytes.start;
                Some(*end)
            });
            ends.collect()
        });
        let first = ends.partition_point(|&end| end <= offset);
        let mut pieces = self.pieces[first..].iter().zip(&ends[first..]);
        while !buffer.is_empty() {
            let (piece, end) = pieces.next().ok_or(io::ErrorKind::UnexpectedEof)?;
            let left = end - offset;
            let (now, later) = buffer.split_at_mut(left.min(buffer.len() as u64) as usize);
            let start = piece.bytes.end - left;
            if piece.is_stored {
                self.store.read_at(start, now)?;
            } else {
                now.copy_from_slice(&self.own[start as usize..][..now.len()]);
            }
            offset += now.len() as u64;
            buffer = later;
        }
        Ok(())
    }
}

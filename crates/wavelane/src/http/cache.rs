//! The parts of a remote file that have been fetched.

use std::{
    collections::BTreeMap,
    io::{self, Read, Seek, SeekFrom, Write},
    ops::Range,
};

use tempfile::SpooledTempFile;

/// More than this waits in a nameless temporary file.
const BYTES_IN_MEMORY: usize = 16 << 20;

pub struct Cache {
    /// The pieces, in the order in which they came.
    log: SpooledTempFile,
    length: u64,
    /// For each piece's start in the file: its end there, and its start in the log. None overlap.
    pieces: BTreeMap<u64, (u64, u64)>,
}

impl Cache {
    pub fn new() -> Self {
        Self {
            log: SpooledTempFile::new(BYTES_IN_MEMORY),
            length: 0,
            pieces: BTreeMap::new(),
        }
    }

    pub fn bytes(&self) -> u64 {
        self.length
    }

    /// The pieces that hold some of a range, each with its start in the log.
    fn within(
        pieces: &BTreeMap<u64, (u64, u64)>,
        range: Range<u64>,
    ) -> impl Iterator<Item = (Range<u64>, u64)> {
        let first = pieces
            .range(..=range.start)
            .next_back()
            .map_or(range.start, |(&start, _)| start);
        let near = pieces.range(first..range.end.max(first));
        let cut = near.map(move |(&start, &(end, at))| {
            (
                start.max(range.start)..end.min(range.end),
                at + range.start.saturating_sub(start),
            )
        });
        cut.filter(|(piece, _)| !piece.is_empty())
    }

    /// The parts of a range that it lacks.
    pub fn gaps(&self, range: Range<u64>) -> Vec<Range<u64>> {
        let (mut gaps, mut start) = (Vec::new(), range.start);
        for (piece, _) in Self::within(&self.pieces, range.clone()) {
            gaps.push(start..piece.start);
            start = piece.end;
        }
        gaps.push(start..range.end);
        gaps.retain(|gap| !gap.is_empty());
        gaps
    }

    pub fn add(&mut self, offset: u64, bytes: &[u8]) -> io::Result<()> {
        for gap in self.gaps(offset..offset + bytes.len() as u64) {
            self.log.seek(SeekFrom::Start(self.length))?;
            self.log
                .write_all(&bytes[(gap.start - offset) as usize..(gap.end - offset) as usize])?;
            self.pieces.insert(gap.start, (gap.end, self.length));
            self.length += gap.end - gap.start;
        }
        Ok(())
    }

    /// Fills an empty cache with a whole file, and gives its length.
    pub fn add_whole(&mut self, mut file: impl Read) -> io::Result<u64> {
        self.length = io::copy(&mut file, &mut self.log)?;
        self.pieces.insert(0, (self.length, 0));
        Ok(self.length)
    }

    /// Fills `buffer`, or gives false if some of the bytes are lacking.
    pub fn read(&mut self, offset: u64, buffer: &mut [u8]) -> io::Result<bool> {
        let mut found = 0;
        for (piece, at) in Self::within(&self.pieces, offset..offset + buffer.len() as u64) {
            self.log.seek(SeekFrom::Start(at))?;
            self.log.read_exact(
                &mut buffer[(piece.start - offset) as usize..(piece.end - offset) as usize],
            )?;
            found += piece.end - piece.start;
        }
        Ok(found == buffer.len() as u64)
    }
}

//! Where coded blocks wait for their place in the codestream.

use std::{
    fs::File,
    io::{self, Write},
    path::{Path, PathBuf},
};

use crate::{Error, Result, Source};

const PAGE: usize = 128 << 10;

/// Bytes in memory up to a limit, and beyond it in a temporary file that has no name.
pub struct Store {
    memory_limit: u64,
    folder: PathBuf,
    /// The whole pages in memory. Those in the file come after them, and then the last page.
    pages: Vec<Vec<u8>>,
    file: Option<File>,
    last: Vec<u8>,
    last_start: u64,
}

impl Store {
    /// An empty store. Its file would be in `spill_folder`, or else in the system's own for such.
    pub fn new(memory_limit: u64, spill_folder: Option<&Path>) -> Self {
        Self {
            memory_limit,
            folder: spill_folder.map_or_else(std::env::temp_dir, Path::to_owned),
            pages: Vec::new(),
            file: None,
            last: Vec::new(),
            last_start: 0,
        }
    }

    /// Adds bytes, and gives their offset.
    pub fn append(&mut self, mut bytes: &[u8]) -> Result<u64> {
        let offset = self.last_start + self.last.len() as u64;
        while !bytes.is_empty() {
            let room = PAGE - self.last.len();
            self.last.try_reserve_exact(room).map_err(|_| {
                Error::Limit("the system cannot give the memory for the coded data".into())
            })?;
            let (now, later) = bytes.split_at(room.min(bytes.len()));
            self.last.extend_from_slice(now);
            bytes = later;
            if self.last.len() == PAGE {
                self.turn_page().map_err(|error| {
                    let what = format!("a temporary file in {:?}: {error}", self.folder);
                    io::Error::new(error.kind(), what)
                })?;
            }
        }
        Ok(offset)
    }

    fn turn_page(&mut self) -> io::Result<()> {
        self.last_start += PAGE as u64;
        if self.last_start + PAGE as u64 <= self.memory_limit {
            self.pages.push(std::mem::take(&mut self.last));
            return Ok(());
        }
        let file = match &mut self.file {
            Some(file) => file,
            none => none.insert(tempfile::tempfile_in(&self.folder)?),
        };
        file.write_all(&self.last)?;
        self.last.clear();
        Ok(())
    }

    pub(super) fn read_at(&self, mut offset: u64, mut buffer: &mut [u8]) -> io::Result<()> {
        while !buffer.is_empty() {
            let (page, start) = (offset / PAGE as u64, (offset % PAGE as u64) as usize);
            let (now, later) = buffer.split_at_mut((PAGE - start).min(buffer.len()));
            match (self.pages.get(page as usize), &self.file) {
                (None, Some(file)) if offset < self.last_start => {
                    file.read_at(offset - (self.pages.len() * PAGE) as u64, now)?;
                }
                (page, _) => now.copy_from_slice(&page.unwrap_or(&self.last)[start..][..now.len()]),
            }
            offset += now.len() as u64;
            buffer = later;
        }
        Ok(())
    }
}

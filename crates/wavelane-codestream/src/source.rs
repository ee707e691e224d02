//! Where bytes come from.

use std::{fs::File, io, ops::Range, sync::Arc};

/// Bytes that can be read at any position, from several threads at once.
pub trait Source: Send + Sync {
    /// The number of bytes.
    fn size(&self) -> io::Result<u64>;

    /// Fills `buffer` with the bytes that start at `offset`.
    fn read_at(&self, offset: u64, buffer: &mut [u8]) -> io::Result<()>;

    /// How many bytes can be read in the time that one more read would take. Headers are read this
    /// many bytes at a time, and ranges closer than this are read as one. The default suits a network.
    fn read_size(&self) -> u64 {
        64 << 10
    }

    /// Whether a read takes so long to begin that it is worth [announcing](Self::will_read).
    fn is_remote(&self) -> bool {
        false
    }

    /// Says which bytes will probably be read soon, so that a remote source can fetch them at once.
    /// The ranges are in any order, and may overlap or run past the end.
    fn will_read(&self, _ranges: &[Range<u64>]) -> io::Result<()> {
        Ok(())
    }

    /// All the bytes, if they are in memory and need no copying.
    fn as_bytes(&self) -> Option<&[u8]> {
        None
    }
}

macro_rules! in_memory {
    ($($bytes:ty),*) => {$(
        impl Source for $bytes {
            fn size(&self) -> io::Result<u64> {
                Ok(self.len() as u64)
            }

            fn read_at(&self, offset: u64, buffer: &mut [u8]) -> io::Result<()> {
                let rest = usize::try_from(offset).ok().and_then(|start| self.get(start..));
                io::Read::read_exact(&mut rest.unwrap_or_default(), buffer)
            }

            fn as_bytes(&self) -> Option<&[u8]> {
                Some(self)
            }
        }
    )*};
}

in_memory!(&[u8], Vec<u8>, Arc<[u8]>);

impl Source for File {
    fn size(&self) -> io::Result<u64> {
        Ok(self.metadata()?.len())
    }

    fn read_size(&self) -> u64 {
        8 << 10
    }

    #[cfg(unix)]
    fn read_at(&self, offset: u64, buffer: &mut [u8]) -> io::Result<()> {
        std::os::unix::fs::FileExt::read_exact_at(self, buffer, offset)
    }

    #[cfg(windows)]
    fn read_at(&self, offset: u64, buffer: &mut [u8]) -> io::Result<()> {
        let mut done = 0;
        while done < buffer.len() {
            let position = offset + done as u64;
            match std::os::windows::fs::FileExt::seek_read(self, &mut buffer[done..], position)? {
                0 => return Err(io::ErrorKind::UnexpectedEof.into()),
                count => done += count,
            }
        }
        Ok(())
    }
}

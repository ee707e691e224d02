//! Buffered reading of headers, and merged reading of code-block bytes.

use std::{borrow::Cow, ops::Range};

use crate::{Error, Result, Source};

/// The most bytes between wanted ranges that one load reads, beyond as many as it wants.
const SPARE_BYTES: u64 = 1 << 20;

/// A window onto the bytes of a source that lie before `end`.
pub(crate) struct Reader<'a> {
    source: &'a dyn Source,
    window: Cow<'a, [u8]>,
    start: u64,
    end: u64,
    /// How much the next read brings in.
    read_size: u64,
}

impl<'a> Reader<'a> {
    /// `end` must not exceed the size of the source.
    pub fn new(source: &'a dyn Source, end: u64) -> Self {
        let window = source
            .as_bytes()
            .and_then(|all| all.get(..end as usize))
            .unwrap_or_default();
        Self {
            source,
            window: window.into(),
            start: 0,
            end,
            read_size: source.read_size(),
        }
    }

    pub fn end(&self) -> u64 {
        self.end
    }

    /// Says how far apart the next reads are likely to be. Reading ahead cannot bridge a long gap.
    pub fn expect_gap(&mut self, gap: u64) {
        let usual = self.source.read_size();
        self.read_size = if gap < usual { usual } else { 0 };
    }

    /// At least `least` bytes from `position` on, or all that there are.
    #[inline]
    pub fn from(&mut self, position: u64, least: usize) -> Result<&[u8]> {
        if position >= self.end {
            return Ok(&[]);
        }
        let needed = self.end.min(position + least as u64);
        if position < self.start || needed > self.start + self.window.len() as u64 {
            self.slide(position, least as u64)?;
        }
        Ok(&self.window[(position - self.start) as usize..])
    }

    #[cold]
    fn slide(&mut self, position: u64, least: u64) -> Result<()> {
        let window = self.window.to_mut();
        window.resize(
            least.max(self.read_size).min(self.end - position) as usize,
            0,
        );
        self.start = position;
        Ok(self.source.read_at(position, window)?)
    }

    /// Exactly `length` bytes, if there are that many.
    #[inline]
    pub fn get(&mut self, position: u64, length: usize) -> Result<Option<&[u8]>> {
        Ok(self.from(position, length)?.get(..length))
    }

    /// The two bytes at `position`, read as a marker.
    #[inline]
    pub fn marker(&mut self, position: u64) -> Result<Option<u16>> {
        Ok(self
            .from(position, 2)?
            .first_chunk()
            .copied()
            .map(u16::from_be_bytes))
    }
}

/// Parts of a source, brought into memory. It keeps its buffer from one use to the next.
#[derive(Default)]
pub struct Extents {
    bytes: Vec<u8>,
    /// Each extent's offset in the source and in `bytes`, in rising order.
    starts: Vec<(u64, usize)>,
}

impl Extents {
    /// Reads the ranges with as few calls as their gaps allow, or none if the source is in memory.
    pub fn load(
        &mut self,
        source: &dyn Source,
        ranges: impl Iterator<Item = Range<u64>>,
    ) -> Result<()> {
        if source.as_bytes().is_some() {
            return Ok(());
        }
        let mut ranges: Vec<_> = ranges.collect();
        ranges.sort_unstable_by_key(|range| range.start);
        let mut spare = SPARE_BYTES;
        ranges.dedup_by(|next, merged| {
            let gap = next.start.saturating_sub(merged.end);
            spare += next.end - next.start;
            let close = gap <= spare.min(source.read_size());
            if close {
                spare -= gap;
                merged.end = merged.end.max(next.end);
            }
            close
        });
        if source.is_remote() {
            source.will_read(&ranges)?;
        }
        let total = ranges
            .iter()
            .map(|range| (range.end - range.start) as usize)
            .sum();
        grow(&mut self.bytes, total)?;
        self.starts.clear();
        let mut used = 0;
        for range in ranges {
            let length = (range.end - range.start) as usize;
            source.read_at(range.start, &mut self.bytes[used..][..length])?;
            self.starts.push((range.start, used));
            used += length;
        }
        Ok(())
    }

    /// What was last loaded from `source`.
    pub fn view<'a>(&'a self, source: &'a dyn Source) -> Loaded<'a> {
        match source.as_bytes() {
            Some(bytes) => Loaded {
                bytes,
                starts: &[(0, 0)],
            },
            None => Loaded {
                bytes: &self.bytes,
                starts: &self.starts,
            },
        }
    }
}

/// The bytes that [`Extents::load`] was asked for.
#[derive(Clone, Copy)]
pub struct Loaded<'a> {
    bytes: &'a [u8],
    starts: &'a [(u64, usize)],
}

impl<'a> Loaded<'a> {
    /// One of the ranges that were loaded.
    pub fn get(&self, range: Range<u64>) -> &'a [u8] {
        let extent = self
            .starts
            .partition_point(|&(offset, _)| offset <= range.start)
            - 1;
        let (offset, start) = self.starts[extent];
        &self.bytes[start + (range.start - offset) as usize..][..(range.end - range.start) as usize]
    }
}

/// Lengthens a vector to at least `length`. A failed allocation is an error, not an abort.
pub fn grow<T: Clone + Default>(items: &mut Vec<T>, length: usize) -> Result<()> {
    if let Some(more @ 1..) = length.checked_sub(items.len()) {
        items.try_reserve(more).map_err(|_| {
            let bytes = length.saturating_mul(size_of::<T>());
            Error::Limit(format!("the system cannot give {bytes} bytes of memory"))
        })?;
        items.resize(length, T::default());
    }
    Ok(())
}

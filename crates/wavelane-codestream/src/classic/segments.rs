//! Codeword segments as plain bit strings, with the stuffed bits taken out (T.800 C.3.4, D.6).

use std::ops::Range;

use crate::{Block, BlockStyle, Loaded, Result, Tile, grow};

/// No block can use more bytes than this: it would take more decisions than its passes have.
pub const MOST_BYTES: usize = 1 << 20;

/// Bytes of ones after each segment, which a decoder reads once the data has run out (D.4.1).
const ONES: usize = 16;

/// Encoders only estimate where an unterminated segment can be cut, and OpenJPEG's cut is a byte
/// short in about one block of 700. Decisions made with this many bits left are then in doubt: the
/// code register reaches past the end.
pub const DOUBTFUL_BITS: Range<i32> = -24..15;

/// One codeword segment.
#[derive(Clone, Debug)]
pub struct Segment {
    /// The passes that it codes.
    pub passes: Range<u32>,
    /// Whether it bypasses the arithmetic coder.
    pub raw: bool,
    /// Its place in [`Segments::bytes`], in bits.
    pub bits: Range<u32>,
    /// Whether its last passes, and so its termination, were left out.
    pub cut: bool,
    /// Whether it is known to be whole, and must end in the predictable way.
    pub predictable: bool,
}

impl Segment {
    /// Reads from here give only ones, and stay within the buffer.
    #[inline]
    pub fn limit(&self) -> u32 {
        self.bits.end + 48
    }

    /// How many bits are loaded before the first decision: the code register starts with a zero.
    #[inline]
    pub fn lead(&self) -> u32 {
        15 + u32::from(self.raw)
    }

    /// How many bits are left when the top 16 of the code register are followed by `position`.
    #[inline]
    fn spare(&self, position: u32) -> i32 {
        self.bits.end.wrapping_sub(position - self.lead()) as i32
    }

    /// Whether a wrong segmentation symbol that ends at `position` proves damage (D.5).
    #[inline]
    pub fn is_sure_at(&self, position: u32) -> bool {
        !(self.cut && DOUBTFUL_BITS.contains(&self.spare(position)))
    }

    /// Checks predictable termination (D.4.2, D.6), given the top 16 bits of the code register
    /// after the last pass and the position of the bit that follows them.
    #[inline]
    pub fn ends_well(&self, register: u16, position: u32) -> bool {
        let (register, spare) = (u32::from(register), self.spare(position));
        !self.predictable
            || match (self.raw, spare) {
                (true, 0..8) => (register ^ 0x5555) >> (16 - spare) == 0,
                // The bytes hold the interval's lower bound, cut off; a last byte of FF is left out.
                (false, -8..8) => register >> (15 - spare.rem_euclid(8)) == 0,
                _ => false,
            }
    }
}

/// The segments of a group of blocks.
#[derive(Default)]
pub struct Segments {
    /// Their bits, most significant first.
    pub bytes: Vec<u8>,
    /// In the order in which they were added.
    pub list: Vec<Segment>,
    /// The number of bits written.
    position: usize,
}

impl Segments {
    /// Forgets them, and keeps the memory.
    pub fn clear(&mut self) {
        self.list.clear();
        self.position = 0;
    }

    /// Adds a block's segments, and gives their indices.
    pub fn add(
        &mut self,
        tile: &Tile,
        style: BlockStyle,
        block: Block,
        loaded: &Loaded,
    ) -> Result<Range<usize>> {
        let passes = u32::from(block.passes);
        let all_passes = 3 * u32::from(block.planes) - 2;
        let mut allowed = MOST_BYTES.min(block.bytes as usize);
        grow(
            &mut self.bytes,
            self.position / 8 + allowed + (passes as usize + 1) * (ONES + 2),
        )?;
        let first = self.list.len();
        let mut chunks = tile.chunks(block);
        let mut pass = 0;
        while pass < passes {
            // A spare byte takes a carry out of the first, and can be read with it.
            self.position += 8;
            let (start, raw) = (self.position, style.is_raw(pass));
            let whole = style.segment_end(pass).min(all_passes);
            let end = whole.min(passes);
            self.bytes[start / 8 - 1..=start / 8].fill(0);
            let mut last = Last::Other;
            for chunk in chunks.by_ref() {
                let bytes = loaded.get(chunk.range());
                let bytes = &bytes[..bytes.len().min(allowed)];
                allowed -= bytes.len();
                last = self.unstuff(bytes, last, raw);
                if u32::from(chunk.passes) >= end {
                    break;
                }
            }
            self.list.push(Segment {
                passes: pass..end,
                raw,
                bits: start as u32..self.position as u32,
                cut: end < whole,
                predictable: style.has(BlockStyle::PREDICTABLE) && end == whole,
            });
            let byte = self.position / 8;
            self.bytes[byte] |= 0xFF >> (self.position % 8);
            self.bytes[byte + 1..byte + ONES].fill(0xFF);
            self.position = 8 * (byte + ONES);
            pass = end;
        }
        Ok(first..self.list.len())
    }

    fn unstuff(&mut self, mut bytes: &[u8], mut last: Last, raw: bool) -> Last {
        let mut writer = BitWriter::resume(&mut self.bytes, self.position);
        while let Some(&byte) = bytes.first() {
            let mut used = 1;
            match last {
                Last::Marker => break,
                Last::Ff if byte > 0x8F => last = Last::Marker,
                Last::Ff => {
                    if byte > 0x7F && !raw {
                        writer.carry();
                    }
                    writer.put(u64::from(byte) << 57, 7);
                    last = Last::Other;
                }
                Last::Other => {
                    writer.put(u64::from(byte) << 56, 8);
                    if byte == 0xFF {
                        last = Last::Ff;
                    } else {
                        used += writer.put_up_to_ff(&bytes[1..]);
                    }
                }
            }
            bytes = &bytes[used..];
        }
        self.position = writer.position;
        last
    }
}

/// What the last byte of a segment so far was.
#[derive(Clone, Copy)]
enum Last {
    Ff,
    /// The second byte of a marker, which ends the segment.
    Marker,
    Other,
}

/// Appends bits, most significant first. The bits after them in the last byte are zero.
struct BitWriter<'a> {
    bytes: &'a mut [u8],
    position: usize,
    /// The unfinished byte, at the top.
    pending: u64,
}

impl<'a> BitWriter<'a> {
    fn resume(bytes: &'a mut [u8], position: usize) -> Self {
        Self {
            pending: u64::from(bytes[position / 8]) << 56,
            bytes,
            position,
        }
    }

    /// Appends the top `count` of `bits`, at most 56. The others must be zero.
    #[inline]
    fn put(&mut self, bits: u64, count: usize) {
        let word = self.pending | bits >> (self.position % 8);
        self.bytes[self.position / 8..][..8].copy_from_slice(&word.to_be_bytes());
        self.pending = word << ((self.position % 8 + count) & !7);
        self.position += count;
    }

    /// Appends bytes seven at a time, stopping before the first FF or near the end. Gives how many.
    #[inline]
    fn put_up_to_ff(&mut self, bytes: &[u8]) -> usize {
        let mut used = 0;
        while let Some(&word) = bytes[used..].first_chunk() {
            let word = u64::from_le_bytes(word);
            let ff = crate::ff_bytes(word) & u64::MAX >> 8;
            if ff != 0 {
                let count = ff.trailing_zeros() as usize / 8;
                self.put(word.swap_bytes() & !(u64::MAX >> (8 * count)), 8 * count);
                return used + count;
            }
            self.put(word.swap_bytes() & !0xFF, 56);
            used += 7;
        }
        used
    }

    /// Adds one to the bits so far. The decoder of C.3 adds it later, to the same effect.
    fn carry(&mut self) {
        let last = self.position - 1;
        let mut addend = 0x80 >> (last % 8);
        for byte in self.bytes[..=last / 8].iter_mut().rev() {
            let overflowed;
            (*byte, overflowed) = byte.overflowing_add(addend);
            if !overflowed {
                break;
            }
            addend = 1;
        }
        self.pending = u64::from(self.bytes[self.position / 8]) << 56;
    }
}

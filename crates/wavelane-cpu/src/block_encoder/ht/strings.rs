//! The bit strings of an HT set. They are written plain, and stuffed at the end (T.814 F.4).

use fearless_simd::prelude::*;

use crate::memory::VECTOR;

/// More than any string can have: 32 bits for each of 4,096 samples.
const MOST_BYTES: usize = 1 << 15;

/// Room for a string, or for a segment.
pub type Room = [u8; MOST_BYTES + 2 * VECTOR];

pub fn bytes() -> Box<Room> {
    vec![0; size_of::<Room>()]
        .try_into()
        .expect("it has that size")
}

/// Appends bits, least significant first.
pub struct Writer<'a> {
    bytes: &'a mut Room,
    at: usize,
    /// The bits of the unfinished byte, and their number.
    pending: u64,
    held: u64,
}

/// What is left of a string after its whole bytes.
pub struct Stuffed {
    /// Where those end.
    pub end: usize,
    pub rest: u8,
    pub rest_bits: usize,
}

impl<'a> Writer<'a> {
    #[inline(always)]
    pub fn new(bytes: &'a mut Room) -> Self {
        Self {
            bytes,
            at: 0,
            pending: 0,
            held: 0,
        }
    }

    /// Appends `count` bits, at most 56. The others must be zero.
    #[inline(always)]
    pub fn put(&mut self, bits: u64, count: u64) {
        let word = self.pending | bits << self.held;
        self.bytes[self.at % MOST_BYTES..][..8].copy_from_slice(&word.to_le_bytes());
        let held = self.held + count;
        self.at += held as usize / 8;
        (self.pending, self.held) = (word >> (held & 56), held % 8);
    }

    /// Writes the MagSgn stream to the start of `out`, and gives its length.
    #[inline(always)]
    pub fn finish_with_ones(self, simd: impl Simd, out: &mut Room) -> usize {
        let stuffed = self.stuff::<false>(simd, out, 0);
        let after_ff = out[..stuffed.end].ends_with(&[0xFF]);
        out[stuffed.end] = (stuffed.rest | 0xFF << stuffed.rest_bits) & 0xFF >> u8::from(after_ff);
        let end = stuffed.end + usize::from(stuffed.rest_bits > 0);
        // A decoder supplies a last FF for itself.
        end - usize::from(out[..end].ends_with(&[0xFF]))
    }

    /// Writes the string's whole bytes from `out[start]` on, in the order in which they are read.
    ///
    /// A byte has only seven bits after FF; or, `BACKWARD`, if they are all ones and the byte
    /// before is above 8F.
    #[inline(always)]
    pub fn stuff<const BACKWARD: bool>(
        mut self,
        simd: impl Simd,
        out: &mut Room,
        start: usize,
    ) -> Stuffed {
        self.put(0, 0);
        stuff::<_, BACKWARD>(
            simd,
            self.bytes,
            8 * self.at + self.held as usize,
            out,
            start,
        )
    }
}

/// Copies a vector at a time, and starts again after each short byte.
#[inline(always)]
fn stuff<S: Simd, const BACKWARD: bool>(
    simd: S,
    string: &Room,
    bits: usize,
    out: &mut Room,
    start: usize,
) -> Stuffed {
    let lanes = S::u8s::LEN;
    let (mut position, mut end, mut after_high) = (0, start, u64::from(BACKWARD));
    loop {
        let (window, shift) = (
            &string[position / 8 % MOST_BYTES..][..=lanes],
            position as u32 % 8,
        );
        let own: S::u64s = S::u8s::from_slice(simd, &window[..lanes]).bitcast();
        let next: S::u64s = S::u8s::from_slice(simd, &window[1..]).bitcast();
        let bytes = (own >> shift | next << (8 - shift)).to_bytes();
        bytes.store_slice(&mut out[end % MOST_BYTES..][..lanes]);
        let (high, full) = match BACKWARD {
            true => (bytes.simd_gt(0x8F), (bytes | 0x80).simd_eq(0xFF)),
            false => (bytes.simd_eq(0xFF), S::mask8s::splat(simd, true)),
        };
        let high = high.to_bitmask();
        let short = (high << 1 | after_high) & full.to_bitmask();
        if short == 0 && position + 8 * lanes <= bits {
            (position, end, after_high) = (position + 8 * lanes, end + lanes, high >> (lanes - 1));
            continue;
        }
        let plain = short.trailing_zeros() as usize;
        let whole = plain.min((bits - position) / 8);
        (position, end) = (position + 8 * whole, end + whole);
        let pair = [string[position / 8], string[position / 8 + 1]];
        let rest = (u16::from_le_bytes(pair) >> shift) as u8;
        if whole < plain || position + 7 > bits {
            return Stuffed {
                end,
                rest,
                rest_bits: bits - position,
            };
        }
        out[end] = rest & 0x7F;
        (position, end, after_high) = (position + 7, end + 1, 0);
    }
}

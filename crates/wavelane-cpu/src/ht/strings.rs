//! The byte streams of HT segments as plain bit strings, with the stuffed bits taken out (T.814 7.1).

use std::ops::Range;

use fearless_simd::prelude::*;
use fearless_simd_macros::simd;
use wavelane_codestream::{Result, grow, ht::suffix_length};

use super::mel::{EVENT_BYTES, Mel};
use crate::{ahead::Stream, memory::VECTOR, vector::MOST_LANES};

/// 1,024 quads cannot use more VLC bytes than this.
const MOST_VLC_BYTES: usize = 2064;
/// The room for each block's VLC string: an odd number of cache lines, so that they spread out.
pub const VLC_SLOT: usize = 35 * 64;
/// Readable bytes after the start of any MagSgn string's last byte.
pub const MAGSGN_SLACK: usize = 272;

/// A slot for each lane, and then enough that no 16-bit offset from one needs a check.
pub type Slots = [u8; MOST_LANES * VLC_SLOT + (1 << 16) + 4];

/// The strings of a group of blocks.
pub struct Strings {
    /// Most significant bit first, so that a multiplication shifts it.
    pub vlc: Box<Slots>,
    /// MEL events, most significant bit first.
    pub events: Box<Slots>,
    /// Least significant bit first.
    pub magsgn: Vec<u8>,
    magsgn_used: usize,
}

/// Where one block's strings are.
#[derive(Clone, Default)]
pub struct CleanUp<'a> {
    pub mel: Mel<'a>,
    pub vlc_bits: usize,
    pub magsgn_bits: Range<usize>,
}

impl Strings {
    pub fn new() -> Self {
        let slots = || {
            vec![0; size_of::<Slots>()]
                .try_into()
                .expect("it has that size")
        };
        Self {
            vlc: slots(),
            events: slots(),
            magsgn: Vec::new(),
            magsgn_used: 0,
        }
    }

    pub fn clear(&mut self) {
        self.magsgn_used = 0;
    }

    /// Makes sure of the slack after the strings, even if there are none.
    pub fn pad(&mut self) -> Result<()> {
        grow(&mut self.magsgn, self.magsgn_used + MAGSGN_SLACK)
    }

    pub fn events(&mut self, slot: usize) -> &mut [u8; EVENT_BYTES] {
        &mut self.events.as_chunks_mut().0[slot]
    }

    /// Takes in a clean-up segment. Gives `None`, and uses nothing, if its lengths are impossible.
    /// `next` is the segment that it will be given after this one.
    #[inline(always)]
    pub fn add<'a, S: Simd>(
        &mut self,
        simd: S,
        slot: usize,
        segment: &'a [u8],
        next: &[u8],
    ) -> Result<Option<CleanUp<'a>>> {
        let Some(suffix) = suffix_length(segment) else {
            return Ok(None);
        };
        let second_last = segment[segment.len() - 2];
        let (prefix, suffix) = segment.split_at(segment.len() - suffix);

        let vlc = &suffix[(suffix.len() - 2).saturating_sub(MOST_VLC_BYTES)..suffix.len() - 2];
        let out = &mut self.vlc[slot * VLC_SLOT..][..VLC_SLOT];
        let start = Start {
            before: second_last | 15,
            bits: if second_last & 0x70 == 0x70 { 3 } else { 4 },
        };
        let vlc_bits = unstuff::<S, true, true>(
            simd,
            vlc,
            start,
            &next[next.len().saturating_sub(vlc.len())..],
            out,
        );

        let first = self.magsgn_used;
        grow(
            &mut self.magsgn,
            first + prefix.len() + MAGSGN_SLACK + 2 * VECTOR,
        )?;
        let out = &mut self.magsgn[first..];
        let bits = unstuff::<S, false, false>(simd, prefix, Start::FORWARD, next, out);
        // The encoder may have left out a last byte of ones.
        let ones = u16::from(out[bits / 8]) | 0xFFFF << (bits % 8);
        out[bits / 8..][..2].copy_from_slice(&ones.to_le_bytes());
        self.magsgn_used += bits / 8 + 2;
        Ok(Some(CleanUp {
            mel: Mel::new(suffix),
            vlc_bits,
            magsgn_bits: 8 * first..8 * first + bits + 8,
        }))
    }
}

/// What comes before a stream's first byte.
#[derive(Clone, Copy)]
pub struct Start {
    before: u8,
    /// How many bits of that, from bit 4 up, begin the string.
    bits: usize,
}

impl Start {
    pub const FORWARD: Self = Self { before: 0, bits: 0 };
    pub const BACKWARD: Self = Self {
        before: 0xFF,
        bits: 0,
    };
}

/// Writes a stream's bits to `out`, which needs two vectors to spare, and gives their number.
/// The bits after them mean nothing. Meanwhile it asks for the bytes that will be needed `next`.
#[inline(never)]
#[simd]
pub fn unstuff<S: Simd, const BACKWARD: bool, const MSB_FIRST: bool>(
    simd: S,
    bytes: &[u8],
    start: Start,
    next: &[u8],
    out: &mut [u8],
) -> usize {
    if bytes.len() <= 7 {
        return unstuff_few::<BACKWARD, MSB_FIRST>(bytes, start, out);
    }
    let (lanes, mut next) = (S::u8s::LEN, Stream::of(next, S::u8s::LEN));
    // The stream's last bytes, and room to load a vector at any of them.
    let (mut last, kept) = ([0; 2 * VECTOR], bytes.len().min(lanes));
    match (BACKWARD, kept == lanes) {
        (false, true) => last[..lanes].copy_from_slice(&bytes[bytes.len() - lanes..]),
        (false, false) => last[..kept].copy_from_slice(bytes),
        (true, true) => last[lanes..2 * lanes].copy_from_slice(&bytes[..lanes]),
        (true, false) => last[2 * lanes - kept..2 * lanes].copy_from_slice(bytes),
    }

    // Each vector is shifted up by the bits that the string's last byte already has, and those
    // come from the top of the byte before it. A byte with a stuffed bit is moved up to suit.
    let (mut before, mut is_short) = (start.before, start.bits == 3);
    let (mut left, mut position) = (bytes.len(), start.bits);
    loop {
        let shift = (position % 8) as u32;
        let mut previous = S::u8s::splat(simd, before << u8::from(is_short));
        let mut markers = u64::from(if BACKWARD {
            before > 0x8F
        } else {
            before == 0xFF
        });
        let count = loop {
            next.advance(simd);
            let window = match (BACKWARD, left >= lanes) {
                (false, true) => &bytes[bytes.len() - left..][..lanes],
                (false, false) => &last[kept - left..][..lanes],
                (true, true) => &bytes[left - lanes..left],
                (true, false) => &last[lanes + left - kept..][..lanes],
            };
            let current = S::u8s::from_slice(simd, window);
            let current = if BACKWARD { current.reverse() } else { current };
            let earlier = match lanes {
                16 => previous.slide::<15>(current),
                32 => previous.slide::<31>(current),
                _ => previous.slide::<63>(current),
            };
            let shifted = (current.bitcast::<S::u64s>() << shift
                | earlier.bitcast::<S::u64s>() >> (8 - shift))
                .to_bytes();
            let shifted = if MSB_FIRST {
                shifted.reverse_bits()
            } else {
                shifted
            };
            shifted.store_slice(&mut out[position / 8..][..lanes]);
            let (own, suspects) = if BACKWARD {
                (
                    current.simd_gt(0x8F).to_bitmask(),
                    (current & 0x7F).simd_eq(0x7F).to_bitmask(),
                )
            } else {
                (current.simd_eq(0xFF).to_bitmask(), u64::MAX >> (64 - lanes))
            };
            let stuffed = (own << 1 | markers) & suspects;
            if stuffed != 0 || left < lanes {
                break stuffed.trailing_zeros() as usize;
            }
            (previous, markers) = (current, own >> (lanes - 1));
            left -= lanes;
            position += 8 * lanes;
        };
        if count >= left {
            return position + 8 * left;
        }
        left -= count + 1;
        position += 8 * count + 7;
        (before, is_short) = (
            bytes[if BACKWARD {
                left
            } else {
                bytes.len() - left - 1
            }],
            true,
        );
    }
}

/// [`unstuff`] for a string that fits in 64 bits, which small blocks mostly have.
#[inline(always)]
fn unstuff_few<const BACKWARD: bool, const MSB_FIRST: bool>(
    bytes: &[u8],
    start: Start,
    out: &mut [u8],
) -> usize {
    let (mut before, mut position) = (start.before, start.bits);
    let mut bits = u64::from(before >> 4);
    for index in 0..bytes.len() {
        let byte = bytes[if BACKWARD {
            bytes.len() - 1 - index
        } else {
            index
        }];
        bits = bits & ((1 << position) - 1) | u64::from(byte) << position;
        let stuffed = if BACKWARD {
            before > 0x8F && byte & 0x7F == 0x7F
        } else {
            before == 0xFF
        };
        (before, position) = (byte, position + 8 - usize::from(stuffed));
    }
    let word = if MSB_FIRST {
        bits.reverse_bits().to_be_bytes()
    } else {
        bits.to_le_bytes()
    };
    out[..8].copy_from_slice(&word);
    position
}

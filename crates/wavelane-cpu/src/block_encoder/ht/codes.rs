//! The MEL and VLC streams, which make up the suffix of a clean-up segment (T.814 F.3, F.4).

use fearless_simd::Simd;
use wavelane_codestream::ht::tables::MEL_EXPONENTS;

use super::{
    strings::{Room, Writer},
    tables::*,
};

/// The adaptive run-length coder.
pub struct Mel<'a> {
    /// Its bytes, which are stuffed as they are made.
    bytes: &'a mut Vec<u8>,
    /// The low `held` bits are not yet in a byte.
    pending: u64,
    held: u32,
    state: usize,
    /// Events of zero that have no codeword yet.
    pub run: u32,
}

impl<'a> Mel<'a> {
    #[inline(always)]
    pub fn new(bytes: &'a mut Vec<u8>) -> Self {
        bytes.clear();
        Self {
            bytes,
            pending: 0,
            held: 0,
            state: 0,
            run: 0,
        }
    }

    #[inline(always)]
    pub fn event(&mut self, one: bool) {
        if one {
            self.code_whole_runs();
            self.put(self.run, MEL_EXPONENTS[self.state] + 1);
            (self.run, self.state) = (0, self.state.saturating_sub(1));
        } else {
            self.run += 1;
        }
    }

    #[inline(always)]
    fn code_whole_runs(&mut self) {
        while let Some(rest) = self.run.checked_sub(1 << MEL_EXPONENTS[self.state]) {
            self.put(1, 1);
            (self.run, self.state) = (rest, (self.state + 1).min(MEL_EXPONENTS.len() - 1));
        }
    }

    #[inline(always)]
    fn put(&mut self, bits: u32, count: u32) {
        self.pending = self.pending << count | u64::from(bits);
        self.held += count;
        if self.held > 56 {
            (self.held, _) = make_bytes(self.bytes, self.pending, self.held);
        }
    }

    /// Gives the whole bytes, the unfinished one, and a mask of the bits that count in that.
    #[inline(always)]
    fn finish(mut self) -> (&'a [u8], u8, u8) {
        self.code_whole_runs();
        if self.run > 0 {
            self.put(1, 1);
        }
        let (held, room) = make_bytes(self.bytes, self.pending, self.held);
        let last = (self.pending & ((1 << held) - 1)) << (room - held);
        (self.bytes, last as u8, (0xFF_u32 << (room - held)) as u8)
    }
}

/// Moves bits to whole bytes. Gives how many are left, and how many the next byte takes.
fn make_bytes(bytes: &mut Vec<u8>, pending: u64, mut held: u32) -> (u32, u32) {
    loop {
        let room = 8 - u32::from(bytes.last() == Some(&0xFF));
        if held < room {
            return (held, room);
        }
        held -= room;
        bytes.push((pending >> held) as u8 & 0xFF >> (8 - room));
    }
}

pub struct Codes<'a> {
    pub mel: Mel<'a>,
    pub vlc: Writer<'a>,
}

impl<'a> Codes<'a> {
    #[inline(always)]
    pub fn new(mel: &'a mut Vec<u8>, vlc: &'a mut Room) -> Self {
        let mut vlc = Writer::new(vlc);
        // The place of the low bits of Scup.
        vlc.put(15, 4);
        Self {
            mel: Mel::new(mel),
            vlc,
        }
    }

    /// Codes a pair of quads, or a last one alone, given their indices and residuals (7.3.6).
    #[inline(always)]
    pub fn pair(&mut self, codewords: &Codewords, indices: &[u16], mut u: [u8; 2]) {
        let (mut bits, mut count) = (0, 0);
        let mut put = |value: u8, length: u8| {
            bits |= u64::from(value) << count;
            count += u64::from(length);
        };
        for &index in indices {
            if index >> CONTEXT_SHIFT & 7 == 0 {
                self.mel.event(index & 15 != 0);
            }
            let entry = codewords[usize::from(index)];
            put(entry as u8, (entry >> LENGTH_SHIFT) as u8 & 7);
        }
        let both = indices[0] & FIRST_ROW != 0 && u[0].min(u[1]) > 0;
        let large = both && u[0].min(u[1]) > 2;
        if both {
            self.mel.event(large);
        }
        if large {
            u = [u[0] - 2, u[1] - 2];
        }
        let class = u.map(|u| usize::from(u.min(LAST_CLASS)));
        put(PREFIX[class[0]], PREFIX_LENGTH[class[0]]);
        if both && !large && u[0] > 2 {
            put(u[1] - 1, 1);
        } else {
            put(PREFIX[class[1]], PREFIX_LENGTH[class[1]]);
        }
        for (u, class) in u.into_iter().zip(class) {
            put(u - SUFFIX_BASE[class], SUFFIX_LENGTH[class]);
        }
        self.vlc.put(bits, count);
    }

    /// Writes the suffix from `out[start]` on, and gives where it ends.
    #[inline(always)]
    pub fn finish(self, simd: impl Simd, out: &mut Room, start: usize) -> usize {
        let (mel, mel_last, mel_mask) = self.mel.finish();
        let middle = start + mel.len();
        out[start..middle].copy_from_slice(mel);
        let vlc = self.vlc.stuff::<true>(simd, out, middle);
        let (vlc_mask, shared) = ((1 << vlc.rest_bits) - 1, mel_last | vlc.rest);
        // The streams' unfinished bytes become one if they agree, unless it would hold Scup.
        let agree = (shared ^ mel_last) & mel_mask | (shared ^ vlc.rest) & vlc_mask == 0;
        let can_share = mel_mask == 0 || agree && shared != 0xFF && vlc.end > middle;
        out[vlc.end..][..2].copy_from_slice(&[if can_share { shared } else { vlc.rest }, mel_last]);
        let end = vlc.end + usize::from(mel_mask | vlc_mask != 0) + usize::from(!can_share);
        out[middle..end].reverse();
        let suffix = end + 1 - start;
        out[end - 1] = out[end - 1] & 0xF0 | suffix as u8 & 15;
        out[end] = (suffix >> 4) as u8;
        end + 1
    }
}

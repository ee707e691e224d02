//! The MEL and VLC streams (7.3.3 to 7.3.6), which are serial: each thread takes a block.

use cubecl::prelude::*;
use wavelane_codestream::ht::tables::{
    LENGTH, MEL_EXPONENTS, NEIGHBOURS_SHIFT, STATE_SHIFT, U_OFFSET,
};

use super::is_stuffed_backwards;
use crate::kernels::buffers::{get, set};
use crate::{
    kernels::{coefficients::block_at, lanes::load_tables},
    records::{HtHeader, LANES, status},
    tables::{CODEWORDS, END, PREFIXES},
};

/// After the tables, each lane has a bit for each sample of the row above: whether it is significant.
const ABOVE: u32 = END - CODEWORDS;
const SHARED_WORDS: usize = (ABOVE + (1024 / 32 + 1) * LANES) as usize;

/// [`MEL_EXPONENTS`] as nibbles.
const EXPONENTS: u64 = {
    let (mut nibbles, mut state) = (0, 0);
    while state < MEL_EXPONENTS.len() {
        nibbles |= (MEL_EXPONENTS[state] as u64) << (4 * state);
        state += 1;
    }
    nibbles
};

/// The VLC stream, which is read backwards.
#[derive(CubeType)]
struct Vlc {
    /// The next bit is the lowest.
    bits: u64,
    held: u32,
    /// The next word, loaded early, and its place.
    word: u32,
    at: u32,
    before: u32,
    /// Negative once bytes from outside the stream have been loaded.
    bytes_left: i32,
}

#[cube]
impl Vlc {
    fn new(input: &[u32], header: &HtHeader) -> Vlc {
        let first = get(input, header.suffix_end) & 255 | 15;
        let held = select(first & 0x70 == 0x70, 3u32, 4u32);
        Vlc {
            bits: (first >> 4 & ((1 << held) - 1)) as u64,
            held,
            word: get(input, header.suffix_end - 1),
            at: header.suffix_end - 1,
            before: first,
            bytes_left: header.suffix_bytes as i32 - 2,
        }
    }

    /// Loads enough for a pair of quads.
    fn refill(&mut self, input: &[u32]) {
        while self.held < 30 {
            let mut bits = 0u32;
            let mut count = 0u32;
            #[unroll]
            for index in 0u32..4u32 {
                let byte = self.word >> (24 - 8 * index) & 255;
                let stuffed =
                    is_stuffed_backwards(self.before, byte) && self.bytes_left > index as i32;
                bits |= select(stuffed, 0x7F, byte) << count;
                count += select(stuffed, 7u32, 8u32);
                self.before = byte;
            }
            self.bits |= (bits as u64) << self.held as u64;
            self.held += count;
            self.bytes_left -= 4;
            self.at -= 1;
            self.word = get(input, self.at);
        }
    }
}

/// The MEL stream and its decoder.
#[derive(CubeType)]
struct Mel {
    /// The next bit is the highest.
    bits: u32,
    held: u32,
    /// The word with the next byte, that byte's place, and the place of the segment's last.
    word: u32,
    at: u32,
    last: u32,
    after_ff: bool,
    state: u32,
    /// Twice the zeros that are left of a run, plus one if a 1 follows them.
    run: u32,
}

#[cube]
impl Mel {
    fn new(input: &[u32], header: &HtHeader) -> Mel {
        let last = 4 * header.suffix_end + 1;
        let at = last + 1 - header.suffix_bytes;
        Mel {
            bits: 0,
            held: 0,
            word: get(input, at / 4),
            at,
            last,
            after_ff: false,
            state: 0,
            run: 0,
        }
    }

    /// Loads enough for three events.
    fn refill(&mut self, input: &[u32]) {
        while self.held < 18 {
            // The segment's last 12 bits give the suffix's length, and count as ones here.
            let ones = 255u32 >> (4 * (self.last - self.at).min(2));
            let byte = self.word >> (8 * (self.at % 4)) & 255 | ones;
            let count = select(self.after_ff, 7u32, 8u32);
            self.bits |= byte << (32 - count) >> self.held;
            self.held += count;
            self.after_ff = byte == 255;
            self.at = self.last.min(self.at + 1);
            self.word = get(input, self.at / 4);
        }
    }

    fn event(&mut self) -> bool {
        if self.run == 0 {
            let exponent = (EXPONENTS.runtime() >> (4 * self.state) as u64) as u32 & 15;
            let full = self.bits >> 31 != 0;
            let length = select(full, 1, 1 + exponent);
            self.run = select(full, 2 << exponent, 2 * (self.bits >> (31 - exponent)) + 1);
            self.state = select(full, self.state.min(11) + 1, self.state.max(1) - 1);
            self.bits <<= length;
            self.held -= length;
        }
        let event = self.run == 1;
        self.run = self.run.max(2) - 2;
        event
    }
}

/// Decodes a quad's codeword from the low bits of `window`, and drops those.
#[cube]
fn quad(
    shared: &[u32],
    mel: &mut Mel,
    window: &mut u32,
    used: &mut u32,
    table: u32,
    context: u32,
) -> u32 {
    let mut entry = shared[(table + 128 * context + (*window & 127)) as usize];
    if context == 0 {
        entry = select(mel.event(), entry, 0);
    }
    take(window, used, entry & LENGTH as u32);
    entry
}

#[cube]
fn take(window: &mut u32, used: &mut u32, count: u32) -> u32 {
    let bits = *window & ((1 << count) - 1);
    *window >>= count;
    *used += count;
    bits
}

/// The entry of [`PREFIXES`] for a quad, or 0 if it has no residual.
#[cube]
fn prefix(shared: &[u32], window: u32, quad: u32) -> u32 {
    select(
        quad & U_OFFSET as u32 != 0,
        shared[(PREFIXES - CODEWORDS + (window & 7)) as usize],
        0,
    )
}

/// Writes, for each quad, a byte with the state of its samples and a byte with its u.
#[cube]
pub fn decode(input: &[u32], work: &mut [u32], table: u32, count: u32) {
    let mut shared = Shared::<[u32]>::new_slice(SHARED_WORDS);
    load_tables(input, &mut shared, CODEWORDS, END);
    // With few blocks, few lanes of each workgroup are used: they then wait less for each other.
    let lanes = (count + CUBE_COUNT as u32 - 1) / CUBE_COUNT as u32;
    let task = CUBE_POS as u32 * lanes + UNIT_POS;
    if UNIT_POS < lanes && task < count {
        let number = get(input, table + task);
        let block = block_at(input, number);
        let header = HtHeader::read(input, block.data);
        let mut vlc = Vlc::new(input, &header);
        let mut mel = Mel::new(input, &header);
        let (quads, spans) = ((block.width + 1) / 2, (block.width + 31) / 32);
        for span in 0..spans + 1 {
            shared[(ABOVE + span * LANES + UNIT_POS) as usize] = 0;
        }
        let mut result = block.scratch + 1;
        for row in 0..(block.height + 1) / 2 {
            let codewords = select(row == 0, 0u32, 8 * 128);
            let from_west = select(row == 0, 7u32, 2u32);
            let mut west = 0u32;
            let mut corner = 0u32;
            for span in 0..spans {
                let slot = (ABOVE + span * LANES + UNIT_POS) as usize;
                let own = shared[slot];
                // From the sample above and to the left of the next quad.
                let mut above = (shared[slot + LANES as usize] as u64) << 33
                    | (own as u64) << 1
                    | corner as u64;
                corner = own >> 31;
                let mut below = 0u32;
                let left = quads - 16 * span;
                for pair in 0..((left + 1) / 2).min(8) {
                    vlc.refill(input);
                    mel.refill(input);
                    let mut window = vlc.bits as u32;
                    let mut used = 0u32;
                    let near = above as u32 | above as u32 >> 1;
                    above >>= 4;
                    let context = near & 5 | west >> NEIGHBOURS_SHIFT & from_west;
                    let first = quad(
                        &shared,
                        &mut mel,
                        &mut window,
                        &mut used,
                        codewords,
                        context,
                    );
                    west = 0;
                    if 2 * pair + 1 < left {
                        let context = near >> 2 & 5 | first >> NEIGHBOURS_SHIFT & from_west;
                        west = quad(
                            &shared,
                            &mut mel,
                            &mut window,
                            &mut used,
                            codewords,
                            context,
                        );
                    }

                    let first_prefix = prefix(&shared, window, first);
                    take(&mut window, &mut used, first_prefix & 255);
                    let mut second_prefix = prefix(&shared, window, west);
                    let mut extra = 0u32;
                    // In the first row, a pair with two residuals has an event of its own.
                    if row == 0 && first & west & U_OFFSET as u32 != 0 {
                        if mel.event() {
                            extra = 0x0200_0200;
                        } else if first_prefix & 255 == 3 {
                            second_prefix = 0x101 + ((window & 1) << 8);
                        }
                    }
                    take(&mut window, &mut used, second_prefix & 255);
                    let first_u = (first_prefix >> 8 & 255)
                        + take(&mut window, &mut used, first_prefix >> 16);
                    let second_u = (second_prefix >> 8 & 255)
                        + take(&mut window, &mut used, second_prefix >> 16);
                    vlc.bits >>= used as u64;
                    vlc.held -= used;

                    let states = first >> STATE_SHIFT | west >> STATE_SHIFT << 16;
                    set(
                        work,
                        result,
                        states + (first_u << 8) + (second_u << 24) + extra,
                    );
                    result += 1;
                    let rho = states | states >> 4;
                    let lower = rho >> 1 & 0x1_0001 | rho >> 2 & 0x2_0002;
                    below |= ((lower | lower >> 14) & 15) << (4 * pair);
                }
                shared[slot] = below;
            }
        }
        set(
            work,
            number,
            select(
                vlc.held as i32 + 8 * vlc.bytes_left < 0,
                status::TOO_SHORT,
                0,
            ),
        );
    }
}

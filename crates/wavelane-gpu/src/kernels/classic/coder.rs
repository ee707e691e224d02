//! The arithmetic decoder (T.800 C.3), on bits that the host has unstuffed.

use cubecl::prelude::*;
use wavelane_codestream::classic::{
    segments::DOUBTFUL_BITS,
    tables::{RUN, UNIFORM},
};

use super::{Mode, OWN};
use crate::kernels::buffers::get;
use crate::{
    kernels::lanes::shuffle,
    records::{LANES, Segment, words},
    tables::{INITIAL, STATES},
};

const SEGMENT_WORDS: u32 = words::<Segment>();

/// A and C are at the top of their words. Below C's top 16 bits are spare bits and then a single 1,
/// so more are needed just when its low half is zero.
#[derive(CubeType)]
pub struct Coder {
    a: u32,
    c: u32,
    /// The word with the next 16 bits, loaded early, and how many times 16 were taken before.
    word: u32,
    taken: u32,
    first_word: u32,
    last_word: u32,
    /// In a team: the state of the context that has this lane's number.
    state: u32,
}

#[cube]
impl Coder {
    pub fn new() -> Coder {
        Coder {
            a: 0,
            c: 0,
            word: 0,
            taken: 0,
            first_word: 0,
            last_word: 0,
            state: 0,
        }
    }

    /// Starts on the segment whose record is at `at`, and gives the place of the next.
    pub fn start(&mut self, input: &[u32], at: u32, segment: &Segment) -> u32 {
        self.first_word = at + SEGMENT_WORDS;
        self.last_word = self.first_word + (segment.bits + 31) / 32;
        self.word = get(input, self.first_word);
        self.taken = 1;
        self.a = 1u32 << 31;
        self.c = (self.word >> 16 << 1 | 1) << (14 + segment.raw);
        self.last_word + 1
    }

    /// Puts every context in its first state.
    pub fn reset(&mut self, shared: &mut [u32], #[comptime] mode: Mode) {
        if mode.team {
            self.state = shared[(INITIAL + UNIT_POS) as usize];
        } else {
            for context in 0..comptime!(UNIFORM as u32 + 1) {
                shared[slot(context)] = shared[(INITIAL + context) as usize];
            }
        }
    }

    /// Zero if a refill is due.
    pub fn spare(&self) -> u32 {
        self.c & 0xFFFF
    }

    pub fn refill(&mut self, input: &[u32]) {
        // It runs at most once, but an `if` would become predicated instructions in every step.
        while self.spare() == 0 {
            let bits = select(self.taken % 2 == 0, self.word >> 16, self.word & 0xFFFF);
            self.c += (2 * bits + 1 - 0x1_0000) * ((self.c & (0 - self.c)) >> 16);
            self.taken += 1;
            self.word = get(
                input,
                (self.first_word + self.taken / 2).min(self.last_word),
            );
        }
    }

    /// Decodes a decision. `refill` must come before the next.
    ///
    /// In a team every lane takes the step with its own context, and the right one's result is kept.
    pub fn step(&mut self, shared: &mut [u32], context: u32, #[comptime] mode: Mode) -> u32 {
        if mode.raw {
            let bit = self.c >> 31;
            self.c <<= 1;
            bit
        } else {
            let state = if mode.team {
                self.state
            } else {
                shared[slot(context)]
            };
            let qe = state & 0xFFFF_0000;
            let rest = self.a - qe;
            let lower = self.c < qe;
            let a = select(lower, qe, rest);
            let c = select(lower, self.c, self.c - qe);
            let outcome = select(
                u32::cast_from(lower) != u32::cast_from(rest < qe),
                state >> 8,
                state,
            );
            let next = (STATES + (outcome >> 1 & 127)) as usize;
            let shift = a.leading_zeros();
            if mode.team {
                self.a = shuffle(a << shift, context, mode.native);
                self.c = shuffle(c << shift, context, mode.native);
                if context == UNIT_POS && a < 1u32 << 31 {
                    self.state = shared[next];
                }
                shuffle(outcome & 1, context, mode.native)
            } else {
                self.a = a << shift;
                self.c = c << shift;
                if shift != 0 {
                    shared[slot(context)] = shared[next];
                }
                outcome & 1
            }
        }
    }

    pub fn decode(
        &mut self,
        input: &[u32],
        shared: &mut [u32],
        context: u32,
        #[comptime] mode: Mode,
    ) -> u32 {
        let decision = self.step(shared, context, mode);
        self.refill(input);
        decision
    }

    /// Decodes a number of `count` bits in the uniform context.
    pub fn number(
        &mut self,
        input: &[u32],
        shared: &mut [u32],
        count: u32,
        #[comptime] mode: Mode,
    ) -> u32 {
        let mut number = 0u32;
        for _ in 0..count {
            number = 2 * number + self.decode(input, shared, UNIFORM as u32, mode);
        }
        number
    }

    /// Takes eight empty runs at once if none of them would renormalise, and says whether it did.
    pub fn skip_runs(&mut self, shared: &[u32], #[comptime] mode: Mode) -> bool {
        let state = if mode.team {
            shuffle(self.state, RUN as u32, mode.native)
        } else {
            shared[slot(RUN as u32)]
        };
        let eight = (state & 0xFFFF_0000) << 3;
        let skips = state & 0xF000_0001 == 0 && self.c.min(self.a - (1u32 << 31)) >= eight;
        if skips {
            self.a -= eight;
            self.c -= eight;
        }
        skips
    }

    /// How many of the segment's bits are not used yet, in two's complement.
    fn bits_left(&self, segment: &Segment) -> u32 {
        let position = 16 * self.taken - (15 - self.c.trailing_zeros());
        segment.bits - (position - (15 + segment.raw))
    }

    /// Whether a wrong segmentation symbol that ends here proves damage (D.5).
    pub fn is_sure(&self, segment: &Segment) -> bool {
        let from_start = self.bits_left(segment) - comptime!(DOUBTFUL_BITS.start as u32);
        segment.cut == 0 || from_start >= comptime!(DOUBTFUL_BITS.len() as u32)
    }

    /// Checks predictable termination (D.4.2, D.6) after a segment's last pass.
    pub fn ends_well(&self, segment: &Segment) -> bool {
        let register = self.c >> 16;
        let spare = self.bits_left(segment);
        let raw = spare < 8 && (register ^ 0x5555) >> (16 - spare % 8) == 0;
        let coded = spare + 8 < 16 && register >> (15 - spare % 8) == 0;
        select(segment.raw != 0, raw, coded)
    }
}

/// Where a lane that has a block of its own keeps a context's state.
#[cube]
fn slot(context: u32) -> usize {
    (OWN + context * LANES + UNIT_POS) as usize
}

//! What context modelling gives the arithmetic coder: one byte for each decision.
//!
//! Bit 6 is the decision. The low four bits name the context, within a second set if bit 7 is set.

use wavelane_codestream::classic::tables::{self, Pass, SEGMENTATION_SYMBOL};

pub const ONE: u8 = 0x40;

pub const RUN: u8 = 0;
/// The first of nine.
pub const ZERO: u8 = 1;
/// The first of five.
pub const SIGN: u8 = 10;
pub const LATER_REFINEMENT: u8 = 15;
/// The next is for a sample that has significant neighbours.
pub const FIRST_REFINEMENT: u8 = 0x80;
pub const UNIFORM: u8 = 0x82;
/// Leaves the coder as it is.
pub const IDLE: u8 = 0x83;

/// Each pass is padded with [`IDLE`] to a whole number of these.
pub type Group = [u8; GROUP];
pub const GROUP: usize = 16;

/// The contexts that adapt. [`UNIFORM`] and [`IDLE`] follow them.
pub const ADAPTIVE: usize = 18;

/// A symbol's place among the contexts.
#[inline(always)]
pub const fn context(symbol: u8) -> usize {
    (symbol & 15 | symbol >> 7 << 4) as usize
}

/// The state in which the context at some place starts.
pub const fn initial_state(place: usize) -> usize {
    tables::initial_state(match place as u8 {
        RUN => tables::RUN,
        ZERO => 0,
        _ if place == context(UNIFORM) => tables::UNIFORM,
        _ => tables::SIGN,
    })
}

/// The symbols that end a bit-plane, if the block's style asks for them.
pub fn segmentation() -> [u8; 4] {
    SEGMENTATION_SYMBOL.map(|bit| UNIFORM | (u8::from(bit) * ONE))
}

/// A block's symbols, pass after pass.
#[derive(Default)]
pub struct Symbols {
    /// Only the part that `passes` covers has a meaning.
    pub bytes: Vec<u8>,
    pub passes: Vec<Modelled>,
}

#[derive(Clone, Copy)]
pub struct Modelled {
    pub start: usize,
    /// Where its padding starts.
    pub end: usize,
    /// With `w` for the eight bits of a magnitude from the pass's plane down: the sum of `w - 96`
    /// over the samples that become significant, or of `|w - 128|` over those that are refined.
    pub sum: u32,
}

impl Modelled {
    /// The group after its last.
    pub fn end_group(self) -> usize {
        self.end.div_ceil(GROUP)
    }

    /// The fall in squared error, in squared units of its plane, if the decoder takes the middle
    /// of each interval. After an `exact` plane no interval is left.
    pub fn gain(self, kind: Pass, exact: bool) -> f32 {
        let sum = self.sum as f32 / 128.0;
        match (kind, exact) {
            (Pass::Refinement, true) => sum,
            (Pass::Refinement, false) => sum - (self.end - self.start) as f32 / 4.0,
            (_, true) => 4.0 * sum,
            (_, false) => 3.0 * sum,
        }
    }
}

impl Symbols {
    /// Room for the next pass, of at most `count` symbols.
    #[inline(always)]
    pub fn room(&mut self, count: usize) -> &mut [u8] {
        let start = self.next_start();
        if self.bytes.len() < start + count + GROUP {
            self.bytes.resize(start + count + GROUP, 0);
        }
        &mut self.bytes[start..start + count]
    }

    /// Ends the pass whose `count` symbols were put in [`Symbols::room`].
    #[inline(always)]
    pub fn end_pass(&mut self, count: usize, sum: u32) {
        let start = self.next_start();
        let end = start + count;
        self.bytes[end..end + GROUP].fill(IDLE);
        self.passes.push(Modelled { start, end, sum });
    }

    #[inline(always)]
    fn next_start(&self) -> usize {
        self.passes
            .last()
            .map_or(0, |pass| pass.end_group() * GROUP)
    }
}

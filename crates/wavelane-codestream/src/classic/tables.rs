//! The MQ coder's states (T.800 Annex C) and the rules for contexts (Annex D).

#![allow(missing_docs, reason = "the names are the standard's")]

/// A row of Table C.2.
#[derive(Clone, Copy)]
pub struct State {
    pub qe: u16,
    pub next_mps: u8,
    pub next_lps: u8,
    pub switch: bool,
}

const fn state(qe: u16, next_mps: u8, next_lps: u8, switch: u8) -> State {
    State {
        qe,
        next_mps,
        next_lps,
        switch: switch != 0,
    }
}

#[rustfmt::skip]
pub const STATES: [State; 47] = [
    state(0x5601,  1,  1, 1), state(0x3401,  2,  6, 0), state(0x1801,  3,  9, 0),
    state(0x0AC1,  4, 12, 0), state(0x0521,  5, 29, 0), state(0x0221, 38, 33, 0),
    state(0x5601,  7,  6, 1), state(0x5401,  8, 14, 0), state(0x4801,  9, 14, 0),
    state(0x3801, 10, 14, 0), state(0x3001, 11, 17, 0), state(0x2401, 12, 18, 0),
    state(0x1C01, 13, 20, 0), state(0x1601, 29, 21, 0), state(0x5601, 15, 14, 1),
    state(0x5401, 16, 14, 0), state(0x5101, 17, 15, 0), state(0x4801, 18, 16, 0),
    state(0x3801, 19, 17, 0), state(0x3401, 20, 18, 0), state(0x3001, 21, 19, 0),
    state(0x2801, 22, 19, 0), state(0x2401, 23, 20, 0), state(0x2201, 24, 21, 0),
    state(0x1C01, 25, 22, 0), state(0x1801, 26, 23, 0), state(0x1601, 27, 24, 0),
    state(0x1401, 28, 25, 0), state(0x1201, 29, 26, 0), state(0x1101, 30, 27, 0),
    state(0x0AC1, 31, 28, 0), state(0x09C1, 32, 29, 0), state(0x08A1, 33, 30, 0),
    state(0x0521, 34, 31, 0), state(0x0441, 35, 32, 0), state(0x02A1, 36, 33, 0),
    state(0x0221, 37, 34, 0), state(0x0141, 38, 35, 0), state(0x0111, 39, 36, 0),
    state(0x0085, 40, 37, 0), state(0x0049, 41, 38, 0), state(0x0025, 42, 39, 0),
    state(0x0015, 43, 40, 0), state(0x0009, 44, 41, 0), state(0x0005, 45, 42, 0),
    state(0x0001, 45, 43, 0), state(0x5601, 46, 46, 0),
];

/// The first context of each kind. Zero coding has the nine from 0.
pub const RUN: usize = 9;
pub const SIGN: usize = 10;
pub const REFINEMENT: usize = 15;
pub const UNIFORM: usize = 18;

/// The state in which a context starts (Table D.7).
pub const fn initial_state(context: usize) -> usize {
    match context {
        0 => 4,
        RUN => 3,
        UNIFORM => 46,
        _ => 0,
    }
}

/// The symbol that ends each bit-plane, most significant bit first (D.5).
pub const SEGMENTATION_SYMBOL: [bool; 4] = [true, false, true, false];

/// The zero-coding context for counts of significant neighbours (Table D.1).
///
/// `orientation` is 0 to 3 for LL, HL, LH and HH.
pub const fn zero_context(
    orientation: usize,
    horizontal: u32,
    vertical: u32,
    diagonal: u32,
) -> usize {
    if orientation == 3 {
        return match (diagonal, horizontal + vertical) {
            (0, 0) => 0,
            (0, 1) => 1,
            (0, _) => 2,
            (1, 0) => 3,
            (1, 1) => 4,
            (1, _) => 5,
            (2, 0) => 6,
            (2, _) => 7,
            _ => 8,
        };
    }
    let (along, across) = if orientation == 1 {
        (vertical, horizontal)
    } else {
        (horizontal, vertical)
    };
    match (along, across, diagonal) {
        (0, 0, 0) => 0,
        (0, 0, 1) => 1,
        (0, 0, _) => 2,
        (0, 1, _) => 3,
        (0, _, _) => 4,
        (1, 0, 0) => 5,
        (1, 0, _) => 6,
        (1, _, _) => 7,
        _ => 8,
    }
}

/// The sign context, from 0, and whether the decision is inverted (Tables D.2 and D.3).
///
/// The arguments are the sums of the two neighbours' signs.
pub const fn sign_context(horizontal: i32, vertical: i32) -> (usize, bool) {
    let sum = 3 * horizontal.signum() + vertical.signum();
    (sum.unsigned_abs() as usize, sum < 0)
}

/// The three kinds of coding pass. A block's first pass is a clean-up pass.
#[derive(Clone, Copy, PartialEq)]
pub enum Pass {
    CleanUp,
    Significance,
    Refinement,
}

impl Pass {
    #[inline]
    pub fn at(index: u32) -> Self {
        [Self::CleanUp, Self::Significance, Self::Refinement][index as usize % 3]
    }
}

/// The number of bit-planes that the first `passes` passes touch.
#[inline]
pub fn planes_in(passes: u32) -> u32 {
    (passes + 1) / 3 + u32::from(passes > 0)
}

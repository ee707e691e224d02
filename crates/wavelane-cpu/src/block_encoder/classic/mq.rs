//! The arithmetic encoder (T.800 C.2), with scalar instructions.

use std::{hint::select_unpredictable, iter::once};

use wavelane_codestream::classic::tables::STATES;

use super::{
    string::BitString,
    symbols::{ADAPTIVE, Group, ONE, context, initial_state},
};

/// A context is a byte: a label for its state, and the MPS in the bit of a symbol's decision.
///
/// States 14 to 45 come first, so that the low byte of Qe is 1 below label 16 and an MPS adds 1
/// below label 32. Label 0 has a Qe of zero, and so codes nothing.
const fn label(state: usize) -> u8 {
    match state {
        0..14 => state as u8 + 33,
        14..46 => state as u8 - 13,
        _ => 47,
    }
}

/// What a context's byte stands for.
#[derive(Clone, Copy)]
pub struct Transition {
    pub qe: u16,
    /// The byte after an MPS that renormalises, and after an LPS.
    pub next: [u8; 2],
}

pub static TRANSITIONS: [Transition; 256] = {
    let mut table = [Transition {
        qe: 0,
        next: [0; 2],
    }; 256];
    let mut index = 0;
    while index < 2 * STATES.len() {
        let (state, mps) = (STATES[index / 2], index as u8 % 2 * ONE);
        table[(label(index / 2) | mps) as usize] = Transition {
            qe: state.qe,
            next: [
                label(state.next_mps as usize) | mps,
                label(state.next_lps as usize) | mps ^ (state.switch as u8 * ONE),
            ],
        };
        index += 1;
    }
    table
};

pub const INITIAL_CONTEXTS: [u8; 32] = table!(32, 0, |place| if place <= ADAPTIVE {
    label(initial_state(place))
} else {
    0
});

/// The coder between two runs of symbols. All of C but its low 16 bits is in the string.
#[derive(Clone, Copy)]
pub struct Registers {
    pub a: u16,
    pub c: u16,
    pub contexts: [u8; 32],
}

impl Default for Registers {
    fn default() -> Self {
        Self {
            a: 0x8000,
            c: 0,
            contexts: INITIAL_CONTEXTS,
        }
    }
}

impl Registers {
    pub fn encode(&mut self, groups: &[Group], string: &mut BitString) {
        let (mut a, mut c, mut shift) = (u32::from(self.a), u64::from(self.c), 0);
        for &symbol in groups.as_flattened() {
            let byte = &mut self.contexts[context(symbol)];
            let transition = TRANSITIONS[usize::from(*byte)];
            let (qe, lps) = (u32::from(transition.qe), (symbol ^ *byte) & ONE != 0);
            // The LPS has the lower sub-interval, unless that is the larger.
            let lower = lps == (a >= 2 * qe);
            a = select_unpredictable(lower, qe, a - qe);
            c += u64::from(select_unpredictable(lower, 0, qe));
            *byte = select_unpredictable(a < 0x8000, transition.next[usize::from(lps)], *byte);
            let count = (a | 1).leading_zeros() - 16;
            (a, c, shift) = (a << count, c << count, shift + count as usize);
            if shift >= 32 {
                string.extend(once((c >> 16, shift)));
                (c, shift) = (c & 0xFFFF, 0);
            }
        }
        string.extend(once((c >> 16, shift)));
        (self.a, self.c) = (a as u16, c as u16);
    }
}

//! The constant tables at the start of `input`.

use std::sync::LazyLock;

use wavelane_codestream::{
    classic::tables::{self as classic, initial_state, sign_context, zero_context},
    ht::tables::{
        CONTEXT_SHIFT, EVENT, PREFIX_LENGTH, PREFIX_VALUE, SUFFIX_LENGTH, U_OFFSET, entries,
    },
};

/// For twice an MQ state plus the MPS: Qe, then a byte for an LPS and a byte for an MPS. Each has
/// the next index above the decision.
pub const STATES: u32 = 0;
/// The word of `STATES` that each context starts with.
pub const INITIAL: u32 = STATES + 96;
/// Nibbles: twice the sign context, plus one to invert the decision. The index is a window of the
/// four nearest neighbours: a negative one has its own bit, a positive one the bit below.
pub const SIGN_CONTEXTS: u32 = INITIAL + 32;
/// For each orientation, 128 words of nibbles: nibble `w & 7` of word `w >> 4` for a window `w`.
pub const ZERO_CONTEXTS: u32 = SIGN_CONTEXTS + 96;
/// CxtVLC entries by row (first, other), context and seven bits, the first bit lowest.
pub const CODEWORDS: u32 = ZERO_CONTEXTS + 4 * 128;
/// For three bits: the U-VLC prefix's length, its value, and the suffix's length, a byte each.
pub const PREFIXES: u32 = CODEWORDS + 2 * 8 * 128;
/// Where the blocks' records start.
pub const END: u32 = PREFIXES + 32;

pub static TABLES: LazyLock<Vec<u32>> = LazyLock::new(|| {
    let mut words = vec![0; END as usize];
    let mut fill = |start: u32, count: u32, entry: &dyn Fn(u32) -> u32| {
        (0..count).for_each(|index| words[(start + index) as usize] = entry(index));
    };
    fill(STATES, 94, &state);
    fill(INITIAL, 32, &|context| {
        state(2 * initial_state(context as usize) as u32)
    });
    fill(SIGN_CONTEXTS, 96, &|word| {
        nibbles(|low| sign(word << 3 | low))
    });
    fill(ZERO_CONTEXTS, 4 * 128, &|word| {
        nibbles(|low| {
            let count = |mask: u32| (((word % 128) << 4 | low) & mask).count_ones();
            zero_context(
                word as usize / 128,
                count(0x202),
                count(0x050),
                count(0x505),
            ) as u32
        })
    });
    fill(CODEWORDS, 2 * 8 * 128, &|index| {
        let bits = u16::from((index as u8).reverse_bits() >> 1);
        let context = (index as u16 / 128 % 8) << CONTEXT_SHIFT;
        entries(index < 8 * 128)[usize::from(EVENT | context | bits)].into()
    });
    fill(PREFIXES, 8, &|bits| {
        let index = usize::from(U_OFFSET) | (bits.reverse_bits() >> 29) as usize;
        u32::from_le_bytes([
            PREFIX_LENGTH[index],
            PREFIX_VALUE[index],
            SUFFIX_LENGTH[index],
            0,
        ])
    });
    words
});

fn state(index: u32) -> u32 {
    let (state, mps) = (classic::STATES[index as usize / 2], index % 2);
    let after_mps = (2 * u32::from(state.next_mps) + mps) << 1 | mps;
    let after_lps =
        (2 * u32::from(state.next_lps) + (mps ^ u32::from(state.switch))) << 1 | mps ^ 1;
    u32::from(state.qe) << 16 | after_lps << 8 | after_mps
}

fn sign(window: u32) -> u32 {
    let of = |bit: u32| [0, 1, -1, 0][(window >> bit & 3) as usize];
    let (context, inverted) = sign_context(of(8) + of(0), of(5) + of(3));
    2 * context as u32 + u32::from(inverted)
}

fn nibbles(entry: impl Fn(u32) -> u32) -> u32 {
    (0..8).map(|index| entry(index) << (4 * index)).sum()
}

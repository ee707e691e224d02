//! Forms each lane's context (T.800 D.3), and keeps the contexts' states.

use std::sync::atomic::{Ordering, compiler_fence};

use fearless_simd::prelude::*;

use super::coder::{Coder, Streams, initial_context};
use crate::{
    classic::tables::{UNIFORM, sign_context, zero_context},
    vector::Lanes,
};

/// New numbers for the zero-coding contexts of LL and LH, of HL, and of HH. They are chosen so that
/// in all three, one table gives the context for two vertical neighbours from that for one.
const RENUMBERED: [[u8; 9]; 3] = [
    [0, 3, 4, 1, 2, 7, 8, 5, 6],
    [0, 3, 4, 5, 6, 1, 7, 8, 2],
    [0, 1, 2, 7, 3, 4, 8, 5, 6],
];
const TWO_FROM_ONE: [u8; 16] = [0, 2, 2, 4, 4, 5, 6, 2, 2, 0, 0, 0, 0, 0, 0, 0];

/// From four rows of a side column, 5 x horizontal + diagonal neighbours of its second and third.
const SIDE_COUNTS: [[u8; 16]; 2] = table!(2, [0; 16], |row| table!(16, 0, |bits| (5
    * (bits >> row >> 1 & 1)
    + (bits >> row & 5).count_ones() as usize)
    as u8));

/// From both sides' counts, the contexts for no vertical neighbour and, in the high nibble, for one.
const BY_SIDES: [[u8; 16]; 3] = table!(3, [0; 16], |kind| table!(16, 0, |sides| {
    let (orientation, horizontal, diagonal) = ([0, 1, 3][kind], sides as u32 / 5, sides as u32 % 5);
    let contexts = table!(3, 0, |vertical| RENUMBERED[kind]
        [zero_context(orientation, horizontal, vertical as u32, diagonal)]);
    assert!(TWO_FROM_ONE[contexts[1] as usize] == contexts[2]);
    contexts[0] | contexts[1] << 4
}));

/// The low bits of a significant sample's byte. Two neighbours' OR to 3 if their signs cancel.
pub const POSITIVE: u8 = 1;
pub const NEGATIVE: u8 = 2;

/// By the horizontal neighbours' signs and, two bits up, the vertical ones': the sign context, and
/// the sign that a decision of 0 means.
const SIGNS: [[u8; 16]; 2] = table!(2, [0; 16], |column| table!(16, 0, |signs| {
    let sum = [0, 1, -1, 0];
    let (context, inverted) = sign_context(sum[signs % 4], sum[signs / 4]);
    [context as u8, if inverted { NEGATIVE } else { POSITIVE }][column]
}));

/// The lanes whose sub-band is HL, and HH.
#[derive(Clone, Copy)]
pub struct Orientations<S: Lanes> {
    pub hl: S::mask8s,
    pub hh: S::mask8s,
}

impl<S: Lanes> Orientations<S> {
    /// A row's zero-coding context less `FIRST`, from the significance of the three columns.
    #[inline(always)]
    pub fn zero_context<const ROW: usize, const FIRST: u8>(
        &self,
        simd: S,
        left: S::u8s,
        middle: S::u8s,
        right: S::u8s,
    ) -> S::u8s {
        let side = |column: S::u8s| {
            simd.lookup(
                &SIDE_COUNTS[ROW % 2],
                if ROW < 2 { column } else { column >> 2 },
            )
        };
        let sides = side(left) + side(right);
        let by_sides = |kind: usize| simd.lookup(&BY_SIDES[kind], sides);
        let both = self
            .hh
            .select(by_sides(2), self.hl.select(by_sides(1), by_sides(0)));
        let one = both >> 4;
        let vertical = middle & (5 << ROW);
        let some = vertical
            .simd_eq(5 << ROW)
            .select(simd.lookup(&TWO_FROM_ONE, one), one);
        let context = vertical.simd_eq(0).select(both & 15, some);
        context.saturating_sub(FIRST)
    }
}

/// The sign context, and the sign that a decision of 0 means, from the ORed bytes of neighbours.
#[inline(always)]
pub fn sign_prediction<S: Lanes>(
    simd: S,
    horizontal: S::u8s,
    vertical: S::u8s,
) -> (S::u8s, S::u8s) {
    let signs = horizontal & 3 | ((vertical & 3).bitcast::<S::u16s>() << 2).to_bytes();
    (simd.lookup(&SIGNS[0], signs), simd.lookup(&SIGNS[1], signs))
}

/// The state of every context in every lane.
#[derive(Clone, Copy)]
pub struct Contexts<S: Lanes>([S::u8s; UNIFORM]);

impl<S: Lanes> Contexts<S> {
    #[inline(always)]
    pub fn new(simd: S) -> Self {
        let mut contexts = Self([simd.bytes(0); UNIFORM]);
        for (index, states) in contexts.0.iter_mut().enumerate() {
            *states = simd.bytes(initial_context(index));
        }
        contexts
    }

    /// Decodes a decision in context `FIRST + choice`, where each lane's choice is below `COUNT`.
    #[inline(always)]
    pub fn decode<const FIRST: usize, const COUNT: usize>(
        &mut self,
        coder: &mut Coder<S>,
        streams: &mut Streams<S>,
        choice: S::u8s,
        active: S::mask8s,
    ) -> S::mask8s {
        let simd = choice.token();
        let states = &mut self.0[FIRST..FIRST + COUNT];
        // A tree of blends, a level for each bit of the choice.
        let mut tree = [states[0]; COUNT];
        tree.copy_from_slice(states);
        for bit in 0..COUNT.next_power_of_two().ilog2() {
            let set = simd.has_bit(choice, bit);
            for index in 0..COUNT {
                if index % (2 << bit) == 0 && index + (1 << bit) < COUNT {
                    tree[index] = set.select(tree[index + (1 << bit)], tree[index]);
                }
            }
        }
        let (decision, next) = coder.decode(tree[0], active);
        // Reading the states again is cheaper than keeping them, which spills other registers.
        compiler_fence(Ordering::SeqCst);
        // A clear bit for the choice. Shifts of this are cheaper than comparisons with constants.
        const ALL_BUT: [u8; 16] = table!(16, 0, |choice| !(1_u16 << choice) as u8);
        let others = simd.lookup(&ALL_BUT, choice);
        for (index, state) in states.iter_mut().enumerate() {
            *state = match index {
                _ if COUNT == 1 => next,
                0..8 => simd.has_bit(others, index as u32).select(*state, next),
                _ => choice.simd_eq(index as u8).select(next, *state),
            };
        }
        coder.top_up(streams);
        decision
    }
}

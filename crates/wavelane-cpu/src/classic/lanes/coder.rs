//! The arithmetic decoder (T.800 C.3) for one block in each lane.
//!
//! A step decodes one decision in every active lane. An idle lane gets a Qe of zero, which leaves
//! its registers and context as they were, so nothing else needs a mask.

use std::sync::atomic::{Ordering, compiler_fence};

use fearless_simd::prelude::*;
use fearless_simd_macros::simd;

use crate::{
    classic::{
        segments::Segment,
        tables::{STATES, initial_state},
    },
    vector::Lanes,
};

/// A context is a byte: a label for its state, and the MPS in this bit.
const MPS: u32 = 6;

/// Labels 1 to 32 are states 14 to 45, and 33 to 46 are states 0 to 13. In this order the low byte
/// of Qe is 1 below label 16 and an MPS adds 1 below label 32, which spares three look-ups.
const fn label(state: usize) -> u8 {
    (if state < 14 { state + 33 } else { state - 13 }) as u8
}

/// A value for each label, as three tables of 16.
macro_rules! by_label {
    (|$label:ident, $state:ident| $entry:expr) => {
        table!(3, [0; 16], |part| table!(16, 0, |index| {
            let $label = 16 * part + index;
            let $state = STATES[if $label > 32 {
                $label - 33
            } else {
                $label + 13
            }];
            $entry
        }))
    };
}

const QE_HIGH: [[u8; 16]; 3] = by_label!(|at, state| (state.qe >> 8) as u8);
const QE_LOW: [[u8; 16]; 3] = by_label!(|at, state| state.qe as u8);
/// What an MPS adds to a context.
const MPS_STEP: [[u8; 16]; 3] =
    by_label!(|at, state| label(state.next_mps as usize).wrapping_sub(at as u8));
/// The bits of a context that an LPS inverts.
const LPS_CHANGE: [[u8; 16]; 3] = by_label!(|at, state| (label(state.next_lps as usize)
    ^ at as u8)
    | (state.switch as u8) << MPS);

/// The shift when A's high byte is zero: 7 for now, and 64 more to call the refill for the rest.
const DEEP: u8 = 71;
/// The leading zeros of a byte by its high nibble, and by its low one. The smaller is right.
const ZEROS_BY_HIGH: [u8; 16] = table!(16, 0, |n| if n == 0 {
    DEEP
} else {
    (n as u8).leading_zeros() as u8 - 4
});
const ZEROS_BY_LOW: [u8; 16] = table!(16, 0, |n| if n == 0 {
    DEEP
} else {
    (n as u8).leading_zeros() as u8
});
const POWERS_OF_TWO: [u8; 16] = table!(16, 0, |n| 1 << (n % 8));

pub fn initial_context(context: usize) -> u8 {
    label(initial_state(context))
}

/// Where each lane is in its codeword segment.
pub struct Streams<'a, S: Lanes> {
    bytes: &'a [u8],
    /// For each half of the lanes as words, the even words' and the odd words' bit positions, at
    /// which B was last loaded.
    positions: [[S::u32s; 2]; 2],
    /// Positions stop here, among the ones that follow the segment.
    limits: [[S::u32s; 2]; 2],
    /// Each position's byte, less one.
    starts: [[S::u32s; 2]; 2],
}

impl<'a, S: Lanes> Streams<'a, S> {
    #[inline(always)]
    pub fn new(simd: S, bytes: &'a [u8]) -> Self {
        let idle = [[S::u32s::splat(simd, 8); 2]; 2];
        Self {
            bytes,
            positions: idle,
            limits: idle,
            starts: idle,
        }
    }

    /// Where [`Lanes::widen`] puts a lane: its half, and whether and which even word it follows.
    fn place(lane: usize) -> (usize, usize, usize) {
        (lane / 8 % 2, lane % 2, lane / 16 * 4 + lane % 8 / 2)
    }

    pub fn seek(&mut self, lane: usize, segment: &Segment) {
        let (half, odd, index) = Self::place(lane);
        self.positions[half][odd][index] = segment.bits.start;
        self.limits[half][odd][index] = segment.limit();
    }

    /// Moves half of the lanes on, and gives the 8 bits before each new position and the 16 after.
    #[inline(always)]
    fn advance(&mut self, simd: S, half: usize, bits: S::u16s) -> (S::u16s, S::u16s) {
        let bits = bits.bitcast::<S::u32s>();
        let [even, odd] = &mut self.positions[half];
        *even = (*even + (bits & 0xFFFF)).min(self.limits[half][0]);
        *odd = (*odd + (bits >> 16)).min(self.limits[half][1]);
        let (even, odd) = (*even, *odd);
        self.starts[half] = [(even >> 3) - 1, (odd >> 3) - 1];
        // Scalar loads of these are cheaper than taking them out of the vectors.
        compiler_fence(Ordering::SeqCst);
        let even = simd.gather(self.bytes, &self.starts[half][0]).swap_bytes() << (even & 7);
        let odd = simd.gather(self.bytes, &self.starts[half][1]).swap_bytes() << (odd & 7);
        let before = even >> 24 | odd >> 24 << 16;
        (
            before.bitcast(),
            (even << 8 >> 16 | odd >> 8 << 16).bitcast(),
        )
    }
}

/// The registers, 16 bits a lane.
#[derive(Clone, Copy)]
pub struct Coder<S: Lanes> {
    simd: S,
    a: [S::u16s; 2],
    /// The upper half of the standard's C.
    c: [S::u16s; 2],
    /// The next bits of the stream.
    b: [S::u16s; 2],
    /// How many bits B has left.
    left: S::i8s,
}

impl<S: Lanes> Coder<S> {
    #[inline(always)]
    pub fn new(simd: S) -> Self {
        let words = |word| [S::u16s::splat(simd, word); 2];
        Self {
            simd,
            a: words(0x8000),
            c: words(0),
            b: words(0),
            left: S::i8s::splat(simd, 16),
        }
    }

    /// Starts new segments in some lanes, whose positions the caller has set.
    #[inline(always)]
    pub fn restart(&mut self, streams: &mut Streams<S>, lanes: S::mask8s, lead: u8) {
        let simd = self.simd;
        let others = simd.ones(!lanes);
        let kept = simd.widen(others, others);
        self.a = [self.a[0] & kept[0] | 0x8000, self.a[1] & kept[1] | 0x8000];
        self.c = [self.c[0] & kept[0], self.c[1] & kept[1]];
        self.left = lanes.select(S::i8s::splat(simd, 16), self.left);
        *self = refill(simd, *self, streams);
        for count in [7, 7, lead - 14] {
            self.shift_in(!others & count);
        }
    }

    /// Each lane's C, and the position of the bit that follows it.
    #[inline(always)]
    pub fn register(&self, streams: &Streams<S>, lane: usize) -> (u16, u32) {
        let (half, odd, index) = Streams::<S>::place(lane);
        (
            self.c[half][2 * index + odd],
            streams.positions[half][odd][index] + (16 - self.left[lane]) as u32,
        )
    }

    /// Decodes a decision with each lane's `context`, and gives it and the new context.
    #[inline(always)]
    pub fn decode(&mut self, context: S::u8s, active: S::mask8s) -> (S::mask8s, S::u8s) {
        let simd = self.simd;
        let (second, third) = (simd.has_bit(context, 4), simd.has_bit(context, 5));
        let lookup = |tables: &[[u8; 16]; 3], part: usize| simd.lookup(&tables[part], context);
        let pick = |first, tables| {
            third.select(lookup(tables, 2), second.select(lookup(tables, 1), first))
        };
        let high = pick(lookup(&QE_HIGH, 0), &QE_HIGH) & simd.ones(active);
        let low = pick(simd.bytes(1), &QE_LOW) & simd.ones(active);
        let after_mps = context + third.select(lookup(&MPS_STEP, 2), simd.bytes(1));
        let after_lps = context ^ pick(lookup(&LPS_CHANGE, 0), &LPS_CHANGE);

        let lps = self.divide(simd.widen(low, high));
        let unchanged = simd.has_bit(simd.top_bits::<8>(self.a), 7);
        let next = unchanged.select(context, lps.select(after_lps, after_mps));
        self.renormalise();
        ((lps ^ simd.has_bit(context, MPS)) & active, next)
    }

    /// Decodes a decision in the uniform context, whose state never changes.
    #[inline(always)]
    pub fn decode_uniform(&mut self, streams: &mut Streams<S>, active: S::mask8s) -> S::mask8s {
        let [high, low] = STATES[46].qe.to_be_bytes();
        let active = self.simd.ones(active);
        let lps = self.divide(self.simd.widen(active & low, active & high));
        self.renormalise();
        self.top_up(streams);
        lps
    }

    /// Reads a bit of a raw segment.
    #[inline(always)]
    pub fn read_raw(&mut self, streams: &mut Streams<S>, active: S::mask8s) -> S::mask8s {
        let bit = self.simd.has_bit(self.simd.top_bits::<8>(self.c), 7);
        self.shift_in(self.simd.ones(active) & 1);
        self.top_up(streams);
        bit & active
    }

    /// Refills all lanes if any has run dry. It must follow each [`Coder::decode`].
    #[inline(always)]
    pub fn top_up(&mut self, streams: &mut Streams<S>) {
        if self.left.simd_lt(0).any_true() {
            *self = refill(self.simd, *self, streams);
        }
    }

    /// Picks the sub-interval that holds C, and gives the lanes in which it is the LPS's.
    #[inline(always)]
    fn divide(&mut self, qe: [S::u16s; 2]) -> S::mask8s {
        #[inline(always)]
        fn half<S: Simd>(a: &mut S::u16s, c: &mut S::u16s, qe: S::u16s) -> S::i16s {
            let (rest, above) = (*a - qe, *c - qe);
            *c = above.min(*c);
            let upper = above.simd_eq(*c);
            *a = upper.select(rest, qe);
            // The LPS has the lower sub-interval, unless that is the larger (C.3.2).
            (upper ^ rest.min(qe).simd_eq(qe)).to_vector()
        }
        let first = half::<S>(&mut self.a[0], &mut self.c[0], qe[0]);
        let second = half::<S>(&mut self.a[1], &mut self.c[1], qe[1]);
        S::mask8s::from_vector(self.simd.pack([first, second]))
    }

    #[inline(always)]
    fn renormalise(&mut self) {
        let simd = self.simd;
        // Where A's top bit is set, both indices are negative and give zero.
        let by_high = simd.lookup(&ZEROS_BY_HIGH, simd.top_bits::<4>(self.a));
        let factor =
            self.shift_in(by_high.min(simd.lookup(&ZEROS_BY_LOW, simd.top_bits::<8>(self.a))));
        self.a = [self.a[0] * factor[0], self.a[1] * factor[1]];
    }

    /// Moves up to seven bits from B to C, and gives two to that power: few processors can shift
    /// each word by its own count, but all can multiply.
    #[inline(always)]
    fn shift_in(&mut self, count: S::u8s) -> [S::u16s; 2] {
        let simd = self.simd;
        let factor = simd.widen(simd.lookup(&POWERS_OF_TWO, count), simd.bytes(0));
        self.c = [
            (self.c[0] * factor[0]) | simd.multiply_high(self.b[0], factor[0]),
            (self.c[1] * factor[1]) | simd.multiply_high(self.b[1], factor[1]),
        ];
        self.b = [self.b[0] * factor[0], self.b[1] * factor[1]];
        self.left -= count.cast_signed();
        factor
    }
}

/// Loads 16 new bits into every lane's B, and makes good the bits that C took from an empty one.
#[inline(never)]
#[simd]
fn refill<S: Lanes>(simd: S, mut coder: Coder<S>, streams: &mut Streams<S>) -> Coder<S> {
    const LOW_BITS: [u8; 16] = table!(16, 0, |n| (1 << (n % 8)) - 1);
    let deep = coder.left.simd_lt(-32);
    let left = coder.left + (deep.to_vector() & 64);
    let used = simd.widen(
        (S::i8s::splat(simd, 16) - left).cast_unsigned(),
        simd.bytes(0),
    );
    let (before_0, bits_0) = streams.advance(simd, 0, used[0]);
    let (before_1, bits_1) = streams.advance(simd, 1, used[1]);
    let owed = simd.widen(
        simd.lookup(&LOW_BITS, (-left).cast_unsigned()),
        simd.bytes(0),
    );
    coder.c = [
        coder.c[0] | before_0 & owed[0],
        coder.c[1] | before_1 & owed[1],
    ];
    coder.b = [bits_0, bits_1];
    coder.left = S::i8s::splat(simd, 16);
    if deep.any_true() {
        coder.renormalise();
        return refill(simd, coder, streams);
    }
    coder
}

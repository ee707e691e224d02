//! The arithmetic encoder (T.800 C.2) for one stream of symbols in each byte lane.

use std::{
    ops::Range,
    sync::atomic::{Ordering, compiler_fence},
};

use fearless_simd::{prelude::*, u8x16};
use fearless_simd_macros::simd;

use super::{
    mq::{INITIAL_CONTEXTS, TRANSITIONS},
    symbols::{ADAPTIVE, Group, IDLE, ONE},
};
use crate::{
    block_encoder::POWERS_OF_TWO,
    vector::{Lanes, MOST_LANES, prefetch},
};

/// A value for each label, as three tables of 16.
macro_rules! by_label {
    (|$label:ident, $it:ident| $entry:expr) => {
        table!(3, [0; 16], |part| table!(16, 0, |index| {
            let $label = 16 * part as u8 + index as u8;
            let $it = TRANSITIONS[$label as usize];
            $entry
        }))
    };
}

const QE_HIGH: [[u8; 16]; 3] = by_label!(|label, it| (it.qe >> 8) as u8);
const QE_LOW: [[u8; 16]; 3] = by_label!(|label, it| it.qe as u8);
/// What an MPS adds to a context, and which of its bits an LPS inverts.
const MPS_STEP: [[u8; 16]; 3] = by_label!(|label, it| it.next[0].wrapping_sub(label));
const LPS_CHANGE: [[u8; 16]; 3] = by_label!(|label, it| it.next[1] ^ label);

/// Stands for a shift of eight or more. It is large enough to call for a [`Record`].
const DEEP: u8 = 64;
/// The leading zeros of a byte by its high nibble, and by its low one. The smaller is right.
const ZEROS: [[u8; 16]; 2] = table!(2, [0; 16], |low| table!(16, 0, |nibble| match nibble {
    0 => DEEP,
    _ => (nibble as u8).leading_zeros() as u8 + 4 * low as u8 - 4,
}));

/// A word for each lane.
pub type Words<S> = [<S as Simd>::u16s; 2];

/// What has been shifted out of C since the last record: up to 15 bits, and a carry above them.
#[derive(Clone, Copy)]
pub struct Record<S: Simd> {
    pub bits: Words<S>,
    pub count: S::u8s,
}

/// The interval after a group of symbols: the low word of C + A, and [`Coder::shift`].
#[derive(Clone, Copy)]
pub struct Interval<S: Simd> {
    pub top: Words<S>,
    pub shift: Words<S>,
}

/// The coder between runs, and what it has logged.
pub struct Coder<S: Simd> {
    pub a: Words<S>,
    /// The low 16 bits of C.
    pub c: Words<S>,
    pub contexts: [S::u8s; ADAPTIVE],
    /// The sum of the records' counts.
    pub shift: Words<S>,
    /// The first `recorded` have a meaning.
    pub records: Vec<Record<S>>,
    pub recorded: usize,
    pub intervals: Vec<Interval<S>>,
}

impl<S: Lanes> Coder<S> {
    #[inline(always)]
    pub fn new(simd: S) -> Self {
        let words = |word| [S::u16s::splat(simd, word); 2];
        Self {
            a: words(0x8000),
            c: words(0),
            contexts: [simd.bytes(0); ADAPTIVE],
            shift: words(0),
            records: Vec::new(),
            recorded: 0,
            intervals: Vec::new(),
        }
    }
}

/// A symbol's context, and the state that it has left that in.
#[derive(Clone, Copy)]
struct Update<S: Simd> {
    context: S::u8s,
    state: S::u8s,
}

struct Registers<S: Simd> {
    simd: S,
    a: Words<S>,
    c: Words<S>,
    pending: Record<S>,
}

/// Codes `count` groups of each lane's symbols.
#[inline(never)]
#[simd]
pub fn run<S: Lanes>(
    simd: S,
    coder: &mut Coder<S>,
    symbols: &[&[Group]; MOST_LANES],
    count: usize,
) {
    let pending = Record {
        bits: [S::u16s::splat(simd, 0); 2],
        count: simd.bytes(0),
    };
    let most = coder.recorded + 16 * count + 1;
    if coder.records.len() < most {
        coder.records.resize(most, pending);
    }
    let mut registers = Registers {
        simd,
        a: coder.a,
        c: coder.c,
        pending,
    };
    // States go back to their contexts two at a time, which halves the stores, and late, which keeps
    // that off the critical path.
    let mut updates = [Update::<S> {
        context: simd.bytes(IDLE),
        state: simd.bytes(0),
    }; 3];
    for group in 0..count {
        let mut rows = [simd.bytes(0); 16];
        for (row, vector) in rows.iter_mut().enumerate() {
            *vector = simd.join(
                #[inline(always)]
                |part| u8x16::load_array_ref(simd, &symbols[16 * part + row][group]),
            );
        }
        let steps = simd.transpose(rows);
        for (index, pair) in steps.as_chunks::<2>().0.iter().enumerate() {
            // Each lane comes up once in four groups, which is a cache line.
            let lane = (16 * group + 2 * index) % MOST_LANES;
            prefetch(simd, symbols[lane].as_ptr().wrapping_add(group + 8));
            prefetch(simd, symbols[lane + 1].as_ptr().wrapping_add(group + 8));
            let first = registers.step(coder, &updates, 0..ADAPTIVE / 2, pair[0]);
            let recent = [updates[0], updates[1], updates[2], first];
            let second = registers.step(coder, &recent, ADAPTIVE / 2..ADAPTIVE, pair[1]);
            updates = [updates[2], first, second];
        }
        let Registers { a, c, pending, .. } = registers;
        let counts = simd.widen(pending.count, simd.bytes(0));
        coder.intervals.push(Interval {
            top: [c[0] + a[0], c[1] + a[1]],
            shift: [coder.shift[0] + counts[0], coder.shift[1] + counts[1]],
        });
    }
    store(&mut coder.contexts, 0..ADAPTIVE, &updates);
    registers.record(coder);
    (coder.a, coder.c) = (registers.a, registers.c);
}

#[inline(always)]
fn store<S: Lanes>(contexts: &mut [S::u8s; ADAPTIVE], places: Range<usize>, updates: &[Update<S>]) {
    compiler_fence(Ordering::SeqCst);
    for (place, states) in (places.start as u8..).zip(&mut contexts[places]) {
        for update in updates {
            let name = place & 15 | (place & 16) << 3;
            *states = update.context.simd_eq(name).select(update.state, *states);
        }
    }
}

/// The stored state of each symbol's context, by a tree of blends.
#[inline(always)]
fn fetch<S: Lanes>(simd: S, contexts: &[S::u8s; ADAPTIVE], context: S::u8s) -> S::u8s {
    const FIXED: [u8; 16] = table!(16, 0, |low| INITIAL_CONTEXTS[16 + low]);
    // Keeping the states in registers would only spill others.
    compiler_fence(Ordering::SeqCst);
    let (bit_0, bit_1) = (simd.has_bit(context, 0), simd.has_bit(context, 1));
    let mut pairs = [context; ADAPTIVE / 2];
    for (index, pair) in pairs.iter_mut().enumerate() {
        *pair = bit_0.select(contexts[2 * index + 1], contexts[2 * index]);
    }
    let (bit_2, bit_3) = (simd.has_bit(context, 2), simd.has_bit(context, 3));
    let low = bit_2.select(
        bit_1.select(pairs[3], pairs[2]),
        bit_1.select(pairs[1], pairs[0]),
    );
    let high = bit_2.select(
        bit_1.select(pairs[7], pairs[6]),
        bit_1.select(pairs[5], pairs[4]),
    );
    let second_set = bit_1.select(simd.lookup(&FIXED, context & 15), pairs[8]);
    simd.has_bit(context, 7)
        .select(second_set, bit_3.select(high, low))
}

/// The entry for each lane's label, given that for labels below 16.
#[inline(always)]
fn pick<S: Lanes>(simd: S, state: S::u8s, first: S::u8s, tables: &[[u8; 16]; 3]) -> S::u8s {
    let lower = simd
        .has_bit(state, 4)
        .select(simd.lookup(&tables[1], state), first);
    simd.has_bit(state, 5)
        .select(simd.lookup(&tables[2], state), lower)
}

impl<S: Lanes> Registers<S> {
    /// Codes a symbol in each lane. It stores the first two of the `recent` updates in some
    /// `places`; the others are not stored yet.
    #[inline(always)]
    fn step(
        &mut self,
        coder: &mut Coder<S>,
        recent: &[Update<S>],
        places: Range<usize>,
        symbol: S::u8s,
    ) -> Update<S> {
        let context = symbol & !ONE;
        let mut state = fetch(self.simd, &coder.contexts, symbol);
        store(&mut coder.contexts, places, &recent[..2]);
        for update in recent {
            state = context.simd_eq(update.context).select(update.state, state);
        }
        let state = self.encode(coder, state, symbol);
        Update { context, state }
    }

    /// Gives the new state of the symbol's context.
    #[inline(always)]
    fn encode(&mut self, coder: &mut Coder<S>, state: S::u8s, symbol: S::u8s) -> S::u8s {
        let simd = self.simd;
        let high = pick(simd, state, simd.lookup(&QE_HIGH[0], state), &QE_HIGH);
        let low = pick(simd, state, state.min(1), &QE_LOW);
        let step = simd
            .has_bit(state, 5)
            .select(simd.lookup(&MPS_STEP[2], state), simd.bytes(1));
        let change = pick(simd, state, simd.lookup(&LPS_CHANGE[0], state), &LPS_CHANGE);
        let lps = simd.has_bit(state ^ symbol, ONE.ilog2());
        let moved = lps.select(state ^ change, state + step);

        let (qe, lps) = (
            simd.widen(low, high),
            simd.widen(simd.ones(lps), simd.ones(lps)),
        );
        self.divide(0, qe[0], lps[0]);
        self.divide(1, qe[1], lps[1]);
        let top = simd.top_bits::<8>(self.a);
        let mut count = leading_zeros(simd, top);
        if (self.pending.count + count)
            .cast_signed()
            .simd_gt(15)
            .any_true()
        {
            self.record(coder);
            let deep = simd.ones(top.simd_eq(0));
            if simd.any(deep) {
                self.shift(simd.widen(!deep & 1, deep & 1), deep & 8);
                count = leading_zeros(simd, simd.top_bits::<8>(self.a));
            }
        }
        self.shift(
            simd.widen(simd.lookup(&POWERS_OF_TWO, count), simd.bytes(0)),
            count,
        );
        simd.has_bit(top, 7).select(state, moved)
    }

    /// Takes a sub-interval in half of the lanes. The LPS has the lower, unless that is the larger.
    #[inline(always)]
    fn divide(&mut self, half: usize, qe: S::u16s, lps: S::u16s) {
        let rest = self.a[half] - qe;
        let upper = rest.min(qe).simd_eq(qe).to_vector().cast_unsigned() ^ lps;
        let is_upper = S::mask8s::from_vector(upper.bitcast());
        self.a[half] = is_upper.select(rest.to_bytes(), qe.to_bytes()).bitcast();
        let (c, addend) = (self.c[half], qe & upper);
        self.c[half] = c + addend;
        let carry = !c.saturating_add(addend).simd_eq(c + addend);
        self.pending.bits[half] -= carry.to_vector().cast_unsigned();
    }

    /// `factor` is two to the power of `count`.
    #[inline(always)]
    fn shift(&mut self, factor: Words<S>, count: S::u8s) {
        let (simd, a, c, bits) = (self.simd, self.a, self.c, self.pending.bits);
        self.a = [a[0] * factor[0], a[1] * factor[1]];
        self.c = [c[0] * factor[0], c[1] * factor[1]];
        self.pending.bits = [
            bits[0] * factor[0] + simd.multiply_high(c[0], factor[0]),
            bits[1] * factor[1] + simd.multiply_high(c[1], factor[1]),
        ];
        self.pending.count += count;
    }

    #[inline(always)]
    fn record(&mut self, coder: &mut Coder<S>) {
        let simd = self.simd;
        coder.records[coder.recorded] = self.pending;
        coder.recorded += 1;
        let counts = simd.widen(self.pending.count, simd.bytes(0));
        coder.shift = [coder.shift[0] + counts[0], coder.shift[1] + counts[1]];
        self.pending = Record {
            bits: [S::u16s::splat(simd, 0); 2],
            count: simd.bytes(0),
        };
    }
}

#[inline(always)]
fn leading_zeros<S: Lanes>(simd: S, bytes: S::u8s) -> S::u8s {
    simd.lookup(&ZEROS[0], bytes >> 4)
        .min(simd.lookup(&ZEROS[1], bytes))
}

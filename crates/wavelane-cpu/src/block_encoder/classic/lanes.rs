//! Keeps the lanes of the arithmetic coder busy. A lane that ends its block takes the next,
//! whatever its size or style.

use fearless_simd::prelude::*;
use fearless_simd_macros::simd;

use super::{
    BlockQueue,
    model::Model,
    step::{self, Coder},
    stream::{Mark, Stream},
    symbols::{GROUP, Group, IDLE},
};
use crate::{
    block_encoder::{Coded, Input, word_of},
    vector::{Lanes, MOST_LANES},
};

/// The log is emptied after this many groups, while it is in cache and its shifts fit in 16 bits.
const WINDOW: usize = 64;

/// A step of the vector coder takes about as long as this many of the scalar one.
const FEWEST_IN_LANES: usize = 4;

static IDLE_SYMBOLS: [Group; WINDOW] = [[IDLE; GROUP]; WINDOW];

/// A lane's block, and the point in the log up to which that has taken its bits.
#[derive(Default)]
struct Lane {
    stream: Stream,
    group: usize,
    record: usize,
    shift: u16,
    /// The group of the log with which its run ends.
    end: usize,
}

struct Encoder<S: Lanes> {
    simd: S,
    model: Model<S>,
    coder: Coder<S>,
    lanes: Vec<Lane>,
    /// A bit for each lane that has a block.
    busy: u64,
}

#[simd]
pub fn encoder<S: Lanes>(simd: S) -> Box<dyn BlockQueue> {
    Box::new(Encoder {
        simd,
        model: Model::new(simd),
        coder: Coder::new(simd),
        lanes: Vec::new(),
        busy: 0,
    })
}

impl<S: Lanes> Encoder<S> {
    /// Runs until some lane's run ends, or the log is full.
    fn run(&mut self, done: &mut dyn FnMut(Coded)) {
        let now = self.coder.intervals.len();
        let mut symbols = [&IDLE_SYMBOLS[..]; MOST_LANES];
        let mut end = WINDOW;
        for index in members(self.busy) {
            let lane = &self.lanes[index];
            symbols[index] = &lane.stream.rest()[now - lane.group..];
            end = end.min(lane.end);
        }
        step::run(self.simd, &mut self.coder, &symbols, end - now);
        for index in members(self.busy) {
            let lane = &mut self.lanes[index];
            if lane.end == end {
                lane.leave(&self.coder, index);
                lane.stream.end_run();
                if let Some(coded) = lane.stream.coded() {
                    done(coded);
                    self.busy ^= 1 << index;
                } else {
                    lane.enter(&mut self.coder, index);
                }
            } else if end == WINDOW {
                catch_up(self.simd, lane, &self.coder, index);
            }
        }
        if end == WINDOW {
            self.coder.intervals.clear();
            self.coder.recorded = 0;
            for index in members(self.busy) {
                let lane = &mut self.lanes[index];
                (lane.group, lane.record, lane.end) = (0, 0, lane.end - WINDOW);
            }
        }
    }
}

impl<S: Lanes> BlockQueue for Encoder<S> {
    fn push(&mut self, block: &Input, done: &mut dyn FnMut(Coded)) {
        self.lanes.resize_with(S::u8s::LEN, Lane::default);
        let index = self.busy.trailing_ones() as usize;
        let lane = &mut self.lanes[index];
        lane.stream.symbols.passes.clear();
        let bits = self.model.run(self.simd, block, &mut lane.stream.symbols);
        lane.stream.start(block, bits);
        if let Some(empty) = lane.stream.coded() {
            return done(empty);
        }
        lane.enter(&mut self.coder, index);
        self.busy |= 1 << index;
        while self.busy.count_ones() as usize == S::u8s::LEN {
            self.run(done);
        }
    }

    fn flush(&mut self, done: &mut dyn FnMut(Coded)) {
        while self.busy.count_ones() as usize >= FEWEST_IN_LANES {
            self.run(done);
        }
        for index in members(std::mem::take(&mut self.busy)) {
            let lane = &mut self.lanes[index];
            lane.leave(&self.coder, index);
            lane.stream.finish();
            lane.stream.coded().map(&mut *done);
        }
    }
}

impl Lane {
    /// Gives the stream's registers to the vector coder.
    fn enter<S: Lanes>(&mut self, coder: &mut Coder<S>, index: usize) {
        let ((half, word), registers) = (word_of(index), &self.stream.registers);
        (coder.a[half][word], coder.c[half][word]) = (registers.a, registers.c);
        for (states, state) in coder.contexts.iter_mut().zip(registers.contexts) {
            states[index] = state;
        }
        (self.group, self.record) = (coder.intervals.len(), coder.recorded);
        self.shift = coder.shift[half][word];
        self.end = self.group + self.stream.run_length();
    }

    /// Takes them back.
    fn leave<S: Lanes>(&mut self, coder: &Coder<S>, index: usize) {
        catch_up(coder.a[0].token(), self, coder, index);
        let ((half, word), registers) = (word_of(index), &mut self.stream.registers);
        (registers.a, registers.c) = (coder.a[half][word], coder.c[half][word]);
        for (states, state) in coder.contexts.iter().zip(&mut registers.contexts) {
            *state = states[index];
        }
    }
}

/// Moves a lane's part of the log to its stream.
#[inline(never)]
#[simd]
fn catch_up<S: Lanes>(_simd: S, lane: &mut Lane, coder: &Coder<S>, index: usize) {
    let index = index % S::u8s::LEN;
    let (half, word) = word_of(index);
    let (intervals, before) = (&coder.intervals[lane.group..], lane.stream.string.len());
    lane.stream.advance(intervals.len(), |groups| Mark {
        shift: before
            + usize::from(intervals[groups - 1].shift[half][word].wrapping_sub(lane.shift)),
        top: intervals[groups - 1].top[half][word],
    });
    let join = |records: &[step::Record<S>]| {
        records.iter().fold((0, 0), |(bits, length), record| {
            let count = usize::from(record.count[index]);
            (
                (bits << count) + u64::from(record.bits[half][word]),
                length + count,
            )
        })
    };
    let (threes, rest) = coder.records[lane.record..coder.recorded].as_chunks::<3>();
    lane.stream
        .string
        .extend(threes.iter().map(|three| join(three)));
    lane.stream.string.extend([join(rest)].into_iter());
    lane.shift = coder.shift[half][word];
}

/// The places of the set bits.
fn members(mut set: u64) -> impl Iterator<Item = usize> {
    std::iter::from_fn(move || {
        let index = (set != 0).then_some(set.trailing_zeros() as usize);
        set &= set.wrapping_sub(1);
        index
    })
}

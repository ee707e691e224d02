//! The three coding passes (T.800 D.3) on a group of blocks. A step that no lane needs is skipped.

use fearless_simd::prelude::*;
use fearless_simd_macros::simd;

use super::{
    coder::{Coder, Streams},
    contexts::{Contexts, NEGATIVE, Orientations, POSITIVE, sign_prediction},
};
use crate::{
    classic::tables::{REFINEMENT, RUN, SIGN},
    vector::Lanes,
};

/// The bits of a stripe's four rows in a [`Column`]'s masks.
const ROWS: u8 = 0b1_1110;

/// The state of one column of a stripe.
#[derive(Clone, Copy)]
pub struct Column<S: Lanes> {
    /// Bit 0 is the row above the stripe and bit 5 the row below.
    significant: S::u8s,
    /// Coded in this bit-plane's significance pass.
    visited: S::u8s,
    refined: S::u8s,
}

impl<S: Lanes> Column<S> {
    #[inline(always)]
    pub fn empty(simd: S) -> Self {
        Self {
            significant: simd.bytes(0),
            visited: simd.bytes(0),
            refined: simd.bytes(0),
        }
    }
}

/// A group's state. Both grids have an empty border one column wide and one stripe high.
pub struct Group<'a, S: Lanes> {
    pub columns: &'a mut [Column<S>],
    /// A column's four samples: the sign in two bits, and above it up to six bit-planes.
    pub samples: &'a mut [[S::u8s; 4]],
    /// For each stripe, the rows that lie in each lane's block.
    pub rows: &'a [S::u8s],
    /// For each column, all ones in the lanes whose block is that wide.
    pub inside: &'a [S::u8s],
    pub orientations: Orientations<S>,
    pub causal: bool,
    pub coder: Coder<S>,
    pub streams: Streams<'a, S>,
    pub contexts: Contexts<S>,
}

/// A pass's place in a stripe, and all that it works with.
struct Cursor<'c, 'a, S: Lanes> {
    simd: S,
    /// The stripe above, this one, and the one below, each from the column before the current.
    columns: [&'c mut [Column<S>; 3]; 3],
    samples: [&'c mut [[S::u8s; 4]; 3]; 3],
    /// The significance of the column to the left, this one, and the one to the right.
    left: S::u8s,
    middle: S::u8s,
    right: S::u8s,
    /// The samples that take part in this pass.
    valid: S::u8s,
    /// The bit of a sample's byte that holds this bit-plane.
    plane: S::u8s,
    causal: bool,
    orientations: &'c Orientations<S>,
    coder: &'c mut Coder<S>,
    streams: &'c mut Streams<'a, S>,
    contexts: &'c mut Contexts<S>,
}

#[inline(always)]
fn three_stripes<T>(grid: &mut [T], stripe: usize, pitch: usize) -> [&mut [T]; 3] {
    let (above, rest) = grid[stripe * pitch..].split_at_mut(pitch);
    let (own, below) = rest.split_at_mut(pitch);
    [above, own, &mut below[..pitch]]
}

#[inline(always)]
fn around<'s, T>(stripes: &'s mut [&mut [T]; 3], x: usize) -> [&'s mut [T; 3]; 3] {
    let [above, own, below] = stripes;
    let three = |stripe: &'s mut [T]| {
        stripe[x..]
            .first_chunk_mut()
            .expect("the grid has a border")
    };
    [three(above), three(own), three(below)]
}

impl<S: Lanes> Group<'_, S> {
    /// Runs a pass on each column, in scan order.
    #[inline(always)]
    fn scan(&mut self, active: S::mask8s, plane: u8, mut pass: impl FnMut(&mut Cursor<S>)) {
        let simd = active.token();
        let (plane, pitch) = (simd.bytes(plane), self.inside.len() + 2);
        // A copy of the registers can stay in the processor's.
        let mut coder = self.coder;
        for (stripe, &rows) in self.rows.iter().enumerate() {
            let rows = rows & simd.ones(active);
            if !simd.any(rows) {
                break;
            }
            let mut columns = three_stripes(self.columns, stripe, pitch);
            let mut samples = three_stripes(self.samples, stripe, pitch);
            for (x, &inside) in self.inside.iter().enumerate() {
                let columns = around(&mut columns, x);
                pass(&mut Cursor {
                    simd,
                    left: columns[1][0].significant,
                    middle: columns[1][1].significant,
                    right: columns[1][2].significant,
                    columns,
                    samples: around(&mut samples, x),
                    valid: rows & inside,
                    plane,
                    causal: self.causal,
                    orientations: &self.orientations,
                    coder: &mut coder,
                    streams: &mut self.streams,
                    contexts: &mut self.contexts,
                });
            }
        }
        self.coder = coder;
    }
}

impl<S: Lanes> Cursor<'_, '_, S> {
    #[inline(always)]
    fn column(&mut self) -> &mut Column<S> {
        &mut self.columns[1][1]
    }

    /// The lanes in which a row's bit is set.
    #[inline(always)]
    fn row<const ROW: usize>(&self, mask: S::u8s) -> S::mask8s {
        (mask & (2 << ROW)).simd_eq(2 << ROW)
    }

    #[inline(always)]
    fn decode<const RAW: bool, const FIRST: usize, const COUNT: usize>(
        &mut self,
        choice: S::u8s,
        active: S::mask8s,
    ) -> S::mask8s {
        if RAW {
            self.coder.read_raw(self.streams, active)
        } else {
            self.contexts
                .decode::<FIRST, COUNT>(self.coder, self.streams, choice, active)
        }
    }

    #[inline(always)]
    fn zero_context<const ROW: usize, const FIRST: u8>(&self) -> S::u8s {
        self.orientations
            .zero_context::<ROW, FIRST>(self.simd, self.left, self.middle, self.right)
    }

    /// Decodes the sign of the samples that have just become significant, and records them.
    #[inline(always)]
    fn code_sign<const RAW: bool, const ROW: usize>(&mut self, lanes: S::mask8s) {
        if lanes.any_true() {
            let value = self.decode_sign::<RAW, ROW>(lanes);
            self.record::<ROW>(lanes, value);
        }
    }

    /// Gives the byte of a sample that has just become significant.
    #[inline(always)]
    fn decode_sign<const RAW: bool, const ROW: usize>(&mut self, lanes: S::mask8s) -> S::u8s {
        let simd = self.simd;
        let [above, [left, own, right], below] = &self.samples;
        let up = if ROW == 0 {
            above[1][3]
        } else {
            own[ROW.saturating_sub(1)]
        };
        let down = match ROW {
            3 if self.causal => simd.bytes(0),
            3 => below[1][0],
            _ => own[(ROW + 1) % 4],
        };
        let (context, predicted) = sign_prediction(simd, left[ROW] | right[ROW], up | down);
        let predicted = if RAW { simd.bytes(POSITIVE) } else { predicted };
        let surprise = self.decode::<RAW, SIGN, 5>(context, lanes);
        (predicted | self.plane) ^ (simd.ones(surprise) & (POSITIVE ^ NEGATIVE))
    }

    #[inline(always)]
    fn record<const ROW: usize>(&mut self, lanes: S::mask8s, value: S::u8s) {
        let lanes = self.simd.ones(lanes);
        self.samples[1][1][ROW] |= value & lanes;
        self.middle |= lanes & (2 << ROW);
        self.column().significant = self.middle;
        if ROW == 0 && !self.causal {
            self.columns[0][1].significant |= lanes & 32;
        } else if ROW == 3 {
            self.columns[2][1].significant |= lanes & 1;
        }
    }

    /// Gives `todo` with the row below each new significant sample, if that is `free`.
    #[inline(always)]
    fn propagate<const RAW: bool, const ROW: usize>(
        &mut self,
        todo: S::u8s,
        free: S::u8s,
    ) -> S::u8s {
        let lanes = self.row::<ROW>(todo);
        if lanes.all_false() {
            return todo;
        }
        // With a significant neighbour, the context is never 0.
        let ones = self.decode::<RAW, 1, 8>(self.zero_context::<ROW, 1>(), lanes);
        self.code_sign::<RAW, ROW>(ones);
        todo | self.simd.ones(ones) & free & (4 << ROW)
    }

    /// Rows 1 to 3 of the clean-up pass.
    #[inline(always)]
    fn clean<const ROW: usize>(&mut self, todo: S::u8s) {
        let lanes = self.row::<ROW>(todo);
        if lanes.any_true() {
            let ones = self.decode::<false, 0, 9>(self.zero_context::<ROW, 0>(), lanes);
            self.code_sign::<false, ROW>(ones);
        }
    }
}

/// The rows of a column that have a significant neighbour.
#[inline(always)]
fn neighbours<S: Lanes>(left: S::u8s, middle: S::u8s, right: S::u8s) -> S::u8s {
    // No bit can cross into the next lane's rows, so the faster shifts of words will do.
    let all = (left | right | middle).bitcast::<S::u16s>();
    left | right | (all << 1 | all >> 1).to_bytes()
}

/// D.3.1.
#[inline(never)]
#[simd]
pub fn significance<S: Lanes, const RAW: bool>(
    simd: S,
    group: &mut Group<S>,
    active: S::mask8s,
    plane: u8,
) {
    group.scan(
        active,
        plane,
        #[inline(always)]
        |at| {
            let free = at.valid & !at.middle;
            let mut todo = free & neighbours::<S>(at.left, at.middle, at.right);
            if simd.any(todo) {
                todo = at.propagate::<RAW, 0>(todo, free);
                todo = at.propagate::<RAW, 1>(todo, free);
                todo = at.propagate::<RAW, 2>(todo, free);
                todo = at.propagate::<RAW, 3>(todo, free);
            }
            at.column().visited = todo;
        },
    );
}

/// D.3.3. Its contexts do not depend on its decisions, so each lane can go straight to its own next
/// sample among the eight of two columns.
#[inline(never)]
#[simd]
pub fn refinement<S: Lanes, const RAW: bool>(
    simd: S,
    group: &mut Group<S>,
    active: S::mask8s,
    plane: u8,
) {
    #[inline(always)]
    fn join<S: Lanes>(first: S::u8s, second: S::u8s) -> S::u8s {
        ((first & ROWS).bitcast::<S::u16s>() >> 1 | (second & ROWS).bitcast::<S::u16s>() << 3)
            .to_bytes()
    }
    let (plane, pitch) = (simd.bytes(plane), group.inside.len() + 2);
    let mut coder = group.coder;
    let stripes = group
        .columns
        .chunks_exact_mut(pitch)
        .zip(group.samples.chunks_exact_mut(pitch));
    for (columns, samples) in stripes.skip(1).take(group.rows.len()) {
        for (x, samples) in (0..)
            .step_by(2)
            .zip(samples[1..pitch - 1].as_chunks_mut::<2>().0)
        {
            let [left, first, second, right] = columns[x..]
                .first_chunk_mut()
                .expect("the grid has a border");
            let own = [
                first.significant & !first.visited,
                second.significant & !second.visited,
            ];
            let mut todo = join::<S>(own[0], own[1]) & simd.ones(active);
            if !simd.any(todo) {
                continue;
            }
            let refined = join::<S>(first.refined, second.refined);
            let beside = join::<S>(
                neighbours::<S>(left.significant, first.significant, second.significant),
                neighbours::<S>(first.significant, second.significant, right.significant),
            );
            first.refined |= own[0];
            second.refined |= own[1];
            let mut ones = simd.bytes(0);
            loop {
                let sample = todo & (simd.bytes(0) - todo);
                todo ^= sample;
                let lanes = !sample.simd_eq(0);
                let decision = if RAW {
                    coder.read_raw(&mut group.streams, lanes)
                } else {
                    let context = (sample & (beside | refined)).min(1) + (sample & refined).min(1);
                    group.contexts.decode::<REFINEMENT, 3>(
                        &mut coder,
                        &mut group.streams,
                        context,
                        lanes,
                    )
                };
                ones |= simd.ones(decision) & sample;
                if !simd.any(todo) {
                    break;
                }
            }
            for (bit, sample) in samples.as_flattened_mut().iter_mut().enumerate() {
                *sample |= simd.has_bit(ones, bit as u32).select(plane, simd.bytes(0));
            }
        }
    }
    group.coder = coder;
}

/// D.3.4.
#[inline(never)]
#[simd]
pub fn clean_up<S: Lanes>(simd: S, group: &mut Group<S>, active: S::mask8s, plane: u8) {
    group.scan(
        active,
        plane,
        #[inline(always)]
        |at| {
            let free = at.valid & !(at.middle | at.column().visited);
            if !simd.any(free) {
                return;
            }
            let runs = (at.left | at.middle | at.right | (free ^ ROWS)).simd_eq(0);
            let mut todo = free & simd.ones(!runs);
            // The run-length decision shares a step with the other lanes' first row.
            let mut ones = at.row::<0>(free);
            if at.row::<0>(todo).any_true() {
                let context = runs.select(simd.bytes(RUN as u8), at.zero_context::<0, 0>());
                ones = at.decode::<false, 0, { RUN + 1 }>(context, ones);
            } else if runs.any_true() {
                ones = at.decode::<false, RUN, 1>(simd.bytes(0), runs);
                if !simd.any(todo | simd.ones(ones)) {
                    return;
                }
            }
            let broken = ones & runs;
            if broken.any_true() {
                let lower = at.coder.decode_uniform(at.streams, broken);
                let odd = at.coder.decode_uniform(at.streams, broken);
                let pair = lower.select(simd.bytes(8), simd.ones(broken) & 2);
                let ended = pair + (pair & simd.ones(odd));
                // The rows below the one that ended the run are coded as usual.
                todo |= (simd.bytes(0) - ended - ended) & ROWS;
                // That sample has no significant neighbour in any row, so its sign can go with row 0's.
                let value = at.decode_sign::<false, 0>(ones);
                at.record::<0>(ones & !runs | at.row::<0>(ended), value);
                at.record::<1>(at.row::<1>(ended), value);
                at.record::<2>(at.row::<2>(ended), value);
                at.record::<3>(at.row::<3>(ended), value);
            } else {
                at.code_sign::<false, 0>(ones);
            }
            at.clean::<1>(todo);
            at.clean::<2>(todo);
            at.clean::<3>(todo);
        },
    );
}

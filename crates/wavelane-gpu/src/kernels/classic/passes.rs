//! The three coding passes (T.800 D.3), within one chunk.

use cubecl::prelude::*;
use wavelane_codestream::classic::tables::{REFINEMENT, RUN, SIGN};

use super::{
    Mode,
    chunk::{ROW_0, WINDOW, Windows, after, edge, first, later_neighbours},
    coder::Coder,
};
use crate::{kernels::lanes::shuffle, tables::SIGN_CONTEXTS};

/// The progress of a significance or clean-up pass through a chunk.
#[derive(CubeType)]
pub struct Search {
    /// The samples still to be coded, and those that could be.
    pub todo: u32,
    free: u32,
    /// The top samples of the columns in run-length mode.
    pub runs: u32,
    /// Every sample that has been in `todo`.
    pub visited: u32,
    /// The samples found significant, and the negative ones among them.
    pub found: u32,
    pub negative: u32,
}

#[cube]
impl Search {
    /// `beside` are the samples that have a significant neighbour.
    pub fn new(free: u32, beside: u32, #[comptime] clean_up: bool) -> Search {
        let mut runs = 0u32;
        let mut todo = free & beside;
        if clean_up {
            let alone = free & !beside;
            let pairs = alone & alone << 1;
            runs = pairs & pairs << 2 & ROW_0;
            todo = free & !((runs >> 3) * 7);
        }
        Search {
            todo,
            free,
            runs,
            visited: todo,
            found: 0,
            negative: 0,
        }
    }

    fn context(&self, shared: &[u32], table: u32, window: u32, p: u32) -> u32 {
        let zero = shared[(table + (window >> 4)) as usize] >> (4 * (window & 7)) & 15;
        select(self.runs >> p & 1 != 0, RUN as u32, zero)
    }

    /// Follows a decision of 1 at `p`. Gives the sample that has become significant, and its sign.
    ///
    /// No sample of a run has a significant neighbour, so all have the top one's `sign` entry.
    fn accept(
        &mut self,
        coder: &mut Coder,
        input: &[u32],
        shared: &mut [u32],
        p: u32,
        sign: u32,
        #[comptime] clean_up: bool,
        #[comptime] mode: Mode,
    ) -> (u32, u32) {
        let mut sample = p;
        if self.runs >> p & 1 != 0 {
            sample -= coder.number(input, shared, 2, mode);
        }
        let mut negative = coder.decode(input, shared, SIGN as u32 + (sign >> 1), mode);
        if comptime!(!mode.raw) {
            negative ^= sign & 1;
        }
        self.found |= 1 << sample;
        self.negative |= negative << sample;
        if clean_up {
            // The next column is no longer a run.
            self.runs &= after(sample & 28) >> 4;
            self.todo = self.free & after(sample) & !((self.runs >> 3) * 7);
        } else {
            self.todo |= later_neighbours(sample) & self.free;
            self.visited |= self.todo;
        }
        (sample, negative)
    }

    /// Codes the chunk in one lane.
    pub fn alone(
        &mut self,
        coder: &mut Coder,
        input: &[u32],
        shared: &mut [u32],
        table: u32,
        significant: &mut Windows,
        signs: &mut Windows,
        #[comptime] clean_up: bool,
        #[comptime] mode: Mode,
    ) {
        while self.todo != 0 {
            let p = first(self.todo);
            let window = significant.at(p);
            let context = self.context(&*shared, table, window, p);
            self.todo ^= 1 << p;
            if coder.decode(input, shared, context, mode) != 0 {
                let sign = sign_entry(&*shared, window, signs.at(p));
                let (sample, negative) = self.accept(coder, input, shared, p, sign, clean_up, mode);
                significant.add(sample, 1);
                signs.add(sample, negative);
            }
        }
    }

    /// Codes the chunk in a team, where each lane keeps the window of one sample.
    pub fn together(
        &mut self,
        coder: &mut Coder,
        input: &[u32],
        shared: &mut [u32],
        table: u32,
        significant: &Windows,
        signs: &Windows,
        #[comptime] clean_up: bool,
        #[comptime] mode: Mode,
    ) {
        let lane = UNIT_POS;
        let mut window = significant.at(lane);
        let mut sign_window = signs.at(lane);
        while self.todo != 0 {
            // A link is a sample's successor (negative if there is none), itself, and its context.
            let link = first(self.todo & after(lane)) << 10
                | lane << 5
                | self.context(&*shared, table, window, lane);
            let own_sign = sign_entry(&*shared, window, sign_window);
            let mut current = shuffle(link, first(self.todo), mode.native);
            #[allow(unused_assignments, reason = "CubeCL needs a first value")]
            let mut one = 0u32;
            // One branch for each decision: refilling waits until the loop is left.
            loop {
                let ahead = shuffle(link, current >> 10, mode.native);
                one = coder.step(shared, current % 32, mode);
                if one | current >> 31 | u32::cast_from(coder.spare() == 0) != 0 {
                    break;
                }
                current = ahead;
            }
            let p = current >> 5 & 31;
            let sign = shuffle(own_sign, p, mode.native);
            coder.refill(input);
            self.todo &= after(p);
            if one != 0 {
                let (sample, negative) = self.accept(coder, input, shared, p, sign, clean_up, mode);
                let seen = 1 << (sample + 5 - lane).min(31) & (WINDOW ^ edge(lane));
                window |= seen;
                sign_window |= seen * negative;
            }
        }
    }
}

#[cube]
fn sign_entry(shared: &[u32], window: u32, signs: u32) -> u32 {
    let negative = signs & 0x252;
    let index = negative | (window & 0x252 ^ negative) >> 1;
    shared[(SIGN_CONTEXTS + (index >> 3)) as usize] >> (4 * (index & 7)) & 15
}

/// The progress of a refinement pass through a chunk.
#[derive(CubeType)]
pub struct Refinement {
    pub todo: u32,
    /// The samples that were refined before, and those with a significant neighbour.
    pub refined: u32,
    pub beside: u32,
    /// The samples that have got a 1.
    pub ones: u32,
}

#[cube]
impl Refinement {
    fn step(&mut self, coder: &mut Coder, shared: &mut [u32], #[comptime] mode: Mode) {
        let sample = 1 << first(self.todo);
        let near = select(
            self.beside & sample != 0,
            REFINEMENT as u32 + 1,
            REFINEMENT as u32,
        );
        let context = select(self.refined & sample != 0, REFINEMENT as u32 + 2, near);
        self.todo ^= sample;
        self.ones += sample * coder.step(shared, context, mode);
    }

    pub fn run(
        &mut self,
        coder: &mut Coder,
        input: &[u32],
        shared: &mut [u32],
        #[comptime] mode: Mode,
    ) {
        while self.todo != 0 {
            // A team has one branch for each decision. Lone lanes would wait for each other.
            if mode.team {
                loop {
                    self.step(coder, shared, mode);
                    if self.todo.min(coder.spare()) == 0 {
                        break;
                    }
                }
            } else {
                self.step(coder, shared, mode);
            }
            coder.refill(input);
        }
    }
}

//! Context modelling with a sample in each byte lane.
//!
//! An encoder knows beforehand when every sample becomes significant. So all that depends on
//! neighbours is worked out once, as *times*, and a bit-plane costs only comparisons with its own.
//! The lowest plane has time 2, the next 4, and so on: a larger time is an earlier one.
//!
//! 1. [`grid`] puts the samples in scan order and finds when each becomes significant.
//! 2. [`cell`] finds the times at which a sample's contexts and passes change.
//! 3. [`planes`] sorts the samples into passes, and makes their symbols.

mod cell;
mod grid;
mod planes;

use fearless_simd::prelude::*;

use self::{
    cell::{Batch, Cell},
    grid::Grid,
    planes::Passes,
};
use super::symbols::Symbols;
use crate::{block_encoder::Input, vector::Lanes};

/// How many samples go through all planes together. Their cells stay in the first-level cache.
const BATCH: usize = 256;

/// Working memory.
pub struct Model<S: Lanes> {
    grid: Grid,
    cells: Vec<Cell<S>>,
    passes: Passes,
}

impl<S: Lanes> Model<S> {
    #[inline(always)]
    pub fn new(simd: S) -> Self {
        Self {
            grid: Grid::default(),
            cells: vec![Cell::new(simd); BATCH / S::u8s::LEN],
            passes: Passes::default(),
        }
    }

    /// Adds the passes of each plane that is to be coded. Gives the bits in the largest magnitude,
    /// if there are any passes.
    pub fn run(&mut self, simd: S, block: &Input, out: &mut Symbols) -> u32 {
        let planes = grid::load(simd, &mut self.grid, block);
        if planes == 0 {
            return 0;
        }
        grid::find_times(simd, &mut self.grid, block);
        self.passes.start(planes);
        let mut next = (0, 0);
        while 4 * next.0 < block.height {
            let batch: Batch<S> = cell::fill(simd, &self.grid, block, &mut next, &mut self.cells);
            planes::add(simd, &batch, block, &mut self.passes);
        }
        planes::finish(simd, &mut self.passes, block, out);
        planes as u32 + block.dropped_bits()
    }
}

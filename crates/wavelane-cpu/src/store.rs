//! Keeps a job's decoded blocks until the last row that needs them has been made.

use std::{collections::VecDeque, ops::Range, sync::Arc};

use wavelane_codestream::{Rect, Report, Result, Tile, TileComponent};

use crate::{
    block::{Coefficients, Pool},
    wave::{Slice, Work},
};

/// A tile's plan and the coefficients that are in memory now.
pub struct DecodedTile {
    pub plan: Arc<Tile>,
    bands: Vec<BandState>,
}

#[derive(Default)]
struct BandState {
    /// The most bits in any magnitude so far.
    bits: u8,
    /// How many of its blocks, in raster order, are done with.
    released: usize,
    /// The blocks after those, as far as the end of the last row that has a coded one.
    blocks: Vec<Option<Coefficients>>,
}

impl DecodedTile {
    /// Some blocks in a row of a sub-band's grid. Uncoded ones at the end may be left out.
    #[inline(always)]
    pub fn blocks(&self, band: usize, columns: Range<u32>, row: u32) -> &[Option<Coefficients>] {
        let state = &self.bands[band];
        if state.blocks.is_empty() {
            return &[];
        }
        let first = self.plan.bands[band].grid.index_of(columns.start, row) - state.released;
        state
            .blocks
            .get(first..first + columns.len())
            .unwrap_or_default()
    }

    /// Whether any block of a sub-band has needed more than words.
    pub fn has_wide_blocks(&self, band: usize) -> bool {
        self.bands[band].bits > 15
    }

    /// The sum, over a component's sub-bands, of a number above every magnitude decoded so far.
    pub fn magnitude_sum(&self, component: &TileComponent) -> u64 {
        self.bands[component.bands.clone()]
            .iter()
            .map(|band| 1 << band.bits)
            .sum()
    }
}

/// Whole rows of a job's tiles.
#[derive(Default)]
pub struct Store {
    tiles: VecDeque<DecodedTile>,
    /// Their columns and rows in the tile grid.
    places: Rect,
    /// What was wrong with the blocks.
    pub report: Report,
}

impl Store {
    pub fn tile(&self, column: u32, row: u32) -> &DecodedTile {
        &self.tiles[self.places.index_of(column, row)]
    }

    /// Takes in a slice's tiles and blocks.
    pub fn add(&mut self, work: &Work, slice: &mut Slice) -> Result<()> {
        let columns = work.tiles.width();
        if self.tiles.is_empty() {
            self.places = Rect::new(
                work.tiles.columns(),
                slice.first_tile_row..slice.first_tile_row,
            );
        }
        debug_assert_eq!(self.places.y0, slice.first_tile_row);
        for plan in slice.tiles.drain(..).skip(self.tiles.len()) {
            let bands = plan.bands.iter().map(|_| BandState::default()).collect();
            self.tiles.push_back(DecodedTile { plan, bands });
        }
        self.places.y1 = self.places.y0 + self.tiles.len() as u32 / columns.max(1);
        for (task, coefficients) in slice.blocks.iter().zip(slice.decoded.drain(..)) {
            let tile = &mut self.tiles[task.tile as usize];
            if let Some(what) = coefficients.damage {
                let damage = tile.plan.damaged_block(what);
                self.report.tolerate(work.order.request.partial, damage)?;
            }
            let (band, state) = (
                &tile.plan.bands[task.band as usize],
                &mut tile.bands[task.band as usize],
            );
            let index = task.block - band.first_block.unwrap_or(0) - state.released;
            if index >= state.blocks.len() {
                let width = band.grid.width() as usize;
                state
                    .blocks
                    .resize_with((index / width + 1) * width, || None);
            }
            state.bits = state.bits.max(coefficients.bits);
            state.blocks[index] = Some(coefficients);
        }
        Ok(())
    }

    /// Gives the blocks that no row from `row` on needs back to the pool.
    pub fn release(&mut self, work: &Work, row: u32, pool: &Pool) {
        let rows = row..work.order.request.area.y1;
        let first_needed = if rows.is_empty() {
            u32::MAX
        } else {
            work.tile_rows(rows.clone()).start
        };
        let finished = first_needed.clamp(self.places.y0, self.places.y1) - self.places.y0;
        self.places.y0 += finished;
        let finished = self
            .tiles
            .drain(..(finished * self.places.width()) as usize);
        pool.put(
            finished
                .flat_map(|tile| tile.bands)
                .flat_map(|band| band.blocks)
                .flatten(),
        );
        for DecodedTile { plan, bands } in &mut self.tiles {
            for (index, needed) in work
                .blocks_under(plan, rows.clone())
                .filter(|(_, needed)| !needed.is_empty())
            {
                let (grid, state) = (plan.bands[index].grid, &mut bands[index]);
                let done = grid.index_of(grid.x0, needed.y0);
                pool.put(
                    state
                        .blocks
                        .drain(..(done - state.released).min(state.blocks.len()))
                        .flatten(),
                );
                state.released = done;
            }
        }
    }
}

//! Keeps a job's decoded blocks until the last row that needs them has been made.

use std::{collections::VecDeque, sync::Arc};

use wavelane_codestream::{Rect, Report, Result, Tile, TileComponent};

use crate::{
    block_row::BlockRow,
    memory::Pool,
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
    /// How many of its grid's rows are done with.
    released: u32,
    /// The rows after those, as far as the last that has a coded block.
    rows: VecDeque<Option<BlockRow>>,
}

impl DecodedTile {
    /// A row of a sub-band's grid, if it has a coded block.
    #[inline(always)]
    pub fn block_row(&self, band: usize, row: u32) -> Option<&BlockRow> {
        let state = &self.bands[band];
        let index = row.wrapping_sub(self.plan.bands[band].grid.y0 + state.released);
        state.rows.get(index as usize)?.as_ref()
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
        for (task, block_row) in slice.tasks.iter().zip(slice.decoded.drain(..)) {
            let tile = &mut self.tiles[task.tile as usize];
            for what in &block_row.damage {
                let damage = tile.plan.damaged_block(what);
                self.report.tolerate(work.order.request.partial, damage)?;
            }
            let state = &mut tile.bands[task.band];
            let index = task.row - tile.plan.bands[task.band].grid.y0 - state.released;
            state.bits = state.bits.max(block_row.bits);
            state.rows.resize_with(index as usize, || None);
            state.rows.push_back(Some(block_row));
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
                .flat_map(|band| band.rows)
                .flatten()
                .map(BlockRow::into_memory),
        );
        for DecodedTile { plan, bands } in &mut self.tiles {
            for (index, needed) in work
                .samples_under(plan, rows.clone())
                .filter(|(_, needed)| !needed.is_empty())
            {
                let (band, state) = (&plan.bands[index], &mut bands[index]);
                let done = (needed.y0 >> band.block_size.y) - band.grid.y0;
                let count = ((done - state.released) as usize).min(state.rows.len());
                pool.put(
                    state
                        .rows
                        .drain(..count)
                        .flatten()
                        .map(BlockRow::into_memory),
                );
                state.released = done;
                if let Some(Some(block_row)) = state.rows.front_mut() {
                    block_row.trim(band, needed.y0, pool);
                }
            }
        }
    }
}

//! Keeps a job's decoded blocks until the last row that needs them has been made.

use std::{collections::VecDeque, sync::Arc};

use wavelane_codestream::{Error, Rect, Report, Result, Tile, TileComponent, grow};

use crate::{
    block::{Decoded, Pool},
    wave::{Slice, Work},
};

/// A tile's plan and the coefficients that are in memory now.
pub struct DecodedTile {
    pub plan: Arc<Tile>,
    /// Beside the plan's blocks.
    pub blocks: Vec<Option<Decoded>>,
    bands: Vec<BandState>,
}

#[derive(Clone, Copy, Default)]
struct BandState {
    /// The most bits in any magnitude so far.
    bits: u8,
    /// How many of its blocks, in raster order, are done with.
    released: usize,
}

impl DecodedTile {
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
            let mut blocks = Vec::new();
            blocks
                .try_reserve_exact(plan.blocks.len())
                .map_err(|error| Error::Limit(error.to_string()))?;
            blocks.resize_with(plan.blocks.len(), || None);
            let mut bands = Vec::new();
            grow(&mut bands, plan.bands.len())?;
            self.tiles.push_back(DecodedTile {
                plan,
                blocks,
                bands,
            });
        }
        self.places.y1 = self.places.y0 + self.tiles.len() as u32 / columns.max(1);
        for (task, coefficients) in slice.blocks.iter().zip(slice.decoded.drain(..)) {
            let tile = &mut self.tiles[task.tile as usize];
            if let Some(what) = coefficients.damage {
                let damage =
                    Error::Damaged(format!("tile {}: a code-block has {what}", tile.plan.index));
                self.report.tolerate(work.order.request.partial, damage)?;
            }
            let band = &mut tile.bands[task.band as usize];
            band.bits = band.bits.max(coefficients.bits);
            tile.blocks[task.block] = Some(coefficients);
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
        pool.put(finished.flat_map(|tile| tile.blocks).flatten());
        for DecodedTile {
            plan,
            blocks,
            bands,
        } in &mut self.tiles
        {
            for (index, needed) in work.blocks_under(plan, rows.clone()) {
                let (band, state) = (&plan.bands[index], &mut bands[index]);
                if let Some(first) = band.first_block.filter(|_| !needed.is_empty()) {
                    let done = band.grid.index_of(band.grid.x0, needed.y0);
                    pool.put(
                        blocks[first + state.released..first + done]
                            .iter_mut()
                            .filter_map(Option::take),
                    );
                    state.released = done;
                }
            }
        }
    }
}

//! Finds the rows of a sub-band among its decoded blocks.

use wavelane_codestream::Rect;

use super::STEPS;
use crate::{block_row::BlockRow, store::DecodedTile};

/// The part of a sub-band that a synthesis reads.
#[derive(Clone, Copy, Default)]
pub struct BandWindow {
    /// An index into the tile's sub-bands.
    pub band: usize,
    pub samples: Rect,
}

impl BandWindow {
    /// The blocks that hold each of some rows, where any of them is coded.
    #[inline(always)]
    pub fn blocks<'a>(
        &self,
        tile: &'a DecodedTile,
        rows: &[u32; STEPS],
    ) -> [Option<&'a BlockRow>; STEPS] {
        let mut blocks = [None; STEPS];
        if !self.samples.is_empty() {
            let size = tile.plan.bands[self.band].block_size.y;
            for step in 0..STEPS {
                blocks[step] = match step > 0 && rows[step] >> size == rows[step - 1] >> size {
                    true => blocks[step - 1],
                    false => tile.block_row(self.band, rows[step] >> size),
                };
            }
        }
        blocks
    }
}

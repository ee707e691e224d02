//! The plan for a tile: flat tables of the sub-bands, blocks and bytes that a request needs.

use std::ops::Range;

use crate::{BlockStyle, CellSize, Component, Error, Orientation, Rect, Wavelet};

/// What to decode.
#[derive(Clone, Debug)]
pub struct Request {
    /// The pixels wanted, on the reference grid reduced by `reduce`.
    pub area: Rect,
    /// How many resolution levels to discard.
    pub reduce: u8,
    /// How many quality layers to use at most.
    pub layers: u16,
    /// Whether cut or damaged data is reported as a loss instead of being an error.
    pub partial: bool,
    /// The most working memory to use, in bytes.
    pub memory_limit: u64,
}

/// Everything that a request needs of one tile.
#[derive(Debug, Default)]
pub struct Tile {
    /// The tile's index.
    pub index: u16,
    /// Whether the first three of `components` are RCT or ICT coded.
    pub component_transform: bool,
    /// The components that are needed, in rising order.
    pub components: Vec<TileComponent>,
    /// The sub-bands of all components.
    pub bands: Vec<Band>,
    /// The blocks of all sub-bands.
    pub blocks: Vec<Block>,
    pub(crate) chunks: Vec<Chunk>,
}

/// One component of a tile.
#[derive(Debug)]
pub struct TileComponent {
    /// The component's index in the codestream.
    pub index: u16,
    /// Its depth, sign and subsampling.
    pub format: Component,
    /// Its wavelet filter.
    pub wavelet: Wavelet,
    /// Its samples at the wanted resolution.
    pub rect: Rect,
    /// Its entries in [`Tile::bands`]: LL, then HL, LH and HH of each level up to the wanted one.
    pub bands: Range<usize>,
}

impl TileComponent {
    /// The number of wavelet levels to undo.
    pub fn levels(&self) -> u8 {
        (self.bands.len() / 3) as u8
    }

    /// The samples of each sub-band from which `window` is made, finest level first.
    pub fn windows(&self, window: Rect) -> impl Iterator<Item = (usize, Rect)> {
        let (mut rect, mut window) = (self.rect, window.intersect(self.rect));
        self.bands.clone().rev().map(move |band| {
            let Some(high) = (band - self.bands.start).checked_sub(1) else {
                return (band, window);
            };
            let support = self.wavelet.support(window);
            let samples = support.intersect(rect.band(Orientation::of_resolution(1)[high % 3]));
            if high % 3 == 0 {
                rect = rect.band(Orientation::LL);
                window = support.intersect(rect);
            }
            (band, samples)
        })
    }
}

/// One sub-band of a tile-component.
#[derive(Debug)]
pub struct Band {
    /// Which filters made it.
    pub orientation: Orientation,
    /// Its samples.
    pub rect: Rect,
    /// The size of its code-blocks, as limited by precincts.
    pub block_size: CellSize,
    /// The style of its code-blocks.
    pub block_style: BlockStyle,
    /// The columns and rows of the blocks that are needed.
    pub grid: Rect,
    /// Where those start in [`Tile::blocks`], in raster order. `None` if none has any data.
    pub first_block: Option<usize>,
    /// Mb, the number of magnitude bit-planes (equation E-2), plus `roi_shift`.
    pub planes: u16,
    /// The region-of-interest shift (Annex H).
    pub roi_shift: u8,
    /// The quantisation step (equation E-3), or `None` if the wavelet is reversible.
    pub step: Option<f64>,
}

impl Band {
    /// The samples of the needed blocks in one row of its grid.
    pub fn row_of_blocks(&self, row: u32) -> Rect {
        let cell = |x| self.rect.cell(self.block_size, x, row);
        cell(self.grid.x0).union(cell(self.grid.x1.saturating_sub(1)))
    }
}

/// The coded data of one code-block.
#[derive(Clone, Copy, Debug, Default)]
pub struct Block {
    /// The number of coding passes; 0 if the block is empty.
    pub passes: u8,
    /// One more than the bit-plane of the first pass: at most 31.
    pub planes: u8,
    /// Whether it is an HT block. Its first chunk is then the clean-up segment.
    pub ht: bool,
    /// The total length of its chunks.
    pub bytes: u32,
    pub(crate) first_chunk: u32,
    pub(crate) last_chunk: u32,
}

/// The part of a codeword segment that one packet holds.
#[derive(Clone, Copy, Debug)]
pub struct Chunk {
    pub(crate) offset: u64,
    pub(crate) length: u32,
    pub(crate) next: u32,
    /// The number of the block's passes that are complete with it.
    pub passes: u8,
}

impl Chunk {
    /// Where its bytes lie in the source.
    pub fn range(&self) -> Range<u64> {
        self.offset..self.offset + u64::from(self.length)
    }
}

impl Tile {
    /// The chunks of a block that is not empty, in order.
    pub fn chunks(&self, block: Block) -> impl Iterator<Item = &Chunk> {
        let indices = std::iter::successors(Some(block.first_chunk), move |&index| {
            (index != block.last_chunk).then(|| self.chunks[index as usize].next)
        });
        indices.map(|index| &self.chunks[index as usize])
    }

    /// How many wavelet levels of a sub-band's component are finer than its own.
    pub fn finer_levels(&self, band: usize) -> usize {
        let component = self.components.partition_point(|it| it.bands.end <= band);
        (self.components[component].bands.end - 1 - band) / 3
    }

    /// The columns of the resolution level that a sub-band other than LL helps to make.
    pub fn resolution_columns(&self, band: usize) -> Option<Range<u32>> {
        let level = Orientation::of_resolution(1);
        let hl = band
            - level
                .iter()
                .position(|&it| it == self.bands[band].orientation)?;
        let (high, low) = (self.bands[hl].rect, self.bands[hl + 1].rect);
        Some(low.x0 + high.x0..low.x1 + high.x1)
    }

    /// The needed blocks in one row of a sub-band's grid, unless none of the sub-band's has data.
    pub fn row_of_blocks(&self, band: usize, row: u32) -> &[Block] {
        let Band {
            grid, first_block, ..
        } = self.bands[band];
        first_block.map_or(&[], |first| {
            &self.blocks[first + grid.index_of(grid.x0, row)..][..grid.width() as usize]
        })
    }

    /// The error for one of its blocks that has `what`.
    pub fn damaged_block(&self, what: &str) -> Error {
        Error::Damaged(format!("tile {}: a code-block has {what}", self.index))
    }

    /// The memory that its tables take, in bytes.
    pub fn memory(&self) -> u64 {
        (size_of_val(&*self.bands) + size_of_val(&*self.blocks) + size_of_val(&*self.chunks)) as u64
    }
}

//! Writes a codestream around blocks that are already coded.
//!
//! The blocks' bytes wait in a [`Store`]. A [`Writer`] makes the markers and packet headers, and a
//! [`Stream`] that lists them and the blocks' bytes in order. That copies no block, so rate
//! control can afford to try several.

mod markers;
mod packet;
mod store;
mod stream;
mod tile;

use std::{collections::BTreeMap, ops::Range};

pub use self::{store::Store, stream::Stream};
pub use crate::coding::{ByComponent, Parameters, Quantization, Volume};
use crate::{BlockStyle, Header, Request, Result, Tile, Wavelet, layout::Layout, marker};

/// Where a tile is cut into tile-parts: wherever one of these indices changes from a packet to the
/// next. It is also cut before a part would pass 4 GiB.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[allow(missing_docs, reason = "the type's own line says it")]
pub struct TileParts {
    pub by_resolution: bool,
    pub by_component: bool,
    pub by_layer: bool,
}

/// The code-blocks of a whole image.
#[derive(Clone, Debug, Default)]
pub struct Coded {
    /// By tile, then in the order of [`Tile::bands`], then in raster order. Any that are left off
    /// the end are empty.
    pub blocks: Vec<CodedBlock>,
    /// The cuts of all blocks.
    pub cuts: Vec<Cut>,
}

/// One code-block.
#[derive(Clone, Debug, Default)]
pub struct CodedBlock {
    /// Where its bytes start in the [`Store`].
    pub offset: u64,
    /// One more than the bit-plane of the first pass.
    pub planes: u8,
    /// Its entries in [`Coded::cuts`]: at least one at the end of each codeword segment.
    pub cuts: Range<u32>,
}

/// A place at which a block can end, in a layer or for good.
#[derive(Clone, Copy, Debug, Default)]
pub struct Cut {
    /// The block's passes up to here.
    pub passes: u8,
    /// The block's bytes up to here.
    pub end: u32,
    /// The layer that brings the block up to here, which is never below that of the cut before.
    /// One that the tile lacks leaves these passes out.
    pub layer: u16,
}

impl Coded {
    /// The cuts of one of its blocks.
    pub fn cuts_of(&self, block: &CodedBlock) -> &[Cut] {
        &self.cuts[block.cuts.start as usize..block.cuts.end as usize]
    }
}

/// All that a codestream says besides its blocks.
#[derive(Clone, Debug)]
pub struct Writer {
    /// The main header. CAP and the HT flag of Rsiz follow from the block styles.
    pub header: Header,
    /// The parameters of the tiles that have their own.
    pub tiles: BTreeMap<u16, Parameters>,
    /// Where tile-parts start.
    pub tile_parts: TileParts,
    /// Whether PLT lists the packets' lengths.
    pub plt: bool,
}

impl Writer {
    /// A tile's components and sub-bands, without blocks.
    pub fn tile(&self, index: u16) -> Result<Tile> {
        Ok(self.layout(index)?.tile)
    }

    /// The number of tiles.
    pub fn tile_count(&self) -> u16 {
        self.header.tiles().area() as u16
    }

    fn layout(&self, index: u16) -> Result<Layout> {
        let request = Request {
            area: self.header.image,
            reduce: 0,
            layers: u16::MAX,
            partial: false,
            memory_limit: u64::MAX,
        };
        let (index, across) = (u32::from(index), self.header.tiles().width());
        Layout::new(
            &self.header,
            (self.tiles.get(&(index as u16))).unwrap_or(&Parameters::default()),
            (index % across, index / across),
            &request,
            &Vec::from_iter(0..self.header.components.len() as u16),
        )
    }

    /// Arranges the codestream.
    pub fn write<'a>(&self, coded: &Coded, store: &'a Store) -> Result<Stream<'a>> {
        let mut stream = Stream::new(store, self.header.components.len());
        let (mut first_block, mut parts) = (0, Vec::new());
        let mut capabilities = Capabilities::default();
        for index in 0..self.tile_count() {
            let layout = self.layout(index)?;
            capabilities.add(&layout.tile);
            let lengths = tile::write(self, &layout, coded, &mut first_block, &mut stream)?;
            parts.extend(lengths.into_iter().map(|length| (index, length)));
        }
        stream.push_bytes(&marker::EOC.to_be_bytes());
        stream.prepend(&markers::main_header(self, capabilities, &parts)?);
        Ok(stream)
    }
}

/// What CAP must say of the tiles (T.814 A.3).
#[derive(Clone, Copy, Default)]
struct Capabilities {
    ht: bool,
    classic: bool,
    irreversible: bool,
    roi: bool,
    /// B, the bound on magnitudes (T.814 8.7.3).
    magnitude_bits: u16,
}

impl Capabilities {
    fn add(&mut self, tile: &Tile) {
        for component in &tile.components {
            let irreversible = component.wavelet == Wavelet::Irreversible;
            for (index, band) in tile.bands[component.bands.clone()].iter().enumerate() {
                let ht = band.block_style.has(BlockStyle::HT);
                self.ht |= ht;
                self.classic |= !ht;
                self.irreversible |= ht && irreversible;
                self.roi |= band.roi_shift > 0;
                let level = u16::from(component.levels()) - index.saturating_sub(1) as u16 / 3;
                let bits = match irreversible {
                    true => (band.planes + 1).saturating_sub(level),
                    false => band.planes,
                };
                self.magnitude_bits = self.magnitude_bits.max(bits.min(31));
            }
        }
    }
}

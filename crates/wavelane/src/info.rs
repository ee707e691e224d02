//! What a file's headers say.

use wavelane_codestream::{BlockStyle, CellSize, Header, Progression, Wavelet};

use crate::{Alpha, ColorSpace, Container, Depth, Image, Metadata};

/// What a file's headers say.
#[derive(Clone, Debug, PartialEq)]
pub struct Info {
    /// The kind of file.
    pub container: Container,
    /// The width at full resolution.
    pub width: u32,
    /// The height at full resolution.
    pub height: u32,
    /// Where the image's top left corner lies on the reference grid.
    pub offset: (u32, u32),
    /// The components of the codestream.
    pub components: Vec<ComponentInfo>,
    /// The colour space as stored. A file that states none is taken for grey if it has one or two
    /// channels, and for RGB if it has three or four, unless it has a cinema profile (X'Y'Z') or
    /// subsampled chroma (Y'CbCr).
    pub color: ColorSpace,
    /// The channel that holds opacity, after palette and channel order.
    pub alpha: Option<Alpha>,
    /// The number of palette entries, if there is a palette.
    pub palette_entries: Option<usize>,
    /// How the samples are coded.
    pub coding: Coding,
    /// Profile, resolution and the like.
    pub metadata: Metadata,
    /// Breaches of the standard in the headers.
    pub warnings: Vec<String>,
}

/// One component of the codestream.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ComponentInfo {
    /// Samples in a row, at full resolution.
    pub width: u32,
    /// The number of rows, at full resolution.
    pub height: u32,
    /// The range of its samples.
    pub depth: Depth,
    /// The distance between samples on the reference grid, across and down.
    pub subsampling: (u8, u8),
}

/// The main header's coding choices for the first component. Tiles and other components can differ.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Coding {
    /// The capabilities field, Rsiz, which names the profile.
    pub profile: u16,
    /// The block coder.
    pub block_coder: BlockCoder,
    /// The 5/3 wavelet, which can be lossless, and not the 9/7.
    pub reversible: bool,
    /// Whether the first three components pass through the RCT or ICT.
    pub component_transform: bool,
    /// The fewest wavelet levels of any component: the limit for reduction.
    pub levels: u8,
    /// The number of quality layers.
    pub layers: u16,
    /// The progression order: `LRCP`, `RLCP`, `RPCL`, `PCRL` or `CPRL`.
    pub progression: &'static str,
    /// The width and height of a tile.
    pub tile_size: (u32, u32),
    /// Where the first tile's top left corner lies on the reference grid.
    pub tile_offset: (u32, u32),
    /// The number of tiles across and down.
    pub tiles: (u32, u32),
    /// The width and height of a code-block.
    pub block_size: (u32, u32),
    /// The code-block style switches that are on, such as `bypass`.
    pub block_styles: Vec<&'static str>,
    /// The width and height of a precinct at each resolution, lowest first.
    pub precinct_sizes: Vec<(u32, u32)>,
}

/// How code-blocks are coded.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum BlockCoder {
    /// Part 1's arithmetic coder.
    Classic,
    /// Part 15's high-throughput coder.
    Ht,
    /// Either, block by block.
    Mixed,
}

impl Info {
    pub(crate) fn new(image: &Image) -> Self {
        let (header, boxes, color) = (
            image.codestream.header(),
            &image.boxes,
            image.channels.color,
        );
        let components = header.components.iter().map(|component| {
            let samples = header.image.subsample(component.dx, component.dy);
            ComponentInfo {
                width: samples.width(),
                height: samples.height(),
                depth: Depth {
                    bits: component.depth,
                    signed: component.signed,
                },
                subsampling: (component.dx, component.dy),
            }
        });
        Self {
            container: boxes.container,
            width: header.image.width(),
            height: header.image.height(),
            offset: (header.image.x0, header.image.y0),
            components: components.collect(),
            color,
            alpha: image.channels.ordered(color).1,
            palette_entries: boxes.palette.first().map(|column| column.values.len()),
            coding: Coding::new(header),
            metadata: boxes.metadata.clone(),
            warnings: boxes.warnings.clone(),
        }
    }
}

impl Coding {
    /// The names of the code-block style switches, and their flags.
    pub const BLOCK_STYLES: [(&str, u8); 6] = [
        ("bypass", BlockStyle::BYPASS),
        ("reset", BlockStyle::RESET),
        ("terminate", BlockStyle::TERMINATE),
        ("causal", BlockStyle::CAUSAL),
        ("predictable", BlockStyle::PREDICTABLE),
        ("segmentation", BlockStyle::SEGMENTATION),
    ];

    fn new(header: &Header) -> Self {
        let (tile, first) = (header.tile_style(), header.component_style(0));
        let style = first.block_style;
        let size = |cell: &CellSize| (1 << cell.x, 1 << cell.y);
        Self {
            profile: header.profile,
            block_coder: match (style.has(BlockStyle::HT), style.has(BlockStyle::MIXED)) {
                (false, _) => BlockCoder::Classic,
                (true, false) => BlockCoder::Ht,
                (true, true) => BlockCoder::Mixed,
            },
            reversible: first.wavelet == Wavelet::Reversible,
            component_transform: tile.component_transform,
            levels: levels(header, 0..header.components.len() as u16),
            layers: tile.layers,
            progression: match tile.progression {
                Progression::LRCP => "LRCP",
                Progression::RLCP => "RLCP",
                Progression::RPCL => "RPCL",
                Progression::PCRL => "PCRL",
                Progression::CPRL => "CPRL",
            },
            tile_size: header.tile_size,
            tile_offset: header.tile_origin,
            tiles: (header.tiles().width(), header.tiles().height()),
            block_size: size(&first.block_size),
            block_styles: Self::BLOCK_STYLES
                .iter()
                .filter(|s| style.has(s.1))
                .map(|s| s.0)
                .collect(),
            precinct_sizes: first.precincts.iter().map(size).collect(),
        }
    }
}

/// The fewest wavelet levels of these components.
pub(crate) fn levels(header: &Header, components: impl Iterator<Item = u16>) -> u8 {
    components
        .map(|index| header.component_style(index).levels)
        .min()
        .unwrap_or(0)
}

//! Every choice that a codestream can make.

use std::collections::BTreeMap;

use crate::geometry::Rect;

/// The image's geometry (SIZ), how its tiles are coded and how the codestream is laid out.
#[derive(Clone, Debug)]
pub struct Options {
    /// Width and height on the reference grid.
    pub size: [u32; 2],
    /// XOsiz and YOsiz.
    pub offset: [u32; 2],
    /// XTsiz and YTsiz; `None` is one tile.
    pub tile_size: Option<[u32; 2]>,
    /// XTOsiz and YTOsiz.
    pub tile_offset: [u32; 2],
    /// Depth, sign and subsampling of each component.
    pub components: Vec<Component>,
    /// What the main header says.
    pub coding: Coding,
    /// Tiles, by index, whose headers say something else.
    pub tile_codings: BTreeMap<usize, Coding>,
    /// Each tile is cut at random packets into this many tile-parts.
    pub tile_parts: u8,
    /// Shuffles the tile-parts of different tiles.
    pub interleave: bool,
    /// Where packet headers go.
    pub packet_headers: PacketHeaders,
    /// Writes tile-part lengths.
    pub tlm: bool,
    /// Writes packet lengths.
    pub plt: bool,
    /// Gives the last tile-part a Psot of 0.
    pub open_ended: bool,
    /// Drops a random number of final passes from about half of the code-blocks. An HT block may
    /// then end with SigProp and MagRef passes.
    pub drop_passes: bool,
    /// Starts HT blocks with placeholder passes and writes CPF, as a transcoder does.
    pub placeholder_passes: bool,
    /// Gives HT blocks several sets, where there are several layers.
    pub multiple_sets: bool,
    /// Seeds the writer's free choices, such as which passes go into which layer.
    pub seed: u64,
}

/// One component's entry in SIZ.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Component {
    /// Bits per sample, the sign included.
    pub depth: u8,
    /// Whether samples are signed.
    pub signed: bool,
    /// XRsiz and YRsiz.
    pub subsampling: [u8; 2],
}

/// How a tile is coded.
#[derive(Clone, Debug)]
pub struct Coding {
    /// The order of all packets that `changes` leave over.
    pub progression: Progression,
    /// Progression order changes (POC).
    pub changes: Vec<ProgressionChange>,
    /// The number of quality layers.
    pub layers: u16,
    /// RCT or ICT on the first three components, as their wavelet decides.
    pub color_transform: bool,
    /// Writes SOP before each packet.
    pub sop: bool,
    /// Writes EPH after each packet header.
    pub eph: bool,
    /// The style of components that have none of their own.
    pub style: Style,
    /// Components, by index, with a style of their own.
    pub component_styles: BTreeMap<usize, Style>,
}

/// How a tile-component is coded.
#[derive(Clone, Debug)]
pub struct Style {
    /// Decomposition levels, 0 to 32.
    pub levels: u8,
    /// Base-2 logarithms of the code-block's width and height.
    pub block_size: [u8; 2],
    /// The block coder.
    pub block_coder: BlockCoder,
    /// The coding passes' switches. Those that the block coder forbids are ignored.
    pub block_style: BlockStyle,
    /// PPx and PPy from the lowest resolution up; the last pair repeats. Empty means maximal.
    pub precincts: Vec<[u8; 2]>,
    /// The step sizes, and with them the wavelet.
    pub quantization: Quantization,
    /// Guard bits, 0 to 7. Coefficients that would need more are clamped.
    pub guard_bits: u8,
    /// The max-shift of a region of interest made of random coefficients; 0 is none.
    pub roi_shift: u8,
}

/// How code-blocks are coded.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum BlockCoder {
    /// T.800's arithmetic coder.
    Classic,
    /// T.814's high-throughput coder.
    Ht,
    /// Either, at random for each block.
    Mixed,
}

/// The switches of Table A.19.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct BlockStyle {
    /// Selective arithmetic coding bypass.
    pub bypass: bool,
    /// Reset of the context probabilities after each pass.
    pub reset: bool,
    /// Termination after each pass.
    pub terminate_all: bool,
    /// Vertically causal contexts.
    pub causal: bool,
    /// Predictable termination.
    pub predictable: bool,
    /// Segmentation symbols.
    pub segmentation: bool,
}

/// The quantization styles of Table A.28. Steps are (exponent, mantissa) pairs.
#[derive(Clone, Debug, PartialEq)]
pub enum Quantization {
    /// The reversible 5/3 wavelet.
    None,
    /// The 9/7 wavelet, with every step derived from the LL band's.
    Derived((u8, u16)),
    /// The 9/7 wavelet, with these steps for the bands in order; the list repeats.
    Expounded(Vec<(u8, u16)>),
}

/// The progression orders of Table A.16, outermost loop first.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Progression {
    /// Layer, resolution, component, position.
    Lrcp,
    /// Resolution, layer, component, position.
    Rlcp,
    /// Resolution, position, component, layer.
    Rpcl,
    /// Position, component, resolution, layer.
    Pcrl,
    /// Component, position, resolution, layer.
    Cprl,
}

/// One entry of POC: the packets within these bounds that are not yet written.
#[derive(Clone, Debug, PartialEq)]
pub struct ProgressionChange {
    /// RSpoc to REpoc.
    pub resolutions: std::ops::Range<u8>,
    /// CSpoc to CEpoc.
    pub components: std::ops::Range<usize>,
    /// LYEpoc.
    pub layers: u16,
    /// Ppoc.
    pub progression: Progression,
}

/// Where packet headers go.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum PacketHeaders {
    /// Before their bodies.
    Inline,
    /// In the main header.
    Ppm,
    /// In the tile-part headers.
    Ppt,
}

impl Options {
    /// An ordinary lossless image of unsigned components: one tile, one layer, five levels.
    pub fn new(width: u32, height: u32, components: usize, depth: u8) -> Self {
        Self {
            size: [width, height],
            offset: [0, 0],
            tile_size: None,
            tile_offset: [0, 0],
            components: vec![
                Component {
                    depth,
                    signed: false,
                    subsampling: [1, 1]
                };
                components
            ],
            coding: Coding {
                progression: Progression::Lrcp,
                changes: Vec::new(),
                layers: 1,
                color_transform: components >= 3,
                sop: false,
                eph: false,
                style: Style {
                    levels: 5,
                    block_size: [6, 6],
                    block_coder: BlockCoder::Classic,
                    block_style: BlockStyle::default(),
                    precincts: Vec::new(),
                    quantization: Quantization::None,
                    guard_bits: 2,
                    roi_shift: 0,
                },
                component_styles: BTreeMap::new(),
            },
            tile_codings: BTreeMap::new(),
            tile_parts: 1,
            interleave: false,
            packet_headers: PacketHeaders::Inline,
            tlm: false,
            plt: false,
            open_ended: false,
            drop_passes: false,
            placeholder_passes: false,
            multiple_sets: false,
            seed: 0,
        }
    }

    /// The image's area on the reference grid.
    pub fn area(&self) -> Rect {
        let [x0, y0] = self.offset.map(u64::from);
        Rect {
            x0,
            y0,
            x1: x0 + u64::from(self.size[0]),
            y1: y0 + u64::from(self.size[1]),
        }
    }

    /// The tiles on the reference grid, in raster order (B.3).
    pub fn tiles(&self) -> Vec<Rect> {
        self.area()
            .cells(self.nominal_tile_size(), self.tile_offset.map(u64::from))
            .1
    }

    /// The largest reduction that every tile-component allows.
    pub fn max_reduce(&self) -> u8 {
        let components = 0..self.components.len();
        let levels = components.flat_map(|c| self.styles(c).map(|style| style.levels));
        levels.min().expect("an image has a component")
    }

    /// Whether a component uses the 5/3 wavelet in every tile.
    pub fn is_reversible(&self, component: usize) -> bool {
        self.styles(component).all(Style::is_reversible)
    }

    /// How a tile is coded.
    pub fn coding_of(&self, tile: usize) -> &Coding {
        self.tile_codings.get(&tile).unwrap_or(&self.coding)
    }

    /// Every coding that a header states, whether or not a tile uses it.
    pub(crate) fn codings(&self) -> impl Iterator<Item = &Coding> {
        self.tile_codings.values().chain([&self.coding])
    }

    pub(crate) fn uses_ht(&self) -> bool {
        self.codings()
            .flat_map(Coding::styles)
            .any(|style| style.block_coder != BlockCoder::Classic)
    }

    pub(crate) fn nominal_tile_size(&self) -> [u64; 2] {
        let area = self.area();
        self.tile_size
            .map_or([area.x1, area.y1], |size| size.map(u64::from))
    }

    fn styles(&self, component: usize) -> impl Iterator<Item = &Style> {
        (0..self.tiles().len()).map(move |tile| self.coding_of(tile).style_of(component))
    }
}

impl Component {
    /// The DC level shift (G.1.2).
    pub fn offset(&self) -> i64 {
        if self.signed {
            0
        } else {
            1 << (self.depth - 1)
        }
    }

    /// The smallest and the largest sample.
    pub fn limits(&self) -> (i64, i64) {
        let half = 1 << (self.depth - 1);
        (self.offset() - half, self.offset() + half - 1)
    }
}

impl Coding {
    /// How a component is coded.
    pub fn style_of(&self, component: usize) -> &Style {
        self.component_styles.get(&component).unwrap_or(&self.style)
    }

    /// Every style that its header states.
    pub(crate) fn styles(&self) -> impl Iterator<Item = &Style> {
        self.component_styles.values().chain([&self.style])
    }

    /// The changes, then one that takes every packet left.
    pub(crate) fn volumes(&self, components: usize) -> Vec<ProgressionChange> {
        let rest = ProgressionChange {
            resolutions: 0..33,
            components: 0..components,
            layers: self.layers,
            progression: self.progression,
        };
        self.changes.iter().cloned().chain([rest]).collect()
    }

    /// The bits that a component's samples take after the reversible colour transform.
    pub(crate) fn range_of(&self, index: usize, component: &Component) -> u8 {
        component.depth + u8::from(self.color_transform && matches!(index, 1 | 2))
    }
}

impl Style {
    /// Whether this is the 5/3 wavelet.
    pub fn is_reversible(&self) -> bool {
        self.quantization == Quantization::None
    }

    /// The code-block style byte (Table A.19; T.814 Tables A.3 and A.4).
    pub(crate) fn block_style_bits(&self) -> u8 {
        let bits = self.block_style.bits();
        match self.block_coder {
            BlockCoder::Classic => bits,
            BlockCoder::Ht => 0x40 | bits & 0x08,
            BlockCoder::Mixed => 0xC0 | bits & 0x3A,
        }
    }

    /// PPx and PPy.
    pub(crate) fn precinct(&self, resolution: u8) -> [u8; 2] {
        let listed = self
            .precincts
            .get(usize::from(resolution))
            .or(self.precincts.last());
        listed.copied().unwrap_or([15, 15])
    }

    /// The exponent and mantissa of a band, counted from LL, for samples of `range` bits.
    pub(crate) fn step(&self, band: usize, range: u8) -> (u8, u16) {
        match &self.quantization {
            Quantization::None => (range + gain(band), 0),
            Quantization::Derived((exponent, mantissa)) => {
                (exponent - (band.saturating_sub(1) / 3) as u8, *mantissa) // (E-5)
            }
            Quantization::Expounded(steps) => steps[band % steps.len()],
        }
    }
}

/// The base-2 logarithm of a band's gain (Table E.1); bands count from LL.
pub(crate) fn gain(band: usize) -> u8 {
    if band == 0 { 0 } else { [2, 1, 1][band % 3] }
}

impl BlockStyle {
    /// The style that COD writes as `bits`.
    pub fn from_bits(bits: u8) -> Self {
        let [
            bypass,
            reset,
            terminate_all,
            causal,
            predictable,
            segmentation,
        ] = std::array::from_fn(|bit| bits >> bit & 1 == 1);
        Self {
            bypass,
            reset,
            terminate_all,
            causal,
            predictable,
            segmentation,
        }
    }

    fn bits(self) -> u8 {
        let Self {
            bypass,
            reset,
            terminate_all,
            causal,
            predictable,
            segmentation,
        } = self;
        let flags = [
            segmentation,
            predictable,
            causal,
            terminate_all,
            reset,
            bypass,
        ];
        flags
            .into_iter()
            .fold(0, |bits, flag| bits << 1 | u8::from(flag))
    }
}

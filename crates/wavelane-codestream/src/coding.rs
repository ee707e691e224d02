//! Coding parameters: the COD, COC, QCD, QCC, RGN and POC marker segments (T.800 A.6).

use std::{collections::BTreeMap, ops::Range, str::FromStr};

use crate::{
    CellSize, Error, Rect, Result,
    marker::{self, Segment, part_2},
};

/// The most entries of POC in a main header or a tile. Each costs a look at every component.
const MOST_VOLUMES: usize = 256;

/// The order of packets (Table A.16), from the slowest-moving index to the fastest.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs, reason = "Layer, Resolution, Component and Position")]
pub enum Progression {
    LRCP,
    RLCP,
    RPCL,
    PCRL,
    CPRL,
}

impl Progression {
    /// Every order with its name, by its number.
    pub const NAMES: &[(&str, Self)] = &[
        ("LRCP", Self::LRCP),
        ("RLCP", Self::RLCP),
        ("RPCL", Self::RPCL),
        ("PCRL", Self::PCRL),
        ("CPRL", Self::CPRL),
    ];

    fn read(segment: &mut Segment) -> Result<Self> {
        let order = Self::NAMES.get(usize::from(segment.u8()?));
        order
            .map(|&(_, order)| order)
            .ok_or_else(|| segment.damaged("unknown progression order"))
    }
}

impl FromStr for Progression {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self> {
        let found = Self::NAMES
            .iter()
            .find(|it| it.0.eq_ignore_ascii_case(name));
        found.map(|&(_, order)| order).ok_or_else(|| {
            Error::Request(format!(
                "unknown progression {name:?}; expected LRCP, RLCP, RPCL, PCRL or CPRL"
            ))
        })
    }
}

/// The wavelet filter (Table A.20).
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Wavelet {
    /// The reversible 5/3 filter, on integers.
    Reversible,
    /// The irreversible 9/7 filter, on floats.
    Irreversible,
}

impl Wavelet {
    /// How many sub-band samples on each side take part in a pair of output samples.
    pub const fn reach(self) -> u32 {
        match self {
            Self::Reversible => 1,
            Self::Irreversible => 2,
        }
    }

    /// The sub-band samples from which `window` of a resolution level is made, before clipping.
    pub fn support(self, window: Rect) -> Rect {
        if window.is_empty() {
            return Rect::default();
        }
        let span = |start: u32, end: u32| {
            (start / 2).saturating_sub(self.reach())..end.div_ceil(2) + self.reach()
        };
        Rect::new(span(window.x0, window.x1), span(window.y0, window.y1))
    }
}

/// The code-block style switches (Table A.19, and T.814 A.4).
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct BlockStyle(pub u8);

impl BlockStyle {
    /// Selective arithmetic coding bypass.
    pub const BYPASS: u8 = 0x01;
    /// Context probabilities are reset after each pass.
    pub const RESET: u8 = 0x02;
    /// Every pass is terminated.
    pub const TERMINATE: u8 = 0x04;
    /// Contexts do not look at the stripe below.
    pub const CAUSAL: u8 = 0x08;
    /// Predictable termination.
    pub const PREDICTABLE: u8 = 0x10;
    /// A segmentation symbol ends each bit-plane.
    pub const SEGMENTATION: u8 = 0x20;
    /// Blocks use the HT coder.
    pub const HT: u8 = 0x40;
    /// With [`Self::HT`]: each block uses one coder or the other.
    pub const MIXED: u8 = 0x80;

    /// With bypass, the number of passes before the first raw one (D.6).
    const CODED_PASSES: u32 = 10;

    /// Whether a switch is on.
    pub fn has(self, switch: u8) -> bool {
        self.0 & switch != 0
    }

    /// Whether a classic block's pass, counted from 0, bypasses the arithmetic coder.
    pub fn is_raw(self, pass: u32) -> bool {
        self.has(Self::BYPASS) && pass >= Self::CODED_PASSES && !pass.is_multiple_of(3)
    }

    /// The first pass after the codeword segment that holds `pass` (Tables D.8 and D.9).
    pub fn segment_end(self, pass: u32) -> u32 {
        match (self.has(Self::TERMINATE), self.has(Self::BYPASS)) {
            (true, _) => pass + 1,
            (false, false) => u32::MAX,
            (false, true) if pass < Self::CODED_PASSES => Self::CODED_PASSES,
            (false, true) => pass + 1 + u32::from(pass % 3 == 1),
        }
    }
}

/// What COD says of a whole tile.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct TileStyle {
    /// The order of packets, unless POC changes it.
    pub progression: Progression,
    /// The number of quality layers.
    pub layers: u16,
    /// Whether the first three components are RCT or ICT coded.
    pub component_transform: bool,
    /// Whether packets may start with SOP.
    pub sop: bool,
    /// Whether packet headers end with EPH.
    pub eph: bool,
}

/// What COD or COC says of a tile-component.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ComponentStyle {
    /// The number of decomposition levels.
    pub levels: u8,
    /// The nominal code-block size.
    pub block_size: CellSize,
    /// The code-block style.
    pub block_style: BlockStyle,
    /// The wavelet filter.
    pub wavelet: Wavelet,
    /// The precinct size of each resolution level, lowest first.
    pub precincts: Vec<CellSize>,
}

impl ComponentStyle {
    fn read(segment: &mut Segment, has_precincts: bool) -> Result<Self> {
        let levels = segment.u8()?;
        if levels & 0x80 != 0 {
            return Err(part_2("arbitrary wavelet decomposition"));
        }
        segment.require(levels <= 32, "more than 32 decomposition levels")?;
        let (x, y) = (segment.u8()?, segment.u8()?);
        segment.require(
            x.saturating_add(y) <= 8,
            "code-blocks of more than 4096 samples",
        )?;
        let mut block_style = BlockStyle(segment.u8()?);
        if block_style.has(BlockStyle::HT) {
            // Neither HT blocks nor classic ones mixed with them use these (T.814 A.4).
            block_style.0 &= !(BlockStyle::BYPASS | BlockStyle::TERMINATE);
        }
        let wavelet = match segment.u8()? {
            0 => Wavelet::Irreversible,
            1 => Wavelet::Reversible,
            _ => return Err(part_2("arbitrary wavelet kernel")),
        };
        let mut precincts = Vec::with_capacity(usize::from(levels) + 1);
        for resolution in 0..=levels {
            let size = if has_precincts { segment.u8()? } else { 0xFF };
            let size = CellSize {
                x: size & 15,
                y: size >> 4,
            };
            segment.require(
                resolution == 0 || size.x.min(size.y) > 0,
                "precincts too small",
            )?;
            precincts.push(size);
        }
        Ok(Self {
            levels,
            block_size: CellSize { x: x + 2, y: y + 2 },
            block_style,
            wavelet,
            precincts,
        })
    }
}

/// What QCD or QCC says of a tile-component.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Quantization {
    /// The number of guard bits.
    pub guard_bits: u8,
    /// One of the three styles of Table A.28.
    pub style: u8,
    /// Five bits of exponent and eleven of mantissa for each sub-band.
    pub steps: Vec<u16>,
}

impl Quantization {
    /// Only exponents, for the reversible wavelet.
    pub const NONE: u8 = 0;
    /// One step, from which the others follow.
    pub const DERIVED: u8 = 1;
    /// A step for each sub-band.
    pub const EXPOUNDED: u8 = 2;

    fn read(segment: &mut Segment) -> Result<Self> {
        let kind = segment.u8()?;
        let steps: Vec<u16> = match kind & 31 {
            0 => segment
                .bytes
                .iter()
                .map(|&step| u16::from(step >> 3) << 11)
                .collect(),
            1 | 2 => segment
                .bytes
                .as_chunks()
                .0
                .iter()
                .map(|&step| u16::from_be_bytes(step))
                .collect(),
            3 => return Err(part_2("trellis coded quantisation")),
            _ => return Err(segment.damaged("unknown quantisation style")),
        };
        segment.require(!steps.is_empty(), "no step sizes")?;
        Ok(Self {
            guard_bits: kind >> 5,
            style: kind & 31,
            steps,
        })
    }

    /// The exponent and mantissa of a sub-band, counted in packet order (E.1.1.1).
    pub fn step(&self, band: usize) -> Result<(i32, u16)> {
        let (listed, finer) = if self.style == Self::DERIVED {
            (0, band.saturating_sub(1) / 3)
        } else {
            (band, 0)
        };
        let step = self.steps.get(listed).ok_or_else(|| {
            Error::Damaged("QCD or QCC has fewer step sizes than there are sub-bands".into())
        })?;
        Ok((i32::from(step >> 11) - finer as i32, step & 0x7FF))
    }
}

/// The packets that one entry of POC covers, and their order (B.12.2).
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Volume {
    /// The resolution levels, of which 0 is the lowest.
    pub resolutions: Range<u8>,
    /// The components.
    pub components: Range<u16>,
    /// The layers below this one, but for packets that an earlier entry covers.
    pub layers: u16,
    /// Their order.
    pub progression: Progression,
}

impl Volume {
    /// All the packets of a tile without POC.
    pub(crate) fn whole(style: TileStyle) -> Self {
        Self {
            resolutions: 0..33,
            components: 0..u16::MAX,
            layers: style.layers,
            progression: style.progression,
        }
    }
}

/// A default and its exceptions by component.
#[derive(Clone, Debug, PartialEq)]
#[allow(missing_docs, reason = "the type's own line says it")]
pub struct ByComponent<T> {
    pub default: Option<T>,
    pub exceptions: BTreeMap<u16, T>,
}

impl<T> Default for ByComponent<T> {
    fn default() -> Self {
        Self {
            default: None,
            exceptions: BTreeMap::new(),
        }
    }
}

impl<T> ByComponent<T> {
    /// What holds for a component.
    pub fn get(&self, component: u16) -> Option<&T> {
        self.exceptions.get(&component).or(self.default.as_ref())
    }
}

/// The coding parameters of the main header, or of one tile's headers.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Parameters {
    /// From COD.
    pub tile: Option<TileStyle>,
    /// From COD and COC.
    pub styles: ByComponent<ComponentStyle>,
    /// From QCD and QCC.
    pub quantization: ByComponent<Quantization>,
    /// From RGN.
    pub roi_shifts: ByComponent<u8>,
    /// From POC.
    pub volumes: Vec<Volume>,
}

impl Parameters {
    /// Takes in a marker segment. One that holds no coding parameters is passed over.
    pub(crate) fn read(&mut self, mut segment: Segment, components: usize) -> Result<()> {
        let segment = &mut segment;
        let component = |segment: &mut Segment| {
            let index = segment.component(components)?;
            segment
                .require(usize::from(index) < components, "no such component")
                .map(|()| index)
        };
        match segment.marker {
            marker::COD => {
                let flags = segment.u8()?;
                if flags & 0x78 != 0 {
                    return Err(part_2("offset code-block partitions or overlapped tiles"));
                }
                let (progression, layers) = (Progression::read(segment)?, segment.u16()?);
                segment.require(layers > 0, "no layers")?;
                let transform = segment.u8()?;
                if transform > 1 {
                    return Err(part_2("multiple component transformation"));
                }
                self.tile = Some(TileStyle {
                    progression,
                    layers,
                    // With fewer than three components there is nothing that the flag could mean.
                    component_transform: transform == 1 && components >= 3,
                    sop: flags & 2 != 0,
                    eph: flags & 4 != 0,
                });
                self.styles.default = Some(ComponentStyle::read(segment, flags & 1 != 0)?);
            }
            marker::COC => {
                let (index, flags) = (component(segment)?, segment.u8()?);
                self.styles
                    .exceptions
                    .insert(index, ComponentStyle::read(segment, flags & 1 != 0)?);
            }
            marker::QCD => self.quantization.default = Some(Quantization::read(segment)?),
            marker::QCC => {
                let index = component(segment)?;
                self.quantization
                    .exceptions
                    .insert(index, Quantization::read(segment)?);
            }
            marker::RGN => {
                let index = component(segment)?;
                if segment.u8()? != 0 {
                    return Err(part_2("scaling-based region of interest"));
                }
                self.roi_shifts.exceptions.insert(index, segment.u8()?);
            }
            marker::POC => {
                while !segment.bytes.is_empty() {
                    if self.volumes.len() == MOST_VOLUMES {
                        return Err(Error::Limit(format!(
                            "over {MOST_VOLUMES} progression changes"
                        )));
                    }
                    let (first_resolution, first_component) =
                        (segment.u8()?, segment.component(components)?);
                    let (layers, end_resolution) = (segment.u16()?, segment.u8()?);
                    let end_component = match segment.component(components)? {
                        0 => u16::MAX,
                        end => end,
                    };
                    self.volumes.push(Volume {
                        resolutions: first_resolution..end_resolution,
                        components: first_component..end_component,
                        layers,
                        progression: Progression::read(segment)?,
                    });
                }
            }
            _ => {}
        }
        Ok(())
    }
}

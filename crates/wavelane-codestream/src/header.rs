//! The main header (T.800 A.4 to A.9).

use crate::{
    ComponentStyle, Error, Rect, Result, TileStyle,
    coding::{Parameters, Quantization},
    marker::{self, Numbered, Segment},
    reader::Reader,
};

/// One component, as SIZ describes it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Component {
    /// Bits per sample, the sign included: 1 to 32.
    pub depth: u8,
    /// Whether samples are signed.
    pub signed: bool,
    /// The horizontal distance between samples on the reference grid.
    pub dx: u8,
    /// The vertical distance between samples on the reference grid.
    pub dy: u8,
}

impl Component {
    /// The smallest of 1, 2 and 4 bytes that holds a sample.
    pub fn sample_bytes(self) -> usize {
        usize::from(self.depth).div_ceil(8).next_power_of_two()
    }
}

/// A COM marker segment.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Comment {
    /// Whether the bytes are ISO 8859-15 text rather than binary data.
    pub is_text: bool,
    /// The comment.
    pub bytes: Vec<u8>,
}

/// What the main header says.
#[derive(Clone, Debug)]
pub struct Header {
    /// Rsiz: the profile and capabilities.
    pub profile: u16,
    /// The image area on the reference grid.
    pub image: Rect,
    /// Where the first tile starts on the reference grid.
    pub tile_origin: (u32, u32),
    /// The nominal width and height of a tile.
    pub tile_size: (u32, u32),
    /// The components.
    pub components: Vec<Component>,
    /// The comments.
    pub comments: Vec<Comment>,
    /// The contents of CRG, if any: where each component's samples lie between grid points.
    pub registration: Vec<u8>,
    /// Whether TLM lists the tile-parts.
    pub has_tlm: bool,
    /// The coding parameters.
    pub parameters: Parameters,
}

/// What the main header says of the tile-parts that follow it.
#[derive(Default)]
pub(crate) struct Pointers {
    pub first_part: u64,
    pub tlm: Numbered,
    pub ppm: Numbered,
}

impl Header {
    pub(crate) fn read(reader: &mut Reader, start: u64) -> Result<(Self, Pointers)> {
        let magic = [marker::SOC.to_be_bytes(), marker::SIZ.to_be_bytes()].concat();
        let found = reader.from(start, magic.len())?;
        if found
            .iter()
            .zip(&magic)
            .any(|(found, expected)| found != expected)
        {
            return Err(Error::NotJpeg2000);
        }
        let mut position = start + 2;
        let siz = Segment::next(reader, &mut position, marker::SOT)?.ok_or(Error::NotJpeg2000)?;
        let mut header = Self::from_siz(siz)?;
        let mut pointers = Pointers::default();
        while let Some(mut segment) = Segment::next(reader, &mut position, marker::SOT)? {
            match segment.marker {
                marker::TLM => pointers.tlm.add(segment)?,
                marker::PPM => pointers.ppm.add(segment)?,
                marker::CRG => header.registration = segment.bytes.to_vec(),
                marker::COM => {
                    let is_text = segment.u16().is_ok_and(|kind| kind == 1);
                    header.comments.push(Comment {
                        is_text,
                        bytes: segment.bytes.to_vec(),
                    });
                }
                marker::CAP => check_capabilities(segment.u32()?)?,
                _ => header.parameters.read(segment, header.components.len())?,
            }
        }
        if header.parameters.tile.is_none() || header.parameters.quantization.default.is_none() {
            return Err(Error::Damaged("the main header lacks COD or QCD".into()));
        }
        header.has_tlm = !pointers.tlm.is_empty();
        pointers.first_part = position;
        Ok((header, pointers))
    }

    fn from_siz(mut siz: Segment) -> Result<Self> {
        let profile = siz.u16()?;
        let (x1, y1, x0, y0) = (siz.u32()?, siz.u32()?, siz.u32()?, siz.u32()?);
        let (tile_size, tile_origin) = ((siz.u32()?, siz.u32()?), (siz.u32()?, siz.u32()?));
        let image = Rect { x0, y0, x1, y1 };
        siz.require(!image.is_empty(), "the image is empty")?;
        let covers = |origin: u32, size: u32, edge: u32| origin <= edge && edge - origin < size;
        siz.require(
            covers(tile_origin.0, tile_size.0, x0) && covers(tile_origin.1, tile_size.1, y0),
            "the first tile does not hold the image's first sample",
        )?;
        let count = siz.u16()?;
        siz.require((1..=16384).contains(&count), "not 1 to 16,384 components")?;
        let mut components = Vec::new();
        for _ in 0..count {
            let (precision, dx, dy) = (siz.u8()?, siz.u8()?, siz.u8()?);
            let depth = (precision & 0x7F) + 1;
            siz.require(dx > 0 && dy > 0, "a component's sample distance is 0")?;
            siz.require(depth <= 38, "samples of more than 38 bits")?;
            if depth > 32 {
                return Err(Error::Unsupported(format!(
                    "{depth}-bit samples; the limit is 32 bits"
                )));
            }
            components.push(Component {
                depth,
                signed: precision & 0x80 != 0,
                dx,
                dy,
            });
        }
        let header = Self {
            profile,
            image,
            tile_origin,
            tile_size,
            components,
            comments: Vec::new(),
            registration: Vec::new(),
            has_tlm: false,
            parameters: Parameters::default(),
        };
        siz.require(header.tiles().area() <= 65535, "more than 65,535 tiles")?;
        Ok(header)
    }

    /// The coding style of tiles that do not have their own.
    pub fn tile_style(&self) -> TileStyle {
        self.parameters
            .tile
            .expect("checked when the header was read")
    }

    /// A component's coding style, in tiles that do not have their own.
    pub fn component_style(&self, component: u16) -> &ComponentStyle {
        self.parameters
            .styles
            .get(component)
            .expect("checked when the header was read")
    }

    pub(crate) fn quantization(&self, component: u16) -> &Quantization {
        self.parameters
            .quantization
            .get(component)
            .expect("checked when the header was read")
    }

    /// The columns and rows of the tile grid. A tile's index is its place in this rectangle.
    pub fn tiles(&self) -> Rect {
        Rect::new(
            0..(self.image.x1 - self.tile_origin.0).div_ceil(self.tile_size.0),
            0..(self.image.y1 - self.tile_origin.1).div_ceil(self.tile_size.1),
        )
    }

    /// A tile's area on the reference grid (equations B-7 to B-10).
    pub fn tile_rect(&self, column: u32, row: u32) -> Rect {
        let span = |origin: u32, size: u32, index: u32| {
            let start = origin + index * size;
            start..start.saturating_add(size)
        };
        self.image.intersect(Rect::new(
            span(self.tile_origin.0, self.tile_size.0, column),
            span(self.tile_origin.1, self.tile_size.1, row),
        ))
    }

    /// The samples of a component that cover `area` of the reference grid, both reduced by `reduce`.
    ///
    /// A sample covers the pixels from its own position to the next sample's. Pixels before the
    /// first sample take that one.
    pub fn samples_under(&self, component: u16, area: Rect, reduce: u8) -> Rect {
        let Component { dx, dy, .. } = self.components[usize::from(component)];
        let all = self.image.reduce(reduce).subsample(dx, dy);
        if all.is_empty() || area.is_empty() {
            return Rect::default();
        }
        let column = |x: u32| (x / u32::from(dx)).max(all.x0);
        let row = |y: u32| (y / u32::from(dy)).max(all.y0);
        Rect::new(
            column(area.x0)..column(area.x1 - 1) + 1,
            row(area.y0)..row(area.y1 - 1) + 1,
        )
    }

    /// The columns and rows of the tiles that hold `samples` of a component reduced by `reduce`.
    pub fn tiles_holding(&self, component: u16, samples: Rect, reduce: u8) -> Rect {
        if samples.is_empty() {
            return Rect::default();
        }
        let Component { dx, dy, .. } = self.components[usize::from(component)];
        let tile = |sample: u32, step: u8, origin: u32, size: u32| {
            ((((u64::from(sample) * u64::from(step)) << reduce) as u32) - origin) / size
        };
        let column = |x| tile(x, dx, self.tile_origin.0, self.tile_size.0);
        let row = |y| tile(y, dy, self.tile_origin.1, self.tile_size.1);
        Rect::new(
            column(samples.x0)..column(samples.x1 - 1) + 1,
            row(samples.y0)..row(samples.y1 - 1) + 1,
        )
    }
}

/// Pcap has a bit for each part of the standard whose extensions are needed, Part 1 first (A.5.2).
fn check_capabilities(parts: u32) -> Result<()> {
    // Part 2's features have their own markers and flags, which give a more exact message.
    let known = 1 << (32 - 2) | 1 << (32 - 15);
    match parts & !known {
        0 => Ok(()),
        other => Err(Error::Unsupported(format!(
            "extensions of JPEG 2000 Part {}",
            other.leading_zeros() + 1
        ))),
    }
}

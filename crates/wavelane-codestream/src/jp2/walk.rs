//! The walk through a file's boxes.

use std::ops::Range;

use super::{
    Boxes, Container, Resolution,
    boxes::{BoxHeader, Fields, Next, Reader},
    channels,
    color::Choice,
};
use crate::{Error, Result, Source};

/// The whole signature box (I.5.1).
pub(super) const SIGNATURE: &[u8] = b"\0\0\0\x0cjP  \r\n\x87\n";
const SOC_SIZ: &[u8] = b"\xff\x4f\xff\x51";
const EOC: &[u8] = b"\xff\xd9";

/// The deepest nesting that is followed. GML needs three levels.
const MAX_DEPTH: usize = 16;
/// The longest box that says how to read the pixels: more than the largest legal palette.
pub(super) const MAX_HEADER_BOX: u64 = 2 << 20;
/// The most metadata that is kept, counting `BOX_COST` for each box.
const MAX_METADATA: u64 = 128 << 20;
const BOX_COST: u64 = 256;

pub(super) fn read(source: &dyn Source) -> Result<Boxes> {
    let mut reader = Reader::new(source)?;
    let size = reader.size;
    let start = reader.bytes(0..size.min(SIGNATURE.len() as u64))?;
    if start.starts_with(SOC_SIZ) {
        return Ok(Boxes {
            codestream: 0..size,
            ..Boxes::default()
        });
    }
    if start != SIGNATURE {
        let is_cut = size > 0 && (SIGNATURE.starts_with(start) || SOC_SIZ.starts_with(start));
        return Err(match is_cut {
            true => Error::Truncated("the file ends inside its signature".into()),
            false => Error::NotJpeg2000,
        });
    }
    let mut walk = Walk {
        reader,
        boxes: Boxes {
            container: Container::Jp2,
            ..Boxes::default()
        },
        codestream: None,
        color: Choice::default(),
        layers: 0,
        metadata_left: MAX_METADATA,
    };
    walk.file()?;
    walk.finish()
}

struct Walk<'a> {
    reader: Reader<'a>,
    boxes: Boxes,
    codestream: Option<Range<u64>>,
    color: Choice,
    layers: u32,
    metadata_left: u64,
}

impl Walk<'_> {
    fn file(&mut self) -> Result<()> {
        let (mut at, size) = (SIGNATURE.len() as u64, self.reader.size);
        while at < size {
            let cause = match self.reader.header(at..size)? {
                Next::Box(header) if header.body.end <= size || header.kind == *b"jp2c" => {
                    at = header.body.end;
                    self.visit(&header, 0)?;
                    continue;
                }
                Next::Box(header) => {
                    Error::Truncated(format!("the file ends inside the {} box", header.name()))
                }
                Next::Short => Error::Truncated("the file ends inside a box header".into()),
                Next::Invalid => Error::Damaged(format!("there is no box at byte {at}")),
            };
            return self.stray_bytes(at, cause);
        }
        Ok(())
    }

    /// Bytes that are no whole box are harmless once the codestream has been found.
    fn stray_bytes(&mut self, at: u64, cause: Error) -> Result<()> {
        let codestream = self.codestream.as_mut().ok_or(cause)?;
        // If they continue the codestream, it is the box's length that is wrong.
        if codestream.end == at && self.reader.bytes(at - 2..at)? != EOC {
            codestream.end = self.reader.size;
            self.boxes
                .warn("the codestream box ends before the file does, but without EOC");
        } else {
            self.boxes.warn(&format!(
                "ignored what follows the last whole box, from byte {at} on"
            ));
        }
        Ok(())
    }

    fn children(&mut self, parent: &BoxHeader, depth: usize) -> Result<()> {
        // Only boxes of metadata can be done without.
        let is_optional = matches!(&parent.kind, b"asoc" | b"res ");
        let mut space = parent.body.clone();
        while !space.is_empty() {
            match self.reader.header(space.clone())? {
                Next::Box(_) if depth >= MAX_DEPTH && is_optional => {
                    self.boxes
                        .warn(&format!("ignored boxes nested more than {MAX_DEPTH} deep"));
                    break;
                }
                Next::Box(_) if depth >= MAX_DEPTH => {
                    return Err(Error::Limit(format!(
                        "boxes are nested more than {MAX_DEPTH} deep"
                    )));
                }
                Next::Box(child) if child.body.end <= space.end => {
                    space.start = child.body.end;
                    // An association box only labels things: it does not describe the image.
                    if parent.kind != *b"asoc" || matches!(&child.kind, b"asoc" | b"xml " | b"uuid")
                    {
                        self.visit(&child, depth + 1)?;
                    }
                }
                Next::Box(_) if !is_optional => return Err(parent.damaged()),
                _ => {
                    self.boxes
                        .warn(&format!("ignored the end of the {} box", parent.name()));
                    break;
                }
            }
        }
        Ok(())
    }

    /// Header boxes count wherever they lie: some writers put them outside `jp2h`. Part 2's
    /// `jpch` and `jplh` come later in a file, and override it.
    fn visit(&mut self, header: &BoxHeader, depth: usize) -> Result<()> {
        let is_jpx = self.boxes.container == Container::Jpx;
        match &header.kind {
            b"jp2c" if depth == 0 => self.codestream(header),
            b"jp2h" | b"jpch" | b"res " | b"asoc" => self.children(header, depth),
            b"jplh" if self.layers > 0 && is_jpx => part_2("several compositing layers"),
            b"jplh" if self.layers == 0 => {
                self.layers += 1;
                self.children(header, depth)
            }
            b"cgrp" => {
                self.color = Choice::default();
                self.children(header, depth)
            }
            b"ftyp" | b"ihdr" | b"pclr" | b"cmap" | b"cdef" | b"opct" => {
                if depth == 0 && header.kind != *b"ftyp" {
                    self.boxes
                        .warn(&format!("the {} box lies outside 'jp2h'", header.name()));
                }
                self.header_box(header)
            }
            b"colr" | b"resc" | b"resd" | b"xml " | b"uuid" => self.metadata_box(header),
            b"ftbl" if is_jpx || self.codestream.is_none() => part_2("a fragment table"),
            b"comp" if is_jpx => part_2("compositing or animation"),
            b"creg" if is_jpx => part_2("codestream registration"),
            b"cref" if is_jpx => part_2("a cross-reference box"),
            b"j2cx" | b"jclx" if is_jpx => part_2("several codestreams"),
            b"pxfm" => part_2("floating-point or fixed-point samples"),
            _ => Ok(()),
        }
    }

    fn codestream(&mut self, header: &BoxHeader) -> Result<()> {
        if self.codestream.is_none() {
            if header.body.end > self.reader.size {
                self.boxes
                    .warn("the codestream box runs past the end of the file");
            }
            self.codestream = Some(header.body.start..header.body.end.min(self.reader.size));
        } else if self.boxes.container == Container::Jpx {
            return part_2("several codestreams");
        } else {
            // I.5.4 tells a reader to ignore them.
            self.boxes.warn("ignored the codestreams after the first");
        }
        Ok(())
    }

    fn header_box(&mut self, header: &BoxHeader) -> Result<()> {
        if header.body.end - header.body.start > MAX_HEADER_BOX {
            let (name, most) = (header.name(), MAX_HEADER_BOX >> 20);
            return Err(Error::Limit(format!(
                "the {name} box is longer than {most} MiB"
            )));
        }
        let (mut fields, boxes) = (
            Fields(self.reader.bytes(header.body.clone())?),
            &mut self.boxes,
        );
        let damaged = || header.damaged();
        match &header.kind {
            b"ftyp" => boxes.container = container(fields)?,
            b"ihdr" => {
                let size = (fields.u32(), fields.u32(), fields.u16(), fields.array());
                let (Some(height), Some(width), Some(components), Some([_, compression])) = size
                else {
                    return Err(damaged());
                };
                if compression != 7 && boxes.container == Container::Jpx {
                    return part_2(&format!("compression type {compression}, not JPEG 2000"));
                }
                boxes.size = Some((width, height, components));
                boxes.is_color_unknown = fields.u8() == Some(1);
            }
            b"pclr" => {
                let (palette, is_clamped) = channels::palette(fields).ok_or_else(damaged)??;
                boxes.palette = palette;
                if is_clamped {
                    boxes.warn("clamped palette entries that exceed their stated depth");
                }
            }
            b"cmap" => boxes.mapping = Some(channels::mapping(fields).ok_or_else(damaged)?),
            b"cdef" => boxes.definitions = Some(channels::definitions(fields).ok_or_else(damaged)?),
            _ => match fields.u8().ok_or_else(damaged)? {
                kind @ (0 | 1) => boxes.last_is_opacity = Some(kind == 1),
                _ => return part_2("chroma-key opacity"),
            },
        }
        Ok(())
    }

    fn metadata_box(&mut self, header: &BoxHeader) -> Result<()> {
        let cost = (header.body.end - header.body.start).saturating_add(BOX_COST);
        let Some(left) = self.metadata_left.checked_sub(cost) else {
            self.boxes.warn(&format!(
                "ignored metadata beyond {} MiB",
                MAX_METADATA >> 20
            ));
            return Ok(());
        };
        self.metadata_left = left;
        let (body, metadata) = (
            self.reader.bytes(header.body.clone())?,
            &mut self.boxes.metadata,
        );
        let understood = match &header.kind {
            b"colr" => self.color.add(Fields(body)),
            b"resc" => Resolution::parse(body).map(|r| metadata.capture_resolution = Some(r)),
            b"resd" => Resolution::parse(body).map(|r| metadata.display_resolution = Some(r)),
            b"uuid" => metadata.add_uuid(body),
            _ => {
                metadata.xml.push(body.into());
                Some(())
            }
        };
        if understood.is_none() {
            self.boxes
                .warn(&format!("ignored a malformed {} box", header.name()));
        }
        Ok(())
    }

    fn finish(mut self) -> Result<Boxes> {
        let cut = || Error::Truncated("the file ends before its codestream".into());
        self.boxes.codestream = self.codestream.ok_or_else(cut)?;
        if self.boxes.size.is_none() {
            self.boxes.warn("there is no image header box");
        }
        (self.boxes.color, self.boxes.metadata.icc) = self.color.finish();
        Ok(self.boxes)
    }
}

/// The file type box (I.5.2): the brand, a version, and the brands whose readers can read the file.
fn container(fields: Fields) -> Result<Container> {
    let brands = fields.0.as_chunks::<4>().0;
    let known = brands.iter().find_map(|brand| match brand {
        b"jp2 " => Some(Container::Jp2),
        b"jpx " | b"jpxb" => Some(Container::Jpx),
        b"jph " => Some(Container::Jph),
        _ => None,
    });
    known.ok_or_else(|| match brands.first() {
        Some(b"mjp2" | b"mj2s") => Error::Unsupported("Motion JPEG 2000 (Part 3)".into()),
        Some(b"jpm ") => Error::Unsupported("JPM compound documents (Part 6)".into()),
        Some(brand) => Error::Unsupported(format!("files of brand '{}'", brand.escape_ascii())),
        None => Error::Damaged("the 'ftyp' box is empty".into()),
    })
}

fn part_2(feature: &str) -> Result<()> {
    Err(Error::Unsupported(format!("{feature} (JPX, Part 2)")))
}

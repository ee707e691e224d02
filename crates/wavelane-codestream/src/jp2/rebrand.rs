//! A file's boxes around a codestream of the other block coder: the same bytes but for the brand.

use std::{
    io::{self, Write},
    ops::Range,
};

use super::{
    Boxes, Container,
    boxes::{Next, Reader},
    color::is_restricted,
    walk::{MAX_HEADER_BOX, SIGNATURE},
    write::{append, brand},
};
use crate::{Error, Result, Source};

/// Brands that promise one of the block coders.
const CODER_BRANDS: [&[u8; 4]; 5] = [b"jp2 ", b"jph ", b"jpxb", b"J2P0", b"J2P1"];

/// The boxes before and after a file's codestream box, under a new brand.
pub struct Rebranded<'a> {
    source: &'a dyn Source,
    /// The signature and the new file type box.
    start: Vec<u8>,
    before: Vec<Range<u64>>,
    after: Range<u64>,
}

impl<'a> Rebranded<'a> {
    /// `boxes` are those of `source`, which is not a bare codestream. `to` is JP2 or JPH.
    pub fn new(
        source: &'a dyn Source,
        boxes: &Boxes,
        to: Container,
        warnings: &mut Vec<String>,
    ) -> Result<Self> {
        let mut reader = Reader::new(source)?;
        let (mut at, mut brands, mut before) = (SIGNATURE.len() as u64, Vec::new(), Vec::new());
        let mut kept_from = at;
        loop {
            let Next::Box(header) = reader.header(at..reader.size)? else {
                return Err(Error::Damaged(format!("there is no box at byte {at}")));
            };
            if header.kind == *b"jp2c" {
                break;
            }
            if header.body.end > reader.size {
                return Err(header.damaged());
            }
            if header.kind == *b"ftyp" && header.body.end - header.body.start <= MAX_HEADER_BOX {
                let fields = reader.bytes(header.body.clone())?.as_chunks::<4>().0;
                brands = fields.get(2..).unwrap_or_default().to_vec();
                before.push(kept_from..at);
                kept_from = header.body.end;
            }
            at = header.body.end;
        }
        before.push(kept_from..at);

        brands.retain(|brand| !CODER_BRANDS.contains(&brand));
        let is_jpx = to == Container::Jp2 && brands.contains(b"jpx ");
        let main = brand(if is_jpx { Container::Jpx } else { to });
        let mut start = SIGNATURE.to_vec();
        let parts = [main, &[0; 4], brand(to), brands.as_flattened()];
        append(&mut start, b"ftyp", &parts);

        let has_color = match (boxes.color, &boxes.metadata.icc) {
            (Some(color), _) => color.belongs_in(to),
            (None, icc) => icc.as_deref().is_some_and(is_restricted),
        };
        if boxes.container == Container::Jph && to == Container::Jp2 && !is_jpx && !has_color {
            warnings.push("its colour boxes are kept, though JP2 does not allow them".into());
        }
        Ok(Self {
            source,
            start,
            before,
            after: boxes.codestream.end..reader.size,
        })
    }

    /// Writes all that comes before [`codestream_box`](super::codestream_box).
    pub fn write_before(&self, out: &mut dyn Write) -> io::Result<()> {
        out.write_all(&self.start)?;
        let mut ranges = self.before.iter();
        ranges.try_for_each(|range| self.copy(range.clone(), out))
    }

    /// Writes all that comes after the codestream, whose box must therefore state its length.
    pub fn write_after(&self, out: &mut dyn Write) -> io::Result<()> {
        self.copy(self.after.clone(), out)
    }

    fn copy(&self, range: Range<u64>, out: &mut dyn Write) -> io::Result<()> {
        const STEP: u64 = 1 << 20;
        let mut buffer = Vec::new();
        for start in range.clone().step_by(STEP as usize) {
            buffer.resize(STEP.min(range.end - start) as usize, 0);
            self.source.read_at(start, &mut buffer)?;
            out.write_all(&buffer)?;
        }
        Ok(())
    }
}

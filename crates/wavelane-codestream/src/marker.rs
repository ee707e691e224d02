//! Marker codes (T.800 Table A.2) and the fields of marker segments.

use crate::{Error, Result, reader::Reader};

pub const SOC: u16 = 0xFF4F;
pub const CAP: u16 = 0xFF50;
pub const SIZ: u16 = 0xFF51;
pub const COD: u16 = 0xFF52;
pub const COC: u16 = 0xFF53;
pub const TLM: u16 = 0xFF55;
pub const PLT: u16 = 0xFF58;
pub const QCD: u16 = 0xFF5C;
pub const QCC: u16 = 0xFF5D;
pub const RGN: u16 = 0xFF5E;
pub const POC: u16 = 0xFF5F;
pub const PPM: u16 = 0xFF60;
pub const PPT: u16 = 0xFF61;
pub const CRG: u16 = 0xFF63;
pub const COM: u16 = 0xFF64;
pub const SOT: u16 = 0xFF90;
pub const SOP: u16 = 0xFF91;
pub const EPH: u16 = 0xFF92;
pub const SOD: u16 = 0xFF93;
pub const EOC: u16 = 0xFFD9;

/// The top bit of each byte that is FF. Only the lowest is sure: some above it may be set too.
#[inline(always)]
pub fn ff_bytes(word: u64) -> u64 {
    (!word).wrapping_sub(0x0101_0101_0101_0101) & word & 0x8080_8080_8080_8080
}

/// The feature of Part 2 (T.801 Annex A) that a marker belongs to.
fn part_2_feature(marker: u16) -> Option<&'static str> {
    Some(match marker {
        0xFF70 => "variable DC offset",
        0xFF71 => "visual masking",
        0xFF72 | 0xFF73 => "arbitrary wavelet decomposition",
        0xFF74 | 0xFF75 | 0xFF77 | 0xFF78 => "multiple component transformation",
        0xFF76 => "non-linear point transformation",
        0xFF79 => "arbitrary wavelet kernel",
        0xFF5A | 0xFF5B => "precinct-dependent quantisation",
        _ => return None,
    })
}

pub fn part_2(feature: &str) -> Error {
    Error::Unsupported(format!("{feature} (JPEG 2000 Part 2)"))
}

/// The unread parameters of a marker segment.
pub struct Segment<'a> {
    pub marker: u16,
    pub bytes: &'a [u8],
}

impl<'a> Segment<'a> {
    /// Reads a header's next segment and moves `position` past it. Gives `None` at marker `until`.
    pub fn next(reader: &'a mut Reader, position: &mut u64, until: u16) -> Result<Option<Self>> {
        let at = *position;
        let cut = || Error::Truncated(format!("the data ends inside a header, at byte {at}"));
        let marker = reader.marker(at)?.ok_or_else(cut)?;
        if marker == until {
            return Ok(None);
        }
        if let Some(feature) = part_2_feature(marker) {
            return Err(part_2(feature));
        }
        // These reserved markers have no parameters (A.1.3).
        if let 0xFF30..=0xFF3F = marker {
            *position += 2;
            return Ok(Some(Self { marker, bytes: &[] }));
        }
        if marker == EOC {
            return Err(cut());
        }
        let length = usize::from(reader.marker(at + 2)?.ok_or_else(cut)?);
        if marker < 0xFF00 || length < 2 {
            return Err(Error::Damaged(format!("no marker segment at byte {at}")));
        }
        *position += 2 + length as u64;
        let bytes = reader.get(at + 4, length - 2)?.ok_or_else(cut)?;
        Ok(Some(Self { marker, bytes }))
    }

    pub fn damaged(&self, what: &str) -> Error {
        let name = match self.marker {
            CAP => "CAP",
            SIZ => "SIZ",
            COD => "COD",
            COC => "COC",
            QCD => "QCD",
            QCC => "QCC",
            RGN => "RGN",
            POC => "POC",
            PPM => "PPM",
            PPT => "PPT",
            _ => "a",
        };
        Error::Damaged(format!("{name} marker segment: {what}"))
    }

    pub fn require(&self, condition: bool, otherwise: &str) -> Result<()> {
        if condition {
            Ok(())
        } else {
            Err(self.damaged(otherwise))
        }
    }

    fn take<const N: usize>(&mut self) -> Result<[u8; N]> {
        let (field, rest) = self
            .bytes
            .split_first_chunk()
            .ok_or_else(|| self.damaged("too short"))?;
        self.bytes = rest;
        Ok(*field)
    }

    pub fn u8(&mut self) -> Result<u8> {
        self.take().map(u8::from_be_bytes)
    }

    pub fn u16(&mut self) -> Result<u16> {
        self.take().map(u16::from_be_bytes)
    }

    pub fn u32(&mut self) -> Result<u32> {
        self.take().map(u32::from_be_bytes)
    }

    /// A component index, which takes two bytes in an image with over 256 components.
    pub fn component(&mut self, components: usize) -> Result<u16> {
        if components > 256 {
            self.u16()
        } else {
            self.u8().map(u16::from)
        }
    }
}

/// The bodies of a run of segments that each start with their index: TLM, PLT, PPM or PPT.
#[derive(Default)]
pub struct Numbered(Vec<(u8, Vec<u8>)>);

impl Numbered {
    pub fn add(&mut self, mut segment: Segment) -> Result<()> {
        self.0.push((segment.u8()?, segment.bytes.to_vec()));
        Ok(())
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn in_order(mut self) -> impl Iterator<Item = Vec<u8>> {
        sort_by_number(&mut self.0, |&(index, _)| index);
        self.0.into_iter().map(|(_, body)| body)
    }
}

/// Sorts items by their one-byte numbers, unless these repeat: then the file's order is all we have.
pub fn sort_by_number<T>(items: &mut [T], number: impl Fn(&T) -> u8) {
    let mut seen = [false; 256];
    if items
        .iter()
        .all(|item| !std::mem::replace(&mut seen[usize::from(number(item))], true))
    {
        items.sort_by_key(number);
    }
}

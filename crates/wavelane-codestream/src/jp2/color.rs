//! The colour specification box (I.5.3.3, T.814 D.4).

use std::sync::Arc;

use super::{Container, boxes::Fields};

/// A colour space that a file names.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Color {
    /// An EnumCS value other than L\*a\*b\*: 16 is sRGB, 17 grey, 18 sYCC, and Part 2 adds more.
    Enumerated(u32),
    /// CIE L\*a\*b\*, with the range and offset of each channel unless they are the default.
    Lab(Option<[(u32, u32); 3]>),
    /// The code points of ITU-T H.273.
    Parameterized {
        /// ColourPrimaries.
        primaries: u16,
        /// TransferCharacteristics.
        transfer: u16,
        /// MatrixCoefficients.
        matrix: u16,
        /// VideoFullRangeFlag.
        full_range: bool,
    },
    /// A vendor's own method.
    Vendor,
}

/// Picks from a file's colour specifications, which are meant to be equivalent.
#[derive(Default)]
pub(super) struct Choice {
    named: Option<(Color, i8)>,
    profile: Option<Arc<[u8]>>,
    has_vendor: bool,
}

impl Choice {
    /// Keeps the first named space, and the first profile unless such a space came before it and
    /// has no lower precedence. The named space then serves if the profile proves useless.
    pub fn add(&mut self, mut fields: Fields) -> Option<()> {
        let [method, precedence, _approximation] = fields.array()?;
        let precedence = precedence as i8;
        let color = match method {
            1 => match fields.u32()? {
                14 => {
                    let mut pair = || fields.u32().zip(fields.u32());
                    Color::Lab((|| Some([pair()?, pair()?, pair()?]))())
                }
                space => Color::Enumerated(space),
            },
            2 | 3 => {
                if self.named.is_none_or(|(_, earlier)| precedence > earlier) {
                    self.profile.get_or_insert_with(|| fields.0.into());
                }
                return Some(());
            }
            4 => {
                self.has_vendor = true;
                return Some(());
            }
            5 => Color::Parameterized {
                primaries: fields.u16()?,
                transfer: fields.u16()?,
                matrix: fields.u16()?,
                full_range: fields.u8()? >= 0x80,
            },
            _ => return None,
        };
        self.named.get_or_insert((color, precedence));
        Some(())
    }

    pub fn finish(self) -> (Option<Color>, Option<Arc<[u8]>>) {
        let vendor = self.has_vendor.then_some(Color::Vendor);
        (self.named.map(|(color, _)| color).or(vendor), self.profile)
    }
}

impl Color {
    /// The contents of the box that names this space.
    pub(super) fn to_box(self) -> Option<Vec<u8>> {
        let enumerated = |values: &[u32]| {
            let values = values.iter().flat_map(|value| value.to_be_bytes());
            Vec::from_iter([1, 0, 0].into_iter().chain(values))
        };
        Some(match self {
            Self::Enumerated(space) => enumerated(&[space]),
            Self::Lab(None) => enumerated(&[14]),
            Self::Lab(Some([l, a, b])) => {
                let illuminant = u32::from_be_bytes(*b"\0D50");
                enumerated(&[14, l.0, l.1, a.0, a.1, b.0, b.1, illuminant])
            }
            Self::Parameterized {
                primaries,
                transfer,
                matrix,
                full_range,
            } => {
                let codes = [primaries, transfer, matrix].map(u16::to_be_bytes);
                let range = [u8::from(full_range) << 7];
                [&[5, 0, 0], codes.as_flattened(), &range].concat()
            }
            Self::Vendor => return None,
        })
    }

    /// Whether a file of this kind can name this space, without the help of Part 2.
    pub(super) fn belongs_in(self, container: Container) -> bool {
        match self {
            Self::Enumerated(16..=18) => true,
            Self::Parameterized { .. } => container == Container::Jph,
            _ => container == Container::Jpx,
        }
    }
}

/// Whether a profile is of the few kinds that JP2 allows (Table I.9): curves, and at most a matrix.
pub(super) fn is_restricted(profile: &[u8]) -> bool {
    let Some((header, table)) = profile.split_first_chunk::<132>() else {
        return false;
    };
    let count = u32::from_be_bytes([header[128], header[129], header[130], header[131]]);
    let has = |tag: &[u8]| {
        let mut entries = table.chunks_exact(12).take(count as usize);
        entries.any(|entry| entry.starts_with(tag))
    };
    let needed: &[&[u8]] = match &header[16..24] {
        b"GRAYXYZ " => &[b"kTRC"],
        b"RGB XYZ " => &[b"rXYZ", b"gXYZ", b"bXYZ", b"rTRC", b"gTRC", b"bTRC"],
        _ => return false,
    };
    matches!(&header[12..16], b"scnr" | b"mntr")
        && needed.iter().all(|tag| has(tag))
        && !has(b"A2B0")
}

//! The colour specification box (I.5.3.3, T.814 D.4).

use std::sync::Arc;

use super::boxes::Fields;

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

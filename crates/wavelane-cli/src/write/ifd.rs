//! TIFF's image file directories, which EXIF and GeoJP2 use too.

use std::{collections::BTreeMap, ops::Range};

use super::samples::{Endian, swap_bytes};

/// Field types (TIFF 6.0 section 2, and BigTIFF).
pub mod kind {
    pub const BYTE: u16 = 1;
    pub const ASCII: u16 = 2;
    pub const SHORT: u16 = 3;
    pub const LONG: u16 = 4;
    pub const RATIONAL: u16 = 5;
    pub const UNDEFINED: u16 = 7;
    pub const SRATIONAL: u16 = 10;
    pub const DOUBLE: u16 = 12;
    pub const IFD: u16 = 13;
    pub const LONG8: u16 = 16;
}

/// The bytes in one number of a type, and how many numbers make a value.
fn sizes(kind: u16) -> Option<(usize, usize)> {
    match kind {
        1 | 2 | 6 | 7 => Some((1, 1)),
        3 | 8 => Some((2, 1)),
        4 | 9 | 11 | 13 => Some((4, 1)),
        5 | 10 => Some((4, 2)),
        12 | 16 => Some((8, 1)),
        _ => None,
    }
}

/// A tag's values, native-endian.
#[derive(Clone)]
pub struct Field {
    pub kind: u16,
    pub data: Vec<u8>,
}

impl Field {
    pub fn bytes(kind: u16, data: &[u8]) -> Self {
        Self {
            kind,
            data: data.into(),
        }
    }

    pub fn text(text: &str) -> Self {
        Self {
            kind: kind::ASCII,
            data: (text.replace('\0', "") + "\0").into(),
        }
    }

    pub fn shorts(values: impl IntoIterator<Item = u16>) -> Self {
        Self {
            kind: kind::SHORT,
            data: values.into_iter().flat_map(u16::to_ne_bytes).collect(),
        }
    }

    pub fn longs(values: impl IntoIterator<Item = u32>) -> Self {
        Self {
            kind: kind::LONG,
            data: values.into_iter().flat_map(u32::to_ne_bytes).collect(),
        }
    }

    pub fn doubles(values: impl IntoIterator<Item = f64>) -> Self {
        Self {
            kind: kind::DOUBLE,
            data: values.into_iter().flat_map(f64::to_ne_bytes).collect(),
        }
    }

    /// A positive number, to seven digits or so.
    pub fn rational(value: f64) -> Self {
        let mut denominator = 1;
        while denominator < 1_000_000_000 {
            let numerator = value * f64::from(denominator);
            if (numerator - numerator.round()).abs() <= numerator * 1e-7 {
                break;
            }
            denominator *= 10;
        }
        let numerator = (value * f64::from(denominator)).round() as u32;
        Self {
            kind: kind::RATIONAL,
            ..Self::longs([numerator, denominator])
        }
    }

    /// Positions or lengths, in the width that the file has for them.
    pub fn offsets(values: impl IntoIterator<Item = u64>, big: bool) -> Self {
        if big {
            Self {
                kind: kind::LONG8,
                data: values.into_iter().flat_map(u64::to_ne_bytes).collect(),
            }
        } else {
            Self::longs(values.into_iter().map(|value| value as u32))
        }
    }

    /// The values, if they are unsigned or floating-point numbers.
    pub fn numbers(&self) -> Vec<f64> {
        let longs = self
            .data
            .as_chunks()
            .0
            .iter()
            .map(|&long| f64::from(u32::from_ne_bytes(long)));
        match self.kind {
            kind::SHORT => self
                .data
                .as_chunks()
                .0
                .iter()
                .map(|&s| u16::from_ne_bytes(s).into())
                .collect(),
            kind::LONG | kind::IFD => longs.collect(),
            kind::RATIONAL => Vec::from_iter(longs)
                .chunks_exact(2)
                .map(|r| r[0] / r[1])
                .collect(),
            kind::DOUBLE => self
                .data
                .as_chunks()
                .0
                .iter()
                .copied()
                .map(f64::from_ne_bytes)
                .collect(),
            _ => Vec::new(),
        }
    }

    /// The same values in another byte order.
    fn reordered(&self, endian: Endian) -> Vec<u8> {
        let mut data = self.data.clone();
        if let Some((size, _)) = sizes(self.kind).filter(|_| endian != Endian::NATIVE) {
            swap_bytes(&mut data, size);
        }
        data
    }
}

/// Fields by tag.
pub type Directory = BTreeMap<u16, Field>;

/// Appends a native-endian directory to `out`, whose start lies at the even position `base` in its
/// file. Returns the directory's position.
pub fn append(out: &mut Vec<u8>, base: u64, directory: &Directory, big: bool) -> u64 {
    let word = |value: u64| Field::offsets([value], big).data;
    let word_bytes = word(0).len();
    let count = directory.len();
    let mut table = if big {
        word(count as u64)
    } else {
        (count as u16).to_ne_bytes().into()
    };
    for (tag, Field { kind, data }) in directory {
        let (size, numbers) = sizes(*kind).unwrap_or((1, 1));
        table.extend(tag.to_ne_bytes());
        table.extend(kind.to_ne_bytes());
        table.extend(word((data.len() / (size * numbers)) as u64));
        if data.len() <= word_bytes {
            table.extend(data);
            table.resize(table.len() + word_bytes - data.len(), 0);
        } else {
            table.extend(word(base + out.len() as u64));
            out.extend(data);
            out.resize(out.len().next_multiple_of(2), 0);
        }
    }
    table.extend(word(0));
    let position = base + out.len() as u64;
    out.extend(table);
    position
}

/// A small classic TIFF file from an untrusted source.
pub struct Embedded {
    pub bytes: Vec<u8>,
    endian: Endian,
}

/// A directory that has been read: each field, and where its values lie.
pub type Located = BTreeMap<u16, (Field, Range<usize>)>;

impl Embedded {
    pub fn new(bytes: &[u8]) -> Option<Self> {
        let endian = match bytes.get(..4)? {
            b"II*\0" => Endian::Little,
            b"MM\0*" => Endian::Big,
            _ => return None,
        };
        Some(Self {
            bytes: bytes.into(),
            endian,
        })
    }

    pub fn first_directory(&self) -> Option<Located> {
        self.directory(self.number(4, 4)?)
    }

    /// The directory that a tag of `parent` points to.
    pub fn child(&self, parent: &Located, tag: u16) -> Option<Located> {
        self.directory(*parent.get(&tag)?.0.numbers().first()? as usize)
    }

    /// Overwrites a field's values with as many others of the same type.
    pub fn replace(&mut self, place: Range<usize>, field: &Field) {
        if place.len() == field.data.len() {
            self.bytes[place].copy_from_slice(&field.reordered(self.endian));
        }
    }

    /// Fields that cannot be read are passed over.
    fn directory(&self, position: usize) -> Option<Located> {
        let mut fields = Located::new();
        // Honest fields do not overlap, so together they are no larger than the file.
        let mut budget = self.bytes.len();
        for index in 0..self.number(position, 2)? {
            let entry = position + 2 + 12 * index;
            let (tag, kind) = (
                self.number(entry, 2)? as u16,
                self.number(entry + 2, 2)? as u16,
            );
            let (count, offset) = (self.number(entry + 4, 4)?, self.number(entry + 8, 4)?);
            let Some((size, numbers)) = sizes(kind).filter(|_| kind != kind::LONG8) else {
                continue;
            };
            let length = count.saturating_mul(size * numbers);
            let start = if length <= 4 { entry + 8 } else { offset };
            let place = start..start.saturating_add(length);
            let Some(data) = self.bytes.get(place.clone()).filter(|_| length > 0) else {
                continue;
            };
            budget = budget.checked_sub(length)?;
            let data = Field::bytes(kind, data).reordered(self.endian);
            fields.insert(tag, (Field { kind, data }, place));
        }
        Some(fields)
    }

    fn number(&self, position: usize, size: usize) -> Option<usize> {
        let bytes = self.bytes.get(position..)?.get(..size)?.iter();
        let push = |number: usize, &byte: &u8| number << 8 | usize::from(byte);
        Some(if self.endian == Endian::Big {
            bytes.fold(0, push)
        } else {
            bytes.rfold(0, push)
        })
    }
}

/// The fields of `located` that `wanted` picks by tag.
pub fn select(located: Located, wanted: impl Fn(u16) -> bool) -> Directory {
    let fields = located.into_iter().filter(|(tag, _)| wanted(*tag));
    fields.map(|(tag, (field, _))| (tag, field)).collect()
}

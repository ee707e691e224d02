//! TIFF's image file directories, which EXIF and GeoJP2 use too.

use std::{cell::Cell, collections::BTreeMap, ops::Range};

use wavelane::Source;

use crate::write::{Endian, swap_bytes};

pub mod tag {
    pub const SUBFILE_TYPE: u16 = 254;
    pub const IMAGE_WIDTH: u16 = 256;
    pub const IMAGE_LENGTH: u16 = 257;
    pub const BITS_PER_SAMPLE: u16 = 258;
    pub const COMPRESSION: u16 = 259;
    pub const PHOTOMETRIC: u16 = 262;
    pub const FILL_ORDER: u16 = 266;
    pub const IMAGE_DESCRIPTION: u16 = 270;
    pub const STRIP_OFFSETS: u16 = 273;
    pub const ORIENTATION: u16 = 274;
    pub const SAMPLES_PER_PIXEL: u16 = 277;
    pub const ROWS_PER_STRIP: u16 = 278;
    pub const STRIP_BYTE_COUNTS: u16 = 279;
    pub const MAX_SAMPLE_VALUE: u16 = 281;
    pub const X_RESOLUTION: u16 = 282;
    pub const Y_RESOLUTION: u16 = 283;
    pub const PLANAR_CONFIGURATION: u16 = 284;
    pub const RESOLUTION_UNIT: u16 = 296;
    pub const PREDICTOR: u16 = 317;
    pub const COLOR_MAP: u16 = 320;
    pub const TILE_WIDTH: u16 = 322;
    pub const TILE_LENGTH: u16 = 323;
    pub const TILE_OFFSETS: u16 = 324;
    pub const TILE_BYTE_COUNTS: u16 = 325;
    pub const INK_SET: u16 = 332;
    pub const INK_NAMES: u16 = 333;
    pub const NUMBER_OF_INKS: u16 = 334;
    pub const EXTRA_SAMPLES: u16 = 338;
    pub const SAMPLE_FORMAT: u16 = 339;
    pub const JPEG_TABLES: u16 = 347;
    pub const DECODE: u16 = 433;
    pub const YCBCR_COEFFICIENTS: u16 = 529;
    pub const YCBCR_SUBSAMPLING: u16 = 530;
    pub const REFERENCE_BLACK_WHITE: u16 = 532;
    pub const XMP: u16 = 700;
    pub const EXIF_POINTER: u16 = 34665;
    pub const ICC_PROFILE: u16 = 34675;
    pub const GPS_POINTER: u16 = 34853;
    pub const INTEROPERABILITY_POINTER: u16 = 40965;
    pub const GDAL_NO_DATA: u16 = 42113;

    /// DocumentName, ImageDescription, Make, Model, Orientation, PageName, Software, DateTime,
    /// Artist, HostComputer and Copyright: what a TIFF file's main directory shares with EXIF's.
    pub const DESCRIPTIVE: [u16; 11] = [269, 270, 271, 272, 274, 285, 305, 306, 315, 316, 33432];
}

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
    pub const IFD8: u16 = 18;
}

/// The bytes in one number of a type, and how many numbers make a value.
fn sizes(kind: u16) -> Option<(usize, usize)> {
    match kind {
        1 | 2 | 6 | 7 => Some((1, 1)),
        3 | 8 => Some((2, 1)),
        4 | 9 | 11 | 13 => Some((4, 1)),
        5 | 10 => Some((4, 2)),
        12 | 16..=18 => Some((8, 1)),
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

    /// The values, if they are unsigned numbers, fractions or doubles.
    pub fn numbers(&self) -> Vec<f64> {
        fn each<const N: usize>(data: &[u8], value: impl Fn([u8; N]) -> f64) -> Vec<f64> {
            data.as_chunks().0.iter().copied().map(value).collect()
        }
        let data = &self.data;
        let longs = || each(data, |it| u32::from_ne_bytes(it).into());
        let fractions = |terms: Vec<f64>| terms.chunks_exact(2).map(|r| r[0] / r[1]).collect();
        match self.kind {
            kind::BYTE => each(data, |[it]| it.into()),
            kind::SHORT => each(data, |it| u16::from_ne_bytes(it).into()),
            kind::LONG | kind::IFD => longs(),
            kind::LONG8 | kind::IFD8 => each(data, |it| u64::from_ne_bytes(it) as f64),
            kind::RATIONAL => fractions(longs()),
            kind::SRATIONAL => fractions(each(data, |it| i32::from_ne_bytes(it).into())),
            kind::DOUBLE => each(data, f64::from_ne_bytes),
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

/// What starts a native-endian file whose first directory lies at `position`.
pub fn header(position: u64, big: bool) -> Vec<u8> {
    let order = if Endian::NATIVE == Endian::Big {
        b"MM"
    } else {
        b"II"
    };
    let version: &[u16] = if big { &[43, 8, 0] } else { &[42] };
    let (version, position) = (
        Field::shorts(version.to_vec()),
        Field::offsets([position], big),
    );
    [&order[..], &version.data, &position.data].concat()
}

/// The directories of a classic TIFF or BigTIFF file from an untrusted source.
pub struct Directories<S> {
    pub source: S,
    pub endian: Endian,
    /// The size of a position or a count: 4, or 8 in BigTIFF.
    word: usize,
    size: u64,
    /// Honest directories do not overlap, so reading each a few times stays within this.
    budget: Cell<u64>,
}

/// A small file inside another.
pub type Embedded = Directories<Vec<u8>>;

/// A directory that has been read: each field, and where its values lie. A field whose values
/// cannot be read has none.
pub type Located = BTreeMap<u16, (Field, Range<usize>)>;

impl Embedded {
    /// Overwrites a field's values with as many others of the same type.
    pub fn replace(&mut self, place: Range<usize>, field: &Field) {
        if place.len() == field.data.len() {
            self.source[place].copy_from_slice(&field.reordered(self.endian));
        }
    }
}

impl<S: Source> Directories<S> {
    const LARGEST_FIELD: u64 = 128 << 20;

    pub fn new(source: S) -> Option<Self> {
        let (mut magic, size) = ([0; 4], source.size().ok()?);
        source.read_at(0, &mut magic).ok()?;
        let (endian, word) = match &magic {
            b"II*\0" => (Endian::Little, 4),
            b"MM\0*" => (Endian::Big, 4),
            b"II+\0" => (Endian::Little, 8),
            b"MM\0+" => (Endian::Big, 8),
            _ => return None,
        };
        Some(Self {
            source,
            endian,
            word,
            size,
            budget: Cell::new(size.saturating_mul(4)),
        })
    }

    pub fn first_position(&self) -> Option<u64> {
        Some(self.number(&self.bytes(self.word as u64, self.word as u64)?))
    }

    pub fn first_directory(&self) -> Option<Located> {
        Some(self.directory(self.first_position()?, |_| true)?.0)
    }

    /// The directory that a tag of `parent` points to.
    pub fn child(&self, parent: &Located, tag: u16) -> Option<Located> {
        let position = *parent.get(&tag)?.0.numbers().first()?;
        Some(self.directory(position as u64, |_| true)?.0)
    }

    /// The EXIF and GPS directories of `parent`, by the tags that point to them.
    pub fn exif_directories(&self, parent: &Located) -> Vec<(u16, Directory)> {
        let child = |tag| {
            let fields = select(self.child(parent, tag)?, |tag| {
                tag != tag::INTEROPERABILITY_POINTER
            });
            (!fields.is_empty()).then_some((tag, fields))
        };
        Vec::from_iter(
            [tag::EXIF_POINTER, tag::GPS_POINTER]
                .into_iter()
                .filter_map(child),
        )
    }

    /// The `wanted` fields of the directory at `position`, and the position of the next, or 0.
    pub fn directory(&self, position: u64, wanted: impl Fn(u16) -> bool) -> Option<(Located, u64)> {
        let (word, entry_bytes) = (self.word, 4 + 2 * self.word);
        let count_bytes = if word == 4 { 2 } else { 8 };
        let count = self.number(&self.bytes(position, count_bytes)?);
        let start = position + count_bytes;
        let table = self.bytes(start, count.checked_mul(entry_bytes as u64)?)?;
        let mut fields = Located::new();
        for (entry, at) in table
            .chunks(entry_bytes)
            .zip((start..).step_by(entry_bytes))
        {
            let [tag, kind] = [&entry[..2], &entry[2..4]].map(|it| self.number(it) as u16);
            let (count, value) = (self.number(&entry[4..][..word]), &entry[4 + word..]);
            if count == 0 || !wanted(tag) {
                continue;
            }
            let read = sizes(kind).and_then(|(size, numbers)| {
                let length = count.checked_mul((size * numbers) as u64)?;
                Some(match length <= word as u64 {
                    true => (value[..length as usize].to_vec(), at + 4 + word as u64),
                    false => (self.bytes(self.number(value), length)?, self.number(value)),
                })
            });
            let (data, start) = read.unwrap_or_default();
            let data = Field { kind, data }.reordered(self.endian);
            let place = start as usize..start as usize + data.len();
            fields.insert(tag, (Field { kind, data }, place));
        }
        let next = self.bytes(start + table.len() as u64, word as u64);
        Some((fields, next.map_or(0, |next| self.number(&next))))
    }

    fn bytes(&self, position: u64, length: u64) -> Option<Vec<u8>> {
        if length > Self::LARGEST_FIELD || position.checked_add(length)? > self.size {
            return None;
        }
        self.budget.set(self.budget.get().checked_sub(length)?);
        let mut bytes = vec![0; length as usize];
        self.source.read_at(position, &mut bytes).ok()?;
        Some(bytes)
    }

    fn number(&self, bytes: &[u8]) -> u64 {
        let push = |number: u64, &byte: &u8| number << 8 | u64::from(byte);
        match self.endian {
            Endian::Big => bytes.iter().fold(0, push),
            Endian::Little => bytes.iter().rfold(0, push),
        }
    }
}

/// The fields of `located` that `wanted` picks by tag, if any kind of TIFF can hold them.
pub fn select(located: Located, wanted: impl Fn(u16) -> bool) -> Directory {
    let fields = located.into_iter().map(|(tag, (field, _))| (tag, field));
    let is_sound = |field: &Field| !field.data.is_empty() && field.kind < kind::LONG8;
    fields
        .filter(|(tag, field)| wanted(*tag) && is_sound(field))
        .collect()
}

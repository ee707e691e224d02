//! Samples that lie in a file uncompressed: raw, and the bodies of PNM, PGX, npy and y4m.

use std::{
    fs::File,
    io::{self, BufReader, Seek},
};

use wavelane::{Depth, Format, Layout, Plane, SampleType, Source};

use super::{Raster, RowSource, fault, put, unpack};
use crate::write::{Endian, swap_bytes};

/// How a file's samples differ from those in memory, besides their byte order.
#[derive(Clone, Copy, PartialEq)]
pub enum Coding {
    Same,
    /// Rows run from the bottom up.
    Upward,
    /// Eight to a byte, with 1 for black.
    Bits,
    /// 64 bits, which become 32.
    Wide,
}

/// What follows a header.
pub struct Body {
    pub size: (u32, u32),
    pub layout: Layout,
    pub endian: Endian,
    pub coding: Coding,
}

impl Body {
    /// The size in the file of a plane's row.
    fn stored_row(&self, plane: &Plane) -> u64 {
        match self.coding {
            Coding::Same | Coding::Upward => plane.row_bytes(),
            Coding::Bits => plane.row_bytes().div_ceil(8),
            Coding::Wide => plane.row_bytes() * 2,
        }
    }

    fn bytes_of(&self, planes: &[Plane]) -> u64 {
        let bytes = |plane: &Plane| self.stored_row(plane).saturating_mul(plane.height.into());
        planes.iter().map(bytes).fold(0, u64::saturating_add)
    }

    pub fn bytes(&self) -> u64 {
        self.bytes_of(&self.layout.planes)
    }

    /// The picture that starts at the file's position.
    pub fn open(self, mut file: BufReader<File>) -> io::Result<Raster> {
        let start = file.stream_position()?;
        let (expected, actual) = (self.bytes(), file.get_ref().size()?.saturating_sub(start));
        if actual < expected {
            return fault(format!(
                "truncated: expected {expected} bytes of samples, got {actual}"
            ));
        }
        let mut raster = self.frames(file, vec![start]);
        // An editor may have added a line ending.
        if actual - expected > 2 {
            raster.warnings.push(format!(
                "ignored {} bytes after the picture",
                actual - expected
            ));
        }
        Ok(raster)
    }

    /// The frames that start at these places, all of which the file holds in full.
    pub fn frames(self, file: BufReader<File>, starts: Vec<u64>) -> Raster {
        let (size, layout) = (self.size, self.layout.clone());
        let rows = Plain {
            file: file.into_inner(),
            body: self,
            starts,
            stored: Vec::new(),
        };
        Raster::new(size, layout, rows)
    }

    fn decode(&self, plane: &Plane, stored: &mut [u8], out: &mut [u8]) -> io::Result<()> {
        let make_native = |bytes: &mut [u8], size| {
            if self.endian != Endian::NATIVE {
                swap_bytes(bytes, size);
            }
        };
        let (row_bytes, stored_row) = (plane.row_bytes() as usize, self.stored_row(plane) as usize);
        match self.coding {
            Coding::Same => make_native(out, plane.sample.bytes()),
            Coding::Upward => {
                make_native(stored, plane.sample.bytes());
                let rows = out.chunks_mut(row_bytes).zip(stored.rchunks(stored_row));
                rows.for_each(|(out, row)| out.copy_from_slice(row));
            }
            Coding::Bits => {
                stored.iter_mut().for_each(|byte| *byte = !*byte);
                let rows = out.chunks_mut(row_bytes).zip(stored.chunks(stored_row));
                rows.for_each(|(out, row)| unpack(row, Depth::unsigned(1), out));
            }
            Coding::Wide => {
                make_native(stored, 8);
                let range = plane.depths[0].min()..=plane.depths[0].max();
                for (out, &wide) in out.chunks_exact_mut(4).zip(stored.as_chunks().0) {
                    if plane.sample == SampleType::F32 {
                        out.copy_from_slice(&(f64::from_ne_bytes(wide) as f32).to_ne_bytes());
                    } else if range.contains(&i64::from_ne_bytes(wide)) {
                        put(i64::from_ne_bytes(wide), out);
                    } else {
                        return fault("a sample needs more than 32 bits");
                    }
                }
            }
        }
        Ok(())
    }
}

pub fn raw(file: BufReader<File>, format: Format, size: (u32, u32)) -> io::Result<Raster> {
    let (width, height) = size;
    let (expected, actual) = (format.bytes(width, height), file.get_ref().size()?);
    if actual != expected {
        return fault(format!(
            "expected {expected} bytes for {width} x {height} {format}, got {actual}"
        ));
    }
    let body = Body {
        size,
        layout: Layout::of(format, None, width, height),
        endian: Endian::Little,
        coding: Coding::Same,
    };
    body.open(file)
}

struct Plain {
    file: File,
    body: Body,
    starts: Vec<u64>,
    stored: Vec<u8>,
}

impl RowSource for Plain {
    fn read(&mut self, plane: usize, y: u32, rows: &mut [u8]) -> io::Result<()> {
        let (body, planes) = (&self.body, &self.body.layout.planes);
        let (before, plane) = (body.bytes_of(&planes[..plane]), &planes[plane]);
        let (count, stored_row) = (
            rows.len() as u64 / plane.row_bytes(),
            body.stored_row(plane),
        );
        let (frame, mut first) = (y / plane.height, u64::from(y % plane.height));
        if body.coding == Coding::Upward {
            first = u64::from(plane.height) - first - count;
        }
        let position = self.starts[frame as usize] + before + first * stored_row;
        if body.coding == Coding::Same {
            self.file.read_at(position, rows)?;
        } else {
            self.stored.resize((count * stored_row) as usize, 0);
            self.file.read_at(position, &mut self.stored)?;
        }
        body.decode(plane, &mut self.stored, rows)
    }
}

//! Samples that lie in a file uncompressed: raw, and the bodies of PNM, npy and y4m.

use std::{
    fs::File,
    io::{self, BufReader, Read, Seek, SeekFrom},
};

use wavelane::{Format, pixel::Sample};

use super::{Picture, Reader, fault, unpack_bits};
use crate::write::{Endian, swap_bytes};

/// How a file's samples differ from those of the format, besides their byte order.
#[derive(Clone, Copy, PartialEq)]
pub enum Coding {
    Same,
    /// Rows run from the bottom up.
    Upward,
    /// Eight to a byte, with 1 for black.
    Bits,
    /// Integers up to a maximum, which become `f32`.
    Fractions(u16),
    /// `f64`, which become `f32`.
    Doubles,
}

/// What follows a header.
#[derive(Clone, Copy)]
pub struct Body {
    pub format: Format,
    pub size: (u32, u32),
    pub endian: Endian,
    pub coding: Coding,
}

impl Body {
    /// The size in the file of a row that has `row_bytes` in memory.
    fn stored(self, row_bytes: u64) -> u64 {
        match self.coding {
            Coding::Same | Coding::Upward => row_bytes,
            Coding::Bits => row_bytes.div_ceil(8),
            Coding::Fractions(..256) => row_bytes / 4,
            Coding::Fractions(_) => row_bytes / 2,
            Coding::Doubles => row_bytes * 2,
        }
    }

    /// For each plane, the size of a row in memory and the number of rows.
    fn planes(self) -> Vec<(u64, u64)> {
        let ((width, height), shapes) = (self.size, self.format.shapes());
        shapes
            .iter()
            .map(|shape| (shape.row_bytes(width), shape.size(width, height).1.into()))
            .collect()
    }

    pub fn bytes(self) -> u64 {
        let planes = self.planes().into_iter();
        planes.fold(0, |sum, (row, rows)| {
            sum.saturating_add(self.stored(row).saturating_mul(rows))
        })
    }

    /// The picture that starts at the file's position.
    pub fn open(self, mut file: BufReader<File>) -> io::Result<Picture> {
        let start = file.stream_position()?;
        let (expected, actual) = (
            self.bytes(),
            file.get_ref().metadata()?.len().saturating_sub(start),
        );
        if actual < expected {
            return fault(format!(
                "truncated: expected {expected} bytes of samples, got {actual}"
            ));
        }
        let mut picture = self.frames(file, vec![start]);
        // An editor may have added a line ending.
        if actual - expected > 2 {
            picture.warnings.push(format!(
                "ignored {} bytes after the picture",
                actual - expected
            ));
        }
        Ok(picture)
    }

    /// The frames that start at these places, all of which the file holds in full.
    pub fn frames(self, file: BufReader<File>, starts: Vec<u64>) -> Picture {
        let (frames, planes) = (starts.len(), self.planes());
        let done = vec![0; planes.len()];
        let reader = Plain {
            file: file.into_inner(),
            body: self,
            starts,
            planes,
            done,
            stored: Vec::new(),
        };
        Picture {
            frames,
            ..Picture::new(self.size, self.format, reader)
        }
    }
}

pub fn raw(file: BufReader<File>, format: Format, size: (u32, u32)) -> io::Result<Picture> {
    let body = Body {
        format,
        size,
        endian: Endian::Little,
        coding: Coding::Same,
    };
    let ((width, height), expected, actual) =
        (size, body.bytes(), file.get_ref().metadata()?.len());
    if actual != expected {
        return fault(format!(
            "expected {expected} bytes for {width} x {height} {format}, got {actual}"
        ));
    }
    body.open(file)
}

struct Plain {
    file: File,
    body: Body,
    starts: Vec<u64>,
    planes: Vec<(u64, u64)>,
    /// The rows read of each plane, through all frames.
    done: Vec<u64>,
    stored: Vec<u8>,
}

impl Reader for Plain {
    fn read(&mut self, planes: &mut [&mut [u8]]) -> io::Result<()> {
        let (body, mut offset) = (self.body, 0);
        for ((out, &(row_bytes, rows)), done) in
            planes.iter_mut().zip(&self.planes).zip(&mut self.done)
        {
            let (count, stored_row, y) = (
                out.len() as u64 / row_bytes,
                body.stored(row_bytes),
                *done % rows,
            );
            let first = if body.coding == Coding::Upward {
                rows - y - count
            } else {
                y
            };
            self.file.seek(SeekFrom::Start(
                self.starts[(*done / rows) as usize] + offset + first * stored_row,
            ))?;
            (*done, offset) = (*done + count, offset + rows * stored_row);
            if body.coding == Coding::Same {
                self.file.read_exact(out)?;
            } else {
                self.stored.resize((count * stored_row) as usize, 0);
                self.file.read_exact(&mut self.stored)?;
            }
            body.decode(&mut self.stored, row_bytes as usize, out)?;
        }
        Ok(())
    }
}

impl Body {
    fn decode(self, stored: &mut [u8], row_bytes: usize, out: &mut [u8]) -> io::Result<()> {
        let make_native = |bytes: &mut [u8], size| {
            if self.endian != Endian::NATIVE {
                swap_bytes(bytes, size);
            }
        };
        match self.coding {
            Coding::Same => make_native(out, self.format.sample.bytes()),
            Coding::Upward => {
                make_native(stored, self.format.sample.bytes());
                let rows = out
                    .chunks_mut(row_bytes)
                    .zip(stored.chunks(row_bytes).rev());
                rows.for_each(|(out, row)| out.copy_from_slice(row));
            }
            Coding::Bits => {
                stored.iter_mut().for_each(|byte| *byte = !*byte);
                let rows = out
                    .chunks_mut(row_bytes)
                    .zip(stored.chunks(row_bytes.div_ceil(8)));
                rows.for_each(|(out, row)| unpack_bits(row, 1, out));
            }
            Coding::Fractions(most) => {
                for (out, bytes) in out
                    .as_chunks_mut()
                    .0
                    .iter_mut()
                    .zip(stored.chunks(if most < 256 { 1 } else { 2 }))
                {
                    let value = bytes
                        .iter()
                        .fold(0, |value, &byte| value << 8 | u16::from(byte));
                    *out = fraction(value, most)?.to_ne_bytes();
                }
            }
            Coding::Doubles => {
                make_native(stored, 8);
                for (out, &bytes) in out.as_chunks_mut().0.iter_mut().zip(stored.as_chunks().0) {
                    *out = (f64::from_ne_bytes(bytes) as f32).to_ne_bytes();
                }
            }
        }
        check_depth(self.format.sample, out)
    }
}

pub fn fraction(value: u16, most: u16) -> io::Result<f32> {
    match value <= most {
        true => Ok(f32::from(value) / f32::from(most)),
        false => fault(format!("expected samples of at most {most}, got {value}")),
    }
}

/// The converter would drop the bits above the depth.
pub fn check_depth(sample: Sample, samples: &[u8]) -> io::Result<()> {
    if let Sample::U16(..16) = sample {
        let values = samples
            .as_chunks()
            .0
            .iter()
            .map(|&bytes| u16::from_ne_bytes(bytes));
        fraction(values.fold(0, u16::max), sample.depth().max() as u16)?;
    }
    Ok(())
}

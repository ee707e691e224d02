//! Files that are a header, if any, and then the samples: npy, raw, PGX and the body of PNM.

use std::io::{self, Seek, SeekFrom, Write};

use wavelane::{Layout, Plane, Rows, SampleType};

use super::{
    Writer,
    samples::{self, Endian, PIECE_BYTES, Recode},
};
use crate::output::Output;

/// One plane after a header.
pub struct Plain {
    output: Output,
    recode: Recode,
    scratch: Vec<u8>,
    /// Whether to write each pixel three times.
    pub gray_as_rgb: bool,
}

impl Plain {
    pub fn new(mut output: Output, header: &[u8], recode: Recode) -> io::Result<Self> {
        output.file()?.write_all(header)?;
        Ok(Self {
            output,
            recode,
            scratch: Vec::new(),
            gray_as_rgb: false,
        })
    }
}

impl Writer for Plain {
    fn write(&mut self, rows: Rows) -> io::Result<()> {
        let file = self.output.file()?;
        self.recode.pass(rows.bytes, &mut self.scratch, |pixels| {
            match self.recode.pixel_bytes() {
                _ if !self.gray_as_rgb => file.write_all(pixels),
                1 => write_thrice::<1>(file, pixels),
                _ => write_thrice::<2>(file, pixels),
            }
        })
    }

    fn finish(self: Box<Self>) -> io::Result<()> {
        self.output.commit()
    }
}

fn write_thrice<const N: usize>(file: &mut impl Write, samples: &[u8]) -> io::Result<()> {
    samples
        .as_chunks::<N>()
        .0
        .chunks(PIECE_BYTES / (3 * N))
        .try_for_each(|piece| {
            let pixels: Vec<_> = piece.iter().map(|&sample| [sample; 3]).collect();
            file.write_all(pixels.as_flattened().as_flattened())
        })
}

/// NumPy's format, version 1.0: rows, columns and, if there are several, channels.
pub fn npy(output: Output, plane: &Plane) -> io::Result<Plain> {
    let (height, width, size) = (plane.height, plane.width, plane.sample.bytes());
    let shape = match plane.channels() {
        1 => format!("({height}, {width})"),
        channels => format!("({height}, {width}, {channels})"),
    };
    let order = if size == 1 { '|' } else { '<' };
    let kind = if plane.sample.is_signed() { 'i' } else { 'u' };
    let text =
        format!("{{'descr': '{order}{kind}{size}', 'fortran_order': False, 'shape': {shape}, }}");
    // Padding starts the samples at a multiple of 64 bytes.
    let text = format!("{text:117}\n");
    let header = [
        b"\x93NUMPY\x01\0",
        &(text.len() as u16).to_le_bytes()[..],
        text.as_bytes(),
    ];
    Plain::new(output, &header.concat(), Recode::new(plane, Endian::Little))
}

/// The planes one after another, little-endian.
pub struct Raw {
    output: Output,
    /// For each plane: where its next row goes, and how.
    planes: Vec<(u64, Recode)>,
    scratch: Vec<u8>,
}

impl Raw {
    pub fn new(mut output: Output, layout: &Layout) -> io::Result<Self> {
        if layout.planes.len() > 1 {
            output.make_seekable()?;
        }
        let mut planes = Vec::new();
        let mut position = 0u64;
        for plane in &layout.planes {
            planes.push((position, Recode::new(plane, Endian::Little)));
            position = position.saturating_add(plane.bytes());
        }
        Ok(Self {
            output,
            planes,
            scratch: Vec::new(),
        })
    }
}

impl Writer for Raw {
    fn write(&mut self, rows: Rows) -> io::Result<()> {
        let file = self.output.file()?;
        if self.planes.len() > 1 {
            file.seek(SeekFrom::Start(self.planes[rows.plane].0))?;
        }
        let (position, recode) = &mut self.planes[rows.plane];
        *position += rows.bytes.len() as u64;
        recode.pass(rows.bytes, &mut self.scratch, |pixels| {
            file.write_all(pixels)
        })
    }

    fn finish(self: Box<Self>) -> io::Result<()> {
        self.output.commit()
    }
}

/// The format of the conformance tests (T.803): a file for each channel, big-endian.
pub struct Pgx {
    /// For each plane: the size of a sample in memory, and each channel's file and sample size.
    planes: Vec<(usize, Vec<(Output, usize)>)>,
    scratch: Vec<u8>,
}

impl Pgx {
    pub fn new(
        mut outputs: impl Iterator<Item = io::Result<Output>>,
        layout: &Layout,
    ) -> io::Result<Self> {
        let mut planes = Vec::new();
        for plane in &layout.planes {
            let mut channels = Vec::new();
            for (&depth, output) in plane.depths.iter().zip(&mut outputs) {
                let mut output = output?;
                let sign = if depth.signed { '-' } else { '+' };
                let header = format!(
                    "PG ML {sign}{} {} {}\n",
                    depth.bits, plane.width, plane.height
                );
                output.file()?.write_all(header.as_bytes())?;
                output.rest();
                channels.push((
                    output,
                    SampleType::holding(&[depth])
                        .unwrap_or(plane.sample)
                        .bytes(),
                ));
            }
            planes.push((plane.sample.bytes(), channels));
        }
        Ok(Self {
            planes,
            scratch: Vec::new(),
        })
    }
}

impl Writer for Pgx {
    fn write(&mut self, rows: Rows) -> io::Result<()> {
        let (held, channels) = &mut self.planes[rows.plane];
        let pixel_bytes = *held * channels.len();
        for (channel, (output, size)) in channels.iter_mut().enumerate() {
            // A shallow channel beside deep ones is held in more bytes than its file gives it.
            let low_bytes = if Endian::NATIVE == Endian::Big {
                *held - *size
            } else {
                0
            };
            let start = channel * *held + low_bytes;
            for piece in rows.bytes.chunks(PIECE_BYTES / *size * pixel_bytes) {
                match *size {
                    _ if *size == pixel_bytes => piece.clone_into(&mut self.scratch),
                    1 => extract::<1>(piece, pixel_bytes, start, &mut self.scratch),
                    2 => extract::<2>(piece, pixel_bytes, start, &mut self.scratch),
                    _ => extract::<4>(piece, pixel_bytes, start, &mut self.scratch),
                }
                if Endian::NATIVE != Endian::Big {
                    samples::swap_bytes(&mut self.scratch, *size);
                }
                output.file()?.write_all(&self.scratch)?;
            }
            output.rest();
        }
        Ok(())
    }

    fn finish(self: Box<Self>) -> io::Result<()> {
        let mut channels = self.planes.into_iter().flat_map(|(_, channels)| channels);
        channels.try_for_each(|(output, _)| output.commit())
    }
}

/// Replaces `out` with the `N` bytes at `start` in each pixel.
fn extract<const N: usize>(pixels: &[u8], pixel_bytes: usize, start: usize, out: &mut Vec<u8>) {
    out.resize(pixels.len() / pixel_bytes * N, 0);
    for (sample, pixel) in out
        .as_chunks_mut::<N>()
        .0
        .iter_mut()
        .zip(pixels.chunks_exact(pixel_bytes))
    {
        sample.copy_from_slice(&pixel[start..start + N]);
    }
}

//! Files that are a header and then the samples: PGX and the body of PNM.

use std::io::{self, Write};

use wavelane::{Layout, Rows, SampleType};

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

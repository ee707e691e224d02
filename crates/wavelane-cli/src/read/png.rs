//! PNG, by the `png` crate.

use std::{
    fs::File,
    io::{self, BufReader},
};

use png::{BitDepth, Decoder, Limits, Transformations, Unit};
use wavelane::{
    Metadata, Resolution,
    pixel::{Sample, Transfer},
};

use super::{Given, Picture, Reader, allocate, by_channels, fault};
use crate::write::{Endian, swap_bytes};

pub fn open(file: BufReader<File>, given: Given) -> io::Result<Picture> {
    let bytes = given.memory_limit.try_into().unwrap_or(usize::MAX);
    let mut decoder = Decoder::new_with_limits(file, Limits { bytes });
    decoder.set_transformations(Transformations::EXPAND);
    let mut png = decoder.read_info().map_err(explain)?;
    let ((color, depth), info) = (png.output_color_type(), png.info());
    let sample = if depth == BitDepth::Sixteen {
        Sample::U16(16)
    } else {
        Sample::U8
    };
    let (size, mut format) = (info.size(), by_channels(color.samples() as u64, sample)?);

    let mut doubt = None;
    if let Some(gamma) = info
        .gama_chunk
        .filter(|_| info.srgb.is_none() && info.icc_profile.is_none())
    {
        match gamma.into_scaled() {
            100_000 => format.transfer = Transfer::Linear,
            45_000..=46_000 => {}
            _ => {
                doubt = Some(format!(
                    "its gamma of {} was taken for sRGB",
                    gamma.into_value()
                ))
            }
        }
    }
    let (xmp, texts): (Vec<_>, Vec<_>) = info
        .utf8_text
        .iter()
        .partition(|text| text.keyword == "XML:com.adobe.xmp");
    let comments = texts
        .iter()
        .filter(|text| text.keyword == "Comment")
        .flat_map(|text| text.get_text());
    let plain_comments = info
        .uncompressed_latin1_text
        .iter()
        .filter(|text| text.keyword == "Comment");
    let metadata = Metadata {
        icc: info.icc_profile.as_deref().map(Into::into),
        exif: info.exif_metadata.as_deref().map(Into::into),
        xmp: xmp
            .iter()
            .flat_map(|text| text.get_text())
            .next()
            .map(|text| text.into_bytes().into()),
        comments: comments
            .chain(plain_comments.map(|text| text.text.clone()))
            .collect(),
        capture_resolution: (info.pixel_dims)
            .filter(|dots| dots.unit == Unit::Meter && dots.xppu > 0 && dots.yppu > 0)
            .map(|dots| Resolution {
                x: dots.xppu.into(),
                y: dots.yppu.into(),
            }),
        ..Metadata::default()
    };
    let warnings = Vec::from_iter(
        info.is_animated()
            .then(|| "only its still picture was read".into()),
    );

    // The passes of an interlaced file each touch all of it.
    let mut whole = Vec::new();
    if info.interlaced {
        allocate(&mut whole, format.bytes(size.0, size.1), given.memory_limit)?;
        png.next_frame(&mut whole).map_err(explain)?;
    }
    let row_bytes = format.bytes(size.0, 1) as usize;
    let reader = Png {
        png,
        whole,
        row_bytes,
        sample,
        y: 0,
    };
    Ok(Picture {
        metadata,
        doubt,
        warnings,
        ..Picture::new(size, format, reader)
    })
}

fn explain(error: png::DecodingError) -> io::Error {
    match error {
        png::DecodingError::IoError(error) if error.kind() == io::ErrorKind::UnexpectedEof => {
            io::Error::other("truncated: the PNG ends early")
        }
        error => io::Error::other(error),
    }
}

struct Png {
    png: png::Reader<BufReader<File>>,
    whole: Vec<u8>,
    row_bytes: usize,
    sample: Sample,
    y: usize,
}

impl Reader for Png {
    fn read(&mut self, planes: &mut [&mut [u8]]) -> io::Result<()> {
        for out in planes[0].chunks_mut(self.row_bytes) {
            if !self.whole.is_empty() {
                out.copy_from_slice(&self.whole[self.y * self.row_bytes..][..self.row_bytes]);
            } else if self
                .png
                .next_row()
                .map_err(explain)?
                .filter(|row| row.data().len() == out.len())
                .map(|row| out.copy_from_slice(row.data()))
                .is_none()
            {
                return fault("truncated: the PNG lacks rows");
            }
            self.y += 1;
        }
        if Endian::NATIVE != Endian::Big {
            swap_bytes(planes[0], self.sample.bytes());
        }
        // The last checksum follows the last row.
        if self.y == self.png.info().height as usize {
            self.png.finish().map_err(explain)?;
        }
        Ok(())
    }
}

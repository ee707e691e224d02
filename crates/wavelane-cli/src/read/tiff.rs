//! TIFF, by the `tiff` crate, a row of strips or tiles at a time.

use std::{
    fs::File,
    io::{self, BufReader},
};

use tiff::{
    ColorType, TiffError,
    decoder::{ChunkType, Decoder, Limits, ifd::Value},
    tags::Tag,
};
use wavelane::{
    Format, Metadata, Resolution,
    pixel::{AlphaMode, Model, Sample},
};

use super::{
    Given, Picture, Reader, allocate, by_channels, fault, plain::check_depth, unpack_bits,
};

const XMP: Tag = Tag::Unknown(700);

pub fn open(file: BufReader<File>, given: Given) -> io::Result<Picture> {
    let mut limits = Limits::default();
    limits.decoding_buffer_size = given.memory_limit.try_into().unwrap_or(usize::MAX);
    limits.intermediate_buffer_size = limits.decoding_buffer_size;
    limits.ifd_value_size = limits.decoding_buffer_size.min(64 << 20);
    let mut tiff = Decoder::new(file).map_err(explain)?.with_limits(limits);
    let (size, color) = (
        tiff.dimensions().map_err(explain)?,
        tiff.colortype().map_err(explain)?,
    );
    let mut first = |tag| {
        tiff.find_tag_unsigned_vec::<u32>(tag)
            .ok()
            .flatten()?
            .first()
            .copied()
    };

    let bits = color.bit_depth();
    let sample = match (
        first(Tag::SampleFormat).unwrap_or(1),
        bits,
        first(Tag::MaxSampleValue),
    ) {
        (1, 1 | 2 | 4, _) if matches!(color, ColorType::Gray(_)) => Sample::U8,
        (1, 8, _) => Sample::U8,
        // Programs also use the tag for the brightest pixel, which is seldom such a number.
        (1, 16, Some(most @ 511..65535)) if (most + 1).is_power_of_two() => {
            Sample::U16(most.count_ones() as u8)
        }
        (1, 16, _) => Sample::U16(16),
        (2, 16, _) => Sample::I16,
        (3, 16, _) => Sample::F16,
        (3, 32, _) => Sample::F32,
        (kind, ..) => {
            return fault(format!(
                "{bits}-bit samples of TIFF's format {kind} are not supported"
            ));
        }
    };
    let mut format = match color {
        ColorType::CMYK(_) => Format::new(Model::Cmyk, sample),
        ColorType::Lab(_) => Format::new(Model::Lab, sample),
        ColorType::Gray(_)
        | ColorType::GrayA(_)
        | ColorType::RGB(_)
        | ColorType::RGBA(_)
        | ColorType::Multiband { .. } => by_channels(color.num_samples().into(), sample)?,
        _ => return fault(format!("TIFF's colour type {color:?} is not supported")),
    };
    if format.alpha != AlphaMode::None && first(Tag::ExtraSamples) == Some(1) {
        format.alpha = AlphaMode::Premultiplied;
    }
    if first(Tag::PlanarConfiguration) == Some(2) && format.channels() > 1 {
        format = format.planar();
    }
    let mut warnings = Vec::new();
    if first(Tag::Orientation).is_some_and(|orientation| orientation != 1) {
        warnings.push("its orientation was not applied".into());
    }
    let is_bands = matches!(
        color,
        ColorType::Multiband {
            num_samples: 3..,
            ..
        }
    );
    let doubt = is_bands.then(|| format!("its bands were taken for {format}"));
    if tiff.more_images() {
        warnings.push("only its first picture was read".into());
    }

    let metadata = metadata(&mut tiff);
    let planes = vec![Vec::new(); format.shapes().len()];
    let row_bytes = format.shapes()[0].row_bytes(size.0);
    let reader = Tiff {
        tiff,
        format,
        size,
        bits,
        row_bytes,
        limit: given.memory_limit,
        planes,
        chunk: Vec::new(),
        band: 0,
        taken: 0,
    };
    Ok(Picture {
        metadata,
        doubt,
        warnings,
        ..Picture::new(size, format, reader)
    }
    .assume_floats_linear())
}

fn metadata(tiff: &mut Decoder<BufReader<File>>) -> Metadata {
    let in_metre = match tiff
        .find_tag_unsigned(Tag::ResolutionUnit)
        .ok()
        .flatten()
        .unwrap_or(2)
    {
        2 => Some(1.0 / 0.0254),
        3 => Some(100.0),
        _ => None,
    };
    let mut dots = |tag| match tiff.get_tag(tag) {
        Ok(Value::Rational(above @ 1.., below @ 1..)) => {
            Some(f64::from(above) / f64::from(below) * in_metre?)
        }
        _ => None,
    };
    Metadata {
        capture_resolution: dots(Tag::XResolution)
            .zip(dots(Tag::YResolution))
            .map(|(x, y)| Resolution { x, y }),
        icc: tiff.get_tag_u8_vec(Tag::IccProfile).ok().map(Into::into),
        xmp: tiff.get_tag_u8_vec(XMP).ok().map(Into::into),
        comments: Vec::from_iter(tiff.get_tag_ascii_string(Tag::ImageDescription)),
        ..Metadata::default()
    }
}

fn explain(error: TiffError) -> io::Error {
    match error {
        TiffError::IoError(error) if error.kind() == io::ErrorKind::UnexpectedEof => {
            io::Error::other("truncated: the TIFF ends early")
        }
        error => io::Error::other(error),
    }
}

struct Tiff {
    tiff: Decoder<BufReader<File>>,
    format: Format,
    size: (u32, u32),
    bits: u8,
    row_bytes: u64,
    limit: u64,
    /// The rows of the last band of chunks, and how many bytes of each plane have been given.
    planes: Vec<Vec<u8>>,
    taken: usize,
    band: u32,
    chunk: Vec<u8>,
}

impl Tiff {
    fn next_band(&mut self) -> io::Result<()> {
        let ((width, height), (across, down)) = (self.size, self.tiff.chunk_dimensions());
        if across == 0 || down == 0 {
            return fault("its strips or tiles are empty");
        }
        let (columns, bands) = (width.div_ceil(across), height.div_ceil(down));
        let (rows, pixel_bytes) = (
            down.min(height - self.band * down),
            (self.row_bytes / u64::from(width)) as usize,
        );
        let share = self.limit / (self.planes.len() as u64 + 1);
        for (plane, memory) in (0..).zip(&mut self.planes) {
            allocate(memory, self.row_bytes.saturating_mul(rows.into()), share)?;
            for column in 0..columns {
                let index = (plane * u64::from(bands) + u64::from(self.band)) * u64::from(columns)
                    + u64::from(column);
                let (x, count) = (
                    (column * across) as usize,
                    across.min(width - column * across) as usize,
                );
                let stride = (count * pixel_bytes * usize::from(self.bits.min(8))).div_ceil(8);
                // In all planes but the first, the library gives the last tiles with their padding.
                let is_tiled = self.tiff.get_chunk_type() == ChunkType::Tile;
                allocate(
                    &mut self.chunk,
                    (stride as u64).saturating_mul(if is_tiled { down } else { rows }.into()),
                    share,
                )?;
                let index = index.try_into().map_err(io::Error::other)?;
                self.tiff
                    .read_chunk_bytes(index, &mut self.chunk)
                    .map_err(explain)?;
                for (out, row) in memory
                    .chunks_mut(self.row_bytes as usize)
                    .zip(self.chunk.chunks(stride))
                {
                    let out = &mut out[x * pixel_bytes..][..count * pixel_bytes];
                    match self.bits {
                        ..8 => unpack_bits(row, self.bits, out),
                        _ => out.copy_from_slice(row),
                    }
                }
            }
            check_depth(self.format.sample, memory)?;
        }
        (self.band, self.taken) = (self.band + 1, 0);
        Ok(())
    }
}

impl Reader for Tiff {
    fn read(&mut self, planes: &mut [&mut [u8]]) -> io::Result<()> {
        let mut filled = 0;
        while filled < planes[0].len() {
            if self.taken == self.planes[0].len() {
                self.next_band()?;
            }
            let count = (planes[0].len() - filled).min(self.planes[0].len() - self.taken);
            for (out, rows) in planes.iter_mut().zip(&self.planes) {
                out[filled..][..count].copy_from_slice(&rows[self.taken..][..count]);
            }
            (filled, self.taken) = (filled + count, self.taken + count);
        }
        Ok(())
    }
}

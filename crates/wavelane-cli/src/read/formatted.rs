//! A file's samples as a pixel format, which conversion needs.

use std::{io, mem};

use wavelane::{
    ColorSpace, Depth, Format, Layout, Metadata, Plane, SampleType,
    pixel::{AlphaMode, Model, Range, Sample, Siting},
};

use super::{Given, Raster, RowSource, check_sample, fault, get};
use crate::{input::Input, write::Timing};

impl Raster {
    /// The format whose memory and channels are the file's, whatever the depth.
    pub(super) fn nearest_format(&self) -> Option<Format> {
        let (layout, plane) = (&self.layout, &self.layout.planes[0]);
        if layout.format.is_some() {
            return layout.format;
        }
        let sample = match plane.sample {
            SampleType::U8 => Sample::U8,
            SampleType::U16 => Sample::U16(plane.depths[0].bits),
            SampleType::I16 if plane.depths[0].bits == 16 => Sample::I16,
            SampleType::F16 => Sample::F16,
            SampleType::F32 => Sample::F32,
            _ => return None,
        };
        let model = match (layout.color, self.channels()) {
            (ColorSpace::Gray, 1 | 2) => Model::Gray,
            (ColorSpace::Gray | ColorSpace::Rgb, 3 | 4) => Model::Rgb,
            (ColorSpace::Sycc, 3 | 4) => Model::Ycbcr,
            (ColorSpace::Lab, 3 | 4) => Model::Lab,
            (ColorSpace::Cmyk, 4) => Model::Cmyk,
            _ => return None,
        };
        let mut format = Format::new(model, sample);
        format.transfer = self.transfer;
        format.alpha = match layout.alpha {
            _ if self.channels() == format.colors() => AlphaMode::None,
            Some(alpha) if alpha.premultiplied => AlphaMode::Premultiplied,
            _ => AlphaMode::Straight,
        };
        if layout.planes.len() > 1 {
            format = format.planar();
        }
        (format.lab() == layout.lab).then_some(format)
    }

    /// Gives the layout a format. Samples whose range no format has become floats.
    pub fn formatted(mut self) -> io::Result<(Self, Format)> {
        let Some(mut format) = self.nearest_format() else {
            return fault(format!("no pixel format has {}", self.describe()));
        };
        let (width, height) = self.size;
        let mut layout = Layout::of(format, self.layout.video, width, height);
        let meaning = |layout: &Layout| (layout.color, layout.alpha);
        if meaning(&layout) != meaning(&self.layout) {
            self.doubt = Some(format!("its bands were taken for {format}"));
        }
        if self.white.is_some() || layout.planes != self.layout.planes {
            format.sample = Sample::F32;
            layout = Layout::of(format, None, width, height);
            self.rows = Box::new(Fractions {
                rows: self.rows,
                planes: self.layout.planes,
                white: self.white.take(),
                stored: Vec::new(),
            });
        }
        layout.metadata = self.layout.metadata;
        self.layout = layout;
        Ok((self, format))
    }
}

/// Unsigned integers as floats from 0 to 1.
struct Fractions {
    rows: Box<dyn RowSource>,
    planes: Vec<Plane>,
    white: Option<u16>,
    stored: Vec<u8>,
}

impl RowSource for Fractions {
    fn read(&mut self, index: usize, y: u32, rows: &mut [u8]) -> io::Result<()> {
        let plane = &self.planes[index];
        let (size, floats) = (plane.sample.bytes(), rows.as_chunks_mut().0);
        self.stored.resize(floats.len() * size, 0);
        self.rows.read(index, y, &mut self.stored)?;
        let samples = self.stored.chunks(size).zip(plane.depths.iter().cycle());
        for (out, (sample, depth)) in floats.iter_mut().zip(samples) {
            let white = self.white.unwrap_or(depth.max() as u16);
            *out = (f32::from(check_sample(get(sample), white)?) / f32::from(white)).to_ne_bytes();
        }
        Ok(())
    }
}

/// An open file in a pixel format, to be read once from top to bottom.
pub struct Picture {
    pub width: u32,
    pub height: u32,
    pub format: Format,
    pub frames: usize,
    pub range: Option<Range>,
    pub siting: Option<Siting>,
    pub timing: Timing,
    pub metadata: Metadata,
    /// What was assumed of its colours; `--from` makes this moot.
    pub doubt: Option<String>,
    pub warnings: Vec<String>,
    pub reader: Reader,
}

pub fn open(input: &Input, given: Given) -> io::Result<Picture> {
    let (mut raster, format) = Raster::open(input, given, 0)?.formatted()?;
    let film = raster.film;
    if film.is_none() && raster.pages > 1 {
        raster
            .warnings
            .push("only its first picture was read".into());
    }
    Ok(Picture {
        width: raster.size.0,
        height: raster.size.1,
        format,
        frames: film.map_or(1, |_| raster.pages),
        range: film.and_then(|film| film.range),
        siting: film.and_then(|film| film.siting),
        timing: film.map_or(Timing::STILL, |film| film.timing),
        metadata: mem::take(&mut raster.layout.metadata),
        doubt: raster.doubt,
        warnings: raster.warnings,
        reader: Reader {
            rows: raster.rows,
            planes: Vec::from_iter(raster.layout.planes.iter().map(|it| (it.row_bytes(), 0))),
            sample: format.sample,
        },
    })
}

pub struct Reader {
    rows: Box<dyn RowSource>,
    /// For each plane, the size of a row and how many have been read.
    planes: Vec<(u64, u64)>,
    sample: Sample,
}

impl Reader {
    /// Fills each plane's buffer with its next whole rows. Frames follow one another.
    pub fn read(&mut self, planes: &mut [&mut [u8]]) -> io::Result<()> {
        for (plane, (out, (row_bytes, done))) in planes.iter_mut().zip(&mut self.planes).enumerate()
        {
            let y = u32::try_from(*done).map_err(io::Error::other)?;
            self.rows.read(plane, y, out)?;
            *done += out.len() as u64 / *row_bytes;
            // The converter would drop the bits above the depth.
            if let Sample::U16(bits @ ..16) = self.sample {
                let values = out.as_chunks().0.iter().copied().map(u16::from_ne_bytes);
                check_sample(values.fold(0, u16::max), Depth::unsigned(bits).max() as u16)?;
            }
        }
        Ok(())
    }
}

//! Brings the caller's rows to the engine, through a conversion if one is asked for.

use std::ops::Range;

use wavelane_codestream::grow;
use wavelane_cpu::encode::PlaneSize;
use wavelane_pixel::{Converter, Plane, Profile, Sample};

use super::{refuse, require};
use crate::{ConvertOptions, EncodeOptions, Format, Isa, Layout, Pixels, Result};

/// The caller's planes.
pub(super) struct Feed<'a> {
    pub pixels: Pixels<'a>,
    pub sizes: Vec<PlaneSize>,
    pub conversion: Option<Conversion>,
}

/// A change of pixel format on the way in.
pub(super) struct Conversion {
    converter: Converter,
    from: Format,
    to: Format,
    width: u32,
    /// A row source's planes.
    strips: Vec<Vec<u8>>,
}

/// The picture's rows that are converted at once.
const STRIP: u32 = 16;

impl Conversion {
    /// Plans the conversion, if there is one, and makes `layout` that of its result.
    pub fn new(
        layout: &mut Layout,
        (width, height): (u32, u32),
        options: &EncodeOptions,
        isa: Isa,
        warnings: &mut Vec<String>,
    ) -> Result<Option<Self>> {
        let Some(to) = options.format else {
            return Ok(None);
        };
        let Some(mut from) = layout.format else {
            return refuse(format!("only pixels of a known format can become {to}"));
        };
        let mut depths = layout.planes.iter().flat_map(|plane| &plane.depths);
        if let Sample::U16(bits) = &mut from.sample {
            *bits = layout.planes[0].depths[0].bits;
        }
        require(
            depths.all(|&depth| depth == from.sample.depth()),
            format_args!("only pixels with the depth of their format can become {to}"),
        )?;
        let convert = ConvertOptions {
            video: options.convert.video.or(layout.video),
            ..options.convert
        };
        if from == to {
            *layout = Layout {
                video: convert.video,
                format: Some(to),
                ..layout.clone()
            };
            return Ok(None);
        }
        let mut metadata = layout.metadata.clone();
        let profile = metadata.icc.take().map(Profile::new);
        let converter =
            Converter::with_profile(from, profile.as_ref(), to, &convert).or_else(refuse)?;
        warnings.extend(converter.warning().map(String::from));
        let strips = vec![Vec::new(); layout.planes.len()];
        *layout = Layout {
            metadata,
            ..Layout::of(to, convert.video, width, height)
        };
        Ok(Some(Self {
            converter: converter.with_isa(isa),
            from,
            to,
            width,
            strips,
        }))
    }

    /// The converter would ignore the bits that are no part of a sample.
    fn check(&self, planes: &[Plane<&[u8]>], sizes: &[PlaneSize]) -> Result<()> {
        let spare = match self.from.sample {
            Sample::U16(bits @ ..16) => u16::MAX << bits,
            Sample::U16High(bits @ ..16) => u16::MAX >> bits,
            _ => return Ok(()),
        };
        let mut seen = 0;
        for (plane, size) in planes.iter().zip(sizes) {
            for row in plane.bytes.chunks(plane.stride).take(plane.height as usize) {
                let samples = row[..size.row_bytes].as_chunks().0.iter();
                seen |= samples.fold(0, |seen, &sample| seen | u16::from_ne_bytes(sample));
            }
        }
        let bits = self.from.sample.depth().bits;
        require(
            seen & spare == 0,
            format_args!("a sample is outside the {bits}-bit range"),
        )
    }
}

impl Feed<'_> {
    /// Fills each plane with its part of the picture's `rows`.
    pub fn read(&mut self, rows: Range<u32>, planes: &mut [&mut [u8]]) -> Result<()> {
        let Some(conversion) = &mut self.conversion else {
            let Pixels::Rows(source) = &mut self.pixels else {
                unreachable!("the engine reads such buffers itself")
            };
            let mut planes = planes.iter_mut().zip(&self.sizes).enumerate();
            return planes.try_for_each(|(index, (plane, size))| match plane.is_empty() {
                true => Ok(()),
                false => Ok(source.read(index, size.rows(&rows).start, plane)?),
            });
        };
        let (from, to) = (conversion.from.shapes(), conversion.to.shapes());
        for start in rows.clone().step_by(STRIP as usize) {
            let strip = start..start.saturating_add(STRIP).min(rows.end);
            if let Pixels::Rows(source) = &mut self.pixels {
                let planes = conversion.strips.iter_mut().zip(&self.sizes).enumerate();
                for (index, (bytes, size)) in planes {
                    let rows = size.rows(&strip);
                    grow(bytes, rows.len() * size.row_bytes)?;
                    source.read(index, rows.start, &mut bytes[..rows.len() * size.row_bytes])?;
                }
            }
            let (width, height) = (conversion.width, strip.len() as u32);
            let inputs = Vec::from_iter(self.sizes.iter().enumerate().map(|(index, size)| {
                let (bytes, stride) = match &self.pixels {
                    Pixels::Rows(_) => (&conversion.strips[index][..], size.row_bytes),
                    Pixels::Buffers(buffers) => {
                        let (bytes, stride) = buffers[index];
                        (&bytes[size.rows(&strip).start as usize * stride..], stride)
                    }
                };
                plane(bytes, stride, from[index].size(width, height))
            }));
            let mut outputs = Vec::from_iter(planes.iter_mut().zip(&to).map(|(bytes, shape)| {
                let stride = shape.row_bytes(width) as usize;
                let first = shape.size(width, start - rows.start).1 as usize;
                plane(
                    &mut bytes[first * stride..],
                    stride,
                    shape.size(width, height),
                )
            }));
            conversion.check(&inputs, &self.sizes)?;
            (conversion.converter.run(&inputs, &mut outputs)).or_else(refuse)?;
        }
        Ok(())
    }
}

fn plane<B>(bytes: B, stride: usize, (width, height): (u32, u32)) -> Plane<B> {
    Plane {
        bytes,
        width,
        height,
        stride,
    }
}

//! `encode`.

use std::sync::Arc;

use pyo3::{
    prelude::*,
    pybacked::PyBackedBytes,
    types::{PyBytes, PyList, PyTuple},
};
use wavelane::{
    Alpha, BlockCoder, BlockStyle, Coding, ColorSpace, Container, Depth, EncodeOptions, Encoder,
    EncoderOptions, Format, Input, Layout, Metadata, Preset, Rate, Resolution, TileParts, UuidBox,
    pixel::Sample,
};

use crate::{
    arrays::{Plane, Shape},
    call::Call,
    convert::{Pixels, read_each, size, usual_format},
    errors::{FileWarning, Name, failed, wrong_request},
    options::{self, Conversion, Keywords, named, pair},
};

type Object<'py> = Bound<'py, PyAny>;

/// What the caller says of the pixels.
#[derive(Default)]
struct Meaning {
    format: Option<Format>,
    depth: Option<u8>,
    color: Option<ColorSpace>,
    metadata: Metadata,
}

#[pyfunction]
#[pyo3(signature = (pixels, ht, preset, fps, threads, /, **keywords))]
pub fn encode<'py>(
    pixels: &Object<'py>,
    ht: bool,
    preset: Option<&Object>,
    fps: Option<u32>,
    threads: Option<i64>,
    keywords: Option<&Keywords>,
) -> PyResult<Bound<'py, PyBytes>> {
    let (py, block_coder) = (
        pixels.py(),
        if ht {
            BlockCoder::Ht
        } else {
            BlockCoder::Classic
        },
    );
    let mut options = match (preset.map(named::<Preset>).transpose()?, fps) {
        (Some(preset), Some(fps)) => preset.with_fps(fps).map_err(failed)?.options(block_coder),
        (Some(preset), None) => preset.options(block_coder),
        (None, Some(_)) => return Err(wrong_request("fps needs a cinema preset")),
        (None, None) => EncodeOptions {
            block_coder,
            ..EncodeOptions::default()
        },
    };
    let meaning = set_options(&mut options, keywords)?;
    let (planes, layout, (width, height)) = match meaning.format {
        Some(format) => in_format(pixels, format, &meaning, &options)?,
        None => as_components(pixels, &meaning)?,
    };
    let buffers = planes.iter().map(|plane| (plane.bytes(), plane.stride));
    let input = Input {
        width,
        height,
        layout: Layout {
            metadata: meaning.metadata,
            ..layout
        },
        pixels: wavelane::Pixels::Buffers(buffers.collect()),
    };

    let call = Call::new(py, threads)?;
    options.progress = Some(call.progress());
    let new = || {
        let (threads, isa) = (call.threads(), None);
        Encoder::new(EncoderOptions { threads, isa }).map_err(failed)
    };
    let encode = |encoder: &mut Encoder| encoder.encode(input, &options);
    let outcome = call.run_with(py, new, encode)?;
    let (bytes, report) = outcome.map_err(failed)?;
    Name::None.warn::<FileWarning>(py, &report.warnings)?;
    Ok(PyBytes::new(py, &bytes))
}

fn set_options(options: &mut EncodeOptions, keywords: Option<&Keywords>) -> PyResult<Meaning> {
    let (mut meaning, mut conversion) = (Meaning::default(), Conversion::default());
    let mut rates = Vec::new();
    options::each(keywords, |key, value| {
        match key {
            "from_format" => meaning.format = Some(options::format(value)?),
            "depth" => meaning.depth = Some(value.extract()?),
            "color" => meaning.color = Some(named(value)?),
            "metadata" => meaning.metadata = metadata(value)?,
            "ratio" => rates.push(Rate::Ratio(value.extract()?)),
            "bytes" => rates.push(Rate::Bytes(value.extract()?)),
            "psnr" => rates.push(Rate::Psnr(value.extract()?)),
            "container" => options.container = container(value.extract()?)?,
            "verify" => options.verify = value.is_truthy()?,
            "format" => options.format = Some(options::format(value)?),
            "component_transform" => options.component_transform = Some(value.is_truthy()?),
            "tile_size" => options.tile_size = Some(pair(value)?),
            "levels" => options.levels = Some(value.extract()?),
            "block_size" => options.block_size = pair(value)?,
            "block_styles" => options.block_style = block_style(value.extract()?)?,
            "precinct_sizes" => {
                options.precincts = value
                    .try_iter()?
                    .map(|size| pair(&size?))
                    .collect::<PyResult<_>>()?;
            }
            "progression" => options.progression = named(value)?,
            "layers" => options.layers = value.extract()?,
            "tile_parts" => options.tile_parts = tile_parts(value.extract()?)?,
            "tlm" => options.tlm = value.is_truthy()?,
            "plt" => options.plt = value.is_truthy()?,
            "sop" => options.sop = value.is_truthy()?,
            "eph" => options.eph = value.is_truthy()?,
            "memory_limit" => options.memory_limit = value.extract()?,
            _ => conversion.set(key, value)?,
        }
        Ok(())
    })?;
    match rates[..] {
        [] => {}
        [rate] => options.rate = rate,
        _ => return Err(wrong_request("give only one of ratio, bytes and psnr")),
    }
    options.convert = conversion.to(options.format)?;
    Ok(meaning)
}

pub fn container(name: &str) -> PyResult<Container> {
    match name {
        "codestream" => Ok(Container::Codestream),
        "jp2" => Ok(Container::Jp2),
        "jph" => Ok(Container::Jph),
        _ => Err(wrong_request(format!(
            "expected codestream, jp2 or jph, not {name:?}"
        ))),
    }
}

fn block_style(names: Vec<String>) -> PyResult<BlockStyle> {
    let flags = names.iter().try_fold(0, |flags, name| {
        let known = Coding::BLOCK_STYLES.iter().find(|style| style.0 == name);
        let (_, flag) =
            known.ok_or_else(|| wrong_request(format!("there is no style {name:?}")))?;
        PyResult::Ok(flags | flag)
    });
    flags.map(BlockStyle)
}

fn tile_parts(letters: &str) -> PyResult<TileParts> {
    if !letters.chars().all(|letter| "RCL".contains(letter)) {
        return Err(wrong_request("expected any of the letters R, C and L"));
    }
    Ok(TileParts {
        by_resolution: letters.contains('R'),
        by_component: letters.contains('C'),
        by_layer: letters.contains('L'),
    })
}

/// Reads a `wavelane.Metadata`.
fn metadata(value: &Object) -> PyResult<Metadata> {
    let share = |bytes: PyBackedBytes| Arc::from(&*bytes);
    let bytes = |name| PyResult::Ok(value.getattr(name)?.extract::<Option<_>>()?.map(share));
    let resolution = |name| {
        let pair: Option<[f64; 2]> = value.getattr(name)?.extract()?;
        PyResult::Ok(pair.map(|[x, y]| Resolution { x, y }))
    };
    let xml: Vec<_> = value.getattr("xml")?.extract()?;
    let uuids: Vec<(_, _)> = value.getattr("uuids")?.extract()?;
    let uuid = |(id, data)| UuidBox {
        id,
        data: share(data),
    };
    Ok(Metadata {
        icc: bytes("icc")?,
        capture_resolution: resolution("capture_resolution")?,
        display_resolution: resolution("display_resolution")?,
        xmp: bytes("xmp")?,
        exif: bytes("exif")?,
        geojp2: bytes("geojp2")?,
        xml: xml.into_iter().map(share).collect(),
        uuids: uuids.into_iter().map(uuid).collect(),
        comments: value.getattr("comments")?.extract()?,
    })
}

/// The planes, their layout, and the picture's width and height.
type Described = (Vec<Plane>, Layout, (u32, u32));

fn in_format(
    pixels: &Object,
    format: Format,
    meaning: &Meaning,
    options: &EncodeOptions,
) -> PyResult<Described> {
    if meaning.depth.is_some() || meaning.color.is_some() {
        return Err(wrong_request(
            "from_format already gives the depth and color",
        ));
    }
    let Pixels {
        planes,
        width,
        height,
        ..
    } = Pixels::new(pixels, format)?;
    let layout = Layout::of(format, options.convert.video, width, height);
    Ok((planes, layout, (width, height)))
}

/// One array, or several whose sizes show their subsampling. Each channel is a component.
fn as_components(pixels: &Object, meaning: &Meaning) -> PyResult<Described> {
    let arrays = match pixels.is_instance_of::<PyTuple>() || pixels.is_instance_of::<PyList>() {
        true => read_each(pixels)?,
        false => vec![Plane::read(pixels)?],
    };
    let (planes, shapes): (Vec<_>, Vec<Shape>) = arrays.into_iter().unzip();
    let sizes = shapes.iter().map(size).collect::<PyResult<Vec<_>>>()?;
    let (width, height) = sizes
        .iter()
        .fold((0, 0), |most, it| (it.0.max(most.0), it.1.max(most.1)));
    let described = shapes.iter().zip(sizes).map(|(shape, (across, down))| {
        let depth = Depth {
            bits: meaning.depth.unwrap_or(8 * shape.sample.bytes() as u8),
            signed: shape.sample.is_signed(),
        };
        let step = |whole: u32, own: u32| u64::from(whole.div_ceil(own.max(1)));
        wavelane::Plane {
            width: across,
            height: down,
            sample: shape.sample,
            depths: vec![depth; shape.channels()],
            origin: (0, 0),
            scale: (step(width, across), step(height, down)),
        }
    });
    let described = Vec::from_iter(described);

    let count = shapes.iter().map(Shape::channels).sum();
    let color = meaning.color.unwrap_or(match count {
        1 | 2 => ColorSpace::Gray,
        3 | 4 if described.iter().all(|plane| plane.scale == (1, 1)) => ColorSpace::Rgb,
        3 | 4 => ColorSpace::Sycc,
        _ => ColorSpace::Unknown,
    });
    let alpha = color
        .channels()
        .filter(|colors| colors + 1 == count)
        .map(|channel| Alpha {
            channel,
            premultiplied: false,
        });
    let layout = Layout {
        format: equal_format(&described, color),
        planes: described,
        video: None,
        color,
        lab: None,
        alpha,
        metadata: Metadata::default(),
    };
    Ok((planes, layout, (width, height)))
}

/// The format that has the same samples, if there is one. Only a format can be converted.
fn equal_format(planes: &[wavelane::Plane], color: ColorSpace) -> Option<Format> {
    let [plane] = planes else { return None };
    let mut format = usual_format(plane.sample, plane.channels()).ok()?;
    if let (Sample::U16(bits), own @ 1..=16) = (&mut format.sample, plane.depths[0].bits) {
        *bits = own;
    }
    (format.color(None) == color && format.sample.depth() == plane.depths[0]).then_some(format)
}

//! `convert`, `combine` and `split`.

use pyo3::prelude::*;
use wavelane::{
    Format, Layout, SampleType,
    pixel::{self, AlphaMode, Converter, Model, PlaneShape, Sample},
};

use crate::{
    arrays::{Form, Plane, Shape},
    call::Call,
    errors::wrong_request,
    options::{self, Conversion, Keywords},
};

/// How many pixels are converted between two looks for Ctrl-C.
const STEP_PIXELS: u64 = 1 << 24;
/// A smaller picture is converted before a pool could wake.
const PARALLEL_PIXELS: u64 = 1 << 19;

type Object<'py> = Bound<'py, PyAny>;

/// Arrays that hold a picture in a format.
pub struct Pixels {
    pub planes: Vec<Plane>,
    pub format: Format,
    pub width: u32,
    pub height: u32,
}

impl Pixels {
    /// One array, or a sequence of them if the format has several planes.
    pub fn new(pixels: &Object, format: Format) -> PyResult<Self> {
        match format.shapes().len() {
            1 => Self::check(vec![Plane::read(pixels)?], format),
            _ => Self::check(read_each(pixels)?, format),
        }
    }

    /// The same with a format's name, or else one array in the usual format for its type.
    fn named(pixels: &Object, name: Option<&Object>) -> PyResult<Self> {
        if let Some(name) = name {
            return Self::new(pixels, options::format(name)?);
        }
        let (plane, shape) = Plane::read(pixels)?;
        let format = usual_format(shape.sample, shape.channels())?;
        Self::check(vec![(plane, shape)], format)
    }

    fn check(planes: Vec<(Plane, Shape)>, format: Format) -> PyResult<Self> {
        let (needed, count) = (format.shapes().len(), planes.len());
        if count != needed {
            return Err(wrong_request(format!(
                "{format} has {needed} planes, not {count}"
            )));
        }
        let (width, height) = size(&planes[0].1)?;
        let layout = Layout::of(format, None, width, height);
        for (index, ((_, shape), plane)) in planes.iter().zip(&layout.planes).enumerate() {
            let needed = Shape::of(plane);
            if *shape != needed {
                return Err(wrong_request(format!(
                    "plane {index} of {format} must be {needed}, not {shape}"
                )));
            }
        }
        Ok(Self {
            planes: planes.into_iter().map(|(plane, _)| plane).collect(),
            format,
            width,
            height,
        })
    }
}

pub fn read_each(planes: &Object) -> PyResult<Vec<(Plane, Shape)>> {
    planes
        .try_iter()?
        .map(|plane| Plane::read(&plane?))
        .collect()
}

/// The width and height of a plane.
pub fn size(shape: &Shape) -> PyResult<(u32, u32)> {
    let side = |axis: usize| u32::try_from(shape.dimensions[axis]).map_err(wrong_request);
    Ok((side(1)?, side(0)?))
}

/// sRGB-encoded grey or RGB, with alpha if there are two or four channels.
pub fn usual_format(sample: SampleType, channels: usize) -> PyResult<Format> {
    let samples = [
        Sample::U8,
        Sample::U16(16),
        Sample::I16,
        Sample::F16,
        Sample::F32,
    ];
    let sample = samples.into_iter().find(|it| it.held_as() == sample);
    let (Some(sample), 1..=4) = (sample, channels) else {
        return Err(wrong_request(
            "no pixel format has this type and number of channels",
        ));
    };
    let model = if channels < 3 {
        Model::Gray
    } else {
        Model::Rgb
    };
    Ok(Format {
        alpha: [AlphaMode::Straight, AlphaMode::None][channels % 2],
        ..Format::new(model, sample)
    })
}

#[pyfunction]
#[pyo3(signature = (pixels, format, from_format, out, threads, /, **keywords))]
pub fn convert<'py>(
    pixels: &Object<'py>,
    format: &Object<'py>,
    from_format: Option<&Object<'py>>,
    out: Option<&Object<'py>>,
    threads: Option<i64>,
    keywords: Option<&Keywords>,
) -> PyResult<Object<'py>> {
    let (to, mut conversion) = (options::format(format)?, Conversion::default());
    options::each(keywords, |key, value| conversion.set(key, value))?;
    let from = Pixels::named(pixels, from_format)?;
    if from_format.is_none() && from.format.sample.held_as().is_float() {
        return Err(wrong_request(
            "floats may be linear or not: give from_format",
        ));
    }
    let converter = Converter::new(from.format, to, &conversion.to(Some(to))?);
    run(pixels.py(), converter, from, (to, false), out, threads)
}

#[pyfunction]
pub fn combine<'py>(
    planes: &Object<'py>,
    format: Option<&Object<'py>>,
    out: Option<&Object<'py>>,
    threads: Option<i64>,
) -> PyResult<Object<'py>> {
    let (py, planes) = (planes.py(), read_each(planes)?);
    let to = match (format, planes.first()) {
        (Some(name), _) => options::format(name)?,
        (None, Some((_, shape))) => usual_format(shape.sample, planes.len())?,
        (None, None) => return Err(wrong_request("there are no planes")),
    };
    let from = Pixels::check(planes, to.planar())?;
    run(py, Converter::combine(to), from, (to, false), out, threads)
}

#[pyfunction]
pub fn split<'py>(
    pixels: &Object<'py>,
    format: Option<&Object<'py>>,
    out: Option<&Object<'py>>,
    threads: Option<i64>,
) -> PyResult<Object<'py>> {
    let from = Pixels::named(pixels, format)?;
    let (converter, to) = (Converter::split(from.format), from.format.planar());
    run(pixels.py(), converter, from, (to, true), out, threads)
}

fn run<'py>(
    py: Python<'py>,
    converter: Result<Converter, pixel::PlanError>,
    mut from: Pixels,
    (to, separate): (Format, bool),
    out: Option<&Object<'py>>,
    threads: Option<i64>,
) -> PyResult<Object<'py>> {
    let converter = converter.map_err(wrong_request)?;
    let (width, height) = (from.width, from.height);
    let form = Form::of(&Layout::of(to, None, width, height), separate);
    let (result, mut planes) = form.prepare(py, out)?;
    for plane in &mut from.planes {
        plane.part_from(py, &planes)?;
    }

    let is_small = u64::from(width) * u64::from(height) < PARALLEL_PIXELS;
    let threads = if is_small {
        Some(threads.unwrap_or(1).min(1))
    } else {
        threads
    };
    let call = Call::new(py, threads)?;
    let step = 2 * STEP_PIXELS.div_ceil(2 * u64::from(width.max(1))) as u32;
    let mut convert_rows = |y: u32| {
        let rows = step.min(height - y);
        let skip = |shape: &PlaneShape, stride| shape.size(width, y).1 as usize * stride;
        let inputs = from
            .planes
            .iter()
            .zip(from.format.shapes())
            .map(|(plane, shape)| {
                let bytes = &plane.bytes()[skip(&shape, plane.stride)..];
                band(bytes, plane.stride, shape.size(width, rows))
            });
        let outputs = planes.iter_mut().zip(to.shapes()).map(|(plane, shape)| {
            let buffer = plane.buffer();
            let bytes = &mut buffer.bytes[skip(&shape, buffer.stride)..];
            band(bytes, buffer.stride, shape.size(width, rows))
        });
        let (inputs, mut outputs) = (Vec::from_iter(inputs), Vec::from_iter(outputs));
        match call.is_parallel() {
            true => converter.run_parallel(&inputs, &mut outputs),
            false => converter.run(&inputs, &mut outputs),
        }
    };
    let starts = (0..if width > 0 { height } else { 0 }).step_by(step as usize);
    let mut starts = starts.take_while(|_| !call.is_interrupted());
    call.run(py, || starts.try_for_each(&mut convert_rows))?
        .map_err(wrong_request)?;
    planes.into_iter().try_for_each(|plane| plane.finish(py))?;
    Ok(result)
}

fn band<B>(bytes: B, stride: usize, (width, height): (u32, u32)) -> pixel::Plane<B> {
    pixel::Plane {
        bytes,
        width,
        height,
        stride,
    }
}

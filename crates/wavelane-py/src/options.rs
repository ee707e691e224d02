//! Keyword arguments as option structs.

use std::{collections::HashMap, fmt::Display, str::FromStr, sync::OnceLock};

use pyo3::{exceptions::PyTypeError, prelude::*, types::PyDict};
use wavelane::{
    ConvertOptions, DecodeOptions, Format, Region, Video, Window,
    pixel::{Matrix, Normalize, Range, Siting},
};

use crate::errors::wrong_request;

pub type Keywords<'py> = Bound<'py, PyDict>;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Device {
    Cpu,
    Auto,
    /// The NVIDIA GPU with this number.
    Gpu(usize),
}

impl Device {
    pub fn parse(name: &str) -> PyResult<Self> {
        match (name, name.strip_prefix("gpu:").map(str::parse::<u16>)) {
            ("cpu", _) => Ok(Self::Cpu),
            ("auto", _) => Ok(Self::Auto),
            ("gpu", _) => Ok(Self::Gpu(0)),
            (_, Some(Ok(index))) => Ok(Self::Gpu(index.into())),
            _ => Err(wrong_request(format!(
                "unknown device {name:?}; expected cpu, auto, gpu or gpu:N"
            ))),
        }
    }
}

/// Gives `set` each keyword whose value is not `None`, and names the keyword in its errors.
pub fn each<'py>(
    keywords: Option<&Keywords<'py>>,
    mut set: impl FnMut(&str, &Bound<'py, PyAny>) -> PyResult<()>,
) -> PyResult<()> {
    for (key, value) in keywords.into_iter().flatten() {
        if value.is_none() {
            continue;
        }
        let (py, key) = (key.py(), key.extract::<&str>()?);
        set(key, &value).map_err(|error| {
            let message = format!("{key}: {}", error.value(py));
            match error.is_instance_of::<PyTypeError>(py) {
                true => PyTypeError::new_err(message),
                false => wrong_request(message),
            }
        })?;
    }
    Ok(())
}

pub fn unknown_keyword() -> PyErr {
    PyTypeError::new_err("no such keyword argument")
}

/// The value that a string names.
pub fn named<T: FromStr<Err: Display>>(name: &Bound<PyAny>) -> PyResult<T> {
    name.extract::<&str>()?.parse().map_err(wrong_request)
}

/// The same for a format. Parsing one spells out hundreds of names, which a small decode notices.
pub fn format(name: &Bound<PyAny>) -> PyResult<Format> {
    static FORMATS: OnceLock<HashMap<String, Format>> = OnceLock::new();
    let formats = FORMATS.get_or_init(|| Format::named().collect());
    let known = formats.get(name.extract::<&str>()?);
    known.map_or_else(|| named(name), |format| Ok(*format))
}

pub fn region(value: &Bound<PyAny>) -> PyResult<Region> {
    let [x, y, width, height] = value.extract()?;
    Ok(Region {
        x,
        y,
        width,
        height,
    })
}

pub fn pair(value: &Bound<PyAny>) -> PyResult<(u32, u32)> {
    Ok(value.extract::<[u32; 2]>()?.into())
}

/// The options of a conversion, with the command's defaults for video.
pub struct Conversion {
    options: ConvertOptions,
    video: Video,
}

impl Default for Conversion {
    fn default() -> Self {
        Self {
            options: ConvertOptions::default(),
            video: Video {
                matrix: Matrix::Bt709,
                range: Range::Limited,
                siting: Siting::Left,
            },
        }
    }
}

impl Conversion {
    pub fn set(&mut self, key: &str, value: &Bound<PyAny>) -> PyResult<()> {
        let per_color = || {
            value
                .extract()
                .or_else(|_| value.extract().map(|one| [one; 3]))
        };
        let unchanged = Normalize {
            scale: [1.0; 3],
            offset: [0.0; 3],
        };
        let options = &mut self.options;
        match key {
            "matrix" => self.video.matrix = named(value)?,
            "range" => self.video.range = named(value)?,
            "siting" => self.video.siting = named(value)?,
            "luminance" => options.luminance = named(value)?,
            "alpha_floor" => options.alpha_floor = value.is_truthy()?,
            "scale" => options.normalize.get_or_insert(unchanged).scale = per_color()?,
            "offset" => options.normalize.get_or_insert(unchanged).offset = per_color()?,
            _ => return Err(unknown_keyword()),
        }
        Ok(())
    }

    pub fn to(self, format: Option<Format>) -> PyResult<ConvertOptions> {
        let is_float = format.is_some_and(|format| format.sample.held_as().is_float());
        if self.options.normalize.is_some() && !is_float {
            return Err(wrong_request("scale and offset need a format of floats"));
        }
        Ok(ConvertOptions {
            video: Some(self.video),
            ..self.options
        })
    }
}

pub fn decoding(keywords: Option<&Keywords>) -> PyResult<DecodeOptions> {
    let (mut options, mut conversion) = (DecodeOptions::default(), Conversion::default());
    each(keywords, |key, value| {
        match key {
            "format" => options.format = Some(format(value)?),
            "region" => options.region = Some(region(value)?),
            "reduce" => options.reduce = value.extract()?,
            "fit" => options.fit = Some(pair(value)?),
            "layers" => options.layers = Some(value.extract()?),
            "partial" => options.partial = value.is_truthy()?,
            "components" => options.components = Some(value.extract()?),
            "components_as_coded" => options.components_as_coded = value.is_truthy()?,
            "window" => {
                let [low, high] = value.extract()?;
                options.window = Some(Window { low, high });
            }
            "assume_color" => options.assume_color = Some(named(value)?),
            "assume_signed" => options.assume_signed = value.is_truthy()?,
            "memory_limit" => options.memory_limit = value.extract()?,
            _ => conversion.set(key, value)?,
        }
        Ok(())
    })?;
    options.convert = conversion.to(options.format)?;
    Ok(options)
}

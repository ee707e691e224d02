//! An opened file, and what its headers say.

use std::sync::Arc;

use pyo3::{
    prelude::*,
    types::{PyBytes, PyDict},
};
use wavelane::{Alpha, Coding, ComponentInfo, Metadata, Resolution};

use crate::{
    arrays::Form,
    errors::{Name, wrong_request},
    options::{self, Keywords},
    source::Input,
};

/// Builds a dictionary, whose keys are the fields of a class in Python.
macro_rules! dict {
    ($py:expr, { $($key:ident: $value:expr),* $(,)? }) => {{
        let dict = PyDict::new($py);
        $(dict.set_item(stringify!($key), $value)?;)*
        PyResult::Ok(dict)
    }};
}

type Dict<'py> = PyResult<Bound<'py, PyDict>>;

#[pyclass(frozen, module = "wavelane._native")]
pub struct Image {
    pub name: Name,
    pub image: Arc<wavelane::Image<'static>>,
}

#[pymethods]
impl Image {
    #[new]
    pub fn new(source: &Bound<PyAny>) -> PyResult<Self> {
        let input = Input::new(source)?;
        let (name, image) = source.py().detach(|| input.open());
        let image = image.map_err(|error| name.error(error))?;
        Ok(Self { name, image })
    }

    fn info<'py>(&self, py: Python<'py>) -> Dict<'py> {
        let info = self.image.info();
        let components = info.components.iter().map(|it| component(py, it));
        dict!(py, {
            container: format!("{:?}", info.container).to_lowercase(),
            width: info.width,
            height: info.height,
            offset: info.offset,
            components: components.collect::<PyResult<Vec<_>>>()?,
            color: info.color.to_string(),
            alpha: alpha(info.alpha),
            palette_entries: info.palette_entries,
            coding: coding(py, &info.coding)?,
            metadata: metadata(py, &info.metadata)?,
            warnings: info.warnings,
        })
    }

    fn palette(&self) -> Vec<&[i64]> {
        self.image.palette()
    }

    /// What a decode would give, if that is one array.
    #[pyo3(signature = (**keywords))]
    fn layout<'py>(&self, py: Python<'py>, keywords: Option<&Keywords>) -> Dict<'py> {
        let options = options::decoding(keywords)?;
        let layout = self.image.layout(&options);
        let layout = layout.map_err(|error| self.name.error(error))?;
        let (Form::Array(shape), None) =
            (Form::of(&layout, options.components_as_coded), layout.video)
        else {
            return Err(wrong_request("video and components as coded need `decode`"));
        };
        let plane = &layout.planes[0];
        dict!(py, {
            shape: shape.tuple(py)?,
            dtype: shape.dtype(),
            is_planar: layout.planes.len() > 1,
            origin: plane.origin,
            scale: plane.scale.0,
            depths: Vec::from_iter(plane.depths.iter().map(|depth| (depth.bits, depth.signed))),
            color: layout.color.to_string(),
            icc: layout.metadata.icc.as_deref(),
        })
    }
}

fn alpha(alpha: Option<Alpha>) -> Option<(usize, bool)> {
    alpha.map(|alpha| (alpha.channel, alpha.premultiplied))
}

fn component<'py>(py: Python<'py>, component: &ComponentInfo) -> Dict<'py> {
    dict!(py, {
        width: component.width,
        height: component.height,
        depth: component.depth.bits,
        signed: component.depth.signed,
        subsampling: component.subsampling,
    })
}

fn coding<'py>(py: Python<'py>, coding: &Coding) -> Dict<'py> {
    dict!(py, {
        profile: coding.profile,
        block_coder: format!("{:?}", coding.block_coder).to_lowercase(),
        reversible: coding.reversible,
        component_transform: coding.component_transform,
        levels: coding.levels,
        layers: coding.layers,
        progression: coding.progression,
        tile_size: coding.tile_size,
        tile_offset: coding.tile_offset,
        tiles: coding.tiles,
        block_size: coding.block_size,
        block_styles: &coding.block_styles,
        precinct_sizes: &coding.precinct_sizes,
    })
}

fn metadata<'py>(py: Python<'py>, metadata: &Metadata) -> Dict<'py> {
    let resolution = |resolution: Option<Resolution>| resolution.map(|it| (it.x, it.y));
    let uuids = metadata.uuids.iter();
    dict!(py, {
        icc: metadata.icc.as_deref(),
        capture_resolution: resolution(metadata.capture_resolution),
        display_resolution: resolution(metadata.display_resolution),
        xmp: metadata.xmp.as_deref(),
        exif: metadata.exif.as_deref(),
        geojp2: metadata.geojp2.as_deref(),
        xml: Vec::from_iter(metadata.xml.iter().map(|xml| &**xml)),
        uuids: Vec::from_iter(uuids.map(|it| (PyBytes::new(py, &it.id), &*it.data))),
        comments: &metadata.comments,
    })
}

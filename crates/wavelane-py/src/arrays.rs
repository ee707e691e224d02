//! How planes of pixels are held in NumPy arrays, and the way to their memory.

#![allow(unsafe_code, reason = "the buffer protocol gives raw pointers")]

use std::{ops::Range, slice};

use pyo3::{
    buffer::PyUntypedBuffer,
    exceptions::PyTypeError,
    intern,
    prelude::*,
    sync::PyOnceLock,
    types::{PyTuple, PyType},
};
use wavelane::{Buffer, Layout, SampleType, pixel::Model};

use crate::errors::wrong_request;

type Object<'py> = Bound<'py, PyAny>;

const DTYPES: [(&str, SampleType); 8] = [
    ("uint8", SampleType::U8),
    ("int8", SampleType::I8),
    ("uint16", SampleType::U16),
    ("int16", SampleType::I16),
    ("uint32", SampleType::U32),
    ("int32", SampleType::I32),
    ("float16", SampleType::F16),
    ("float32", SampleType::F32),
];

/// The dimensions and type of an array.
#[derive(Clone, PartialEq, Eq)]
pub struct Shape {
    pub dimensions: Vec<usize>,
    pub sample: SampleType,
    /// How many of the dimensions come before a plane's rows.
    outer: usize,
}

impl Shape {
    pub fn of(plane: &wavelane::Plane) -> Self {
        let mut dimensions = vec![plane.height as usize, plane.width as usize];
        dimensions.extend(Some(plane.channels()).filter(|&channels| channels > 1));
        Self {
            dimensions,
            sample: plane.sample,
            outer: 0,
        }
    }

    /// `count` of these, one after another.
    pub fn stacked(mut self, count: usize) -> Self {
        self.dimensions.insert(0, count);
        self.outer += 1;
        self
    }

    pub fn dtype(&self) -> &'static str {
        let found = DTYPES.iter().find(|entry| entry.1 == self.sample);
        found.expect("every type is listed").0
    }

    pub fn numpy_dtype(&self, py: Python) -> PyResult<&'static Py<PyAny>> {
        static KNOWN: [PyOnceLock<Py<PyAny>>; DTYPES.len()] = [const { PyOnceLock::new() }; _];
        KNOWN[self.sample as usize].get_or_try_init(py, || {
            let dtype = py.import("numpy")?.call_method1("dtype", (self.dtype(),))?;
            Ok(dtype.unbind())
        })
    }

    /// The samples in a pixel.
    pub fn channels(&self) -> usize {
        *self.dimensions.get(self.outer + 2).unwrap_or(&1)
    }

    pub fn bytes(&self) -> usize {
        self.dimensions.iter().product::<usize>() * self.sample.bytes()
    }

    pub fn tuple<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyTuple>> {
        PyTuple::new(py, &self.dimensions)
    }

    pub fn empty<'py>(&self, py: Python<'py>) -> PyResult<Object<'py>> {
        static EMPTY: PyOnceLock<Py<PyAny>> = PyOnceLock::new();
        let empty = EMPTY.import(py, "numpy", "empty")?;
        empty.call1((self.tuple(py)?, self.numpy_dtype(py)?))
    }

    fn check(&self, out: &Object) -> PyResult<()> {
        static NDARRAY: PyOnceLock<Py<PyType>> = PyOnceLock::new();
        let py = out.py();
        if !out.is_instance(NDARRAY.import(py, "numpy", "ndarray")?)? {
            return Err(PyTypeError::new_err("out must be a NumPy array"));
        }
        let shape = out.getattr(intern!(py, "shape"))?;
        let dtype = out.getattr(intern!(py, "dtype"))?;
        if shape.ne(self.tuple(py)?)? || dtype.ne(self.numpy_dtype(py)?)? {
            return Err(wrong_request(format!(
                "out must be {self}, not {dtype} of shape {shape}"
            )));
        }
        Ok(())
    }
}

impl std::fmt::Display for Shape {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        let dimensions = Vec::from_iter(self.dimensions.iter().map(usize::to_string));
        write!(f, "{} of shape ({})", self.dtype(), dimensions.join(", "))
    }
}

/// What Python gets for a picture.
#[derive(Clone, PartialEq, Eq)]
pub enum Form {
    Array(Shape),
    Tuple(Vec<Shape>),
}

impl Form {
    /// A planar format is one array. Planes that are `separate`, or could differ in size, are a tuple.
    pub fn of(layout: &Layout, separate: bool) -> Self {
        let is_video = layout
            .format
            .is_some_and(|format| format.model == Model::Video);
        match &layout.planes[..] {
            [plane] if !separate => Self::Array(Shape::of(plane)),
            [plane, rest @ ..] if !separate && !is_video => {
                Self::Array(Shape::of(plane).stacked(1 + rest.len()))
            }
            planes => Self::Tuple(planes.iter().map(Shape::of).collect()),
        }
    }

    /// `out` if it fits, or else a new result; and each of its planes, to be written.
    pub fn prepare<'py>(
        &self,
        py: Python<'py>,
        out: Option<&Object<'py>>,
    ) -> PyResult<(Object<'py>, Vec<Plane>)> {
        let mut planes = Vec::new();
        let mut array = |shape: &Shape, out: Option<&Object<'py>>| {
            let array = match out {
                Some(out) => shape.check(out).map(|()| out.clone())?,
                None => shape.empty(py)?,
            };
            Plane::write_each(&array, shape.outer, &mut planes)?;
            PyResult::Ok(array)
        };
        let result = match (self, out) {
            (Self::Array(shape), _) => array(shape, out)?,
            (Self::Tuple(shapes), Some(out)) if out.len()? != shapes.len() => {
                return Err(wrong_request(format!(
                    "out must have {} arrays",
                    shapes.len()
                )));
            }
            (Self::Tuple(shapes), _) => {
                let arrays = shapes.iter().enumerate().map(|(index, shape)| {
                    array(
                        shape,
                        out.map(|out| out.get_item(index)).transpose()?.as_ref(),
                    )
                });
                PyTuple::new(py, arrays.collect::<PyResult<Vec<_>>>()?)?.into_any()
            }
        };
        Ok((result, planes))
    }
}

/// An array of (height, width) or (height, width, channels), each of whose rows is contiguous.
///
/// As with NumPy's own functions, no other thread may write the array's elements meanwhile.
pub struct Plane {
    buffer: PyUntypedBuffer,
    pub stride: usize,
    /// The bytes from the first sample to the last.
    length: usize,
    /// A stand-in for an array whose strides do not suit, and that array.
    stand_in: Option<(Py<PyAny>, Py<PyAny>)>,
}

impl Plane {
    /// Views an array that has suitable strides.
    fn view(array: &Object) -> PyResult<Option<Self>> {
        let buffer = PyUntypedBuffer::get(array)?;
        let (shape, strides) = (buffer.shape(), buffer.strides());
        if !matches!(shape.len(), 2 | 3) {
            return Err(wrong_request(format!(
                "a plane has 2 or 3 dimensions, not {}",
                shape.len()
            )));
        }
        let (mut row, mut is_contiguous) = (buffer.item_size(), true);
        for (&count, &stride) in shape[1..].iter().zip(&strides[1..]).rev() {
            is_contiguous &= count == 1 || stride == row as isize;
            row *= count;
        }
        let (stride, length) = match shape[0] {
            _ if buffer.len_bytes() == 0 => (row, 0),
            1 if is_contiguous => (row, row),
            rows if is_contiguous && strides[0] >= row as isize => {
                (strides[0] as usize, (rows - 1) * strides[0] as usize + row)
            }
            _ => return Ok(None),
        };
        Ok(Some(Self {
            buffer,
            stride,
            length,
            stand_in: None,
        }))
    }

    /// Views a new array in C's order.
    fn view_new(array: &Object) -> PyResult<Self> {
        Self::view(array)?.ok_or_else(|| wrong_request("NumPy gave no contiguous array"))
    }

    /// All of a contiguous array, as one row.
    pub fn flat(array: &Object) -> PyResult<Self> {
        Self::view_new(&array.call_method1("reshape", (1, array.getattr("size")?))?)
    }

    /// Anything that NumPy takes for an array. It is copied only if its strides or byte order need it.
    pub fn read(pixels: &Object) -> PyResult<(Self, Shape)> {
        let numpy = pixels.py().import("numpy")?;
        let mut array = numpy.call_method1("asarray", (pixels,))?;
        let name = array.getattr("dtype")?.getattr("name")?;
        let name = name.extract::<&str>()?;
        let Some(&(_, sample)) = DTYPES.iter().find(|entry| entry.0 == name) else {
            return Err(PyTypeError::new_err(format!("pixels cannot be {name}")));
        };
        array = numpy.call_method1("asarray", (array, name))?;
        let plane = match Self::view(&array)? {
            Some(plane) => plane,
            None => Self::view_new(&array.call_method0("copy")?)?,
        };
        let mut dimensions = plane.buffer.shape().to_vec();
        if dimensions.get(2) == Some(&1) {
            dimensions.pop();
        }
        let shape = Shape {
            dimensions,
            sample,
            outer: 0,
        };
        Ok((plane, shape))
    }

    fn write_each(array: &Object, outer: usize, planes: &mut Vec<Self>) -> PyResult<()> {
        if outer > 0 {
            let mut parts = array.try_iter()?;
            return parts.try_for_each(|part| Self::write_each(&part?, outer - 1, planes));
        }
        planes.push(match Self::view(array)? {
            Some(plane) if !plane.buffer.readonly() => plane,
            _ => Self::in_place_of(array)?,
        });
        Ok(())
    }

    fn in_place_of(array: &Object) -> PyResult<Self> {
        if PyUntypedBuffer::get(array)?.readonly() {
            return Err(wrong_request("out is read-only"));
        }
        let numpy = array.py().import("numpy")?;
        let stand_in =
            numpy.call_method1("empty", (array.getattr("shape")?, array.getattr("dtype")?))?;
        let plane = Self::view_new(&stand_in)?;
        Ok(Self {
            stand_in: Some((stand_in.unbind(), array.clone().unbind())),
            ..plane
        })
    }

    /// Makes this plane's memory its own, if it shares any with `others`.
    pub fn part_from(&mut self, py: Python, others: &[Self]) -> PyResult<()> {
        let own = self.addresses();
        let overlaps = |other: Range<usize>| other.start < own.end && own.start < other.end;
        if others.iter().map(Self::addresses).any(overlaps)
            && let Some(array) = self.buffer.obj(py)
        {
            *self = Self::view_new(&array.call_method0("copy")?)?;
        }
        Ok(())
    }

    fn addresses(&self) -> Range<usize> {
        let start = self.buffer.buf_ptr().addr();
        start..start + self.length
    }

    pub fn bytes(&self) -> &[u8] {
        match self.length {
            0 => &[],
            // SAFETY: the array spans these bytes, and cannot move while its buffer is held.
            length => unsafe { slice::from_raw_parts(self.buffer.buf_ptr().cast(), length) },
        }
    }

    pub fn buffer(&mut self) -> Buffer<'_> {
        assert!(!self.buffer.readonly());
        let bytes = match self.length {
            0 => &mut [],
            // SAFETY: as for `bytes`. What lies between the rows may be another's, and is not touched.
            length => unsafe { slice::from_raw_parts_mut(self.buffer.buf_ptr().cast(), length) },
        };
        Buffer {
            bytes,
            stride: self.stride,
        }
    }

    /// Completes the writing of the caller's array.
    pub fn finish(self, py: Python) -> PyResult<()> {
        match self.stand_in {
            Some((stand_in, array)) => array.bind(py).set_item(py.Ellipsis(), stand_in),
            None => Ok(()),
        }
    }
}

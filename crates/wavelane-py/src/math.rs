//! The exact math on runs of elements. NumPy's iterator does the broadcasting.

#![allow(unsafe_code, reason = "the buffer protocol gives raw pointers")]

use std::slice;

use bytemuck::{cast_slice, cast_slice_mut};
use pyo3::{buffer::PyUntypedBuffer, prelude::*};
use wavelane_math::{Mode, Operand, Slices};

use crate::errors::wrong_request;

/// Aligned 32-bit elements with no gaps, or one element over and over.
struct Run(PyUntypedBuffer);

impl Run {
    fn new(array: &Bound<PyAny>) -> PyResult<Self> {
        let run = Self(PyUntypedBuffer::get(array)?);
        let has_words = run.0.item_size() == 4 && run.start().is_aligned();
        match has_words && run.0.item_count() > 0 && (run.is_scalar() || run.0.is_c_contiguous()) {
            true => Ok(run),
            false => Err(wrong_request("expected contiguous 32-bit elements")),
        }
    }

    fn is_scalar(&self) -> bool {
        self.0.strides() == [0]
    }

    fn start(&self) -> *mut f32 {
        self.0.buf_ptr().cast()
    }

    fn count(&self) -> usize {
        if self.is_scalar() {
            1
        } else {
            self.0.item_count()
        }
    }

    fn overlaps(&self, other: &Self) -> bool {
        let end = |run: &Self| run.start().wrapping_add(run.count());
        self.start() < end(other) && other.start() < end(self)
    }
}

/// Applies the function `name`. An input may be the first output itself.
#[pyfunction]
pub fn apply(
    py: Python,
    name: &str,
    inputs: Vec<Bound<PyAny>>,
    outputs: Vec<Bound<PyAny>>,
    flush_to_zero: bool,
    finite_only: bool,
) -> PyResult<()> {
    let runs = |arrays: &[_]| arrays.iter().map(Run::new).collect::<PyResult<Vec<_>>>();
    let (inputs, outputs) = (runs(&inputs)?, runs(&outputs)?);
    let mut operands = Vec::new();
    for input in &inputs {
        // SAFETY: the buffer is held and has these elements. The slice is kept only if no output has them.
        let values = unsafe { slice::from_raw_parts(input.start(), input.count()) };
        operands.push(
            match outputs.iter().position(|output| output.overlaps(input)) {
                _ if input.is_scalar() => Operand::Scalar(values[0]),
                None => Operand::Slice(values),
                Some(0) if input.start() == outputs[0].start() => Operand::InPlace,
                Some(_) => return Err(wrong_request("an input overlaps an output")),
            },
        );
    }
    let mut results = Vec::new();
    for (index, output) in outputs.iter().enumerate() {
        if output.0.readonly() || outputs[..index].iter().any(|it| it.overlaps(output)) {
            return Err(wrong_request("an output cannot be written"));
        }
        // SAFETY: as above, and no other slice has these elements.
        results.push(unsafe { slice::from_raw_parts_mut(output.start(), output.count()) });
    }

    let mode = Mode {
        flush_to_zero,
        finite_only,
        no_fma: false,
    };
    let slices = Slices {
        mode,
        ..Slices::default()
    };
    py.detach(|| {
        let done = match (name, &operands[..], &mut results[..]) {
            ("fmod", &[x, y], [out]) => slices.fmod(x, y, out),
            ("remainder", &[x, y], [out]) => slices.remainder(x, y, out),
            ("remquo", &[x, y], [out, quotients]) => {
                slices.remquo(x, y, out, cast_slice_mut(quotients))
            }
            ("div", &[x, y], [out]) => slices.div(x, y, out),
            ("rcp", &[x], [out]) => slices.rcp(x, out),
            ("sqrt", &[x], [out]) => slices.sqrt(x, out),
            ("fast_div", &[x, y], [out]) => slices.fast_div(x, y, out),
            ("fast_rcp", &[x], [out]) => slices.fast_rcp(x, out),
            ("fast_sqrt", &[x], [out]) => slices.fast_sqrt(x, out),
            ("mad", &[a, b, c], [out]) => slices.mad(a, b, c, out),
            ("residual", &[a, b, c], [out]) => slices.residual(a, b, c, out),
            ("exact_product", &[a, b], [out, errors]) => slices.exact_product(a, b, out, errors),
            ("clz", &[x], [out]) => slices.clz(bits(x), cast_slice_mut(out)),
            _ => {
                return Err(wrong_request(format!(
                    "no function {name} takes these arrays"
                )));
            }
        };
        done.map_err(wrong_request)
    })
}

fn bits(operand: Operand) -> Operand<u32> {
    match operand {
        Operand::Slice(values) => Operand::Slice(cast_slice(values)),
        Operand::Scalar(value) => Operand::Scalar(value.to_bits()),
        Operand::InPlace => Operand::InPlace,
    }
}

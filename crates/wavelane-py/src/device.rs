//! Results in a GPU's memory, and DLPack.
//!
//! A decode returns only when its pixels are complete, so no consumer's stream has to wait.

#![allow(unsafe_code, reason = "DLPack deals in raw addresses")]

use std::{ptr, sync::Arc};

use dlpark::{
    DlpackFlags, Managed, ManagedTensorBase,
    ffi::{
        DLDataType, DLDataTypeCode, DLDevice, DLDeviceType, DLManagedTensor,
        DLManagedTensorVersioned,
    },
    metadata::Dynamic,
    python::{
        DlpackExporter, DlpackStream, ExportRequest, ImportedDlpack, StreamArg, consumer::stream,
        dlpack_device, export_dlpack, from_dlpack,
    },
};
use pyo3::{prelude::*, types::PyTuple};
use wavelane::{DeviceBuffer, DevicePicture, GpuDecoder, SampleType, Stream};

use crate::{
    arrays::{Form, Plane, Shape},
    call::{Call, Kept},
    decode::Job,
    errors::{failed, wrong_request},
};

type Object<'py> = Bound<'py, PyAny>;
type Outcomes = Vec<wavelane::Result<DevicePicture>>;

pub fn is_on_gpu(out: &Object) -> PyResult<bool> {
    Ok(out.hasattr("__dlpack_device__")?
        && dlpack_device(out.as_borrowed())?.device_type == DLDeviceType::CUDA)
}

/// Decodes jobs that make one result.
pub fn together<'py>(
    py: Python<'py>,
    call: &Call,
    index: usize,
    jobs: &[&Job],
    form: &Form,
    out: Option<&Object<'py>>,
) -> PyResult<Object<'py>> {
    let conclude = |outcomes: Outcomes| {
        let mut outcomes = jobs.iter().zip(outcomes);
        outcomes.try_for_each(|(job, outcome)| job.conclude(py, outcome.map(|it| it.report)))
    };
    let Some(out) = out else {
        let (outcomes, memory) = decode_new(py, call, index, jobs)?;
        let planes = outcomes[0].as_ref().map(|picture| picture.planes.clone());
        let planes = planes.unwrap_or_default();
        conclude(outcomes)?;
        return memory.result(py, form, &planes);
    };
    let tensor = from_dlpack(out.as_borrowed(), Some(&DefaultStream), Some(false))?;
    let (address, bytes) = span(&tensor, index, form)?;
    // SAFETY: `tensor` keeps these bytes until the decode has ended.
    let mut buffer =
        unsafe { Kept::gpu(py, index)?.borrow_cuda(address, bytes) }.map_err(failed)?;
    // SAFETY: the legacy default stream always exists.
    let stream = unsafe { Stream::from_cuda(1) };
    conclude(with_decoder(py, call, index, |decoder| {
        decoder.decode_batch_into(&requests(jobs), &mut buffer, Some(stream))
    })?)?;
    Ok(out.clone())
}

/// Decodes jobs that each have a result. These share one allocation.
pub fn each<'py>(
    py: Python<'py>,
    call: &Call,
    index: usize,
    jobs: &[&Job],
) -> PyResult<Vec<PyResult<Object<'py>>>> {
    let (outcomes, memory) = decode_new(py, call, index, jobs)?;
    let results = jobs.iter().zip(outcomes).map(|(job, outcome)| {
        let picture = outcome.map_err(|error| job.name.error(error))?;
        job.name.report(py, &picture.report)?;
        memory.result(py, &job.form, &picture.planes)
    });
    Ok(results.collect())
}

fn decode_new(
    py: Python,
    call: &Call,
    index: usize,
    jobs: &[&Job],
) -> PyResult<(Outcomes, Memory)> {
    let mut buffer = None;
    let outcomes = with_decoder(py, call, index, |decoder| {
        decoder.decode_batch(&requests(jobs), &mut buffer)
    })?;
    let buffer = Arc::new(buffer.expect("a decode that ran has a buffer"));
    Ok((outcomes, Memory { buffer, index }))
}

fn requests<'a>(
    jobs: &[&'a Job],
) -> Vec<(&'a wavelane::Image<'static>, &'a wavelane::DecodeOptions)> {
    jobs.iter().map(|job| (&*job.image, &job.options)).collect()
}

fn with_decoder(
    py: Python,
    call: &Call,
    index: usize,
    work: impl FnOnce(&mut GpuDecoder) -> wavelane::Result<Outcomes> + Send,
) -> PyResult<Outcomes> {
    let new = || GpuDecoder::new(&Kept::gpu(py, index)?, Default::default()).map_err(failed);
    call.run_with(py, new, work)?.map_err(failed)
}

/// Has the owner of `out` put its pending work before the legacy default stream.
struct DefaultStream;

// SAFETY: that stream always exists, on every CUDA device.
unsafe impl DlpackStream for DefaultStream {
    fn as_python_arg(&self, _: Python, _: DLDevice) -> PyResult<StreamArg> {
        Ok(stream::cuda(ptr::null_mut()))
    }
}

/// The address and size of a tensor, if it can take a result of this form.
fn span(tensor: &ImportedDlpack, index: usize, form: &Form) -> PyResult<(u64, u64)> {
    let Form::Array(shape) = form else {
        return Err(wrong_request("out on a GPU cannot take several arrays"));
    };
    let view = tensor.validate().map_err(wrong_request)?;
    let dimensions = shape.dimensions.iter().map(|&count| count as i64);
    let fits = view.shape().iter().copied().eq(dimensions)
        && view.dtype() == data_type(shape.sample)
        && usize::try_from(view.device().device_id) == Ok(index)
        && view.is_compact().map_err(wrong_request)?
        && !tensor.flags().contains(DlpackFlags::READ_ONLY);
    if !fits {
        return Err(wrong_request(format!(
            "out must be contiguous and writable {shape} on GPU {index}"
        )));
    }
    let address = view.data_ptr().addr() as u64 + view.byte_offset();
    Ok((address, shape.bytes() as u64))
}

fn data_type(sample: SampleType) -> DLDataType {
    let code = match (sample.is_float(), sample.is_signed()) {
        (true, _) => DLDataTypeCode::FLOAT,
        (_, true) => DLDataTypeCode::INT,
        _ => DLDataTypeCode::UINT,
    };
    DLDataType::scalar(code, 8 * sample.bytes() as u8)
}

/// An allocation, and the number of its GPU.
#[derive(Clone)]
struct Memory {
    buffer: Arc<DeviceBuffer>,
    index: usize,
}

impl Memory {
    /// The arrays of a form whose `planes` start at these offsets.
    fn result<'py>(&self, py: Python<'py>, form: &Form, planes: &[u64]) -> PyResult<Object<'py>> {
        let array = |(shape, &offset): (&Shape, &u64)| DeviceArray {
            memory: self.clone(),
            offset,
            shape: shape.clone(),
        };
        Ok(match form {
            Form::Array(shape) => Bound::new(py, array((shape, &planes[0])))?.into_any(),
            Form::Tuple(shapes) => {
                PyTuple::new(py, shapes.iter().zip(planes).map(array))?.into_any()
            }
        })
    }
}

/// A contiguous array in a GPU's memory. `torch.from_dlpack` and its like take it without a copy.
#[pyclass(frozen, module = "wavelane")]
pub struct DeviceArray {
    memory: Memory,
    offset: u64,
    shape: Shape,
}

#[pymethods]
impl DeviceArray {
    /// Its dimensions.
    #[getter]
    fn shape<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyTuple>> {
        self.shape.tuple(py)
    }

    /// The NumPy type of its elements.
    #[getter]
    fn dtype(&self, py: Python) -> PyResult<&'static Py<PyAny>> {
        self.shape.numpy_dtype(py)
    }

    /// The device address of its first element.
    #[getter]
    fn address(&self) -> u64 {
        let start = self.memory.buffer.cuda_address();
        start.expect("only CUDA devices are opened") + self.offset
    }

    /// Copies it to the host.
    fn numpy<'py>(&self, py: Python<'py>) -> PyResult<Object<'py>> {
        let array = self.shape.empty(py)?;
        let mut all = Plane::flat(&array)?;
        py.detach(|| self.memory.buffer.read(self.offset, all.buffer().bytes))
            .map_err(failed)?;
        Ok(array)
    }

    #[pyo3(signature = (*, stream = None, max_version = None, dl_device = None, copy = None))]
    fn __dlpack__<'py>(
        &self,
        py: Python<'py>,
        stream: Option<&Object<'py>>,
        max_version: Option<(u32, u32)>,
        dl_device: Option<(u32, i32)>,
        copy: Option<bool>,
    ) -> PyResult<Py<PyAny>> {
        export_dlpack(
            self,
            py,
            ExportRequest::parse(stream, max_version, dl_device, copy)?,
        )
    }

    fn __dlpack_device__(&self) -> (u32, usize) {
        (DLDeviceType::CUDA.0, self.memory.index)
    }

    fn __repr__(&self) -> String {
        format!(
            "<wavelane.DeviceArray: {} on GPU {}>",
            self.shape, self.memory.index
        )
    }
}

impl DeviceArray {
    fn export<M: ManagedTensorBase>(&self) -> PyResult<Managed<M>> {
        let mut tensor = Dynamic::compact(&self.shape.dimensions[..])
            .initialize_as::<M>(self.memory.buffer.clone())
            .map_err(wrong_request)?;
        tensor
            .set_data(ptr::without_provenance_mut(self.address() as usize))
            .set_dtype(data_type(self.shape.sample))
            .set_device(self.device());
        // SAFETY: the tensor holds the buffer, where a decode put a dense array of this shape.
        Ok(unsafe { tensor.finish() })
    }
}

impl DlpackExporter for DeviceArray {
    fn device(&self) -> DLDevice {
        DLDevice::cuda(self.memory.index as i32)
    }

    fn flags(&self) -> DlpackFlags {
        DlpackFlags::empty()
    }

    fn prepare_export(&self, _: Python, _: &ExportRequest) -> PyResult<()> {
        Ok(())
    }

    fn export_legacy(&self, _: Python) -> PyResult<Managed<DLManagedTensor>> {
        self.export()
    }

    fn export_versioned(&self, _: Python) -> PyResult<Managed<DLManagedTensorVersioned>> {
        self.export()
    }
}

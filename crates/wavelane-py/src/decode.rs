//! `decode` and `decode_batch`.

use std::sync::Arc;

use pyo3::prelude::*;
use wavelane::{DecodeOptions, Decoder, DecoderOptions, Image, Report};
use wavelane_codestream::check_memory;

use crate::{
    arrays::{Form, Plane},
    call::{Call, Kept},
    device,
    errors::{Name, failed, wrong_request},
    options::{self, Device, Keywords},
    source::Input,
};

/// The bytes of pixels that a thread makes before a batch looks for Ctrl-C. Cancelling ends each
/// image only after its first rows, which in a small one are all.
const GROUP_BYTES: u64 = 32 << 20;

type Object<'py> = Bound<'py, PyAny>;

/// An opened image, and what is wanted of it.
pub struct Job {
    pub name: Name,
    pub image: Arc<Image<'static>>,
    pub options: DecodeOptions,
    pub form: Form,
    bytes: u64,
}

impl Job {
    /// A result that `is_new` comes out of the memory limit, as in Rust.
    fn new(input: Input, mut options: DecodeOptions, is_new: bool) -> PyResult<Self> {
        let (name, image) = input.open();
        let on_image = |error| name.error(error);
        let image = image.map_err(on_image)?;
        let layout = image.layout(&options).map_err(on_image)?;
        let sizes = layout.planes.iter().map(|plane| plane.bytes());
        let bytes = sizes.fold(0, u64::saturating_add);
        if is_new {
            check_memory(bytes, options.memory_limit).map_err(on_image)?;
            options.memory_limit -= bytes;
        }
        Ok(Self {
            form: Form::of(&layout, options.components_as_coded),
            name,
            image,
            options,
            bytes,
        })
    }

    /// Raises the job's error, or gives its warnings.
    pub fn conclude(&self, py: Python, outcome: wavelane::Result<Report>) -> PyResult<()> {
        let report = outcome.map_err(|error| self.name.error(error))?;
        self.name.report(py, &report)
    }
}

#[pyfunction]
pub fn decode<'py>(
    source: &Object<'py>,
    out: Option<&Object<'py>>,
    threads: Option<i64>,
    device: &str,
    keywords: Option<&Keywords>,
) -> PyResult<Object<'py>> {
    let (py, device) = (source.py(), Device::parse(device)?);
    let (call, mut options) = (Call::on(py, threads, device)?, options::decoding(keywords)?);
    options.progress = Some(call.progress());
    let input = Input::new(source)?;
    let is_new = out.is_none();
    let job = py.detach(|| Job::new(input, options, is_new))?;
    together(py, &call, &[&job], &job.form, out)
}

/// Gives one array if `stack`, or else a list with a result or an exception for each source.
#[pyfunction]
#[pyo3(signature = (sources, regions, stack, out, threads, device, /, **keywords))]
pub fn decode_batch<'py>(
    sources: &Object<'py>,
    regions: Option<Vec<Option<Object<'py>>>>,
    stack: bool,
    out: Option<&Object<'py>>,
    threads: Option<i64>,
    device: &str,
    keywords: Option<&Keywords>,
) -> PyResult<Object<'py>> {
    let (py, device, is_new) = (sources.py(), Device::parse(device)?, out.is_none());
    let (call, mut options) = (Call::on(py, threads, device)?, options::decoding(keywords)?);
    options.progress = Some(call.progress());
    let mut requests = Vec::new();
    for (index, source) in sources.try_iter()?.enumerate() {
        requests.push((Input::in_batch(&source?, index)?, options.clone()));
    }
    if let Some(regions) = regions {
        if regions.len() != requests.len() {
            return Err(wrong_request("there must be as many regions as sources"));
        }
        for (region, (_, options)) in regions.iter().zip(&mut requests) {
            options.region = region
                .as_ref()
                .map(options::region)
                .transpose()?
                .or(options.region);
        }
    }
    let jobs = call.map(py, requests, |(input, options)| {
        Job::new(input, options, is_new)
    })?;

    if stack {
        let jobs = jobs.into_iter().collect::<PyResult<Vec<_>>>()?;
        let (form, jobs) = (stacked(&jobs)?, Vec::from_iter(&jobs));
        return together(py, &call, &jobs, &form, out);
    }
    let opened = Vec::from_iter(jobs.iter().flatten());
    let results = match device {
        Device::Gpu(index) => device::each(py, &call, index, &opened)?,
        _ => each(py, &call, &opened)?,
    };
    let mut results = results.into_iter();
    let results = jobs.into_iter().map(|job| {
        let result = job.and_then(|_| results.next().expect("each job has a result"));
        result.unwrap_or_else(|error| error.into_value(py).into_bound(py).into_any())
    });
    Vec::from_iter(results).into_pyobject(py)
}

fn stacked(jobs: &[Job]) -> PyResult<Form> {
    let Some(Form::Array(first)) = jobs.first().map(|job| &job.form) else {
        return Err(wrong_request(
            "a stack needs images that each give one array",
        ));
    };
    for job in jobs {
        if let Form::Array(shape) = &job.form
            && shape != first
        {
            let why = format!("{shape} cannot be stacked with {first}");
            return Err(job.name.error(wavelane::Error::Request(why)));
        }
    }
    Ok(Form::Array(first.clone().stacked(jobs.len())))
}

/// Decodes jobs that make one result, and so fail as one.
fn together<'py>(
    py: Python<'py>,
    call: &Call,
    jobs: &[&Job],
    form: &Form,
    out: Option<&Object<'py>>,
) -> PyResult<Object<'py>> {
    if let Device::Gpu(index) = call.device
        && out.map_or(Ok(true), device::is_on_gpu)?
    {
        return device::together(py, call, index, jobs, form, out);
    }
    let (result, mut planes) = form.prepare(py, out)?;
    let count = planes.len() / jobs.len();
    let outcomes = run(py, call, jobs, planes.chunks_mut(count).collect())?;
    for (job, outcome) in jobs.iter().zip(outcomes) {
        job.conclude(py, outcome)?;
    }
    planes.into_iter().try_for_each(|plane| plane.finish(py))?;
    Ok(result)
}

fn each<'py>(py: Python<'py>, call: &Call, jobs: &[&Job]) -> PyResult<Vec<PyResult<Object<'py>>>> {
    let prepared = jobs.iter().map(|job| job.form.prepare(py, None));
    let (results, mut planes): (Vec<_>, Vec<_>) = prepared.collect::<PyResult<_>>()?;
    let planes = planes.iter_mut().map(Vec::as_mut_slice).collect();
    let outcomes = jobs.iter().zip(run(py, call, jobs, planes)?);
    let results = outcomes.zip(results);
    Ok(Vec::from_iter(results.map(|((job, outcome), result)| {
        job.conclude(py, outcome).map(|()| result)
    })))
}

fn run(
    py: Python,
    call: &Call,
    jobs: &[&Job],
    planes: Vec<&mut [Plane]>,
) -> PyResult<Vec<wavelane::Result<Report>>> {
    let buffers = planes
        .into_iter()
        .map(|planes| planes.iter_mut().map(Plane::buffer).collect());
    let mut buffers: Vec<Vec<_>> = buffers.collect();
    let new = || new_decoder(py, call);
    call.run_with(py, new, |decoder| {
        let (mut outcomes, mut rest) = (Vec::new(), jobs.iter().zip(&mut buffers));
        let threads = if call.is_parallel() {
            rayon::current_num_threads()
        } else {
            1
        };
        while rest.len() > 0 && !call.is_interrupted() {
            let mut room = GROUP_BYTES * threads as u64;
            let group = std::iter::from_fn(|| {
                let (job, buffers) = (room > 0).then(|| rest.next())??;
                room = room.saturating_sub(job.bytes);
                Some((&*job.image, &job.options, &mut buffers[..]))
            });
            outcomes.extend(decoder.decode_batch_into(group));
        }
        outcomes
    })
}

fn new_decoder(py: Python, call: &Call) -> PyResult<Decoder> {
    let options = DecoderOptions {
        threads: call.threads(),
        device: match call.device {
            Device::Cpu => wavelane::Device::Cpu,
            Device::Auto => wavelane::Device::Auto,
            Device::Gpu(index) => wavelane::Device::Gpu(Kept::gpu(py, index)?, Default::default()),
        },
        ..DecoderOptions::default()
    };
    Decoder::new(options).map_err(failed)
}

//! `transcode`.

use pyo3::{prelude::*, types::PyBytes};
use wavelane::{BlockCoder, TranscodeOptions, Transcoder, TranscoderOptions};

use crate::{
    call::Call,
    encode,
    errors::{FileWarning, failed, wrong_request},
    image::Image,
};

#[pyfunction]
pub fn transcode<'py>(
    source: &Bound<'py, PyAny>,
    to: &str,
    container: Option<&str>,
    memory_limit: Option<u64>,
    threads: Option<i64>,
) -> PyResult<Bound<'py, PyBytes>> {
    let (py, defaults) = (source.py(), TranscodeOptions::default());
    let call = Call::new(py, threads)?;
    let options = TranscodeOptions {
        to: match to {
            "ht" => BlockCoder::Ht,
            "classic" => BlockCoder::Classic,
            _ => return Err(wrong_request(format!("expected ht or classic, not {to:?}"))),
        },
        container: container.map(encode::container).transpose()?,
        memory_limit: memory_limit.unwrap_or(defaults.memory_limit),
        progress: Some(call.progress()),
        ..defaults
    };
    let Image { name, image } = Image::new(source)?;
    let new = || {
        let (threads, isa) = (call.threads(), None);
        Transcoder::new(TranscoderOptions { threads, isa }).map_err(failed)
    };
    let transcode = |transcoder: &mut Transcoder| transcoder.transcode(&image, &options);
    let outcome = call.run_with(py, new, transcode)?;
    let (bytes, report) = outcome.map_err(|error| name.error(error))?;
    name.warn::<FileWarning>(py, &report.warnings)?;
    Ok(PyBytes::new(py, &bytes))
}

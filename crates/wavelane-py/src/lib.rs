//! `wavelane._native`, which the Python package in `python/wavelane` wraps, types and documents.

mod arrays;
mod call;
mod convert;
mod decode;
mod device;
mod encode;
mod errors;
mod image;
mod math;
mod options;
mod source;
mod transcode;

use pyo3::prelude::*;

/// Fork safety rests on the GIL: see [`call`].
#[pymodule(gil_used = true)]
mod _native {
    use std::ffi::OsString;

    use pyo3::prelude::*;

    #[pymodule_export]
    use crate::{
        convert::{combine, convert, split},
        decode::{decode, decode_batch},
        device::DeviceArray,
        encode::encode,
        image::Image,
        math::apply,
        source::public_url,
        transcode::transcode,
    };

    #[pymodule_export]
    const VERSION: &str = env!("CARGO_PKG_VERSION");

    /// Runs the `wavelane` command, which takes over the process.
    #[pyfunction]
    fn command(py: Python, arguments: Vec<OsString>) -> u8 {
        py.detach(|| wavelane_cli::run(arguments))
    }
}

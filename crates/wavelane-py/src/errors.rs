//! Errors and warnings, as the types of `wavelane.errors`.

use std::{ffi::CString, fmt::Display, io, path::PathBuf};

use pyo3::{PyTypeInfo, exceptions::PyOSError, import_exception, prelude::*};
use wavelane::Report;

import_exception!(wavelane.errors, DamagedError);
import_exception!(wavelane.errors, DeviceError);
import_exception!(wavelane.errors, Error);
import_exception!(wavelane.errors, FileWarning);
import_exception!(wavelane.errors, LimitError);
import_exception!(wavelane.errors, NotJpeg2000Error);
import_exception!(wavelane.errors, PartialWarning);
import_exception!(wavelane.errors, RequestError);
import_exception!(wavelane.errors, TruncatedError);
import_exception!(wavelane.errors, UnsupportedError);

pub fn wrong_request(why: impl Display) -> PyErr {
    RequestError::new_err(why.to_string())
}

/// What a message is about.
#[derive(Clone, Default)]
pub enum Name {
    #[default]
    None,
    Path(PathBuf),
    /// Without its user, password or query.
    Url(String),
    /// A place in a batch.
    Index(usize),
}

impl Name {
    fn before(&self, message: impl Display) -> String {
        match self {
            Self::None => message.to_string(),
            Self::Path(path) => format!("{path:?}: {message}"),
            Self::Url(url) => format!("{url:?}: {message}"),
            Self::Index(index) => format!("source {index}: {message}"),
        }
    }

    pub fn error(&self, error: wavelane::Error) -> PyErr {
        use wavelane::Error::*;
        let message = self.before(&error);
        match error {
            Io(error) => match (error.raw_os_error(), self) {
                // With a code, Python picks the subclass, such as `FileNotFoundError`.
                (Some(code), Self::Path(path)) if cfg!(unix) => {
                    let reason = error
                        .to_string()
                        .replace(&format!(" (os error {code})"), "");
                    PyOSError::new_err((code, reason, path.clone().into_os_string()))
                }
                (_, Self::Url(_)) => io::Error::new(error.kind(), message).into(),
                // What a file object raised comes back as it was.
                _ => error.into(),
            },
            NotJpeg2000 => NotJpeg2000Error::new_err(message),
            Truncated(_) => TruncatedError::new_err(message),
            Damaged(_) => DamagedError::new_err(message),
            Unsupported(_) => UnsupportedError::new_err(message),
            Limit(_) => LimitError::new_err(message),
            Request(_) => RequestError::new_err(message),
            Device(_) => DeviceError::new_err(message),
            _ => Error::new_err(message),
        }
    }

    /// Gives one warning of kind `W` for all the `lines`, at the package's caller.
    pub fn warn<W: PyTypeInfo>(&self, py: Python, lines: &[String]) -> PyResult<()> {
        if lines.is_empty() {
            return Ok(());
        }
        let message = CString::new(self.before(lines.join("; ")))?;
        PyErr::warn(py, &py.get_type::<W>(), &message, 2)
    }

    pub fn report(&self, py: Python, report: &Report) -> PyResult<()> {
        self.warn::<FileWarning>(py, &report.warnings)?;
        self.warn::<PartialWarning>(py, &report.missing)
    }
}

/// An error that concerns no one file.
pub fn failed(error: wavelane::Error) -> PyErr {
    Name::None.error(error)
}

//! What can go wrong, in as many kinds as a caller can act on.

use std::io;

/// Why a file could not be opened or decoded.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// Reading the input or writing the output failed.
    #[error(transparent)]
    Io(#[from] io::Error),
    /// The input is some other kind of file.
    #[error("not a JPEG 2000 file")]
    NotJpeg2000,
    /// The input ends too early.
    #[error("truncated: {0}")]
    Truncated(String),
    /// The input breaks the standard in a way that affects the picture.
    #[error("damaged: {0}")]
    Damaged(String),
    /// The input needs a feature that wavelane lacks.
    #[error("unsupported: {0}")]
    Unsupported(String),
    /// The work needs more memory than the limit allows, or than the system gives.
    #[error("limit exceeded: {0}")]
    Limit(String),
    /// The options or buffers do not fit the image.
    #[error("{0}")]
    Request(String),
    /// There is no GPU that can be used, or it failed.
    #[error("GPU: {0}")]
    Device(String),
    /// The progress callback asked to stop.
    #[error("cancelled")]
    Cancelled,
}

/// The result of anything that reads a file.
pub type Result<T, E = Error> = std::result::Result<T, E>;

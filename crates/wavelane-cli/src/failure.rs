//! Why the command, or one file of a batch, failed.

use std::{fmt::Display, io, path::Path};

pub type Result<T, E = Failure> = std::result::Result<T, E>;

#[derive(Debug)]
pub enum Failure {
    /// The arguments are wrong, whatever the files hold.
    WrongCall(String),
    /// An input or output failed. The text names it and the cause.
    File(String),
    /// Whatever reads standard output has stopped. Its user knows, so nothing is printed.
    ClosedPipe,
}

impl Failure {
    pub fn wrong_call(cause: impl Display) -> Self {
        Self::WrongCall(cause.to_string())
    }

    pub fn of(file: impl Display, cause: impl Display) -> Self {
        Self::File(format!("{file}: {cause}"))
    }

    /// A failure to write `path`, where `-` is standard output.
    pub fn on_output(path: &Path, error: io::Error) -> Self {
        if is_dash(path) {
            Self::on_stdout(error)
        } else {
            Self::of(path.display(), error)
        }
    }

    pub fn on_stdout(error: io::Error) -> Self {
        match error.kind() {
            io::ErrorKind::BrokenPipe => Self::ClosedPipe,
            _ => Self::of("standard output", error),
        }
    }
}

/// Whether `path` stands for standard input or output.
pub fn is_dash(path: &Path) -> bool {
    path.as_os_str() == "-"
}

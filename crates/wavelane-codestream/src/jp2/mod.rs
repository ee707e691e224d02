//! The JP2 family of containers (T.800 Annex I, T.814 Annex D).

mod metadata;

pub use metadata::{Metadata, Resolution, UuidBox};

/// The kind of file around a codestream.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Container {
    /// None: a bare codestream.
    Codestream,
    /// JP2, from Part 1.
    Jp2,
    /// JPX, from Part 2.
    Jpx,
    /// JPH, from Part 15.
    Jph,
}

//! Exact float math, with the same bits on every processor.

mod isa;

pub use isa::{Isa, UnknownIsa};

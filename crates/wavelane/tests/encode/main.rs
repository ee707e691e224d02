//! The encoder, held against the decoder.

mod inputs;
mod lossless;
mod rate;
mod support;
mod writer;

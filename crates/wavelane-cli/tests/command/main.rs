//! Runs the built command on generated files, and reads what it writes with other libraries.

mod batches;
mod calls;
mod convert;
mod encode;
mod file_types;
mod files;
mod metadata;
mod pixels;
mod presets;
mod safety;
mod support;
mod tiff_input;
mod transcode;
mod urls;

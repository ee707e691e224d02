//! Runs the built command on generated files, and reads what it writes with other libraries.

mod batches;
mod calls;
mod convert;
mod file_types;
mod files;
mod metadata;
mod pixels;
mod support;

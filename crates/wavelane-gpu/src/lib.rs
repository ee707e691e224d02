//! JPEG 2000 decoding on a GPU, to the same bytes as on the CPU.
//!
//! An [`Engine`] cuts its jobs into parts, which are windows of rows that fit in memory, and sends
//! them to the device in waves that share their launches. Several waves are under way at once.
//!
//! 1. `part` parses packets, and lists a window's blocks and wavelet levels as `records`.
//! 2. `routes` sorts the blocks of many parts, and `wave` writes them for one upload.
//! 3. `device` runs the `kernels`, from embedded PTX or through CubeCL's runtime.
//! 4. `deliver` hands over the rows, after any pixel steps that the device did not take.

mod coded;
mod deliver;
mod device;
mod engine;
#[cfg(feature = "kernels")]
pub mod kernels;
mod levels;
mod math;
mod part;
mod records;
mod routes;
mod tables;
mod wave;

pub use self::{
    device::{Backend, DeviceBuffer, Gpu, Stream},
    engine::{Engine, EngineOptions, Placed, Teams},
    math::{DeviceMath, DeviceOperand, Function},
};

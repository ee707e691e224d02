//! JPEG 2000 decoding, pixel conversion and exact math on a GPU, to the same bytes as on the CPU.
//!
//! An [`Engine`] cuts its jobs into parts, which are windows of rows that fit in memory, and sends
//! them to the device in waves that share their launches. A `pipeline` has several under way at once.
//!
//! 1. `part` parses packets, and lists a window's blocks and wavelet levels as `records`.
//! 2. `routes` sorts the blocks of many parts, and `wave` writes them for one upload.
//! 3. `device` runs the `kernels`, from embedded PTX or through CubeCL's runtime.
//! 4. Any pixel steps follow, in kernels that `pixels` writes for them by way of `trace`.
//! 5. `deliver` hands over the rows, unless they stay on the device.

mod coded;
mod convert;
mod deliver;
mod device;
mod engine;
#[cfg(feature = "kernels")]
pub mod kernels;
mod levels;
mod math;
mod part;
mod pipeline;
mod pixels;
mod records;
mod result;
mod routes;
mod staging;
mod tables;
mod trace;
mod wave;
mod work;

pub use self::{
    convert::{DeviceBytes, DeviceConverter},
    device::{Backend, DeviceBuffer, Gpu, Stream},
    engine::{Engine, EngineOptions, Placed, Teams},
    math::{DeviceMath, DeviceOperand, Function},
    result::GpuOrder,
};

//! A fast, memory-safe JPEG 2000 codec.
//!
//! Open an [`Image`], say what you want in [`DecodeOptions`], and hand both to a [`Decoder`]:
//!
//! ```no_run
//! use wavelane::{DecodeOptions, Decoder, Format, Image};
//!
//! let image = Image::open("scan.jp2")?;
//! let options = DecodeOptions {
//!     fit: Some((640, 480)),
//!     format: Some(Format::SRGB8),
//!     ..DecodeOptions::default()
//! };
//! let picture = Decoder::default().decode(&image, &options)?;
//! let plane = &picture.layout.planes[0];
//! let rgb: &[u8] = picture.planes[0].as_bytes();
//! println!("{} x {} in {} bytes", plane.width, plane.height, rgb.len());
//! # Ok::<(), wavelane::Error>(())
//! ```

#![forbid(unsafe_code)]

mod buffers;
mod channels;
mod decoder;
mod devices;
mod encode;
mod formats;
#[cfg(feature = "image")]
mod hooks;
#[cfg(feature = "http")]
mod http;
mod image;
mod info;
mod layout;
mod options;
mod picture;
mod plan;
mod presets;
mod resident;
mod stage;
mod threads;
mod transcode;
mod wrapper;

pub use crate::image::Image;
pub use decoder::{Buffer, Decoder, DecoderOptions, Rows, Threads};
pub use devices::Device;
pub use encode::{
    EncodeOptions, EncodeReport, Encoder, EncoderOptions, Input, Pixels, Rate, RowSource,
};
#[cfg(feature = "image")]
pub use hooks::{ImageDecoder, register_image_hooks};
#[cfg(feature = "http")]
pub use http::{Http, public_url};
pub use info::{BlockCoder, Coding, ComponentInfo, Info};
pub use layout::{Layout, Plane};
pub use options::{DecodeOptions, Progress, Region};
pub use picture::{Picture, Report, Samples};
pub use presets::Preset;
pub use resident::{DevicePicture, GpuDecoder};
pub use transcode::{TranscodeOptions, TranscodeReport, Transcoder, TranscoderOptions};
pub use wavelane_codestream::{
    BlockStyle, Error, Progression, Result, Source,
    jp2::{Container, Metadata, Resolution, UuidBox},
    write::{TileParts, Volume as ProgressionChange},
};
pub use wavelane_gpu::{
    Backend, DeviceBuffer, DeviceBytes, DeviceConverter, EngineOptions as GpuOptions, Gpu, Stream,
    Teams,
};
pub use wavelane_math::{Isa, UnknownIsa};
/// Pixel formats, and conversion without the codec.
pub use wavelane_pixel as pixel;
pub use wavelane_pixel::{
    Alpha, ColorSpace, Depth, Format, LabEncoding, Options as ConvertOptions, SampleType,
    UnknownName, Video, Window,
};

/// Compiles the manual's examples.
#[cfg(doctest)]
#[doc = include_str!("../../../docs/rust.md")]
struct Manual;

#[cfg(doctest)]
#[doc = include_str!("../../../docs/pixel-formats.md")]
struct PixelManual;

#[cfg(doctest)]
#[doc = include_str!("../../../docs/gpu.md")]
struct GpuManual;

#[cfg(doctest)]
#[doc = include_str!("../../../docs/transcoding.md")]
struct TranscodingManual;

#[cfg(all(doctest, feature = "http"))]
#[doc = include_str!("../../../docs/remote.md")]
struct RemoteManual;

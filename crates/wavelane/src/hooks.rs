//! Lets the `image` crate open JPEG 2000 files.

use std::{io::Read, sync::Arc};

use ::image::{
    ColorType, ImageError, ImageResult, LimitSupport, Limits,
    error::{DecodingError, ImageFormatHint, LimitError, LimitErrorKind},
    hooks,
};

use crate::{Buffer, ColorSpace, DecodeOptions, Decoder, Error, Format, Image, Layout, SampleType};

/// Makes `image::open` and `image::load_from_memory` read JPEG 2000, by extension or by content.
///
/// A hook that is already registered for an extension stays.
pub fn register_image_hooks() {
    let signatures: [(_, Option<&[u8]>); _] = [
        ("jp2", Some(b"\0\0\0\x0cjP  \r\n\x87\n")),
        ("j2k", Some(b"\xff\x4f\xff\x51")),
        ("jpx", None),
        ("jpf", None),
        ("jph", None),
        ("j2c", None),
        ("jpc", None),
        ("jhc", None),
    ];
    for (extension, signature) in signatures {
        let hook: hooks::DecodingHook = Box::new(|mut reader| {
            // The reader cannot be shared between threads.
            let mut bytes = Vec::new();
            reader.read_to_end(&mut bytes)?;
            let decoder = Image::from_source(bytes).and_then(ImageDecoder::new);
            Ok(Box::new(decoder.map_err(image_error)?))
        });
        if hooks::register_decoding_hook(extension.into(), hook)
            && let Some(signature) = signature
        {
            hooks::register_format_detection_hook(extension.into(), signature, None);
        }
    }
}

/// A decoder for the `image` crate.
///
/// Unsigned grey and RGB of up to 16 bits, with or without straight alpha, are scaled to fill 8 or
/// 16 bits and keep their ICC profile. Everything else is converted to 8-bit sRGB.
#[derive(Debug)]
pub struct ImageDecoder<'a> {
    image: Image<'a>,
    options: DecodeOptions,
    layout: Layout,
    color_type: ColorType,
}

impl<'a> ImageDecoder<'a> {
    /// Chooses the colour type for an image.
    pub fn new(image: Image<'a>) -> Result<Self, Error> {
        let mut options = DecodeOptions::default();
        let mut layout = image.layout(&options)?;
        let color_type = match color_type(&layout) {
            Some(color_type) => color_type,
            None => {
                let (format, color_type) = match layout.alpha {
                    Some(_) => (Format::SRGBA8, ColorType::Rgba8),
                    None => (Format::SRGB8, ColorType::Rgb8),
                };
                options.format = Some(format);
                layout = image.layout(&options)?;
                color_type
            }
        };
        Ok(Self {
            image,
            options,
            layout,
            color_type,
        })
    }
}

/// The type that holds a layout as it is.
fn color_type(layout: &Layout) -> Option<ColorType> {
    use {ColorSpace::*, SampleType::*};
    let plane = &layout.planes[0];
    let premultiplied = layout.alpha.map(|alpha| alpha.premultiplied);
    match (layout.color, plane.channels(), premultiplied, plane.sample) {
        (Gray, 1, None, U8) => Some(ColorType::L8),
        (Gray, 1, None, U16) => Some(ColorType::L16),
        (Gray, 2, Some(false), U8) => Some(ColorType::La8),
        (Gray, 2, Some(false), U16) => Some(ColorType::La16),
        (Rgb, 3, None, U8) => Some(ColorType::Rgb8),
        (Rgb, 3, None, U16) => Some(ColorType::Rgb16),
        (Rgb, 4, Some(false), U8) => Some(ColorType::Rgba8),
        (Rgb, 4, Some(false), U16) => Some(ColorType::Rgba16),
        _ => None,
    }
}

impl ::image::ImageDecoder for ImageDecoder<'_> {
    fn dimensions(&self) -> (u32, u32) {
        (self.layout.planes[0].width, self.layout.planes[0].height)
    }

    fn color_type(&self) -> ColorType {
        self.color_type
    }

    fn icc_profile(&mut self) -> ImageResult<Option<Vec<u8>>> {
        Ok(owned(&self.layout.metadata.icc))
    }

    fn exif_metadata(&mut self) -> ImageResult<Option<Vec<u8>>> {
        Ok(owned(&self.layout.metadata.exif))
    }

    fn xmp_metadata(&mut self) -> ImageResult<Option<Vec<u8>>> {
        Ok(owned(&self.layout.metadata.xmp))
    }

    fn set_limits(&mut self, limits: Limits) -> ImageResult<()> {
        limits.check_support(&LimitSupport::default())?;
        let (width, height) = self.dimensions();
        self.options.memory_limit = limits.max_alloc.unwrap_or(u64::MAX);
        limits.check_dimensions(width, height)
    }

    fn read_image(self, bytes: &mut [u8]) -> ImageResult<()> {
        let plane = &self.layout.planes[0];
        let mut buffers = [Buffer {
            bytes,
            stride: plane.row_bytes() as usize,
        }];
        Decoder::default()
            .decode_into(&self.image, &self.options, &mut buffers)
            .map_err(image_error)?;

        // The `image` crate has no notion of a depth that is less than the type's.
        let size = plane.sample.bytes();
        let full = u32::MAX >> (32 - 8 * size);
        for (channel, depth) in plane.depths.iter().enumerate() {
            let top = depth.max() as u32;
            if top == full {
                continue;
            }
            let scaled =
                Vec::from_iter((0..=top).map(|value| ((value * full + top / 2) / top) as u16));
            for pixel in bytes.chunks_exact_mut(plane.channels() * size) {
                match &mut pixel[channel * size..][..size] {
                    [byte] => *byte = scaled[usize::from(*byte)] as u8,
                    pair => {
                        let value = scaled[usize::from(u16::from_ne_bytes([pair[0], pair[1]]))];
                        pair.copy_from_slice(&value.to_ne_bytes());
                    }
                }
            }
        }
        Ok(())
    }

    fn read_image_boxed(self: Box<Self>, bytes: &mut [u8]) -> ImageResult<()> {
        (*self).read_image(bytes)
    }
}

fn owned(bytes: &Option<Arc<[u8]>>) -> Option<Vec<u8>> {
    bytes.as_deref().map(Vec::from)
}

fn image_error(error: Error) -> ImageError {
    match error {
        Error::Io(error) => ImageError::IoError(error),
        Error::Limit(_) => {
            ImageError::Limits(LimitError::from_kind(LimitErrorKind::InsufficientMemory))
        }
        _ => ImageError::Decoding(DecodingError::new(
            ImageFormatHint::Name("JPEG 2000".into()),
            error,
        )),
    }
}

//! What to decode.

use std::{fmt, ops::ControlFlow, sync::Arc};

use crate::{ColorSpace, ConvertOptions, Format, Window};

/// What to decode, and into which form.
///
/// The default is the whole image in one interleaved plane, with stored values at their stored
/// depth and sign. The palette and channel order are applied, subsampled channels are enlarged,
/// and Y'CbCr becomes RGB.
#[derive(Clone, Debug)]
pub struct DecodeOptions {
    /// The part to decode. It must lie inside the image. Under reduction both its edges round up.
    pub region: Option<Region>,
    /// How many times to halve the size, at most [`Coding::levels`](crate::Coding::levels).
    pub reduce: u8,
    /// In place of `reduce`: the smallest level whose result covers this width and height.
    pub fit: Option<(u32, u32)>,
    /// How many quality layers to use, if not all.
    pub layers: Option<u16>,
    /// The codestream components to return, in this order, with no palette or channel order
    /// applied. Unless they are just the image's own channels, their colour space is unknown or
    /// what `assume_color` says.
    pub components: Option<Vec<u16>>,
    /// One plane for each component, at its own size and depth, with no palette, channel order or
    /// colour conversion. The component transform (RCT or ICT) is still undone.
    pub components_as_coded: bool,
    /// The pixel format to convert to. Only this applies an ICC profile.
    pub format: Option<Format>,
    /// With `format`: the stored values to show, in place of their full range.
    pub window: Option<Window>,
    /// With `format`: what else the conversion needs. Y'CbCr that is decoded to a video format keeps
    /// the file's matrix and range, and needs no `video`; [`Layout::video`](crate::Layout::video)
    /// tells them.
    pub convert: ConvertOptions,
    /// The colour space of the decoded components, in place of whatever the file says.
    pub assume_color: Option<ColorSpace>,
    /// Reads the bits of unsigned components as two's complement, as some DICOM files need.
    pub assume_signed: bool,
    /// Gives the best picture that cut or damaged data allows, and lists the loss in
    /// [`Report::missing`](crate::Report::missing), in place of an error.
    pub partial: bool,
    /// The most bytes that the decode may need, counting a new picture. The default is 4 GiB.
    pub memory_limit: u64,
    /// Told how far the work has come; it can cancel.
    pub progress: Option<Progress>,
}

impl Default for DecodeOptions {
    fn default() -> Self {
        Self {
            region: None,
            reduce: 0,
            fit: None,
            layers: None,
            components: None,
            components_as_coded: false,
            format: None,
            window: None,
            convert: ConvertOptions::default(),
            assume_color: None,
            assume_signed: false,
            partial: false,
            memory_limit: 4 << 30,
            progress: None,
        }
    }
}

/// A rectangle in full-resolution pixels, from the image's top left corner.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs)]
pub struct Region {
    pub x: u32,
    pub y: u32,
    pub width: u32,
    pub height: u32,
}

/// A callback that follows a decode and can cancel it.
#[derive(Clone)]
pub struct Progress(pub(crate) Arc<dyn Fn(f64) -> ControlFlow<()> + Send + Sync>);

impl Progress {
    /// `callback` gets the fraction done, from 0 to 1, on any of the decoder's threads.
    /// [`ControlFlow::Break`] ends the decode with [`Error::Cancelled`](crate::Error::Cancelled).
    pub fn new(callback: impl Fn(f64) -> ControlFlow<()> + Send + Sync + 'static) -> Self {
        Self(Arc::new(callback))
    }
}

impl fmt::Debug for Progress {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.debug_tuple("Progress").finish_non_exhaustive()
    }
}

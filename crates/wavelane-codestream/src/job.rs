//! What an engine is asked to do.

use std::{io, ops::ControlFlow};

use wavelane_pixel::Renderer;

use crate::{Codestream, Rect, Request};

/// One image to decode.
pub struct Job<'a> {
    /// What to decode, and into which pixels.
    pub order: Order<'a>,
    /// Where the pixels go.
    pub destination: Destination<'a>,
}

/// What to decode, and into which pixels.
pub struct Order<'a> {
    /// The image.
    pub codestream: &'a Codestream<'a>,
    /// Its area must lie within the reduced image.
    pub request: Request,
    /// The planes of the result.
    pub planes: &'a [Plane],
    /// Gets the fraction done from time to time, and can cancel.
    pub progress: Option<&'a (dyn Fn(f64) -> ControlFlow<()> + Sync)>,
}

impl Order<'_> {
    /// The components that its planes read, in rising order.
    pub fn components(&self) -> Vec<u16> {
        let inputs = self.planes.iter().flat_map(|plane| plane.renderer.inputs());
        let mut components: Vec<u16> = inputs.copied().collect();
        components.sort_unstable();
        components.dedup();
        components
    }
}

/// One plane of the result.
pub struct Plane {
    /// The distance between its pixels on the reference grid, across and down. It must divide that
    /// of each input component, whose samples are repeated as needed.
    pub step: (u8, u8),
    /// Makes its pixels from the components' samples.
    pub renderer: Renderer,
}

impl Plane {
    /// Its pixels in an area of the reduced reference grid.
    pub fn pixels(&self, area: Rect) -> Rect {
        area.subsample(self.step.0, self.step.1)
    }

    /// The size of a row of those.
    pub fn row_bytes(&self, area: Rect) -> usize {
        self.pixels(area).width() as usize * self.renderer.pixel_bytes()
    }
}

/// Takes a plane's index, the index of a row, and one or more whole rows from that one on.
pub type Sink<'a> = &'a mut (dyn FnMut(usize, u32, &[u8]) -> io::Result<()> + Send);

/// Where pixels go.
pub enum Destination<'a> {
    /// For each plane, memory for all its rows and the distance between them in bytes. The last row
    /// needs no padding. The caller must have checked the sizes.
    Buffers(Vec<(&'a mut [u8], usize)>),
    /// A function that gets each plane's rows from top to bottom.
    Sink(Sink<'a>),
}

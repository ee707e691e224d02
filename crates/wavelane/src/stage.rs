//! The last stage for formats whose planes depend on one another, or on several pixels.
//!
//! An engine makes each plane row by row from its own components. Where that is not enough, it
//! makes strips of interleaved pixels, and a converter turns each into the planes.

use std::io;

use wavelane_codestream::job::Destination;
use wavelane_pixel::{Converter, Format, Plane};

/// What remains to be done to an engine's strips.
pub(crate) struct Stage {
    pub converter: Converter,
    pub from: Format,
    pub to: Format,
    pub width: u32,
    pub height: u32,
}

impl Stage {
    /// A sink for the strips, which passes the planes on to `destination`.
    pub fn sink<'a>(
        &'a self,
        mut destination: Destination<'a>,
        parallel: bool,
    ) -> impl FnMut(usize, u32, &[u8]) -> io::Result<()> + Send + 'a {
        let row_bytes = self.from.bytes(self.width, 1) as usize;
        // The first row of a pair whose second is in the next strip.
        let (mut held, mut planes) = (Vec::new(), Vec::new());
        move |_, mut y, mut rows| {
            let mut convert =
                |y, rows: &[u8]| self.convert(y, rows, &mut destination, &mut planes, parallel);
            if !held.is_empty() {
                held.extend_from_slice(&rows[..row_bytes]);
                convert(y - 1, &held)?;
                held.clear();
                (y, rows) = (y + 1, &rows[row_bytes..]);
            }
            let count = (rows.len() / row_bytes) as u32;
            if count % 2 == 1 && y + count < self.height {
                let last;
                (rows, last) = rows.split_at(rows.len() - row_bytes);
                held.try_reserve(2 * row_bytes)?;
                held.extend_from_slice(last);
            }
            if rows.is_empty() {
                Ok(())
            } else {
                convert(y, rows)
            }
        }
    }

    /// Converts rows from the even row `y` on.
    fn convert(
        &self,
        y: u32,
        rows: &[u8],
        destination: &mut Destination,
        memory: &mut Vec<u8>,
        parallel: bool,
    ) -> io::Result<()> {
        let height = (rows.len() as u64 / self.from.bytes(self.width, 1)) as u32;
        let from = self
            .from
            .planes(rows, self.width, height)
            .map_err(io::Error::other)?;
        let run = |to: &mut [Plane<&mut [u8]>]| match parallel {
            true => self.converter.run_parallel(&from, to),
            false => self.converter.run(&from, to),
        };
        let shapes = self.to.shapes();
        let first_row = |plane: usize| y / u32::from(shapes[plane].step.1);
        match destination {
            Destination::Buffers(buffers) => {
                let planes = buffers
                    .iter_mut()
                    .enumerate()
                    .map(|(index, (bytes, stride))| {
                        let (width, height) = shapes[index].size(self.width, height);
                        let bytes = &mut bytes[first_row(index) as usize * *stride..];
                        Plane {
                            bytes,
                            width,
                            height,
                            stride: *stride,
                        }
                    });
                run(&mut Vec::from_iter(planes)).map_err(io::Error::other)
            }
            Destination::Sink(sink) => {
                let length = self.to.bytes(self.width, height) as usize;
                memory.try_reserve(length.saturating_sub(memory.len()))?;
                memory.resize(length, 0);
                let mut planes = self
                    .to
                    .planes_mut(memory, self.width, height)
                    .map_err(io::Error::other)?;
                run(&mut planes).map_err(io::Error::other)?;
                let mut planes = planes.iter().enumerate();
                planes.try_for_each(|(index, plane)| sink(index, first_row(index), plane.bytes))
            }
        }
    }
}

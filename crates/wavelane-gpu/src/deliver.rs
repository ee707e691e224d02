//! Hands a part's downloaded samples to its job's destination.

use bytemuck::{cast_slice, cast_slice_mut};
use rayon::prelude::*;
use wavelane_codestream::{
    Component, Rect, Result, grow,
    job::{Destination, Order, Plane},
};
use wavelane_math::Isa;
use wavelane_pixel::Scratch;

use crate::part::{Output, Part};

/// The bytes of rendered pixels that a sink gets at once.
const STRIP_BYTES: usize = 16 << 20;
/// The least bytes worth giving to another thread.
const TASK_BYTES: usize = 128 << 10;

/// `samples` is the part's share of `out`.
pub fn deliver(
    isa: Isa,
    order: &Order,
    part: &Part,
    samples: &[u8],
    destination: &mut Destination,
) -> Result<()> {
    let mut strip = Vec::new();
    for (index, plane) in order.planes.iter().enumerate() {
        let (pixels, row_bytes) = (plane.pixels(part.area), plane.row_bytes(part.area));
        if pixels.is_empty() {
            continue;
        }
        let first_row = pixels.y0 - plane.pixels(order.request.area).y0;
        let ready = part.direct.then(|| {
            &samples[part.outputs[index].start as usize..][..row_bytes * pixels.height() as usize]
        });
        let fill = |skipped: u32, out: &mut [u8], stride: usize| {
            let rows = out
                .par_chunks_mut(stride)
                .take((pixels.height() - skipped) as usize)
                .enumerate();
            rows.with_min_len(TASK_BYTES.div_ceil(row_bytes))
                .for_each_init(Memory::default, |memory, (row, out)| {
                    let (row, out) = (skipped as usize + row, &mut out[..row_bytes]);
                    match ready {
                        Some(ready) => out.copy_from_slice(&ready[row * row_bytes..][..row_bytes]),
                        None => memory.render(
                            isa,
                            order,
                            plane,
                            part,
                            samples,
                            pixels.y0 + row as u32,
                            out,
                        ),
                    }
                });
        };
        match (&mut *destination, ready) {
            (Destination::Buffers(buffers), _) => {
                let (bytes, stride) = &mut buffers[index];
                fill(0, &mut bytes[first_row as usize * *stride..], *stride);
            }
            (Destination::Sink(sink), Some(ready)) => sink(index, first_row, ready)?,
            (Destination::Sink(sink), None) => {
                let step =
                    (STRIP_BYTES.min((order.request.memory_limit / 8) as usize) / row_bytes).max(1);
                for skipped in (0..pixels.height()).step_by(step) {
                    let bytes = step.min((pixels.height() - skipped) as usize) * row_bytes;
                    grow(&mut strip, bytes)?;
                    fill(skipped, &mut strip[..bytes], row_bytes);
                    sink(index, first_row + skipped, &strip[..bytes])?;
                }
            }
        }
    }
    Ok(())
}

/// One thread's working memory.
#[derive(Default)]
struct Memory {
    scratch: Scratch,
    enlarged: Vec<Vec<u32>>,
}

impl Memory {
    /// Makes row `y` of a plane from the components' samples.
    #[allow(clippy::too_many_arguments)]
    fn render(
        &mut self,
        isa: Isa,
        order: &Order,
        plane: &Plane,
        part: &Part,
        samples: &[u8],
        y: u32,
        out: &mut [u8],
    ) {
        let (pixels, inputs) = (plane.pixels(part.area), plane.renderer.inputs());
        self.enlarged.resize_with(inputs.len(), Vec::new);
        let lines = inputs
            .iter()
            .zip(&mut self.enlarged)
            .map(|(&component, enlarged)| {
                let output = &part.outputs[part
                    .outputs
                    .partition_point(|it| it.components[0] < component)];
                let format = order.codestream.header().components[usize::from(component)];
                line(
                    output,
                    samples,
                    format,
                    plane.step,
                    Rect::new(pixels.columns(), y..y + 1),
                    enlarged,
                )
            });
        plane
            .renderer
            .row(isa, &mut self.scratch, &lines.collect::<Vec<_>>(), out);
    }
}

/// A component's sample for each of a row of pixels. Pixels before its first sample take that one.
fn line<'a>(
    output: &Output,
    samples: &'a [u8],
    format: Component,
    step: (u8, u8),
    pixels: Rect,
    enlarged: &'a mut Vec<u32>,
) -> &'a [u8] {
    let (window, bytes) = (output.samples, format.sample_bytes());
    let (across, down) = (u32::from(format.dx / step.0), u32::from(format.dy / step.1));
    let place = |x: u32| {
        output.start as usize
            + bytes
                * window.index_of(
                    (x / across).max(window.x0),
                    (pixels.y0 / down).max(window.y0),
                )
    };
    if across == 1 && !window.is_empty() {
        return &samples[place(pixels.x0)..];
    }
    // Subsampling can leave a tiny image's component without samples: it is mid-grey.
    let middle = (u32::from(!format.signed) << (format.depth - 1)).to_le_bytes();
    enlarged.resize(pixels.width() as usize + 16, 0);
    for (x, out) in pixels
        .columns()
        .zip(cast_slice_mut::<u32, u8>(enlarged).chunks_exact_mut(bytes))
    {
        out.copy_from_slice(
            &(if window.is_empty() {
                &middle
            } else {
                &samples[place(x)..]
            })[..bytes],
        );
    }
    cast_slice(enlarged)
}

//! The planes of a job's result, and the pixel steps that make a part's share of them.

use std::ops::Range;

use wavelane_codestream::{
    Rect,
    job::{Order, Plane},
};
use wavelane_pixel::{
    Converter,
    step::{Plan, Row, Step},
};

use crate::{
    part::Output,
    pixels::{Channel, Input, Place, Programs, Recipe, Task},
};

/// The buffers of a wave's pixel kernels, after `input`.
pub const SAMPLES: usize = 1;
pub const OUT: usize = 2;
/// A pixel with more channels is made a channel at a time, which keeps the kernels short.
const MOST_CHANNELS: usize = 5;

/// What to decode, and how it becomes pixels.
pub struct GpuOrder<'a> {
    /// Without a converter, its planes are the result.
    pub order: Order<'a>,
    /// Turns the order's one plane, whose channels are in their model's order, into the result.
    pub converter: Option<&'a Converter>,
}

/// Some rows of a plane of the result. They have no padding.
#[derive(Clone, Default)]
pub struct Rows {
    pub rows: Range<u32>,
    pub row_bytes: u64,
    sample_bytes: u64,
    /// Where the first is.
    pub start: u64,
}

impl Rows {
    pub fn bytes(&self) -> Range<u64> {
        let length = self.row_bytes.saturating_mul(self.rows.len() as u64);
        self.start..self.start.saturating_add(length).min(1 << 60)
    }
}

impl GpuOrder<'_> {
    /// The rows of each plane that a window of the request gives, as yet with no place.
    pub(crate) fn rows(&self, area: Rect) -> Vec<Rows> {
        let whole = self.order.request.area;
        let Some(converter) = self.converter else {
            let planes = self.order.planes.iter().map(|plane| {
                let (pixels, top) = (plane.pixels(area), plane.pixels(whole).y0);
                Rows {
                    rows: pixels.y0 - top..pixels.y1 - top,
                    row_bytes: u64::from(pixels.width()) * plane.renderer.pixel_bytes() as u64,
                    sample_bytes: plane.renderer.output().sample.bytes() as u64,
                    start: 0,
                }
            });
            return planes.collect();
        };
        let planes = converter.shapes()[1].iter().map(|shape| Rows {
            rows: shape.size(0, area.y0 - whole.y0).1..shape.size(0, area.y1 - whole.y0).1,
            row_bytes: shape.row_bytes(area.width()),
            sample_bytes: shape.sample_bytes as u64,
            start: 0,
        });
        planes.collect()
    }

    /// Gives each plane the next place from `end` on that suits its samples.
    pub(crate) fn place(&self, end: &mut u64) -> Vec<u64> {
        let places = self
            .rows(self.order.request.area)
            .into_iter()
            .map(|mut plane| {
                plane.start = end.next_multiple_of(plane.sample_bytes);
                *end = plane.bytes().end;
                plane.start
            });
        places.collect()
    }

    /// The components of each plane, if the last wavelet level can make the result by itself.
    pub(crate) fn direct_planes(&self) -> Option<Vec<Vec<u16>>> {
        let header = self.order.codestream.header();
        let planes = self.order.planes.iter().map(|plane| {
            let components = plane.renderer.interleaved_components()?;
            let fits = |&component: &u16| {
                let format = header.components[usize::from(component)];
                (format.dx, format.dy) == plane.step
                    && format.sample_bytes() == plane.renderer.output().sample.bytes()
            };
            (self.converter.is_none() && components.iter().all(fits)).then_some(components)
        });
        let planes: Vec<_> = planes.collect::<Option<_>>()?;
        (planes.iter().map(Vec::len).sum::<usize>() == self.order.components().len())
            .then_some(planes)
    }
}

/// The pixel kernels' work on a part.
#[derive(Default)]
pub struct Rendering {
    pub tasks: Vec<Task>,
    pub tables: Vec<u32>,
}

impl Rendering {
    /// From `components`, which are in rising order and cover `area`, to `planes`.
    pub fn new(
        job: &GpuOrder,
        area: Rect,
        components: &[Output],
        planes: &[Rows],
        programs: &Programs,
    ) -> Self {
        let mut rendering = Self::default();
        let place = |plane: &Rows, offset: u32| Place {
            buffer: OUT,
            origin: (plane.start as u32).wrapping_add(offset),
            stride: plane.row_bytes as u32,
            ..Place::default()
        };
        for (index, plane) in job.order.planes.iter().enumerate() {
            let pixels = plane.pixels(area);
            let mut add = |plan: &Plan, outputs, mut places: Vec<Place>| {
                let inputs = plan.inputs.iter().map(|&component| {
                    let samples =
                        &components[components.partition_point(|it| it.components[0] < component)];
                    input(&job.order, plane, pixels, samples, &mut places)
                });
                let recipe = Recipe {
                    first: Some(plan),
                    converter: job.converter,
                    inputs: inputs.collect(),
                    outputs,
                    places,
                    size: (pixels.width(), pixels.height()),
                };
                let table = 4 * rendering.tables.len() as u32;
                rendering.tasks.extend(recipe.tasks(programs, table));
                rendering.tables.extend(recipe.tables());
            };
            let plan = plane.renderer.plan();
            if let Some(converter) = job.converter {
                let outputs = Channel::of_shapes(converter.shapes()[1], 0)
                    .into_iter()
                    .map(|it| it.1);
                add(
                    plan,
                    outputs.collect(),
                    planes.iter().map(|plane| place(plane, 0)).collect(),
                );
                continue;
            }
            let bytes = planes[index].sample_bytes as u32;
            let mut add_channels = |first: usize, plan: &Plan| {
                let outputs = (0..plan.channels.len() as u32).map(|channel| Channel {
                    plane: 0,
                    offset: channel * bytes,
                    pitch: plane.renderer.pixel_bytes() as u32,
                    bytes,
                    step: (1, 1),
                });
                add(
                    plan,
                    outputs.collect(),
                    vec![place(&planes[index], first as u32 * bytes)],
                );
            };
            if plan.channels.len() <= MOST_CHANNELS {
                add_channels(0, plan);
            } else {
                split(plan, add_channels);
            }
        }
        rendering
    }
}

/// A component's samples as the input for some pixels of a plane. Adds its place to the others.
fn input(
    order: &Order,
    plane: &Plane,
    pixels: Rect,
    output: &Output,
    places: &mut Vec<Place>,
) -> Input {
    let format = order.codestream.header().components[usize::from(output.components[0])];
    let (window, bytes, stride) = (
        output.samples,
        output.pixel_bytes as u32,
        output.stride() as u32,
    );
    // Subsampling can leave a tiny image's component without samples: it is mid-grey.
    if window.is_empty() {
        return Input::Constant(u32::from(!format.signed) << (format.depth - 1));
    }
    let step = (
        u32::from(format.dx / plane.step.0),
        u32::from(format.dy / plane.step.1),
    );
    // Pixels before its first sample have a negative phase, and take that sample.
    let along = |pixel: u32, sample: u32, step: u32| {
        let first = (pixel / step).max(sample);
        (first - sample, pixel.wrapping_sub(first.wrapping_mul(step)))
    };
    let (x, y) = (
        along(pixels.x0, window.x0, step.0),
        along(pixels.y0, window.y0, step.1),
    );
    places.push(Place {
        buffer: SAMPLES,
        origin: output.start as u32 + x.0 * bytes + y.0 * stride,
        stride,
        phase: [x.1, y.1],
    });
    Input::Samples(Channel {
        plane: places.len() - 1,
        offset: 0,
        pitch: bytes,
        bytes,
        step,
    })
}

/// Cuts a plan that keeps stored values into one for the first three channels, which may be mixed,
/// and one for each other. `take` gets each with its first channel.
fn split(plan: &Plan, mut take: impl FnMut(usize, &Plan)) {
    let (colors, others) = plan.channels.split_at(3);
    // The other channels have at most a step each, and those come last and in order.
    let stepped = others
        .iter()
        .filter(|row| matches!(row, Row::Scratch(_)))
        .count();
    let (color_steps, other_steps) = plan.steps.split_at(plan.steps.len() - stepped);
    let mut piece = Plan {
        inputs: plan.inputs.iter().copied().take(3).collect(),
        steps: color_steps.to_vec(),
        channels: colors.to_vec(),
        ..Plan::default()
    };
    take(0, &piece);
    let mut other_steps = other_steps.iter().cloned();
    for (channel, &row) in (3..).zip(others) {
        let (input, row, step) = match row {
            Row::Input(input) => (input, Row::Input(0), None),
            Row::Scratch(_) => {
                let mut step = other_steps.next().expect("counted");
                let (Step::Extend { input, to, .. } | Step::LookUp { input, to, .. }) = &mut step
                else {
                    unreachable!("only colours are converted")
                };
                *to = 0;
                (std::mem::take(input), Row::Scratch(0), Some(step))
            }
        };
        (piece.inputs, piece.channels) = (vec![plan.inputs[input]], vec![row]);
        piece.steps = Vec::from_iter(step);
        take(channel, &piece);
    }
}

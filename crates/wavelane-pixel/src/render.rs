//! Runs a plan on rows.

use std::array;

use wavelane_math::Isa;

use crate::{
    Channel, ColorSpace, Depth, Output, PlanError, Stored, Target,
    kernels::{self, Lanes},
    plan::{self, Plan},
    step::{CHUNK, ColorStep, PADDING, Row, Step, Table},
};

/// Turns rows of planar samples into rows of pixels. The bytes are the same at every [`Isa`].
#[derive(Debug)]
pub struct Renderer {
    plan: Plan,
    output: Output,
    /// The whole pixel for each value of the only input, where that is quicker than the plan.
    pixels: Option<Table>,
}

/// A thread's working memory, which any [`Renderer`] can use.
#[derive(Default)]
pub struct Scratch {
    rows: Vec<[u32; CHUNK + PADDING / 4]>,
    lanes: Option<Box<Lanes>>,
}

impl Renderer {
    /// Plans the conversion of `stored` to `target`.
    pub fn new(stored: &Stored, target: Target) -> Result<Self, PlanError> {
        let (plan, output) = plan::derive(stored, target)?;
        let mut renderer = Self {
            plan,
            output,
            pixels: None,
        };
        if stored.channels[0].depth.bytes() == 1 {
            renderer.pixels = renderer.tabulate();
        }
        Ok(renderer)
    }

    /// Copies the samples of one component, which have 1, 2 or 4 bytes.
    pub fn copy(component: u16, sample_bytes: usize) -> Self {
        assert!(
            matches!(sample_bytes, 1 | 2 | 4),
            "samples of {sample_bytes} bytes"
        );
        let depth = Depth {
            bits: 8 * sample_bytes as u8,
            signed: false,
        };
        let channels = [Channel::direct(component, depth)];
        Self::new(
            &Stored::new(&channels, ColorSpace::Unknown),
            Target::default(),
        )
        .expect("a single channel needs no conversion")
    }

    /// The components that it reads, each once, in the order that [`Renderer::row`] takes them.
    pub fn inputs(&self) -> &[u16] {
        &self.plan.inputs
    }

    /// The component of each channel, if all that it does is interleave their samples.
    pub fn interleaved_components(&self) -> Option<Vec<u16>> {
        let component = |row: &Row| match *row {
            Row::Input(index) => Some(self.plan.inputs[index]),
            _ => None,
        };
        self.plan.channels.iter().map(component).collect()
    }

    /// The pixels that it writes.
    pub fn output(&self) -> &Output {
        &self.output
    }

    /// The size of one of those pixels.
    pub fn pixel_bytes(&self) -> usize {
        self.output.depths.len() * self.output.sample.bytes()
    }

    /// Fills `out`, which holds whole pixels at any alignment.
    ///
    /// Each input is a row of native-endian samples of [`Depth::bytes`], aligned for that type.
    /// It has a sample for each pixel of `out`, and then at least 64 more bytes of any value.
    pub fn row(&self, isa: Isa, scratch: &mut Scratch, inputs: &[&[u8]], out: &mut [u8]) {
        if let Some(pixels) = &self.pixels {
            return kernels::look_up(isa, pixels, inputs[0], out);
        }
        let Plan {
            steps,
            channels,
            scratch_rows,
            ..
        } = &self.plan;
        if scratch.rows.len() < *scratch_rows {
            scratch.rows.resize(*scratch_rows, [0; _]);
        }
        let (bytes, pixel_bytes) = (self.output.sample.bytes(), self.pixel_bytes());
        let is_direct = steps.is_empty() && !matches!(channels.last(), Some(Row::Opaque));
        if is_direct {
            let rows = Rows {
                inputs,
                x: 0,
                scratch: &[],
            };
            return kernels::interleave(
                isa,
                channels.len(),
                bytes,
                |c| rows.get(channels[c], bytes),
                out,
            );
        }
        for (index, out) in out.chunks_mut(CHUNK * pixel_bytes).enumerate() {
            let (x, width) = (index * CHUNK, out.len() / pixel_bytes);
            for step in steps {
                scratch.run(isa, step, inputs, x, width);
            }
            let rows = Rows {
                inputs,
                x,
                scratch: &scratch.rows,
            };
            kernels::interleave(
                isa,
                channels.len(),
                bytes,
                |c| rows.get(channels[c], bytes),
                out,
            );
        }
    }

    /// Runs the plan on all 256 values of a lone input, if it would look samples up one by one.
    fn tabulate(&self) -> Option<Table> {
        let is_slow = |step: &Step| match step {
            Step::LookUp { table, .. } => !kernels::fits_shuffle(table),
            Step::Color(step) => matches!(step, ColorStep::Curve(..) | ColorStep::Grid(_)),
            _ => false,
        };
        let pixel_bytes = self.pixel_bytes();
        if self.inputs().len() > 1 || pixel_bytes > 4 || !self.plan.steps.iter().any(is_slow) {
            return None;
        }
        let codes: [u8; 256 + PADDING] = array::from_fn(|code| code as u8);
        let mut pixels = vec![0; 256 * pixel_bytes];
        self.row(Isa::best(), &mut Scratch::default(), &[&codes], &mut pixels);
        Some(Table::new(1, pixel_bytes, &pixels))
    }
}

impl Scratch {
    /// Runs one step on the `width` pixels that start at `x`.
    fn run(&mut self, isa: Isa, step: &Step, inputs: &[&[u8]], x: usize, width: usize) {
        let lanes = self.lanes.get_or_insert_default();
        match *step {
            Step::Extend {
                input,
                depth,
                to,
                bytes,
            } => {
                let out = &mut bytemuck::cast_slice_mut(&mut self.rows[to])[..width * bytes];
                kernels::extend(depth, &inputs[input][x * depth.bytes()..], bytes, out);
            }
            Step::LookUp {
                input,
                ref table,
                to,
            } => {
                let out = bytemuck::cast_slice_mut(&mut self.rows[to]);
                let indices = &inputs[input][x * table.index_bytes..];
                kernels::look_up(isa, table, indices, &mut out[..width * table.entry_bytes]);
            }
            Step::Load {
                from,
                depth,
                bias,
                scale,
                lane,
            } => {
                let samples = Rows {
                    inputs,
                    x,
                    scratch: &self.rows,
                }
                .get(from, depth.bytes());
                kernels::load(
                    isa,
                    samples,
                    depth,
                    (bias, scale),
                    &mut lanes.0[lane],
                    width,
                );
            }
            Step::Color(ref step) => kernels::color(isa, step, lanes, width),
            Step::Store {
                lane,
                bits,
                to,
                bytes,
            } => {
                let out = bytemuck::cast_slice_mut(&mut self.rows[to]);
                kernels::store(isa, &lanes.0[lane], (bits, bytes), out, width);
            }
        }
    }
}

/// The rows of the chunk that starts at pixel `x`.
struct Rows<'a> {
    inputs: &'a [&'a [u8]],
    x: usize,
    scratch: &'a [[u32; CHUNK + PADDING / 4]],
}

impl<'a> Rows<'a> {
    fn get(&self, row: Row, sample_bytes: usize) -> &'a [u8] {
        match row {
            Row::Input(index) => &self.inputs[index][self.x * sample_bytes..],
            Row::Scratch(index) => bytemuck::cast_slice(&self.scratch[index]),
            Row::Opaque => &[255; CHUNK + PADDING],
        }
    }
}

//! The steps of `wavelane-pixel` as kernels, each of which takes a picture through all in one pass.
//!
//! A thread takes a few pixels of a row, or of the two that share their chroma. A *wide* kernel
//! moves them in vectors. A *narrow* one goes sample by sample, and takes what is not aligned for
//! that and the pixels left over at the right.

mod kernel;
mod steps;

use std::{
    collections::HashMap,
    fmt::Write,
    sync::{Arc, Mutex},
};

use wavelane_pixel::{
    Converter, PlaneShape,
    step::{ColorStep, Plan, Step},
};

use crate::{
    records::LANES,
    trace::{Call, Code, TABLES, THREADS, access_bytes},
};

/// A caller whose constants keep changing does not fill the host's memory with programs.
const MOST_PROGRAMS: usize = 256;
/// CubeCL compiles a kernel again in each process, which a small picture does not repay.
const LEAST_WIDE_PIXELS: u32 = 4096;

/// Where a channel's samples are in the rows of a plane. Sizes are in bytes.
#[derive(Clone, Copy, Debug)]
pub struct Channel {
    pub plane: usize,
    pub offset: u32,
    pub pitch: u32,
    pub bytes: u32,
    /// The pixels that share a sample, across and down.
    pub step: (u32, u32),
}

impl Channel {
    /// The channels of a format's planes, which are numbered from `first` on, in the order of
    /// memory and each with its place in the model.
    pub fn of_shapes(shapes: &[PlaneShape], first: usize) -> Vec<(usize, Self)> {
        let planes = shapes.iter().zip(first..).flat_map(|(shape, plane)| {
            let (bytes, count) = (shape.sample_bytes as u32, shape.channels.len() as u32);
            let step = (shape.step.0.into(), shape.step.1.into());
            shape
                .channels
                .iter()
                .zip(0..)
                .map(move |(&channel, index)| {
                    let (offset, pitch, step) = match (shape.luma_first.map(u32::from), index) {
                        (None, _) => (index * bytes, count * bytes, step),
                        (Some(luma_first), 0) => (1 - luma_first, 2, (1, 1)),
                        (Some(luma_first), _) => (2 * (index - 1) + luma_first, 4, (2, 1)),
                    };
                    let place = Self {
                        plane,
                        offset,
                        pitch,
                        bytes,
                        step,
                    };
                    (channel, place)
                })
        });
        planes.collect()
    }

    /// The bytes of its plane that this many pixels have.
    fn span(&self, pixels: u32) -> u32 {
        pixels / self.step.0 * self.pitch
    }
}

/// One of the inputs of a plan.
#[derive(Clone, Copy, Debug)]
pub enum Input {
    Samples(Channel),
    Constant(u32),
}

/// Where a plane is.
#[derive(Clone, Copy, Default)]
pub struct Place {
    pub buffer: usize,
    pub origin: u32,
    pub stride: u32,
    /// What is added to a pixel's column and row, in two's complement, to find its sample.
    pub phase: [u32; 2],
}

/// All that is done to a picture.
pub struct Recipe<'a> {
    /// A renderer's steps, and a converter that takes their channels or else the inputs.
    pub first: Option<&'a Plan>,
    pub converter: Option<&'a Converter>,
    pub inputs: Vec<Input>,
    /// One for each channel of the last plan.
    pub outputs: Vec<Channel>,
    pub places: Vec<Place>,
    pub size: (u32, u32),
}

/// What a kernel may assume.
#[derive(Clone, Copy, Debug)]
struct Form {
    /// A thread's share of the picture.
    pixels: u32,
    rows: u32,
    is_wide: bool,
    /// Whether each sample is aligned for its size.
    is_aligned: bool,
    /// Whether the picture is taken as one long row.
    is_flat: bool,
    /// Whether any place has a phase.
    has_phases: bool,
}

/// Writes kernels for a device, and keeps them.
pub struct Programs {
    is_cuda: bool,
    /// Whether a launch takes many pictures, whose fields are then in [`TABLES`] and not arguments.
    are_batched: bool,
    known: Mutex<HashMap<String, Arc<Code>>>,
}

impl Programs {
    pub fn new(is_cuda: bool, are_batched: bool) -> Self {
        Self {
            is_cuda,
            are_batched,
            known: Mutex::default(),
        }
    }

    fn code(&self, recipe: &Recipe, key: &str, form: Form) -> Arc<Code> {
        let key = format!("{key}{form:?}");
        let known = || self.known.lock().expect("nothing panics under the lock");
        if let Some(code) = known().get(&key) {
            return code.clone();
        }
        let code = Arc::new(kernel::write(recipe, form, self));
        let mut known = known();
        if known.len() == MOST_PROGRAMS {
            known.clear();
        }
        known.entry(key).or_insert(code).clone()
    }
}

/// One kernel's work on one picture.
pub struct Task {
    pub code: Arc<Code>,
    pub groups: u32,
    head: [u32; kernel::HEAD],
    places: Vec<Place>,
}

impl Task {
    /// What its kernel reads of it. `bases` are added to the places in each buffer.
    pub fn fields(&self, bases: &[u32]) -> Vec<u32> {
        let mut fields = self.head.to_vec();
        fields[kernel::TABLE] += bases[TABLES];
        fields.extend(self.places.iter().flat_map(|place| {
            let origin = place.origin.wrapping_add(bases[place.buffer]);
            [origin, place.stride, place.phase[0], place.phase[1]]
        }));
        fields
    }

    /// The launch of tasks of one batched kernel, whose fields follow one another from `place` on.
    pub fn launch_together(tasks: &[&Self], place: u32) -> Call {
        let groups = tasks.iter().fold(0, |most, task| task.groups.max(most));
        let count = tasks.len() as u32;
        Call::new(&tasks[0].code, &[place, groups, count], groups * count)
    }
}

/// The entries that a step looks up, each padded to whole words.
fn table_of(step: &Step) -> Vec<u32> {
    match step {
        Step::Color(ColorStep::Curve(_, curve)) => bytemuck::cast_slice(&curve.0).to_vec(),
        Step::Color(ColorStep::Grid(grid)) => bytemuck::cast_slice(&grid.colors).to_vec(),
        Step::LookUp { table, .. } => {
            let word = |entry: &[u8]| entry.iter().rfold(0, |word, &it| word << 8 | u32::from(it));
            let entries = table.bytes.chunks(table.entry_bytes).take(table.len);
            entries.map(word).collect()
        }
        _ => Vec::new(),
    }
}

impl<'a> Recipe<'a> {
    fn plans(&self) -> impl Iterator<Item = &'a Plan> + use<'a> {
        self.first
            .into_iter()
            .chain(self.converter.map(Converter::plan))
    }

    fn steps(&self) -> impl Iterator<Item = &'a Step> + use<'a> {
        self.plans().flat_map(|plan| &plan.steps)
    }

    /// The tables of its steps, one after another.
    pub fn tables(&self) -> Vec<u32> {
        self.steps().flat_map(table_of).collect()
    }

    fn channels(&self) -> impl Iterator<Item = &Channel> + Clone {
        let inputs = self.inputs.iter().filter_map(|input| match input {
            Input::Samples(channel) => Some(channel),
            Input::Constant(_) => None,
        });
        inputs.chain(&self.outputs)
    }

    /// A text that is the same only for recipes whose kernels are.
    fn key(&self) -> String {
        let buffers = Vec::from_iter(self.places.iter().map(|place| place.buffer));
        let channels = Vec::from_iter(self.plans().map(|plan| &plan.channels));
        let converter = self
            .converter
            .map(|it| (&it.plan().inputs, it.fixed_point()));
        let mut key = format!(
            "{:?}",
            (&self.inputs, &self.outputs, buffers, channels, converter)
        );
        for step in self.steps() {
            match step {
                Step::LookUp { input, table, to } => write!(key, "{input} {to} {};", table.len),
                Step::Color(ColorStep::Curve(lane, _)) => write!(key, "{lane};"),
                Step::Color(ColorStep::Grid(grid)) => {
                    write!(key, "{} {};", grid.inputs, grid.points)
                }
                _ => write!(key, "{step:?}"),
            }
            .expect("a string takes any text");
        }
        key
    }

    /// Whether each row of each plane starts at a multiple of `size`.
    fn is_aligned(&self, is_flat: bool, size: impl Fn(&Channel) -> u32) -> bool {
        self.channels().all(|channel| {
            let Place { origin, stride, .. } = self.places[channel.plane];
            (origin | if is_flat { 0 } else { stride }).is_multiple_of(size(channel))
        })
    }

    /// The pixels for a thread of a wide kernel, if there can be one.
    fn wide_pixels(&self, narrow: Form, is_cuda: bool) -> Option<u32> {
        let fills_planes = self.outputs.iter().all(|channel| {
            let sharers = self.outputs.iter().filter(|it| it.plane == channel.plane);
            sharers.map(|it| 2 / it.step.0 * it.bytes).sum::<u32>() == channel.span(2)
        });
        let is_worth_compiling =
            is_cuda || self.size.0.saturating_mul(self.size.1) >= LEAST_WIDE_PIXELS;
        if !is_worth_compiling
            || narrow.has_phases
            || !fills_planes
            || self.channels().any(|it| it.step.0 > 2)
        {
            return None;
        }
        let largest_store = |pixels| self.outputs.iter().map(|it| it.span(pixels)).max();
        let loaded = |pixels| {
            let inputs = self
                .channels()
                .take(self.channels().count() - self.outputs.len());
            inputs.map(|it| pixels / it.step.0 * it.bytes).sum::<u32>()
        };
        let fitting = [2, 4, 8, 16].into_iter().filter(|&pixels| {
            self.channels().all(|it| it.span(pixels).is_multiple_of(4))
                && self.is_aligned(narrow.is_flat, |it| access_bytes(it.span(pixels)))
        });
        let fitting = Vec::from_iter(fitting);
        // CubeCL takes long over long kernels. The sizes are the best on an H100.
        let is_enough = |&&pixels: &&u32| {
            !is_cuda || loaded(pixels) * narrow.rows >= 24 || largest_store(pixels) >= Some(32)
        };
        fitting.iter().find(is_enough).or(fitting.last()).copied()
    }

    /// The work of converting the picture, if its tables are at `table` in [`TABLES`].
    pub fn tasks(&self, programs: &Programs, table: u32) -> Vec<Task> {
        let (mut width, mut height) = self.size;
        let is_flat = self.channels().all(|channel| {
            let stride = self.places[channel.plane].stride;
            channel.step == (1, 1) && width.checked_mul(channel.pitch) == Some(stride)
        });
        if is_flat {
            (width, height) = (width * height, 1);
        }
        let has_pairs = |along: fn(&Channel) -> u32| self.channels().any(|it| along(it) == 2);
        let narrow = Form {
            pixels: 1 + u32::from(has_pairs(|it| it.step.0)),
            rows: 1 + u32::from(has_pairs(|it| it.step.1)),
            is_wide: false,
            is_aligned: self.is_aligned(is_flat, |it| it.bytes),
            is_flat,
            has_phases: self.places.iter().any(|place| place.phase != [0; 2]),
        };
        let wide = self
            .wide_pixels(narrow, programs.is_cuda)
            .map(|pixels| Form {
                pixels,
                is_wide: true,
                ..narrow
            });
        let (middle, key) = (
            wide.map_or(0, |form| width - width % form.pixels),
            self.key(),
        );
        let pieces = wide
            .map(|form| (form, 0..middle))
            .into_iter()
            .chain([(narrow, middle..width)]);
        let tasks = pieces
            .filter(|(_, columns)| !columns.is_empty() && height > 0)
            .map(|(form, columns)| {
                let threads = (columns.len() as u32).div_ceil(form.pixels);
                let subgroups = threads.div_ceil(LANES);
                Task {
                    code: programs.code(self, &key, form),
                    groups: (subgroups * height.div_ceil(form.rows)).div_ceil(THREADS / LANES),
                    head: [table, columns.start, threads, subgroups, width, height],
                    places: self.places.clone(),
                }
            });
        tasks.collect()
    }
}

//! Runs steps on a chunk of a row.

use bytemuck::{cast_slice, cast_slice_mut};
use wavelane_math::Isa;

use crate::{
    kernels,
    step::{ColorStep, Plan, Resample, Row, Step},
};

/// The most pixels that go through the steps at once.
pub const CHUNK: usize = 512;
/// The bytes that a kernel may read past the last sample of a row.
pub const PADDING: usize = 64;

/// A chunk of one channel: floats, or samples of any type.
#[derive(Clone, Copy)]
#[repr(align(64))]
pub struct Line(pub [f32; CHUNK + PADDING / 4]);

impl Line {
    pub const ZERO: Self = Self([0.0; _]);

    pub fn bytes(&self) -> &[u8] {
        cast_slice(&self.0)
    }

    pub fn bytes_mut(&mut self) -> &mut [u8] {
        cast_slice_mut(&mut self.0)
    }
}

/// Which pixels the steps are run on.
#[derive(Clone, Copy, Default)]
pub struct Chunk {
    /// The samples of each input that come before them.
    pub skip: usize,
    pub width: usize,
    /// Whether the row has pixels to their left and right, which resampling looks at.
    pub follows: bool,
    pub precedes: bool,
    pub pair: Pair,
}

/// A row's place among the two that share their chroma in the result.
#[derive(Clone, Copy, Default, PartialEq)]
pub enum Pair {
    #[default]
    Alone,
    First,
    Second,
}

/// A thread's working memory, which any [`Renderer`](crate::Renderer) can use.
#[derive(Default)]
pub struct Scratch {
    pub(crate) lines: Vec<Line>,
    /// The last value of each chroma lane in the chunk before.
    carried: [f32; 3],
    pub(crate) ahead: kernels::Ahead,
}

impl Scratch {
    pub(crate) fn prepare(&mut self, plan: &Plan) {
        if self.lines.len() < plan.scratch_rows {
            self.lines.resize(plan.scratch_rows, Line::ZERO);
        }
    }

    /// A row's bytes, leaving out the first `skip` of an input.
    #[inline]
    pub(crate) fn row<'a>(&'a self, row: Row, inputs: &[&'a [u8]], skip: usize) -> &'a [u8] {
        match row {
            Row::Input(index) => &inputs[index][skip..],
            Row::Scratch(index) => self.lines[index].bytes(),
        }
    }

    pub(crate) fn run(&mut self, isa: Isa, steps: &[Step], inputs: &[&[u8]], chunk: Chunk) {
        let Chunk { skip, width, .. } = chunk;
        let half = width.div_ceil(2);
        for step in steps {
            match *step {
                Step::Extend {
                    input,
                    depth,
                    to,
                    bytes,
                } => {
                    let out = &mut self.lines[to].bytes_mut()[..width * bytes];
                    kernels::extend(depth, &inputs[input][skip * depth.bytes()..], bytes, out);
                }
                Step::LookUp {
                    input,
                    ref table,
                    to,
                } => {
                    let out = &mut self.lines[to].bytes_mut()[..width * table.entry_bytes];
                    kernels::look_up(isa, table, &inputs[input][skip * table.index_bytes..], out);
                }
                // No other step writes this row, so the first chunk fills it for the rest.
                Step::Fill { .. } if skip > 0 || chunk.follows => {}
                Step::Fill { bits, to, bytes } => {
                    let word = bits * [0x0101_0101, 0x0001_0001, 1][bytes / 2];
                    cast_slice_mut(&mut self.lines[to].0[..(width * bytes).div_ceil(4)]).fill(word);
                }
                Step::Load {
                    from,
                    how,
                    to,
                    halved,
                } => {
                    let count = if halved {
                        half + usize::from(chunk.precedes)
                    } else {
                        width
                    };
                    let (samples, out) = match from {
                        Row::Input(index) => {
                            (&inputs[index][skip * how.bytes()..], &mut self.lines[to])
                        }
                        Row::Scratch(index) => {
                            let [from, to] = self.two(index, to);
                            (from.bytes(), to)
                        }
                    };
                    kernels::load(isa, how, samples, out.bytes_mut(), count);
                }
                Step::Color(ref color) => {
                    // A quick step would ask for memory faster than it comes.
                    let waits = !is_slow(step) && steps.iter().any(is_slow);
                    let ahead = if waits {
                        &mut kernels::Ahead::default()
                    } else {
                        &mut self.ahead
                    };
                    kernels::color(isa, color, &mut self.lines, width, ahead);
                }
                Step::Resample(step) => self.resample(isa, step, chunk),
                Step::Store { halved: true, .. } if chunk.pair == Pair::First => {}
                Step::Store {
                    from,
                    how,
                    to,
                    halved,
                } => {
                    let [from, to] = self.two(from, to);
                    let count = if halved { half } else { width };
                    kernels::store(isa, how, from.bytes(), to.bytes_mut(), count);
                }
            }
        }
    }

    fn resample(&mut self, isa: Isa, step: Resample, chunk: Chunk) {
        let (width, half) = (chunk.width, chunk.width.div_ceil(2));
        match (step, chunk.pair) {
            (Resample::Enlarge { from, to, siting }, _) => {
                let [from, to] = self.two(from, to);
                if !chunk.precedes {
                    from.0[half] = from.0[half - 1];
                }
                kernels::enlarge(isa, siting, from, to, half);
            }
            (Resample::Blend { .. }, Pair::Alone) | (Resample::Shrink { .. }, Pair::First) => {}
            (Resample::Blend { row, held, halved }, pair) => {
                let ([row, held], count) = (self.two(row, held), if halved { half } else { width });
                match pair {
                    Pair::First => held.0[..count].copy_from_slice(&row.0[..count]),
                    _ => kernels::average(isa, held, row, count),
                }
            }
            (Resample::Shrink { lane, to, siting }, _) => {
                let carried = self.carried[lane];
                let [from, to] = self.two(lane, to);
                from.0[width] = from.0[width - 1];
                let before = if chunk.follows { carried } else { from.0[0] };
                kernels::shrink(isa, siting, before, from, to, half);
                self.carried[lane] = from.0[width];
            }
        }
    }

    fn two(&mut self, a: usize, b: usize) -> [&mut Line; 2] {
        self.lines
            .get_disjoint_mut([a, b])
            .expect("a step's rows differ")
    }
}

fn is_slow(step: &Step) -> bool {
    use ColorStep::{DecodeSrgb, EncodeSrgb, LabRoot, Power};
    matches!(
        step,
        Step::Color(DecodeSrgb(_) | EncodeSrgb(_) | LabRoot | Power(..))
    )
}

//! Runs any plan: each chunk of a row is unpacked, sent through the steps and packed.

use std::cell::RefCell;

use super::{Converter, planes::Bands};
use crate::{
    PlaneShape, Scratch, kernels,
    run::{CHUNK, Chunk, Line, PADDING, Pair},
    step::{FromSample, Plan, Row, Step, ToSample},
};

/// A plan whose inputs are the channels of a format.
#[derive(Clone, Debug)]
pub struct Chunks {
    plan: Plan,
    /// For each channel, the lane that it is unpacked straight into.
    lanes: [Option<usize>; 4],
    /// The rows of floats that are stored and packed at once, if pixels are four bytes.
    floats: Option<[usize; 4]>,
}

thread_local! {
    static MEMORY: RefCell<(Scratch, Vec<Line>)> = RefCell::default();
}

impl Chunks {
    pub fn new(from: &[PlaneShape], to: &[PlaneShape], mut plan: Plan) -> Self {
        let mut lanes = [None; 4];
        // Interleaved floats need no load.
        plan.steps.retain(|step| match *step {
            Step::Load {
                from: Row::Input(input),
                how: FromSample::Float,
                to,
                ..
            } if from[0].channels.len() > 1 && !plan.channels.contains(&Row::Input(input)) => {
                lanes[usize::from(plan.inputs[input])] = Some(to);
                false
            }
            _ => true,
        });
        let stored = |&row: &Row| {
            plan.steps.iter().find_map(|step| match *step {
                Step::Store { from, how, to, .. }
                    if how == ToSample::BYTE && Row::Scratch(to) == row =>
                {
                    Some(from)
                }
                _ => None,
            })
        };
        let floats: Option<Vec<usize>> = plan.channels.iter().map(stored).collect();
        let floats = floats
            .filter(|_| to.len() == 1)
            .and_then(|rows| rows.try_into().ok());
        plan.steps
            .retain(|step| floats.is_none() || !matches!(step, Step::Store { .. }));
        Self {
            plan,
            lanes,
            floats,
        }
    }

    pub fn run(&self, converter: &Converter, bands: &mut Bands) {
        let group = bands.to.iter().map(|band| band.step).max().unwrap_or(1);
        MEMORY.with_borrow_mut(|(scratch, staged)| {
            scratch.prepare(&self.plan);
            staged.resize(4, Line::ZERO);
            for top in (0..bands.height).step_by(group) {
                let pairs: &[Pair] = match group == 2 && top + 1 < bands.height {
                    true => &[Pair::First, Pair::Second],
                    false => &[Pair::Alone],
                };
                for x in (0..bands.width).step_by(CHUNK) {
                    let width = CHUNK.min(bands.width - x);
                    let (follows, precedes) = (x > 0, x + width < bands.width);
                    for (y, &pair) in (top..).zip(pairs) {
                        let chunk = Chunk {
                            skip: 0,
                            width,
                            follows,
                            precedes,
                            pair,
                        };
                        let inputs = self.unpack(converter, bands, (x, y), chunk, scratch, staged);
                        scratch.ahead = kernels::Ahead([
                            bands.from[0].ahead(y, x + width, converter.from[0].pixel_bytes()),
                            bands.to[0].ahead(y, x + width, converter.to[0].pixel_bytes()),
                        ]);
                        scratch.run(converter.isa, &self.plan.steps, &inputs, chunk);
                        self.pack(converter, bands, (x, y), chunk, scratch, &inputs);
                    }
                }
            }
        });
    }

    /// The plan's inputs, with padding and, for subsampled chroma, the sample after the chunk.
    fn unpack<'a: 'b, 'b>(
        &self,
        converter: &Converter,
        bands: &Bands<'a>,
        (x, y): (usize, usize),
        chunk: Chunk,
        scratch: &mut Scratch,
        staged: &'b mut [Line],
    ) -> [&'b [u8]; 4] {
        let mut rows: [&mut [u8]; 4] = Default::default();
        for (row, line) in rows.iter_mut().zip(&mut *staged) {
            *row = line.bytes_mut();
        }
        for (lane, line) in scratch.lines.iter_mut().enumerate() {
            if let Some(channel) = self.lanes.iter().position(|&it| it == Some(lane)) {
                rows[channel] = line.bytes_mut();
            }
        }
        let mut in_place = [None; 4];
        let halves = chunk.width.div_ceil(2) + usize::from(chunk.precedes);
        for (shape, band) in converter.from.iter().zip(&bands.from) {
            let mut outs: [&mut [u8]; 4] = Default::default();
            for (out, &channel) in outs.iter_mut().zip(&shape.channels) {
                *out = std::mem::take(&mut rows[channel]);
            }
            let rest = &band.bytes[band.start(y)..];
            if let Some(luma_first) = shape.luma_first {
                let [luma, u, v, _] = outs;
                let luma = &mut luma[..(bands.width - x).min(2 * halves)];
                kernels::unpack_422(converter.isa, luma_first, &rest[2 * x..], [luma, u, v]);
                continue;
            }
            let (first, count) = if shape.step.0 == 2 {
                (x / 2, halves)
            } else {
                (x, chunk.width)
            };
            let (rest, length) = (
                &rest[first * shape.pixel_bytes()..],
                count * shape.pixel_bytes(),
            );
            match shape.channels[..] {
                [channel] if rest.len() >= length + PADDING => in_place[channel] = Some(rest),
                _ => {
                    let outs = &mut outs[..shape.channels.len()];
                    kernels::deinterleave(converter.isa, shape.sample_bytes, &rest[..length], outs);
                }
            }
        }
        let mut inputs: [&[u8]; 4] = [&[]; 4];
        for (input, &channel) in inputs.iter_mut().zip(&self.plan.inputs) {
            *input = in_place[usize::from(channel)].unwrap_or(staged[usize::from(channel)].bytes());
        }
        inputs
    }

    fn pack(
        &self,
        converter: &Converter,
        bands: &mut Bands,
        (x, y): (usize, usize),
        chunk: Chunk,
        scratch: &Scratch,
        inputs: &[&[u8]],
    ) {
        if let Some(rows) = self.floats {
            let out = &mut bands.to[0].row_mut(y)[4 * x..][..4 * chunk.width];
            return kernels::store_pixels(converter.isa, rows.map(|row| &scratch.lines[row]), out);
        }
        let mut rest = self.plan.channels.as_slice();
        for (shape, band) in converter.to.iter().zip(&mut bands.to) {
            let channels = rest
                .split_off(..shape.channels.len())
                .expect("a row for each channel");
            let row = |index: usize| scratch.row(channels[index], inputs, 0);
            if band.step == 2 && chunk.pair == Pair::First {
                continue;
            }
            let out = band.row_mut(y);
            if let Some(luma_first) = shape.luma_first {
                let rows = [&row(0)[..chunk.width], row(1), row(2)];
                kernels::pack_422(converter.isa, luma_first, rows, &mut out[2 * x..]);
                continue;
            }
            let (first, count) = if shape.step.0 == 2 {
                (x / 2, chunk.width.div_ceil(2))
            } else {
                (x, chunk.width)
            };
            let out = &mut out[first * shape.pixel_bytes()..][..count * shape.pixel_bytes()];
            kernels::interleave(converter.isa, channels.len(), shape.sample_bytes, row, out);
        }
    }
}

//! Decodes a group of blocks in lock step, one in each byte lane.
//!
//! All lanes walk the same passes, stripes, columns and rows. Only a fifth of them have a decision
//! to make at a typical step, but a step costs little more than one scalar decision.

mod coder;
mod contexts;
mod output;
mod passes;

use std::ops::Range;

use fearless_simd::prelude::*;
use fearless_simd_macros::simd;
use wavelane_codestream::{BlockStyle, Orientation, Result};
use wavelane_math::Isa;

use self::{
    coder::{Coder, Streams},
    contexts::{Contexts, Orientations},
    passes::{Column, Group, clean_up, refinement, significance},
};
use super::{
    Fault,
    segments::{Segment, Segments},
    tables::{Pass, SEGMENTATION_SYMBOL, planes_in},
};
use crate::{
    block::BlockJob,
    vector::{Lanes, MOST_LANES, for_each_width},
};

/// A sample's byte has room for this many bit-planes above its sign.
const DIGIT: u32 = 6;

/// The lane decoder of one instruction set, with its working memory.
pub(super) trait GroupDecoder: Send {
    fn lanes(&self) -> usize;

    /// Decodes blocks of one style, and gives the first fault of each.
    fn decode(
        &mut self,
        jobs: &mut [BlockJob],
        segments: &mut Segments,
    ) -> Result<Vec<Option<Fault>>>;
}

/// The decoders that an instruction set allows, narrowest first: fewer lanes make a faster step.
pub(super) fn decoders(isa: Isa) -> Vec<Box<dyn GroupDecoder>> {
    fn boxed<S: Lanes>(simd: S) -> Box<dyn GroupDecoder> {
        let (columns, samples, digits) = Default::default();
        Box::new(Decoder {
            simd,
            columns,
            samples,
            digits,
        })
    }
    for_each_width!(isa, boxed).collect()
}

struct Decoder<S: Lanes> {
    simd: S,
    columns: Vec<Column<S>>,
    samples: Vec<[S::u8s; 4]>,
    /// Earlier contents of `samples`, put aside each time its bytes were full.
    digits: Vec<[S::u8s; 4]>,
}

/// One block's progress through the group's passes.
struct Lane<'a> {
    /// The group's passes in which it takes part.
    passes: Range<u32>,
    /// The segments not yet finished.
    segments: &'a [Segment],
    fault: Option<Fault>,
}

impl<S: Lanes> GroupDecoder for Decoder<S> {
    fn lanes(&self) -> usize {
        S::u8s::LEN
    }

    fn decode(
        &mut self,
        jobs: &mut [BlockJob],
        segments: &mut Segments,
    ) -> Result<Vec<Option<Fault>>> {
        segments.clear();
        let ranges = jobs
            .iter()
            .map(|job| segments.add(job.tile, job.band.block_style, job.block, job.bytes))
            .collect::<Result<Vec<_>>>()?;
        let planes = jobs
            .iter()
            .map(|job| planes_in(job.block.passes.into()))
            .max()
            .unwrap_or(0);
        // Blocks are most alike at their last bit-plane. But with bypass they start together, so
        // that all are raw in the same passes.
        let bypass = jobs[0].band.block_style.has(BlockStyle::BYPASS);
        let lane = |(job, range): (&BlockJob, Range<usize>)| {
            let passes = u32::from(job.block.passes);
            let first = if bypass {
                0
            } else {
                3 * (planes - planes_in(passes))
            };
            Lane {
                passes: first..first + passes,
                segments: &segments.list[range],
                fault: None,
            }
        };
        let mut lanes: Vec<Lane> = jobs.iter().zip(ranges).map(lane).collect();
        let pitch = run(self.simd, self, jobs, &mut lanes, &segments.bytes, planes);
        let unused_planes = lanes.iter().map(|lane| planes - planes_in(lane.passes.end));
        output::write(
            self.simd,
            &self.digits,
            &self.samples,
            pitch,
            jobs,
            unused_planes,
        )?;
        Ok(lanes.iter().map(|lane| lane.fault).collect())
    }
}

/// A byte for each item, and zero in the other lanes.
#[inline(always)]
fn per_lane<S: Lanes, T>(simd: S, items: &[T], byte: impl Fn(&T) -> u8) -> S::u8s {
    let mut bytes = [0; MOST_LANES];
    bytes
        .iter_mut()
        .zip(items)
        .for_each(|(slot, item)| *slot = byte(item));
    S::u8s::from_slice(simd, &bytes[..S::u8s::LEN])
}

#[inline(always)]
fn lanes_where<S: Lanes, T>(simd: S, items: &[T], holds: impl Fn(&T) -> bool) -> S::mask8s {
    per_lane(simd, items, |item| holds(item).into()).simd_eq(1)
}

/// For each of `count` places `step` apart, how many samples from there on each lane's block has,
/// up to `step`.
#[inline(always)]
fn coverage<S: Lanes>(
    simd: S,
    jobs: &[BlockJob],
    size: fn(&BlockJob) -> usize,
    step: usize,
) -> Vec<S::u8s> {
    let most = jobs.iter().map(size).max().unwrap_or(0);
    let mut all = Vec::with_capacity(most.div_ceil(step));
    let mut remaining = simd.bytes(0);
    for at in (0..most).step_by(step) {
        if at % 128 == 0 {
            remaining = per_lane(simd, jobs, |job| {
                size(job).saturating_sub(at).min(128) as u8
            });
        }
        all.push(remaining.min(step as u8));
        remaining = remaining.saturating_sub(step as u8);
    }
    all
}

/// Runs all passes, and gives the distance between stripes.
#[inline(never)]
#[simd]
fn run<S: Lanes>(
    simd: S,
    memory: &mut Decoder<S>,
    jobs: &[BlockJob],
    lanes: &mut [Lane],
    bytes: &[u8],
    planes: u32,
) -> usize {
    let style = jobs[0].band.block_style;
    let mut rows = coverage(simd, jobs, |job| job.height, 4);
    for rows in &mut rows {
        *rows = simd.lookup(&[0, 2, 6, 14, 30, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0], *rows);
    }
    let mut inside = coverage(simd, jobs, |job| job.width, 1);
    for inside in &mut inside {
        *inside = simd.bytes(0) - *inside;
    }
    // The refinement pass takes columns two at a time.
    inside.resize(inside.len().next_multiple_of(2), simd.bytes(0));
    let cells = (inside.len() + 2) * (rows.len() + 2);
    memory.columns.clear();
    memory.columns.resize(cells, Column::empty(simd));
    memory.samples.clear();
    memory.samples.resize(cells, [simd.bytes(0); 4]);
    memory.digits.clear();
    let mut group = Group {
        columns: &mut memory.columns,
        samples: &mut memory.samples,
        rows: &rows,
        inside: &inside,
        orientations: Orientations {
            hl: lanes_where(simd, jobs, |job| job.band.orientation == Orientation::HL),
            hh: lanes_where(simd, jobs, |job| job.band.orientation == Orientation::HH),
        },
        causal: style.has(BlockStyle::CAUSAL),
        coder: Coder::new(simd),
        streams: Streams::new(simd, bytes),
        contexts: Contexts::new(simd),
    };

    for pass in 0..lanes.iter().map(|lane| lane.passes.end).max().unwrap_or(0) {
        let (kind, raw) = (Pass::at(pass), style.is_raw(pass));
        let plane = planes - 1 - pass.div_ceil(3);
        if kind == Pass::Significance && plane % DIGIT == DIGIT - 1 {
            memory.digits.extend_from_slice(group.samples);
            for sample in group.samples.as_flattened_mut() {
                *sample &= 3;
            }
        }
        start_segments(&mut group, lanes, pass);
        let active = lanes_where(simd, lanes, |lane| lane.passes.contains(&pass));
        let bit = 4 << (plane % DIGIT);
        match (kind, raw) {
            (Pass::Significance, false) => significance::<S, false>(simd, &mut group, active, bit),
            (Pass::Significance, true) => significance::<S, true>(simd, &mut group, active, bit),
            (Pass::Refinement, false) => refinement::<S, false>(simd, &mut group, active, bit),
            (Pass::Refinement, true) => refinement::<S, true>(simd, &mut group, active, bit),
            (Pass::CleanUp, _) => clean_up(simd, &mut group, active, bit),
        }
        let mut wrong_symbol = 0;
        if kind == Pass::CleanUp && style.has(BlockStyle::SEGMENTATION) {
            for expected in SEGMENTATION_SYMBOL {
                let found = group.coder.decode_uniform(&mut group.streams, active);
                wrong_symbol |= (if expected { active & !found } else { found }).to_bitmask();
            }
        }
        end_segments(&group, lanes, pass, wrong_symbol);
        if style.has(BlockStyle::RESET) {
            group.contexts = Contexts::new(simd);
        }
    }
    inside.len() + 2
}

#[inline(always)]
fn start_segments<S: Lanes>(group: &mut Group<S>, lanes: &[Lane], pass: u32) {
    let (mut starting, mut lead) = (0, 0);
    for (index, lane) in lanes.iter().enumerate() {
        if let Some(segment) = lane
            .segments
            .first()
            .filter(|it| lane.passes.start + it.passes.start == pass)
        {
            group.streams.seek(index, segment);
            starting |= 1 << index;
            lead = segment.lead();
        }
    }
    if starting != 0 {
        let lanes = S::mask8s::from_bitmask(group.orientations.hl.token(), starting);
        group.coder.restart(&mut group.streams, lanes, lead as u8);
    }
}

#[inline(always)]
fn end_segments<S: Lanes>(group: &Group<S>, lanes: &mut [Lane], pass: u32, wrong_symbol: u64) {
    for (index, lane) in lanes.iter_mut().enumerate() {
        let [segment, rest @ ..] = lane.segments else {
            continue;
        };
        let register = || group.coder.register(&group.streams, index);
        if wrong_symbol >> index & 1 != 0 && segment.is_sure_at(register().1) {
            lane.fault
                .get_or_insert(Fault::segmentation(pass - lane.passes.start));
        }
        if lane.passes.start + segment.passes.end == pass + 1 {
            let (register, position) = register();
            if !segment.ends_well(register, position) {
                lane.fault
                    .get_or_insert(Fault::termination(segment.passes.start));
            }
            lane.segments = rest;
        }
    }
}

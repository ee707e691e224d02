//! The high-throughput block coder (T.814).
//!
//! [`lanes`] decodes the clean-up passes of a group of blocks, and [`single`] that of one. Both give
//! the same result for any input. [`refine`] adds the SigProp and MagRef passes.

mod lanes;
mod mel;
mod refine;
mod single;
mod strings;

use fearless_simd::Simd;
use fearless_simd_macros::simd;
use wavelane_codestream::{
    Result,
    ht::{fault, most_bits, refinement_passes, tables},
};
use wavelane_math::{Isa, dispatch};

use self::{
    lanes::GroupDecoder,
    refine::{Magnitudes, Refiner},
    single::Target,
    strings::Strings,
};
use crate::{
    block::{BlockJob, Scaling, copy_row},
    memory::Buffer,
};

/// Fewer blocks than this are faster one by one.
const FEWEST_IN_LANES: usize = 4;

fn clean_up_segment<'a>(job: &BlockJob<'a>) -> &'a [u8] {
    job.tile
        .chunks(job.block)
        .next()
        .map_or(&[], |chunk| job.bytes.get(chunk.range()))
}

/// Whether the clean-up pass alone settles the coefficients, so that the lanes can write them.
fn is_plain(job: &BlockJob) -> bool {
    job.band.roi_shift == 0
        && (job.band.step.is_some() || job.block.planes == 1)
        && refinement_passes(job.tile, job.block) == 0
}

fn wants_half_steps(job: &BlockJob) -> bool {
    job.band.step.is_some() && is_plain(job)
}

/// One thread's decoder. Its working memory is allocated when the first HT block comes.
pub struct Decoder {
    isa: Isa,
    memory: Option<Memory>,
}

struct Memory {
    strings: Strings,
    groups: Vec<Box<dyn GroupDecoder>>,
    single: single::Decoder,
    magnitudes: Buffer,
    refiner: Refiner,
}

impl Decoder {
    pub fn new(isa: Isa) -> Self {
        Self { isa, memory: None }
    }

    /// Decodes blocks, no more than the widest vector has lanes.
    pub fn decode(&mut self, jobs: &mut [BlockJob]) -> Result<()> {
        let memory = self.memory.get_or_insert_with(|| Memory {
            strings: Strings::new(),
            groups: lanes::decoders(self.isa),
            single: single::Decoder::new(),
            magnitudes: Buffer::default(),
            refiner: Refiner::default(),
        });
        // Each try leaves the blocks that need more to the next: words, 32 bits, one by one.
        let jobs = memory.decode_group(self.isa, jobs, false)?;
        for job in memory.decode_group(self.isa, jobs, true)? {
            dispatch!(self.isa, simd => decode_one(simd, memory, job))?;
        }
        Ok(())
    }
}

impl Memory {
    /// Decodes blocks in lanes, and gives those that it could not.
    fn decode_group<'j, 'a>(
        &mut self,
        isa: Isa,
        jobs: &'j mut [BlockJob<'a>],
        wide: bool,
    ) -> Result<&'j mut [BlockJob<'a>]> {
        let fits = |lanes| (FEWEST_IN_LANES..=lanes).contains(&jobs.len());
        let Some(group) = self.groups.iter_mut().find(|group| fits(group.lanes())) else {
            return Ok(jobs);
        };
        let mut left = 0;
        for (index, bound) in group
            .decode(jobs, &mut self.strings, wide)?
            .into_iter()
            .enumerate()
        {
            let job = &mut jobs[index];
            let (plane, stride) = (u32::from(job.block.planes) - 1, job.out.stride);
            // A block that says it is wide has at least this many bits.
            let least_bits = if wide { 16 } else { 0 };
            match bound.filter(|&bits| bits <= most_bits(job.band, job.block) && bits + plane <= 31)
            {
                // The samples are where they belong, and in the unit that this gives them.
                Some(bits) if is_plain(job) => {
                    Scaling::prepare(job, bits.max(least_bits), plane, stride)?;
                    job.out.placed = !wide;
                }
                Some(bits) => {
                    if wide {
                        std::mem::swap(&mut self.magnitudes, &mut job.out.samples);
                    } else {
                        self.magnitudes.reserve::<i16>(stride * job.height)?;
                        for (from, to) in job
                            .rows
                            .iter()
                            .zip(self.magnitudes.get_mut().chunks_mut(stride))
                        {
                            copy_row(from, to);
                        }
                    }
                    let source = Magnitudes {
                        samples: &self.magnitudes,
                        stride,
                        wide,
                        bits,
                    };
                    dispatch!(isa, simd => refine::finish(simd, &mut self.refiner, source, job))?;
                }
                None => {
                    jobs.swap(left, index);
                    left += 1;
                }
            }
        }
        Ok(&mut jobs[..left])
    }
}

#[inline(never)]
#[simd]
fn decode_one<S: Simd>(simd: S, memory: &mut Memory, job: &mut BlockJob) -> Result<()> {
    let stride = job.width.next_multiple_of(16);
    let count = stride * job.height.next_multiple_of(2);
    memory.magnitudes.reserve::<i32>(count)?;
    let samples = &mut memory.magnitudes.get_mut()[..count];
    memory.strings.clear();
    let decoded = match memory.strings.add(simd, 0, clean_up_segment(job), &[])? {
        Some(block) => {
            let target = Target {
                samples,
                stride,
                width: job.width,
                most_bits: most_bits(job.band, job.block),
            };
            memory.single.decode(&mut memory.strings, block, target)
        }
        None => Err(fault::LENGTHS),
    };
    let fits = |bits: &u32| bits + u32::from(job.block.planes) <= 32;
    let decoded = decoded.and_then(|bits| Some(bits).filter(fits).ok_or(fault::TOO_WIDE));
    if decoded.is_err() {
        memory.magnitudes.get_mut::<i32>()[..count].fill(0);
        job.block.passes = 1;
    }
    let source = Magnitudes {
        samples: &memory.magnitudes,
        stride,
        wide: true,
        bits: decoded.unwrap_or(0),
    };
    refine::finish(simd, &mut memory.refiner, source, job)?;
    job.out.damage = decoded.err();
    Ok(())
}

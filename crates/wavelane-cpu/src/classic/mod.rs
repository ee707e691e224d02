//! The classic block coder (T.800 Annexes C and D).
//!
//! [`lanes`] decodes a group of blocks in lock step, one in each byte lane of a vector. [`single`]
//! takes the blocks that cannot fill a group. Both give the same result for any input.

mod lanes;
mod single;

use fearless_simd::{SimdIntElement, prelude::*};
use wavelane_codestream::{
    Result,
    classic::{Fault, segments, tables},
};
use wavelane_math::Isa;

use self::{
    lanes::GroupDecoder,
    segments::Segments,
    tables::{Pass, planes_in},
};
use crate::block::{BlockJob, Scaling};

/// Turns the magnitudes that a block's passes gave into its coefficients.
#[derive(Clone, Copy, Default)]
struct Reconstruction {
    scaling: Scaling,
    /// Whether the last pass was a significance pass, which leaves larger samples unrefined.
    unrefined: bool,
}

impl Reconstruction {
    fn prepare(job: &mut BlockJob) -> Result<Self> {
        let passes = u32::from(job.block.passes);
        let bits = planes_in(passes);
        let (plane, stride) = (
            u32::from(job.block.planes) - bits,
            job.width.next_multiple_of(16),
        );
        let unrefined = passes > 0 && Pass::at(passes - 1) == Pass::Significance;
        Ok(Self {
            scaling: Scaling::prepare(job, bits, plane, stride)?,
            unrefined,
        })
    }

    #[inline(always)]
    fn apply<S: Simd, V: SimdInt<S, Element: SimdIntElement>>(
        self,
        magnitudes: V,
        negative: V,
    ) -> V {
        // The midpoint is one half-step up, or two for a sample that the last plane did not reach.
        let most = V::splat(
            magnitudes.token(),
            V::Element::from(true) + V::Element::from(self.unrefined),
        );
        self.scaling
            .apply(magnitudes + magnitudes + magnitudes.min(most), negative)
    }
}

/// One thread's decoder, with its working memory.
pub struct Decoder {
    isa: Isa,
    segments: Segments,
    single: single::Decoder,
    groups: Vec<Box<dyn GroupDecoder>>,
}

impl Decoder {
    pub fn new(isa: Isa) -> Self {
        Self {
            isa,
            segments: Segments::default(),
            single: single::Decoder::default(),
            groups: lanes::decoders(isa),
        }
    }

    /// Decodes blocks of one style, no more than the widest vector has lanes.
    pub fn decode(&mut self, jobs: &mut [BlockJob]) -> Result<()> {
        let group = self
            .groups
            .iter_mut()
            .find(|group| jobs.len() > 1 && jobs.len() <= group.lanes());
        let faults = match group {
            Some(group) => group.decode(jobs, &mut self.segments)?,
            None => vec![
                self.single
                    .decode(self.isa, &mut jobs[0], &mut self.segments)?,
            ],
        };
        for (job, fault) in jobs.iter_mut().zip(faults) {
            if let Some(fault) = fault {
                job.block.passes = fault.sound_passes as u8;
                self.single.decode(self.isa, job, &mut self.segments)?;
                job.out.damage = Some(fault.what);
            }
        }
        Ok(())
    }
}

/// How many of these blocks are fastest in one group. A group takes as long as its longest block,
/// the first, makes it; so the others must bring enough work to pay for its lanes.
pub fn worth_grouping(jobs: &[BlockJob]) -> usize {
    let bytes = |job: &BlockJob| u64::from(job.block.bytes).max(1);
    match jobs.iter().map(bytes).sum::<u64>() / bytes(&jobs[0]) {
        0..8 => 1,
        // A step of 64 lanes is slower than one of 32.
        8..16 => jobs.len().min(32),
        _ => jobs.len(),
    }
}

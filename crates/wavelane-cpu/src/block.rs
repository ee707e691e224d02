//! What every block decoder takes and gives.

use std::sync::Mutex;

use fearless_simd::{SimdIntElement, prelude::*, u16x16, u32x16};
use wavelane_codestream::{Band, Block, Loaded, Result, Tile};

use crate::memory::Buffer;

/// One code-block to decode.
pub struct BlockJob<'a> {
    pub tile: &'a Tile,
    pub band: &'a Band,
    pub block: Block,
    pub width: usize,
    pub height: usize,
    pub bytes: &'a Loaded<'a>,
    pub out: &'a mut Coefficients,
}

/// A block's decoded coefficients, row by row. They stay integers until the wavelet reads them.
#[derive(Default)]
pub struct Coefficients {
    pub samples: Buffer,
    /// The distance between rows, in samples.
    pub stride: usize,
    /// Whether the samples are `i32` rather than `i16`.
    pub wide: bool,
    /// No sample's magnitude has more bits than this.
    pub bits: u8,
    /// With the irreversible wavelet, the number of quantisation steps in a sample's unit.
    pub unit: f32,
    /// What was wrong with the block. The samples hold what came before the fault.
    pub damage: Option<&'static str>,
}

/// How decoded magnitudes become [`Coefficients`] (T.800 E.1, H.1).
///
/// The input is in half-steps of the last decoded bit-plane, so that it can hold the midpoint of
/// the interval that the missing planes leave open.
#[derive(Clone, Copy, Default)]
pub struct Scaling {
    up: u32,
    down: u32,
    roi_shift: u32,
}

impl Scaling {
    /// Readies a block's output for magnitudes of `bits` bits, whose lowest is bit-plane `plane`.
    pub fn prepare(job: &mut BlockJob, bits: u32, plane: u32, stride: usize) -> Result<Self> {
        let roi_shift = u32::from(job.band.roi_shift);
        let roi_shift = if roi_shift < bits + plane {
            roi_shift
        } else {
            0
        };
        let reversible = job.band.step.is_none();
        let up = if reversible || roi_shift > 0 {
            plane
        } else {
            0
        };
        // Where 32 bits leave no room for the half-step, a float has long since lost it.
        let down = u32::from(reversible || bits + up == 31);
        let out = &mut *job.out;
        out.bits = (bits + 1 + up - down) as u8;
        out.wide = out.bits > 15;
        out.unit = (1_u64 << (plane - up + down)) as f32 / 2.0;
        out.stride = stride;
        out.damage = None;
        out.samples
            .reserve::<i16>((stride * job.height) << u8::from(out.wide))?;
        Ok(Self {
            up,
            down,
            roi_shift,
        })
    }

    /// `negative` is all ones or all zeros in each lane.
    #[inline(always)]
    pub fn apply<S: Simd, V: SimdInt<S, Element: SimdIntElement>>(
        self,
        half_steps: V,
        negative: V,
    ) -> V {
        let mut value = half_steps << self.up;
        if self.roi_shift > 0 {
            // The region's coefficients were shifted above all others. A half-step that would
            // fall off the end is kept.
            let simd = value.token();
            let (zero, one) = (V::splat(simd, false.into()), V::splat(simd, true.into()));
            let shifted = value >> self.roi_shift;
            let half_step = (value ^ (shifted << self.roi_shift)).min(one);
            value = (shifted >> 1)
                .simd_eq(zero)
                .select(value, shifted | half_step);
        }
        ((value >> self.down) ^ negative) - negative
    }
}

impl Coefficients {
    /// Stores 16 samples, cut to the block's type, from sample `index` on.
    #[inline(always)]
    pub fn store<S: Simd>(&mut self, index: usize, samples: u32x16<S>) {
        if self.wide {
            samples.store_slice(&mut self.samples.get_mut()[index..][..16]);
        } else {
            let (low, high) = samples.split();
            let samples: u16x16<S> = low.narrow(high);
            samples.store_slice(&mut self.samples.get_mut()[index..][..16]);
        }
    }
}

/// Unused [`Coefficients`], by the power of two of their size, so that no page is faulted in twice.
#[derive(Default)]
pub struct Pool(Mutex<[Vec<Coefficients>; 16]>);

impl Pool {
    fn class(bytes: usize) -> usize {
        (bytes.max(1).ilog2() as usize).min(15)
    }

    /// Gives a buffer for each of the sizes, in bytes. One that is too small grows when it is used.
    pub fn take(&self, sizes: impl Iterator<Item = usize>) -> Vec<Coefficients> {
        let mut classes = self.0.lock().expect("no holder panics");
        // Any buffer is better than a new one: the pool then never holds more than were in use.
        let mut take = |bytes| {
            let (smaller, larger) = classes.split_at_mut(Self::class(bytes));
            larger
                .iter_mut()
                .chain(smaller.iter_mut().rev())
                .find_map(Vec::pop)
        };
        sizes.map(|bytes| take(bytes).unwrap_or_default()).collect()
    }

    pub fn put(&self, blocks: impl Iterator<Item = Coefficients>) {
        let mut classes = self.0.lock().expect("no holder panics");
        blocks.for_each(|block| classes[Self::class(block.samples.bytes())].push(block));
    }
}

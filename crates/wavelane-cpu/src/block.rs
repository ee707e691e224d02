//! What every block decoder takes and gives.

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
    /// Where its coefficients belong, if they fit in words. An empty row makes their number even.
    pub rows: &'a mut [&'a mut [i16]],
    pub bytes: &'a Loaded<'a>,
    pub out: &'a mut Coefficients,
}

/// What a decoder made of a block.
#[derive(Default)]
pub struct Coefficients {
    /// Its samples, row by row, unless they are already `placed` in the job's rows.
    pub samples: Buffer,
    pub placed: bool,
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
        (out.damage, out.placed) = (None, false);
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

/// Copies a row of a block, or as much of `from` as there is room for.
#[inline(always)]
pub fn copy_row(from: &[i16], to: &mut [i16]) {
    // A call would take longer than copying the usual widths.
    match to.len().min(from.len()) {
        64 => to[..64].copy_from_slice(&from[..64]),
        32 => to[..32].copy_from_slice(&from[..32]),
        16 => to[..16].copy_from_slice(&from[..16]),
        8 => to[..8].copy_from_slice(&from[..8]),
        4 => to[..4].copy_from_slice(&from[..4]),
        width => to[..width].copy_from_slice(&from[..width]),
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

//! From decoded magnitudes to dequantised coefficients (T.800 E.1, H.1).

use cubecl::prelude::*;

use crate::{
    records::{Block, words},
    tables,
};

const BLOCK_WORDS: u32 = words::<Block>();

/// The record of the block with this number.
#[cube]
pub fn block_at(input: &[u32], number: u32) -> Block {
    Block::read(input, tables::END + number * BLOCK_WORDS)
}

/// How a block's magnitudes, in half-steps of the last decoded bit-plane, become coefficients.
#[derive(CubeType)]
pub struct Scaling {
    up: u32,
    down: u32,
    roi_shift: u32,
    reversible: bool,
    step: f32,
}

#[cube]
impl Scaling {
    /// For magnitudes of `bits` bits, whose lowest is bit-plane `plane`.
    pub fn new(block: &Block, bits: u32, plane: u32) -> Scaling {
        let roi_shift = select(block.roi_shift < bits + plane, block.roi_shift, 0);
        let reversible = block.step == 0;
        let up = select(reversible || roi_shift > 0, plane, 0);
        // 32 bits may leave no room for the half-step.
        let down = u32::cast_from(reversible || bits + up == 31);
        let unit = f32::reinterpret((126 + plane - up + down) << 23);
        Scaling {
            up,
            down,
            roi_shift,
            reversible,
            step: f32::reinterpret(block.step) * unit,
        }
    }

    /// The bits of an integer, or of a float with the irreversible wavelet. `negative` is 0 or 1.
    pub fn apply(&self, half_steps: u32, negative: u32, #[comptime] may_have_roi: bool) -> u32 {
        let mut value = half_steps << self.up;
        if may_have_roi {
            // The region's coefficients were shifted above all others. A half-step that would fall
            // off the end is kept.
            let shifted = value >> self.roi_shift;
            if shifted > 1 {
                value = shifted | u32::cast_from(value != shifted << self.roi_shift);
            }
        }
        let integer = with_sign(value >> self.down, negative);
        let float = f32::cast_from(integer as i32) * self.step;
        select(self.reversible, integer, u32::reinterpret(float))
    }
}

/// Two's complement. `negative` is 0 or 1.
#[cube]
pub fn with_sign(magnitude: u32, negative: u32) -> u32 {
    select(negative != 0, 0 - magnitude, magnitude)
}

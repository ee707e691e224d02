//! What every decoder of HT blocks needs (T.814).

pub mod tables;

use crate::{Band, Block, Tile};

/// The longest refinement segment (7.1.1).
pub const MOST_REFINEMENT_BYTES: usize = 2046;

/// What a damaged block can have, in the order in which it is looked for.
#[allow(missing_docs, reason = "the texts say it")]
pub mod fault {
    pub const LENGTHS: &str = "an HT clean-up segment with impossible lengths";
    pub const TOO_SHORT: &str = "an HT clean-up segment that is too short";
    pub const TOO_LARGE: &str = "magnitudes larger than its sub-band allows";
    pub const TOO_WIDE: &str = "coefficients of more than 32 bits";
}

/// Scup, the bytes of a clean-up segment's MEL and VLC streams, unless its lengths are impossible.
#[inline]
pub fn suffix_length(segment: &[u8]) -> Option<usize> {
    let &[second_last, last] = segment.last_chunk()?;
    let suffix = usize::from(last) << 4 | usize::from(second_last & 15);
    (segment.len() < 65535 && (2..=segment.len().min(4079)).contains(&suffix)).then_some(suffix)
}

/// The largest exponent bound that the sub-band's bit-planes allow, and that 32 bits can hold.
#[inline]
pub fn most_bits(band: &Band, block: Block) -> u32 {
    (u32::from(band.planes) + 2 - u32::from(block.planes)).min(32)
}

/// The passes after the clean-up pass that count (B.3).
#[inline]
pub fn refinement_passes(tile: &Tile, block: Block) -> u8 {
    let mut later = tile.chunks(block).skip(1);
    if block.passes == 1 || later.all(|chunk| chunk.range().is_empty()) {
        0
    } else {
        block.passes - 1
    }
}

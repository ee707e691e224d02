//! The HT block decoder (T.814).
//!
//! A block's scratch memory has the number of bits in its largest magnitude, then a word for each
//! pair of quads, then the MagSgn bits without their stuffing.

pub mod codes;
pub mod magnitudes;
pub mod refine;

use cubecl::prelude::*;

use super::buffers::get;

/// The byte of `input` at a place that counts bytes.
#[cube]
fn byte_at(input: &[u32], at: u32) -> u32 {
    get(input, at / 4) >> (8 * (at % 4)) & 255
}

/// Whether a byte of a stream that is read backwards has only seven bits (7.1.4, 7.1.6).
#[cube]
fn is_stuffed_backwards(before: u32, byte: u32) -> bool {
    before > 0x8F && byte & 0x7F == 0x7F
}

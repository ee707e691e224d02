//! The arithmetic of [`fixed`](crate::formula::fixed) on vectors.
//!
//! Both directions take two rows at a time, in groups of as many pixels as a vector has bytes.

/// Calls the form of a kernel that is for a plan's number of channels and siting, and for one plane
/// of chroma or two.
macro_rules! call {
    ($kernel:ident, $isa:expr, $plan:expr, $bands:expr) => {
        call!(@ $kernel, $isa, $plan, $bands,
            (3, false, false) (3, false, true) (3, true, false) (3, true, true)
            (4, false, false) (4, false, true) (4, true, false) (4, true, true))
    };
    (@ $kernel:ident, $isa:expr, $plan:expr, $bands:expr, $(($n:tt, $left:tt, $joint:tt))*) => {
        match ($plan.channels, $plan.is_left, $bands.from.len() + $bands.to.len() == 3) {
            $(($n, $left, $joint) => {
                with_blocks!($isa, simd => $kernel::<_, $n, $left, $joint>(simd, $plan, $bands))
            })*
            _ => unreachable!("RGB has three or four channels"),
        }
    };
}

mod from;
mod to;

use fearless_simd::prelude::*;

pub use self::{from::FromYuv, to::ToYuv};
use crate::Format;

/// The most pixels in a group.
const MOST: usize = 32;

fn is_cr_first(yuv: Format) -> bool {
    yuv.shapes()[1].channels[0] == 2
}

/// A vector of copies of four bytes.
#[inline(always)]
fn quads<S: Simd, T: bytemuck::Pod>(simd: S, bytes: T) -> S::u8s {
    S::u32s::splat(simd, bytemuck::cast(bytes)).to_bytes()
}

//! The loops over pixels. Those on floats work in whole vectors, so they may read a row's padding.

mod blocks;
mod float;
mod fused;
mod integer;
mod interleave;
mod resample;
mod retype;
mod swizzle;
mod table;
pub mod yuv;

pub use float::{Ahead, color, load, store, store_pixels};
pub use fused::Fused;
pub use integer::{extend, look_up};
pub use interleave::{deinterleave, interleave, pack_422, unpack_422};
pub use resample::{average, enlarge, shrink};
pub use retype::Retype;
pub use swizzle::Swizzle;
pub use table::Floats;

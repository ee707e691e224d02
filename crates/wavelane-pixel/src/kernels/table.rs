//! Interleaved bytes to interleaved floats, where each colour has a curve of its own value alone.

use std::sync::Arc;

use fearless_simd::{f32x4, prelude::*, u8x16};
use fearless_simd_macros::simd;
use wavelane_math::{Isa, prefetch};

use super::blocks::{Blocks, with_blocks};

/// The float for each byte of a colour, and of alpha.
#[derive(Clone, Debug)]
pub struct Floats {
    tables: Arc<[[f32; 256]; 2]>,
    from_channels: usize,
}

impl Floats {
    /// `pixels` are the results for the 256 pixels whose three or four bytes are all alike.
    pub fn new(from_channels: usize, pixels: &[[f32; 4]; 256]) -> Self {
        let tables = [0, 3].map(|channel| pixels.map(|pixel| pixel[channel]));
        Self {
            tables: Arc::new(tables),
            from_channels,
        }
    }

    pub fn run(&self, isa: Isa, pixels: &[u8], out: &mut [u8]) {
        match self.from_channels {
            3 => with_blocks!(isa, simd => run::<_, 3>(simd, &self.tables, pixels, out)),
            _ => with_blocks!(isa, simd => run::<_, 4>(simd, &self.tables, pixels, out)),
        }
    }
}

#[inline(never)]
#[simd]
fn run<S: Blocks, const N: usize>(
    simd: S,
    tables: &[[f32; 256]; 2],
    pixels: &[u8],
    out: &mut [u8],
) {
    let (pixels, rest) = pixels.as_chunks::<N>().0.as_chunks::<4>();
    let (outs, last) = out.as_chunks_mut::<16>().0.as_chunks_mut::<4>();
    // Without it a pixel is stored as four floats, and stores set the pace.
    let fence = simd.block(simd.fence(), 0);
    for (pixels, outs) in pixels.iter().zip(outs) {
        prefetch(simd, outs.as_ptr().addr() + 1024);
        for (&pixel, out) in pixels.iter().zip(outs) {
            (look_up(simd, tables, pixel) | fence).store_array(out);
        }
    }
    for (&pixel, out) in rest.iter().zip(last) {
        (look_up(simd, tables, pixel) | fence).store_array(out);
    }
}

#[inline(always)]
fn look_up<S: Simd, const N: usize>(
    simd: S,
    [color, alpha]: &[[f32; 256]; 2],
    pixel: [u8; N],
) -> u8x16<S> {
    // One load and three shifts are quicker than four loads.
    let mut bytes = [0; 4];
    bytes[..N].copy_from_slice(&pixel);
    let word = u32::from_le_bytes(bytes) as usize;
    let (r, g, b, a) = (word & 255, word >> 8 & 255, word >> 16 & 255, word >> 24);
    f32x4::load_array(simd, [color[r], color[g], color[b], alpha[a]]).to_bytes()
}

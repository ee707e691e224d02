//! From pixels to pixels with other channels, by moving bytes.

use fearless_simd::{prelude::*, u8x16};
use fearless_simd_macros::simd;
use wavelane_math::Isa;

use super::{
    blocks::{Blocks, with_blocks},
    interleave::to_boundary,
};

/// A shuffle of as many pixels as fit a block on both sides.
#[derive(Clone, Debug)]
pub struct Swizzle {
    order: [u8; 16],
    constants: [u8; 16],
    /// The bytes that those pixels take before and after.
    from: usize,
    to: usize,
}

impl Swizzle {
    /// Each of `channels` is the place of a sample in the input's pixel, or else constant bits.
    pub fn new(from_channels: usize, bytes: usize, channels: &[Result<usize, u32>]) -> Self {
        let pixels = 16 / (bytes * from_channels.max(channels.len()));
        let (from, to) = (
            pixels * from_channels * bytes,
            pixels * channels.len() * bytes,
        );
        let (mut order, mut constants) = ([128; 16], [0; 16]);
        for at in 0..to {
            let (pixel, byte) = (at / bytes / channels.len(), at % bytes);
            match channels[at / bytes % channels.len()] {
                Ok(place) => order[at] = ((pixel * from_channels + place) * bytes + byte) as u8,
                Err(bits) if cfg!(target_endian = "big") => {
                    constants[at] = bits.to_be_bytes()[4 - bytes + byte]
                }
                Err(bits) => constants[at] = bits.to_le_bytes()[byte],
            }
        }
        Self {
            order,
            constants,
            from,
            to,
        }
    }

    /// `pixels` and `out` have the same number of pixels.
    pub fn run(&self, isa: Isa, pixels: &[u8], out: &mut [u8]) {
        let run =
            |pixels: &[u8], out: &mut [u8]| with_blocks!(isa, simd => run(simd, self, pixels, out));
        if self.to == 16 && out.len() > 1024 && to_boundary(out, 1) > 0 {
            run(&pixels[..self.from], &mut out[..16]);
            return run(&pixels[self.from..], &mut out[16..]);
        }
        run(pixels, out);
    }
}

#[inline(never)]
#[simd]
fn run<S: Blocks>(simd: S, swizzle: &Swizzle, pixels: &[u8], out: &mut [u8]) {
    let (
        len,
        &Swizzle {
            order,
            constants,
            from,
            to,
        },
    ) = (S::u8s::LEN, swizzle);
    let shuffle @ [order, constants] = [simd.repeat(order), simd.repeat(constants)];
    // The common sizes get loops with constant offsets.
    let groups = match (from, to) {
        (16, 16) => in_groups(simd, shuffle, (16, 16), pixels, out),
        (12, 16) => in_groups(simd, shuffle, (12, 16), pixels, out),
        (16, 12) => in_groups(simd, shuffle, (16, 12), pixels, out),
        _ => in_groups(simd, shuffle, (from.min(16), to.min(16)), pixels, out),
    };
    let (pixels, out) = (
        &pixels[groups * len / 4 * from..],
        &mut out[groups * len / 4 * to..],
    );
    for (index, at) in (0..pixels.len()).step_by(from).enumerate() {
        let (mut staged, out) = ([0; 16], &mut out[index * to..]);
        match pixels[at..].first_chunk() {
            Some(block) => staged = *block,
            None => staged[..pixels.len() - at].copy_from_slice(&pixels[at..]),
        }
        let v = simd.shuffle(simd.repeat(staged), order) | constants;
        let block: u8x16<S> = simd.block(v, 0);
        match out.first_chunk_mut() {
            Some(out) => block.store_array(out),
            None => out.copy_from_slice(&block.as_slice()[..out.len()]),
        }
    }
}

/// Does as many groups of four vectors as surely fit, and returns their number.
#[inline(always)]
fn in_groups<S: Blocks>(
    simd: S,
    [order, constants]: [S::u8s; 2],
    (from, to): (usize, usize),
    mut pixels: &[u8],
    mut out: &mut [u8],
) -> usize {
    let (len, blocks, mut groups) = (S::u8s::LEN, S::u8s::LEN / 16, 0);
    while pixels.len() >= 4 * len && out.len() >= 4 * len {
        for index in 0..4 {
            let v = simd.shuffle(
                simd.read_apart(&pixels[..4 * len], index * blocks * from, from),
                order,
            ) | constants;
            let out = &mut out[..4 * len][index * blocks * to..];
            if to == 16 {
                v.store_slice(&mut out[..len]);
                continue;
            }
            // Each block's spare bytes are overwritten by the next.
            for block in 0..blocks {
                simd.block(v, block)
                    .store_slice(&mut out[block * to..][..16]);
            }
        }
        (pixels, out, groups) = (
            &pixels[4 * blocks * from..],
            &mut out[4 * blocks * to..],
            groups + 1,
        );
    }
    groups
}

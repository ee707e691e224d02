//! Between planes and pixels, by moving bytes. No row needs padding.

use std::array;

use fearless_simd::prelude::*;
use fearless_simd_macros::simd;
use wavelane_math::Isa;

use super::blocks::{Blocks, with_blocks};

/// Evaluates an expression with a token and a constant for the size of a sample.
macro_rules! sized {
    ($isa:expr, $bytes:expr, $simd:ident, $name:ident => $body:expr) => {
        match $bytes {
            1 => with_blocks!($isa, $simd => { const $name: usize = 1; $body }),
            2 => with_blocks!($isa, $simd => { const $name: usize = 2; $body }),
            _ => with_blocks!($isa, $simd => { const $name: usize = 4; $body }),
        }
    };
}

/// Fills `out` with pixels of `channels` samples of `bytes` each, taken from `row(channel)`.
#[inline]
pub fn interleave<'a>(
    isa: Isa,
    channels: usize,
    bytes: usize,
    row: impl Fn(usize) -> &'a [u8],
    out: &mut [u8],
) {
    match (channels, bytes) {
        // `memcpy` can be ten times as slow, if the rows start at nearly the same place in a page.
        (1, _) => with_blocks!(isa, simd => merge::<_, 1, 1>(simd, [row(0)], out)),
        (2, _) => merge_any::<2>(isa, bytes, array::from_fn(row), out),
        (3, _) => merge_any::<3>(isa, bytes, array::from_fn(row), out),
        (4, _) => merge_any::<4>(isa, bytes, array::from_fn(row), out),
        (_, 1) => scatter::<1>(channels, &row, out),
        (_, 2) => scatter::<2>(channels, &row, out),
        _ => scatter::<4>(channels, &row, out),
    }
}

fn scatter<'a, const BYTES: usize>(
    channels: usize,
    row: &dyn Fn(usize) -> &'a [u8],
    out: &mut [u8],
) {
    let out = out.as_chunks_mut::<BYTES>().0;
    for channel in 0..channels {
        for (pixel, sample) in out
            .chunks_exact_mut(channels)
            .zip(row(channel).as_chunks().0)
        {
            pixel[channel] = *sample;
        }
    }
}

fn merge_any<const N: usize>(isa: Isa, bytes: usize, rows: [&[u8]; N], out: &mut [u8]) {
    sized!(isa, bytes, simd, BYTES => merge::<_, N, BYTES>(simd, rows, out));
}

#[inline(never)]
#[simd]
fn merge<S: Blocks, const N: usize, const BYTES: usize>(
    simd: S,
    mut rows: [&[u8]; N],
    out: &mut [u8],
) {
    let (len, total) = (S::u8s::LEN, out.len() / N);
    for row in &mut rows {
        *row = &row[..total];
    }
    let (mut v, fence) = ([S::u8s::splat(simd, 0); N], simd.fence());
    if total < len {
        let (mut staged, mut group) = ([0; 32], [[0; 32]; N]);
        for channel in 0..N {
            staged[..total].copy_from_slice(rows[channel]);
            v[channel] = simd.read(&staged, 0);
        }
        merge_group::<S, N, BYTES>(simd, v, fence, group.as_flattened_mut());
        return out.copy_from_slice(&group.as_flattened()[..out.len()]);
    }
    for_groups(
        total,
        len,
        to_boundary(out, N).next_multiple_of(BYTES),
        #[inline(always)]
        |at| {
            for channel in 0..N {
                v[channel] = simd.read(rows[channel], at);
            }
            let out = &mut out[N * at..][..N * len];

            merge_group::<S, N, BYTES>(simd, v, fence, out);
        },
    );
}

/// How many items of `size` bytes to skip so that stores to `out` do not straddle cache lines, as
/// half of them would in the usual allocation: one that is aligned to 16 bytes and no more.
#[inline(always)]
pub(super) fn to_boundary(out: &[u8], size: usize) -> usize {
    (out.as_ptr().addr() & 16) >> size.trailing_zeros()
}

/// Calls `group` for the start of each `len` of `total`, which is no less. The first may overlap
/// the second, which starts at `skip` unless that is 0, and the last may overlap the one before.
#[inline(always)]
fn for_groups(total: usize, len: usize, skip: usize, mut group: impl FnMut(usize)) {
    let (mut at, last) = (skip, total - len);
    if skip > 0 {
        group(0);
    }
    while at + len < last {
        group(at);
        group(at + len);
        at += 2 * len;
    }
    if at < last {
        group(at);
    }
    group(last);
}

/// Interleaves one vector of each channel.
#[inline(always)]
pub(super) fn merge_group<S: Blocks, const N: usize, const BYTES: usize>(
    simd: S,
    v: [S::u8s; N],
    fence: S::u8s,
    out: &mut [u8],
) {
    match N {
        1 => (v[0] | fence).store_slice(&mut out[..S::u8s::LEN]),
        2 => simd.write_by_blocks(simd.zip(BYTES, v[0], v[1]), out),
        3 => {
            let mut v = [v[0], v[1], v[2]];
            for (v, order) in v.iter_mut().zip(const { Three::new(BYTES).orders }) {
                *v = simd.shuffle(*v, simd.repeat(order));
            }
            blend_three::<S, BYTES>(simd, v, out);
        }
        _ => {
            let (first, second) = (simd.zip(BYTES, v[0], v[1]), simd.zip(BYTES, v[2], v[3]));
            let [a, b] = simd.zip(2 * BYTES, first[0], second[0]);
            let [c, d] = simd.zip(2 * BYTES, first[1], second[1]);
            simd.write_by_blocks([a | fence, b | fence, c | fence, d | fence], out);
        }
    }
}

/// A block of each of three channels makes three blocks of pixels. Three is coprime to the number
/// of samples in a block, so no two samples of a channel land at the same place in their blocks: one
/// shuffle puts them all in place, and each block of pixels is a blend of the three channels.
#[derive(Clone, Copy)]
pub(super) struct Three {
    /// The shuffle of each channel, and its inverse.
    pub orders: [[u8; 16]; 3],
    inverses: [[u8; 16]; 3],
    /// The channel that owns each byte of the blocks of pixels.
    owners: [[u8; 16]; 3],
}

impl Three {
    pub const fn new(bytes: usize) -> Self {
        let (mut orders, mut inverses, mut owners) = ([[0; 16]; 3], [[0; 16]; 3], [[0; 16]; 3]);
        let mut at = 0;
        while at < 48 {
            let (place, channel) = (at / bytes / 3 * bytes + at % bytes, at / bytes % 3);
            orders[channel][at % 16] = place as u8;
            inverses[channel][place] = (at % 16) as u8;
            owners[at / 16][at % 16] = channel as u8;
            at += 1;
        }
        Self {
            orders,
            inverses,
            owners,
        }
    }
}

/// Writes the pixels of three channels that have had their shuffles.
#[inline(always)]
pub(super) fn blend_three<S: Blocks, const BYTES: usize>(simd: S, v: [S::u8s; 3], out: &mut [u8]) {
    let mut pixels = v;
    for (pixels, owners) in pixels.iter_mut().zip(const { Three::new(BYTES).owners }) {
        let owners = simd.repeat(owners);
        *pixels = owners
            .simd_eq(0)
            .select(v[0], owners.simd_eq(1).select(v[1], v[2]));
    }
    simd.write_by_blocks(pixels, out);
}

/// Gives each of one to four `rows` its samples, of `bytes` each, from all of `pixels`.
pub fn deinterleave(isa: Isa, bytes: usize, pixels: &[u8], rows: &mut [&mut [u8]]) {
    match rows {
        [a] => a[..pixels.len()].copy_from_slice(pixels),
        [a, b] => sized!(isa, bytes, simd, BYTES => split::<_, 2, BYTES>(simd, pixels, [a, b])),
        [a, b, c] => {
            sized!(isa, bytes, simd, BYTES => split::<_, 3, BYTES>(simd, pixels, [a, b, c]))
        }
        [a, b, c, d] => {
            sized!(isa, bytes, simd, BYTES => split::<_, 4, BYTES>(simd, pixels, [a, b, c, d]))
        }
        _ => unreachable!("a format has at most four channels"),
    }
}

#[inline(never)]
#[simd]
fn split<S: Blocks, const N: usize, const BYTES: usize>(
    simd: S,
    pixels: &[u8],
    rows: [&mut [u8]; N],
) {
    let (len, total) = (S::u8s::LEN, pixels.len() / N);
    let rows = rows.map(|row| &mut row[..total]);
    if total < len {
        let mut group = [[0; 32]; N];
        group.as_flattened_mut()[..pixels.len()].copy_from_slice(pixels);
        let v = split_group::<S, N, BYTES>(simd, group.as_flattened());
        for channel in 0..N {
            rows[channel].copy_from_slice(&v[channel].as_slice()[..total]);
        }
        return;
    }
    for_groups(
        total,
        len,
        to_boundary(rows[0], 1).next_multiple_of(BYTES),
        #[inline(always)]
        |at| {
            let pixels = &pixels[N * at..][..N * len];

            let v = split_group::<S, N, BYTES>(simd, pixels);
            for channel in 0..N {
                v[channel].store_slice(&mut rows[channel][at..at + len]);
            }
        },
    );
}

#[inline(always)]
pub(super) fn split_group<S: Blocks, const N: usize, const BYTES: usize>(
    simd: S,
    pixels: &[u8],
) -> [S::u8s; N] {
    let mut v = [S::u8s::splat(simd, 0); N];
    for (index, v) in v.iter_mut().enumerate() {
        *v = simd.read_apart(pixels, 16 * index, 16 * N);
        if N != 3 && N * BYTES < 16 {
            *v = simd.shuffle(*v, simd.repeat(const { by_channel(N, BYTES) }));
        }
    }
    match N {
        2 => [v[0], v[1]] = simd.zip(8, v[0], v[1]),
        3 => {
            let (three, blocks) = (const { Three::new(BYTES) }, v);
            for (channel, v) in v.iter_mut().enumerate() {
                let first = simd.repeat(three.owners[0]).simd_eq(channel as u8);
                let second = simd.repeat(three.owners[1]).simd_eq(channel as u8);
                let blend = first.select(blocks[0], second.select(blocks[1], blocks[2]));
                *v = simd.shuffle(blend, simd.repeat(three.inverses[channel]));
            }
        }
        _ => {
            let (first, second) = (simd.zip(4, v[0], v[1]), simd.zip(4, v[2], v[3]));
            [v[0], v[1]] = simd.zip(8, first[0], second[0]);
            [v[2], v[3]] = simd.zip(8, first[1], second[1]);
        }
    }
    v
}

/// The shuffle that sorts a block of whole pixels by channel.
const fn by_channel(channels: usize, bytes: usize) -> [u8; 16] {
    let (mut order, mut at) = ([0; 16], 0);
    while at < 16 {
        let (pixel, channel) = (at / bytes / channels, at / bytes % channels);
        order[(channel * (16 / channels) + pixel * bytes + at % bytes) % 16] = at as u8;
        at += 1;
    }
    order
}

/// Packs `luma` and half as much of each chroma row as YUYV, or else UYVY.
pub fn pack_422(isa: Isa, luma_first: bool, [luma, u, v]: [&[u8]; 3], out: &mut [u8]) {
    #[inline(never)]
    #[simd]
    fn run<S: Blocks, const LUMA_FIRST: bool>(simd: S, [luma, u, v]: [&[u8]; 3], out: &mut [u8]) {
        let (len, pairs) = (S::u8s::LEN, luma.len() / 2);
        let whole = if pairs < len { 0 } else { pairs };
        if whole > 0 {
            let (luma, u, v, out) = (
                &luma[..2 * pairs],
                &u[..pairs],
                &v[..pairs],
                &mut out[..4 * pairs],
            );
            for_groups(
                pairs,
                len,
                to_boundary(out, 4),
                #[inline(always)]
                |at| {
                    let (luma, out) = (&luma[2 * at..][..2 * len], &mut out[4 * at..][..4 * len]);
                    let chroma = simd.zip(1, simd.read(u, at), simd.read(v, at));
                    let luma = [simd.read_apart(luma, 0, 32), simd.read_apart(luma, 16, 32)];
                    let (first, second) = if LUMA_FIRST {
                        (luma, chroma)
                    } else {
                        (chroma, luma)
                    };
                    let ([a, b], [c, d]) = (
                        simd.zip(1, first[0], second[0]),
                        simd.zip(1, first[1], second[1]),
                    );
                    simd.write_by_blocks([a, b, c, d], out);
                },
            );
        }
        for at in whole..luma.len().div_ceil(2) {
            let (y0, y1) = (luma[2 * at], luma[(2 * at + 1).min(luma.len() - 1)]);
            let pair = if LUMA_FIRST {
                [y0, u[at], y1, v[at]]
            } else {
                [u[at], y0, v[at], y1]
            };
            out[4 * at..][..4].copy_from_slice(&pair);
        }
    }
    match luma_first {
        true => with_blocks!(isa, simd => run::<_, true>(simd, [luma, u, v], out)),
        false => with_blocks!(isa, simd => run::<_, false>(simd, [luma, u, v], out)),
    }
}

/// The inverse of [`pack_422`]. The length of `luma` is the width.
pub fn unpack_422(isa: Isa, luma_first: bool, pixels: &[u8], rows: [&mut [u8]; 3]) {
    #[inline(never)]
    #[simd]
    fn run<S: Blocks>(simd: S, luma_first: bool, pixels: &[u8], [luma, u, v]: [&mut [u8]; 3]) {
        let (len, pairs, fence) = (S::u8s::LEN, luma.len() / 2, simd.fence());
        let whole = if pairs < len { 0 } else { pairs };
        for index in 0..whole.div_ceil(len) {
            let at = (index * len).min(pairs - len);
            let [a, b, c, d] = split_group::<S, 4, 1>(simd, &pixels[4 * at..][..4 * len]);
            let [y0, cb, y1, cr] = if luma_first {
                [a, b, c, d]
            } else {
                [b, a, d, c]
            };
            merge_group::<S, 2, 1>(simd, [y0, y1], fence, &mut luma[2 * at..][..2 * len]);
            cb.store_slice(&mut u[at..at + len]);
            cr.store_slice(&mut v[at..at + len]);
        }
        let first_chroma = usize::from(luma_first);
        for x in 2 * whole..luma.len() {
            luma[x] = pixels[2 * x + 1 - first_chroma];
            let pair = &pixels[x / 2 * 4 + first_chroma..];
            (u[x / 2], v[x / 2]) = (pair[0], pair[2]);
        }
    }
    with_blocks!(isa, simd => run(simd, luma_first, pixels, rows));
}

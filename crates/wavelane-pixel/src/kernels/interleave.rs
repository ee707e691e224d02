//! Planes to pixels, by moving bytes.

use std::array;

use fearless_simd::{prelude::*, u8x16};
use fearless_simd_macros::simd;
use wavelane_math::{Isa, dispatch};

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
        (1, _) => out.copy_from_slice(&row(0)[..out.len()]),
        (2, _) => shuffle::<2>(isa, bytes, array::from_fn(row), out),
        (3, _) => shuffle::<3>(isa, bytes, array::from_fn(row), out),
        (4, _) => shuffle::<4>(isa, bytes, array::from_fn(row), out),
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

#[inline]
fn shuffle<const N: usize>(isa: Isa, bytes: usize, rows: [&[u8]; N], out: &mut [u8]) {
    match bytes {
        1 => dispatch!(isa, simd => shuffle_row::<_, N, 1>(simd, &rows, out)),
        2 => dispatch!(isa, simd => shuffle_row::<_, N, 2>(simd, &rows, out)),
        _ => dispatch!(isa, simd => shuffle_row::<_, N, 4>(simd, &rows, out)),
    }
}

#[simd]
fn shuffle_row<S: Simd, const N: usize, const BYTES: usize>(
    simd: S,
    rows: &[&[u8]; N],
    out: &mut [u8],
) {
    let len = S::u8s::LEN;
    let mut groups = out.chunks_exact_mut(N * len);
    let mut at = 0;
    for group in &mut groups {
        shuffle_group::<S, N, BYTES>(simd, rows, at, group);
        at += len;
    }
    let rest = groups.into_remainder();
    if !rest.is_empty() {
        let mut group = [[0; 64]; N];
        shuffle_group::<S, N, BYTES>(simd, rows, at, group.as_flattened_mut());
        rest.copy_from_slice(&group.as_flattened()[..rest.len()]);
    }
}

/// Interleaves one vector of each row.
#[inline(always)]
fn shuffle_group<S: Simd, const N: usize, const BYTES: usize>(
    simd: S,
    rows: &[&[u8]; N],
    at: usize,
    out: &mut [u8],
) {
    let len = S::u8s::LEN;
    let mut v = [S::u8s::splat(simd, 0); 4];
    for channel in 0..N {
        v[channel] = S::u8s::from_slice(simd, &rows[channel][at..at + len]);
    }
    match N {
        2 => (v[0], v[1]) = zip::<S>(BYTES, v[0], v[1]),
        3 => return three::<S, BYTES>(simd, [v[0], v[1], v[2]], out),
        _ => {
            let (first, second) = (zip::<S>(BYTES, v[0], v[1]), zip::<S>(BYTES, v[2], v[3]));
            (v[0], v[1]) = zip::<S>(2 * BYTES, first.0, second.0);
            (v[2], v[3]) = zip::<S>(2 * BYTES, first.1, second.1);
        }
    }
    for index in 0..N {
        v[index].store_slice(&mut out[index * len..][..len]);
    }
}

/// Alternates the elements of `a` and `b`, which have `bytes` each.
#[inline(always)]
fn zip<S: Simd>(bytes: usize, a: S::u8s, b: S::u8s) -> (S::u8s, S::u8s) {
    #[inline(always)]
    fn of<S: Simd, V: SimdBase<S, ByteVector = S::u8s>>(a: S::u8s, b: S::u8s) -> (S::u8s, S::u8s) {
        let (low, high) = V::from_bytes(a).interleave(V::from_bytes(b));
        (low.to_bytes(), high.to_bytes())
    }
    match bytes {
        1 => a.interleave(b),
        2 => of::<S, S::u16s>(a, b),
        4 => of::<S, S::u32s>(a, b),
        _ => of::<S, S::u64s>(a, b),
    }
}

/// A 16-byte block of each channel makes three blocks of pixels. Three is coprime to the number of
/// samples in a block, so no two samples of a channel land at the same place in their blocks: one
/// shuffle puts them all in place, and each block of pixels is a blend of the three channels.
#[inline(always)]
fn three<S: Simd, const BYTES: usize>(simd: S, mut v: [S::u8s; 3], out: &mut [u8]) {
    let (orders, owners) = const { three_tables(BYTES) };
    for channel in 0..3 {
        v[channel] = v[channel].swizzle_dyn_within_blocks(repeat(simd, orders[channel]));
    }
    for (phase, owners) in owners.into_iter().enumerate() {
        let owners = repeat(simd, owners);
        let pixels = owners
            .simd_eq(0)
            .select(v[0], owners.simd_eq(1).select(v[1], v[2]));
        for (block, bytes) in pixels.as_slice().chunks_exact(16).enumerate() {
            out[(3 * block + phase) * 16..][..16].copy_from_slice(bytes);
        }
    }
}

/// The shuffle of each channel, and the channel that owns each byte of the three blocks of pixels.
const fn three_tables(bytes: usize) -> ([[u8; 16]; 3], [[u8; 16]; 3]) {
    let (mut orders, mut owners) = ([[0; 16]; 3], [[0; 16]; 3]);
    let mut at = 0;
    while at < 48 {
        let (pixel, channel) = (at / bytes / 3, at / bytes % 3);
        orders[channel][at % 16] = (pixel * bytes + at % bytes) as u8;
        owners[at / 16][at % 16] = channel as u8;
        at += 1;
    }
    (orders, owners)
}

/// The same 16 bytes in every block of a vector.
#[inline(always)]
pub(super) fn repeat<S: Simd>(simd: S, block: [u8; 16]) -> S::u8s {
    S::u8s::block_splat(u8x16::load_array(simd, block))
}

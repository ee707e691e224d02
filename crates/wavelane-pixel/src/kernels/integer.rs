//! Steps from integers to integers.

use bytemuck::Pod;
use fearless_simd::{prelude::*, u8x16};
use fearless_simd_macros::simd;
use wavelane_math::{Isa, dispatch};

use crate::{Depth, step::Table};

/// Widens samples to `bytes` each, and extends their sign.
pub fn extend(depth: Depth, samples: &[u8], bytes: usize, out: &mut [u8]) {
    // The compiler vectorises these loops with the instructions that every processor has.
    fn run<A: Pod + Into<u32>, B: Pod>(
        depth: Depth,
        samples: &[u8],
        out: &mut [u8],
        cut: impl Fn(u32) -> B,
    ) {
        let out: &mut [B] = bytemuck::cast_slice_mut(out);
        let (mask, sign) = (
            u32::MAX >> (32 - depth.bits),
            depth.min().unsigned_abs() as u32,
        );
        for (&sample, out) in first::<A>(samples, out.len()).iter().zip(out) {
            *out = cut(((sample.into() ^ sign) & mask).wrapping_sub(sign));
        }
    }
    match (depth.bytes(), bytes) {
        (1, 1) => run::<u8, _>(depth, samples, out, |v| v as u8),
        (1, 2) => run::<u8, _>(depth, samples, out, |v| v as u16),
        (1, _) => run::<u8, _>(depth, samples, out, |v| v),
        (2, 2) => run::<u16, _>(depth, samples, out, |v| v as u16),
        (2, _) => run::<u16, _>(depth, samples, out, |v| v),
        _ => run::<u32, _>(depth, samples, out, |v| v),
    }
}

fn first<T: Pod>(bytes: &[u8], count: usize) -> &[T] {
    bytemuck::cast_slice(&bytes[..count * size_of::<T>()])
}

/// Fills `out` with the entries, of up to four bytes, that `indices` name.
pub fn look_up(isa: Isa, table: &Table, indices: &[u8], out: &mut [u8]) {
    match table.index_bytes {
        1 if table.entry_bytes == 1 && table.len <= 8 * isa_bytes(isa) => {
            dispatch!(isa, simd => shuffle(simd, table, indices, out))
        }
        1 => gather::<u8>(table, indices, out),
        2 => gather::<u16>(table, indices, out),
        _ => gather::<u32>(table, indices, out),
    }
}

fn isa_bytes(isa: Isa) -> usize {
    fn of<S: Simd>(_: S) -> usize {
        S::u8s::LEN
    }
    if isa.level().is_fallback() {
        0
    } else {
        dispatch!(isa, simd => of(simd))
    }
}

/// A shuffle for each 16 entries. With enough lanes, that beats a load for each index.
#[inline(never)]
#[simd]
fn shuffle<S: Simd>(simd: S, table: &Table, indices: &[u8], out: &mut [u8]) {
    let (len, last) = (S::u8s::LEN, (table.len.min(256) - 1) as u8);
    let blocks = &table.bytes.as_chunks().0[..=usize::from(last / 16)];
    for (out, indices) in out.chunks_mut(len).zip(indices.chunks_exact(len)) {
        let indices = S::u8s::from_slice(simd, indices).min(last);
        let (low, mut high, mut values) = (indices & 15, indices & 0xf0, indices);
        for block in blocks {
            let entries = S::u8s::block_splat(u8x16::load_array_ref(simd, block));
            values = high
                .simd_eq(0)
                .select(entries.swizzle_dyn_within_blocks(low), values);
            high -= 16;
        }
        match out.len() == len {
            true => values.store_slice(out),
            false => out.copy_from_slice(&values.as_slice()[..out.len()]),
        }
    }
}

fn gather<I: Pod + Into<u32>>(table: &Table, indices: &[u8], out: &mut [u8]) {
    let indices = first::<I>(indices, out.len() / table.entry_bytes);
    match table.entry_bytes {
        1 => gather_sized::<I, 1, 1>(table, indices, out),
        2 => gather_sized::<I, 2, 2>(table, indices, out),
        3 => gather_sized::<I, 3, 4>(table, indices, out),
        _ => gather_sized::<I, 4, 4>(table, indices, out),
    }
}

/// One load and one store for each entry, whose padding the next entry overwrites.
fn gather_sized<I: Pod + Into<u32>, const BYTES: usize, const PADDED: usize>(
    table: &Table,
    indices: &[I],
    out: &mut [u8],
) {
    let entries = table.bytes.as_chunks::<PADDED>().0;
    // With a known length, a byte needs neither clamp nor check.
    let entries = if size_of::<I>() == 1 {
        &entries[..256]
    } else {
        entries
    };
    let entry = |index: I| &entries[(index.into() as usize).min(entries.len() - 1)];
    const RUN: usize = 16;
    let whole = indices.len().saturating_sub(1) / RUN;
    for (run, indices) in indices.as_chunks::<RUN>().0[..whole].iter().enumerate() {
        let out = &mut out[run * RUN * BYTES..][..(RUN - 1) * BYTES + PADDED];
        for (x, &index) in indices.iter().enumerate() {
            out[x * BYTES..][..PADDED].copy_from_slice(entry(index));
        }
    }
    let rest = out[whole * RUN * BYTES..].chunks_exact_mut(BYTES);
    for (out, &index) in rest.zip(&indices[whole * RUN..]) {
        out.copy_from_slice(&entry(index)[..BYTES]);
    }
}

//! RGB to 4:2:0.

use std::{array, hint::black_box};

use fearless_simd::prelude::*;
use fearless_simd_macros::simd;
use wavelane_math::Isa;

use super::{MOST, is_cr_first, quads};
use crate::{
    Format, Siting,
    convert::Bands,
    formula::fixed,
    kernels::blocks::{Blocks, with_blocks},
};

#[derive(Clone, Debug)]
pub struct ToYuv {
    channels: usize,
    /// The shuffle that makes the four pixels at the start of a block R G B G, or if Cb comes first
    /// B G R G.
    order: [u8; 16],
    /// In that order.
    factors: fixed::ToYuv,
    is_left: bool,
}

impl ToYuv {
    pub fn new(rgb: Format, yuv: Format, mut factors: fixed::ToYuv, siting: Siting) -> Self {
        let order = &rgb.shapes()[0].channels;
        let place = |channel| order.iter().position(|&c| c == channel).expect("it is RGB") as u8;
        let mut colors = [0, 1, 2, 1];
        if !is_cr_first(yuv) {
            colors.swap(0, 2);
            factors.parts.reverse();
            factors.weights.reverse();
            factors.cross.reverse();
        }
        Self {
            channels: order.len(),
            order: array::from_fn(|at| (at / 4 * order.len()) as u8 + place(colors[at % 4])),
            factors,
            is_left: siting == Siting::Left,
        }
    }

    pub fn run(&self, isa: Isa, bands: &mut Bands) {
        call!(picture, isa, self, bands);
    }
}

/// The factors of [`ToYuv`] in every lane, and its shuffles.
struct Vectors<S: Simd> {
    /// For four pixels at the start of a block, and at its end.
    order: [S::u8s; 2],
    parts: S::i8s,
    weights: S::i16s,
    black: S::u8s,
    differences: S::i8s,
    cross: S::i16s,
    gain: S::i16s,
    /// The shuffle that swaps neighbouring words.
    swap: S::u8s,
    /// The shuffle that puts the even bytes of each eight before the odd ones.
    unzip: S::u8s,
    /// The same for all sixteen.
    sort: S::u8s,
}

#[inline(never)]
#[simd]
fn picture<S: Blocks, const N: usize, const LEFT: bool, const JOINT: bool>(
    simd: S,
    plan: &ToYuv,
    bands: &mut Bands,
) {
    let (order, factors) = (simd.repeat(plan.order), plan.factors);
    // Four pixels have half the weight of those around a sample on the left.
    let scale = factors.scale * if LEFT { 1 } else { 2 };
    // The compiler would replace shuffles that it knows with longer sequences.
    let [swap, unzip, sort] = black_box([
        [2, 3, 0, 1, 6, 7, 4, 5, 10, 11, 8, 9, 14, 15, 12, 13],
        [0, 2, 4, 6, 1, 3, 5, 7, 8, 10, 12, 14, 9, 11, 13, 15],
        [0, 2, 4, 6, 8, 10, 12, 14, 1, 3, 5, 7, 9, 11, 13, 15],
    ]);
    let vectors = Vectors::<S> {
        order: [order, order + (16 - 4 * N) as u8],
        parts: quads(simd, factors.parts).bitcast(),
        weights: quads(simd, factors.weights).bitcast(),
        black: S::u8s::splat(simd, factors.black),
        differences: quads(simd, [scale, -scale, scale, -scale]).bitcast(),
        cross: quads(simd, factors.cross).bitcast(),
        gain: S::i16s::splat(simd, factors.gain),
        swap: simd.repeat(swap),
        unzip: simd.repeat(unzip),
        sort: simd.repeat(sort),
    };
    let (height, input, mut spare) = (bands.height, &bands.from[0], Vec::new());
    let [luma, first, rest @ ..] = &mut bands.to[..] else {
        unreachable!("4:2:0 has chroma")
    };
    for y in (0..height.div_ceil(2)).map(|pair| 2 * pair) {
        let rgb = [input.row(y), input.row((y + 1).min(height - 1))];
        let second = if JOINT { &mut [] } else { rest[0].row_mut(y) };
        let luma = luma.pair_mut(y, height, &mut spare);
        pair::<S, N, LEFT, JOINT>(simd, &vectors, rgb, luma, [first.row_mut(y), second]);
    }
}

#[inline(always)]
fn pair<S: Blocks, const N: usize, const LEFT: bool, const JOINT: bool>(
    simd: S,
    vectors: &Vectors<S>,
    rgb: [&[u8]; 2],
    [top, bottom]: [&mut [u8]; 2],
    [first, second]: [&mut [u8]; 2],
) {
    let (len, width) = (S::u8s::LEN, top.len());
    let mut before = S::u8s::splat(simd, 0);
    if LEFT {
        // The first pixel stands in for the one before it.
        let mut sum = S::i16s::splat(simd, 0);
        for row in rgb {
            let pixel = quads(simd, [row[0], row[1], row[2], row[N - 1]]);
            sum += simd.dot_bytes(simd.shuffle(pixel, vectors.order[0]), vectors.differences);
        }
        before = simd.shuffle(sum.to_bytes(), quads(simd, [0u8, 1, 2, 3]));
    }
    let whole = width / len * len;
    let rows = (rgb[0].chunks_exact(N * len)).zip(rgb[1].chunks_exact(N * len));
    let outs = top.chunks_exact_mut(len).zip(bottom.chunks_exact_mut(len));
    // A check of bounds within the loop would cost a tenth of its speed, so each has its own.
    let groups = rows.zip(outs);
    if JOINT {
        for ((rows, outs), both) in groups.zip(first.chunks_exact_mut(len)) {
            let [a, b, chroma] = group::<S, N, LEFT>(simd, vectors, rows.into(), &mut before);
            a.store_slice(outs.0);
            b.store_slice(outs.1);
            chroma.store_slice(both);
        }
    } else {
        let planes = first
            .chunks_exact_mut(len / 2)
            .zip(second.chunks_exact_mut(len / 2));
        for ((rows, outs), planes) in groups.zip(planes) {
            let [a, b, chroma] = group::<S, N, LEFT>(simd, vectors, rows.into(), &mut before);
            a.store_slice(outs.0);
            b.store_slice(outs.1);
            write_planes(simd, vectors, chroma, planes);
        }
    }
    if whole < width {
        // The last pixel stands in for those beyond the edge.
        let (rest, mut rows) = (width - whole, [[[0; N]; MOST]; 2]);
        for (staged, row) in rows.iter_mut().zip(rgb) {
            let pixels = &row.as_chunks::<N>().0[whole..];
            staged[..rest].copy_from_slice(pixels);
            staged[rest] = pixels[rest - 1];
        }
        let rows = [rows[0].as_flattened(), rows[1].as_flattened()];
        let [a, b, chroma] = group::<S, N, LEFT>(simd, vectors, rows, &mut before);
        top[whole..].copy_from_slice(&a.as_slice()[..rest]);
        bottom[whole..].copy_from_slice(&b.as_slice()[..rest]);
        if JOINT {
            first[whole..].copy_from_slice(&chroma.as_slice()[..rest.next_multiple_of(2)]);
        } else {
            let planes = (&mut first[whole / 2..], &mut second[whole / 2..]);
            write_planes(simd, vectors, chroma, planes);
        }
    }
}

/// Both rows of luma, and pairs of chroma. `before` ends with the differences of the column to the
/// left.
#[inline(always)]
fn group<S: Blocks, const N: usize, const LEFT: bool>(
    simd: S,
    vectors: &Vectors<S>,
    rows: [&[u8]; 2],
    before: &mut S::u8s,
) -> [S::u8s; 3] {
    let mut sums = [S::i16s::splat(simd, 0); 4];
    let top = luma::<S, N>(simd, vectors, rows[0], &mut sums);
    let bottom = luma::<S, N>(simd, vectors, rows[1], &mut sums);
    let [even0, odd0] = columns(simd, sums[0], sums[1]);
    let [even1, odd1] = columns(simd, sums[2], sums[3]);
    let mut sums = [even0 + odd0, even1 + odd1];
    if LEFT {
        let (last, odd) = (S::u8s::LEN / 16 - 1, odd1.to_bytes());
        let earlier = S::i16s::from_bytes(simd.pair(simd.block(*before, last), simd.block(odd, 0)));
        sums[0] += even0 + earlier.slide_within_blocks::<6>(odd0);
        sums[1] += even1 + odd0.slide_within_blocks::<6>(odd1);
        *before = odd;
    }
    for sum in &mut sums {
        let other = simd.shuffle(sum.to_bytes(), vectors.swap).bitcast();
        *sum += simd.multiply_round(other, vectors.cross);
        *sum = simd.multiply_round(*sum, vectors.gain);
    }
    [
        top,
        bottom,
        simd.pack_signed(sums[0], sums[1]).cast_unsigned() ^ 128,
    ]
}

/// A row's luma. Adds its differences from green to `sums`.
#[inline(always)]
fn luma<S: Blocks, const N: usize>(
    simd: S,
    vectors: &Vectors<S>,
    row: &[u8],
    sums: &mut [S::i16s; 4],
) -> S::u8s {
    let mut luma = [S::u32s::splat(simd, 0); 4];
    for quad in 0..4 {
        let block = simd.read_apart(row, (4 * N * quad).min(16 * N - 16), 16 * N);
        let pixels = simd.shuffle(block, vectors.order[quad / 3]);
        let parts = simd.dot_bytes(pixels, vectors.parts);
        luma[quad] = parts.pairwise_dot_product(vectors.weights).bitcast();
        sums[quad] += simd.dot_bytes(pixels, vectors.differences);
    }
    // The upper words keep four bits of fraction, which is all that rounding looks at.
    let mut words = [S::i16s::splat(simd, 1 << 11); 2];
    for (half, words) in words.iter_mut().enumerate() {
        let upper = (luma[2 * half] >> 16) | (luma[2 * half + 1] & 0xffff_0000);
        *words = simd.multiply_round(upper.bitcast(), *words);
    }
    simd.shuffle(simd.pack_bytes(words[0], words[1]), vectors.unzip) + vectors.black
}

/// The even and the odd ones of eight pixels in each block.
#[inline(always)]
fn columns<S: Blocks>(simd: S, a: S::i16s, b: S::i16s) -> [S::i16s; 2] {
    let [low, high] = simd.zip(4, a.to_bytes(), b.to_bytes());
    let [even, odd] = simd.zip(4, low, high);
    [even.bitcast(), odd.bitcast()]
}

/// Fills both rows from pairs of chroma.
#[inline(always)]
fn write_planes<S: Blocks>(
    simd: S,
    vectors: &Vectors<S>,
    pairs: S::u8s,
    (first, second): (&mut [u8], &mut [u8]),
) {
    let halves = simd.shuffle(pairs, vectors.sort);
    // Stores of eight bytes are quicker than a shuffle across blocks.
    for (index, (first, second)) in first.chunks_mut(8).zip(second.chunks_mut(8)).enumerate() {
        let block = simd.block(halves, index);
        first.copy_from_slice(&block.as_slice()[..first.len()]);
        second.copy_from_slice(&block.as_slice()[8..][..second.len()]);
    }
}

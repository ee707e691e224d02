//! 4:2:0 to RGB.

use std::hint::black_box;

use fearless_simd::prelude::*;
use fearless_simd_macros::simd;
use wavelane_math::Isa;

use super::{MOST, is_cr_first, quads};
use crate::{
    Format, Siting,
    convert::Bands,
    formula::fixed,
    kernels::{
        blocks::{Blocks, with_blocks},
        interleave::{Three, blend_three, merge_group},
    },
};

const HALVES_ZIPPED: [u8; 16] = [0, 8, 1, 9, 2, 10, 3, 11, 4, 12, 5, 13, 6, 14, 7, 15];

#[derive(Clone, Debug)]
pub struct FromYuv {
    channels: usize,
    alpha_first: bool,
    /// Whether the first colour in memory depends on the second chroma channel.
    crossed: bool,
    /// Those of chroma are the first colour's in it and in green, and the last's in green and in it.
    factors: fixed::FromYuv,
    is_left: bool,
}

impl FromYuv {
    pub fn new(yuv: Format, rgb: Format, mut factors: fixed::FromYuv, siting: Siting) -> Self {
        let order = &rgb.shapes()[0].channels;
        let alpha_first = order[0] == 3;
        let is_red_first = order[usize::from(alpha_first)] == 0;
        factors.chroma.swap(1, 2);
        if !is_red_first {
            factors.chroma.reverse();
        }
        Self {
            channels: order.len(),
            alpha_first,
            crossed: is_red_first != is_cr_first(yuv),
            factors,
            is_left: siting == Siting::Left,
        }
    }

    pub fn run(&self, isa: Isa, bands: &mut Bands) {
        call!(picture, isa, self, bands);
    }
}

/// The factors of [`FromYuv`] in every lane, and its shuffles.
struct Vectors<S: Simd> {
    /// For the even pixels, and the odd ones.
    scales: [S::i8s; 2],
    black: S::i16s,
    chroma: [S::i16s; 4],
    gain: S::i16s,
    /// The shuffles that take the first colour's chroma from pairs, and the last's, to high bytes.
    picks: [S::u8s; 2],
    /// The shuffles that follow packing.
    orders: [S::u8s; 3],
    fence: S::u8s,
    alpha_first: bool,
}

#[inline(never)]
#[simd]
fn picture<S: Blocks, const N: usize, const LEFT: bool, const JOINT: bool>(
    simd: S,
    plan: &FromYuv,
    bands: &mut Bands,
) {
    let (factors, scale) = (plan.factors, plan.factors.scale);
    let pick = simd.repeat([
        128, 0, 128, 2, 128, 4, 128, 6, 128, 8, 128, 10, 128, 12, 128, 14,
    ]);
    let crossed = JOINT && plan.crossed;
    let mut vectors = Vectors::<S> {
        scales: [
            quads(simd, [scale, 0, scale, 0]).bitcast(),
            quads(simd, [0, scale, 0, scale]).bitcast(),
        ],
        black: S::i16s::splat(simd, factors.black),
        chroma: [S::i16s::splat(simd, 0); 4],
        gain: S::i16s::splat(simd, factors.gain),
        picks: [pick + u8::from(crossed), pick + u8::from(!crossed)],
        // The compiler would merge shuffles that it knows into longer sequences.
        orders: [simd.repeat(black_box(HALVES_ZIPPED)); 3],
        fence: simd.fence(),
        alpha_first: plan.alpha_first,
    };
    for (vector, factor) in vectors.chroma.iter_mut().zip(factors.chroma) {
        *vector = S::i16s::splat(simd, factor);
    }
    if N == 3 {
        let orders = const { Three::new(2).orders };
        for (vector, order) in vectors.orders.iter_mut().zip(orders) {
            *vector = simd.shuffle(*vector, simd.repeat(order));
        }
    }
    let (height, output, mut spare) = (bands.height, &mut bands.to[0], Vec::new());
    let [luma, first, last] = match (JOINT, plan.crossed) {
        (true, _) => [0, 1, 1],
        (false, false) => [0, 1, 2],
        (false, true) => [0, 2, 1],
    }
    .map(|plane| &bands.from[plane]);
    for y in (0..height.div_ceil(2)).map(|pair| 2 * pair) {
        let luma = [luma.row(y), luma.row((y + 1).min(height - 1))];
        let rgb = output.pair_mut(y, height, &mut spare);
        pair::<S, N, LEFT, JOINT>(simd, &vectors, luma, [first.row(y), last.row(y)], rgb);
    }
}

#[inline(always)]
fn pair<S: Blocks, const N: usize, const LEFT: bool, const JOINT: bool>(
    simd: S,
    vectors: &Vectors<S>,
    luma: [&[u8]; 2],
    chroma: [&[u8]; 2],
    [top, bottom]: [&mut [u8]; 2],
) {
    let (len, width, picks) = (S::u8s::LEN, luma[0].len(), vectors.picks);
    let whole = width / len * len;
    let outs = (top.chunks_exact_mut(N * len)).zip(bottom.chunks_exact_mut(N * len));
    let rows = luma[0].chunks_exact(len).zip(luma[1].chunks_exact(len));
    for (index, (rows, outs)) in rows.zip(outs).enumerate() {
        let x = index * len;
        let here = read_chroma::<S, JOINT>(simd, picks, chroma, x / 2);
        let next = match (LEFT, x + len < width) {
            (false, _) => here,
            (true, true) => read_chroma::<S, JOINT>(simd, picks, chroma, x / 2 + 1),
            (true, false) => [shift_in_last::<S>(here[0]), shift_in_last::<S>(here[1])],
        };
        let luma = [simd.read(rows.0, 0), simd.read(rows.1, 0)];
        group::<S, N, LEFT>(simd, vectors, luma, [here, next], outs.into());
    }
    if whole < width {
        let (rest, mut staged, mut rows) = (width - whole, [[0; MOST + 2]; 3], [[[0; N]; MOST]; 2]);
        for (staged, luma) in staged.iter_mut().zip(luma) {
            staged[..rest].copy_from_slice(&luma[whole..]);
        }
        for (index, pair) in staged[2].as_chunks_mut().0.iter_mut().enumerate() {
            let at = (whole / 2 + index).min((width - 1) / 2);
            *pair = match JOINT {
                true => [chroma[0][2 * at], chroma[0][2 * at + 1]],
                false => [chroma[0][at], chroma[1][at]],
            };
        }
        let here = read_chroma::<S, true>(simd, picks, [&staged[2], &[]], 0);
        let next = read_chroma::<S, true>(simd, picks, [&staged[2], &[]], usize::from(LEFT));
        let luma = [simd.read(&staged[0], 0), simd.read(&staged[1], 0)];
        let [a, b] = &mut rows;
        let outs = [a.as_flattened_mut(), b.as_flattened_mut()];
        group::<S, N, LEFT>(simd, vectors, luma, [here, next], outs);
        top[N * whole..].copy_from_slice(a[..rest].as_flattened());
        bottom[N * whole..].copy_from_slice(b[..rest].as_flattened());
    }
}

/// The chroma of a group's first colour and of its last, from sample `at` on, as signed high bytes.
#[inline(always)]
fn read_chroma<S: Blocks, const JOINT: bool>(
    simd: S,
    picks: [S::u8s; 2],
    planes: [&[u8]; 2],
    at: usize,
) -> [S::i16s; 2] {
    let (half, mut chroma) = (S::u8s::LEN / 2, [S::i16s::splat(simd, 0); 2]);
    for (index, chroma) in chroma.iter_mut().enumerate() {
        *chroma = if JOINT {
            simd.shuffle(simd.read(planes[0], 2 * at) ^ 128, picks[index])
                .bitcast()
        } else {
            let mut samples = S::u8s::splat(simd, 0);
            samples.as_mut_slice()[..half].copy_from_slice(&planes[index][at..at + half]);
            (samples.widen().0.cast_signed() << 8) ^ i16::MIN
        };
    }
    chroma
}

/// Moves each sample one place down, and repeats the last.
#[inline(always)]
fn shift_in_last<S: Simd>(v: S::i16s) -> S::i16s {
    v.shift_elements_left::<1>(v.as_slice()[S::i16s::LEN - 1])
}

/// What chroma adds to each colour, less black.
#[inline(always)]
fn terms<S: Blocks>(simd: S, vectors: &Vectors<S>, [first, last]: [S::i16s; 2]) -> [S::i16s; 3] {
    let ([a, b, c, d], black) = (vectors.chroma, vectors.black);
    [
        simd.multiply_round(first, a) - black,
        simd.multiply_round(first, b) + simd.multiply_round(last, c) - black,
        simd.multiply_round(last, d) - black,
    ]
}

/// The even pixels take the chroma `here`, and the odd ones its mean with `next`.
#[inline(always)]
fn group<S: Blocks, const N: usize, const LEFT: bool>(
    simd: S,
    vectors: &Vectors<S>,
    luma: [S::u8s; 2],
    [here, next]: [[S::i16s; 2]; 2],
    [top, bottom]: [&mut [u8]; 2],
) {
    let mut both = [terms(simd, vectors, here); 2];
    if LEFT {
        let mean = [
            (here[0] >> 1) + (next[0] >> 1),
            (here[1] >> 1) + (next[1] >> 1),
        ];
        both[1] = terms(simd, vectors, mean);
    }
    row::<S, N>(simd, vectors, luma[0], both, top);
    row::<S, N>(simd, vectors, luma[1], both, bottom);
}

#[inline(always)]
fn row<S: Blocks, const N: usize>(
    simd: S,
    vectors: &Vectors<S>,
    luma: S::u8s,
    mut colors: [[S::i16s; 3]; 2],
    out: &mut [u8],
) {
    for (colors, scale) in colors.iter_mut().zip(vectors.scales) {
        let luma = simd.dot_bytes(luma, scale);
        for color in colors {
            // The sum cannot overflow. Saturating keeps the compiler from adding black to each row.
            *color = simd.multiply_round(color.saturating_add(luma), vectors.gain);
        }
    }
    let mut packed = [luma; 3];
    for (c, packed) in packed.iter_mut().enumerate() {
        // Two pixels of three bytes are three words, which blend more quickly than bytes.
        let (a, b) = match N {
            3 => (2 * c, 2 * c + 1),
            _ => (c, c + 3),
        };
        let colors = colors.as_flattened();
        *packed = simd.shuffle(simd.pack_bytes(colors[a], colors[b]), vectors.orders[c]);
    }
    if N == 3 {
        return blend_three::<S, 2>(simd, packed, out);
    }
    let ([a, b, c], opaque) = (packed, S::u8s::splat(simd, 255));
    let channels = if vectors.alpha_first {
        [opaque, a, b, c]
    } else {
        [a, b, c, opaque]
    };
    merge_group::<S, 4, 1>(simd, channels, vectors.fence, out);
}

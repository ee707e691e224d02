//! Between interleaved 8-bit RGB and 8-bit 4:2:0, in fixed point and within 0.6 of a code.
//!
//! Both directions take two rows at a time, in groups of as many pixels as a vector has bytes.

use std::array;

use fearless_simd::prelude::*;
use fearless_simd_macros::simd;
use wavelane_math::Isa;

use super::{
    blocks::{Blocks, with_blocks},
    interleave::{Three, merge_group, merge_three},
};
use crate::{Format, Range, Siting, Video};

/// The most pixels in a group.
const MOST: usize = 32;

/// The chroma of two rows: a row of each channel in the order of memory, or one of both and none.
pub type Chroma<T> = (T, Option<T>);

/// Black, the span of luma and that of chroma, each span as a fraction of RGB's.
fn levels(range: Range) -> (f64, f64, f64) {
    match range {
        Range::Limited => (16.0, 219.0 / 255.0, 224.0 / 255.0),
        Range::Full => (0.0, 1.0, 1.0),
    }
}

fn is_cr_first(yuv: Format) -> bool {
    yuv.shapes()[1].channels[0] == 2
}

/// Calls the form of a kernel that is for a plan's number of channels and siting, and for one plane
/// of chroma or two.
macro_rules! call {
    ($kernel:ident, $isa:expr, $plan:expr, $chroma:expr, $arguments:tt) => {
        call!(@ $kernel, $isa, ($plan.channels, $plan.is_left, $chroma.1.is_none()), $arguments,
            (3, false, false) (3, false, true) (3, true, false) (3, true, true)
            (4, false, false) (4, false, true) (4, true, false) (4, true, true))
    };
    (@ $kernel:ident, $isa:expr, $form:expr, $arguments:tt, $(($n:tt, $left:tt, $joint:tt))*) => {
        match $form {
            $(($n, $left, $joint) => with_blocks!($isa, simd => call!(@@ $kernel::<_, $n, $left, $joint>, simd, $arguments)),)*
            _ => unreachable!("RGB has three or four channels"),
        }
    };
    (@@ $kernel:expr, $simd:ident, ($($argument:expr),*)) => {
        $kernel($simd, $($argument),*)
    };
}

/// RGB to 4:2:0.
#[derive(Clone, Debug)]
pub struct ToYuv {
    channels: usize,
    /// The shuffle that makes the four pixels at the start of a block R G B G.
    order: [u8; 16],
    /// Luma is `k0 (a R + b G) + k1 (c B + d G)`: bytes a to d, then words k, over 2^20.
    luma_bytes: [i8; 4],
    luma_words: [i16; 2],
    black: i32,
    /// For each chroma channel, the factors of R - G and B - G, over 2^15.
    chroma: [[i16; 2]; 2],
    is_left: bool,
}

impl ToYuv {
    pub fn new(rgb: Format, yuv: Format, video: Video) -> Self {
        let order = &rgb.shapes()[0].channels;
        let place = |channel| order.iter().position(|&c| c == channel).expect("it is RGB") as u8;
        let ((black, luma, chroma), [kr, kg, kb]) = (levels(video.range), video.matrix.weights());
        // The words fit red and blue; the bytes are searched for a good fit of green.
        let [red, green, blue] = [kr, kg, kb].map(|weight| weight * luma * f64::from(1 << 20));
        let fits =
            (24..=40).flat_map(|a| (32..=128 - a).map(move |b| (f64::from(a), f64::from(b))));
        let fits = fits.map(|(a, b)| {
            let (k0, k1) = ((red / a + 0.5) as i16, (blue / 16.0 + 0.5) as i16);
            let rest = green - f64::from(k0) * b;
            let d = (rest / f64::from(k1) + 0.5).clamp(0.0, 112.0) as i8;
            let error = (rest - f64::from(k1) * f64::from(d)).abs();
            (error as u32, [a as i8, b as i8, 16, d], [k0, k1])
        });
        let (_, luma_bytes, luma_words) = fits.min().expect("there are candidates");
        let mut factors = [[-kr / (1.0 - kb), 1.0], [1.0, -kb / (1.0 - kr)]];
        if is_cr_first(yuv) {
            factors.reverse();
        }
        Self {
            channels: order.len(),
            order: array::from_fn(|at| (at / 4 * order.len()) as u8 + place([0, 1, 2, 1][at % 4])),
            luma_bytes,
            luma_words,
            black: black as i32,
            chroma: factors.map(|pair| pair.map(|k| (k * chroma * 16384.0).round() as i16)),
            is_left: video.siting == Siting::Left,
        }
    }

    /// Every row has its exact length.
    pub fn run(&self, isa: Isa, rgb: [&[u8]; 2], luma: [&mut [u8]; 2], chroma: Chroma<&mut [u8]>) {
        call!(to_yuv, isa, self, chroma, (self, rgb, luma, chroma));
    }
}

/// A vector of copies of four bytes.
#[inline(always)]
fn quads<S: Simd, T: bytemuck::Pod>(simd: S, bytes: T) -> S::u8s {
    S::u32s::splat(simd, bytemuck::cast(bytes)).to_bytes()
}

#[inline(never)]
#[simd]
fn to_yuv<S: Blocks, const N: usize, const LEFT: bool, const JOINT: bool>(
    simd: S,
    plan: &ToYuv,
    rgb: [&[u8]; 2],
    [top, bottom]: [&mut [u8]; 2],
    (first, second): Chroma<&mut [u8]>,
) {
    let (len, width, order) = (S::u8s::LEN, top.len(), simd.repeat(plan.order));
    let factors = ToVectors::<S> {
        order: [order, order + (16 - 4 * N) as u8],
        bytes: quads(simd, plan.luma_bytes).bitcast(),
        words: quads(simd, plan.luma_words).bitcast(),
        rounding: S::i32s::splat(simd, (plan.black << 20) + (1 << 19)),
        chroma: [
            quads(simd, plan.chroma[0]).bitcast(),
            quads(simd, plan.chroma[1]).bitcast(),
        ],
    };
    // The first pixel stands in for the one before it.
    let mut before = S::i16s::splat(simd, 0);
    for row in rgb {
        let pixel = quads(simd, [row[0], row[1], row[2], row[N - 1]]);
        before += differences(simd, simd.shuffle(pixel, order));
    }
    let mut before = simd.shuffle(before.to_bytes(), quads(simd, [0u8, 1, 2, 3]));
    let whole = width / len * len;
    let rows = rgb[0]
        .chunks_exact(N * len)
        .zip(rgb[1].chunks_exact(N * len));
    let outs = top.chunks_exact_mut(len).zip(bottom.chunks_exact_mut(len));
    let second = second.unwrap_or_default();
    let firsts = first.chunks_exact_mut(if JOINT { len } else { len / 2 });
    for (index, ((rows, outs), first)) in rows.zip(outs).zip(firsts).enumerate() {
        let [a, b, chroma] = group_to_yuv::<S, N, LEFT>(simd, &factors, rows.into(), &mut before);
        a.store_slice(outs.0);
        b.store_slice(outs.1);
        write_chroma::<S, JOINT>(simd, chroma, first, second, index * len / 2);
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
        let [a, b, chroma] = group_to_yuv::<S, N, LEFT>(simd, &factors, rows, &mut before);
        top[whole..].copy_from_slice(&a.as_slice()[..rest]);
        bottom[whole..].copy_from_slice(&b.as_slice()[..rest]);
        write_chroma::<S, JOINT>(
            simd,
            chroma,
            &mut first[if JOINT { whole } else { whole / 2 }..],
            second,
            whole / 2,
        );
    }
}

/// The factors of [`ToYuv`] in every lane.
#[derive(Clone, Copy)]
struct ToVectors<S: Simd> {
    /// For four pixels at the start of a block, and at its end.
    order: [S::u8s; 2],
    bytes: S::i8s,
    words: S::i16s,
    rounding: S::i32s,
    chroma: [S::i16s; 2],
}

/// R - G and B - G.
#[inline(always)]
fn differences<S: Blocks>(simd: S, pixels: S::u8s) -> S::i16s {
    simd.dot_bytes(pixels, quads(simd, [1i8, -1, 1, -1]).bitcast())
}

/// Both rows of luma, and blocks of eight samples of each chroma channel. `before` ends with the
/// differences of the column to the left.
#[inline(always)]
fn group_to_yuv<S: Blocks, const N: usize, const LEFT: bool>(
    simd: S,
    factors: &ToVectors<S>,
    rows: [&[u8]; 2],
    before: &mut S::u8s,
) -> [S::u8s; 3] {
    let ToVectors {
        order,
        bytes,
        words,
        rounding,
        ..
    } = *factors;
    let (mut luma, mut sums) = (
        [[S::i32s::splat(simd, 0); 4]; 2],
        [S::i16s::splat(simd, 0); 4],
    );
    for quad in 0..4 {
        for row in 0..2 {
            let block = simd.read_apart(rows[row], (4 * N * quad).min(16 * N - 16), 16 * N);
            let pixels = simd.shuffle(block, order[quad / 3]);
            let parts = simd.dot_bytes(pixels, bytes);
            luma[row][quad] = (parts.pairwise_dot_product(words) + rounding) >> 20;
            sums[quad] += differences(simd, pixels);
        }
    }
    let [even0, odd0] = columns(simd, sums[0], sums[1]);
    let [even1, odd1] = columns(simd, sums[2], sums[3]);
    // Four times the mean, or eight times with the column to the left.
    let (mut sums, shift) = ([even0 + odd0, even1 + odd1], 17 + u32::from(LEFT));
    if LEFT {
        let (last, odd) = (S::u8s::LEN / 16 - 1, odd1.to_bytes());
        let earlier = S::i16s::from_bytes(simd.join(simd.block(*before, last), simd.block(odd, 0)));
        sums[0] += even0 + earlier.slide_within_blocks::<6>(odd0);
        sums[1] += even1 + odd0.slide_within_blocks::<6>(odd1);
        *before = odd;
    }
    let mut chroma = sums;
    for (chroma, factors) in chroma.iter_mut().zip(factors.chroma) {
        let rounding = 257 << (shift - 1);
        let low = (sums[0].pairwise_dot_product(factors) + rounding) >> shift;
        *chroma = simd.pack_words(
            low,
            (sums[1].pairwise_dot_product(factors) + rounding) >> shift,
        );
    }
    let mut out = [simd.pack_bytes(chroma[0], chroma[1]); 3];
    for (out, [a, b, c, d]) in out.iter_mut().zip(luma) {
        *out = simd.pack_bytes(simd.pack_words(a, b), simd.pack_words(c, d));
    }
    out
}

/// The even and the odd ones of eight pixels in each block.
#[inline(always)]
fn columns<S: Blocks>(simd: S, a: S::i16s, b: S::i16s) -> [S::i16s; 2] {
    let [low, high] = simd.zip(4, a.to_bytes(), b.to_bytes());
    let [even, odd] = simd.zip(4, low, high);
    [even.bitcast(), odd.bitcast()]
}

/// Fills `first`, and unless that has both channels as much of `second`, from `at` on.
#[inline(always)]
fn write_chroma<S: Blocks, const JOINT: bool>(
    simd: S,
    v: S::u8s,
    first: &mut [u8],
    second: &mut [u8],
    at: usize,
) {
    let count = first.len();
    if JOINT {
        return first
            .copy_from_slice(&simd.shuffle(v, simd.repeat(HALVES_ZIPPED)).as_slice()[..count]);
    }
    let halves = v.bitcast::<S::u64s>();
    let (a, b) = halves.deinterleave(halves);
    first.copy_from_slice(&a.to_bytes().as_slice()[..count]);
    second[at..][..count].copy_from_slice(&b.to_bytes().as_slice()[..count]);
}

const HALVES_ZIPPED: [u8; 16] = [0, 8, 1, 9, 2, 10, 3, 11, 4, 12, 5, 13, 6, 14, 7, 15];

/// 4:2:0 to RGB. Values have six bits of fraction.
#[derive(Clone, Debug)]
pub struct FromYuv {
    channels: usize,
    alpha_first: bool,
    /// Whether the first colour in memory depends on the second chroma channel.
    crossed: bool,
    /// The factor of luma over 2^13, and the value of its middle code, with a half for rounding.
    luma: [i16; 2],
    /// Over 2^13: the first colour's chroma in it and in green, and the last's in green and in it.
    chroma: [i16; 4],
    is_left: bool,
}

impl FromYuv {
    pub fn new(yuv: Format, rgb: Format, video: Video) -> Self {
        let order = &rgb.shapes()[0].channels;
        let (alpha_first, (black, luma, chroma)) = (order[0] == 3, levels(video.range));
        let is_red_first = order[usize::from(alpha_first)] == 0;
        let [red, green_b, green_r, blue] = video.matrix.inverse();
        let factors = if is_red_first {
            [red, green_r, green_b, blue]
        } else {
            [blue, green_b, green_r, red]
        };
        Self {
            channels: order.len(),
            alpha_first,
            crossed: is_red_first != is_cr_first(yuv),
            luma: [8192.0 / luma, 64.0 * (128.0 - black) / luma + 32.0].map(|it| it.round() as i16),
            chroma: factors.map(|factor| (factor / chroma * 8192.0).round() as i16),
            is_left: video.siting == Siting::Left,
        }
    }

    /// Every row has its exact length.
    pub fn run(&self, isa: Isa, luma: [&[u8]; 2], chroma: Chroma<&[u8]>, rgb: [&mut [u8]; 2]) {
        call!(from_yuv, isa, self, chroma, (self, luma, chroma, rgb));
    }
}

#[inline(never)]
#[simd]
fn from_yuv<S: Blocks, const N: usize, const LEFT: bool, const JOINT: bool>(
    simd: S,
    plan: &FromYuv,
    luma: [&[u8]; 2],
    chroma: Chroma<&[u8]>,
    [top, bottom]: [&mut [u8]; 2],
) {
    let (len, width, plan) = (S::u8s::LEN, luma[0].len(), plan.clone());
    let mut factors = FromVectors::<S> {
        luma: [S::i16s::splat(simd, 0); 2],
        chroma: [S::i16s::splat(simd, 0); 4],
        fence: simd.fence(),
        alpha_first: plan.alpha_first,
    };
    // The shuffles that take the first colour's chroma from pairs, and the last's, to high bytes.
    let pick = simd.repeat([
        128, 0, 128, 2, 128, 4, 128, 6, 128, 8, 128, 10, 128, 12, 128, 14,
    ]);
    let picks = [
        pick + u8::from(plan.crossed),
        pick + u8::from(!plan.crossed),
    ];
    let (first, second) = (chroma.0, chroma.1.unwrap_or_default());
    let planes = if !JOINT && plan.crossed {
        [second, first]
    } else {
        [first, second]
    };
    for (vector, factor) in factors.luma.iter_mut().zip(plan.luma) {
        *vector = S::i16s::splat(simd, factor);
    }
    for (vector, factor) in factors.chroma.iter_mut().zip(plan.chroma) {
        *vector = S::i16s::splat(simd, factor);
    }
    let whole = width / len * len;
    let outs = top
        .chunks_exact_mut(N * len)
        .zip(bottom.chunks_exact_mut(N * len));
    let rows = luma[0].chunks_exact(len).zip(luma[1].chunks_exact(len));
    for (index, (rows, outs)) in rows.zip(outs).enumerate() {
        let x = index * len;
        let here = read_chroma::<S, JOINT>(simd, picks, planes, x / 2);
        let next = match (LEFT, x + len < width) {
            (false, _) => here,
            (true, true) => read_chroma::<S, JOINT>(simd, picks, planes, x / 2 + 1),
            (true, false) => [shift_in_last::<S>(here[0]), shift_in_last::<S>(here[1])],
        };
        let (luma, out) = ([simd.read(rows.0, 0), simd.read(rows.1, 0)], outs.into());
        group_from_yuv::<S, N, LEFT>(simd, &factors, luma, here, next, out);
    }
    if whole < width {
        let (rest, mut staged, mut rows) = (width - whole, [[0; MOST + 2]; 3], [[[0; N]; MOST]; 2]);
        for (staged, luma) in staged.iter_mut().zip(luma) {
            staged[..rest].copy_from_slice(&luma[whole..]);
        }
        for (index, pair) in staged[2].as_chunks_mut().0.iter_mut().enumerate() {
            let at = (whole / 2 + index).min((width - 1) / 2);
            *pair = match chroma {
                (first, Some(second)) => [first[at], second[at]],
                (both, None) => [both[2 * at], both[2 * at + 1]],
            };
        }
        let here = read_chroma::<S, true>(simd, picks, [&staged[2], &[]], 0);
        let next = read_chroma::<S, true>(simd, picks, [&staged[2], &[]], usize::from(LEFT));
        let luma = [simd.read(&staged[0], 0), simd.read(&staged[1], 0)];
        let [a, b] = &mut rows;
        group_from_yuv::<S, N, LEFT>(
            simd,
            &factors,
            luma,
            here,
            next,
            [a.as_flattened_mut(), b.as_flattened_mut()],
        );
        top[N * whole..].copy_from_slice(a[..rest].as_flattened());
        bottom[N * whole..].copy_from_slice(b[..rest].as_flattened());
    }
}

/// The factors of [`FromYuv`] in every lane.
struct FromVectors<S: Simd> {
    luma: [S::i16s; 2],
    chroma: [S::i16s; 4],
    fence: S::u8s,
    alpha_first: bool,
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

/// What chroma adds to each colour.
#[inline(always)]
fn chroma_terms<S: Blocks>(
    simd: S,
    plan: &FromVectors<S>,
    first: S::i16s,
    last: S::i16s,
) -> [S::i16s; 3] {
    let [a, b, c, d] = plan.chroma;
    [
        simd.multiply_round(first, a),
        simd.multiply_round(first, b) + simd.multiply_round(last, c),
        simd.multiply_round(last, d),
    ]
}

/// The even pixels take the chroma `here`, and the odd ones its mean with `next`.
#[inline(always)]
fn group_from_yuv<S: Blocks, const N: usize, const LEFT: bool>(
    simd: S,
    plan: &FromVectors<S>,
    luma: [S::u8s; 2],
    here: [S::i16s; 2],
    next: [S::i16s; 2],
    [top, bottom]: [&mut [u8]; 2],
) {
    let even = chroma_terms(simd, plan, here[0], here[1]);
    let odd = match LEFT {
        true => chroma_terms(
            simd,
            plan,
            (here[0] >> 1) + (next[0] >> 1),
            (here[1] >> 1) + (next[1] >> 1),
        ),
        false => even,
    };
    row_from_yuv::<S, N>(simd, plan, luma[0], [even, odd], top);
    row_from_yuv::<S, N>(simd, plan, luma[1], [even, odd], bottom);
}

#[inline(always)]
fn row_from_yuv<S: Blocks, const N: usize>(
    simd: S,
    plan: &FromVectors<S>,
    luma: S::u8s,
    terms: [[S::i16s; 3]; 2],
    out: &mut [u8],
) {
    let (pairs, [factor, middle]) = ((luma ^ 128).bitcast::<S::i16s>(), plan.luma);
    let even = simd.multiply_round(pairs << 8, factor) + middle;
    let odd = simd.multiply_round(pairs & !255, factor) + middle;
    // In each block, eight even pixels and then eight odd ones.
    let mut colors = [luma; 3];
    for (c, color) in colors.iter_mut().enumerate() {
        *color = simd.pack_bytes(
            even.saturating_add(terms[0][c]) >> 6,
            odd.saturating_add(terms[1][c]) >> 6,
        );
    }
    if N == 3 {
        let three = const {
            let (mut three, mut at) = (Three::new(1), 0);
            while at < 48 {
                three.orders[at / 16][at % 16] =
                    HALVES_ZIPPED[three.orders[at / 16][at % 16] as usize];
                at += 1;
            }
            three
        };
        return merge_three(simd, three, colors, out);
    }
    for color in &mut colors {
        *color = simd.shuffle(*color, simd.repeat(HALVES_ZIPPED));
    }
    let ([a, b, c], opaque) = (colors, S::u8s::splat(simd, 255));
    let channels = if plan.alpha_first {
        [opaque, a, b, c]
    } else {
        [a, b, c, opaque]
    };
    merge_group::<S, 4, 1>(simd, channels, plan.fence, out);
}

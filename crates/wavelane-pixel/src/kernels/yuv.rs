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

/// RGB to 4:2:0.
#[derive(Clone, Debug)]
pub struct ToYuv {
    channels: usize,
    /// The places of R, G, B and G again in a pixel.
    places: [u8; 4],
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
            places: [0, 1, 2, 1].map(place),
            luma_bytes,
            luma_words,
            black: black as i32,
            chroma: factors.map(|pair| pair.map(|k| (k * chroma * 16384.0).round() as i16)),
            is_left: video.siting == Siting::Left,
        }
    }

    /// Every row has its exact length.
    pub fn run(&self, isa: Isa, rgb: [&[u8]; 2], luma: [&mut [u8]; 2], chroma: Chroma<&mut [u8]>) {
        match self.channels {
            3 => with_blocks!(isa, simd => to_yuv::<_, 3>(simd, self, rgb, luma, chroma)),
            _ => with_blocks!(isa, simd => to_yuv::<_, 4>(simd, self, rgb, luma, chroma)),
        }
    }
}

/// A vector of copies of four bytes.
#[inline(always)]
fn quads<S: Simd, T: bytemuck::Pod>(simd: S, bytes: T) -> S::u8s {
    S::u32s::splat(simd, bytemuck::cast(bytes)).to_bytes()
}

#[inline(never)]
#[simd]
fn to_yuv<S: Blocks, const N: usize>(
    simd: S,
    plan: &ToYuv,
    rgb: [&[u8]; 2],
    [top, bottom]: [&mut [u8]; 2],
    (first, mut second): Chroma<&mut [u8]>,
) {
    let (len, width, plan) = (S::u8s::LEN, top.len(), plan.clone());
    let (order, mut before) = (quad_order::<S, N>(simd, &plan), S::i16s::splat(simd, 0));
    for row in rgb {
        let pixel = quads(
            simd,
            [0, 1, 2, 3].map(|index| row[usize::from(plan.places[index])]),
        );
        before += differences(simd, pixel);
    }
    let mut before = before.to_bytes();
    let whole = width / len * len;
    for x in (0..whole).step_by(len) {
        let rows = [&rgb[0][N * x..][..N * len], &rgb[1][N * x..][..N * len]];
        let [a, b, chroma] = group_to_yuv::<S, N>(simd, &plan, order, rows, &mut before);
        a.store_slice(&mut top[x..x + len]);
        b.store_slice(&mut bottom[x..x + len]);
        write_chroma(simd, chroma, first, &mut second, x, len / 2);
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
        let [a, b, chroma] = group_to_yuv::<S, N>(simd, &plan, order, rows, &mut before);
        top[whole..].copy_from_slice(&a.as_slice()[..rest]);
        bottom[whole..].copy_from_slice(&b.as_slice()[..rest]);
        write_chroma(simd, chroma, first, &mut second, whole, rest.div_ceil(2));
    }
}

/// The shuffles that make four pixels R G B G, from the start of a block and from its end.
#[inline(always)]
fn quad_order<S: Blocks, const N: usize>(simd: S, plan: &ToYuv) -> [S::u8s; 2] {
    let order = simd.repeat(array::from_fn(|at| (at / 4 * N) as u8)) + quads(simd, plan.places);
    [order, order + (16 - 4 * N) as u8]
}

/// R - G and B - G.
#[inline(always)]
fn differences<S: Blocks>(simd: S, pixels: S::u8s) -> S::i16s {
    simd.dot_bytes(pixels, quads(simd, [1i8, -1, 1, -1]).bitcast())
}

/// Both rows of luma, and blocks of eight samples of each chroma channel. `before` ends with the
/// differences of the column to the left.
#[inline(always)]
fn group_to_yuv<S: Blocks, const N: usize>(
    simd: S,
    plan: &ToYuv,
    order: [S::u8s; 2],
    rows: [&[u8]; 2],
    before: &mut S::u8s,
) -> [S::u8s; 3] {
    let (bytes, words) = (quads(simd, plan.luma_bytes), quads(simd, plan.luma_words));
    let rounding = (plan.black << 20) + (1 << 19);
    let (mut luma, mut sums) = (
        [[S::i32s::splat(simd, 0); 4]; 2],
        [S::i16s::splat(simd, 0); 4],
    );
    for quad in 0..4 {
        for row in 0..2 {
            let block = simd.read_apart(rows[row], (4 * N * quad).min(16 * N - 16), 16 * N);
            let pixels = simd.shuffle(block, order[quad / 3]);
            let parts = simd.dot_bytes(pixels, bytes.bitcast());
            luma[row][quad] =
                (parts.pairwise_dot_product(S::i16s::from_bytes(words)) + rounding) >> 20;
            sums[quad] += differences(simd, pixels);
        }
    }
    let [even0, odd0] = columns(simd, sums[0], sums[1]);
    let [even1, odd1] = columns(simd, sums[2], sums[3]);
    let mut others = [odd0, odd1];
    if plan.is_left {
        let (last, odd) = (S::u8s::LEN / 16 - 1, odd1.to_bytes());
        let earlier = S::i16s::from_bytes(simd.join(simd.block(*before, last), simd.block(odd, 0)));
        others = [
            earlier.slide_within_blocks::<6>(odd0),
            odd0.slide_within_blocks::<6>(odd1),
        ];
        *before = odd;
    }
    // Eight times the mean.
    let sums = [
        even0 + even0 + odd0 + others[0],
        even1 + even1 + odd1 + others[1],
    ];
    let mut chroma = sums;
    for (chroma, factors) in chroma.iter_mut().zip(plan.chroma) {
        let (factors, rounding) = (
            S::i16s::from_bytes(quads(simd, factors)),
            (128 << 18) + (1 << 17),
        );
        let low = (sums[0].pairwise_dot_product(factors) + rounding) >> 18;
        *chroma = simd.pack_words(
            low,
            (sums[1].pairwise_dot_product(factors) + rounding) >> 18,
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

#[inline(always)]
fn write_chroma<S: Blocks>(
    simd: S,
    v: S::u8s,
    first: &mut [u8],
    second: &mut Option<&mut [u8]>,
    x: usize,
    count: usize,
) {
    if let Some(second) = second {
        let halves = v.bitcast::<S::u64s>();
        let (a, b) = halves.deinterleave(halves);
        first[x / 2..][..count].copy_from_slice(&a.to_bytes().as_slice()[..count]);
        second[x / 2..][..count].copy_from_slice(&b.to_bytes().as_slice()[..count]);
    } else {
        let pairs = simd.shuffle(v, simd.repeat(HALVES_ZIPPED));
        first[x..][..2 * count].copy_from_slice(&pairs.as_slice()[..2 * count]);
    }
}

const HALVES_ZIPPED: [u8; 16] = [0, 8, 1, 9, 2, 10, 3, 11, 4, 12, 5, 13, 6, 14, 7, 15];

/// 4:2:0 to RGB. Values have six bits of fraction.
#[derive(Clone, Debug)]
pub struct FromYuv {
    channels: usize,
    alpha_first: bool,
    /// Whether the first colour in memory depends on the second chroma channel.
    crossed: bool,
    /// The factor of luma over 2^14, and what to add.
    luma: (u16, i16),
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
            luma: (
                (16384.0 / luma).round() as u16,
                (32.0 - 64.0 * black / luma).round() as i16,
            ),
            chroma: factors.map(|factor| (factor / chroma * 8192.0).round() as i16),
            is_left: video.siting == Siting::Left,
        }
    }

    /// Every row has its exact length.
    pub fn run(&self, isa: Isa, luma: [&[u8]; 2], chroma: Chroma<&[u8]>, rgb: [&mut [u8]; 2]) {
        match self.channels {
            3 => with_blocks!(isa, simd => from_yuv::<_, 3>(simd, self, luma, chroma, rgb)),
            _ => with_blocks!(isa, simd => from_yuv::<_, 4>(simd, self, luma, chroma, rgb)),
        }
    }
}

#[inline(never)]
#[simd]
fn from_yuv<S: Blocks, const N: usize>(
    simd: S,
    plan: &FromYuv,
    luma: [&[u8]; 2],
    chroma: Chroma<&[u8]>,
    [top, bottom]: [&mut [u8]; 2],
) {
    let (len, width, plan) = (S::u8s::LEN, luma[0].len(), plan.clone());
    let whole = width / len * len;
    for x in (0..whole).step_by(len) {
        let here = read_chroma(simd, plan.crossed, chroma, x / 2);
        let next = match (plan.is_left, x + len < width) {
            (false, _) => here,
            (true, true) => read_chroma(simd, plan.crossed, chroma, x / 2 + 1),
            (true, false) => [shift_in_last::<S>(here[0]), shift_in_last::<S>(here[1])],
        };
        let out = [
            &mut top[N * x..][..N * len],
            &mut bottom[N * x..][..N * len],
        ];
        let luma = [simd.read(luma[0], x), simd.read(luma[1], x)];
        group_from_yuv::<S, N>(simd, &plan, luma, here, next, out);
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
        let here = read_chroma(simd, plan.crossed, (&staged[2], None), 0);
        let next = read_chroma(
            simd,
            plan.crossed,
            (&staged[2], None),
            usize::from(plan.is_left),
        );
        let luma = [simd.read(&staged[0], 0), simd.read(&staged[1], 0)];
        let [a, b] = &mut rows;
        group_from_yuv::<S, N>(
            simd,
            &plan,
            luma,
            here,
            next,
            [a.as_flattened_mut(), b.as_flattened_mut()],
        );
        top[N * whole..].copy_from_slice(a[..rest].as_flattened());
        bottom[N * whole..].copy_from_slice(b[..rest].as_flattened());
    }
}

/// The chroma of a group's first colour and of its last, from sample `at` on.
#[inline(always)]
fn read_chroma<S: Blocks>(
    simd: S,
    crossed: bool,
    chroma: Chroma<&[u8]>,
    at: usize,
) -> [S::i16s; 2] {
    let half = S::u8s::LEN / 2;
    let [a, b] = match chroma {
        (first, Some(second)) => {
            let (mut a, mut b) = (S::u8s::splat(simd, 0), S::u8s::splat(simd, 0));
            a.as_mut_slice()[..half].copy_from_slice(&first[at..at + half]);
            b.as_mut_slice()[..half].copy_from_slice(&second[at..at + half]);
            [a.widen().0, b.widen().0]
        }
        (both, None) => {
            let pairs = simd.read(both, 2 * at).bitcast::<S::u16s>();
            [pairs & 255, pairs >> 8]
        }
    };
    if crossed {
        [b.cast_signed(), a.cast_signed()]
    } else {
        [a.cast_signed(), b.cast_signed()]
    }
}

/// Moves each sample one place down, and repeats the last.
#[inline(always)]
fn shift_in_last<S: Simd>(v: S::i16s) -> S::i16s {
    v.shift_elements_left::<1>(v.as_slice()[S::i16s::LEN - 1])
}

/// What chroma, given as twice its code, adds to each colour.
#[inline(always)]
fn chroma_terms<S: Blocks>(simd: S, plan: &FromYuv, first: S::i16s, last: S::i16s) -> [S::i16s; 3] {
    let (first, last) = ((first << 7) ^ i16::MIN, (last << 7) ^ i16::MIN);
    let [a, b, c, d] = plan.chroma;
    [
        simd.multiply_round(first, S::i16s::splat(simd, a)),
        simd.multiply_round(first, S::i16s::splat(simd, b))
            + simd.multiply_round(last, S::i16s::splat(simd, c)),
        simd.multiply_round(last, S::i16s::splat(simd, d)),
    ]
}

/// The even pixels take the chroma `here`, and the odd ones its mean with `next`.
#[inline(always)]
fn group_from_yuv<S: Blocks, const N: usize>(
    simd: S,
    plan: &FromYuv,
    luma: [S::u8s; 2],
    here: [S::i16s; 2],
    next: [S::i16s; 2],
    [top, bottom]: [&mut [u8]; 2],
) {
    let even = chroma_terms(simd, plan, here[0] + here[0], here[1] + here[1]);
    let odd = match plan.is_left {
        true => chroma_terms(simd, plan, here[0] + next[0], here[1] + next[1]),
        false => even,
    };
    row_from_yuv::<S, N>(simd, plan, luma[0], [even, odd], top);
    row_from_yuv::<S, N>(simd, plan, luma[1], [even, odd], bottom);
}

#[inline(always)]
fn row_from_yuv<S: Blocks, const N: usize>(
    simd: S,
    plan: &FromYuv,
    luma: S::u8s,
    terms: [[S::i16s; 3]; 2],
    out: &mut [u8],
) {
    let (pairs, factor) = (luma.bitcast::<S::u16s>(), S::u16s::splat(simd, plan.luma.0));
    let even = simd.multiply_high(pairs << 8, factor).cast_signed() + plan.luma.1;
    let odd = simd.multiply_high(pairs & 0xff00, factor).cast_signed() + plan.luma.1;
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
    merge_group::<S, 4, 1>(simd, channels, out);
}

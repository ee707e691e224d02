//! A batch's rows of a sub-band, as floats with the even columns apart from the odd ones.

use std::ops::Range;

use fearless_simd::prelude::*;

use crate::{
    block_row::BlockRow,
    vector::prefetch,
    wavelet::{STEPS, band::BandWindow, lifting::load},
};

/// A window's columns, rounded out to whole vectors of words.
#[inline(always)]
pub fn whole_vectors<S: Simd>(band: &BandWindow) -> Range<usize> {
    let (samples, lanes) = (band.samples, S::i16s::LEN);
    samples.x0 as usize / lanes * lanes..(samples.x1 as usize).next_multiple_of(lanes)
}

/// [`STEPS`] rows, from an even column on. `x` counts pairs of columns.
pub trait Rows<S: Simd>: Sized {
    /// Only the first `length` pairs. That one check spares those in a loop.
    fn cut(self, length: usize) -> Self;

    /// The even columns of a row, or the odd ones.
    fn get(&self, simd: S, row: usize, x: usize, parity: usize) -> S::f32s;

    /// Asks for what the next batch will read, half of it with each parity.
    #[inline(always)]
    fn look_ahead(&self, _simd: S, _x: usize, _parity: usize) {}

    #[inline(always)]
    fn load(&self, simd: S, x: usize, parity: usize) -> [S::f32s; STEPS] {
        [
            self.get(simd, 0, x, parity),
            self.get(simd, 1, x, parity),
            self.get(simd, 2, x, parity),
            self.get(simd, 3, x, parity),
        ]
    }
}

/// Rows that have no coded block.
pub struct Zeros;

impl<S: Simd> Rows<S> for Zeros {
    #[inline(always)]
    fn cut(self, _: usize) -> Self {
        self
    }

    #[inline(always)]
    fn get(&self, simd: S, _: usize, _: usize, _: usize) -> S::f32s {
        S::f32s::splat(simd, 0.0)
    }
}

/// The even columns of each row, and the odd ones.
#[derive(Clone, Copy)]
pub struct Planes<'a>(pub [[&'a [f32]; STEPS]; 2]);

impl Planes<'_> {
    #[inline(always)]
    pub fn skip(mut self, pairs: usize) -> Self {
        for row in self.0.as_flattened_mut() {
            *row = &row[pairs..];
        }
        self
    }
}

impl<S: Simd> Rows<S> for Planes<'_> {
    #[inline(always)]
    fn cut(mut self, length: usize) -> Self {
        for row in self.0.as_flattened_mut() {
            *row = &row[..length];
        }
        self
    }

    #[inline(always)]
    fn get(&self, simd: S, row: usize, x: usize, parity: usize) -> S::f32s {
        load(simd, self.0[parity][row], x)
    }
}

/// Rows that follow one another in a [`BlockRow`] of words.
#[derive(Clone, Copy)]
pub struct Words<'a> {
    pub blocks: &'a BlockRow,
    rows: [&'a [i16]; STEPS],
    units: [&'a [f32]; 2],
}

impl<'a> Words<'a> {
    #[inline(always)]
    pub fn of(blocks: &'a BlockRow, x: usize, rows: &[u32; STEPS]) -> Option<Self> {
        let follow = rows.windows(2).all(|pair| pair[0] + 1 == pair[1]);
        if blocks.wide || !follow || rows[STEPS - 1] >= blocks.area.y1 {
            return None;
        }
        let (samples, stride) = (blocks.samples(x as i64, rows[0]), blocks.stride);
        Some(Self {
            rows: std::array::from_fn(|row| &samples[row * stride..]),
            units: blocks.units(x),
            blocks,
        })
    }

    #[inline(always)]
    pub fn skip(self, pairs: usize) -> Self {
        Self {
            rows: std::array::from_fn(|row| &self.rows[row][2 * pairs..]),
            units: std::array::from_fn(|parity| &self.units[parity][pairs..]),
            ..self
        }
    }
}

impl<S: Simd> Rows<S> for Words<'_> {
    #[inline(always)]
    fn cut(mut self, length: usize) -> Self {
        for row in &mut self.rows {
            *row = &row[..2 * length];
        }
        self.units = [&self.units[0][..length], &self.units[1][..length]];
        self
    }

    #[inline(always)]
    fn get(&self, simd: S, row: usize, x: usize, parity: usize) -> S::f32s {
        raised(simd, self.rows[row], x, parity) * load::<S, S::f32s>(simd, self.units[parity], x)
    }

    #[inline(always)]
    fn look_ahead(&self, simd: S, x: usize, parity: usize) {
        // A vector is about half a cache line, so two rows take turns.
        let row = STEPS + 2 * parity + x / S::f32s::LEN % 2;
        prefetch(
            simd,
            self.rows[0]
                .as_ptr()
                .wrapping_add(row * self.blocks.stride + 2 * x),
        );
    }
}

/// The even or the odd ones of a vector of words, [raised](BlockRow::RAISED).
#[inline(always)]
fn raised<S: Simd>(simd: S, words: &[i16], x: usize, parity: usize) -> S::f32s {
    let pairs: S::i32s = load::<S, S::i16s>(simd, words, 2 * x).bitcast();
    (if parity == 0 {
        pairs << 16
    } else {
        pairs & !0xFFFF
    })
    .to_float()
}

/// The even and the odd ones of two vectors of samples.
#[inline(always)]
pub fn split<S: Simd, V: SimdBase<S>>(simd: S, samples: &[V::Element], at: usize) -> (V, V) {
    load::<S, V>(simd, samples, at).deinterleave(load::<S, V>(simd, samples, at + V::LEN))
}

/// Writes [whole vectors](whole_vectors) of any row to two planes.
#[inline(always)]
pub fn dequantize<S: Simd>(
    simd: S,
    blocks: Option<&BlockRow>,
    columns: Range<usize>,
    y: u32,
    planes: [&mut [f32]; 2],
) {
    let lanes = S::f32s::LEN;
    for (parity, plane) in planes.into_iter().enumerate() {
        let plane = &mut plane[..columns.len() / 2];
        let Some(blocks) = blocks else {
            plane.fill(0.0);
            continue;
        };
        let units = blocks.units(columns.start)[parity].chunks_exact(lanes);
        for (index, (out, units)) in plane.chunks_exact_mut(lanes).zip(units).enumerate() {
            let (x, units) = (index * lanes, S::f32s::from_slice(simd, units));
            let samples = if blocks.wide {
                let halves =
                    split::<S, S::i32s>(simd, blocks.samples(columns.start as i64, y), 2 * x);
                <[S::i32s; 2]>::from(halves)[parity].to_float::<S::f32s>() * BlockRow::RAISED
            } else {
                raised(simd, blocks.samples(columns.start as i64, y), x, parity)
            };
            (samples * units).store_slice(out);
        }
    }
}

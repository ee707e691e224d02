//! From a block's coefficients to the integers that are coded (T.800 E.1).

use fearless_simd::prelude::*;
use fearless_simd_macros::simd;
use wavelane_codestream::{Error, Result};
use wavelane_math::{Isa, dispatch};

use super::patch::{Block, LANES};
use crate::{block_encoder::Samples, memory::Buffer};

/// A block's integers, and the distance between their rows.
pub type Integers<'a> = (Samples<'a>, usize);

/// A type of coefficient.
pub trait Quantize: Sized {
    /// Floats are multiplied by `factor` and rounded toward zero. Integers stay as they are.
    fn quantize<'a>(
        isa: Isa,
        block: &Block<'a, Self>,
        factor: f32,
        buffer: &'a mut Buffer,
    ) -> Result<Integers<'a>>;
}

/// Makes room for the block in rows of whole vectors, and gives their length.
fn stride_in<T>(buffer: &mut Buffer, block: &Block<T>) -> Result<usize> {
    let stride = block.width.next_multiple_of(LANES);
    buffer.reserve::<i32>(stride * block.height)?;
    Ok(stride)
}

impl Quantize for i16 {
    fn quantize<'a>(
        _: Isa,
        block: &Block<'a, i16>,
        _: f32,
        _: &mut Buffer,
    ) -> Result<Integers<'a>> {
        Ok((Samples::I16(block.samples), block.stride))
    }
}

impl Quantize for i32 {
    fn quantize<'a>(
        _: Isa,
        block: &Block<'a, i32>,
        _: f32,
        _: &mut Buffer,
    ) -> Result<Integers<'a>> {
        Ok((Samples::I32(block.samples), block.stride))
    }
}

impl Quantize for i64 {
    fn quantize<'a>(
        _: Isa,
        block: &Block<'a, i64>,
        _: f32,
        buffer: &'a mut Buffer,
    ) -> Result<Integers<'a>> {
        let stride = stride_in(buffer, block)?;
        for (y, out) in (0..block.height).zip(buffer.get_mut::<i32>().chunks_mut(stride)) {
            for (out, &value) in out.iter_mut().zip(block.row(y, block.width)) {
                if value.unsigned_abs() >> 31 > 0 {
                    return Err(Error::Unsupported(
                        "these samples need coefficients of more than 32 bits; declare a smaller \
                         depth if they have one, or use no wavelet levels"
                            .into(),
                    ));
                }
                *out = value as i32;
            }
        }
        Ok((Samples::I32(buffer.get()), stride))
    }
}

impl Quantize for f32 {
    fn quantize<'a>(
        isa: Isa,
        block: &Block<'a, f32>,
        factor: f32,
        buffer: &'a mut Buffer,
    ) -> Result<Integers<'a>> {
        let stride = stride_in(buffer, block)?;
        if dispatch!(isa, simd => to_words(simd, block, factor, buffer.get_mut(), stride)) {
            return Ok((Samples::I16(buffer.get()), stride));
        }
        dispatch!(isa, simd => to_integers(simd, block, factor, buffer.get_mut(), stride));
        Ok((Samples::I32(buffer.get()), stride))
    }
}

/// Tells whether the results fit. Samples beyond the block's right edge may make it say no.
#[inline(never)]
#[simd]
fn to_words<S: Simd>(
    simd: S,
    block: &Block<f32>,
    factor: f32,
    out: &mut [i16],
    stride: usize,
) -> bool {
    let lanes = S::f32s::LEN;
    let (mut least, mut most) = (S::i16s::splat(simd, 0), S::i16s::splat(simd, 0));
    for (y, out) in (0..block.height).zip(out.chunks_exact_mut(stride)) {
        let row = block.row(y, stride).chunks_exact(2 * lanes);
        for (row, out) in row.zip(out.chunks_exact_mut(2 * lanes)) {
            let low: S::i32s = (S::f32s::from_slice(simd, &row[..lanes]) * factor).to_int();
            let high: S::i32s = (S::f32s::from_slice(simd, &row[lanes..]) * factor).to_int();
            let words = low.saturating_narrow(high);
            (least, most) = (least.min(words), most.max(words));
            words.store_slice(out);
        }
    }
    least.reduce_min() > i16::MIN && most.reduce_max() < i16::MAX
}

#[inline(never)]
#[simd]
fn to_integers<S: Simd>(simd: S, block: &Block<f32>, factor: f32, out: &mut [i32], stride: usize) {
    let lanes = S::f32s::LEN;
    for (y, out) in (0..block.height).zip(out.chunks_exact_mut(stride)) {
        for (row, out) in
            (block.row(y, stride).chunks_exact(lanes)).zip(out.chunks_exact_mut(lanes))
        {
            let integers: S::i32s = (S::f32s::from_slice(simd, row) * factor).to_int();
            integers.store_slice(out);
        }
    }
}

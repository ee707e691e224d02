//! Steps on lanes of floats.
//!
//! Every step leaves finite values. So a matrix that multiplies an unused lane by zero is not
//! affected by what an earlier plan left there.

use fearless_simd::prelude::*;
use fearless_simd_macros::simd;
use wavelane_math::{Isa, dispatch};

use super::{Lane, Lanes, clamp_unit};
use crate::step::{ALPHA_LANE, Affine, CHUNK, ColorStep, Curve, Grid};

/// Runs a step on the first `width` pixels.
pub fn color(isa: Isa, step: &ColorStep, lanes: &mut Lanes, width: usize) {
    match step {
        ColorStep::Curve(lane, pieces) => {
            dispatch!(isa, simd => curve(simd, pieces, &mut lanes.0[*lane], width));
        }
        ColorStep::Grid(grid) => match grid.inputs {
            1 => interpolate::<1>(grid, lanes, width),
            3 => interpolate::<3>(grid, lanes, width),
            _ => interpolate::<4>(grid, lanes, width),
        },
        _ => dispatch!(isa, simd => arithmetic(simd, step, lanes, width)),
    }
}

#[simd]
fn arithmetic<S: Simd>(simd: S, step: &ColorStep, lanes: &mut Lanes, width: usize) {
    let vectors = 0..width.min(CHUNK).div_ceil(S::f32s::LEN);
    let lanes = &mut lanes.0;
    match *step {
        ColorStep::Matrix(matrix) => {
            for x in vectors {
                let v = [
                    get(simd, &lanes[0], x),
                    get(simd, &lanes[1], x),
                    get(simd, &lanes[2], x),
                ];
                for (lane, value) in lanes.iter_mut().zip(mix(simd, &matrix, v)) {
                    set::<S>(lane, x, value);
                }
            }
        }
        ColorStep::Unpremultiply(count) => {
            for x in vectors {
                let alpha = get(simd, &lanes[ALPHA_LANE], x);
                for lane in &mut lanes[..count] {
                    let quotient = get(simd, lane, x) / alpha;
                    set::<S>(
                        lane,
                        x,
                        alpha
                            .simd_gt(0.0)
                            .select(quotient, S::f32s::splat(simd, 0.0)),
                    );
                }
            }
        }
        ColorStep::Black => {
            for x in vectors {
                let light = S::f32s::splat(simd, 1.0) - clamp_unit::<S>(get(simd, &lanes[3], x));
                for lane in &mut lanes[..3] {
                    set::<S>(lane, x, clamp_unit::<S>(get(simd, lane, x)) * light);
                }
            }
        }
        ColorStep::LabCube => {
            for lane in &mut lanes[..3] {
                for x in vectors.clone() {
                    set::<S>(lane, x, lab_cube::<S>(get(simd, lane, x)));
                }
            }
        }
        ColorStep::EncodeSrgb(count) => {
            for lane in &mut lanes[..count] {
                for x in vectors.clone() {
                    set::<S>(lane, x, encode_srgb(simd, get(simd, lane, x)));
                }
            }
        }
        ColorStep::Curve(..) | ColorStep::Grid(_) => unreachable!("tables have their own kernels"),
    }
}

#[inline(always)]
fn get<S: Simd>(simd: S, lane: &Lane, vector: usize) -> S::f32s {
    S::f32s::from_slice(simd, &lane[vector * S::f32s::LEN..][..S::f32s::LEN])
}

#[inline(always)]
fn set<S: Simd>(lane: &mut Lane, vector: usize, value: S::f32s) {
    value.store_slice(&mut lane[vector * S::f32s::LEN..][..S::f32s::LEN]);
}

#[inline(always)]
fn mix<S: Simd>(simd: S, matrix: &Affine, [x, y, z]: [S::f32s; 3]) -> [S::f32s; 3] {
    let mut out = [x; 3];
    for (out, &[a, b, c, offset]) in out.iter_mut().zip(matrix) {
        let offset = S::f32s::splat(simd, offset);
        *out = z.mul_add_precise(c, y.mul_add_precise(b, x.mul_add_precise(a, offset)));
    }
    out
}

#[inline(always)]
fn lab_cube<S: Simd>(root: S::f32s) -> S::f32s {
    // Far beyond any real colour, and it keeps the cube finite.
    let root = root.min(1e3);
    root.simd_gt(6.0 / 29.0)
        .select(root * root * root, (root - 4.0 / 29.0) * (108.0 / 841.0))
}

/// Above the straight part, a polynomial in the fourth root, within 2e-6 of the formula.
#[inline(always)]
fn encode_srgb<S: Simd>(simd: S, linear: S::f32s) -> S::f32s {
    const FACTORS: [f32; 7] = [
        0.064889796,
        -0.3061118,
        0.6389033,
        -0.83908623,
        1.3602836,
        0.14076275,
        -0.05964042,
    ];
    let linear = clamp_unit::<S>(linear);
    let root = linear.sqrt().sqrt();
    let mut sum = S::f32s::splat(simd, FACTORS[0]);
    for &factor in &FACTORS[1..] {
        sum = sum.mul_add_precise(root, factor);
    }
    linear.simd_gt(0.003_130_805).select(sum, linear * 12.92)
}

#[simd]
fn curve<S: Simd>(simd: S, curve: &Curve, lane: &mut Lane, width: usize) {
    let (mut indices, len) = ([0; CHUNK], S::f32s::LEN);
    for (x, indices) in indices
        .chunks_exact_mut(len)
        .take(width.div_ceil(len))
        .enumerate()
    {
        let position = clamp_unit::<S>(get(simd, lane, x)) * Curve::PIECES as f32;
        let index: S::i32s = position.to_int();
        index.store_slice(indices);
        set::<S>(lane, x, position - index.to_float::<S::f32s>());
    }
    let pieces = &curve.0[..=Curve::PIECES];
    for (value, &index) in lane[..width].iter_mut().zip(&indices) {
        let [start, rise] = pieces[(index as usize).min(Curve::PIECES)];
        *value = start + rise * *value;
    }
}

/// Simplex interpolation (tetrahedral, for three inputs): walk from a cell's lowest corner to its
/// highest, taking the axes in order of falling fraction.
fn interpolate<const N: usize>(grid: &Grid, lanes: &mut Lanes, width: usize) {
    let (lanes, last) = (&mut lanes.0, grid.points - 1);
    for x in 0..width {
        let (mut corner, mut stride) = (0, 1);
        // The fraction's bits above the stride: these sort as integers, without branches.
        let mut axes = [0u64; N];
        for (axis, lane) in axes.iter_mut().zip(lanes.iter()) {
            let position = lane[x].clamp(0.0, 1.0) * last as f32;
            let cell = (position as u32).min(last as u32 - 1);
            *axis = u64::from((position - cell as f32).abs().to_bits()) << 32 | stride as u64;
            corner += cell as usize * stride;
            stride *= grid.points;
        }
        for i in 0..N {
            for j in i + 1..N {
                (axes[i], axes[j]) = (axes[i].max(axes[j]), axes[i].min(axes[j]));
            }
        }
        let mut color = grid.colors[corner];
        for axis in axes {
            let (fraction, next) = (
                f32::from_bits((axis >> 32) as u32),
                corner + axis as u32 as usize,
            );
            for (c, color) in color.iter_mut().enumerate() {
                *color += fraction * (grid.colors[next][c] - grid.colors[corner][c]);
            }
            corner = next;
        }
        for (lane, value) in lanes.iter_mut().zip(color) {
            lane[x] = value;
        }
    }
}

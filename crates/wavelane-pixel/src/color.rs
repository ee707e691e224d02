//! The steps from each named colour space to sRGB.

use std::{array, sync::LazyLock};

use moxcms::Matrix3d;

use crate::{
    ColorSpace, Depth, LabEncoding,
    step::{Affine, ColorStep, Curve},
};

/// The white of ICC's connection space, as X, Y and Z.
pub const D50: [f64; 3] = [0.9642, 1.0, 0.8249];
const D65: [f64; 3] = white(0.3127, 0.3290);

const fn white(x: f64, y: f64) -> [f64; 3] {
    [x / y, 1.0, (1.0 - x - y) / y]
}

/// The matrix from a Y'CbCr space to R'G'B', both as fractions of their full range.
pub fn ycbcr_to_rgb(color: ColorSpace, depths: &[Depth]) -> Option<Affine> {
    let (kr, kb, video_range) = match color {
        ColorSpace::Sycc | ColorSpace::Ycck => (0.299, 0.114, false),
        ColorSpace::Ycbcr601 => (0.299, 0.114, true),
        ColorSpace::Ycbcr709 => (0.2126, 0.0722, true),
        _ => return None,
    };
    let kg = 1.0 - kr - kb;
    let (cr_to_r, cb_to_b) = (2.0 - 2.0 * kr, 2.0 - 2.0 * kb);
    let v = [
        [1.0, 0.0, cr_to_r],
        [1.0, -cb_to_b * kb / kg, -cr_to_r * kr / kg],
        [1.0, cb_to_b, 0.0],
    ];
    let eight_bit_code = |c: usize| (span(depths[c]) + 1.0) / 256.0 / span(depths[c]);
    let (zeros, spans) = match video_range {
        true => ([16.0, 128.0, 128.0], Some([219.0, 224.0, 224.0])),
        false => ([0.0, 128.0, 128.0], None),
    };
    let scales = array::from_fn(|c| spans.map_or(1.0, |s| 1.0 / (s[c] * eight_bit_code(c))));
    let zeros = array::from_fn(|c| zeros[c] * eight_bit_code(c));
    Some(affine(Matrix3d { v }.mat_mul(diagonal(scales)), zeros))
}

/// The steps to sRGB, or to its grey, for samples that [`ycbcr_to_rgb`] has already passed.
pub fn to_srgb(color: ColorSpace, depths: &[Depth], lab: Option<LabEncoding>) -> Vec<ColorStep> {
    static ROMM: LazyLock<Curve> = LazyLock::new(|| {
        Curve::new(|v| {
            if v < 1.0 / 32.0 {
                v / 16.0
            } else {
                power(v, 1.8)
            }
        })
    });
    static CINEMA: LazyLock<Curve> = LazyLock::new(|| Curve::new(|v| power(v, 2.6)));
    let invert = || ColorStep::Matrix(affine(diagonal([-1.0; 3]), [1.0; 3]));
    match color {
        ColorSpace::Unknown | ColorSpace::Gray | ColorSpace::Rgb => vec![],
        ColorSpace::Sycc | ColorSpace::Ycbcr601 | ColorSpace::Ycbcr709 => vec![],
        ColorSpace::InvertedGray | ColorSpace::Cmy => vec![invert()],
        ColorSpace::Cmyk => vec![invert(), ColorStep::Black],
        ColorSpace::Ycck => vec![ColorStep::Black],
        ColorSpace::ESrgb => {
            // In ten bits, black is 384 and white is 510 above it.
            let code = |c: usize| (span(depths[c]) + 1.0) / 1024.0 / span(depths[c]);
            let scales = diagonal(array::from_fn(|c| 1.0 / (510.0 * code(c))));
            vec![ColorStep::Matrix(affine(
                scales,
                array::from_fn(|c| 384.0 * code(c)),
            ))]
        }
        ColorSpace::Romm => {
            let to_xyz = primaries([[0.7347, 0.2653], [0.1596, 0.8404], [0.0366, 0.0001]], D50);
            shaper([&*ROMM; 3], xyz_to_srgb(D50).mat_mul(to_xyz))
        }
        // The top code is 52.37 cd/m², and white is 48. A film's own white point is kept.
        ColorSpace::CinemaXyz => shaper(
            [&*CINEMA; 3],
            xyz_to_srgb(D65).mat_mul(diagonal([52.37 / 48.0; 3])),
        ),
        ColorSpace::Lab => lab_to_srgb(depths, lab),
    }
}

/// Three curves to linear light, then a matrix to linear sRGB, then the sRGB curve.
pub fn shaper(curves: [&Curve; 3], matrix: Matrix3d) -> Vec<ColorStep> {
    let mut steps = Vec::from_iter((0..3).map(|c| ColorStep::Curve(c, curves[c].clone())));
    steps.extend([
        ColorStep::Matrix(affine(matrix, [0.0; 3])),
        ColorStep::EncodeSrgb(3),
    ]);
    steps
}

/// L\*a\*b\* is taken as relative to D50, so that the illuminant's white becomes sRGB's.
fn lab_to_srgb(depths: &[Depth], encoding: Option<LabEncoding>) -> Vec<ColorStep> {
    let codes = |c: usize| span(depths[c]) + 1.0;
    let LabEncoding { ranges, offsets } = encoding.unwrap_or(LabEncoding {
        ranges: [100.0, 170.0, 200.0],
        offsets: [0.0, codes(1) / 2.0, codes(2) * 3.0 / 8.0],
    });
    let l = 1.0 / 116.0;
    let v = [[l, 1.0 / 500.0, 0.0], [l, 0.0, 0.0], [l, 0.0, -1.0 / 200.0]];
    let zeros = array::from_fn(|c| offsets[c] / span(depths[c]));
    let mut to_roots = affine(Matrix3d { v }.mat_mul(diagonal(ranges)), zeros);
    for row in &mut to_roots {
        row[3] += 16.0 / 116.0;
    }
    vec![
        ColorStep::Matrix(to_roots),
        ColorStep::LabCube,
        ColorStep::Matrix(affine(xyz_to_srgb(D50).mat_mul(diagonal(D50)), [0.0; 3])),
        ColorStep::EncodeSrgb(3),
    ]
}

/// The matrix from XYZ to linear sRGB that takes `white` to white, by Bradford's adaptation.
pub fn xyz_to_srgb(white: [f64; 3]) -> Matrix3d {
    let cones = Matrix3d {
        v: [
            [0.8951, 0.2664, -0.1614],
            [-0.7502, 1.7135, 0.0367],
            [0.0389, -0.0685, 1.0296],
        ],
    };
    let (from, to) = (apply(cones, white), apply(cones, D65));
    let gains = diagonal(array::from_fn(|c| to[c] / from[c]));
    let srgb = primaries([[0.64, 0.33], [0.30, 0.60], [0.15, 0.06]], D65);
    srgb.inverse()
        .mat_mul(cones.inverse())
        .mat_mul(gains)
        .mat_mul(cones)
}

/// The matrix from linear RGB with these chromaticities to XYZ.
fn primaries(xy: [[f64; 2]; 3], white: [f64; 3]) -> Matrix3d {
    let v = [
        xy.map(|[x, _]| x),
        xy.map(|[_, y]| y),
        xy.map(|[x, y]| 1.0 - x - y),
    ];
    let unscaled = Matrix3d { v };
    unscaled.mat_mul(diagonal(apply(unscaled.inverse(), white)))
}

/// `matrix * (v - zeros)`.
pub fn affine(matrix: Matrix3d, zeros: [f64; 3]) -> Affine {
    let offsets = apply(matrix, zeros);
    array::from_fn(|row| {
        let [a, b, c] = matrix.v[row];
        [a, b, c, -offsets[row]].map(|factor| factor as f32)
    })
}

/// The matrix that scales each channel.
pub fn diagonal([a, b, c]: [f64; 3]) -> Matrix3d {
    Matrix3d {
        v: [[a, 0.0, 0.0], [0.0, b, 0.0], [0.0, 0.0, c]],
    }
}

fn apply(matrix: Matrix3d, [x, y, z]: [f64; 3]) -> [f64; 3] {
    matrix.v.map(|[a, b, c]| a * x + b * y + c * z)
}

/// The distance from the lowest value to the highest.
pub fn span(depth: Depth) -> f64 {
    (depth.max() - depth.min()) as f64
}

/// Worked in `f64`, where the last bit, in which maths libraries differ, is rounded away.
pub fn power(base: f32, exponent: f64) -> f32 {
    f64::from(base).powf(exponent) as f32
}

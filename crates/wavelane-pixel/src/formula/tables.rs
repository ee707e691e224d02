//! Interpolation in the tables of a profile.

use super::{Float, unit};
use crate::step::{Curve, Grid};

#[inline(always)]
pub fn curve<R: Float>(curve: &Curve, x: R) -> R {
    let position = unit(x) * x.splat(Curve::PIECES as f32);
    let index = position.to_int();
    let [start, rise] = R::gather(&curve.0, index);
    start + rise * (position - R::from_int(index))
}

/// Simplex interpolation (tetrahedral, for three inputs): walk from a cell's lowest corner to its
/// highest, taking the axes in order of falling fraction.
#[inline(always)]
pub fn interpolate<R: Float, const N: usize>(grid: &Grid, v: [R; N]) -> [R; 3] {
    let (last, mut stride) = ((grid.points - 1) as f32, 1.0);
    // Indices are small enough for floats to hold.
    let (mut fractions, mut strides, mut corner) = (v, v, v[0].splat(0.0));
    for axis in 0..N {
        let position = unit(v[axis]) * corner.splat(last);
        let cell = position.floor().at_most(corner.splat(last - 1.0));
        (fractions[axis], strides[axis]) = (position - cell, corner.splat(stride));
        corner = corner + cell * strides[axis];
        stride *= grid.points as f32;
    }
    for i in 0..N {
        for j in i + 1..N {
            let swap = fractions[i].less(fractions[j]);
            for list in [&mut fractions, &mut strides] {
                (list[i], list[j]) = (
                    R::select(swap, list[j], list[i]),
                    R::select(swap, list[i], list[j]),
                );
            }
        }
    }
    let mut here = R::gather(&grid.colors, corner.to_int());
    let mut color = here;
    for axis in 0..N {
        corner = corner + strides[axis];
        let next = R::gather(&grid.colors, corner.to_int());
        for c in 0..3 {
            color[c] = color[c] + fractions[axis] * (next[c] - here[c]);
        }
        here = next;
    }
    color
}

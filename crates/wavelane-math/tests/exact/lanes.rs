//! Code written over `Real` gives a vector's lanes what it gives scalars.

use fearless_simd::Simd;
use fearless_simd_macros::simd;
use wavelane_math::{Bits, F32s, Isa, Lanes, Real, dispatch};

use crate::inputs;

const OPERATIONS: usize = 14;

#[inline(always)]
fn operations<R: Real>(x: R, y: R) -> [R; OPERATIONS] {
    let (a, b) = (x.to_bits(), y.to_bits());
    let in_range = x.at_least(x.splat(-1e9)).at_most(x.splat(1e9));
    [
        x + y,
        x - y,
        x * -y,
        x.fma(y, x),
        x.abs(),
        x.floor(),
        x.round_ties_even(),
        x.at_least(y),
        x.at_most(y),
        R::select(x.equals(y) | !x.less(y) & a.less(b), x, y),
        R::from_int(in_range.to_int()),
        R::from_int(a.wrapping_add(b) ^ a.wrapping_sub(b)),
        R::from_int(a << 3 | b >> 7 & a),
        R::from_int(Lanes::select(a.equals(b), a.splat(99), a.leading_zeros())),
    ]
}

#[simd]
fn compare<S: Simd>(simd: S, x: &[f32], y: &[f32]) {
    let len = F32s::<S>::LEN;
    for (x, y) in x.chunks_exact(len).zip(y.chunks_exact(len)) {
        let vectors = operations(F32s::load(simd, x), F32s::load(simd, y));
        for lane in 0..len {
            for (index, expected) in operations(x[lane], y[lane]).into_iter().enumerate() {
                let actual = vectors[index].0[lane];
                let same = actual.to_bits() == expected.to_bits();
                assert!(
                    same || actual.is_nan() && expected.is_nan(),
                    "operation {index} on {:e}, {:e} at {simd:?}",
                    x[lane],
                    y[lane]
                );
            }
        }
    }
}

#[test]
fn vectors_agree_with_scalars() {
    let pairs = [
        inputs::special_pairs(),
        inputs::near_ties(),
        inputs::random_bits(),
    ];
    let (x, y): (Vec<_>, Vec<_>) = pairs.concat().into_iter().unzip();
    for isa in Isa::available() {
        dispatch!(isa, simd => compare(simd, &x, &y));
    }
}

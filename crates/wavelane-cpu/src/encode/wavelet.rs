//! The forward transforms, a line at a time (T.800 F.4, G.2 and G.3).
//!
//! Lifting steps come in pairs: a prediction of the odd samples, then an update of the even ones.
//! The 5/3 wavelet has one pair and the 9/7 two, whose scaling is left to the quantiser. Floats go
//! through a fixed order of true fused multiply-adds, so every instruction set gives the same bits.

use std::ops::Neg;

use bytemuck::Pod;
use fearless_simd::{SimdElement, prelude::*};
use fearless_simd_macros::simd;
use wavelane_codestream::transform::LIFTING;

use super::quantize::Quantize;

/// A type in which the transforms are computed.
pub trait Sample:
    SimdElement + Pod + Default + Send + Sync + Neg<Output = Self> + Quantize
{
    /// The number of pairs of steps.
    const PAIRS: usize;
    type Vector<S: Simd>: SimdBase<S, Element = Self>;

    fn from_integer(value: i32) -> Self;

    /// The component transform.
    fn decorrelate(rgb: [Self; 3]) -> [Self; 3];

    /// An odd sample's new value, from the sum of its neighbours.
    fn predict<S: Simd>(pair: usize, odd: Self::Vector<S>, sum: Self::Vector<S>)
    -> Self::Vector<S>;

    /// An even sample's new value, from the sum of its neighbours.
    fn update<S: Simd>(pair: usize, even: Self::Vector<S>, sum: Self::Vector<S>)
    -> Self::Vector<S>;

    /// All steps down a vector of columns. `saved` starts with two vectors for each pair.
    #[inline(always)]
    fn lift_down<S: Simd>(
        odd: Self::Vector<S>,
        even: Self::Vector<S>,
        [last_even, last_high, ..]: &mut [Self::Vector<S>; 4],
    ) -> [Self::Vector<S>; 2] {
        let high = Self::predict::<S>(0, odd, *last_even + even);
        let low = Self::update::<S>(0, *last_even, *last_high + high);
        (*last_even, *last_high) = (even, high);
        [low, high]
    }
}

impl Sample for f32 {
    const PAIRS: usize = 2;
    type Vector<S: Simd> = S::f32s;

    #[inline(always)]
    fn from_integer(value: i32) -> f32 {
        value as f32
    }

    #[inline(always)]
    fn decorrelate([red, green, blue]: [f32; 3]) -> [f32; 3] {
        let luma = 0.299 * red + 0.587 * green + 0.114 * blue;
        let (cb, cr) = (0.5 / (1.0 - 0.114), 0.5 / (1.0 - 0.299));
        [luma, (blue - luma) * cb, (red - luma) * cr]
    }

    #[inline(always)]
    fn predict<S: Simd>(pair: usize, odd: S::f32s, sum: S::f32s) -> S::f32s {
        sum.mul_add_precise(LIFTING[1 - pair][1] as f32, odd)
    }

    #[inline(always)]
    fn update<S: Simd>(pair: usize, even: S::f32s, sum: S::f32s) -> S::f32s {
        sum.mul_add_precise(LIFTING[1 - pair][0] as f32, even)
    }

    /// Steps after the first take their two neighbours in turn, the upper one while the last row is
    /// lifted. That halves the chain of operations that wait on one another.
    #[inline(always)]
    fn lift_down<S: Simd>(odd: S::f32s, even: S::f32s, saved: &mut [S::f32s; 4]) -> [S::f32s; 2] {
        let high = Self::predict::<S>(0, odd, saved[0] + even);
        let low = Self::update::<S>(0, saved[1], high);
        let final_high = Self::predict::<S>(1, saved[2], low);
        let final_low = Self::update::<S>(1, saved[3], final_high);
        *saved = [
            even,
            Self::update::<S>(0, even, high),
            Self::predict::<S>(1, high, low),
            Self::update::<S>(1, low, final_high),
        ];
        [final_low, final_high]
    }
}

macro_rules! reversible {
    ($($integer:ty: $vector:ident),*) => {$(
        impl Sample for $integer {
            const PAIRS: usize = 1;
            type Vector<S: Simd> = S::$vector;

            #[inline(always)]
            fn from_integer(value: i32) -> Self {
                value as Self
            }

            #[inline(always)]
            fn decorrelate([red, green, blue]: [Self; 3]) -> [Self; 3] {
                let (cb, cr) = (blue.wrapping_sub(green), red.wrapping_sub(green));
                [green.wrapping_add(cb.wrapping_add(cr) >> 2), cb, cr]
            }

            #[inline(always)]
            fn predict<S: Simd>(_: usize, odd: S::$vector, sum: S::$vector) -> S::$vector {
                odd - (sum >> 1)
            }

            #[inline(always)]
            fn update<S: Simd>(_: usize, even: S::$vector, sum: S::$vector) -> S::$vector {
                even + ((sum + 2) >> 2)
            }
        }
    )*};
}
reversible!(i16: i16s, i32: i32s, i64: i64s);

/// The component transform of three lines, whose length is a multiple of the vector's.
#[inline(never)]
#[simd]
pub fn decorrelate<S: Simd, T: Sample>(simd: S, red: &mut [T], green: &mut [T], blue: &mut [T]) {
    for ((red, green), blue) in red.iter_mut().zip(green).zip(blue) {
        [*red, *green, *blue] = T::decorrelate([*red, *green, *blue]);
    }
}

#[inline(always)]
fn load<S: Simd, T: Sample>(simd: S, samples: &[T], at: usize) -> T::Vector<S> {
    T::Vector::<S>::from_slice(simd, &samples[at..at + T::Vector::<S>::LEN])
}

/// Takes an odd row and the even one after it. Gives the low-pass and the high-pass row that lie
/// [`Sample::PAIRS`] before those, each as its even columns and its odd ones.
///
/// `history` has two samples for each column and pair of steps. Rows are whole pairs of vectors.
#[inline(always)]
pub fn down<S: Simd, T: Sample>(
    simd: S,
    [odd, even]: [&[T]; 2],
    history: &mut [T],
    [low_even, low_odd, high_even, high_odd]: [&mut [T]; 4],
) {
    let lanes = T::Vector::<S>::LEN;
    let rows = odd
        .chunks_exact(2 * lanes)
        .zip(even.chunks_exact(2 * lanes));
    let low = (low_even.chunks_exact_mut(lanes)).zip(low_odd.chunks_exact_mut(lanes));
    let high = (high_even.chunks_exact_mut(lanes)).zip(high_odd.chunks_exact_mut(lanes));
    let history = history.chunks_exact_mut(4 * T::PAIRS * lanes);
    for (((odd, even), saved), (low, high)) in rows.zip(history).zip(low.zip(high)) {
        let (first, second) = saved.split_at_mut(2 * T::PAIRS * lanes);
        let first = lift_down(simd, odd, even, first);
        let second = lift_down(simd, &odd[lanes..], &even[lanes..], second);
        for (index, out) in [low, high].into_iter().enumerate() {
            let (even, odd) = first[index].deinterleave(second[index]);
            even.store_slice(out.0);
            odd.store_slice(out.1);
        }
    }
}

#[inline(always)]
fn lift_down<S: Simd, T: Sample>(
    simd: S,
    odd: &[T],
    even: &[T],
    saved: &mut [T],
) -> [T::Vector<S>; 2] {
    let lanes = T::Vector::<S>::LEN;
    let (odd, even) = (load(simd, odd, 0), load(simd, even, 0));
    let mut vectors = [odd; 4];
    for (vector, saved) in vectors.iter_mut().zip(saved.chunks_exact(lanes)) {
        *vector = load(simd, saved, 0);
    }
    let rows = T::lift_down::<S>(odd, even, &mut vectors);
    for (vector, saved) in vectors.iter().zip(saved.chunks_exact_mut(lanes)) {
        vector.store_slice(saved);
    }
    rows
}

/// A pair of steps along a line. The inputs start one column before the outputs, which are whole
/// vectors, and end one after.
#[inline(always)]
pub fn across<S: Simd, T: Sample>(
    simd: S,
    pair: usize,
    [even, odd]: [&[T]; 2],
    [low, high]: [&mut [T]; 2],
) {
    let (lanes, length) = (T::Vector::<S>::LEN, low.len());
    let (even, odd, high) = (&even[..length + 2], &odd[..length + 2], &mut high[..length]);
    for x in (0..length / lanes).map(|index| index * lanes) {
        let (even, odd) = (&even[x..x + lanes + 2], &odd[x..x + lanes + 2]);
        let middle = load(simd, even, 1);
        // Working this out twice is cheaper than shifting it in from the last vector.
        let before = T::predict::<S>(pair, load(simd, odd, 0), load(simd, even, 0) + middle);
        let after = T::predict::<S>(pair, load(simd, odd, 1), middle + load(simd, even, 2));
        T::update::<S>(pair, middle, before + after).store_slice(&mut low[x..x + lanes]);
        after.store_slice(&mut high[x..x + lanes]);
    }
}

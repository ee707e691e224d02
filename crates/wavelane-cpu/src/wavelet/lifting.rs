//! The types in which wavelets are computed, and the lifting steps that both share (T.800 F.3.8).
//!
//! Steps come in pairs: an update of the even samples, then a prediction of the odd ones. The 5/3
//! wavelet has one pair and the 9/7 two.

use bytemuck::Pod;
use fearless_simd::{SimdElement, prelude::*};
use wavelane_codestream::{Wavelet, transform::LIFTING};

use super::{Batch, Lowest, irreversible, reversible};

/// A type in which a wavelet is computed.
pub trait Sample: SimdElement + Pod {
    const WAVELET: Wavelet;
    /// The number of pairs of steps, and of sub-band samples that they reach on either side.
    const REACH: usize = Self::WAVELET.reach() as usize;
    type Vector<S: Simd>: SimdBase<S, Element = Self>;

    /// Makes a batch of lines.
    fn synthesize<S: Simd>(simd: S, batch: Batch<Self>);

    /// Puts a row of the lowest level in its line.
    fn read_lowest<S: Simd>(simd: S, row: Lowest<Self>);

    /// An even sample's new value, from the sum of its neighbours.
    fn update<S: Simd>(pair: usize, even: Self::Vector<S>, sum: Self::Vector<S>)
    -> Self::Vector<S>;

    /// An odd sample's new value, from the sum of its neighbours.
    fn predict<S: Simd>(pair: usize, odd: Self::Vector<S>, sum: Self::Vector<S>)
    -> Self::Vector<S>;
}

impl Sample for f32 {
    const WAVELET: Wavelet = Wavelet::Irreversible;
    type Vector<S: Simd> = S::f32s;

    #[inline(always)]
    fn synthesize<S: Simd>(simd: S, batch: Batch<f32>) {
        irreversible::synthesize(simd, batch);
    }

    #[inline(always)]
    fn read_lowest<S: Simd>(simd: S, row: Lowest<f32>) {
        irreversible::read_lowest(simd, row);
    }

    #[inline(always)]
    fn update<S: Simd>(pair: usize, even: S::f32s, sum: S::f32s) -> S::f32s {
        sum.mul_add_precise(-LIFTING[pair][0] as f32, even)
    }

    #[inline(always)]
    fn predict<S: Simd>(pair: usize, odd: S::f32s, sum: S::f32s) -> S::f32s {
        sum.mul_add_precise(-LIFTING[pair][1] as f32, odd)
    }
}

/// Equations F-5 and F-6, for one type of integer.
///
/// No value in a 5/3 synthesis exceeds the sum, over the sub-bands, of the largest magnitude plus 1.
/// A type is used only if it holds twice that.
macro_rules! integer {
    ($vector:ident) => {
        const WAVELET: Wavelet = Wavelet::Reversible;
        type Vector<S: Simd> = S::$vector;

        #[inline(always)]
        fn synthesize<S: Simd>(simd: S, batch: Batch<Self>) {
            reversible::synthesize(simd, batch);
        }

        #[inline(always)]
        fn read_lowest<S: Simd>(_: S, row: Lowest<Self>) {
            reversible::read_lowest(row);
        }

        #[inline(always)]
        fn update<S: Simd>(_: usize, even: S::$vector, sum: S::$vector) -> S::$vector {
            even - ((sum + 2) >> 2)
        }

        #[inline(always)]
        fn predict<S: Simd>(_: usize, odd: S::$vector, sum: S::$vector) -> S::$vector {
            odd + (sum >> 1)
        }
    };
}

impl Sample for i16 {
    integer!(i16s);
}

impl Sample for i32 {
    integer!(i32s);
}

impl Sample for i64 {
    integer!(i64s);
}

#[inline(always)]
pub fn load<S: Simd, V: SimdBase<S>>(simd: S, samples: &[V::Element], at: usize) -> V {
    V::from_slice(simd, &samples[at..at + V::LEN])
}

/// A pair of steps down a vector of columns: takes the next low-pass and high-pass rows, and gives
/// the even and the odd rows one place before them.
#[inline(always)]
pub fn down<S: Simd, T: Sample, const ROWS: usize>(
    pair: usize,
    low: [T::Vector<S>; ROWS],
    high: [T::Vector<S>; ROWS],
    [last_odd, last_even]: &mut [T::Vector<S>; 2],
) -> [[T::Vector<S>; ROWS]; 2] {
    // All updates come before any prediction, so that few operations wait on one another.
    let (mut even, mut odd, mut next_even) = (low, high, low);
    for row in 0..ROWS {
        odd[row] = std::mem::replace(last_odd, high[row]);
        next_even[row] = T::update::<S>(pair, low[row], odd[row] + high[row]);
    }
    for row in 0..ROWS {
        even[row] = std::mem::replace(last_even, next_even[row]);
        odd[row] = T::predict::<S>(pair, odd[row], even[row] + next_even[row]);
    }
    [even, odd]
}

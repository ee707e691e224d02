//! The lifting steps of the inverse wavelets (T.800 F.3.8), across a line and down the lines.
//!
//! Both directions stream: a step takes the next low-pass and high-pass samples and gives the pair
//! of output samples that lies [`Sample::WAVELET`]`.reach()` pairs back. The order of float
//! operations here fixes the decoder's output bits.

use bytemuck::Pod;
use fearless_simd::{SimdElement, f32x16, i16x16, i32x16, prelude::*};
use wavelane_codestream::Wavelet;

/// Table F.4.
const ALPHA: f32 = -1.586_134_3;
const BETA: f32 = -0.052_980_118;
const GAMMA: f32 = 0.882_911_1;
const DELTA: f32 = 0.443_506_87;
/// The scaling steps are not done here: they are folded into each sub-band's step size.
pub const K: f64 = 1.230_174_104_914_001;

/// The steps in one call of [`vertical`].
pub const STEPS: usize = 4;

/// A type in which a wavelet is computed.
pub trait Sample: SimdElement + Pod {
    const WAVELET: Wavelet;
    type Vector<S: Simd>: SimdBase<S, Element = Self>;

    /// One step. `delay(i, x)` gives the sample before `x` in the `i`th intermediate signal.
    fn lift<S: Simd>(
        low: Self::Vector<S>,
        high: Self::Vector<S>,
        delay: impl FnMut(usize, Self::Vector<S>) -> Self::Vector<S>,
    ) -> (Self::Vector<S>, Self::Vector<S>);

    /// Dequantises the coefficients of a block that holds `i32`.
    fn from_wide<S: Simd>(coefficients: i32x16<S>, step: f32, out: &mut [Self; 16]);

    /// Dequantises the coefficients of a block that holds `i16`.
    #[inline(always)]
    fn from_narrow<S: Simd>(coefficients: i16x16<S>, step: f32, out: &mut [Self; 16]) {
        let (low, high) = coefficients.widen();
        Self::from_wide(low.combine(high), step, out);
    }
}

impl Sample for f32 {
    const WAVELET: Wavelet = Wavelet::Irreversible;
    type Vector<S: Simd> = S::f32s;

    #[inline(always)]
    fn lift<S: Simd>(
        low: S::f32s,
        high: S::f32s,
        mut delay: impl FnMut(usize, S::f32s) -> S::f32s,
    ) -> (S::f32s, S::f32s) {
        let odd = delay(0, high);
        let next_even = (odd + high).mul_add_precise(-DELTA, low);
        let even = delay(1, next_even);
        let next_odd = (even + next_even).mul_add_precise(-GAMMA, odd);
        let odd = delay(2, next_odd);
        let next_even = (odd + next_odd).mul_add_precise(-BETA, even);
        let even = delay(3, next_even);
        (even, (even + next_even).mul_add_precise(-ALPHA, odd))
    }

    #[inline(always)]
    fn from_wide<S: Simd>(coefficients: i32x16<S>, step: f32, out: &mut [f32; 16]) {
        (coefficients.to_float::<f32x16<S>>() * step).store_array(out);
    }
}

/// The mean of two numbers, rounded down, where their sum might not fit.
#[inline(always)]
pub fn mean<S: Simd, V: SimdInt<S>>(a: V, b: V) -> V {
    (a & b) + ((a ^ b) >> 1)
}

impl Sample for i32 {
    const WAVELET: Wavelet = Wavelet::Reversible;
    type Vector<S: Simd> = S::i32s;

    #[inline(always)]
    fn lift<S: Simd>(
        low: S::i32s,
        high: S::i32s,
        mut delay: impl FnMut(usize, S::i32s) -> S::i32s,
    ) -> (S::i32s, S::i32s) {
        let odd = delay(0, high);
        let next_even = low - ((mean(odd, high) + 1) >> 1);
        let even = delay(1, next_even);
        (even, odd + mean(even, next_even))
    }

    #[inline(always)]
    fn from_wide<S: Simd>(coefficients: i32x16<S>, _: f32, out: &mut [i32; 16]) {
        coefficients.store_array(out);
    }
}

/// No value in a 5/3 synthesis exceeds the sum, over the sub-bands, of the largest magnitude plus 1.
/// Up to this sum, adding two values cannot overflow 16 bits.
pub const NARROW_LIMIT: u64 = 16380;

impl Sample for i16 {
    const WAVELET: Wavelet = Wavelet::Reversible;
    type Vector<S: Simd> = S::i16s;

    #[inline(always)]
    fn lift<S: Simd>(
        low: S::i16s,
        high: S::i16s,
        mut delay: impl FnMut(usize, S::i16s) -> S::i16s,
    ) -> (S::i16s, S::i16s) {
        let odd = delay(0, high);
        let next_even = low - ((odd + high + 2) >> 2);
        let even = delay(1, next_even);
        (even, odd + ((even + next_even) >> 1))
    }

    #[inline(always)]
    fn from_wide<S: Simd>(coefficients: i32x16<S>, _: f32, out: &mut [i16; 16]) {
        let (low, high) = coefficients.split();
        low.narrow(high).store_array(out);
    }

    #[inline(always)]
    fn from_narrow<S: Simd>(coefficients: i16x16<S>, _: f32, out: &mut [i16; 16]) {
        coefficients.store_array(out);
    }
}

/// The last lane of `previous`, then all but the last of `current`.
#[inline(always)]
fn one_lane_back<S: Simd, V: SimdBase<S>>(previous: V, current: V) -> V {
    match V::LEN {
        4 => previous.slide::<3>(current),
        8 => previous.slide::<7>(current),
        16 => previous.slide::<15>(current),
        _ => previous.slide::<31>(current),
    }
}

/// Fills `out`, whose length is an even number of vectors, from half as many of each input.
#[inline(always)]
pub fn horizontal<S: Simd, T: Sample>(simd: S, low: &[T], high: &[T], out: &mut [T]) {
    let lanes = T::Vector::<S>::LEN;
    let mut history = [T::Vector::<S>::splat(simd, T::default()); 4];
    let inputs = low.chunks_exact(lanes).zip(high.chunks_exact(lanes));
    for ((low, high), out) in inputs.zip(out.chunks_exact_mut(2 * lanes)) {
        let (even, odd) = T::lift(
            T::Vector::<S>::from_slice(simd, low),
            T::Vector::<S>::from_slice(simd, high),
            #[inline(always)]
            |signal, current| {
                one_lane_back(std::mem::replace(&mut history[signal], current), current)
            },
        );
        let (first, second) = even.interleave(odd);
        first.store_slice(&mut out[..lanes]);
        second.store_slice(&mut out[lanes..]);
    }
}

/// Turns [`STEPS`] pairs of low-pass and high-pass lines into output lines, in place.
///
/// `history` holds four vectors for each vector of a line, from one call to the next.
#[inline(always)]
pub fn vertical<S: Simd, T: Sample>(simd: S, lines: &mut [T], stride: usize, history: &mut [T]) {
    let lanes = T::Vector::<S>::LEN;
    let signals = 2 * T::WAVELET.reach() as usize;
    let mut lines = lines.chunks_exact_mut(stride);
    let vectors = history.len() / (signals * lanes);
    let lines: [&mut [T]; 2 * STEPS] =
        std::array::from_fn(|_| &mut lines.next().expect("a whole batch")[..vectors * lanes]);
    for (index, saved) in history.chunks_exact_mut(signals * lanes).enumerate() {
        let columns = index * lanes..(index + 1) * lanes;
        let mut history = [T::Vector::<S>::splat(simd, T::default()); 4];
        for signal in 0..signals {
            history[signal] = T::Vector::<S>::from_slice(simd, &saved[signal * lanes..][..lanes]);
        }
        for step in 0..STEPS {
            let (even, odd) = T::lift(
                T::Vector::<S>::from_slice(simd, &lines[2 * step][columns.clone()]),
                T::Vector::<S>::from_slice(simd, &lines[2 * step + 1][columns.clone()]),
                #[inline(always)]
                |signal, current| std::mem::replace(&mut history[signal], current),
            );
            even.store_slice(&mut lines[2 * step][columns.clone()]);
            odd.store_slice(&mut lines[2 * step + 1][columns.clone()]);
        }
        for signal in 0..signals {
            history[signal].store_slice(&mut saved[signal * lanes..][..lanes]);
        }
    }
}

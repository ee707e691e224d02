//! The inverse wavelet filters (T.800 F.3.8), across a line and down the lines.
//!
//! The order of float operations here fixes the decoder's output bits.

use bytemuck::Pod;
use fearless_simd::{SimdElement, f32x16, i16x16, i32x16, prelude::*};
use wavelane_codestream::Wavelet;

/// Table F.4, in the order of synthesis: delta, gamma, beta and alpha.
const LIFTING: [f64; 4] = [
    0.443_506_852_043_971,
    0.882_911_075_530_934,
    -0.052_980_118_572_961,
    -1.586_134_342_059_924,
];
/// The scaling steps are not done here: they are folded into each sub-band's step size.
pub const K: f64 = 1.230_174_104_914_001;

/// What the 9/7 lifting steps make of a single low-pass or high-pass sample, by distance from it.
const fn taps(high: bool) -> [f32; 5] {
    let mut line = [0.0; 18];
    let centre = 8 + high as usize;
    line[centre] = 1.0;
    let mut step = 0;
    while step < 4 {
        let mut at = 2 + step % 2;
        while at < 17 {
            line[at] -= LIFTING[step] * (line[at - 1] + line[at + 1]);
            at += 2;
        }
        step += 1;
    }
    let (_, right) = line.split_at(centre);
    [
        right[0] as f32,
        right[1] as f32,
        right[2] as f32,
        right[3] as f32,
        right[4] as f32,
    ]
}

/// The steps in one call of [`vertical`].
pub const STEPS: usize = 4;

/// A type in which a wavelet is computed.
pub trait Sample: SimdElement + Pod {
    const WAVELET: Wavelet;
    const REACH: usize = Self::WAVELET.reach() as usize;
    type Vector<S: Simd>: SimdBase<S, Element = Self>;

    /// The even and odd outputs for a vector of pairs. The slices start `REACH` samples earlier.
    /// Without `HIGH`, the high-pass samples are known to be zero.
    fn across<S: Simd, const HIGH: bool>(
        simd: S,
        low: &[Self],
        high: &[Self],
    ) -> [Self::Vector<S>; 2];

    /// Takes the next low-pass and high-pass samples of a column, and gives the even and odd outputs
    /// `REACH` pairs back. The first `2 * REACH` of `history` carry it from call to call.
    fn down<S: Simd>(
        low: Self::Vector<S>,
        high: Self::Vector<S>,
        history: &mut [Self::Vector<S>; 4],
    ) -> [Self::Vector<S>; 2];

    /// Dequantises the coefficients of a block that holds `i32`.
    fn from_wide<S: Simd>(coefficients: i32x16<S>, step: f32, out: &mut [Self; 16]);

    /// Dequantises the coefficients of a block that holds `i16`.
    #[inline(always)]
    fn from_narrow<S: Simd>(coefficients: i16x16<S>, step: f32, out: &mut [Self; 16]) {
        let (low, high) = coefficients.widen();
        Self::from_wide(low.combine(high), step, out);
    }
}

#[inline(always)]
fn load<S: Simd, V: SimdBase<S>>(simd: S, samples: &[V::Element], at: usize) -> V {
    V::from_slice(simd, &samples[at..at + V::LEN])
}

impl Sample for f32 {
    const WAVELET: Wavelet = Wavelet::Irreversible;
    type Vector<S: Simd> = S::f32s;

    /// As a plain filter: lifting along a vector would be one long chain of dependent operations.
    #[inline(always)]
    fn across<S: Simd, const HIGH: bool>(simd: S, low: &[f32], high: &[f32]) -> [S::f32s; 2] {
        const L: [f32; 5] = taps(false);
        const H: [f32; 5] = taps(true);
        let l: [S::f32s; 4] = [
            load(simd, low, 1),
            load(simd, low, 2),
            load(simd, low, 3),
            load(simd, low, 4),
        ];
        let mut even = (l[0] + l[2]).mul_add_precise(L[2], l[1] * L[0]);
        let mut odd = (l[0] + l[3]).mul_add_precise(L[3], (l[1] + l[2]) * L[1]);
        if HIGH {
            let h: [S::f32s; 5] = [
                load(simd, high, 0),
                load(simd, high, 1),
                load(simd, high, 2),
                load(simd, high, 3),
                load(simd, high, 4),
            ];
            even = (h[1] + h[2]).mul_add_precise(H[1], even);
            even = (h[0] + h[3]).mul_add_precise(H[3], even);
            odd = h[2].mul_add_precise(H[0], odd);
            odd = (h[1] + h[3]).mul_add_precise(H[2], odd);
            odd = (h[0] + h[4]).mul_add_precise(H[4], odd);
        }
        [even, odd]
    }

    #[inline(always)]
    fn down<S: Simd>(low: S::f32s, high: S::f32s, history: &mut [S::f32s; 4]) -> [S::f32s; 2] {
        // Each step takes the sum of the last step's newest two samples from the one between them.
        let (mut target, mut newest) = (low, high);
        for (previous, factor) in history.iter_mut().zip(LIFTING) {
            let previous = std::mem::replace(previous, newest);
            (target, newest) = (
                previous,
                (previous + newest).mul_add_precise(-factor as f32, target),
            );
        }
        [target, newest]
    }

    #[inline(always)]
    fn from_wide<S: Simd>(coefficients: i32x16<S>, step: f32, out: &mut [f32; 16]) {
        (coefficients.to_float::<f32x16<S>>() * step).store_array(out);
    }
}

/// The mean of two numbers, rounded down. Words are used only where their sums fit.
#[inline(always)]
pub fn mean<S: Simd, V: SimdInt<S>>(a: V, b: V) -> V {
    if size_of::<V::Element>() == 2 {
        (a + b) >> 1
    } else {
        (a & b) + ((a ^ b) >> 1)
    }
}

/// No value in a 5/3 synthesis exceeds the sum, over the sub-bands, of the largest magnitude plus 1.
/// Up to this sum, adding two values cannot overflow 16 bits.
pub const NARROW_LIMIT: u64 = 16380;

/// Equations F-5 and F-6, for one type of integer.
macro_rules! reversible {
    ($vector:ident) => {
        const WAVELET: Wavelet = Wavelet::Reversible;
        type Vector<S: Simd> = S::$vector;

        #[inline(always)]
        fn across<S: Simd, const HIGH: bool>(
            simd: S,
            low: &[Self],
            high: &[Self],
        ) -> [S::$vector; 2] {
            let (mut even, mut next_even): (S::$vector, S::$vector) =
                (load(simd, low, 1), load(simd, low, 2));
            if !HIGH {
                return [even, mean(even, next_even)];
            }
            let odd: S::$vector = load(simd, high, 1);
            even -= (mean(odd, load(simd, high, 0)) + 1) >> 1;
            next_even -= (mean(odd, load(simd, high, 2)) + 1) >> 1;
            [even, odd + mean(even, next_even)]
        }

        #[inline(always)]
        fn down<S: Simd>(
            low: S::$vector,
            high: S::$vector,
            history: &mut [S::$vector; 4],
        ) -> [S::$vector; 2] {
            let [odd, even, ..] = *history;
            let next_even = low - ((mean(odd, high) + 1) >> 1);
            (history[0], history[1]) = (high, next_even);
            [even, odd + mean(even, next_even)]
        }
    };
}

impl Sample for i32 {
    reversible!(i32s);

    #[inline(always)]
    fn from_wide<S: Simd>(coefficients: i32x16<S>, _: f32, out: &mut [i32; 16]) {
        coefficients.store_array(out);
    }
}

impl Sample for i16 {
    reversible!(i16s);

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

/// Fills `out`, an even number of vectors, from half as many of each input and `REACH` more samples
/// on either side. An absent input is all zeros.
#[inline(always)]
pub fn horizontal<S: Simd, T: Sample>(simd: S, low: &[T], high: Option<&[T]>, out: &mut [T]) {
    #[inline(always)]
    fn run<S: Simd, T: Sample, const HIGH: bool>(simd: S, low: &[T], high: &[T], out: &mut [T]) {
        let lanes = T::Vector::<S>::LEN;
        let length = (out.len() / 2 + 2 * T::REACH)
            .min(low.len())
            .min(high.len());
        let (mut low, mut high, mut out) = (&low[..length], &high[..length], out);
        while low.len() >= lanes + 2 * T::REACH && out.len() >= 2 * lanes {
            let [even, odd] = T::across::<S, HIGH>(simd, low, &high[..low.len()]);
            let (first, second) = even.interleave(odd);
            first.store_slice(&mut out[..lanes]);
            second.store_slice(&mut out[lanes..2 * lanes]);
            (low, high, out) = (&low[lanes..], &high[lanes..], &mut out[2 * lanes..]);
        }
    }
    match high {
        Some(high) => run::<S, T, true>(simd, low, high, out),
        None => run::<S, T, false>(simd, low, low, out),
    }
}

/// Turns [`STEPS`] pairs of low-pass and high-pass lines into output lines, in place.
///
/// `history` holds four vectors for each vector of a line, from one call to the next.
#[inline(always)]
pub fn vertical<S: Simd, T: Sample>(simd: S, lines: &mut [T], stride: usize, history: &mut [T]) {
    let lanes = T::Vector::<S>::LEN;
    let signals = 2 * T::REACH;
    let mut lines = lines.chunks_mut(stride);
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
            let [even, odd] = T::down::<S>(
                T::Vector::<S>::from_slice(simd, &lines[2 * step][columns.clone()]),
                T::Vector::<S>::from_slice(simd, &lines[2 * step + 1][columns.clone()]),
                &mut history,
            );
            even.store_slice(&mut lines[2 * step][columns.clone()]);
            odd.store_slice(&mut lines[2 * step + 1][columns.clone()]);
        }
        for signal in 0..signals {
            history[signal].store_slice(&mut saved[signal * lanes..][..lanes]);
        }
    }
}

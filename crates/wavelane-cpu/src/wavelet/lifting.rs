//! The lifting steps of the inverse wavelets (T.800 F.3.8).
//!
//! Steps come in pairs: an update of the even samples, then a prediction of the odd ones. The 5/3
//! wavelet has one pair and the 9/7 two. One kernel does a pair across and then down, so the 9/7's
//! order is across, down, across, down. That order fixes the decoder's output bits.

use bytemuck::Pod;
use fearless_simd::{SimdElement, f32x16, i16x16, i32x16, prelude::*};
use fearless_simd_macros::simd;
use wavelane_codestream::Wavelet;

/// Table F.4: delta and gamma, then beta and alpha.
const LIFTING: [[f64; 2]; 2] = [
    [0.443_506_852_043_971, 0.882_911_075_530_934],
    [-0.052_980_118_572_961, -1.586_134_342_059_924],
];
/// The scaling steps are not done here: they are folded into each sub-band's step size.
pub const K: f64 = 1.230_174_104_914_001;

/// The rows of each sub-band that one call of [`lift`] takes.
pub const STEPS: usize = 4;

/// The distance between lines of sub-band samples. Being constant, it needs no registers.
pub const PITCH: usize = 13 * 64;

/// A type in which a wavelet is computed.
pub trait Sample: SimdElement + Pod {
    const WAVELET: Wavelet;
    /// The number of pairs of steps, and of sub-band samples that they reach on either side.
    const REACH: usize = Self::WAVELET.reach() as usize;
    type Vector<S: Simd>: SimdBase<S, Element = Self>;

    /// An even sample's new value, from the sum of its neighbours.
    fn update<S: Simd>(pair: usize, even: Self::Vector<S>, sum: Self::Vector<S>)
    -> Self::Vector<S>;

    /// An odd sample's new value, from the sum of its neighbours.
    fn predict<S: Simd>(pair: usize, odd: Self::Vector<S>, sum: Self::Vector<S>)
    -> Self::Vector<S>;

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
    fn update<S: Simd>(pair: usize, even: S::f32s, sum: S::f32s) -> S::f32s {
        sum.mul_add_precise(-LIFTING[pair][0] as f32, even)
    }

    #[inline(always)]
    fn predict<S: Simd>(pair: usize, odd: S::f32s, sum: S::f32s) -> S::f32s {
        sum.mul_add_precise(-LIFTING[pair][1] as f32, odd)
    }

    #[inline(always)]
    fn from_wide<S: Simd>(coefficients: i32x16<S>, step: f32, out: &mut [f32; 16]) {
        (coefficients.to_float::<f32x16<S>>() * step).store_array(out);
    }
}

/// Equations F-5 and F-6, for one type of integer.
///
/// No value in a 5/3 synthesis exceeds the sum, over the sub-bands, of the largest magnitude plus 1.
/// A type is used only if it holds twice that.
macro_rules! reversible {
    ($vector:ident) => {
        const WAVELET: Wavelet = Wavelet::Reversible;
        type Vector<S: Simd> = S::$vector;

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

impl Sample for i32 {
    reversible!(i32s);

    #[inline(always)]
    fn from_wide<S: Simd>(coefficients: i32x16<S>, _: f32, out: &mut [i32; 16]) {
        coefficients.store_array(out);
    }
}

impl Sample for i64 {
    reversible!(i64s);

    #[inline(always)]
    fn from_wide<S: Simd>(coefficients: i32x16<S>, _: f32, out: &mut [i64; 16]) {
        *out = coefficients.to_array().map(i64::from);
    }
}

/// [`STEPS`] rows of each sub-band, from one column before the first output.
pub struct Bands<'a, T> {
    pub ll: [&'a [T]; STEPS],
    /// HL, LH and HH, with rows [`PITCH`] apart.
    pub high: [&'a [T]; 3],
}

/// The part of a vector of columns that lies in [`STEPS`] rows [`PITCH`] apart.
#[inline(always)]
const fn span(lanes: usize) -> usize {
    (STEPS - 1) * PITCH + lanes + 2
}

#[inline(always)]
fn load<S: Simd, V: SimdBase<S>>(simd: S, samples: &[V::Element], at: usize) -> V {
    V::from_slice(simd, &samples[at..at + V::LEN])
}

/// A pair of steps along a line: the even and the odd samples of a vector of columns.
#[inline(always)]
fn across<S: Simd, T: Sample>(simd: S, pair: usize, low: &[T], high: &[T]) -> [T::Vector<S>; 2] {
    let odd: T::Vector<S> = load(simd, high, 1);
    let even = T::update::<S>(
        pair,
        load(simd, low, 1),
        odd + load::<S, T::Vector<S>>(simd, high, 0),
    );
    // Working this out twice is cheaper than shifting it in from the next vector.
    let next_even = T::update::<S>(
        pair,
        load(simd, low, 2),
        odd + load::<S, T::Vector<S>>(simd, high, 2),
    );
    [even, T::predict::<S>(pair, odd, even + next_even)]
}

/// A pair of steps down a column: takes the next low-pass and high-pass samples, and gives the even
/// and odd samples of the row before.
#[inline(always)]
fn down<S: Simd, T: Sample>(
    pair: usize,
    low: T::Vector<S>,
    high: T::Vector<S>,
    history: &mut [T::Vector<S>; 2],
) -> [T::Vector<S>; 2] {
    let [odd, even] = *history;
    let next_even = T::update::<S>(pair, low, odd + high);
    *history = [high, next_even];
    [even, T::predict::<S>(pair, odd, even + next_even)]
}

/// Does one pair of steps in both directions, and so falls one row of sub-band samples behind.
///
/// `history` has four samples for each column, and carries them from call to call. The last pair
/// writes `2 * STEPS` output lines `stride` apart. An earlier one writes the four sub-bands for the
/// next, one after another. Without `HIGH`, all but LL are known to be zero.
#[inline(never)]
#[simd]
pub fn lift<S: Simd, T: Sample, const PAIR: usize, const HIGH: bool>(
    simd: S,
    bands: Bands<T>,
    history: &mut [T],
    out: &mut [T],
    stride: usize,
) {
    let lanes = T::Vector::<S>::LEN;
    let is_last = PAIR + 1 == T::REACH;
    let zero = T::Vector::<S>::splat(simd, T::default());
    // One check for each slice here spares those in the loop.
    let last = history.len() / (4 * lanes) * lanes - lanes;
    let ll = bands.ll.map(|line| &line[..last + lanes + 2]);
    let [hl, lh, hh] = bands.high.map(|rows| &rows[..last + span(lanes)]);
    let (line_length, mut rest) = (2 * (last + lanes), &mut *out);
    let mut lines: [&mut [T]; 2 * STEPS] = Default::default();
    if is_last {
        for line in &mut lines {
            *line = &mut rest.split_off_mut(..stride).expect("a whole batch")[..line_length];
        }
    }
    for (index, saved) in history.chunks_exact_mut(4 * lanes).enumerate() {
        let x = (index * lanes).min(last);
        let (hl, lh, hh) = (
            &hl[x..][..span(lanes)],
            &lh[x..][..span(lanes)],
            &hh[x..][..span(lanes)],
        );
        let mut even_history = [load(simd, saved, 0), load(simd, saved, lanes)];
        let mut odd_history = [load(simd, saved, 2 * lanes), load(simd, saved, 3 * lanes)];
        macro_rules! step {
            ($($step:literal)*) => {$(
                let (line, row) = (&ll[$step][x..][..lanes + 2], $step * PITCH);
                let (low, high) = if HIGH {
                    (across::<S, T>(simd, PAIR, line, &hl[row..]), across::<S, T>(simd, PAIR, &lh[row..], &hh[row..]))
                } else {
                    let even: T::Vector<S> = load(simd, line, 1);
                    ([even, T::predict::<S>(PAIR, zero, even + load::<S, T::Vector<S>>(simd, line, 2))], [zero; 2])
                };
                let even = down::<S, T>(PAIR, low[0], high[0], &mut even_history);
                let odd = down::<S, T>(PAIR, low[1], high[1], &mut odd_history);
                for line in 0..2 {
                    if is_last {
                        let out = &mut lines[2 * $step + line][2 * x..2 * x + 2 * lanes];
                        let (first, second) = even[line].interleave(odd[line]);
                        first.store_slice(&mut out[..lanes]);
                        second.store_slice(&mut out[lanes..]);
                    } else {
                        let out = &mut rest[x..][..(4 * STEPS - 1) * PITCH + lanes];
                        even[line].store_slice(&mut out[2 * line * STEPS * PITCH + row..][..lanes]);
                        odd[line].store_slice(&mut out[(2 * line + 1) * STEPS * PITCH + row..][..lanes]);
                    }
                }
            )*};
        }
        step!(0 1 2 3);
        for (vector, saved) in [even_history, odd_history]
            .as_flattened()
            .iter()
            .zip(saved.chunks_exact_mut(lanes))
        {
            vector.store_slice(saved);
        }
    }
}

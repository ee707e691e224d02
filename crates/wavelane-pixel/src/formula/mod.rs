//! What the float steps compute, written once for scalars, vectors and GPU kernels.
//!
//! Nothing here fuses a multiply with an add, so processors without that instruction give the same
//! bits at full speed.

pub(crate) mod curves;
pub mod fixed;
pub(crate) mod models;
mod samples;
mod tables;
mod three;

use wavelane_math::{Mode, Real};

pub(crate) use self::three::Three;
use crate::step::{ALPHA_LANE, ColorStep, LANES};

/// A [`Real`] that the steps can run on.
pub trait Float: Real {
    /// False only if no lane is set. It lets a rare branch be skipped, and changes no result.
    #[inline(always)]
    fn any(_mask: Self::Mask) -> bool {
        true
    }

    /// Clamps to 0 to `top`. NaN gives 0, and so does -0.
    #[inline(always)]
    fn limit(self, top: f32) -> Self {
        self.at_least(self.splat(0.0)).at_most(self.splat(top))
    }

    /// The entry of `table` that each lane names. The index is always inside it.
    fn gather<const N: usize>(table: &[[f32; N]], index: Self::Bits) -> [Self; N];
}

impl Float for f32 {
    fn gather<const N: usize>(table: &[[f32; N]], index: u32) -> [f32; N] {
        table[index as usize]
    }
}

/// The lanes of some pixels. An array of [`LANES`] floats is the simplest.
pub trait Pixels {
    /// What is worked on at once.
    type Float: Float;

    /// Sets the lanes `outputs` of every pixel to a function of its lanes `inputs`.
    fn map<const I: usize, const O: usize>(
        &mut self,
        inputs: [usize; I],
        outputs: [usize; O],
        function: impl Fn([Self::Float; I]) -> [Self::Float; O],
    );
}

impl<R: Float> Pixels for [R; LANES] {
    type Float = R;

    #[inline(always)]
    fn map<const I: usize, const O: usize>(
        &mut self,
        inputs: [usize; I],
        outputs: [usize; O],
        function: impl Fn([R; I]) -> [R; O],
    ) {
        let values = function(inputs.map(|lane| self[lane]));
        for (lane, value) in outputs.into_iter().zip(values) {
            self[lane] = value;
        }
    }
}

impl ColorStep {
    /// Carries out the step.
    #[inline(always)]
    pub fn apply(&self, pixels: &mut impl Pixels) {
        const RGB: [usize; 3] = [0, 1, 2];
        const INKS: [usize; 4] = [0, 1, 2, 3];
        // A closure that is not inlined would lose the instruction set.
        macro_rules! map {
            ($inputs:expr, $outputs:expr, |$values:pat_param| $body:expr) => {
                pixels.map(
                    $inputs,
                    $outputs,
                    #[inline(always)]
                    |$values| $body,
                )
            };
        }
        macro_rules! each {
            ($lanes:expr, |$value:ident| $body:expr) => {
                for lane in $lanes {
                    map!([lane], [lane], |[$value]| [$body]);
                }
            };
        }
        macro_rules! together {
            ($curve:path $(, $argument:expr)*) => {
                map!(RGB, RGB, |v| $curve(Three(v) $(, $argument)*).0)
            };
        }
        macro_rules! by_alpha {
            ($function:path, $floor:expr) => {
                map!([0, 1, 2, ALPHA_LANE], RGB, |[r, g, b, a]| $function(
                    Three([r, g, b]),
                    Three([a; 3]),
                    $floor
                )
                .0)
            };
        }
        match *self {
            Self::Matrix(matrix) => map!(RGB, RGB, |v| models::mix(&matrix, v)),
            Self::Scale {
                lane,
                scale,
                offset,
            } => each!([lane], |v| line(v, scale, offset)),
            Self::Clamp(count) => each!(0..count, |v| unit(v)),
            Self::Premultiply(3, false) => by_alpha!(models::premultiply, false),
            Self::Unpremultiply(3, false) => by_alpha!(models::unpremultiply, false),
            Self::Premultiply(count, floor) => {
                for lane in 0..count {
                    map!([lane, ALPHA_LANE], [lane], |[v, a]| [models::premultiply(
                        v, a, floor
                    )]);
                }
            }
            Self::Unpremultiply(count, floor) => {
                for lane in 0..count {
                    map!([lane, ALPHA_LANE], [lane], |[v, a]| [
                        models::unpremultiply(v, a, floor)
                    ]);
                }
            }
            Self::EncodeSrgb(3) => together!(curves::encode_srgb),
            Self::DecodeSrgb(3) => together!(curves::decode_srgb),
            Self::EncodeSrgb(count) => each!(0..count, |v| curves::encode_srgb(v)),
            Self::DecodeSrgb(count) => each!(0..count, |v| curves::decode_srgb(v)),
            Self::Power(above, below) => together!(curves::power, above, below),
            Self::DecodeRomm => together!(curves::decode_romm),
            Self::Luminance(weights) => map!(RGB, [0], |v| [models::weigh(weights, v)]),
            Self::Spread => map!([0], [1, 2], |[v]| [v, v]),
            Self::ToYcbcr(factors) => map!(RGB, RGB, |v| models::to_ycbcr(factors, v)),
            Self::FromYcbcr(factors) => map!(RGB, RGB, |v| models::from_ycbcr(factors, v)),
            Self::ToHsv => map!(RGB, RGB, |v| models::to_hsv(v)),
            Self::FromHsv => map!(RGB, RGB, |v| models::from_hsv(v)),
            Self::LabRoot => together!(curves::lab_root),
            Self::LabCube(count) => each!(0..count, |v| curves::lab_cube(v)),
            Self::Black => map!(INKS, RGB, |v| models::darken(v)),
            Self::Separate => map!(RGB, INKS, |v| models::separate(v)),
            Self::Curve(lane, ref curve) => each!([lane], |v| tables::curve(curve, v)),
            Self::Grid(ref grid) => match grid.inputs {
                1 => map!([0], RGB, |v| tables::interpolate(grid, v)),
                3 => map!(RGB, RGB, |v| tables::interpolate(grid, v)),
                _ => map!(INKS, RGB, |v| tables::interpolate(grid, v)),
            },
        }
    }
}

#[inline(always)]
fn line<R: Real>(x: R, scale: f32, offset: f32) -> R {
    x * x.splat(scale) + x.splat(offset)
}

/// Clamps to 0 to 1. NaN gives 0.
#[inline(always)]
fn unit<R: Float>(x: R) -> R {
    x.limit(1.0)
}

#[inline(always)]
fn divide<R: Real>(x: R, y: R) -> R {
    x.ieee_div(y, Mode::IEEE)
}

/// `x / y` where `y` is positive, and 0 elsewhere.
#[inline(always)]
fn share<R: Real>(x: R, y: R) -> R {
    R::select(y.splat(0.0).less(y), divide(x, y), y.splat(0.0))
}

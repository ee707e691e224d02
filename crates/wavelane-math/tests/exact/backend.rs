//! Runs a function on each backend, and compares bits.

use wavelane_math::{self as math, Isa, Mode, Real, Slices};

use crate::rough::Rough;

#[derive(Clone, Copy, Debug)]
pub enum Function {
    Fmod,
    Remainder,
    RemquoRest,
    RemquoQuotient,
    Div,
    Rcp,
    Sqrt,
}

#[derive(Clone, Copy, Debug)]
pub enum Backend {
    Slices(Isa),
    Scalar,
    /// [`Rough`] with its estimates this many ulps off.
    Rough(i32),
}

/// Every combination of the switches.
pub fn modes() -> impl Iterator<Item = Mode> {
    (0..8).map(|bits| Mode {
        flush_to_zero: bits & 1 != 0,
        finite_only: bits & 2 != 0,
        no_fma: bits & 4 != 0,
    })
}

impl Backend {
    pub const ROUGH: [Self; 3] = [Self::Rough(-1), Self::Rough(0), Self::Rough(1)];

    pub fn processor() -> Vec<Self> {
        Isa::available()
            .into_iter()
            .map(Self::Slices)
            .chain([Self::Scalar])
            .collect()
    }

    pub fn all() -> Vec<Self> {
        [&Self::processor()[..], &Self::ROUGH].concat()
    }

    /// The results' bit patterns. Functions of one operand ignore `y`.
    pub fn run(self, function: Function, x: &[f32], y: &[f32], mode: Mode) -> Vec<u32> {
        match self {
            Self::Slices(isa) => on_slices(function, x, y, Slices { isa, mode }),
            Self::Scalar => one_by_one(function, x, y, mode, |value| value),
            Self::Rough(-2) => one_by_one(function, x, y, mode, Rough::<-2>),
            Self::Rough(-1) => one_by_one(function, x, y, mode, Rough::<-1>),
            Self::Rough(0) => one_by_one(function, x, y, mode, Rough::<0>),
            Self::Rough(1) => one_by_one(function, x, y, mode, Rough::<1>),
            Self::Rough(2) => one_by_one(function, x, y, mode, Rough::<2>),
            Self::Rough(ulps) => unreachable!("no stand-in is {ulps} ulps off"),
        }
    }

    pub fn check(self, function: Function, x: &[f32], y: &[f32], mode: Mode, expected: &[u32]) {
        let actual = self.run(function, x, y, mode);
        if actual != expected {
            let at = (0..x.len()).find(|&at| actual[at] != expected[at]).unwrap();
            panic!(
                "{function:?}({:e}, {:e}) is {:#x}, not {:#x}, on {self:?} in {mode:?}",
                x[at], y[at], actual[at], expected[at]
            );
        }
    }
}

fn on_slices(function: Function, x: &[f32], y: &[f32], slices: Slices) -> Vec<u32> {
    let mut bits = vec![0; x.len()];
    let out = bytemuck::cast_slice_mut(&mut bits);
    match function {
        Function::Fmod => slices.fmod(x, y, out),
        Function::Remainder => slices.remainder(x, y, out),
        Function::RemquoRest => slices.remquo(x, y, out, &mut vec![0; x.len()]),
        Function::RemquoQuotient => {
            slices.remquo(x, y, &mut vec![0.0; x.len()], bytemuck::cast_slice_mut(out))
        }
        Function::Div => slices.div(x, y, out),
        Function::Rcp => slices.rcp(x, out),
        Function::Sqrt => slices.sqrt(x, out),
    }
    .unwrap();
    bits
}

fn one_by_one<R: Real<Bits = u32>>(
    function: Function,
    x: &[f32],
    y: &[f32],
    mode: Mode,
    lift: impl Fn(f32) -> R,
) -> Vec<u32> {
    let pairs = x.iter().zip(y).map(|(&x, &y)| (lift(x), lift(y)));
    let results = pairs.map(|(x, y)| match function {
        Function::Fmod => math::fmod(x, y, mode).to_bits(),
        Function::Remainder => math::remainder(x, y, mode).to_bits(),
        Function::RemquoRest => math::remquo(x, y, mode).0.to_bits(),
        Function::RemquoQuotient => math::remquo(x, y, mode).1,
        Function::Div => math::div(x, y, mode).to_bits(),
        Function::Rcp => math::rcp(x, mode).to_bits(),
        Function::Sqrt => math::sqrt(x, mode).to_bits(),
    });
    results.collect()
}

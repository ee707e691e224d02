//! Pictures that make a codec work in different ways.

use fastrand::Rng;

use crate::{Encoded, Options, encode};

/// A kind of content. The options' seed picks the picture.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Picture {
    /// Uniform noise over the whole range: every bit-plane is dense.
    Noise,
    /// Slow waves with a little noise, like a photograph.
    Smooth,
    /// Rare dots on the middle value: long runs and empty blocks.
    Sparse,
    /// Only the smallest and largest values: the largest coefficients.
    Extremes,
    /// Patches of the other kinds, so that neighbouring blocks differ in their work.
    Mixed,
}

impl Picture {
    /// Every kind.
    pub const ALL: [Self; 5] = [
        Self::Noise,
        Self::Smooth,
        Self::Sparse,
        Self::Extremes,
        Self::Mixed,
    ];

    /// One of the kinds.
    pub fn random(rng: &mut Rng) -> Self {
        Self::ALL[rng.usize(..Self::ALL.len())]
    }

    /// Encodes the picture.
    pub fn encode(self, options: &Options) -> Encoded {
        encode(options, |c, x, y| self.sample(options, c, x, y))
    }

    /// The sample of component `c`, counted from its top left one.
    pub fn sample(self, options: &Options, c: usize, x: u64, y: u64) -> i64 {
        let component = &options.components[c];
        let (low, high) = component.limits();
        let rng_at = |x: u64, y: u64| {
            let mix = |seed: u64, value: u64| Rng::with_seed(seed ^ value).u64(..);
            Rng::with_seed([0, c as u64, x, y].into_iter().fold(options.seed, mix))
        };
        let mut rng = rng_at(x, y);
        match self {
            Self::Noise => rng.i64(low..=high),
            Self::Smooth => {
                let triangle = |t: u64, period: u64| (t % (2 * period)).abs_diff(period) as i64;
                let (x, y) = (x + 17 * c as u64 + options.seed % 64, y);
                let wave = triangle(x + y / 3, 50) * triangle(y + x / 5, 40);
                (low + (high - low) * wave / 2000 + rng.i64(-1..=1)).clamp(low, high)
            }
            Self::Sparse if rng.u8(..) == 0 => rng.i64(low..=high),
            Self::Sparse => component.offset(),
            Self::Extremes => [low, high][rng.usize(..2)],
            Self::Mixed => Self::ALL[rng_at(x / 37, y / 29).usize(..4)].sample(options, c, x, y),
        }
    }
}

//! Times `wavelane-math` beside the peers in `bench/math_peers.c`, for `bench/suites/math.py`.

use std::{
    num::NonZeroUsize,
    ops::{Range, RangeInclusive},
    path::Path,
};

use libloading::Library;
use wavelane_math::Slices;

use crate::Result;
use crate::timing::{self, Clock, Contender, Decode, Effort};

/// Elements in one timing: too many for a branch predictor to learn.
const ELEMENTS: usize = 1 << 18;
/// `div` and `sqrt` go over a slice that fits the first cache, or memory would set their pace.
const CACHED: usize = 1 << 11;
const PAGE: usize = 4096;
const GAPS: [RangeInclusive<u32>; 4] = [0..=7, 24..=60, 90..=120, 100..=250];

/// From `x` and `y` to results and quotients.
type Function<'a> = Box<dyn Fn(&[f32], &[f32], &mut [f32], &mut [i32]) + 'a>;

struct Run<'a> {
    function: Function<'a>,
    operands: &'a (Vec<f32>, Vec<f32>),
    /// A page longer than the operands, for [`Run::window`] to choose from.
    out: Vec<f32>,
    quotients: Vec<i32>,
}

impl Run<'_> {
    /// The part of `out` that is half a page from `x`. Just after it, modulo a page, loads wait for
    /// unrelated stores, and any loop takes twice as long.
    fn window(&self) -> Range<usize> {
        let x = &self.operands.0;
        let distance = (x.as_ptr().addr() + PAGE / 2).wrapping_sub(self.out.as_ptr().addr());
        let start = distance % PAGE / size_of::<f32>();
        start..start + x.len()
    }
}

impl Decode for Run<'_> {
    fn run(&mut self) -> Result<(), String> {
        let ((x, y), window) = (self.operands, self.window());
        for _ in 0..ELEMENTS / x.len() {
            (self.function)(x, y, &mut self.out[window.clone()], &mut self.quotients);
        }
        Ok(())
    }

    /// C promises only three bits of a quotient.
    fn pixels(&self) -> Vec<u8> {
        let results = self.out[self.window()]
            .iter()
            .flat_map(|value| value.to_ne_bytes());
        results
            .chain(self.quotients.iter().map(|n| (n % 8) as u8))
            .collect()
    }
}

/// Prints function, exponent gap, contender, nanoseconds for an element, and whether its results
/// are those of the first peer.
pub fn run(library: &Path, effort: Effort) -> Result<()> {
    // SAFETY: the user names the library as a build of math_peers.c, which has no initialisers.
    #[allow(unsafe_code)]
    let library = unsafe { Library::new(library)? };
    let cases: [(_, &[_], &[_], _); 5] = [
        ("fmod", &["glibc", "SLEEF", "Rust"], &GAPS, ELEMENTS),
        ("remainder", &["glibc", "SLEEF"], &GAPS, ELEMENTS),
        ("remquo", &["glibc"], &GAPS, ELEMENTS),
        ("div", &["hardware"], &GAPS[..1], CACHED),
        ("sqrt", &["hardware"], &GAPS[..1], CACHED),
    ];
    for (function, peers, gaps, count) in cases {
        for gap in gaps {
            let operands = operands(gap, count, function != "sqrt");
            let mut contenders = Vec::new();
            for &name in peers.iter().chain(&["wavelane"]) {
                let function = find(&library, name, function)?;
                let (out, quotients) = (vec![0.0; count + PAGE / size_of::<f32>()], vec![0; count]);
                let decoder = Box::new(Run {
                    function,
                    operands: &operands,
                    out,
                    quotients,
                });
                contenders.push(Contender {
                    name,
                    threads: NonZeroUsize::MIN,
                    decoder,
                });
            }
            let times = timing::race(&mut contenders, Clock::Cpu, effort);
            let reference = contenders[0].decoder.pixels();
            for (Contender { name, decoder, .. }, time) in contenders.iter().zip(times) {
                let (time, right) = (time? * 1e9 / ELEMENTS as f64, decoder.pixels() == reference);
                println!(
                    "{function}\t{}-{}\t{name}\t{time}\t{right}",
                    gap.start(),
                    gap.end()
                );
            }
        }
    }
    Ok(())
}

/// Random normal floats whose exponents differ by a random one of `gap`.
fn operands(gap: &RangeInclusive<u32>, count: usize, signed: bool) -> (Vec<f32>, Vec<f32>) {
    let mut rng = fastrand::Rng::with_seed(1);
    let random_bits = u32::from(signed) << 31 | 0x7F_FFFF;
    let pairs = (0..count).map(|_| {
        let gap = rng.u32(gap.clone());
        // Centred on 1, so that subnormals, which slow some processors, do not arise needlessly.
        let low = 127 - gap / 2;
        let mut float = |exponent: u32| f32::from_bits(exponent << 23 | rng.u32(..) & random_bits);
        (float(low + gap), float(low))
    });
    pairs.unzip()
}

fn find<'a>(library: &'a Library, name: &str, function: &str) -> Result<Function<'a>> {
    let slices = Slices::default();
    Ok(match (name, function) {
        ("wavelane", "fmod") => Box::new(move |x, y, out, _| slices.fmod(x, y, out).unwrap()),
        ("wavelane", "remainder") => {
            Box::new(move |x, y, out, _| slices.remainder(x, y, out).unwrap())
        }
        ("wavelane", "remquo") => {
            Box::new(move |x, y, out, n| slices.remquo(x, y, out, n).unwrap())
        }
        ("wavelane", "div") => Box::new(move |x, y, out, _| slices.div(x, y, out).unwrap()),
        ("wavelane", "sqrt") => Box::new(move |x, _, out, _| slices.sqrt(x, out).unwrap()),
        ("Rust", "fmod") => Box::new(|x, y, out, _| {
            out.iter_mut()
                .zip(x.iter().zip(y))
                .for_each(|(out, (x, y))| *out = x % y);
        }),
        _ => foreign(library, &format!("{name}_{function}"))?,
    })
}

#[allow(unsafe_code)]
fn foreign<'a>(library: &'a Library, symbol: &str) -> Result<Function<'a>> {
    type Peer = unsafe extern "C" fn(*const f32, *const f32, *mut f32, *mut i32, usize);
    // SAFETY: every function of math_peers.c has this type.
    let peer = unsafe { library.get::<Peer>(symbol.as_bytes())? };
    Ok(Box::new(move |x, y, out, n| {
        // SAFETY: `Run` gives four slices of one length.
        unsafe {
            peer(
                x.as_ptr(),
                y.as_ptr(),
                out.as_mut_ptr(),
                n.as_mut_ptr(),
                x.len(),
            )
        }
    }))
}

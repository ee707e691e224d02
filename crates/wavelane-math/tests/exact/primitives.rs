use fastrand::Rng;
use wavelane_math::{self as math, Isa, Mode, Slices};

use crate::backend::{Backend, Function, modes};
use crate::inputs::{self, nudge, with_exponent};
use crate::{reference, rough::Rough};

fn check_div(pairs: &[(f32, f32)]) {
    let (x, y): (Vec<_>, Vec<_>) = pairs.iter().copied().unzip();
    for mode in modes() {
        let expected = pairs
            .iter()
            .map(|&(x, y)| reference::div(x, y, mode).to_bits());
        let expected: Vec<_> = expected.collect();
        for backend in Backend::all() {
            backend.check(Function::Div, &x, &y, mode, &expected);
        }
    }
}

pub fn check_rcp_and_sqrt(x: &[f32], mode: Mode, backends: &[Backend]) {
    let rcp: Vec<_> = x
        .iter()
        .map(|&x| reference::div(1.0, x, mode).to_bits())
        .collect();
    let sqrt: Vec<_> = x
        .iter()
        .map(|&x| reference::sqrt(x, mode).to_bits())
        .collect();
    for backend in backends {
        backend.check(Function::Rcp, x, x, mode, &rcp);
        backend.check(Function::Sqrt, x, x, mode, &sqrt);
    }
}

pub fn check_clz(x: &[u32]) {
    let expected: Vec<_> = x.iter().map(|&x| reference::clz(x)).collect();
    assert!(x.iter().map(|&x| math::clz(x)).eq(expected.iter().copied()));
    for slices in every_isa(Mode::IEEE) {
        let mut actual = vec![0; x.len()];
        slices.clz(x, &mut actual).unwrap();
        assert!(actual == expected, "{slices:?}");
    }
}

fn every_isa(mode: Mode) -> impl Iterator<Item = Slices> {
    Isa::available()
        .into_iter()
        .map(move |isa| Slices { isa, mode })
}

/// Floats whose products and quotients stay far from the ends of the range.
fn moderate(seed: u64) -> Vec<f32> {
    let mut rng = Rng::with_seed(seed);
    (-35..35)
        .flat_map(|exponent| [exponent; 300])
        .map(|e| with_exponent(&mut rng, e))
        .collect()
}

#[test]
fn div_of_each_family() {
    check_div(&inputs::special_pairs());
    check_div(&inputs::every_gap());
    check_div(&inputs::subnormals());
    check_div(&inputs::near_ties());
    check_div(&inputs::random_bits());
}

/// Quotients as near to a midpoint as any can be: `x 2^24 = m y ± 1` for an odd `m` of 25 bits.
#[test]
fn div_next_to_midpoints() {
    let mut rng = Rng::with_seed(5);
    let mut pairs = vec![];
    while pairs.len() < 10_000 {
        let y = rng.u64(1 << 23..1 << 24) | 1;
        // Newton's iteration for the inverse modulo a power of two.
        let inverse = (0..4).fold(y, |z, _| {
            z.wrapping_mul(2_u64.wrapping_sub(y.wrapping_mul(z)))
        });
        for m in [inverse, inverse.wrapping_neg()].map(|m| m % (1 << 24) + (1 << 24)) {
            pairs.push((((m * y + 1) >> 24) as f32, y as f32));
        }
    }
    check_div(&pairs);
}

/// Rounding such a quotient to 24 bits first would make a tie that is not there.
#[test]
fn div_next_to_subnormal_midpoints() {
    let mut rng = Rng::with_seed(6);
    let mut pairs = vec![];
    for bits in (0..24).flat_map(|bits| [bits; 200]) {
        let y = with_exponent(&mut rng, 40);
        let midpoint = (f64::from(rng.u32(..1 << bits)) + 0.5) * f64::from(f32::from_bits(1));
        let x = (midpoint * f64::from(y)) as f32;
        pairs.extend([-1, 0, 1].map(|ulps| (nudge(x, ulps), y)));
    }
    check_div(&pairs);
}

#[test]
fn rcp_and_sqrt() {
    let mut rng = Rng::with_seed(7);
    let mut x = inputs::special_values();
    x.extend(inputs::random_bits().iter().map(|pair| pair.0));
    for exponent in (-149..=127).flat_map(|exponent| [exponent; 16]) {
        let value = with_exponent(&mut rng, exponent);
        let midpoint = f64::from(value).abs().sqrt() as f32;
        x.extend([value, midpoint * midpoint, midpoint * nudge(midpoint, 1)]);
    }
    for mode in modes() {
        check_rcp_and_sqrt(&x, mode, &Backend::all());
    }
}

#[test]
fn clz_at_every_length() {
    let mut rng = Rng::with_seed(8);
    let mut x = vec![0];
    for shift in 0..32 {
        x.extend([1 << shift, u32::MAX >> shift, rng.u32(..) >> shift]);
    }
    check_clz(&x);
    assert_eq!([0, 1, u32::MAX].map(reference::clz), [32, 31, 0]);
}

#[test]
fn fast_forms_keep_their_bounds() {
    let within = |ulps: f64, actual: f32, truth: f64| {
        let ulp = f64::from_bits(truth.to_bits() & 0x7FF << 52) * f64::from(f32::EPSILON);
        assert!(
            (f64::from(actual) - truth).abs() <= ulps * ulp,
            "{actual:e} for {truth:e}"
        );
    };
    let (x, mut y) = (moderate(9), moderate(10));
    Rng::with_seed(11).shuffle(&mut y);
    let x: Vec<_> = x.iter().map(|x| x.abs()).collect();
    for slices in every_isa(Mode::IEEE) {
        let [mut rcp, mut div, mut sqrt] = [(); 3].map(|()| vec![0.0; x.len()]);
        slices.fast_rcp(&y, &mut rcp).unwrap();
        slices.fast_div(&x, &y, &mut div).unwrap();
        slices.fast_sqrt(&x, &mut sqrt).unwrap();
        for (at, (&x, &y)) in x.iter().zip(&y).enumerate() {
            let scalar = [math::fast_rcp(y), math::fast_div(x, y), math::fast_sqrt(x)];
            for [rcp, div, sqrt] in [[rcp[at], div[at], sqrt[at]], scalar] {
                within(1.0, rcp, 1.0 / f64::from(y));
                within(2.5, div, f64::from(x) / f64::from(y));
                within(1.0, sqrt, f64::from(x).sqrt());
            }
        }
    }
}

#[test]
fn mad_rounds_once_or_twice() {
    let (a, b, c) = (moderate(12), moderate(13), moderate(14));
    for slices in every_isa(Mode::IEEE) {
        let mut out = vec![0.0; a.len()];
        slices.mad(&a, &b, &c, &mut out).unwrap();
        for at in 0..a.len() {
            let allowed = [a[at].mul_add(b[at], c[at]), a[at] * b[at] + c[at]];
            assert!(allowed.contains(&out[at]), "{slices:?} at {at}");
            assert!(allowed.contains(&math::mad(a[at], b[at], c[at])));
        }
    }
}

#[test]
fn products_and_residuals_are_exact() {
    let (mut a, mut b) = (moderate(15), moderate(16));
    let mut rng = Rng::with_seed(17);
    // The least products that are promised; a flushing device is promised less.
    let flush_proof = a.len();
    for exponent in (-149..0).flat_map(|exponent| [exponent; 16]) {
        a.push(with_exponent(&mut rng, exponent));
        b.push(with_exponent(&mut rng, -100 - exponent));
    }
    let exact: Vec<_> = a
        .iter()
        .zip(&b)
        .map(|(&a, &b)| f64::from(a) * f64::from(b))
        .collect();
    let c: Vec<_> = exact
        .iter()
        .map(|&p| nudge(p as f32, rng.i32(-1 << 22..1 << 22) >> rng.u32(..23)))
        .collect();
    let truth = |at: usize| {
        let (product, residual) = (exact[at] as f32, (f64::from(c[at]) - exact[at]) as f32);
        [product, (exact[at] - f64::from(product)) as f32, residual].map(f32::to_bits)
    };
    for mode in modes() {
        for slices in every_isa(mode) {
            let [mut products, mut errors, mut residuals] = [(); 3].map(|()| vec![0.0; a.len()]);
            slices
                .exact_product(&a, &b, &mut products, &mut errors)
                .unwrap();
            slices.residual(&a, &b, &c, &mut residuals).unwrap();
            for at in 0..a.len() {
                let actual = [products[at], errors[at], residuals[at]];
                assert_eq!(actual.map(f32::to_bits), truth(at), "{slices:?} at {at}");
            }
        }
        for at in 0..flush_proof {
            let [a, b, c] = [a[at], b[at], c[at]].map(Rough::<0>);
            let (product, error) = math::exact_product(a, b, mode);
            let actual = [product, error, math::residual(a, b, c, mode)];
            assert_eq!(actual.map(|x| x.0.to_bits()), truth(at), "{mode:?} at {at}");
        }
    }
}

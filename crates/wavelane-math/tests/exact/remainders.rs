use wavelane_math::Mode;

use crate::backend::{Backend, Function, modes};
use crate::{inputs, reference};

const FUNCTIONS: [Function; 4] = [
    Function::Fmod,
    Function::Remainder,
    Function::RemquoRest,
    Function::RemquoQuotient,
];

fn patterns((fmod, remainder, quotient): (f32, f32, i32)) -> [u32; 4] {
    [
        fmod.to_bits(),
        remainder.to_bits(),
        remainder.to_bits(),
        quotient.cast_unsigned(),
    ]
}

fn check(pairs: &[(f32, f32)]) {
    // Vulkan allows a reciprocal to be worse than `Real` asks, and long division bears that.
    let backends = [Backend::all(), vec![Backend::Rough(-2), Backend::Rough(2)]].concat();
    for mode in modes() {
        let (mut x, mut y, mut answers) = (vec![], vec![], vec![]);
        for &pair in pairs {
            let answer = reference::remainders(pair.0, pair.1, mode);
            if !(mode.finite_only && answer.0.is_nan()) {
                x.push(pair.0);
                y.push(pair.1);
                answers.push(patterns(answer));
            }
        }
        for (index, function) in FUNCTIONS.into_iter().enumerate() {
            let expected: Vec<_> = answers.iter().map(|answer| answer[index]).collect();
            for backend in &backends {
                backend.check(function, &x, &y, mode, &expected);
            }
        }
    }
}

#[test]
fn worked_examples() {
    let power = |exponent| 2_f32.powi(exponent);
    let examples = [
        (1.0, 2.0, (1.0, 1.0, 0)),
        (3.0, 2.0, (1.0, -1.0, 2)),
        (5.0, 2.0, (1.0, 1.0, 2)),
        (7.0, 2.0, (1.0, -1.0, 4)),
        (-7.0, 2.0, (-1.0, 1.0, -4)),
        (-6.0, 3.0, (-0.0, -0.0, -2)),
        (127.0, -1.0, (0.0, 0.0, -127)),
        (255.0, 2.0, (1.0, -1.0, 0)),
        (1000.0, 3.0, (1.0, 1.0, 77)),
        (1e10, 3.0, (1.0, 1.0, 85)),
        (1.0, 0.1, (f32::from_bits(0x3DCC_CCCB), -power(-26), 10)),
        (power(127), 1.5 * power(127), (power(127), -power(126), 1)),
        (-f32::MAX, f32::INFINITY, (-f32::MAX, -f32::MAX, 0)),
        (1.0, 0.0, (reference::NAN, reference::NAN, 0)),
    ];
    for (x, y, answer) in examples {
        assert_eq!(
            patterns(reference::remainders(x, y, Mode::IEEE)),
            patterns(answer),
            "{x}, {y}"
        );
        check(&[(x, y)]);
    }
}

#[test]
fn special_values() {
    check(&inputs::special_pairs());
}

/// The other lanes decide which path a vector takes, so each pair also gets a vector to itself.
#[test]
fn special_values_alone() {
    let pairs = inputs::special_pairs();
    let (x, y): (Vec<_>, Vec<_>) = pairs.iter().flat_map(|&pair| [pair; 16]).unzip();
    let answers = x
        .iter()
        .zip(&y)
        .map(|(&x, &y)| reference::remainders(x, y, Mode::IEEE));
    let answers: Vec<_> = answers.map(patterns).collect();
    for (index, function) in FUNCTIONS.into_iter().enumerate() {
        let expected: Vec<_> = answers.iter().map(|answer| answer[index]).collect();
        for backend in Backend::processor() {
            backend.check(function, &x, &y, Mode::IEEE, &expected);
        }
    }
}

#[test]
fn every_exponent_gap() {
    check(&inputs::every_gap());
}

#[test]
fn subnormals() {
    check(&inputs::subnormals());
}

#[test]
fn near_ties() {
    check(&inputs::near_ties());
}

#[test]
fn random_bits() {
    check(&inputs::random_bits());
}

#[test]
fn a_broken_finite_only_promise_ends_and_spares_the_other_lanes() {
    let (x, y): (Vec<_>, Vec<_>) = inputs::special_pairs().into_iter().unzip();
    for mode in modes().filter(|mode| mode.finite_only) {
        for backend in Backend::all() {
            for (at, actual) in backend
                .run(Function::Fmod, &x, &y, mode)
                .into_iter()
                .enumerate()
            {
                let (expected, ..) = reference::remainders(x[at], y[at], mode);
                assert!(
                    expected.is_nan() || actual == expected.to_bits(),
                    "{backend:?} at {at}"
                );
            }
        }
    }
}

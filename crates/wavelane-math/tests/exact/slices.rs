use wavelane_math::Operand::{InPlace, Scalar, Slice};
use wavelane_math::{Isa, LengthMismatch, Mode, Operand, Slices};

use crate::reference;

#[test]
fn every_kind_of_operand_at_every_length() {
    let mode = Mode::IEEE;
    let ramp = |len, step: f32| {
        (1..=len)
            .map(|at| at as f32 * step + 1.0)
            .collect::<Vec<_>>()
    };
    for (isa, len) in Isa::available()
        .into_iter()
        .flat_map(|isa| (0..100).map(move |len| (isa, len)))
    {
        let (x, y, before) = (ramp(len, 1234.5), ramp(len, 0.7), ramp(len, -31.3));
        let value = |operand: Operand, at: usize| match operand {
            Slice(values) => values[at],
            Scalar(value) => value,
            InPlace => before[at],
        };
        for x in [Slice(&x), Scalar(1e9), InPlace] {
            for y in [Slice(&y), Scalar(7.0), InPlace] {
                let (mut out, mut quotients) = (before.clone(), vec![0; len]);
                Slices { isa, mode }
                    .remquo(x, y, &mut out, &mut quotients)
                    .unwrap();
                for at in 0..len {
                    let (_, rest, n) = reference::remainders(value(x, at), value(y, at), mode);
                    assert_eq!(
                        (out[at], quotients[at]),
                        (rest, n),
                        "{isa:?}, {at} of {len}"
                    );
                }
            }
        }
    }
}

#[test]
fn clz_takes_each_kind_of_operand() {
    let mut values = [0, 1, 0x7F80_0001];
    Slices::default().clz(InPlace, &mut values).unwrap();
    assert_eq!(values, [32, 31, 1]);
    Slices::default().clz(Scalar(255), &mut values).unwrap();
    assert_eq!(values, [24; 3]);
}

#[test]
fn unequal_lengths_are_an_error_and_nothing_is_written() {
    let slices = Slices::default();
    let mismatch = |actual| {
        Err(LengthMismatch {
            expected: 40,
            actual,
        })
    };
    let mut out = [9.0; 40];
    assert_eq!(slices.fmod(&[1.0; 39], 2.0, &mut out), mismatch(39));
    assert_eq!(slices.div(InPlace, &[1.0; 41], &mut out), mismatch(41));
    assert_eq!(slices.mad(1.0, &[1.0; 40], &[], &mut out), mismatch(0));
    assert_eq!(
        slices.remquo(1.0, 2.0, &mut out, &mut [0; 33]),
        mismatch(33)
    );
    assert_eq!(out, [9.0; 40]);
}

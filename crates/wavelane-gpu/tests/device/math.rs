//! The exact math.

#[path = "../../../wavelane-math/tests/exact/inputs.rs"]
mod inputs;

use bytemuck::{cast_slice, cast_slice_mut};
use wavelane_gpu::{DeviceBuffer, DeviceMath, DeviceOperand, Function, Gpu};
use wavelane_math::{self as math, Mode};

fn read(buffer: &DeviceBuffer) -> Vec<f32> {
    let mut values = vec![0.0; buffer.len() as usize / 4];
    buffer.read(0, cast_slice_mut(&mut values)).unwrap();
    values
}

/// The results for each set of operands.
fn run(function: Function, mode: Mode, operands: &[[f32; 3]]) -> Vec<[f32; 2]> {
    let gpu = Gpu::first().unwrap();
    let upload = |index: usize| {
        gpu.upload(cast_slice(&Vec::from_iter(
            operands.iter().map(|it| it[index]),
        )))
        .unwrap()
    };
    let (buffers, [mut first, mut second]) = ([0, 1, 2].map(upload), [0, 0].map(upload));
    let (inputs, results) = function.arity();
    let mut math = DeviceMath::new(&gpu, mode);
    math.apply(
        function,
        &buffers.each_ref().map(DeviceOperand::Buffer)[..inputs],
        &mut [&mut first, &mut second][..results],
        None,
    )
    .unwrap();
    read(&first)
        .into_iter()
        .zip(read(&second))
        .map(<[_; 2]>::from)
        .collect()
}

#[test]
fn exact_functions_give_the_bits_of_the_cpu() {
    let pairs = [
        inputs::special_pairs(),
        inputs::every_gap(),
        inputs::subnormals(),
        inputs::near_ties(),
        inputs::random_bits(),
    ];
    let operands = Vec::from_iter(pairs.concat().into_iter().map(|(x, y)| [x, y, 0.0]));
    for flush_to_zero in [false, true] {
        let mode = Mode {
            flush_to_zero,
            ..Mode::IEEE
        };
        let check = |function, index: usize, expected: &dyn Fn(f32, f32) -> f32| {
            for (results, &[x, y, _]) in run(function, mode, &operands).into_iter().zip(&operands) {
                assert_eq!(
                    results[index].to_bits(),
                    expected(x, y).to_bits(),
                    "{function:?} of {x:e} and {y:e} in {mode:?}"
                );
            }
        };
        check(Function::Fmod, 0, &|x, y| math::fmod(x, y, mode));
        check(Function::Remainder, 0, &|x, y| math::remainder(x, y, mode));
        check(Function::Remquo, 0, &|x, y| math::remainder(x, y, mode));
        check(Function::Remquo, 1, &|x, y| {
            f32::from_bits(math::remquo(x, y, mode).1)
        });
        check(Function::Div, 0, &|x, y| math::div(x, y, mode));
        check(Function::Rcp, 0, &|x, _| math::rcp(x, mode));
        check(Function::Sqrt, 0, &|x, _| math::sqrt(x, mode));
        check(Function::Clz, 0, &|x, _| {
            f32::from_bits(x.to_bits().leading_zeros())
        });
    }
}

#[test]
fn products_are_exact_and_estimates_close() {
    let rng = &mut fastrand::Rng::with_seed(1);
    let operands = Vec::from_iter((0..10_000).map(|_| {
        let [x, y] = [5, -9].map(|exponent| inputs::with_exponent(rng, exponent));
        [x.abs(), y, x.abs() * y]
    }));
    let all = |function, is_right: &dyn Fn([f64; 3], [f64; 2]) -> bool| {
        for (results, operands) in run(function, Mode::IEEE, &operands)
            .into_iter()
            .zip(&operands)
        {
            assert!(
                is_right(operands.map(f64::from), results.map(f64::from)),
                "{function:?} of {operands:?} gave {results:?}"
            );
        }
    };
    let within = |ulps: f64, value: f64, exact: f64| {
        (value - exact).abs() <= ulps * (exact.abs().log2().floor() - 23.0).exp2()
    };
    all(Function::ExactProduct, &|[x, y, rounded], results| {
        results == [rounded, x * y - rounded]
    });
    all(Function::Residual, &|[x, y, z], [value, _]| {
        value == z - x * y
    });
    all(Function::Mad, &|[x, y, z], [value, _]| {
        within(1.0, value, x * y + z)
    });
    all(Function::FastRcp, &|[x, ..], [value, _]| {
        within(1.0, value, 1.0 / x)
    });
    all(Function::FastSqrt, &|[x, ..], [value, _]| {
        within(1.0, value, x.sqrt())
    });
    all(Function::FastDiv, &|[x, y, _], [value, _]| {
        within(2.5, value, x / y)
    });
}

#[test]
fn operands_can_be_scalars_or_in_place_and_sizes_are_checked() {
    let gpu = Gpu::first().unwrap();
    let mut math = DeviceMath::new(&gpu, Mode::IEEE);
    let mut hues = gpu.upload(cast_slice(&[370.0f32, -725.0, 90.0])).unwrap();
    math.apply(
        Function::Fmod,
        &[DeviceOperand::InPlace, DeviceOperand::Scalar(360.0)],
        &mut [&mut hues],
        None,
    )
    .unwrap();
    assert_eq!(read(&hues), [10.0, -5.0, 90.0]);
    let short = gpu.allocate(8).unwrap();
    assert!(
        math.apply(
            Function::Sqrt,
            &[DeviceOperand::Buffer(&short)],
            &mut [&mut hues],
            None
        )
        .is_err()
    );
    assert!(
        math.apply(
            Function::Div,
            &[DeviceOperand::InPlace],
            &mut [&mut hues],
            None
        )
        .is_err()
    );
    assert_eq!(read(&hues), [10.0, -5.0, 90.0]);
}

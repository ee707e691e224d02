//! The values that must be exact, and the options.

use bytemuck::{cast_slice, pod_read_unaligned};
use wavelane_pixel::{Converter, Format, Luminance, Normalize, Options, Sample, Subsampling};

use crate::{convert, named, reference};

fn run<A: bytemuck::Pod, B: bytemuck::Pod>(
    from: &str,
    to: &str,
    options: Options,
    input: &[A],
) -> Vec<B> {
    let (from, to) = (named(from), named(to));
    let output = convert(
        from,
        to,
        &options,
        cast_slice(input),
        input.len() / from.channels(),
        1,
    );
    output
        .chunks(size_of::<B>())
        .map(pod_read_unaligned)
        .collect()
}

fn plain<A: bytemuck::Pod, B: bytemuck::Pod>(from: &str, to: &str, input: &[A]) -> Vec<B> {
    run(from, to, Options::default(), input)
}

#[test]
fn integers_become_true_quotients_and_survive_linear_light() {
    let codes = Vec::from_iter((0..3 * 256).map(|code| (code / 3) as u8));
    let quotients = Vec::from_iter(codes.iter().map(|&code| f32::from(code) / 255.0));
    assert_eq!(plain::<_, f32>("srgb8", "srgb32f", &codes), quotients);
    for linear in [
        "linear-rgba32f",
        "planar-linear-rgb32f",
        "linear-rgb16f",
        "linear-rgb16",
    ] {
        let there = convert(
            Format::SRGB8,
            named(linear),
            &Options::default(),
            &codes,
            256,
            1,
        );
        assert_eq!(
            convert(
                named(linear),
                Format::SRGB8,
                &Options::default(),
                &there,
                256,
                1
            ),
            codes
        );
    }
    let words = Vec::from_iter(0..=u16::MAX);
    let linear: Vec<f32> = plain("sgray16", "linear-gray32f", &words);
    assert_eq!(plain::<_, u16>("linear-gray32f", "sgray16", &linear), words);
}

#[test]
fn rounding_is_to_even_and_nan_is_zero() {
    let values = [
        0.5 / 255.0,
        1.5 / 255.0,
        2.5 / 255.0,
        f32::NAN,
        -1.0,
        f32::INFINITY,
    ];
    assert_eq!(
        plain::<_, u8>("sgray32f", "sgray8", &values),
        [0, 2, 2, 0, 0, 255]
    );
}

#[test]
fn curves_keep_their_ends_and_follow_the_formula_at_any_size() {
    let ends = [0.0, 1.0, f32::INFINITY, f32::NEG_INFINITY];
    let values = (1e-3f32.to_bits()..1e15f32.to_bits())
        .step_by(997)
        .map(f32::from_bits);
    let values = Vec::from_iter(values.chain([-0.5, -1e10]));
    for (from, to, formula) in [
        (
            "linear-gray32f",
            "sgray32f",
            reference::encode as fn(f64) -> f64,
        ),
        ("sgray32f", "linear-gray32f", reference::decode),
    ] {
        assert_eq!(plain::<_, f32>(from, to, &ends), ends);
        assert!(plain::<_, f32>(from, to, &[f32::NAN])[0].is_nan());
        for (&value, got) in values.iter().zip(plain::<_, f32>(from, to, &values)) {
            let wanted = formula(value.into());
            assert!(
                (f64::from(got) - wanted).abs() <= 6e-7 * wanted.abs().max(1.0),
                "{from} {value}: {got}"
            );
        }
    }
}

#[test]
fn halves_are_exact_and_round_to_even() {
    let halves = Vec::from_iter((0..=u16::MAX).filter(|&bits| !reference::half(bits).is_nan()));
    let floats: Vec<f32> = plain("sgray16f", "sgray32f", &halves);
    assert_eq!(
        floats,
        Vec::from_iter(halves.iter().map(|&bits| reference::half(bits) as f32))
    );
    assert_eq!(plain::<_, u16>("sgray32f", "sgray16f", &floats), halves);
    let ties =
        (0..0x7bff).map(|bits| ((reference::half(bits) + reference::half(bits + 1)) / 2.0) as f32);
    let around = Vec::from_iter(ties.flat_map(|tie| [tie.next_down(), tie, tie.next_up()]));
    let nearest = Vec::from_iter((0..0x7bff).flat_map(|bits| [bits, bits + (bits & 1), bits + 1]));
    assert_eq!(plain::<_, u16>("sgray32f", "sgray16f", &around), nearest);
    assert_eq!(
        plain::<_, u16>("sgray32f", "sgray16f", &[65520.0, -1e30, f32::NAN]),
        [0x7c00, 0xfc00, 0x7e00]
    );
    assert!(plain::<_, f32>("sgray16f", "sgray32f", &[0x7c01_u16])[0].is_nan());
}

#[test]
fn colour_without_alpha_is_zero_unless_alpha_has_a_floor() {
    let pixels = [0.5f32, 0.25, 1.0, 0.0, 0.5, 0.25, 1.0, -0.5];
    assert_eq!(
        plain::<_, f32>("premul-rgba32f", "linear-graya32f", &pixels),
        [0.0, 0.0, 0.0, -0.5]
    );
    let floor = Options {
        alpha_floor: true,
        ..Options::default()
    };
    let premultiplied: Vec<f32> = run("linear-rgba32f", "premul-rgba32f", floor, &pixels);
    assert_eq!(
        premultiplied[..4],
        [0.5 / 65536.0, 0.25 / 65536.0, 1.0 / 65536.0, 0.0]
    );
    assert_eq!(
        run::<_, f32>("premul-rgba32f", "linear-rgba32f", floor, &premultiplied),
        pixels
    );
}

#[test]
fn hue_wraps_exactly() {
    let hues = [0.25f32, 1_000_000.25, -0.75, -3.75].map(|hue| [hue, 1.0, 1.0]);
    assert_eq!(
        plain::<_, f32>("hsv32f", "srgb32f", hues.as_flattened()),
        [0.5, 1.0, 0.0].repeat(4)
    );
    assert_eq!(
        plain::<_, f32>("hsv32f", "srgb32f", &[1e30f32, 1.0, 1.0]),
        [1.0, 0.0, 0.0]
    );
}

#[test]
fn infinite_chroma_spoils_only_its_own_colours() {
    let rgb: Vec<f32> = plain("ycbcr32f", "srgb32f", &[0.5, f32::INFINITY, 0.0]);
    assert_eq!(rgb, [0.5, f32::NEG_INFINITY, f32::INFINITY]);
}

#[test]
fn luminance_and_normalization_apply() {
    let bt709 = Options {
        luminance: Luminance::Bt709,
        ..Options::default()
    };
    assert_eq!(
        run::<u8, f32>("srgb8", "linear-gray32f", bt709, &[0, 255, 0]),
        [0.7152]
    );
    let normalize = Some(Normalize {
        scale: [2.0, 4.0, 8.0],
        offset: [-1.0, 0.0, 1.0],
    });
    let options = Options {
        normalize,
        ..Options::default()
    };
    assert_eq!(
        run::<u8, f32>("sgray8", "planar-sbgr32f", options, &[0, 255]),
        [1.0, 9.0, 0.0, 4.0, -1.0, 1.0]
    );
    assert!(Converter::new(Format::SRGB8, Format::SRGB8, &options).is_err());
}

#[test]
fn impossible_conversions_say_why() {
    let subsampled = Format {
        subsampling: Subsampling::S420,
        ..Format::SRGB8
    };
    let deep = Format {
        sample: Sample::U16(17),
        ..Format::SRGB8
    };
    for (from, to, why) in [
        (Format::SRGB8, named("nv12"), "matrix, range and siting"),
        (named("p010"), named("nv12"), "matrix, range and siting"),
        (subsampled, Format::SRGB8, "packing"),
        (Format::SRGB8, deep, "1 to 16 bits"),
    ] {
        let error = Converter::new(from, to, &Options::default()).unwrap_err();
        assert!(error.to_string().contains(why), "{error}");
    }
}

//! Pixel formats, metadata, progress, and what is refused.

use std::{
    io,
    ops::ControlFlow,
    sync::{Arc, Mutex},
};

use fastrand::Rng;
use wavelane::{
    Alpha, BlockCoder, BlockStyle, ColorSpace, Container, DecodeOptions, Decoder, Depth,
    EncodeOptions, Encoder, Error, Format, Image, Input, Layout, Pixels, Progress, Progression,
    ProgressionChange, Rate, TileParts, Video,
    pixel::{Converter, Matrix, Options, Range, Siting},
};

use crate::support::{CODERS, Source, assert_refused, decode, options};

const VIDEO: Options = Options {
    video: Some(Video {
        matrix: Matrix::Bt709,
        range: Range::Limited,
        siting: Siting::Left,
    }),
    luminance: wavelane::pixel::Luminance::D50,
    alpha_floor: false,
    normalize: None,
};

const SIZE: (u32, u32) = (37, 45);

fn convert(bytes: &[u8], from: Format, to: Format) -> Vec<u8> {
    let mut out = vec![0; to.bytes(SIZE.0, SIZE.1) as usize];
    let (input, mut output) = (
        from.planes(bytes, SIZE.0, SIZE.1),
        to.planes_mut(&mut out, SIZE.0, SIZE.1),
    );
    let converter = Converter::new(from, to, &VIDEO).unwrap();
    converter
        .run(&input.unwrap(), output.as_mut().unwrap())
        .unwrap();
    out
}

fn encode(bytes: &[u8], format: Format, options: &EncodeOptions) -> wavelane::Result<Vec<u8>> {
    let mut input = Input::packed(format, SIZE.0, SIZE.1, bytes)?;
    input.layout = Layout::of(format, VIDEO.video, SIZE.0, SIZE.1);
    Ok(Encoder::default().encode(input, options)?.0)
}

fn noise(format: Format) -> Vec<u8> {
    let mut bytes = vec![0; Format::SRGBA8.bytes(SIZE.0, SIZE.1) as usize];
    Rng::with_seed(5).fill(&mut bytes);
    convert(&bytes, Format::SRGBA8, format)
}

#[test]
fn packed_and_reordered_formats_come_back_as_they_were() {
    for name in [
        "srgba8", "sbgra8", "sargb8", "sgraya16", "yuyv", "uyvy", "nv12", "nv21", "i420", "p010",
    ] {
        let format: Format = name.parse().unwrap();
        let bytes = noise(format);
        let options = EncodeOptions {
            verify: true,
            ..EncodeOptions::default()
        };
        let image = Image::from_source(encode(&bytes, format, &options).unwrap()).unwrap();
        let options = DecodeOptions {
            format: Some(format),
            convert: VIDEO,
            ..DecodeOptions::default()
        };
        let picture = Decoder::default().decode(&image, &options).unwrap();
        let planes = picture.planes.iter().flat_map(|plane| plane.as_bytes());
        assert!(planes.eq(&bytes), "{name}");
    }
}

#[test]
fn channels_are_coded_in_their_models_order() {
    let (format, bytes) = ("sargb8".parse().unwrap(), [4, 1, 2, 3]);
    let input = Input::packed(format, 1, 1, &bytes).unwrap();
    let file = Encoder::default()
        .encode(input, &EncodeOptions::default())
        .unwrap()
        .0;
    assert!(decode(&file, None).iter().map(|it| it.1[0]).eq(1..=4));
    let info = Image::from_bytes(&file).unwrap().info();
    let alpha = Alpha {
        channel: 3,
        premultiplied: false,
    };
    assert_eq!((info.color, info.alpha), (ColorSpace::Rgb, Some(alpha)));
}

#[test]
fn a_conversion_on_the_way_in_equals_one_beforehand() {
    for (from, to) in [
        ("srgb8", "i420"),
        ("nv12", "srgb16"),
        ("linear-rgb32f", "srgb8"),
    ] {
        let (from, to): (Format, Format) = (from.parse().unwrap(), to.parse().unwrap());
        let (bytes, plain) = (noise(from), EncodeOptions::default());
        let options = EncodeOptions {
            format: Some(to),
            convert: VIDEO,
            verify: true,
            ..plain.clone()
        };
        let expected = encode(&convert(&bytes, from, to), to, &plain).unwrap();
        assert!(
            encode(&bytes, from, &options).unwrap() == expected,
            "{from} to {to}"
        );
    }
}

#[test]
fn padding_between_rows_is_ignored() {
    let source = Source::scene((20, 20), 3, 12);
    let rows = source.bytes[0].chunks(120);
    let padded = Vec::from_iter(rows.flat_map(|row| [&[0xFF; 7], row].concat()));
    let mut input = source.input();
    input.pixels = Pixels::Buffers(vec![(&padded[7..], 127)]);
    let file = Encoder::default()
        .encode(input, &EncodeOptions::default())
        .unwrap()
        .0;
    assert!(decode(&file, None) == source.components());
}

#[test]
fn a_decoded_picture_keeps_its_metadata() {
    let mut source = Source::scene((40, 30), 3, 8);
    source.layout.metadata.xmp = Some(Arc::from(&b"<x/>"[..]));
    source.layout.metadata.comments = vec!["5 € für 東".into()];
    let (file, report) = source.encode(&EncodeOptions::default()).unwrap();
    assert!(report.warnings[0].contains("ISO 8859-15"));
    let half = DecodeOptions {
        reduce: 1,
        ..DecodeOptions::default()
    };
    let picture = Decoder::default()
        .decode(&Image::from_source(file).unwrap(), &half)
        .unwrap();
    let ht = options(BlockCoder::Ht, Rate::Lossless);
    let file = Encoder::default()
        .encode(Input::from(&picture), &ht)
        .unwrap()
        .0;
    let info = Image::from_source(file).unwrap().info();
    assert_eq!(
        (info.container, info.width, info.height),
        (Container::Jph, 20, 15)
    );
    assert_eq!(info.metadata.xmp, source.layout.metadata.xmp);
    assert_eq!(info.metadata.comments, ["5 € für ?"]);
}

#[test]
fn a_sample_outside_its_depth_is_an_error_that_says_where() {
    for (signed, value) in [(false, 4096_i16), (true, 2048), (true, -2049)] {
        let planes = [(vec![Depth { bits: 12, signed }; 3], (1, 1))];
        let mut source = Source::new((600, 9), &planes, |_, _, _| 1.0);
        source.bytes[0][2 * (3 * (600 * 8 + 599) + 1)..][..2].copy_from_slice(&value.to_ne_bytes());
        for rate in [Rate::Lossless, Rate::Ratio(4.0)] {
            let words = format!("sample {value} at (599, 8) of component 1");
            assert_refused(source.encode(&options(BlockCoder::Classic, rate)), &words);
        }
    }
    let format: Format = "p010".parse().unwrap();
    let mut bytes = noise(format);
    bytes[..2].copy_from_slice(&1_u16.to_ne_bytes());
    let mut options = EncodeOptions::default();
    assert_refused(encode(&bytes, format, &options), "bits below its top 10");
    options.format = Some(Format::SRGB8);
    assert_refused(encode(&bytes, format, &options), "outside the 10-bit range");
}

#[test]
fn impossible_options_are_refused() {
    let source = Source::scene((300, 300), 1, 8);
    type Change = fn(&mut EncodeOptions);
    let cases: [(Change, &str); 13] = [
        (|it| it.block_size = (128, 64), "code-block"),
        (|it| it.block_size = (48, 16), "code-block"),
        (|it| it.precincts = vec![(1, 64)], "precinct"),
        (|it| it.levels = Some(33), "levels"),
        (|it| it.tile_size = Some((1, 1)), "65,535"),
        (|it| it.rate = Rate::Ratio(f64::NAN), "ratio"),
        (|it| it.container = Container::Jph, "needs HT"),
        (|it| it.component_transform = Some(true), "three components"),
        (|it| it.format = Some(Format::SRGB8), "known format"),
        (
            |it| (it.block_coder, it.layers) = (BlockCoder::Ht, 2),
            "one quality layer",
        ),
        (
            |it| (it.block_coder, it.block_style) = (BlockCoder::Ht, BlockStyle(1)),
            "no style",
        ),
        (
            |it| {
                it.layers = 100;
                it.tile_parts = TileParts {
                    by_layer: true,
                    ..it.tile_parts
                }
            },
            "255 tile-parts",
        ),
        (
            |it| {
                it.progression_changes = vec![ProgressionChange {
                    resolutions: 0..2,
                    components: 0..1,
                    layers: 1,
                    progression: Progression::LRCP,
                }]
            },
            "leave out",
        ),
    ];
    for (change, words) in cases {
        let mut options = EncodeOptions::default();
        change(&mut options);
        assert_refused(source.encode(&options), words);
    }
}

#[test]
fn impossible_inputs_are_refused() {
    let (source, options) = (Source::scene((30, 20), 1, 8), EncodeOptions::default());
    type Change = fn(&mut Input);
    let cases: [(Change, &str); 6] = [
        (|it| it.width = 0, "0 x 20"),
        (|it| it.height = 21, "should be 30 x 21"),
        (
            |it| it.layout.planes[0].depths[0].bits = 9,
            "9 unsigned bits",
        ),
        (|it| it.layout.planes[0].scale.0 = 0, "scale"),
        (|it| it.layout.color = ColorSpace::Rgb, "too few"),
        (
            |it| it.pixels = Pixels::Buffers(vec![(&[0; 599], 30)]),
            "600 bytes",
        ),
    ];
    for (change, words) in cases {
        let mut input = source.input();
        change(&mut input);
        assert_refused(Encoder::default().encode(input, &options), words);
    }
    let floats: Format = "linear-rgb32f".parse().unwrap();
    assert_refused(encode(&noise(floats), floats, &options), "floats");

    let mut read = |_: usize, _: u32, _: &mut [u8]| panic!("it should not get this far");
    let huge = Layout::of(Format::SRGB8, None, u32::MAX, u32::MAX);
    let outcome = Encoder::default().encode(Input::new(huge, Pixels::Rows(&mut read)), &options);
    assert!(matches!(outcome, Err(Error::Limit(_))));
}

#[test]
fn verification_finds_a_file_that_differs_from_its_source_and_nothing_is_written() {
    let mut passes = 0;
    let mut read = |_, y, rows: &mut [u8]| {
        passes += u8::from(y == 0);
        rows.fill(7);
        rows[0] = passes;
        Ok(())
    };
    let input = Input::new(
        Layout::of(Format::SRGB8, None, 16, 16),
        Pixels::Rows(&mut read),
    );
    let options = EncodeOptions {
        verify: true,
        ..EncodeOptions::default()
    };
    let mut out = Vec::new();
    let outcome = Encoder::default().encode_to(input, &options, &mut out);
    assert!(matches!(outcome, Err(Error::Damaged(_))) && out.is_empty());
}

#[test]
fn progress_rises_to_one_and_an_encoder_survives_a_cancel_or_a_failed_read() {
    let (source, mut encoder) = (Source::scene((400, 1500), 3, 8), Encoder::default());
    for coder in CODERS {
        let plain = options(coder, Rate::Ratio(20.0));
        let expected = source.encode(&plain).unwrap().0;
        for stop in [0.5, 2.0] {
            let told = Arc::new(Mutex::new(Vec::new()));
            let list = told.clone();
            let progress = Some(Progress::new(move |fraction| {
                list.lock().unwrap().push(fraction);
                if fraction < stop {
                    ControlFlow::Continue(())
                } else {
                    ControlFlow::Break(())
                }
            }));
            let options = EncodeOptions {
                progress,
                ..plain.clone()
            };
            let (outcome, told) = (
                encoder.encode(source.input(), &options),
                told.lock().unwrap(),
            );
            assert!(told.is_sorted());
            match outcome {
                Ok((file, _)) => {
                    assert!(stop > 1.0 && file == expected && told.last() == Some(&1.0))
                }
                Err(error) => assert!(stop < 1.0 && matches!(error, Error::Cancelled)),
            }
        }
    }
    let mut read = |_, y, _: &mut [u8]| match y {
        0 => Ok(()),
        _ => Err(io::ErrorKind::UnexpectedEof.into()),
    };
    let input = Input::new(
        Layout::of(Format::SRGB8, None, 4000, 50_000),
        Pixels::Rows(&mut read),
    );
    assert!(matches!(
        encoder.encode(input, &EncodeOptions::default()),
        Err(Error::Io(_))
    ));
}

//! Every sample comes back, whatever the geometry and options.

use fastrand::Rng;
use wavelane::{Depth, EncodeOptions, Error, Image, Rate};

use crate::support::{CODERS, Source, decode, encoders, options, random_options, random_source};

#[track_caller]
fn assert_exact(source: &Source, options: &EncodeOptions) -> Vec<u8> {
    let (file, report) = source.encode(options).unwrap();
    assert!(decode(&file, None) == source.components(), "{options:?}");
    assert_eq!((report.bytes, report.lossless), (file.len() as u64, true));
    assert_eq!(report.psnr, options.verify.then_some(f64::INFINITY));
    file
}

#[test]
fn random_pictures_are_exact_and_their_bytes_do_not_depend_on_the_machine() {
    let mut encoders = encoders();
    for seed in 0..300 {
        println!("seed {seed}");
        let rng = &mut Rng::with_seed(seed);
        let source = random_source(rng, 27);
        let options = random_options(rng, &source);
        let file = assert_exact(&source, &options);
        let turn = seed as usize % encoders.len();
        assert!(source.encode_rows(&mut encoders[turn], &options).unwrap() == file);
    }
}

#[test]
fn pictures_of_many_waves_and_patches_are_exact() {
    let byte = Depth::unsigned(8);
    let planes = [(vec![byte; 3], (1, 1)), (vec![Depth::unsigned(14)], (2, 3))];
    let mut rng = Rng::with_seed(1);
    let source = Source::new((1061, 811), &planes, |x, y, _| {
        f64::from((x ^ y) % 64 + rng.u32(..3)) / 66.0
    });
    for (tile_size, coder) in [None, Some((701, 299))].into_iter().zip(CODERS) {
        let options = EncodeOptions {
            tile_size,
            verify: true,
            ..options(coder, Rate::Lossless)
        };
        let file = assert_exact(&source, &options);
        for encoder in encoders().iter_mut().rev().take(2) {
            assert!(source.encode_rows(encoder, &options).unwrap() == file);
        }
    }
}

#[test]
fn odd_tiles_and_tiny_pictures_are_exact() {
    for coder in CODERS {
        let plain = options(coder, Rate::Lossless);
        let tiled = EncodeOptions {
            tile_size: Some((39, 53)),
            levels: Some(4),
            ..plain.clone()
        };
        assert_exact(&Source::scene((119, 101), 3, 8), &tiled);
        for (size, bands) in [((1, 1), 1), ((20, 20), 3), ((9, 7), 13), ((3, 2), 300)] {
            assert_exact(&Source::scene(size, bands, 16), &plain);
        }
    }
}

/// The signs of the taps that make the sample at 32 of a high-pass band of the third level.
fn worst_signs() -> Vec<f64> {
    let response = |at: usize| {
        let mut line = vec![0.0; 64];
        line[at] = 1.0;
        for level in 0..3 {
            let (step, count) = (1 << level, 64 >> level);
            for (parity, factor) in [(1, -0.5), (0, 0.25)] {
                for i in (2 - parity..count - 1).step_by(2) {
                    line[i * step] += factor * (line[(i - 1) * step] + line[(i + 1) * step]);
                }
            }
        }
        line[28]
    };
    (0..64).map(|at| f64::signum(response(at))).collect()
}

#[test]
fn the_largest_coefficients_are_exact_at_the_limits_of_each_integer_type() {
    let signs = worst_signs();
    for (bits, channels) in [10, 11, 12, 26, 27, 28]
        .into_iter()
        .flat_map(|it| [(it, 1), (it, 3)])
    {
        let planes = [(vec![Depth::unsigned(bits); channels], (1, 1))];
        let source = Source::new((64, 64), &planes, |x, y, channel| {
            signs[x as usize] * signs[y as usize] * if channel == 1 { -1.0 } else { 1.0 }
        });
        for coder in CODERS {
            let options = EncodeOptions {
                guard_bits: Some(1),
                ..options(coder, Rate::Lossless)
            };
            assert_exact(&source, &options);
        }
    }
}

#[test]
fn samples_of_32_bits_are_exact_or_refused() {
    let mut rng = Rng::with_seed(2);
    let planes = [(
        vec![Depth {
            bits: 32,
            signed: true,
        }],
        (1, 1),
    )];
    let gentle = Source::new((33, 17), &planes, |_, _, _| 0.5 + rng.f64() / 16.0);
    let harsh = Source::new((33, 17), &planes, |x, y, _| f64::from((x + y) % 2));
    for coder in CODERS {
        let options = options(coder, Rate::Lossless);
        assert_exact(&gentle, &options);
        assert!(matches!(harsh.encode(&options), Err(Error::Unsupported(_))));
    }
}

#[test]
fn levels_are_fitted_to_the_picture() {
    for (size, levels) in [((1, 1), 0), ((20, 20), 2), ((512, 3), 5), ((20_000, 1), 7)] {
        let file = assert_exact(&Source::scene(size, 1, 8), &EncodeOptions::default());
        assert_eq!(
            Image::from_bytes(&file).unwrap().info().coding.levels,
            levels
        );
    }
}

#[test]
fn an_output_beyond_the_memory_limit_goes_through_a_file() {
    let mut rng = Rng::with_seed(3);
    let source = Source::new(
        (256, 4096),
        &[(vec![Depth::unsigned(16); 3], (1, 1))],
        |_, _, _| rng.f64(),
    );
    let folder = tempfile::tempdir().unwrap();
    let roomy = options(CODERS[1], Rate::Lossless);
    let mut tight = EncodeOptions {
        memory_limit: 6 << 20,
        spill_folder: Some(folder.path().into()),
        ..roomy.clone()
    };
    let (file, encoder) = (source.encode(&roomy).unwrap().0, &mut encoders()[0]);
    assert!(file.len() as u64 > tight.memory_limit);
    assert!(encoder.encode(source.input(), &tight).unwrap().0 == file);
    assert_eq!(folder.path().read_dir().unwrap().count(), 0);

    tight.spill_folder = Some(folder.path().join("absent"));
    assert!(matches!(
        encoder.encode(source.input(), &tight),
        Err(Error::Io(_))
    ));
    tight.memory_limit = 1 << 20;
    assert!(matches!(
        encoder.encode(source.input(), &tight),
        Err(Error::Limit(_))
    ));
}

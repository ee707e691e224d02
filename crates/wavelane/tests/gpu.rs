//! A GPU gives the CPU's bytes, reports and errors. These tests fail without one.

mod common;

use std::{env, fs};

use common::*;
use fastrand::Rng;
use wavelane::{
    DecodeOptions, Decoder, DecoderOptions, Device, Error, Format, Gpu, GpuDecoder, GpuOptions,
    Image, Picture, Result, Teams,
};
use wavelane_testkit::{self as kit, BlockCoder, Options};

fn on_gpu(options: GpuOptions) -> Decoder {
    let device = Device::Gpu(Gpu::first().unwrap(), options);
    Decoder::new(DecoderOptions {
        device,
        ..DecoderOptions::default()
    })
    .unwrap()
}

fn with_teams(teams: Teams) -> Decoder {
    on_gpu(GpuOptions {
        teams,
        ..GpuOptions::default()
    })
}

/// Faults may be found in another order, so which of them ends a decode may differ.
#[track_caller]
fn assert_as_on_cpu(gpu: Result<Picture>, bytes: &[u8], request: &DecodeOptions) {
    let _request = Context(request);
    match (decode(bytes, request), gpu) {
        (Ok(mut cpu), Ok(mut gpu)) => {
            for report in [&mut cpu.report, &mut gpu.report] {
                report.warnings.sort();
                report.missing.sort();
            }
            // A report keeps only the first 20 losses.
            if cpu.report.missing.len() == 20 && gpu.report.missing.len() == 20 {
                gpu.report.missing = cpu.report.missing.clone();
            }
            assert_same(&cpu, &gpu);
        }
        (Err(_), Err(gpu)) => assert!(!matches!(gpu, Error::Device(_)), "{gpu}"),
        (cpu, gpu) => panic!("CPU: {:?}; GPU: {:?}", cpu.err(), gpu.err()),
    }
}

#[track_caller]
fn check(decoder: &mut Decoder, bytes: &[u8], request: &DecodeOptions) {
    assert_as_on_cpu(decode_with(decoder, bytes, request), bytes, request);
}

/// Changes a few bytes after the first tile-part's header, and sometimes cuts the file.
fn damaged(bytes: &[u8], rng: &mut Rng) -> Vec<u8> {
    let mut bytes = bytes.to_vec();
    let data = find(&bytes, SOD) + 2..bytes.len();
    for _ in 0..rng.usize(1..=4) {
        let at = rng.usize(data.clone());
        bytes[at] = [bytes[at] ^ 1 << rng.u8(..8), rng.u8(..), 0xFF][rng.usize(..3)];
    }
    if rng.u8(..8) == 0 {
        bytes.truncate(rng.usize(data));
    }
    bytes
}

#[test]
fn whole_images_and_requests() {
    let mut decoder = with_teams(Teams::Never);
    for_random_files(200, |encoded, rng| {
        check(&mut decoder, &encoded.bytes, &as_coded());
        check(&mut decoder, &encoded.bytes, &random_request(encoded, rng));
    });
}

#[test]
fn damaged_files() {
    let mut decoder = with_teams(Teams::Never);
    let mut losses = String::new();
    for_random_files(200, |encoded, rng| {
        let (bytes, request) = (damaged(&encoded.bytes, rng), partial(&as_coded()));
        let picture = decode_with(&mut decoder, &bytes, &request);
        losses.extend(picture.iter().flat_map(|it| it.report.missing.clone()));
        assert_as_on_cpu(picture, &bytes, &request);
        check(&mut decoder, &bytes, &as_coded());
    });
    for kind in [
        "segmentation symbol",
        "predictably",
        "impossible lengths",
        "too short",
        "larger than",
    ] {
        assert!(losses.contains(kind), "no file had the fault '{kind}'");
    }
}

#[test]
fn a_symbol_that_the_encoder_cut_short_is_not_damage() {
    check(
        &mut with_teams(Teams::Never),
        include_bytes!("files/cut-short.j2k"),
        &as_coded(),
    );
}

#[test]
fn blocks_decoded_by_teams() {
    let mut decoder = with_teams(Teams::Always);
    for_random_files(60, |encoded, rng| {
        check(&mut decoder, &encoded.bytes, &as_coded());
        check(
            &mut decoder,
            &damaged(&encoded.bytes, rng),
            &partial(&as_coded()),
        );
    });
}

#[test]
fn chosen_components_and_formats() {
    let mut decoder = on_gpu(GpuOptions::default());
    for_random_files(40, |encoded, rng| {
        let count = encoded.options.components.len() as u16;
        let components = Some((0..rng.usize(1..=3)).map(|_| rng.u16(..count)).collect());
        check(
            &mut decoder,
            &encoded.bytes,
            &DecodeOptions {
                components,
                ..random_request(encoded, rng)
            },
        );
        check(
            &mut decoder,
            &encoded.bytes,
            &DecodeOptions {
                format: Some(Format::SRGBA8),
                ..DecodeOptions::default()
            },
        );
    });
}

#[test]
fn batches_of_unlike_files_keep_their_failures_apart() {
    for_seeds(2, |seed, rng| {
        let memory_budget = (seed % 2 == 1).then_some(16 << 20);
        let mut decoder = on_gpu(GpuOptions {
            memory_budget,
            ..GpuOptions::default()
        });
        let files = Vec::from_iter((0..60).map(|index| {
            let encoded = random_file(rng);
            let request = DecodeOptions {
                partial: rng.bool(),
                ..random_request(&encoded, rng)
            };
            (
                if index % 4 == 0 {
                    damaged(&encoded.bytes, rng)
                } else {
                    encoded.bytes
                },
                request,
            )
        }));
        let images = Vec::from_iter(
            files
                .iter()
                .map(|(bytes, _)| Image::from_bytes(bytes).unwrap()),
        );
        let pictures = decoder.decode_batch(images.iter().zip(files.iter().map(|file| &file.1)));
        assert_eq!(pictures.len(), files.len());
        for (picture, (bytes, request)) in pictures.into_iter().zip(&files) {
            assert_as_on_cpu(picture, bytes, request);
        }
    });
}

fn tall_file(coder: BlockCoder, rng: &mut Rng) -> Vec<u8> {
    let mut options = Options::new(150, 1500, 3, 8);
    options.coding.style.block_coder = coder;
    kit::Picture::random(rng).encode(&options).bytes
}

#[test]
fn an_image_over_the_budget_goes_in_windows() {
    let mut decoder = on_gpu(GpuOptions {
        memory_budget: Some(18 << 20),
        ..GpuOptions::default()
    });
    let rng = &mut Rng::with_seed(1);
    for coder in [BlockCoder::Classic, BlockCoder::Ht] {
        let bytes = tall_file(coder, rng);
        let request = DecodeOptions::default();
        let (mut rows, mut runs) = (Vec::<u8>::new(), 0);
        let sink = |run: wavelane::Rows| {
            assert_eq!(run.y as usize * 150 * 3, rows.len());
            rows.extend(run.bytes);
            runs += 1;
            Ok(())
        };
        decoder
            .decode_rows(&Image::from_bytes(&bytes).unwrap(), &request, sink)
            .unwrap();
        assert!(runs > 2, "{runs} windows");
        assert!(rows == decode(&bytes, &request).unwrap().planes[0].as_bytes());
        check(&mut decoder, &bytes, &as_coded());
    }
}

#[test]
fn too_little_memory_is_an_error() {
    let bytes = tall_file(BlockCoder::Classic, &mut Rng::with_seed(1));
    let mut decoder = on_gpu(GpuOptions {
        memory_budget: Some(1000),
        ..GpuOptions::default()
    });
    assert!(matches!(
        decode_with(&mut decoder, &bytes, &as_coded()),
        Err(Error::Device(_))
    ));
    assert!(matches!(
        Gpu::first().unwrap().allocate(1 << 50),
        Err(Error::Device(_))
    ));
}

#[test]
fn results_can_stay_on_the_device() {
    let options = GpuOptions {
        memory_budget: Some(18 << 20),
        ..GpuOptions::default()
    };
    let mut decoder = GpuDecoder::new(&Gpu::first().unwrap(), options).unwrap();
    let rng = &mut Rng::with_seed(2);
    let mut files = Vec::from_iter((0..20).map(|_| (random_file(rng).bytes, as_coded())));
    let tall = tall_file(BlockCoder::Ht, rng);
    files.insert(5, (tall.clone(), DecodeOptions::default()));
    files.insert(9, (tall.clone(), as_coded()));
    files.insert(
        2,
        (
            tall,
            DecodeOptions {
                format: Some(Format::SRGBA8),
                ..DecodeOptions::default()
            },
        ),
    );
    let images = Vec::from_iter(
        files
            .iter()
            .map(|(bytes, _)| Image::from_bytes(bytes).unwrap()),
    );
    let batch = Vec::from_iter(images.iter().zip(files.iter().map(|file| &file.1)));
    let mut buffer = None;
    let pictures = decoder.decode_batch(&batch, &mut buffer).unwrap();
    for (picture, (bytes, request)) in pictures.into_iter().zip(&files) {
        if request.format.is_some() {
            assert!(matches!(picture, Err(Error::Unsupported(_))));
            continue;
        }
        let (picture, expected) = (picture.unwrap(), decode(bytes, request).unwrap());
        assert_eq!(
            (&picture.layout, picture.planes.len()),
            (&expected.layout, expected.planes.len())
        );
        for (&offset, expected) in picture.planes.iter().zip(&expected.planes) {
            let mut plane = vec![0; expected.as_bytes().len()];
            buffer.as_ref().unwrap().read(offset, &mut plane).unwrap();
            assert!(plane == expected.as_bytes());
        }
    }
}

#[test]
#[ignore = "needs WAVELANE_FILES, a list of folders like PATH"]
fn files_from_other_encoders() {
    let mut decoder = on_gpu(GpuOptions::default());
    let mut count = 0;
    for folder in env::split_paths(&env::var_os("WAVELANE_FILES").unwrap()) {
        for path in fs::read_dir(folder)
            .unwrap()
            .map(|entry| entry.unwrap().path())
        {
            let _path = Context(&path);
            if Image::open(&path).is_ok() {
                let bytes = fs::read(&path).unwrap();
                check(&mut decoder, &bytes, &partial(&as_coded()));
                count += 1;
            }
        }
    }
    println!("{count} files");
    assert!(count > 0);
}

//! A GPU gives the CPU's bytes, reports and errors. These tests fail without one.

mod common;

use std::{env, fs, num::NonZeroUsize, sync::LazyLock};

use common::*;
use fastrand::Rng;
use wavelane::{
    ColorSpace, ConvertOptions, DecodeOptions, Decoder, DecoderOptions, Device, DeviceBytes,
    DeviceConverter, Error, Format, Gpu, GpuDecoder, GpuOptions, Image, Picture, Result, Stream,
    Teams, Threads, Video, Window,
    pixel::{Converter, Matrix, Normalize, Range, Siting},
};
use wavelane_testkit::{self as kit, BlockCoder, Options, jp2};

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

fn to(format: &str) -> DecodeOptions {
    let format: Format = format.parse().unwrap();
    let video = Some(Video {
        matrix: Matrix::Bt709,
        range: Range::Limited,
        siting: Siting::Left,
    });
    let normalize = format.sample.held_as().is_float().then_some(Normalize {
        scale: [4.4, 4.5, 4.6],
        offset: [-2.1, -2.0, -1.8],
    });
    DecodeOptions {
        format: Some(format),
        convert: ConvertOptions {
            video,
            normalize,
            ..ConvertOptions::default()
        },
        ..DecodeOptions::default()
    }
}

/// Each new set of pixel steps is a kernel, which an unoptimised CubeCL takes a second to compile.
fn has_quick_compiler() -> bool {
    static ANSWER: LazyLock<bool> = LazyLock::new(|| Gpu::first().unwrap().cuda_index().is_some());
    *ANSWER
}

fn any_request(encoded: &kit::Encoded, rng: &mut Rng) -> DecodeOptions {
    let mut request = random_request(encoded, rng);
    request.components_as_coded |= !has_quick_compiler() && rng.u8(..16) > 0;
    request
}

#[test]
fn whole_images_and_requests() {
    let mut decoder = with_teams(Teams::Never);
    for_random_files(200, |encoded, rng| {
        check(&mut decoder, &encoded.bytes, &as_coded());
        check(&mut decoder, &encoded.bytes, &any_request(encoded, rng));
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
    for_random_files(if has_quick_compiler() { 40 } else { 5 }, |encoded, rng| {
        let count = encoded.options.components.len() as u16;
        let formats = ["srgba8", "planar-srgb32f", "nv12", "yuyv", "i420p10"];
        let DecodeOptions {
            format, convert, ..
        } = to(rng.choice(formats).unwrap());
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
                components_as_coded: false,
                assume_color: rng
                    .choice([None, Some(ColorSpace::Sycc), Some(ColorSpace::Romm)])
                    .unwrap()
                    .filter(|_| count > 2),
                assume_signed: rng.bool(),
                window: rng.bool().then_some(Window {
                    low: -3.0,
                    high: 200.0,
                }),
                format,
                convert,
                ..random_request(encoded, rng)
            },
        );
    });
}

#[test]
fn palettes_and_many_channels() {
    let (mut decoder, rng) = (on_gpu(GpuOptions::default()), &mut Rng::with_seed(1));
    let options = Options::new(70, 9, 1, 3);
    // Six entries of 8, 12 and 8 bits, for eight indices.
    let entries = (0..6).flat_map(|_| [rng.u8(..), rng.u8(..16), rng.u8(..), rng.u8(..)]);
    let boxes = [
        jp2::enumerated_color(16),
        jp2::boxed(
            b"pclr",
            &[vec![0, 6, 3, 7, 11, 7], entries.collect()].concat(),
        ),
        jp2::boxed(b"cmap", &[0, 0, 1, 0, 0, 0, 1, 1, 0, 0, 1, 2]),
    ];
    let indices = kit::encode(&options, |_, x, y| (x + y) as i64 % 8).bytes;
    let bytes = jp2::wrap(&options, &indices, &boxes, &[]);
    for request in [DecodeOptions::default(), to("sbgra8"), to("i422")] {
        decode(&bytes, &request).unwrap();
        check(&mut decoder, &bytes, &request);
    }

    let mut options = Options::new(21, 9, 40, 8);
    for (index, component) in options.components.iter_mut().enumerate().skip(3) {
        (component.depth, component.signed) = (rng.u8(1..=20), index % 3 == 0);
    }
    let request = DecodeOptions {
        assume_color: Some(ColorSpace::Sycc),
        ..DecodeOptions::default()
    };
    let bytes = kit::Picture::random(rng).encode(&options).bytes;
    decode(&bytes, &request).unwrap();
    check(&mut decoder, &bytes, &request);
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
                ..any_request(&encoded, rng)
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
        check(&mut decoder, &bytes, &to("nv12"));
    }
}

#[test]
fn what_the_gpu_cannot_start_on_goes_to_the_cpu() {
    let noise = |_, x, y| Rng::with_seed(x << 32 | y).i64(0..256);
    let bytes = kit::encode(&Options::new(100, 4000, 1, 8), noise).bytes;
    let runs_on = |device| {
        let (threads, mut runs) = (Threads::Count(NonZeroUsize::MIN), Vec::new());
        let mut decoder = Decoder::new(DecoderOptions {
            device,
            threads,
            isa: None,
        })
        .unwrap();
        let sink = |run: wavelane::Rows| {
            runs.push(run.bytes.to_vec());
            Ok(())
        };
        decoder
            .decode_rows(&Image::from_bytes(&bytes).unwrap(), &as_coded(), sink)
            .unwrap();
        runs
    };
    let with = |device: fn(Gpu, GpuOptions) -> Device, bytes| {
        let options = GpuOptions {
            memory_budget: Some(bytes),
            ..GpuOptions::default()
        };
        runs_on(device(Gpu::first().unwrap(), options))
    };
    // The runs of rows tell the devices apart.
    let (on_cpu, on_gpu) = (runs_on(Device::Cpu), with(Device::Gpu, 18 << 20));
    assert!(on_cpu != on_gpu && on_cpu.concat() == on_gpu.concat());
    assert!(with(Device::Either, 18 << 20) == on_gpu);
    assert!(with(Device::Either, 1000) == on_cpu);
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
    files.insert(2, (tall.clone(), to("planar-srgb32f")));
    files.insert(12, (tall, to("i420")));
    let images = Vec::from_iter(
        files
            .iter()
            .map(|(bytes, _)| Image::from_bytes(bytes).unwrap()),
    );
    let batch = Vec::from_iter(images.iter().zip(files.iter().map(|file| &file.1)));
    let mut buffer = None;
    let pictures = decoder.decode_batch(&batch, &mut buffer).unwrap();
    let mut end = 0u64;
    for (picture, (bytes, request)) in pictures.into_iter().zip(&files) {
        let (picture, expected) = (picture.unwrap(), decode(bytes, request).unwrap());
        assert_eq!(
            (&picture.layout, picture.planes.len()),
            (&expected.layout, expected.planes.len())
        );
        let planes = expected.planes.iter().zip(&expected.layout.planes);
        for (&offset, (expected, shape)) in picture.planes.iter().zip(planes) {
            assert_eq!(offset, end.next_multiple_of(shape.sample.bytes() as u64));
            end = offset + shape.bytes();
            let mut plane = vec![0; expected.as_bytes().len()];
            buffer.as_ref().unwrap().read(offset, &mut plane).unwrap();
            assert!(plane == expected.as_bytes());
        }
    }
    let short = &mut Gpu::first().unwrap().allocate(end - 1).unwrap();
    let refused = decoder.decode_batch_into(&batch, short, None);
    assert!(matches!(refused, Err(Error::Request(_))));
}

#[test]
#[allow(unsafe_code, reason = "it plays a caller with CUDA's own handles")]
fn the_callers_memory_is_written_after_the_callers_stream() {
    let gpu = Gpu::first().unwrap();
    let mut decoder = GpuDecoder::new(&gpu, GpuOptions::default()).unwrap();
    let bytes = tall_file(BlockCoder::Ht, &mut Rng::with_seed(1));
    let (image, request) = (Image::from_bytes(&bytes).unwrap(), to("planar-srgb32f"));
    let planes = decode(&bytes, &request).unwrap().planes;
    let expected = Vec::from_iter(planes.iter().map(|plane| plane.as_bytes())).concat();
    let [sevens, mut memory] = [7, 0].map(|byte| gpu.upload(&vec![byte; 1 << 26]).unwrap());
    // SAFETY: the default stream always exists.
    let stream = Some(unsafe { Stream::from_cuda(0) });
    let Some(address) = memory.cuda_address() else {
        let refused = decoder.decode_batch_into(&[(&image, &request)], &mut memory, stream);
        return assert!(matches!(refused.unwrap()[..], [Err(Error::Request(_))]));
    };
    let gray = "sgray8".parse().unwrap();
    let copy = DeviceConverter::new(&gpu, Converter::split(gray).unwrap()).unwrap();
    let [from, to] = [&sevens, &memory].map(|it| DeviceBytes::from(it).planes(gray, 8192, 8192));
    // The first round also compiles the kernels, by when the stream is long done.
    for offset in [512, 512, 4, 3] {
        (0..100).for_each(|_| copy.run(&from, &to, stream).unwrap());
        // SAFETY: `memory` outlives it.
        let part = unsafe { gpu.borrow_cuda(address + offset as u64, expected.len() as u64) };
        let pictures = decoder.decode_batch_into(&[(&image, &request)], &mut part.unwrap(), stream);
        pictures.unwrap().remove(0).unwrap();
        let mut actual = vec![0; offset + expected.len() + 64];
        memory.read(0, &mut actual).unwrap();
        assert!(actual == [&vec![7; offset][..], &expected, &[7; 64]].concat());
    }
    // SAFETY: it is refused.
    assert!(unsafe { gpu.borrow_cuda(expected.as_ptr() as u64, 1) }.is_err());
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
                check(&mut decoder, &bytes, &partial(&to("srgba8")));
                count += 1;
            }
        }
    }
    println!("{count} files");
    assert!(count > 0);
}

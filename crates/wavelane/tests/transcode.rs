//! Transcoding changes the block coder and nothing that a decoder shows.

mod common;

use std::{num::NonZeroUsize, ops::ControlFlow};

use common::*;
use fastrand::Rng;
use wavelane::{
    BlockCoder::{self, Classic, Ht},
    Container, DecodeOptions, Error, Image, Isa, Progress, Result, Threads, TranscodeOptions,
    Transcoder, TranscoderOptions,
};
use wavelane_testkit::{self as kit, Options, Picture, Quantization, jp2};

fn transcoder(isa: Isa, threads: usize) -> Transcoder {
    Transcoder::new(TranscoderOptions {
        threads: Threads::Count(NonZeroUsize::new(threads).unwrap()),
        isa: Some(isa),
    })
    .unwrap()
}

fn to(to: BlockCoder) -> TranscodeOptions {
    TranscodeOptions {
        to,
        ..TranscodeOptions::default()
    }
}

fn in_container(coder: BlockCoder, container: Container) -> TranscodeOptions {
    TranscodeOptions {
        container: Some(container),
        ..to(coder)
    }
}

fn transcode(bytes: &[u8], options: &TranscodeOptions) -> Result<(Vec<u8>, Vec<String>)> {
    let (file, report) =
        transcoder(Isa::best(), 1).transcode(&Image::from_bytes(bytes)?, options)?;
    assert_eq!(report.bytes, file.len() as u64);
    Ok((file, report.warnings))
}

#[track_caller]
fn assert_same_pixels(a: &[u8], b: &[u8], request: &DecodeOptions) {
    assert_same(&decode(a, request).unwrap(), &decode(b, request).unwrap());
}

/// A lossy file of many blocks, which end after any kind of pass.
fn cut_photo() -> Vec<u8> {
    let mut options = Options::new(300, 260, 3, 8);
    options.coding.style.block_size = [4, 5];
    options.coding.style.quantization = Quantization::Expounded(vec![(9, 700), (10, 0)]);
    options.drop_passes = true;
    Picture::Mixed.encode(&options).bytes
}

#[test]
fn any_file_goes_either_way_and_back_with_the_same_pixels() {
    for_random_files(250, |encoded, rng: &mut Rng| {
        let mut file = encoded.bytes.clone();
        for coder in if rng.bool() {
            [Ht, Classic]
        } else {
            [Classic, Ht]
        } {
            let _coder = Context(coder);
            (file, _) = transcode(&file, &to(coder)).unwrap();
            let coding = Image::from_bytes(&file).unwrap().info().coding;
            assert_eq!((coding.block_coder, coding.layers), (coder, 1));
            assert_same_pixels(&encoded.bytes, &file, &as_coded());
            let request = DecodeOptions {
                layers: None,
                ..random_request(encoded, rng)
            };
            assert_same_pixels(&encoded.bytes, &file, &request);
        }
    });
}

#[test]
fn the_bytes_depend_on_no_instruction_set_thread_count_or_memory_limit() {
    let mut file = cut_photo();
    for coder in [Ht, Classic] {
        let (expected, _) = transcode(&file, &to(coder)).unwrap();
        assert_same_pixels(&file, &expected, &as_coded());
        let single = Isa::available().into_iter().map(|isa| (isa, 1));
        for (isa, threads) in single.chain([(Isa::best(), 2), (Isa::best(), 5)]) {
            let mut transcoder = transcoder(isa, threads);
            for memory_limit in [u64::MAX, 200_000] {
                let options = TranscodeOptions {
                    memory_limit,
                    ..to(coder)
                };
                let image = Image::from_bytes(&file).unwrap();
                assert!(transcoder.transcode(&image, &options).unwrap().0 == expected);
            }
        }
        file = expected;
    }
}

#[test]
fn every_box_is_kept_and_only_the_brand_changes() {
    let options = Options::new(40, 30, 3, 8);
    let codestream = Picture::Smooth.encode(&options).bytes;
    let others = [jp2::boxed(b"xml ", b"<a/>"), jp2::boxed(b"what", b"ever")];
    let last = jp2::boxed(b"late", b"after the codestream");
    let mut source = jp2::wrap(&options, &codestream, &[jp2::enumerated_color(16)], &others);
    let before = source.len() - codestream.len() - 8;
    source.extend(&last);

    let (ht, warnings) = transcode(&source, &to(Ht)).unwrap();
    assert_eq!(warnings, [""; 0]);
    assert_eq!(ht[20..32], *b"jph \0\0\0\0jph ");
    assert_eq!(ht[32..before], source[32..before]);
    let (classic, _) = transcode(&ht, &to(Classic)).unwrap();
    assert_eq!(classic[..before], source[..before]);
    for file in [ht, classic] {
        assert!(file.ends_with(&last));
        assert_same_pixels(&source, &file, &DecodeOptions::default());
    }

    let (bare, warnings) = transcode(&source, &in_container(Ht, Container::Codestream)).unwrap();
    assert!(warnings[0].contains("no place for the boxes"));
    let (boxed, _) = transcode(&bare, &in_container(Ht, Container::Jp2)).unwrap();
    let kinds = [&bare, &boxed].map(|file| Image::from_bytes(file).unwrap().info().container);
    assert_eq!(kinds, [Container::Codestream, Container::Jph]);
    assert_same_pixels(&bare, &boxed, &DecodeOptions::default());
}

#[test]
fn layers_merge_with_a_notice_and_the_indexes_stay() {
    let mut options = Options::new(90, 70, 1, 12);
    options.coding.layers = 3;
    (options.tlm, options.plt) = (true, true);
    let (file, warnings) = transcode(&Picture::Smooth.encode(&options).bytes, &to(Ht)).unwrap();
    assert_eq!(warnings, ["the quality layers are merged into one"]);
    let (tlm, plt) = (find(&file, 0xFF55), find(&file, 0xFF58));
    assert!(tlm < find(&file, SOT) && plt < find(&file, SOD));
}

#[test]
fn a_cinema_frame_keeps_its_colours() {
    let mut source = Picture::Smooth.encode(&Options::new(32, 20, 3, 12)).bytes;
    source[7] = 3;
    let (file, warnings) = transcode(&source, &to(Ht)).unwrap();
    assert!(warnings[0].contains("profile"));
    assert_same_pixels(&source, &file, &DecodeOptions::default());
}

#[test]
fn impossible_requests_are_refused_with_the_reason() {
    let options = Options::new(8, 8, 3, 8);
    let codestream = Picture::Noise.encode(&options).bytes;
    let reason = |file: &[u8], options| transcode(file, &options).unwrap_err().to_string();
    assert!(reason(&codestream, to(BlockCoder::Mixed)).contains("classic or HT"));
    assert!(reason(&codestream, in_container(Classic, Container::Jph)).contains("needs HT"));
    // Blue, green, red.
    let order = jp2::boxed(
        b"cdef",
        &[0, 3, 0, 0, 0, 0, 0, 3, 0, 1, 0, 0, 0, 2, 0, 2, 0, 0, 0, 1],
    );
    let swapped = jp2::wrap(
        &options,
        &codestream,
        &[jp2::enumerated_color(16), order],
        &[],
    );
    assert!(
        reason(&swapped, in_container(Ht, Container::Codestream)).contains("order of channels")
    );

    let mut huge = Options::new(2_000_000, 1_000_000, 1, 8);
    huge.coding.style.levels = 0;
    assert!(matches!(
        transcode(&kit::flat(&huge), &to(Ht)),
        Err(Error::Limit(_))
    ));
}

#[test]
fn a_failure_writes_nothing_and_leaves_the_transcoder_fit() {
    let (file, _) = transcode(&cut_photo(), &to(Ht)).unwrap();
    let (expected, _) = transcode(&file, &to(Classic)).unwrap();
    let cancelling = TranscodeOptions {
        progress: Some(Progress::new(|_| ControlFlow::Break(()))),
        ..to(Classic)
    };
    let (mut transcoder, mut out) = (transcoder(Isa::best(), 1), Vec::new());
    let mut run = |bytes: &[u8], options, out: &mut Vec<u8>| {
        transcoder.transcode_to(&Image::from_bytes(bytes).unwrap(), &options, out)
    };
    assert!(matches!(
        run(&file, cancelling, &mut out),
        Err(Error::Cancelled)
    ));
    let cut = &file[..file.len() / 2];
    assert!(matches!(
        run(cut, to(Classic), &mut out),
        Err(Error::Truncated(_))
    ));
    assert!(out.is_empty());
    run(&file, to(Classic), &mut out).unwrap();
    assert!(out == expected);
}

#[test]
fn a_damaged_file_fails_as_its_decode_does_or_keeps_its_pixels() {
    for_random_files(150, |encoded, rng| {
        let mut file = encoded.bytes.clone();
        let at = rng.usize(find(&file, SOT)..file.len());
        file[at] ^= rng.u8(1..);
        let coder = if rng.bool() { Ht } else { Classic };
        match (decode(&file, &as_coded()), transcode(&file, &to(coder))) {
            (Ok(before), Ok((new, _))) => {
                assert!(before.planes == decode(&new, &as_coded()).unwrap().planes);
            }
            (Ok(_), Err(error)) => assert!(matches!(error, Error::Unsupported(_)), "{error}"),
            (Err(error), outcome) => assert!(outcome.is_err(), "{error}"),
        }
    });
}

//! Files that are cut, corrupted or harmlessly wrong.

mod common;

use std::mem::discriminant;

use common::*;
use fastrand::Rng;
use wavelane::{DecodeOptions, Error, Image, Isa, Samples};
use wavelane_testkit::{self as kit, BlockCoder, BlockStyle, Encoded, Options, jp2};

/// A noisy image of four tiles, small enough to try every byte.
fn small_tiled(rng: &mut Rng) -> Options {
    let mut options = Options::new(14, 11, 1, 8);
    (options.tile_size, options.seed) = (Some([8, 8]), rng.u64(..));
    (options.coding.layers, options.coding.style.levels) = (2, 1);
    (options.coding.sop, options.coding.eph) = (rng.bool(), rng.bool());
    (options.tlm, options.plt, options.open_ended) = (rng.bool(), rng.bool(), rng.bool());
    options.coding.style.block_coder = *rng.choice(BlockCoder::TESTED).unwrap();
    options
}

#[test]
fn every_cut_is_an_error_or_with_partial_a_report() {
    let mut decoder = decoder(Isa::best(), 1);
    for_seeds(8, |seed, rng| {
        let options = small_tiled(rng);
        let _options = Context(&options);
        let mut bytes = kit::Picture::Noise.encode(&options).bytes;
        let (mut signature, mut data) = (4, find(&bytes, SOD) + 2);
        if seed % 2 == 1 {
            let boxed = jp2::wrap(&options, &bytes, &[jp2::enumerated_color(17)], &[]);
            (signature, data, bytes) = (12, data + boxed.len() - bytes.len(), boxed);
        }
        let layout = decode(&bytes, &as_coded()).unwrap().layout;
        // The last two bytes are EOC, whose loss is harmless.
        for cut in 0..bytes.len() - 2 {
            let _cut = Context(format!("{cut} of {} bytes", bytes.len()));
            match decode_with(&mut decoder, &bytes[..cut], &as_coded()) {
                Err(error @ Error::Truncated(_)) => {
                    assert!(error.to_string().contains("truncated"))
                }
                Err(Error::NotJpeg2000) if cut < signature => {}
                other => panic!("{:?}", other.map(|picture| picture.report)),
            }
            match decode_with(&mut decoder, &bytes[..cut], &partial(&as_coded())) {
                Ok(picture) => {
                    assert!(picture.layout == layout && !picture.report.missing.is_empty())
                }
                Err(error) => assert!(cut < data, "{error}"),
            }
        }
    });
}

#[test]
fn a_cut_never_passes_for_the_whole() {
    let mut decoders = all_decoders();
    for_random_files(100, |encoded, rng| {
        let whole = decode(&encoded.bytes, &as_coded()).unwrap();
        let bytes = &encoded.bytes[..rng.usize(4..encoded.bytes.len())];
        let _cut = Context(format!("{} of {} bytes", bytes.len(), encoded.bytes.len()));
        match decode(bytes, &as_coded()) {
            // The lost tile-parts can be empty.
            Ok(picture) => {
                assert!(picture.planes == whole.planes && !picture.report.warnings.is_empty())
            }
            Err(error) => assert!(matches!(error, Error::Truncated(_)), "{error}"),
        }
        assert_same_outcome(&mut decoders, bytes, &partial(&as_coded()));
    });
}

#[test]
fn a_cut_between_layers_keeps_the_layers_before_it() {
    for_seeds(20, |_, rng| {
        let mut options = Options::new(70, 50, 3, 8);
        (options.coding.layers, options.coding.sop, options.seed) = (4, true, rng.u64(..));
        options.coding.style.block_coder = *rng.choice(BlockCoder::TESTED).unwrap();
        options.multiple_sets = true;
        let encoded = kit::Picture::Mixed.encode(&options);
        let layers = rng.u16(1..4);
        // In LRCP a layer is a packet for each of three components and six resolutions.
        let sop = [0xFF, 0x91, 0, 4, 0, 18 * layers as u8];
        let cut = encoded
            .bytes
            .windows(6)
            .position(|bytes| bytes == sop)
            .unwrap();
        let picture = decode(&encoded.bytes[..cut], &partial(&as_coded())).unwrap();
        assert_expected(
            &picture,
            &encoded,
            &DecodeOptions {
                layers: Some(layers),
                ..as_coded()
            },
        );
    });
}

fn assert_same_outcome(
    decoders: &mut [(String, wavelane::Decoder)],
    bytes: &[u8],
    request: &DecodeOptions,
) {
    let _request = Context(request);
    let fresh = decode(bytes, request);
    for (name, decoder) in decoders {
        let _name = Context(name);
        match (&fresh, &decode_with(decoder, bytes, request)) {
            (Ok(a), Ok(b)) => assert_same(a, b),
            (Err(a), Err(b)) => assert!(discriminant(a) == discriminant(b), "{a}; {b}"),
            (Ok(_), Err(error)) | (Err(error), Ok(_)) => panic!("only one decoder says {error}"),
        }
    }
}

#[test]
fn changed_bytes_give_one_outcome_everywhere() {
    let mut decoders = all_decoders();
    for_random_files(100, |encoded, rng| {
        for _ in 0..4 {
            let mut bytes = encoded.bytes.clone();
            let data = find(&bytes, SOD);
            let range = if rng.u8(..3) == 0 {
                0..data
            } else {
                data..bytes.len()
            };
            let changes: Vec<_> = (0..rng.u8(1..=4))
                .map(|_| {
                    (
                        rng.usize(range.clone()),
                        [0, 0xFF, rng.u8(..), rng.u8(..)][rng.usize(..4)],
                    )
                })
                .collect();
            changes.iter().for_each(|&(at, byte)| bytes[at] = byte);
            let _changes = Context(&changes);
            let request = DecodeOptions {
                partial: rng.u8(..4) != 0,
                ..as_coded()
            };
            // A changed size can make an honest but long job.
            let layout = Image::from_bytes(&bytes).and_then(|image| image.layout(&request));
            if !layout.is_ok_and(|layout| layout.planes.iter().any(|plane| plane.bytes() > 1 << 18))
            {
                assert_same_outcome(&mut decoders, &bytes, &request);
            }
        }
    });
}

/// One packet of noise, in one block or in enough to fill the lanes, and where its body starts.
fn one_packet(side: u32, block_style: BlockStyle, rng: &mut Rng) -> (Encoded, usize) {
    let mut options = Options::new(side, side, 1, 8);
    (options.coding.eph, options.seed) = (true, rng.u64(..));
    let style = &mut options.coding.style;
    (style.levels, style.block_size, style.block_style) = (0, [4, 4], block_style);
    let encoded = kit::Picture::Noise.encode(&options);
    let body = find(&encoded.bytes, 0xFF92) + 2;
    (encoded, body)
}

fn assert_damage_is_found(bytes: &[u8]) {
    for isa in Isa::available() {
        let _isa = Context(isa.name());
        let mut decoder = decoder(isa, 1);
        let result = decode_with(&mut decoder, bytes, &as_coded()).map(|picture| picture.report);
        assert!(matches!(result, Err(Error::Damaged(_))), "{result:?}");
        let picture = decode_with(&mut decoder, bytes, &partial(&as_coded())).unwrap();
        assert!(!picture.report.missing.is_empty());
    }
}

#[test]
fn segmentation_symbols_and_predictable_termination_show_flipped_bits() {
    let none = BlockStyle::default();
    let styles = [
        BlockStyle {
            segmentation: true,
            ..none
        },
        BlockStyle {
            segmentation: true,
            causal: true,
            reset: true,
            ..none
        },
        BlockStyle {
            predictable: true,
            terminate_all: true,
            ..none
        },
        BlockStyle {
            predictable: true,
            terminate_all: true,
            bypass: true,
            ..none
        },
    ];
    for_seeds(16, |seed, rng| {
        let (mut encoded, body) = one_packet(
            [16, 160][seed as usize / 4 % 2],
            styles[seed as usize % 4],
            rng,
        );
        let _options = Context(&encoded.options);
        // One check can pass by chance, so several of the first block's early passes are hit.
        for byte in encoded.bytes[body..body + 96].iter_mut().step_by(8) {
            *byte ^= 0x10;
        }
        assert_damage_is_found(&encoded.bytes);
    });
}

/// The file is a 32 x 32 crop of the bundled picture, from `opj_compress -n 1 -b 8,8 -M 32 -r 3`.
/// The samples are `opj_decompress`'s.
#[test]
fn a_symbol_that_the_encoder_cut_short_is_not_damage() {
    let expected = [Samples::U8(include_bytes!("files/cut-short.raw").to_vec())];
    for (name, mut decoder) in all_decoders() {
        let bytes = include_bytes!("files/cut-short.j2k");
        let picture = decode_with(&mut decoder, bytes, &as_coded()).unwrap();
        assert!(picture.planes == expected, "{name}");
    }
}

#[test]
fn a_check_that_the_header_promises_and_the_blocks_lack_is_damage() {
    const PREDICTABLE: u8 = 0x10;
    const SEGMENTATION: u8 = 0x20;
    for_seeds(8, |seed, rng| {
        let promise = [PREDICTABLE, SEGMENTATION][seed as usize % 2];
        let (mut encoded, _) = one_packet(160, BlockStyle::from_bits(rng.u8(..16)), rng);
        let _options = Context((&encoded.options, promise));
        let style = find(&encoded.bytes, 0xFF52) + 12;
        encoded.bytes[style] |= promise;
        assert_damage_is_found(&encoded.bytes);
    });
}

/// The breach costs no pixel and gets one warning.
fn assert_harmless(breach: impl Fn(&mut Vec<u8>)) {
    for_seeds(6, |_, rng| {
        let options = Options {
            tile_parts: 3,
            tlm: false,
            open_ended: false,
            ..small_tiled(rng)
        };
        let _options = Context(&options);
        let mut encoded = kit::Picture::Noise.encode(&options);
        breach(&mut encoded.bytes);
        let picture = decode(&encoded.bytes, &as_coded()).unwrap();
        assert_expected(&picture, &encoded, &as_coded());
        let report = picture.report;
        assert!(
            report.warnings.len() == 1 && report.missing.is_empty(),
            "{report:?}"
        );
    });
}

/// Where each tile-part starts, and its length.
fn tile_parts(bytes: &[u8]) -> Vec<(usize, usize)> {
    let (mut parts, mut start) = (Vec::new(), find(bytes, SOT));
    while bytes[start..start + 2] == SOT.to_be_bytes() {
        let length = u32::from_be_bytes(bytes[start + 6..start + 10].try_into().unwrap()) as usize;
        parts.push((start, length));
        start += length;
    }
    parts
}

#[test]
fn a_missing_end_marker_is_harmless() {
    assert_harmless(|bytes| bytes.truncate(bytes.len() - 2));
}

#[test]
fn too_small_a_tile_part_count_is_harmless() {
    assert_harmless(|bytes| {
        tile_parts(bytes)
            .into_iter()
            .for_each(|(start, _)| bytes[start + 11] = 2)
    });
}

/// Puts bytes after the first tile's last packet.
fn lengthen_first_tile(bytes: &mut Vec<u8>, extra: [u8; 3]) {
    let (start, length) = tile_parts(bytes)[2];
    bytes[start + 6..start + 10].copy_from_slice(&(length as u32 + 3).to_be_bytes());
    bytes.splice(start + length..start + length, extra);
}

#[test]
fn padding_is_harmless() {
    assert_harmless(|bytes| lengthen_first_tile(bytes, [0; 3]));
    assert_harmless(|bytes| bytes.extend([0; 7]));
}

#[test]
fn stray_bytes_are_harmless() {
    assert_harmless(|bytes| lengthen_first_tile(bytes, [1, 2, 3]));
    assert_harmless(|bytes| {
        let (start, _) = tile_parts(bytes)[1];
        bytes.splice(start..start, [1, 2, 3]);
    });
}

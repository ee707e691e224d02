//! What the fuzz targets share.

use std::{cell::RefCell, mem::discriminant, num::NonZeroUsize};

use fastrand::Rng;
use wavelane::{
    DecodeOptions, Decoder, DecoderOptions, Device, Image, Isa, Picture, Region, Result, Threads,
};

pub const ONE_THREAD: Threads = Threads::Count(NonZeroUsize::MIN);

/// Below libFuzzer's own limit, so that a request that is too large must be an error.
const MEMORY_LIMIT: u64 = 256 << 20;

/// Time may follow the samples asked for, so few are.
const MOST_SAMPLES: u64 = 1 << 16;

thread_local! {
    /// The plain decoder and the fastest. They are kept, so that stale memory shows too.
    static DECODERS: RefCell<[Decoder; 2]> = RefCell::new([Isa::available()[0], Isa::best()].map(|isa| {
        let options = DecoderOptions { threads: ONE_THREAD, isa: Some(isa), device: Device::Cpu };
        Decoder::new(options).expect("one thread needs no pool")
    }));
}

/// Choices that follow from an input's last bytes, so that any file is an input as it stands.
pub fn choices(data: &[u8]) -> Rng {
    let last = data.iter().rev().take(4);
    Rng::with_seed(last.fold(0, |seed, &byte| seed << 8 | u64::from(byte)))
}

/// Some request for no more than [`MOST_SAMPLES`].
pub fn request(image: &Image, rng: &mut Rng) -> DecodeOptions {
    let info = image.info();
    let reduce = if rng.bool() {
        0
    } else {
        rng.u8(..=info.coding.levels)
    };
    let side = (MOST_SAMPLES / info.components.len() as u64).isqrt().max(1) << reduce;
    let mut span = |size: u32| {
        let start = if rng.bool() { 0 } else { rng.u32(..size) };
        (start, u64::from(size - start).min(side) as u32)
    };
    let ((x, width), (y, height)) = (span(info.width), span(info.height));
    DecodeOptions {
        region: Some(Region {
            x,
            y,
            width,
            height,
        }),
        reduce,
        layers: rng.bool().then(|| rng.u16(1..4)),
        components_as_coded: rng.bool(),
        partial: rng.u8(..4) > 0,
        memory_limit: MEMORY_LIMIT,
        ..DecodeOptions::default()
    }
}

pub fn decode(image: &Image, request: &DecodeOptions) -> Result<Picture> {
    DECODERS.with_borrow_mut(|[_, fastest]| fastest.decode(image, request))
}

/// Checks that the plain decoder and the fastest give the same picture and report, or like errors.
pub fn compare(image: &Image, request: &DecodeOptions) {
    match DECODERS.with_borrow_mut(|both| both.each_mut().map(|it| it.decode(image, request))) {
        [Ok(plain), Ok(fast)] => {
            assert_eq!(plain.report, fast.report);
            assert_same_samples(&plain, &fast);
        }
        [Err(plain), Err(fast)] => assert!(
            discriminant(&plain) == discriminant(&fast),
            "{plain}; {fast}"
        ),
        [Ok(_), Err(error)] | [Err(error), Ok(_)] => panic!("only one decoder says {error}"),
    }
}

pub fn assert_same_samples(a: &Picture, b: &Picture) {
    let same = a
        .planes
        .iter()
        .map(|it| it.as_bytes())
        .eq(b.planes.iter().map(|it| it.as_bytes()));
    assert!(same, "the samples differ");
}

/// Decodes enough blocks to fill lanes, each a tile with one packet that `data` gives.
///
/// The first four bytes choose their size, style and wavelet. `styles` are the bits of the
/// code-block style that may be set, and `always` those that are.
pub fn compare_blocks(data: &[u8], styles: u8, always: u8) {
    const TILES: u16 = 12;
    let Some((&[width, height, style, wavelet], packets @ [_, ..])) = data.split_first_chunk()
    else {
        return;
    };
    let (width, height) = (u32::from(width) % 64 + 1, u32::from(height) % 64 + 1);
    let segment = |marker: u8, body: &[u8]| {
        [
            &[0xFF, marker],
            &(body.len() as u16 + 2).to_be_bytes(),
            body,
        ]
        .concat()
    };
    // Tiles lie 64 apart, so that each is one block, and the last is narrower.
    let grid = [
        64 * u32::from(TILES - 1) + width,
        height,
        0,
        0,
        64,
        64,
        0,
        0,
    ]
    .map(u32::to_be_bytes);
    let (is_reversible, exponent) = (wavelet & 1, wavelet & 0xF8);
    let qcd: &[u8] = if is_reversible == 1 {
        &[0x20, exponent]
    } else {
        &[0x22, exponent, 0]
    };
    let mut file = [
        &[0xFF, 0x4F][..],
        &segment(
            0x51,
            &[
                &[always & 0x40, 0],
                grid.as_flattened(),
                &[0, 1, 0x9F, 1, 1],
            ]
            .concat(),
        ),
        &segment(
            0x52,
            &[
                0,
                0,
                0,
                1,
                0,
                0,
                4,
                4,
                style & styles | always,
                is_reversible,
            ],
        ),
        &segment(0x5C, qcd),
    ]
    .concat();
    for tile in 0..TILES {
        // Three different packets, each padded so that its lengths are likely to fit.
        let start = usize::from(tile % 3) * packets.len() / 3;
        let packet = packets
            .iter()
            .cycle()
            .skip(start)
            .take(2 * packets.len() + 64);
        let length = 14 + packet.clone().count() as u32;
        file.extend(segment(
            0x90,
            &[&tile.to_be_bytes()[..], &length.to_be_bytes(), &[0, 1]].concat(),
        ));
        file.extend([0xFF, 0x93].iter().chain(packet));
    }
    file.extend([0xFF, 0xD9]);
    let image = Image::from_bytes(&file).expect("the main header is sound");
    compare(
        &image,
        &DecodeOptions {
            partial: true,
            ..DecodeOptions::default()
        },
    );
}

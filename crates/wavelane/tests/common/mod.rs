//! What the property and fault tests share.
//!
//! `WAVELANE_SEEDS=N` runs N times as many seeds, and `WAVELANE_SEED=N` runs only that one.
#![allow(dead_code, reason = "each test program uses a part")]

use std::{env, fmt::Debug, num::NonZeroUsize, thread};

use fastrand::Rng;
use wavelane::{
    DecodeOptions, Decoder, DecoderOptions, Image, Isa, Picture, Region, Result, Samples, Threads,
};
use wavelane_testkit::{self as kit, Encoded, Options, Rect};

/// Prints what a test was doing if it panics while this lives.
pub struct Context<T: Debug>(pub T);

impl<T: Debug> Drop for Context<T> {
    fn drop(&mut self) {
        if thread::panicking() {
            eprintln!("with {:?}", self.0);
        }
    }
}

pub fn for_seeds(count: u64, mut test: impl FnMut(u64, &mut Rng)) {
    let number = |name| Some(env::var(name).ok()?.parse::<u64>().expect("a number"));
    let all = 0..count * number("WAVELANE_SEEDS").unwrap_or(1);
    for seed in number("WAVELANE_SEED").map_or(all, |seed| seed..seed + 1) {
        let _seed = Context(format!("WAVELANE_SEED={seed}"));
        test(seed, &mut Rng::with_seed(seed));
    }
}

/// Runs `test` on small images with every mix of features.
pub fn for_random_files(count: u64, mut test: impl FnMut(&Encoded, &mut Rng)) {
    for_seeds(count, |_, rng| {
        let encoded = random_file(rng);
        let _options = Context(&encoded.options);
        test(&encoded, rng);
    });
}

pub fn random_file(rng: &mut Rng) -> Encoded {
    let options = Options::random(rng);
    kit::Picture::random(rng).encode(&options)
}

pub fn decoder(isa: Isa, threads: usize) -> Decoder {
    let threads = Threads::Count(NonZeroUsize::new(threads).unwrap());
    Decoder::new(DecoderOptions {
        threads,
        isa: Some(isa),
        device: wavelane::Device::Cpu,
    })
    .unwrap()
}

/// A decoder for each instruction set and for 2, 3 and 8 threads, with its name.
pub fn all_decoders() -> Vec<(String, Decoder)> {
    let single = Isa::available().into_iter().rev().map(|isa| (isa, 1));
    let all = single.chain([2, 3, 8].map(|threads| (Isa::best(), threads)));
    all.map(|(isa, n)| (format!("{} on {n} threads", isa.name()), decoder(isa, n)))
        .collect()
}

pub fn decode_with(
    decoder: &mut Decoder,
    bytes: &[u8],
    request: &DecodeOptions,
) -> Result<Picture> {
    decoder.decode(&Image::from_bytes(bytes)?, request)
}

/// Decodes with a fresh decoder on the calling thread.
pub fn decode(bytes: &[u8], request: &DecodeOptions) -> Result<Picture> {
    decode_with(&mut decoder(Isa::best(), 1), bytes, request)
}

pub fn as_coded() -> DecodeOptions {
    DecodeOptions {
        components_as_coded: true,
        ..DecodeOptions::default()
    }
}

pub fn partial(request: &DecodeOptions) -> DecodeOptions {
    DecodeOptions {
        partial: true,
        ..request.clone()
    }
}

/// The part of the reference grid that a request covers.
fn area(options: &Options, request: &DecodeOptions) -> Rect {
    let image = options.area();
    request.region.map_or(image, |region| {
        let (x0, y0) = (
            image.x0 + u64::from(region.x),
            image.y0 + u64::from(region.y),
        );
        Rect {
            x0,
            y0,
            x1: x0 + u64::from(region.width),
            y1: y0 + u64::from(region.height),
        }
    })
}

/// Any region, reduction, layer count and form that leaves something to decode.
pub fn random_request(encoded: &Encoded, rng: &mut Rng) -> DecodeOptions {
    let options = &encoded.options;
    let stated = Image::from_bytes(&encoded.bytes)
        .unwrap()
        .info()
        .coding
        .levels;
    loop {
        let [(x, width), (y, height)] = options.size.map(|side| {
            let start = rng.u32(..side);
            let most = if rng.bool() {
                side - start
            } else {
                3.min(side - start)
            };
            (start, rng.u32(1..=most))
        });
        let request = DecodeOptions {
            region: rng.bool().then_some(Region {
                x,
                y,
                width,
                height,
            }),
            reduce: if rng.bool() {
                0
            } else {
                rng.u8(..=stated.min(options.max_reduce()))
            },
            layers: rng.bool().then(|| rng.u16(1..=options.coding.layers)),
            components_as_coded: rng.bool(),
            ..DecodeOptions::default()
        };
        let area = area(options, &request);
        let filled = |c| !area.sampled(c).reduced(request.reduce).is_empty();
        let mut components = options.components.iter();
        let some = if request.components_as_coded {
            components.any(filled)
        } else {
            components.all(filled)
        };
        if some && !area.reduced(request.reduce).is_empty() {
            return request;
        }
    }
}

pub fn values(samples: &Samples) -> Vec<i64> {
    fn widen<T: Copy + Into<i64>>(samples: &[T]) -> Vec<i64> {
        samples.iter().map(|&sample| sample.into()).collect()
    }
    match samples {
        Samples::U8(samples) => widen(samples),
        Samples::I8(samples) => widen(samples),
        Samples::U16(samples) => widen(samples),
        Samples::I16(samples) => widen(samples),
        Samples::U32(samples) => widen(samples),
        Samples::I32(samples) => widen(samples),
        Samples::F16(_) | Samples::F32(_) => panic!("stored values are integers"),
    }
}

/// Compares pictures, and names only the first sample that differs.
#[track_caller]
pub fn assert_same(a: &Picture, b: &Picture) {
    assert_eq!(a.layout, b.layout);
    assert_eq!(a.report, b.report);
    for (index, (a, b)) in a
        .planes
        .iter()
        .zip(&b.planes)
        .enumerate()
        .filter(|(_, (a, b))| a != b)
    {
        let difference = values(a)
            .into_iter()
            .zip(values(b))
            .enumerate()
            .find(|(_, (a, b))| a != b);
        assert_eq!(difference, None, "plane {index}");
    }
    assert!(a == b);
}

/// Checks components as coded against the test writer's own reconstruction.
///
/// 5/3 is exact. 9/7 is within half a code for rounding, plus 2^-20 of the range for `f32`.
#[track_caller]
pub fn assert_expected(picture: &Picture, encoded: &Encoded, request: &DecodeOptions) {
    let options = &encoded.options;
    let expected = encoded.expected(request.reduce, request.layers);
    let all = || (0..expected.len() as u16).collect();
    let chosen: Vec<u16> = request.components.clone().unwrap_or_else(all);
    assert_eq!(picture.planes.len(), chosen.len());
    for (index, c) in chosen.into_iter().map(usize::from).enumerate() {
        let (component, plane) = (&options.components[c], &picture.layout.planes[index]);
        let rect = area(options, request)
            .sampled(component)
            .reduced(request.reduce);
        let size = (plane.width as usize, plane.height as usize);
        assert_eq!(size, (rect.width(), rect.height()), "component {c}");
        assert_eq!(
            (plane.depths[0].bits, plane.depths[0].signed),
            (component.depth, component.signed)
        );

        let lossy_bound = 0.5 + 2f64.powi(i32::from(component.depth) - 20);
        let bound = if options.is_reversible(c) {
            0.0
        } else {
            lossy_bound
        };
        let samples = values(&picture.planes[index]);
        assert_eq!(samples.len(), size.0 * size.1);
        for ((x, y), sample) in rect.points().zip(samples) {
            let expected = expected[c].at(x, y);
            let error = (sample as f64 - expected).abs();
            assert!(
                error <= bound,
                "component {c} at ({x}, {y}) is {sample}, not {expected}"
            );
        }
    }
}

/// Where a marker first occurs.
pub fn find(bytes: &[u8], marker: u16) -> usize {
    bytes
        .windows(2)
        .position(|pair| pair == marker.to_be_bytes())
        .unwrap()
}

pub const SOT: u16 = 0xFF90;
pub const SOD: u16 = 0xFF93;

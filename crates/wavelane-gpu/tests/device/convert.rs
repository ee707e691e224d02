//! Pixel conversion. `WAVELANE_SEEDS=N` tries N times as many random pairs of formats.

use std::env;

use fastrand::Rng;
use moxcms::{
    ColorProfile, DataColorSpace, LutDataType, LutStore, LutType, LutWarehouse, Matrix3d,
};
use rayon::prelude::*;
use wavelane_gpu::{DeviceBuffer, DeviceBytes, DeviceConverter, Gpu};
use wavelane_pixel::{
    Converter, Format, Matrix, Normalize, Options, Plane, PlaneShape, Profile, Range, Siting, Video,
};

fn named(name: &str) -> Format {
    name.parse().unwrap()
}

fn random_options(to: Format, rng: &mut Rng) -> Options {
    let can_scale = to.sample.held_as().is_float() && to.colors() < 4;
    Options {
        video: Some(Video {
            matrix: rng.choice(Matrix::NAMES).unwrap().1,
            range: rng.choice(Range::NAMES).unwrap().1,
            siting: rng.choice(Siting::NAMES).unwrap().1,
        }),
        alpha_floor: rng.bool(),
        normalize: (can_scale && rng.bool()).then_some(Normalize {
            scale: [4.4, 4.5, 4.6],
            offset: [-2.1, -2.0, -1.8],
        }),
        ..Options::default()
    }
}

/// Planes in one piece of memory, each with its offset in place of its bytes.
struct Picture {
    bytes: Vec<u8>,
    planes: Vec<Plane<usize>>,
}

impl Picture {
    /// Each row starts at a multiple of `alignment`, if there is one, and else where the last ends.
    fn new(shapes: &[PlaneShape], (width, height): (u32, u32), alignment: Option<usize>) -> Self {
        let mut end = 0usize;
        let align = |size: usize| alignment.map_or(size, |it| (size + 1).next_multiple_of(it));
        let planes = Vec::from_iter(shapes.iter().map(|shape| {
            let (bytes, stride) = (align(end), align(shape.row_bytes(width) as usize));
            let (width, height) = shape.size(width, height);
            end = bytes + stride * height as usize;
            Plane {
                bytes,
                width,
                height,
                stride,
            }
        }));
        Self {
            bytes: vec![0xA5; end],
            planes,
        }
    }

    fn rows(&mut self) -> impl Iterator<Item = &mut [u8]> {
        self.planes_mut()
            .into_iter()
            .flat_map(|plane| plane.bytes.chunks_mut(plane.stride))
    }

    fn planes_mut(&mut self) -> Vec<Plane<&mut [u8]>> {
        let mut rest = &mut self.bytes[..];
        let planes = self.planes.iter().rev();
        let mut planes =
            Vec::from_iter(planes.map(|it| with(it, rest.split_off_mut(it.bytes..).unwrap())));
        planes.reverse();
        planes
    }

    fn on_device<'a>(&self, buffer: &'a DeviceBuffer) -> Vec<Plane<DeviceBytes<'a>>> {
        let bytes = |offset| DeviceBytes { buffer, offset };
        Vec::from_iter(
            self.planes
                .iter()
                .map(|it| with(it, bytes(it.bytes as u64))),
        )
    }
}

fn with<B>(plane: &Plane<usize>, bytes: B) -> Plane<B> {
    Plane {
        bytes,
        width: plane.width,
        height: plane.height,
        stride: plane.stride,
    }
}

/// Only CUDA keeps subnormals.
fn random_float(rng: &mut Rng, is_cuda: bool) -> f32 {
    match rng.u8(..32) {
        0 if is_cuda => f32::from_bits(rng.u32(..) >> rng.u8(..16)),
        1 => rng
            .choice([f32::NAN, f32::INFINITY, -f32::INFINITY, -0.0, 1e6])
            .unwrap(),
        2..6 => f32::from(rng.bool()),
        _ => 1.5 * rng.f32() - 0.25,
    }
}

/// The shapes reach each form of kernel: one long row, vectors, the rest of a row, and odd places.
const SHAPES: [((u32, u32), Option<usize>); 4] = [
    ((1077, 5), Some(16)),
    ((48, 14), None),
    ((37, 3), Some(1)),
    ((1, 1), None),
];

/// `what` describes the conversion.
fn check(
    gpu: &Gpu,
    converter: Converter,
    shapes: &[((u32, u32), Option<usize>)],
    what: &str,
    rng: &mut Rng,
) {
    let on_device = DeviceConverter::new(gpu, converter.clone()).unwrap();
    let has_floats = converter.shapes().map(|shapes| shapes[0].sample_bytes == 4);
    for &(size, alignment) in shapes {
        let [mut from, mut expected, mut actual] =
            [0, 1, 1].map(|side| Picture::new(converter.shapes()[side], size, alignment));
        rng.fill(&mut from.bytes);
        for sample in from
            .rows()
            .filter(|_| has_floats[0])
            .flat_map(|row| row.as_chunks_mut().0)
        {
            *sample = random_float(rng, gpu.cuda_index().is_some()).to_ne_bytes();
        }
        let [before, after] = [&from, &actual].map(|it| gpu.upload(&it.bytes).unwrap());
        on_device
            .run(&from.on_device(&before), &actual.on_device(&after), None)
            .unwrap();
        after.read(0, &mut actual.bytes).unwrap();
        let planes = Vec::from_iter(
            from.planes
                .iter()
                .map(|it| with(it, &from.bytes[it.bytes..])),
        );
        converter.run(&planes, &mut expected.planes_mut()).unwrap();
        // Any NaN counts as any other.
        for row in expected
            .rows()
            .chain(actual.rows())
            .filter(|_| has_floats[1])
        {
            let samples = row.as_chunks_mut().0.iter_mut();
            samples
                .filter(|it| f32::from_ne_bytes(**it).is_nan())
                .for_each(|it| *it = [0xFF; 4]);
        }
        let wrong = expected
            .bytes
            .iter()
            .zip(&actual.bytes)
            .position(|(a, b)| a != b);
        assert_eq!(wrong, None, "{what} at {size:?}, aligned to {alignment:?}");
    }
}

fn check_pairs(pairs: Vec<(Format, Format)>, shapes: &[((u32, u32), Option<usize>)]) {
    let gpu = Gpu::first().unwrap();
    pairs
        .into_par_iter()
        .enumerate()
        .for_each(|(seed, (from, to))| {
            let rng = &mut Rng::with_seed(seed as u64);
            let options = random_options(to, rng);
            let converter = Converter::new(from, to, &options).unwrap();
            check(
                &gpu,
                converter,
                shapes,
                &format!("{from} to {to} with {options:?}"),
                rng,
            );
        });
}

fn pairs(names: &str) -> Vec<(Format, Format)> {
    let pairs = names
        .split_whitespace()
        .flat_map(|pair| pair.split_once('>'));
    pairs.map(|(from, to)| (named(from), named(to))).collect()
}

#[test]
fn every_layout() {
    let names = "srgb8>nv12 sbgra8>yv12 nv21>sargb8 i420>srgb8 yuyv>p010 i420p10>uyvy yuyv>yuyv \
        p210>i444 i444>nv16 srgb8>planar-srgb32f planar-srgba32f>sabgr16f";
    check_pairs(pairs(names), &SHAPES);
}

#[test]
fn every_color_step() {
    let names = "premul-rgba32f>srgba8 sgraya16s>premul-rgba32f hsv32f>cmyk10 cmyk8>hsva16 \
        lab16f>xyz12 xyz12>lab32f ycbcra32f>linear-graya32f sgray8>ycbcr32f";
    check_pairs(pairs(names), &SHAPES[2..3]);
}

#[test]
fn random_pairs() {
    let count = env::var("WAVELANE_SEEDS").map_or(1, |it| it.parse().unwrap());
    let (formats, rng) = (Vec::from_iter(Format::named()), &mut Rng::with_seed(1));
    // The video formats come first, and are few.
    let mut any = || {
        let among = if rng.bool() { 40 } else { formats.len() };
        formats[rng.usize(..among)].1
    };
    check_pairs(
        Vec::from_iter((0..2 * count).map(|_| (any(), any()))),
        &SHAPES,
    );
}

#[test]
fn profiles() {
    let (gpu, rng) = (Gpu::first().unwrap(), &mut Rng::with_seed(1));
    let ramps = |count| LutStore::Store16([0, 65535].repeat(count));
    let mut inks = ColorProfile::default();
    (inks.color_space, inks.pcs) = (DataColorSpace::Cmyk, DataColorSpace::Xyz);
    inks.lut_a_to_b_perceptual = Some(LutWarehouse::Lut(LutDataType {
        lut_type: LutType::Lut16,
        matrix: Matrix3d::IDENTITY,
        num_input_channels: 4,
        num_input_table_entries: 2,
        input_table: ramps(4),
        num_clut_grid_points: 3,
        clut_table: LutStore::Store16((0..81 * 3).map(|_| rng.u16(..30000)).collect()),
        num_output_channels: 3,
        num_output_table_entries: 2,
        output_table: ramps(3),
    }));
    for (from, profile) in [("srgb16", ColorProfile::new_adobe_rgb()), ("cmyk32f", inks)] {
        let profile = Profile::new(profile.encode().unwrap().into());
        let converter = Converter::with_profile(
            named(from),
            Some(&profile),
            named("linear-rgb32f"),
            &Options::default(),
        )
        .unwrap();
        assert_eq!(converter.warning(), None);
        check(&gpu, converter, &SHAPES[1..2], from, rng);
    }
}

#[test]
fn combining_and_extracting() {
    let (gpu, rng) = (Gpu::first().unwrap(), &mut Rng::with_seed(1));
    for name in ["sbgra8", "uyvy", "p010"] {
        let format = named(name);
        for converter in [
            Converter::combine(format),
            Converter::split(format),
            Converter::extract(format, 2),
        ] {
            check(&gpu, converter.unwrap(), &SHAPES[..1], name, rng);
        }
    }
}

#[test]
fn a_short_buffer_is_refused() {
    let (gpu, format) = (Gpu::first().unwrap(), named("nv12"));
    let converter = DeviceConverter::new(&gpu, Converter::split(format).unwrap()).unwrap();
    let [whole, short] = [24, 23].map(|length| gpu.upload(&vec![length as u8; length]).unwrap());
    let planes = |buffer, format| DeviceBytes::from(buffer).planes(format, 4, 4);
    let error = converter.run(
        &planes(&whole, format),
        &planes(&short, format.planar()),
        None,
    );
    assert!(
        error
            .unwrap_err()
            .to_string()
            .contains("expected at least 4, got 3")
    );
    let mut bytes = [0; 23];
    short.read(0, &mut bytes).unwrap();
    assert_eq!(bytes, [23; 23]);
}

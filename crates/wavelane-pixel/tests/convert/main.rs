//! The converter against plain formulas, at odd sizes and every instruction set.

mod exact;
mod kernels;
mod memory;
mod reference;

use fastrand::Rng;
use rayon::prelude::*;
use wavelane_math::Isa;
use wavelane_pixel::{
    AlphaMode, Converter, Format, Matrix, Model, Options, Range, Sample, Siting, Video,
};

use crate::reference::{Pixel, from_rgb, place, to_rgb};

const HD: Video = Video {
    matrix: Matrix::Bt709,
    range: Range::Limited,
    siting: Siting::Left,
};

fn named(name: &str) -> Format {
    name.parse().unwrap()
}

fn options(video: Video) -> Options {
    Options {
        video: Some(video),
        ..Options::default()
    }
}

/// Converts an unpadded picture, and checks that every instruction set gives the same bytes.
fn convert(
    from: Format,
    to: Format,
    options: &Options,
    input: &[u8],
    width: usize,
    height: usize,
) -> Vec<u8> {
    let (width, height) = (width as u32, height as u32);
    let converter = Converter::new(from, to, options).unwrap();
    let mut outputs = Vec::from_iter(Isa::available().into_iter().map(|isa| {
        let mut output = vec![0xa5; to.bytes(width, height) as usize];
        let mut planes = to.planes_mut(&mut output, width, height).unwrap();
        converter
            .clone()
            .with_isa(isa)
            .run(&from.planes(input, width, height).unwrap(), &mut planes)
            .unwrap();
        output
    }));
    if to.sample == Sample::F32 {
        let samples = outputs
            .iter_mut()
            .flat_map(|output| output.as_chunks_mut().0);
        samples
            .filter(|bytes| f32::from_ne_bytes(**bytes).is_nan())
            .for_each(|bytes| *bytes = f32::NAN.to_ne_bytes());
    }
    assert!(
        outputs.iter().all(|output| *output == outputs[0]),
        "{from} to {to} at width {width} differs between instruction sets"
    );
    outputs.swap_remove(0)
}

/// Any integers, or floats in and a little beyond the nominal range, with many at the ends.
fn random(rng: &mut Rng, format: Format, width: usize, height: usize) -> Vec<u8> {
    let mut bytes = Vec::new();
    let scale = if format.model == Model::Lab {
        100.0
    } else {
        1.0
    };
    for _ in 0..format.bytes(width as u32, height as u32) as usize / format.sample.bytes() {
        let any = [
            0,
            u16::MAX,
            rng.u16(..),
            rng.u16(..),
            rng.u16(..),
            rng.u16(..),
        ][rng.usize(..6)];
        let stretch = [(1.0, 0.0), (1.0, 0.0), (1.0, 0.0), (1.5, -0.25)][rng.usize(..4)];
        let float = (f32::from(any) / 65535.0 * stretch.0 + stretch.1) * scale;
        match format.sample {
            Sample::U8 => bytes.push(any as u8),
            Sample::U16(bits) => bytes.extend((any >> (16 - bits)).to_ne_bytes()),
            Sample::U16High(bits) => bytes.extend((any << (16 - bits)).to_ne_bytes()),
            Sample::I16 => bytes.extend((any ^ 0x8000).to_ne_bytes()),
            Sample::F16 => {
                let magnitude = (float.abs().to_bits() >> 13).saturating_sub(112 << 10) as u16;
                bytes.extend((magnitude | u16::from(float < 0.0) << 15).to_ne_bytes());
            }
            Sample::F32 => bytes.extend(float.to_ne_bytes()),
        }
    }
    bytes
}

/// Holds a random picture against the reference.
fn check(rng: &mut Rng, from: Format, to: Format, width: usize) {
    let video = Video {
        matrix: Matrix::NAMES[rng.usize(..3)].1,
        range: Range::NAMES[rng.usize(..2)].1,
        siting: Siting::NAMES[rng.usize(..2)].1,
    };
    let (before, after) = (from.subsampling.step(), to.subsampling.step());
    let height = if before.1.max(after.1) == 2 {
        rng.usize(2..=3)
    } else {
        1
    };
    let input = random(rng, from, width, height);
    let output = convert(from, to, &options(video), &input, width, height);

    // Chroma that keeps its width is not filtered.
    let siting = if (before.0, after.0) == (2, 2) {
        Siting::Center
    } else {
        video.siting
    };
    let pixels = reference::pixels(from, video, siting, &input, width, height);
    let space = |it: Format| (it.model, it.transfer, it.alpha == AlphaMode::Premultiplied);
    let wanted = Vec::from_iter(pixels.iter().map(|&pixel| match space(from) == space(to) {
        true => pixel,
        false => from_rgb(to, video, to_rgb(from, video, pixel), pixel[4]),
    }));
    let (depth, is_float) = (to.sample.depth(), to.sample.held_as().is_float());
    for channel in 0..to.channels() {
        let ((zero, span), lane) = (
            reference::code(to, channel, video),
            if channel == to.colors() { 4 } else { channel },
        );
        let (across, down) = reference::size(to, channel, width, height);
        for (x, y) in (0..down).flat_map(|y| (0..across).map(move |x| (x, y))) {
            let (columns, rows) = match (channel, after, siting) {
                (0, ..) | (_, (1, _), _) => ([x; 4], [y; 2]),
                (_, (_, step), siting) => {
                    let first = if siting == Siting::Left {
                        (2 * x).max(1) - 1
                    } else {
                        2 * x + 1
                    };
                    (
                        [first, 2 * x, 2 * x, 2 * x + 1],
                        if step == 2 {
                            [2 * y, 2 * y + 1]
                        } else {
                            [y; 2]
                        },
                    )
                }
            };
            let taps = rows.map(|y| columns.map(|x| y.min(height - 1) * width + x.min(width - 1)));
            let mean = |value: &dyn Fn(usize) -> f64| {
                taps.as_flattened().iter().map(|&at| value(at)).sum::<f64>() / 8.0
            };
            let got = reference::sample(
                to.sample,
                &output,
                place(to, (width, height), channel, x, y),
            );
            let fits = |low: f64, high: f64| {
                let size = low.abs().max(high.abs());
                let rounding = match to.sample {
                    Sample::F32 => 0.0,
                    Sample::F16 => size / 2048.0,
                    Sample::U8 if before.1.max(after.1) == 2 => 0.6,
                    _ => 0.5,
                };
                let slack = rounding
                    + 1e-6 * span * size.max(if to.model == Model::Lab { 100.0 } else { 1.0 });
                let [low, high] = [low * span + zero - slack, high * span + zero + slack];
                match to.sample {
                    Sample::F16 if got.is_infinite() => size > 65504.0,
                    _ if is_float => low <= got && got <= high,
                    _ => low.min(depth.max() as f64) <= got && got <= high.max(depth.min() as f64),
                }
            };
            let exact = mean(&|at| wanted[at][lane]);
            let end = |pick: fn(f64, f64) -> f64| {
                mean(&|at| {
                    nearby(from, to, video, pixels[at])
                        .map(|it| it[lane])
                        .fold(wanted[at][lane], pick)
                })
            };
            let fits_nearby = || match (end(f64::min), end(f64::max)) {
                // Hues on both sides of red have the ends of the range between them.
                (low, high) if (to.model, channel) == (Model::Hsv, 0) && high - low > 0.5 => {
                    fits(0.0, 1.0)
                }
                (low, high) => fits(low, high),
            };
            assert!(
                fits(exact, exact) || fits_nearby(),
                "{from} to {to}, {video:?}, {width} x {height}: channel {channel} at {x}, {y} is {got}, not {}, from {:?}",
                exact * span + zero,
                pixels[taps[0][1]],
            );
        }
    }
}

/// The results for colours within `f32`'s error of a pixel's. Hue near grey, ink near black and the
/// like magnify that error without bound.
fn nearby(from: Format, to: Format, video: Video, pixel: Pixel) -> impl Iterator<Item = Pixel> {
    let (rgb, is_linear) = to_rgb(from, video, pixel);
    let error = 2e-6 * rgb.iter().fold(1.0, |most, v| v.abs().max(most));
    (0..8).map(move |corner| {
        let moved = [0, 1, 2].map(|c| rgb[c] + if corner >> c & 1 == 1 { error } else { -error });
        from_rgb(to, video, (moved, is_linear), pixel[4])
    })
}

/// Checks every pair of named formats at the widths that its number selects.
fn check_every_pair<W: IntoIterator<Item = usize>>(widths: impl Fn(usize) -> W + Sync) {
    let formats = Vec::from_iter(Format::named().map(|entry| entry.1));
    formats.par_iter().enumerate().for_each(|(row, &from)| {
        let mut rng = Rng::with_seed(row as u64);
        for (column, &to) in formats.iter().enumerate() {
            for width in widths(row + column) {
                check(&mut rng, from, to, width);
            }
        }
    });
}

/// The widths take turns, so each format meets each of them many times, as input and as output.
#[test]
fn every_pair_follows_the_formulas() {
    check_every_pair(|number| [1 + number % 67]);
}

#[test]
#[ignore = "takes minutes, even with --release"]
fn every_pair_follows_the_formulas_at_every_width() {
    check_every_pair(|_| 1..=67);
}

#[test]
fn every_layout_works_at_every_width() {
    let names = "srgb8 sbgr8 srgba8 sabgr8 sgray8 sgraya8 planar-srgb8 planar-srgba8 srgb16 sbgra16 \
        planar-srgb16 sgraya16f linear-rgb32f premul-rgba32f linear-graya32f planar-linear-rgba32f \
        yuyv uyvy nv12 nv21 nv16 i420 yv12 i422 i444 p010 i420p10 i422p12";
    let formats = Vec::from_iter(names.split_whitespace().map(named));
    formats.par_iter().for_each(|&from| {
        let mut rng = Rng::with_seed(5);
        for &to in &formats {
            (1..=67)
                .chain([96, 512, 513, 514, 1027])
                .for_each(|width| check(&mut rng, from, to, width));
        }
    });
}

#[test]
fn names_parse_to_their_formats() {
    for (name, format) in Format::named() {
        assert_eq!((named(&name), format.to_string()), (format, name));
    }
    let error = "rgb8".parse::<Format>().unwrap_err().to_string();
    assert!(
        error.contains("nv12") && error.contains("linear-rgba"),
        "{error}"
    );
}

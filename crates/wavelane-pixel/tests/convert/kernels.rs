//! The fused kernels give the very bytes that their plans or formulas define.

use fastrand::Rng;
use wavelane_pixel::{
    Converter, Format, Matrix, Range, Sample, Siting, Video, formula::fixed::FixedPoint,
};

use crate::{HD, convert, named, options, random, reference::place};

/// From pixels to planes no kernel is fused.
#[test]
fn fused_kernels_equal_their_plans() {
    let names = "srgb8 sbgr8 srgba8 sargb8 linear-rgba8 premul-sbgra8 srgb32f srgba32f sgraya32f \
        linear-rgb32f linear-rgba32f linear-graya32f premul-rgba32f ycbcra32f srgba12 srgba16f";
    let formats = Vec::from_iter(names.split_whitespace().map(named));
    let (mut rng, options) = (Rng::with_seed(2), options(HD));
    for &from in &formats {
        for &to in &formats {
            for width in [1, 7, 42, 43, 64, 131, 600] {
                let mut input = random(&mut rng, from, width, 1);
                if from.sample == Sample::F32 {
                    let samples = input.as_chunks_mut().0;
                    for odd in [f32::NAN, f32::INFINITY, -0.0, 1e-40] {
                        samples[rng.usize(..samples.len())] = odd.to_ne_bytes();
                    }
                }
                let planes = convert(from, to.planar(), &options, &input, width, 1);
                assert!(
                    convert(from, to, &options, &input, width, 1)
                        == convert(to.planar(), to, &options, &planes, width, 1),
                    "{from} to {to} at width {width}"
                );
            }
        }
    }
}

/// What `formula::fixed` makes of a picture of even size, as a channel, its `x` and `y`, and a byte.
fn expected(
    arithmetic: FixedPoint,
    siting: Siting,
    (width, height): (usize, usize),
    input: impl Fn(usize, usize, usize) -> i32,
) -> Vec<(usize, usize, usize, i32)> {
    let (mut samples, reach) = (Vec::new(), usize::from(siting == Siting::Left));
    for (x, y) in (0..height).flat_map(|y| (0..width).map(move |x| (x, y))) {
        match arithmetic {
            FixedPoint::ToYuv(factors) => {
                samples.push((0, x, y, factors.luma([0, 1, 2].map(|c| input(c, x, y)))));
                let (x, y) = (x / 2 * 2, y / 2 * 2);
                let columns = [[x + 1, x.max(1) - 1][reach], x, x, x + 1];
                let sum = |c| -> i32 {
                    columns
                        .iter()
                        .map(|&x| input(c, x, y) + input(c, x, y + 1))
                        .sum()
                };
                let [cb, cr] = factors.chroma([0, 1, 2].map(sum));
                samples.extend([(1, x / 2, y / 2, cb), (2, x / 2, y / 2, cr)]);
            }
            FixedPoint::FromYuv(factors) => {
                let other = (x + reach).min(width - 1) / 2;
                let chroma = [1, 2].map(|c| input(c, x / 2, y / 2) + input(c, other, y / 2));
                let rgb = factors.rgb(input(0, x, y), chroma);
                samples.extend([0, 1, 2].map(|c| (c, x, y, rgb[c])));
            }
        }
    }
    samples
}

#[test]
fn fixed_point_kernels_equal_their_formulas() {
    let (mut rng, size @ (width, height)) = (Rng::with_seed(3), (102, 8));
    let mut check = |from: Format, to: Format, video: Video| {
        let input = random(&mut rng, from, width, height);
        let output = convert(from, to, &options(video), &input, width, height);
        let arithmetic = Converter::new(from, to, &options(video))
            .unwrap()
            .fixed_point();
        let sample = |c, x, y| input[place(from, size, c, x, y)].into();
        for (c, x, y, byte) in expected(arithmetic.unwrap(), video.siting, size, sample) {
            assert_eq!(
                i32::from(output[place(to, size, c, x, y)]),
                byte,
                "{from} to {to}, {video:?}"
            );
        }
    };
    for (rgb, yuv) in [
        ("srgb8", "nv12"),
        ("sbgr8", "i420"),
        ("sbgra8", "nv21"),
        ("sargb8", "yv12"),
    ] {
        for index in 0..12 {
            let video = Video {
                matrix: Matrix::NAMES[index % 3].1,
                range: Range::NAMES[index / 3 % 2].1,
                siting: Siting::NAMES[index / 6].1,
            };
            check(named(rgb), named(yuv), video);
            check(named(yuv), named(rgb), video);
        }
    }
}

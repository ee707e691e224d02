//! Every format in plain `f64`, straight from the formulas.

use wavelane_pixel::{
    AlphaMode, Format, Matrix, Model, Order, Packing, Range, Sample, Siting, Transfer, Video,
};

pub type Rgb = [f64; 3];
/// Up to four colours, then alpha.
pub type Pixel = [f64; 5];

const D50_TO_SRGB: [Rgb; 3] = [
    [3.134_186_364, -1.617_208_959, -0.490_694_064],
    [-0.978_748_504, 1.916_130_097, 0.033_433_399],
    [0.071_963_928, -0.228_993_873, 1.405_753_733],
];
const D65_TO_SRGB: [Rgb; 3] = [
    [3.240_969_942, -1.537_383_178, -0.498_610_760],
    [-0.969_243_636, 1.875_967_502, 0.041_555_057],
    [0.055_630_080, -0.203_976_959, 1.056_971_514],
];
const D50: Rgb = [0.9642, 1.0, 0.8249];

fn times(matrix: [Rgb; 3], v: Rgb) -> Rgb {
    matrix.map(|row| row[0] * v[0] + row[1] * v[1] + row[2] * v[2])
}

/// Cramer's rule.
fn solve(matrix: [Rgb; 3], v: Rgb) -> Rgb {
    let determinant = |[[a, b, c], [d, e, f], [g, h, i]]: [Rgb; 3]| {
        a * (e * i - f * h) - b * (d * i - f * g) + c * (d * h - e * g)
    };
    [0, 1, 2].map(|column| {
        let mut replaced = matrix;
        (0..3).for_each(|row| replaced[row][column] = v[row]);
        determinant(replaced) / determinant(matrix)
    })
}

pub fn encode(v: f64) -> f64 {
    if v > 0.003_130_804_954 {
        1.055 * v.powf(1.0 / 2.4) - 0.055
    } else {
        12.92 * v
    }
}

pub fn decode(v: f64) -> f64 {
    if v > 0.04045 {
        ((v + 0.055) / 1.055).powf(2.4)
    } else {
        v / 12.92
    }
}

pub fn half(bits: u16) -> f64 {
    let (exponent, fraction) = (i32::from(bits >> 10 & 31), f64::from(bits & 1023) / 1024.0);
    let magnitude = match exponent {
        0 => fraction / 16384.0,
        31 if fraction == 0.0 => f64::INFINITY,
        31 => f64::NAN,
        _ => (1.0 + fraction) * 2f64.powi(exponent - 15),
    };
    if bits >> 15 == 1 {
        -magnitude
    } else {
        magnitude
    }
}

fn weights(format: Format, video: Video) -> (f64, f64) {
    match video.matrix {
        Matrix::Bt709 if format.model == Model::Video => (0.2126, 0.0722),
        Matrix::Bt2020 if format.model == Model::Video => (0.2627, 0.0593),
        _ => (0.299, 0.114),
    }
}

/// The sample for 0, and the samples in 1.
pub fn code(format: Format, channel: usize, video: Video) -> (f64, f64) {
    let depth = format.sample.depth();
    let (min, top) = (depth.min() as f64, (depth.max() - depth.min()) as f64);
    let (unit, is_limited) = ((top + 1.0) / 256.0, video.range == Range::Limited);
    match (format.model, channel) {
        _ if format.sample.held_as().is_float() => (0.0, 1.0),
        (Model::Video, 0) if is_limited => (16.0 * unit, 219.0 * unit),
        (Model::Video, _) if is_limited => (128.0 * unit, 224.0 * unit),
        (Model::Video | Model::Ycbcr, 1 | 2) => (min + 128.0 * unit, top),
        (Model::Lab, 0) => (min, top / 100.0),
        (Model::Lab, 1 | 2) => (min + top * 128.0 / 255.0, top / 255.0),
        _ => (min, top),
    }
}

/// The size of a channel.
pub fn size(format: Format, channel: usize, width: usize, height: usize) -> (usize, usize) {
    let (across, down) = if channel > 0 {
        format.subsampling.step()
    } else {
        (1, 1)
    };
    (width.div_ceil(across.into()), height.div_ceil(down.into()))
}

/// Which sample of an unpadded picture is that of a channel at its own `x` and `y`.
pub fn place(
    format: Format,
    (width, height): (usize, usize),
    channel: usize,
    x: usize,
    y: usize,
) -> usize {
    let slot = match (format.order, format.model) {
        (Order::Rgba, _) => channel,
        (Order::Bgra, Model::Video) => [0, 2, 1][channel],
        (Order::Bgra, _) => [2, 1, 0, 3][channel],
        (Order::Argb, _) => [1, 2, 3, 0][channel],
        (Order::Abgr, _) => [3, 2, 1, 0][channel],
    };
    let (across, down) = size(format, 1, width, height);
    match (format.packing, slot) {
        (Packing::Interleaved, _) => (y * width + x) * format.channels() + slot,
        (Packing::Planar | Packing::SemiPlanar, 0) => y * width + x,
        (Packing::Planar, _) => width * height + ((slot - 1) * down + y) * across + x,
        (Packing::SemiPlanar, _) => width * height + 2 * (y * across + x) + slot - 1,
        (Packing::Yuyv, 0) => 4 * across * y + 2 * x,
        (Packing::Yuyv, _) => 4 * (across * y + x) + 2 * slot - 1,
        (Packing::Uyvy, 0) => 4 * across * y + 2 * x + 1,
        (Packing::Uyvy, _) => 4 * (across * y + x) + 2 * slot - 2,
    }
}

pub fn sample(sample: Sample, bytes: &[u8], index: usize) -> f64 {
    let word = || u16::from_ne_bytes(bytes.as_chunks().0[index]);
    match sample {
        Sample::U8 => bytes[index].into(),
        Sample::U16(_) => word().into(),
        Sample::U16High(bits) => f64::from(word()) / f64::from(1 << (16 - bits)),
        Sample::I16 => word().cast_signed().into(),
        Sample::F16 => half(word()),
        Sample::F32 => f32::from_ne_bytes(bytes.as_chunks().0[index]).into(),
    }
}

/// The values of every pixel, with chroma enlarged as `siting` says.
pub fn pixels(
    format: Format,
    video: Video,
    siting: Siting,
    bytes: &[u8],
    width: usize,
    height: usize,
) -> Vec<Pixel> {
    let mut pixels = vec![[0.0, 0.0, 0.0, 0.0, 1.0]; width * height];
    for channel in 0..format.channels() {
        let (zero, span) = code(format, channel, video);
        let (across, down) = if channel > 0 {
            format.subsampling.step()
        } else {
            (1, 1)
        };
        let last = size(format, channel, width, height).0 - 1;
        for (index, pixel) in pixels.iter_mut().enumerate() {
            let (x, y) = (index % width, index / width / usize::from(down));
            let at = |x| {
                sample(
                    format.sample,
                    bytes,
                    place(format, (width, height), channel, x, y),
                )
            };
            let held = match (across, siting) {
                (1, _) => at(x),
                (_, Siting::Center) => at(x / 2),
                (_, Siting::Left) => (at(x / 2) + at(x.div_ceil(2).min(last))) / 2.0,
            };
            pixel[if channel == format.colors() {
                4
            } else {
                channel
            }] = (held - zero) / span;
        }
    }
    pixels
}

/// A pixel's straight colour, and whether that is linear.
pub fn to_rgb(format: Format, video: Video, [a, b, c, black, alpha]: Pixel) -> (Rgb, bool) {
    let rgb = match format.model {
        Model::Gray => [a; 3],
        Model::Rgb => [a, b, c],
        Model::Ycbcr | Model::Video => {
            let (kr, kb) = weights(format, video);
            let (red, blue) = (a + c * (2.0 - 2.0 * kr), a + b * (2.0 - 2.0 * kb));
            [
                red,
                a - (kr * (red - a) + kb * (blue - a)) / (1.0 - kr - kb),
                blue,
            ]
        }
        Model::Hsv => {
            let sixths = a.rem_euclid(1.0) * 6.0;
            let [p, q, t] = [1.0, sixths.fract(), 1.0 - sixths.fract()].map(|k| c * (1.0 - b * k));
            [
                [c, t, p],
                [q, c, p],
                [p, c, t],
                [p, q, c],
                [t, p, c],
                [c, p, q],
            ][sixths as usize % 6]
        }
        Model::Lab => {
            let y = (a + 16.0) / 116.0;
            let cube = |t: f64| {
                if t > 6.0 / 29.0 {
                    t.powi(3)
                } else {
                    (116.0 * t - 16.0) * 27.0 / 24389.0
                }
            };
            let [x, y, z] = [y + b / 500.0, y, y - c / 200.0].map(cube);
            return (times(D50_TO_SRGB, [x * D50[0], y, z * D50[2]]), true);
        }
        Model::CinemaXyz => {
            return (
                times(
                    D65_TO_SRGB,
                    [a, b, c].map(|v| v.max(0.0).powf(2.6) * 52.37 / 48.0),
                ),
                true,
            );
        }
        Model::Cmyk => {
            [a, b, c].map(|ink| (1.0 - ink).clamp(0.0, 1.0) * (1.0 - black).clamp(0.0, 1.0))
        }
    };
    let straight = |v: f64| match format.alpha {
        AlphaMode::Premultiplied if alpha > 0.0 => v / alpha,
        AlphaMode::Premultiplied => 0.0,
        _ => v,
    };
    (rgb.map(straight), format.transfer == Transfer::Linear)
}

pub fn from_rgb(format: Format, video: Video, (rgb, is_linear): (Rgb, bool), alpha: f64) -> Pixel {
    let linear = || if is_linear { rgb } else { rgb.map(decode) };
    let encoded = || if is_linear { rgb.map(encode) } else { rgb };
    let (share, mut black) = (|a: f64, b: f64| if b > 0.0 { a / b } else { 0.0 }, 0.0);
    let colors = match (format.model, format.transfer) {
        (Model::Gray, transfer) => {
            let [r, g, b] = linear();
            let y = 0.222_491 * r + 0.716_888 * g + 0.060_621 * b;
            [if transfer == Transfer::Srgb {
                encode(y)
            } else {
                y
            }; 3]
        }
        (Model::Rgb, Transfer::Linear) => linear(),
        (Model::Rgb, Transfer::Srgb) => encoded(),
        (Model::Ycbcr | Model::Video, _) => {
            let ((kr, kb), [r, g, b]) = (weights(format, video), encoded());
            let y = kr * r + (1.0 - kr - kb) * g + kb * b;
            if kr == 0.299 {
                // GEGL defines BT.601's chroma by factors of six decimals.
                let cb = -0.168736 * r - 0.331264 * g + 0.5 * b;
                [y, cb, 0.5 * r - 0.418688 * g - 0.081312 * b]
            } else {
                [y, (b - y) / (2.0 - 2.0 * kb), (r - y) / (2.0 - 2.0 * kr)]
            }
        }
        (Model::Hsv, _) => {
            let [r, g, b] = encoded();
            let value = r.max(g).max(b);
            let chroma = value - r.min(g).min(b);
            let sixths = match value {
                _ if value == r => share(g - b, chroma).rem_euclid(6.0),
                _ if value == g => share(b - r, chroma) + 2.0,
                _ => share(r - g, chroma) + 4.0,
            };
            [sixths / 6.0, share(chroma, value), value]
        }
        (Model::Lab, _) => {
            let xyz = solve(D50_TO_SRGB, linear());
            let root = |t: f64| {
                if t > 216.0 / 24389.0 {
                    t.cbrt()
                } else {
                    (t * 24389.0 / 27.0 + 16.0) / 116.0
                }
            };
            let [x, y, z] = [0, 1, 2].map(|c| root(xyz[c] / D50[c]));
            [116.0 * y - 16.0, 500.0 * (x - y), 200.0 * (y - z)]
        }
        (Model::CinemaXyz, _) => {
            solve(D65_TO_SRGB, linear()).map(|v| (v.max(0.0) * 48.0 / 52.37).powf(1.0 / 2.6))
        }
        (Model::Cmyk, _) => {
            let [r, g, b] = encoded().map(|v| v.clamp(0.0, 1.0));
            let light = r.max(g).max(b);
            black = 1.0 - light;
            [r, g, b].map(|v| share(light - v, light))
        }
    };
    let [a, b, c] = colors.map(|v| {
        if format.alpha == AlphaMode::Premultiplied {
            v * alpha
        } else {
            v
        }
    });
    [a, b, c, black, alpha]
}

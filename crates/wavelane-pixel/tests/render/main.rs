//! The renderer against plain formulas, at odd widths and every instruction set.

mod icc;

use wavelane_math::Isa;
use wavelane_pixel::{
    Alpha, Channel, ColorSpace, Depth, Format, LabEncoding, Luminance, Options, PaletteColumn,
    Renderer, SampleType, Scratch, Stored, Target, Window,
};

const OPTIONS: Options = Options {
    video: None,
    luminance: Luminance::D50,
    alpha_floor: false,
    normalize: None,
};
const SRGB8: Target = Target {
    format: Some(Format::SRGB8),
    window: None,
    options: OPTIONS,
};
const SRGBA8: Target = Target {
    format: Some(Format::SRGBA8),
    window: None,
    options: OPTIONS,
};
const VALUES: Target = Target {
    format: None,
    window: None,
    options: OPTIONS,
};

// Written out, so that a slip in the renderer's derivation shows.
const D50_TO_SRGB: [[f64; 3]; 3] = [
    [3.134_186_4, -1.617_208_9, -0.490_694_1],
    [-0.978_748_5, 1.916_130_1, 0.033_433_4],
    [0.071_963_9, -0.228_993_9, 1.405_753_7],
];
const D65_TO_SRGB: [[f64; 3]; 3] = [
    [3.240_969_9, -1.537_383_2, -0.498_610_8],
    [-0.969_243_6, 1.875_967_5, 0.041_555_1],
    [0.055_630_1, -0.203_977_0, 1.056_971_5],
];

fn unsigned(bits: u8) -> Depth {
    Depth {
        bits,
        signed: false,
    }
}

fn signed(bits: u8) -> Depth {
    Depth { bits, signed: true }
}

fn direct(depths: &[Depth]) -> Vec<Channel<'static>> {
    (0..)
        .zip(depths)
        .map(|(index, &depth)| Channel::direct(index, depth))
        .collect()
}

fn times(matrix: [[f64; 3]; 3], v: [f64; 3]) -> [f64; 3] {
    matrix.map(|row| row[0] * v[0] + row[1] * v[1] + row[2] * v[2])
}

fn code(unit: f64) -> f64 {
    255.0 * unit.clamp(0.0, 1.0)
}

fn srgb_code(linear: f64) -> f64 {
    code(if linear > 0.003_130_8 {
        1.055 * linear.powf(1.0 / 2.4) - 0.055
    } else {
        12.92 * linear
    })
}

fn sycc(y: f64, cb: f64, cr: f64) -> [f64; 3] {
    [
        y + 1.402 * cr,
        y - 0.344_136_286 * cb - 0.714_136_286 * cr,
        y + 1.772 * cb,
    ]
}

fn read(sample: SampleType, bytes: &[u8]) -> f64 {
    use bytemuck::pod_read_unaligned as get;
    match sample {
        SampleType::U8 => get::<u8>(bytes).into(),
        SampleType::I8 => get::<i8>(bytes).into(),
        SampleType::U16 => get::<u16>(bytes).into(),
        SampleType::I16 => get::<i16>(bytes).into(),
        SampleType::U32 => get::<u32>(bytes).into(),
        SampleType::I32 => get::<i32>(bytes).into(),
        SampleType::F32 => get::<f32>(bytes).into(),
        SampleType::F16 => unreachable!("the tests of conversion cover it"),
    }
}

/// Renders random rows. `reference` gets each component's value and gives the unrounded pixel.
#[track_caller]
fn check(
    stored: &Stored,
    target: Target,
    tolerance: f64,
    reference: impl Fn(&[f64]) -> Vec<f64>,
) -> Renderer {
    let renderer = Renderer::new(stored, target).unwrap();
    let (mut rng, mut scratch) = (fastrand::Rng::with_seed(7), Scratch::default());
    let sample = renderer.output().sample;
    for width in (0..=67).chain([511, 512, 513, 1100]) {
        let mut values = vec![[0.0; 8]; width];
        let mut rows = Vec::new();
        for &component in renderer.inputs() {
            let channel = stored
                .channels
                .iter()
                .find(|c| c.component == component)
                .unwrap();
            let (depth, size) = (channel.depth, channel.depth.bytes());
            let mut row = Vec::from_iter((0..(width * size).div_ceil(4) + 16).map(|_| rng.u32(..)));
            let slots = bytemuck::cast_slice_mut::<_, u8>(&mut row).chunks_exact_mut(size);
            for (pixel, slot) in values.iter_mut().zip(slots) {
                let any = rng.i64(depth.min()..=depth.max());
                let value = [depth.min(), depth.max(), any, any, any, any][rng.usize(..6)];
                pixel[usize::from(component)] = value as f64;
                let held = if channel.extend_sign {
                    value & ((1 << depth.bits) - 1)
                } else {
                    value
                };
                match size {
                    1 => slot[0] = held as u8,
                    2 => slot.copy_from_slice(&(held as u16).to_ne_bytes()),
                    _ => slot.copy_from_slice(&(held as u32).to_ne_bytes()),
                }
            }
            rows.push((row, width * size + 64));
        }
        let inputs = Vec::from_iter(
            rows.iter()
                .map(|(row, len)| &bytemuck::cast_slice(row)[..*len]),
        );
        let mut first = None;
        for isa in Isa::available() {
            let mut unaligned = vec![0xa5; 1 + width * renderer.pixel_bytes()];
            renderer.row(isa, &mut scratch, &inputs, &mut unaligned[1..]);
            assert_eq!(
                first.get_or_insert(unaligned.clone()),
                &unaligned,
                "{}",
                isa.name()
            );
        }
        for (stored, pixel) in values
            .iter()
            .zip(first.unwrap()[1..].chunks(renderer.pixel_bytes()))
        {
            let got = Vec::from_iter(
                pixel
                    .chunks(sample.bytes())
                    .map(|bytes| read(sample, bytes)),
            );
            let wanted = reference(stored);
            assert_eq!(got.len(), wanted.len());
            let is_close = got
                .iter()
                .zip(&wanted)
                .all(|(a, b)| (a - b).abs() <= tolerance);
            assert!(
                is_close,
                "width {width}: {stored:?} gave {got:?}, not {wanted:?}"
            );
        }
    }
    renderer
}

#[test]
fn values_are_interleaved_unchanged() {
    for depth in [
        unsigned(8),
        signed(5),
        unsigned(12),
        signed(16),
        unsigned(20),
        signed(32),
    ] {
        for count in 1..=6 {
            let channels = direct(&vec![depth; count]);
            check(
                &Stored::new(&channels, ColorSpace::Unknown),
                VALUES,
                0.0,
                |v| v[..count].to_vec(),
            );
        }
    }
}

#[test]
fn mixed_depths_share_the_smallest_type() {
    for (depths, sample) in [
        ([unsigned(5), unsigned(1)], SampleType::U8),
        ([unsigned(7), signed(8)], SampleType::I8),
        ([unsigned(8), signed(8)], SampleType::I16),
        ([unsigned(12), unsigned(8)], SampleType::U16),
        ([unsigned(16), signed(3)], SampleType::I32),
        ([signed(9), signed(25)], SampleType::I32),
    ] {
        let channels = direct(&depths);
        let renderer = check(
            &Stored::new(&channels, ColorSpace::Unknown),
            VALUES,
            0.0,
            |v| v[..2].to_vec(),
        );
        assert_eq!(renderer.output().sample, sample);
    }
}

#[test]
fn unsigned_bits_can_be_read_as_signed() {
    for depth in [signed(4), signed(8), signed(13), signed(21)] {
        let channels = [Channel {
            extend_sign: true,
            ..Channel::direct(0, depth)
        }];
        let stored = Stored::new(&channels, ColorSpace::Gray);
        check(&stored, VALUES, 0.0, |v| vec![v[0]]);
        let (min, max) = (depth.min() as f64, depth.max() as f64);
        check(&stored, SRGB8, 0.501, |v| {
            vec![code((v[0] - min) / (max - min)); 3]
        });
    }
}

#[test]
fn palettes_apply_and_stray_indices_take_the_last_entry() {
    for (index_bits, entries, bits) in [
        (4, 16, 4),
        (5, 11, 8),
        (8, 200, 8),
        (8, 256, 12),
        (10, 1000, 8),
        (17, 9, 20),
    ] {
        let mut rng = fastrand::Rng::with_seed(3);
        let columns: [Vec<i64>; 3] =
            [(); 3].map(|()| (0..entries).map(|_| rng.i64(0..1 << bits)).collect());
        let mut channels = Vec::from_iter(columns.iter().map(|values| Channel {
            palette: Some(PaletteColumn {
                depth: unsigned(bits),
                values,
            }),
            ..Channel::direct(0, unsigned(index_bits))
        }));
        let entry = |v: &[f64]| {
            columns
                .each_ref()
                .map(|c| c[(v[0] as usize).min(entries - 1)] as f64)
        };
        let scaled = |v: &[f64]| entry(v).map(|value| code(value / unsigned(bits).max() as f64));
        let stored = Stored::new(&channels, ColorSpace::Rgb);
        check(&stored, VALUES, 0.0, |v| entry(v).to_vec());
        check(&stored, SRGBA8, 0.501, |v| {
            [&scaled(v)[..], &[255.0]].concat()
        });
        channels.push(Channel::direct(1, unsigned(8)));
        check(&Stored::new(&channels, ColorSpace::Rgb), VALUES, 0.0, |v| {
            [&entry(v)[..], &v[1..2]].concat()
        });
    }
}

#[test]
fn ycbcr_becomes_rgb_at_its_own_depth() {
    for bits in [8, 10, 16] {
        let channels = direct(&[unsigned(bits); 4]);
        let (top, unit) = (unsigned(bits).max() as f64, f64::from(1 << (bits - 8)));
        let rgb = |v: &[f64]| sycc(v[0], v[1] - 128.0 * unit, v[2] - 128.0 * unit);
        let stored = Stored::new(&channels, ColorSpace::Sycc);
        let renderer = check(&stored, VALUES, 0.52, |v| {
            [&rgb(v).map(|c| c.clamp(0.0, top))[..], &v[3..4]].concat()
        });
        assert_eq!(renderer.output().color, ColorSpace::Rgb);
        check(&stored, SRGB8, 0.501, |v| {
            rgb(v).map(|c| code(c / top)).to_vec()
        });
        let window = Some(Window {
            low: 20.0,
            high: 220.0,
        });
        check(&stored, Target { window, ..SRGB8 }, 0.52, |v| {
            rgb(v).map(|c| code((c - 20.0) / 200.0)).to_vec()
        });
        check(
            &Stored::new(&channels, ColorSpace::Ycbcr709),
            SRGB8,
            0.501,
            |v| {
                let y = (v[0] / unit - 16.0) / 219.0;
                let [cb, cr] = [v[1], v[2]].map(|c| (c / unit - 128.0) / 224.0);
                [
                    y + 1.5748 * cr,
                    y - 0.187_324 * cb - 0.468_124 * cr,
                    y + 1.8556 * cb,
                ]
                .map(code)
                .to_vec()
            },
        );
    }
}

#[test]
fn a_window_maps_stored_values() {
    let channels = direct(&[signed(12)]);
    for (low, high) in [(-160.0, 240.0), (1000.5, -3.0), (2046.0, 2047.0)] {
        let target = Target {
            window: Some(Window { low, high }),
            ..SRGB8
        };
        check(
            &Stored::new(&channels, ColorSpace::Gray),
            target,
            0.501,
            |v| vec![code((v[0] - low) / (high - low)); 3],
        );
    }
}

#[test]
fn alpha_is_scaled_and_divided_out() {
    let channels = direct(&[unsigned(8), unsigned(8), unsigned(8), unsigned(4)]);
    let with = |premultiplied| Stored {
        alpha: Some(Alpha {
            channel: 3,
            premultiplied,
        }),
        ..Stored::new(&channels, ColorSpace::Rgb)
    };
    check(&with(false), SRGB8, 0.0, |v| v[..3].to_vec());
    check(&with(false), SRGBA8, 0.0, |v| {
        vec![v[0], v[1], v[2], v[3] * 17.0]
    });
    check(&with(true), SRGBA8, 0.501, |v| {
        let straight = |c: f64| {
            if v[3] > 0.0 {
                code(c / (v[3] * 17.0))
            } else {
                0.0
            }
        };
        vec![straight(v[0]), straight(v[1]), straight(v[2]), v[3] * 17.0]
    });
}

#[test]
fn inks_subtract_light() {
    let channels = direct(&[unsigned(8); 4]);
    let of = |color| Stored::new(&channels, color);
    check(&of(ColorSpace::InvertedGray), SRGB8, 0.0, |v| {
        vec![255.0 - v[0]; 3]
    });
    check(&of(ColorSpace::Cmy), SRGB8, 0.0, |v| {
        v[..3].iter().map(|c| 255.0 - c).collect()
    });
    let light = |v: &[f64]| 1.0 - v[3] / 255.0;
    check(&of(ColorSpace::Cmyk), SRGB8, 0.501, |v| {
        v[..3].iter().map(|c| (255.0 - c) * light(v)).collect()
    });
    check(&of(ColorSpace::Ycck), SRGB8, 0.501, |v| {
        sycc(v[0], v[1] - 128.0, v[2] - 128.0)
            .map(|c| code(c / 255.0) * light(v))
            .to_vec()
    });
}

#[test]
fn lab_follows_its_encoding() {
    let channels = direct(&[unsigned(8); 3]);
    let given = LabEncoding {
        ranges: [100.0, 255.0, 255.0],
        offsets: [0.0, 128.0, 128.0],
    };
    let default = LabEncoding {
        ranges: [100.0, 170.0, 200.0],
        offsets: [0.0, 128.0, 96.0],
    };
    for lab in [None, Some(given)] {
        check(
            &Stored {
                lab,
                ..Stored::new(&channels, ColorSpace::Lab)
            },
            SRGB8,
            0.51,
            |v| {
                let LabEncoding { ranges, offsets } = lab.unwrap_or(default);
                let [l, a, b] = [0, 1, 2].map(|c| ranges[c] * (v[c] - offsets[c]) / 255.0);
                let y = (l + 16.0) / 116.0;
                let [x, y, z] = [y + a / 500.0, y, y - b / 200.0].map(|t| {
                    if t > 6.0 / 29.0 {
                        t.powi(3)
                    } else {
                        (116.0 * t - 16.0) * 27.0 / 24389.0
                    }
                });
                times(D50_TO_SRGB, [0.9642 * x, y, 0.8249 * z])
                    .map(srgb_code)
                    .to_vec()
            },
        );
    }
}

#[test]
fn wide_spaces_become_srgb() {
    let channels = direct(&[unsigned(12); 3]);
    let of = |color| Stored::new(&channels, color);
    check(&of(ColorSpace::ESrgb), SRGB8, 0.501, |v| {
        v[..3].iter().map(|c| code((c - 1536.0) / 2040.0)).collect()
    });
    check(&of(ColorSpace::CinemaXyz), SRGB8, 0.51, |v| {
        let xyz = [0, 1, 2].map(|c| (v[c] / 4095.0).powf(2.6) * 52.37 / 48.0);
        times(D65_TO_SRGB, xyz).map(srgb_code).to_vec()
    });
    // This matrix has four decimals, and dark channels magnify their rounding.
    check(&of(ColorSpace::Romm), SRGB8, 1.0, |v| {
        let linear = [0, 1, 2].map(|c| v[c] / 4095.0).map(|c| {
            if c < 1.0 / 32.0 {
                c / 16.0
            } else {
                c.powf(1.8)
            }
        });
        let to_xyz = [
            [0.7977, 0.1352, 0.0313],
            [0.2880, 0.7119, 0.0001],
            [0.0, 0.0, 0.8249],
        ];
        times(D50_TO_SRGB, times(to_xyz, linear))
            .map(srgb_code)
            .to_vec()
    });
}

#[test]
fn impossible_plans_say_why() {
    let channels = direct(&[unsigned(32), signed(8), unsigned(8)]);
    let window = |low, high| Target {
        window: Some(Window { low, high }),
        ..SRGB8
    };
    for (color, target, why) in [
        (ColorSpace::Cmyk, SRGB8, "needs 4 channels"),
        (ColorSpace::Rgb, VALUES, "no sample type"),
        (
            ColorSpace::Rgb,
            Target {
                format: None,
                ..window(0.0, 1.0)
            },
            "needs a format",
        ),
        (ColorSpace::Rgb, window(3.0, 3.0), "two different ends"),
        (ColorSpace::Rgb, window(f64::NAN, 3.0), "two different ends"),
        (ColorSpace::Lab, window(0.0, 1.0), "no meaning"),
    ] {
        let error = Renderer::new(&Stored::new(&channels, color), target).unwrap_err();
        assert!(error.to_string().contains(why), "{error}");
    }
}

#[test]
fn bytes_become_linear_floats_whatever_their_depths() {
    let linear = |v: f64| match v > 0.04045 {
        true => ((v + 0.055) / 1.055).powf(2.4),
        false => v / 12.92,
    };
    let target = Target {
        format: Some("linear-rgba32f".parse().unwrap()),
        ..VALUES
    };
    for bits in [&[8, 8, 8][..], &[8, 8, 8, 4], &[5, 6, 5], &[7]] {
        let channels = direct(&Vec::from_iter(bits.iter().copied().map(unsigned)));
        let mut stored = Stored::new(&channels, ColorSpace::Unknown);
        stored.alpha = (bits.len() == 4).then_some(Alpha {
            channel: 3,
            premultiplied: false,
        });
        check(&stored, target, 1e-6, |v| {
            let unit = |c: usize| v[c] / unsigned(bits[c]).max() as f64;
            let colors = (0..3).map(|c| linear(unit(c.min(bits.len() - 1))));
            Vec::from_iter(colors.chain([stored.alpha.map_or(1.0, |_| unit(3))]))
        });
    }
}

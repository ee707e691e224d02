//! Decoding to pixel formats, against decoding and then converting.

use std::num::NonZeroUsize;

use wavelane::{
    Buffer, ConvertOptions, DecodeOptions, Decoder, DecoderOptions, Error, Format, Image, Region,
    Threads, Video, Window,
    pixel::{Converter, Matrix, Normalize, Range, Siting},
};
use wavelane_testkit::{Options, encode};

const HD: Video = Video {
    matrix: Matrix::Bt709,
    range: Range::Limited,
    siting: Siting::Left,
};

fn noise(options: &Options) -> Image<'static> {
    let sample = |component: usize, x: u64, y: u64| {
        let (low, high) = options.components[component].limits();
        fastrand::Rng::with_seed(x << 32 | y << 8 | component as u64).i64(low..=high)
    };
    Image::from_source(encode(options, sample).bytes).unwrap()
}

fn to(name: &str) -> DecodeOptions {
    DecodeOptions {
        format: Some(name.parse().unwrap()),
        convert: ConvertOptions {
            video: Some(HD),
            ..ConvertOptions::default()
        },
        ..DecodeOptions::default()
    }
}

/// The planes one after another, which every destination and thread count must agree on.
fn decode(image: &Image, options: &DecodeOptions) -> Vec<u8> {
    let picture = Decoder::default().decode(image, options).unwrap();
    let planes = Vec::from_iter(picture.planes.iter().map(|plane| plane.as_bytes()));

    let threads = Threads::Count(NonZeroUsize::MIN);
    let mut decoder = Decoder::new(DecoderOptions {
        threads,
        ..DecoderOptions::default()
    })
    .unwrap();
    let mut streamed = vec![Vec::new(); planes.len()];
    let sink = |rows: wavelane::Rows| {
        let row_bytes = picture.layout.planes[rows.plane].row_bytes() as usize;
        assert_eq!(rows.y as usize * row_bytes, streamed[rows.plane].len());
        streamed[rows.plane].extend_from_slice(rows.bytes);
        Ok(())
    };
    decoder.decode_rows(image, options, sink).unwrap();
    assert!(streamed == planes);

    let strides = Vec::from_iter(
        picture
            .layout
            .planes
            .iter()
            .map(|plane| plane.row_bytes() as usize + 3),
    );
    let wanted = planes
        .iter()
        .zip(&strides)
        .map(|(plane, stride)| Vec::from_iter(plane.chunks(stride - 3)).join(&[7; 3][..]));
    let wanted = Vec::from_iter(wanted);
    let mut padded = Vec::from_iter(wanted.iter().map(|plane| vec![7; plane.len()]));
    let buffers = padded
        .iter_mut()
        .zip(strides)
        .map(|(bytes, stride)| Buffer { bytes, stride });
    decoder
        .decode_into(image, options, &mut Vec::from_iter(buffers))
        .unwrap();
    assert!(padded == wanted);
    planes.concat()
}

fn convert(
    from: &str,
    input: &[u8],
    (width, height): (u32, u32),
    options: &DecodeOptions,
) -> Vec<u8> {
    let (from, to): (Format, _) = (from.parse().unwrap(), options.format.unwrap());
    let mut output = vec![0; to.bytes(width, height) as usize];
    let converter = Converter::new(from, to, &options.convert).unwrap();
    let mut planes = to.planes_mut(&mut output, width, height).unwrap();
    converter
        .run(&from.planes(input, width, height).unwrap(), &mut planes)
        .unwrap();
    output
}

#[test]
fn every_format_equals_decoding_and_converting() {
    // Rows of tiles that end on odd rows cut the pairs of 4:2:0.
    let image = noise(&Options {
        tile_size: Some([16, 5]),
        offset: [1, 1],
        ..Options::new(37, 13, 4, 8)
    });
    let stored = decode(&image, &DecodeOptions::default());
    for (name, _) in Format::named() {
        let options = to(&name);
        assert!(
            decode(&image, &options) == convert("srgba8", &stored, (37, 13), &options),
            "{name}"
        );
    }
}

#[test]
fn deep_rgb_is_not_rounded_on_its_way_to_video() {
    let image = noise(&Options::new(21, 7, 3, 12));
    let stored = decode(&image, &DecodeOptions::default());
    let options = to("i420p16");
    assert_eq!(
        decode(&image, &options),
        convert("srgb12", &stored, (21, 7), &options)
    );
    let (coarse, fine) = (decode(&image, &to("i420")), decode(&image, &options));
    for (&coarse, &fine) in coarse.iter().zip(fine.as_chunks().0) {
        assert!((f32::from(coarse) - f32::from(u16::from_ne_bytes(fine)) / 256.0).abs() <= 0.51);
    }
}

#[test]
fn subsampled_files_only_move_their_samples() {
    for (depth, chroma, stored_as, names) in [
        (8, [2, 2], "i420", ["i420", "nv12", "nv21", "yuyv", "i422"]),
        (8, [2, 1], "i422", ["i422", "yuyv", "uyvy", "nv16", "i422"]),
        (
            10,
            [2, 2],
            "i420p10",
            ["i420p10", "p010", "p210", "p016", "nv12"],
        ),
    ] {
        let mut options = Options {
            tile_size: Some([16, 7]),
            ..Options::new(35, 15, 3, depth)
        };
        options.coding.color_transform = false;
        options.components[1..]
            .iter_mut()
            .for_each(|it| it.subsampling = chroma);
        let image = noise(&options);
        let stored = decode(
            &image,
            &DecodeOptions {
                components_as_coded: true,
                ..DecodeOptions::default()
            },
        );
        for name in names {
            let wanted = convert(stored_as, &stored, (35, 15), &to(name));
            assert_eq!(decode(&image, &to(name)), wanted, "{stored_as} to {name}");
            // The file's own matrix and range need no option.
            let bare = DecodeOptions {
                convert: ConvertOptions::default(),
                ..to(name)
            };
            assert_eq!(decode(&image, &bare), wanted);
            let range = image.layout(&bare).unwrap().video.unwrap().range;
            assert_eq!(
                range,
                if depth == 8 {
                    Range::Full
                } else {
                    Range::Limited
                }
            );
        }

        // A region that starts inside a pair still has a whole picture's planes.
        let region = Some(Region {
            x: 1,
            y: 1,
            width: 5,
            height: 3,
        });
        let odd = decode(
            &image,
            &DecodeOptions {
                region,
                ..to(stored_as)
            },
        );
        let format: Format = stored_as.parse().unwrap();
        assert_eq!(odd.len() as u64, format.bytes(5, 3));
        let size = format.sample.bytes();
        assert_eq!(odd[..5 * size], stored[36 * size..41 * size]);
    }
}

#[test]
fn a_window_clamps_floats_before_they_are_normalized() {
    let image = Image::from_source(
        encode(&Options::new(3, 1, 1, 12), |_, x, _| {
            [0, 150, 4000][x as usize]
        })
        .bytes,
    )
    .unwrap();
    let mut options = DecodeOptions {
        window: Some(Window {
            low: 100.0,
            high: 300.0,
        }),
        ..to("planar-srgb32f")
    };
    options.convert.normalize = Some(Normalize {
        scale: [1.0, 2.0, 4.0],
        offset: [0.0, 0.0, -1.0],
    });
    let wanted = [0f32, 0.25, 1.0, 0.0, 0.5, 2.0, -1.0, 0.0, 3.0];
    assert_eq!(
        decode(&image, &options),
        wanted.map(f32::to_ne_bytes).concat()
    );
}

#[test]
fn video_has_no_default() {
    let image = noise(&Options::new(2, 2, 3, 8));
    for name in ["nv12", "i444", "yuyv"] {
        let options = DecodeOptions {
            convert: ConvertOptions::default(),
            ..to(name)
        };
        assert!(
            matches!(image.layout(&options), Err(Error::Request(why)) if why.contains("matrix"))
        );
    }
}

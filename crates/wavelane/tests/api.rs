//! What options and boxes make of a layout, and which calls are refused.

use std::{
    io,
    ops::ControlFlow,
    sync::{Arc, Mutex},
};

use wavelane::{
    Alpha, Buffer, ColorSpace, DecodeOptions, Decoder, Error, Format, Image, Picture, Progress,
    Region, Resolution, Samples,
};
use wavelane_testkit::{
    Options, encode,
    jp2::{boxed, enumerated_color, wrap},
};

/// A JP2 file, or a bare codestream if there are no `boxes`, with one value in each component.
fn flat(options: &Options, values: &[i64], boxes: &[Vec<u8>]) -> Image<'static> {
    let codestream = encode(options, |component, _, _| values[component]).bytes;
    let bytes = if boxes.is_empty() {
        codestream
    } else {
        wrap(options, &codestream, boxes, &[])
    };
    Image::from_source(bytes).unwrap()
}

fn pixel(values: &[i64], boxes: &[Vec<u8>]) -> Image<'static> {
    flat(&Options::new(1, 1, values.len(), 8), values, boxes)
}

/// 100 x 60, with three levels.
fn gray() -> Image<'static> {
    let mut options = Options::new(100, 60, 1, 8);
    options.coding.style.levels = 3;
    flat(&options, &[9], &[])
}

fn with(change: impl FnOnce(&mut DecodeOptions)) -> DecodeOptions {
    let mut options = DecodeOptions::default();
    change(&mut options);
    options
}

fn decode(image: &Image, change: impl FnOnce(&mut DecodeOptions)) -> Picture {
    let options = with(change);
    let picture = Decoder::default().decode(image, &options).unwrap();
    assert_eq!(picture.layout, image.layout(&options).unwrap());
    picture
}

fn region(x: u32, y: u32, width: u32, height: u32) -> Option<Region> {
    Some(Region {
        x,
        y,
        width,
        height,
    })
}

/// Only the header, which is enough until a conversion needs the rest.
fn profile(space: &[u8; 4]) -> Vec<u8> {
    boxed(b"colr", &[&[2, 0, 0][..], &[0; 16], space].concat())
}

#[test]
fn channel_order_applies_unless_components_are_asked_for() {
    let definitions = [4u16, 0, 1, 0, 1, 0, 3, 2, 0, 2, 3, 0, 1].map(u16::to_be_bytes);
    let image = pixel(
        &[10, 20, 30, 40],
        &[profile(b"RGB "), boxed(b"cdef", &definitions.concat())],
    );
    let Picture { layout, planes, .. } = decode(&image, |_| ());
    assert_eq!(planes, [Samples::U8(vec![40, 30, 20, 10])]);
    assert_eq!(
        layout.alpha,
        Some(Alpha {
            channel: 3,
            premultiplied: false
        })
    );
    assert_eq!(
        (layout.color, layout.metadata.icc.is_some()),
        (ColorSpace::Rgb, true)
    );

    let Picture { layout, planes, .. } = decode(&image, |o| o.components_as_coded = true);
    assert_eq!(
        planes,
        [10, 20, 30, 40].map(|value| Samples::U8(vec![value]))
    );
    assert_eq!(
        (layout.color, layout.alpha, layout.metadata.icc),
        (ColorSpace::Unknown, None, None)
    );
    let chosen = decode(&image, |o| o.components = Some(vec![2, 0, 2]));
    assert_eq!(chosen.planes, [Samples::U8(vec![30, 10, 30])]);
}

#[test]
fn a_palette_applies_unless_components_are_asked_for() {
    let palette = boxed(b"pclr", &[0, 2, 3, 7, 7, 7, 1, 2, 3, 4, 5, 6]);
    let mapping = boxed(b"cmap", &[0, 0, 1, 0, 0, 0, 1, 1, 0, 0, 1, 2]);
    let image = pixel(&[1], &[enumerated_color(16), palette, mapping]);
    assert_eq!(decode(&image, |_| ()).planes, [Samples::U8(vec![4, 5, 6])]);
    assert_eq!(
        decode(&image, |o| o.components_as_coded = true).planes,
        [Samples::U8(vec![1])]
    );
}

#[test]
fn the_result_states_its_colour_space_and_takes_a_hint() {
    let (stored, rgb) = ([100, 128, 178], [170, 64, 100]);
    let first = |picture: Picture| {
        (
            picture.layout.color,
            picture.planes[0].as_bytes()[..3].to_vec(),
        )
    };
    let mut options = Options::new(2, 2, 3, 8);
    options.coding.color_transform = false;
    let full = flat(&options, &stored.map(i64::from), &[]);
    assert_eq!(
        first(decode(&full, |_| ())),
        (ColorSpace::Rgb, stored.into())
    );
    let hinted = decode(&full, |o| o.assume_color = Some(ColorSpace::Sycc));
    assert_eq!(first(hinted), (ColorSpace::Rgb, rgb.into()));

    options.components[1].subsampling = [2, 1];
    options.components[2].subsampling = [2, 1];
    let subsampled = flat(&options, &stored.map(i64::from), &[]);
    assert_eq!(
        first(decode(&subsampled, |_| ())),
        (ColorSpace::Rgb, rgb.into())
    );
    let hinted = decode(&subsampled, |o| o.assume_color = Some(ColorSpace::Unknown));
    assert_eq!(first(hinted), (ColorSpace::Unknown, stored.into()));
    let coded = decode(&subsampled, |o| o.components_as_coded = true).layout;
    assert_eq!(
        (coded.color, coded.planes[1].width, coded.planes[1].scale),
        (ColorSpace::Sycc, 1, (2, 1))
    );
}

#[test]
fn deep_subsampled_chroma_is_taken_for_video() {
    let mut options = Options::new(2, 1, 3, 10);
    options.coding.color_transform = false;
    options.components[1].subsampling = [2, 1];
    options.components[2].subsampling = [2, 1];
    let white = flat(&options, &[940, 512, 512], &[]);
    assert_eq!(decode(&white, |_| ()).planes, [Samples::U16(vec![1023; 6])]);
}

#[test]
fn a_wrong_colour_specification_warns() {
    for (specification, format, why) in [
        (enumerated_color(16), None, "too few channels"),
        (profile(b"CMYK"), None, "does not describe"),
        (profile(b"GRAY"), Some(Format::SRGB8), "was not applied"),
    ] {
        let picture = decode(&pixel(&[77], &[specification]), |o| o.format = format);
        assert_eq!(
            (picture.planes[0].as_bytes()[0], picture.layout.metadata.icc),
            (77, None)
        );
        assert!(
            matches!(&picture.report.warnings[..], [only] if only.contains(why)),
            "{why}"
        );
    }
}

#[test]
fn an_unknown_colour_space_gives_samples_but_no_conversion() {
    let image = pixel(&[1, 2, 3], &[enumerated_color(9)]);
    assert_eq!(decode(&image, |_| ()).layout.color, ColorSpace::Unknown);
    let error = image
        .layout(&with(|o| o.format = Some(Format::SRGB8)))
        .unwrap_err();
    assert!(matches!(error, Error::Unsupported(what) if what.contains("PhotoYCC")));
}

#[test]
fn the_sign_can_be_overridden() {
    let image = flat(&Options::new(1, 1, 1, 13), &[8192 - 2000], &[]);
    assert_eq!(decode(&image, |_| ()).planes, [Samples::U16(vec![6192])]);
    for as_coded in [false, true] {
        let picture = decode(&image, |o| {
            (o.assume_signed, o.components_as_coded) = (true, as_coded)
        });
        assert_eq!(picture.planes, [Samples::I16(vec![-2000])]);
    }
}

#[test]
fn a_reduced_region_says_where_it_lies() {
    let mut options = Options::new(100, 60, 1, 8);
    (options.offset, options.coding.style.levels) = ([3, 0], 2);
    let resolution = boxed(b"res ", &boxed(b"resd", &[0, 8, 0, 1, 0, 4, 0, 1, 3, 3]));
    let image = flat(&options, &[9], &[enumerated_color(17), resolution]);
    let layout = decode(&image, |o| {
        (o.region, o.reduce) = (region(10, 5, 20, 11), 2)
    })
    .layout;
    let plane = &layout.planes[0];
    assert_eq!(
        (plane.width, plane.height, plane.origin, plane.scale),
        (5, 2, (13, 8), (4, 4))
    );
    assert_eq!(
        layout.metadata.display_resolution,
        Some(Resolution {
            x: 1000.0,
            y: 2000.0
        })
    );
}

#[test]
fn fit_takes_the_smallest_level_that_covers() {
    let image = gray();
    for (fit, width) in [
        ((1, 1), 13),
        ((25, 15), 25),
        ((25, 16), 50),
        ((26, 1), 50),
        ((500, 500), 100),
    ] {
        assert_eq!(
            image.layout(&with(|o| o.fit = Some(fit))).unwrap().planes[0].width,
            width
        );
    }
}

#[test]
fn options_that_do_not_fit_say_why() {
    let image = gray();
    for (options, why) in [
        (with(|o| o.reduce = 4), "at most 3"),
        (with(|o| (o.reduce, o.fit) = (1, Some((9, 9)))), "not both"),
        (with(|o| o.region = region(90, 0, 11, 1)), "100 x 60"),
        (with(|o| o.region = region(u32::MAX, 0, 2, 1)), "100 x 60"),
        (with(|o| o.region = region(0, 0, 0, 1)), "empty"),
        (
            with(|o| (o.region, o.reduce) = (region(1, 1, 2, 2), 3)),
            "no pixel",
        ),
        (with(|o| o.layers = Some(0)), "one layer"),
        (with(|o| o.components = Some(vec![1])), "no component 1"),
        (with(|o| o.components = Some(vec![])), "empty"),
        (
            with(|o| o.assume_color = Some(ColorSpace::Rgb)),
            "needs 3 channels",
        ),
        (
            with(|o| (o.components_as_coded, o.format) = (true, Some(Format::SRGB8))),
            "format",
        ),
    ] {
        let error = Decoder::default().decode(&image, &options).unwrap_err();
        assert!(
            matches!(&error, Error::Request(what) if what.contains(why)),
            "{error}"
        );
    }
    let result = Decoder::default().decode(&image, &with(|o| o.memory_limit = 5999));
    assert!(matches!(result, Err(Error::Limit(_))));
}

#[test]
fn buffers_are_checked_first_and_their_gaps_are_kept() {
    let (image, options, mut decoder) = (gray(), DecodeOptions::default(), Decoder::default());
    let needed = 59 * 103 + 100;
    let mut memory = vec![200; needed];
    for (length, stride, why) in [
        (needed - 1, 103, "6177 bytes; got 6176"),
        (needed, 99, "100; got 99"),
        (needed, usize::MAX, "bytes"),
    ] {
        let mut buffers = [Buffer {
            bytes: &mut memory[..length],
            stride,
        }];
        let error = decoder
            .decode_into(&image, &options, &mut buffers)
            .unwrap_err();
        assert!(error.to_string().contains(why), "{error}");
    }
    assert!(matches!(
        decoder.decode_into(&image, &options, &mut []),
        Err(Error::Request(_))
    ));
    assert!(memory.iter().all(|&byte| byte == 200));
    decoder
        .decode_into(
            &image,
            &options,
            &mut [Buffer {
                bytes: &mut memory,
                stride: 103,
            }],
        )
        .unwrap();
    assert!(
        memory
            .iter()
            .enumerate()
            .all(|(at, &byte)| byte == if at % 103 < 100 { 9 } else { 200 })
    );
}

#[test]
fn a_sink_or_a_progress_callback_can_stop_the_work() {
    let (image, mut decoder) = (gray(), Decoder::default());
    let full = decoder.decode_rows(&image, &with(|_| ()), |_| {
        Err(io::ErrorKind::StorageFull.into())
    });
    assert!(matches!(full, Err(Error::Io(error)) if error.kind() == io::ErrorKind::StorageFull));
    let cancel = with(|o| o.progress = Some(Progress::new(|_| ControlFlow::Break(()))));
    assert!(matches!(
        decoder.decode(&image, &cancel),
        Err(Error::Cancelled)
    ));

    let last = Arc::new(Mutex::new(0.0));
    let seen = last.clone();
    let follow = Progress::new(move |done| {
        *seen.lock().unwrap() = done;
        ControlFlow::Continue(())
    });
    decoder
        .decode(&image, &with(|o| o.progress = Some(follow)))
        .unwrap();
    assert_eq!(*last.lock().unwrap(), 1.0);
}

#[test]
fn a_batch_keeps_its_order_around_a_failure() {
    let (one, two) = (pixel(&[1], &[]), pixel(&[2], &[]));
    let (good, bad) = (DecodeOptions::default(), with(|o| o.reduce = 30));
    let results = Decoder::default().decode_batch([(&one, &good), (&one, &bad), (&two, &good)]);
    let values = results
        .into_iter()
        .map(|result| Some(result.ok()?.planes[0].as_bytes()[0]));
    assert_eq!(Vec::from_iter(values), [Some(1), None, Some(2)]);
}

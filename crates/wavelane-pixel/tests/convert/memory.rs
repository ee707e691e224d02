//! Strides, threads, wrong sizes, and moving channels.

use fastrand::Rng;
use wavelane_pixel::{Converter, Format, Plane};

use crate::{HD, convert, named, options, random, reference};

const GAP: usize = 5;

/// The planes of an unpadded picture, with marked bytes between their rows.
fn padded(format: Format, bytes: &[u8], width: u32, height: u32) -> Vec<Plane<Vec<u8>>> {
    let pad = |plane: Plane<&[u8]>| Plane {
        bytes: Vec::from_iter(plane.bytes.chunks(plane.stride)).join(&[0x5a; GAP][..]),
        width: plane.width,
        height: plane.height,
        stride: plane.stride + GAP,
    };
    format
        .planes(bytes, width, height)
        .unwrap()
        .into_iter()
        .map(pad)
        .collect()
}

fn lend(planes: &mut [Plane<Vec<u8>>]) -> Vec<Plane<&mut [u8]>> {
    let lent = planes.iter_mut().map(|it| Plane {
        bytes: &mut it.bytes[..],
        width: it.width,
        height: it.height,
        stride: it.stride,
    });
    lent.collect()
}

fn view(planes: &[Plane<Vec<u8>>]) -> Vec<Plane<&[u8]>> {
    let viewed = planes.iter().map(|it| Plane {
        bytes: &it.bytes[..],
        width: it.width,
        height: it.height,
        stride: it.stride,
    });
    viewed.collect()
}

#[test]
fn strides_and_threads_change_nothing_and_gaps_are_kept() {
    let names = [
        "srgb8",
        "sbgra8",
        "planar-srgb8",
        "linear-rgba32f",
        "nv12",
        "i420",
        "i422",
        "yuyv",
        "p010",
    ];
    let pool = rayon::ThreadPoolBuilder::new()
        .num_threads(3)
        .build()
        .unwrap();
    for (from, to) in names
        .iter()
        .flat_map(|a| names.map(|b| (named(a), named(b))))
    {
        for (width, height) in [(1, 1), (34, 4), (531, 251)] {
            let input = random(&mut Rng::with_seed(1), from, width, height);
            let wanted = convert(from, to, &options(HD), &input, width, height);
            let (width, height) = (width as u32, height as u32);
            let mut output = padded(to, &vec![0; wanted.len()], width, height);
            let (input, converter) = (
                padded(from, &input, width, height),
                Converter::new(from, to, &options(HD)).unwrap(),
            );
            pool.install(|| converter.run_parallel(&view(&input), &mut lend(&mut output)))
                .unwrap();
            for (got, wanted) in output.iter().zip(padded(to, &wanted, width, height)) {
                assert!(
                    got.bytes == wanted.bytes,
                    "{from} to {to}, {width} x {height}"
                );
            }
        }
    }
}

#[test]
fn combine_places_every_byte_and_extract_and_split_return_it() {
    for format in [
        "srgb8", "srgba8", "yuyv", "uyvy", "nv12", "nv21", "i420", "i444", "sabgr16",
    ]
    .map(named)
    {
        for (width, height) in [(1, 1), (5, 3), (64, 2), (131, 5), (1030, 2)] {
            let (planar, size) = (format.planar(), (width as u32, height as u32));
            let input = random(&mut Rng::with_seed(2), planar, width, height);
            let planes = planar.planes(&input, size.0, size.1).unwrap();
            let mut combined = vec![0; format.bytes(size.0, size.1) as usize];
            Converter::combine(format)
                .unwrap()
                .run(
                    &planes,
                    &mut format.planes_mut(&mut combined, size.0, size.1).unwrap(),
                )
                .unwrap();
            let whole = format.planes(&combined, size.0, size.1).unwrap();
            for (channel, plane) in planes.iter().enumerate() {
                for index in 0..(plane.width * plane.height) as usize {
                    let (x, y) = (index % plane.width as usize, index / plane.width as usize);
                    let place = reference::place(format, (width, height), channel, x, y);
                    assert_eq!(
                        reference::sample(format.sample, &combined, place),
                        reference::sample(format.sample, plane.bytes, index)
                    );
                }
                let mut extracted = [Plane {
                    bytes: vec![0; plane.bytes.len()],
                    width: plane.width,
                    height: plane.height,
                    stride: plane.stride,
                }];
                Converter::extract(format, channel)
                    .unwrap()
                    .run(&whole, &mut lend(&mut extracted))
                    .unwrap();
                assert_eq!(extracted[0].bytes, plane.bytes, "{format} {channel}");
            }
            let mut split = vec![0; input.len()];
            Converter::split(format)
                .unwrap()
                .run(
                    &whole,
                    &mut planar.planes_mut(&mut split, size.0, size.1).unwrap(),
                )
                .unwrap();
            assert_eq!(split, input, "{format}");
        }
        assert!(Converter::extract(format, format.channels()).is_err());
    }
    let odd = convert(
        named("i422"),
        named("yuyv"),
        &options(HD),
        &[1, 2, 3, 10, 11, 20, 21],
        3,
        1,
    );
    assert_eq!(odd, [1, 10, 2, 20, 3, 11, 3, 21]);
}

#[test]
fn wrong_memory_is_refused_before_anything_is_written() {
    type Fault = fn(&mut Vec<Plane<Vec<u8>>>, &mut Vec<Plane<Vec<u8>>>);
    let faults: [(Fault, &str); 7] = [
        (
            |from, _| from.truncate(2),
            "input planes: expected 3, got 2",
        ),
        (
            |_, to| to.push(to[1].clone()),
            "output planes: expected 2, got 3",
        ),
        (
            |from, _| from[2].width = 2,
            "size of input plane 2: expected 3 x 2, got 2 x 2",
        ),
        (
            |_, to| to[0].height = 4,
            "size of output plane 0: expected 5 x 3, got 5 x 4",
        ),
        (
            |_, to| to[1].stride = 5,
            "stride of output plane 1: expected at least 6, got 5",
        ),
        (
            |_, to| to[1].bytes.truncate(16),
            "bytes of output plane 1: expected at least 17, got 16",
        ),
        (
            |from, _| from[0].stride = usize::MAX,
            "bytes of input plane 0: expected at least",
        ),
    ];
    for (fault, message) in faults {
        let (mut from, mut to) = (
            padded(named("i420"), &[1; 27], 5, 3),
            padded(named("nv12"), &[0; 27], 5, 3),
        );
        fault(&mut from, &mut to);
        let error = Converter::combine(named("nv12"))
            .unwrap()
            .run(&view(&from), &mut lend(&mut to))
            .unwrap_err();
        assert!(error.to_string().starts_with(message), "{error}");
        assert!(to.iter().all(|plane| !plane.bytes.contains(&1)));
    }
    let error = named("nv12").planes(&[0; 26], 5, 3).unwrap_err();
    assert_eq!(
        error.to_string(),
        "bytes of 5 x 3 nv12: expected 27, got 26"
    );
}

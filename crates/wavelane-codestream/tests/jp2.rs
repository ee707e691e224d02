//! The box reader on hand-built files.

use std::{
    io,
    sync::atomic::{AtomicUsize, Ordering},
};

use wavelane_codestream::{
    Error, Result, Source,
    jp2::{Boxes, ChannelOrder, Color, Container, Resolution},
};

const STREAM: &[u8] = b"\xff\x4f\xff\x51 not parsed here \xff\xd9";

fn boxed(kind: &[u8; 4], body: &[u8]) -> Vec<u8> {
    [&(body.len() as u32 + 8).to_be_bytes(), kind, body].concat()
}

fn long_header(kind: &[u8; 4], body: u64) -> Vec<u8> {
    [&[0, 0, 0, 1], &kind[..], &(body + 16).to_be_bytes()].concat()
}

fn shorts(kind: &[u8; 4], values: &[u16]) -> Vec<u8> {
    boxed(
        kind,
        &Vec::from_iter(values.iter().flat_map(|value| value.to_be_bytes())),
    )
}

/// Everything up to the end of the header box.
fn start(brand: &[u8; 4], header: &[Vec<u8>]) -> Vec<u8> {
    let image = shorts(b"ihdr", &[0, 20, 0, 30, 3, 0x0707, 0]);
    let parts = [
        boxed(b"jP  ", b"\r\n\x87\n"),
        boxed(b"ftyp", &[brand, &[0; 4][..], brand].concat()),
        boxed(b"jp2h", &[image, header.concat()].concat()),
    ];
    parts.concat()
}

fn file(brand: &[u8; 4], header: &[Vec<u8>], after: &[Vec<u8>]) -> Vec<u8> {
    [start(brand, header), boxed(b"jp2c", STREAM), after.concat()].concat()
}

fn read(brand: &[u8; 4], header: &[Vec<u8>], after: &[Vec<u8>]) -> Result<Boxes> {
    Boxes::read(&file(brand, header, after))
}

fn codestream<'a>(bytes: &'a [u8], boxes: &Boxes) -> &'a [u8] {
    &bytes[boxes.codestream.start as usize..boxes.codestream.end as usize]
}

fn sources(order: &ChannelOrder) -> Vec<(u16, Option<u8>)> {
    order
        .channels
        .iter()
        .map(|source| (source.component, source.column))
        .collect()
}

#[test]
fn the_kind_of_file_comes_from_its_bytes() {
    for (brand, container) in [
        (b"jp2 ", Container::Jp2),
        (b"jpx ", Container::Jpx),
        (b"jph ", Container::Jph),
    ] {
        let bytes = file(brand, &[], &[]);
        let boxes = Boxes::read(&bytes).unwrap();
        assert_eq!(
            (boxes.container, codestream(&bytes, &boxes)),
            (container, STREAM)
        );
        assert!(boxes.warnings.is_empty());
    }
    assert_eq!(
        Boxes::read(&STREAM).unwrap().container,
        Container::Codestream
    );
    for other in [&b""[..], b"\x89PNG\r\n\x1a\n and so on"] {
        assert!(matches!(Boxes::read(&other), Err(Error::NotJpeg2000)));
    }
}

#[test]
fn metadata_is_found_wherever_it_lies() {
    let xmp = 0xbe7acfcb_97a9_42e8_9c71_999491e3afac_u128.to_be_bytes();
    let resolution = boxed(b"res ", &shorts(b"resc", &[3, 2, 5, 1, 0x02ff]));
    let after = [
        boxed(b"uuid", &[&xmp[..], b"<x/>"].concat()),
        boxed(b"uuid", b"JpgTiffExif->JP2Exif\0\0II*\0"),
        boxed(b"uuid", b"sixteen bytes idrest"),
        boxed(
            b"asoc",
            &[
                boxed(b"lbl ", b"gml"),
                boxed(b"asoc", &boxed(b"xml ", b"<a/>")),
            ]
            .concat(),
        ),
        [long_header(b"xml ", 4), b"<b/>".into()].concat(),
        b"\0\0\0\0xml <c/>".into(),
    ];
    let Boxes {
        metadata, warnings, ..
    } = read(b"jp2 ", &[resolution], &after).unwrap();
    assert_eq!(
        metadata.capture_resolution,
        Some(Resolution { x: 0.5, y: 150.0 })
    );
    assert_eq!(metadata.xmp.as_deref(), Some(&b"<x/>"[..]));
    assert_eq!(metadata.exif.as_deref(), Some(&b"II*\0"[..]));
    assert_eq!(
        (&metadata.uuids[0].id, &*metadata.uuids[0].data),
        (b"sixteen bytes id", &b"rest"[..])
    );
    assert_eq!(metadata.xml.concat(), b"<a/><b/><c/>");
    assert!(warnings.is_empty());
}

#[test]
fn the_first_colour_specification_wins() {
    let named = |precedence, space| boxed(b"colr", &[1, precedence, 0, 0, 0, 0, space]);
    let profile = |precedence| boxed(b"colr", &[2, precedence, 0, b'p']);
    for (header, space, has_profile) in [
        ([named(0, 17), named(0, 16)], 17, false),
        ([named(0, 16), profile(0)], 16, false),
        ([named(0, 12), profile(1)], 12, true),
        ([profile(0), named(1, 21)], 21, true),
        ([boxed(b"colr", &[99, 0, 0]), named(0, 18)], 18, false),
    ] {
        let boxes = read(b"jp2 ", &header, &[]).unwrap();
        assert_eq!(boxes.color, Some(Color::Enumerated(space)));
        assert_eq!(boxes.metadata.icc.is_some(), has_profile);
    }
}

#[test]
fn definitions_order_the_channels() {
    let definitions = shorts(b"cdef", &[4, 0, 2, 0, 1, 0, 3, 3, 0, 1, 4, 0, 2]);
    let order = read(b"jp2 ", &[definitions], &[])
        .unwrap()
        .channel_order(5)
        .unwrap();
    assert_eq!(
        sources(&order),
        [(3, None), (4, None), (1, None), (2, None)]
    );
    let opacity = order.opacity.unwrap();
    assert_eq!((opacity.source.component, opacity.premultiplied), (0, true));
}

#[test]
fn palettes_are_read_and_their_mappings_repaired() {
    let palette = boxed(
        b"pclr",
        &[0, 2, 2, 9, 0x83, 0x03, 0xff, 0x0f, 0x00, 0x01, 0x07],
    );
    let mapping = |entries: &[u8]| boxed(b"cmap", entries);
    for (mapping, columns, warnings) in [
        (mapping(&[0, 0, 1, 1, 0, 0, 1, 0]), [1, 0], 0),
        (mapping(&[0, 0, 1, 0, 0, 0, 0, 0]), [0, 1], 1),
        (vec![], [0, 1], 1),
    ] {
        let mut boxes = read(b"jp2 ", &[palette.clone(), mapping], &[]).unwrap();
        assert_eq!(
            [&boxes.palette[0].values, &boxes.palette[1].values],
            [&[1023, 1], &[-1, 7]]
        );
        assert_eq!(
            sources(&boxes.channel_order(1).unwrap()),
            columns.map(|c| (0, Some(c)))
        );
        assert_eq!(boxes.warnings.len(), warnings);
    }
    for entry in [[0, 1, 1, 0], [0, 0, 1, 2]] {
        let mut boxes = read(b"jp2 ", &[palette.clone(), mapping(&entry)], &[]).unwrap();
        assert!(matches!(boxes.channel_order(1), Err(Error::Damaged(_))));
    }
}

#[test]
fn palette_entries_beyond_their_depth_are_clamped() {
    let boxes = read(b"jp2 ", &[boxed(b"pclr", &[0, 2, 1, 3, 0x07, 0xc0])], &[]).unwrap();
    assert_eq!(
        (&boxes.palette[0].values[..], boxes.warnings.len()),
        (&[7, 15][..], 1)
    );
}

#[test]
fn harmless_breaches_give_one_warning() {
    let nested = (0..100).fold(vec![], |inner, _| boxed(b"asoc", &inner));
    let short_box = [
        start(b"jp2 ", &[]),
        boxed(b"jp2c", &STREAM[..6]),
        STREAM[6..].into(),
    ];
    for bytes in [
        file(b"jp2 ", &[], &[vec![0]]),
        file(b"jp2 ", &[], &[vec![0; 100]]),
        file(b"jp2 ", &[], &[b"\nendstream\nendobj".into()]),
        file(b"jp2 ", &[], &[boxed(b"jp2c", b"1"), boxed(b"jp2c", b"2")]),
        file(b"jp2 ", &[], &[shorts(b"cdef", &[0])]),
        file(b"jp2 ", &[], &[nested]),
        file(
            b"jp2 ",
            &[boxed(b"res ", &shorts(b"resd", &[1, 0, 1, 0, 0]))],
            &[],
        ),
        short_box.concat(),
    ] {
        let boxes = Boxes::read(&bytes).unwrap();
        assert_eq!(
            (codestream(&bytes, &boxes), boxes.warnings.len()),
            (STREAM, 1),
            "{boxes:?}"
        );
    }
}

#[test]
fn a_cut_is_truncation_until_the_codestream_starts() {
    let bytes = file(b"jp2 ", &[shorts(b"cdef", &[0])], &[]);
    let first = bytes.len() - STREAM.len();
    for length in 1..bytes.len() {
        match Boxes::read(&&bytes[..length]) {
            Ok(boxes) => {
                assert!(length >= first && boxes.codestream == (first as u64..length as u64))
            }
            Err(error) => assert!(length < first && matches!(error, Error::Truncated(_))),
        }
    }
}

#[test]
fn features_of_other_parts_are_named() {
    for (brand, after, name) in [
        (b"jpx ", boxed(b"ftbl", &[]), "fragment table"),
        (b"jpx ", boxed(b"comp", &[]), "compositing"),
        (b"jpx ", boxed(b"jp2c", STREAM), "several codestreams"),
        (
            b"jpx ",
            boxed(b"jplh", &[]).repeat(2),
            "several compositing layers",
        ),
        (b"jpx ", boxed(b"jplh", &boxed(b"opct", &[2])), "chroma-key"),
        (
            b"jpx ",
            boxed(b"jpch", &boxed(b"pxfm", &[])),
            "floating-point",
        ),
        (b"mjp2", vec![], "Motion JPEG 2000"),
        (b"\x1b[2J", vec![], r"'\x1b[2J'"),
    ] {
        let error = read(brand, &[], &[after]).unwrap_err();
        assert!(
            matches!(&error, Error::Unsupported(what) if what.contains(name)),
            "{error}"
        );
    }
}

/// `head`, then a hole of zeros, then `tail`.
struct Sparse {
    head: Vec<u8>,
    hole: u64,
    tail: Vec<u8>,
    reads: AtomicUsize,
}

impl Source for Sparse {
    fn size(&self) -> io::Result<u64> {
        Ok((self.head.len() + self.tail.len()) as u64 + self.hole)
    }

    fn read_at(&self, offset: u64, buffer: &mut [u8]) -> io::Result<()> {
        self.reads.fetch_add(1, Ordering::Relaxed);
        for (at, byte) in (offset..).zip(buffer) {
            *byte = match at.checked_sub(self.head.len() as u64 + self.hole) {
                Some(at) => self.tail[at as usize],
                None => self.head.get(at as usize).copied().unwrap_or(0),
            };
        }
        Ok(())
    }
}

#[test]
fn a_huge_box_is_stepped_over_unread() {
    let hole = 5 << 30;
    let head = [start(b"jp2 ", &[]), long_header(b"xml ", hole)].concat();
    let source = Sparse {
        head,
        hole,
        tail: boxed(b"jp2c", STREAM),
        reads: 0.into(),
    };
    let boxes = Boxes::read(&source).unwrap();
    let size = source.size().unwrap();
    assert_eq!(boxes.codestream, size - STREAM.len() as u64..size);
    assert_eq!(boxes.warnings, ["ignored metadata beyond 128 MiB"]);
    assert_eq!(source.reads.into_inner(), 2);
}

#[test]
fn changed_bytes_never_break_the_channel_order() {
    let header = [
        boxed(b"pclr", &[0, 1, 2, 7, 7, 1, 2]),
        boxed(b"cmap", &[0, 0, 1, 0, 0, 0, 1, 1, 0, 1, 0, 0]),
        shorts(b"cdef", &[3, 0, 0, 2, 1, 0, 1, 2, 1, 0]),
    ];
    let (valid, mut rng) = (file(b"jpx ", &header, &[]), fastrand::Rng::with_seed(1));
    for _ in 0..20_000 {
        let mut bytes = valid.clone();
        for _ in 0..2 {
            bytes[rng.usize(12..valid.len())] = [rng.u8(..4), rng.u8(..)][rng.usize(..2)];
        }
        let Ok(mut boxes) = Boxes::read(&bytes) else {
            continue;
        };
        let Ok(order) = boxes.channel_order(2) else {
            continue;
        };
        assert!(!order.channels.is_empty());
        for source in order
            .channels
            .iter()
            .chain(order.opacity.as_ref().map(|o| &o.source))
        {
            assert!(source.component < 2);
            assert!(
                source
                    .column
                    .is_none_or(|c| !boxes.palette[usize::from(c)].values.is_empty())
            );
        }
    }
}

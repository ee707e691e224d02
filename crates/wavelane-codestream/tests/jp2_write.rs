//! The box writer, against the standard's bytes and the reader.

use wavelane_codestream::{Component, jp2::*};

const STREAM: &[u8] = b"\xff\x4f\xff\x51 not parsed here \xff\xd9";
const BYTE: Component = Component {
    depth: 8,
    signed: false,
    dx: 1,
    dy: 1,
};

fn rgb<'a>(components: &'a [Component], metadata: &'a Metadata) -> Description<'a> {
    Description {
        width: 30,
        height: 20,
        components,
        color: Color::Enumerated(16),
        is_unknown: false,
        colors: 3,
        opacity: None,
        metadata,
    }
}

fn file(description: Description, container: Container) -> (Vec<u8>, Vec<String>) {
    let mut warnings = Vec::new();
    let boxes = description.boxes(container, &mut warnings);
    let header = codestream_box(Some(STREAM.len() as u64));
    ([&boxes, &header, STREAM].concat(), warnings)
}

fn holds(file: &[u8], part: &[u8]) -> bool {
    file.windows(part.len()).any(|window| window == part)
}

fn profile(kind: &[u8; 12], tags: &[&[u8; 4]]) -> Vec<u8> {
    let mut bytes = [&[0; 12][..], kind, &[0; 107], &[tags.len() as u8]].concat();
    bytes.extend(
        tags.iter()
            .flat_map(|tag| [**tag, [0; 4], [0; 4]])
            .flatten(),
    );
    bytes
}

#[test]
fn the_plainest_file_has_the_bytes_of_annex_i() {
    let expected = [
        &b"\0\0\0\x0cjP  \r\n\x87\n\0\0\0\x14ftypjp2 \0\0\0\0jp2 \0\0\0\x2djp2h"[..],
        b"\0\0\0\x16ihdr\0\0\0\x14\0\0\0\x1e\0\x03\x07\x07\0\0\0\0\0\x0fcolr\x01\0\0\0\0\0\x10",
        b"\0\0\0\x1fjp2c",
        STREAM,
    ];
    let written = file(rgb(&[BYTE; 3], &Metadata::default()), Container::Jp2);
    assert_eq!(written, (expected.concat(), Vec::new()));
}

#[test]
fn a_long_codestream_has_an_extended_length() {
    assert_eq!(codestream_box(None), b"\0\0\0\0jp2c");
    assert_eq!(codestream_box(Some(0xffff_fff7)), b"\xff\xff\xff\xffjp2c");
    let long = b"\0\0\0\x01jp2c\0\0\0\x01\0\0\0\x08";
    assert_eq!(codestream_box(Some(0xffff_fff8)), long);
}

#[test]
fn metadata_depths_and_channels_read_back() {
    let tags = [b"rXYZ", b"gXYZ", b"bXYZ", b"rTRC", b"gTRC", b"bTRC"];
    let metadata = Metadata {
        icc: Some(profile(b"mntrRGB XYZ ", &tags).into()),
        xmp: Some(b"<x/>"[..].into()),
        exif: Some(b"II*\0"[..].into()),
        geojp2: Some(b"MM\0*"[..].into()),
        xml: vec![b"<y/>"[..].into()],
        uuids: vec![UuidBox {
            id: [7; 16],
            data: b"own"[..].into(),
        }],
        ..Metadata::default()
    };
    let deep = Component {
        depth: 12,
        signed: true,
        ..BYTE
    };
    let components = [BYTE, BYTE, BYTE, BYTE, deep];
    let mut description = rgb(&components, &metadata);
    description.opacity = Some(Opacity {
        source: ChannelSource {
            component: 0,
            column: None,
        },
        premultiplied: true,
    });
    let (bytes, warnings) = file(description, Container::Jph);
    let mut boxes = Boxes::read(&bytes).unwrap();
    let order = boxes.channel_order(5).unwrap();
    assert_eq!(order.opacity, description.opacity);
    assert!(order.channels.iter().map(|it| it.component).eq(1..5));
    assert_eq!(
        (boxes.container, &boxes.metadata),
        (Container::Jph, &metadata)
    );
    assert!(holds(&bytes, b"bpcc\x07\x07\x07\x07\x8b") && holds(&bytes, b"colr\x02"));
    assert!(warnings.is_empty() && boxes.warnings.is_empty());
}

#[test]
fn resolutions_are_kept_as_exactly_as_the_box_allows() {
    let read_back = |x, y| {
        let metadata = Metadata {
            capture_resolution: Some(Resolution { x, y }),
            ..Metadata::default()
        };
        let (bytes, warnings) = file(rgb(&[BYTE; 3], &metadata), Container::Jp2);
        let found = Boxes::read(&bytes).unwrap().metadata.capture_resolution;
        assert_eq!(found.is_some(), warnings.is_empty());
        let exponents = &bytes[bytes.len() - STREAM.len() - 10..][..2];
        assert!(found.is_none() || y < 1.0 || exponents.iter().all(|&it| it < 128));
        found.map(|it| (it.x / x - 1.0).abs().max((it.y / y - 1.0).abs()))
    };
    for dots in [1.0, 72.0, 127.0, 300.0, 401.0, 9600.0, 65521.0] {
        assert!(read_back(dots / 0.0254, dots).unwrap() < 1e-14);
    }
    assert!(read_back(3937007.874, 0.000123456789).unwrap() < 1e-7);
    for wrong in [0.0, -1.0, f64::NAN, f64::INFINITY, 1e200] {
        assert_eq!(read_back(wrong, 1.0), None);
    }
}

#[test]
fn colour_beyond_part_1_is_kept_with_a_warning() {
    let mut metadata = Metadata::default();
    let mut lab = rgb(&[BYTE; 3], &metadata);
    lab.color = Color::Lab(Some([(100, 0), (255, 128), (255, 128)]));
    let (bytes, warnings) = file(lab, Container::Jp2);
    let boxes = Boxes::read(&bytes).unwrap();
    assert_eq!(
        (boxes.container, boxes.color, warnings.len()),
        (Container::Jpx, Some(lab.color), 1)
    );

    metadata.icc = Some(profile(b"scnrRGB Lab ", &[b"A2B0"]).into());
    for (container, count) in [(Container::Jp2, 1), (Container::Jph, 0)] {
        let (bytes, warnings) = file(rgb(&[BYTE; 3], &metadata), container);
        let boxes = Boxes::read(&bytes).unwrap();
        assert_eq!(
            (boxes.container, &boxes.metadata, warnings.len()),
            (container, &metadata, count)
        );
    }
}

#[test]
fn rebranding_changes_nothing_else() {
    let with_tail = |container| {
        let bytes = file(rgb(&[BYTE; 3], &Metadata::default()), container).0;
        [&bytes[..], b"\0\0\0\x0bown!abc"].concat()
    };
    for (from, to) in [
        (Container::Jp2, Container::Jph),
        (Container::Jph, Container::Jp2),
    ] {
        let (old, mut new, mut warnings) = (with_tail(from), Vec::new(), Vec::new());
        let boxes = Boxes::read(&old).unwrap();
        let rebranded = Rebranded::new(&old, &boxes, to, &mut warnings).unwrap();
        rebranded.write_before(&mut new).unwrap();
        new.extend([&codestream_box(Some(STREAM.len() as u64)), STREAM].concat());
        rebranded.write_after(&mut new).unwrap();
        assert_eq!((new, warnings), (with_tail(to), Vec::new()));
    }
}

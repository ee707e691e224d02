//! The presets, against the standards that they stand for.

use serde_json::json;

use crate::{encode::photo, support::*};

/// The marker segments of a codestream's main header, and the length of each tile-part.
fn structure(file: &[u8]) -> (Vec<&[u8]>, Vec<usize>) {
    let number = |at: usize, size| big_endian(&file[at..at + size], size, false)[0] as usize;
    let (mut at, mut segments, mut parts) = (2, Vec::new(), Vec::new());
    while file[at + 1] != 0xd9 {
        if file[at + 1] == 0x90 {
            parts.push(number(at + 6, 4));
            at += number(at + 6, 4);
        } else {
            segments.push(&file[at..at + 2 + number(at + 2, 2)]);
            at += 2 + number(at + 2, 2);
        }
    }
    (segments, parts)
}

fn find<'a>(segments: &[&'a [u8]], code: u8) -> Option<&'a [u8]> {
    segments.iter().find(|it| it[1] == code).map(|it| &it[4..])
}

#[test]
fn archive_is_layered_marked_and_verified() {
    let folder = photo();
    folder
        .run("encode a.ppm -o a.jp2 --preset archive")
        .says(0, &["every sample exact"]);
    let coding = folder.info("a.jp2")["coding"].take();
    assert_eq!(
        json!([
            coding["layers"],
            coding["block_styles"],
            coding["progression"]
        ]),
        json!([12, ["segmentation"], "RPCL"])
    );
    let file = folder.read("a.jp2");
    assert!(count(&file, b"\xff\x91") >= 36 && count(&file, b"\xff\x92") >= 36);
    folder
        .run("encode a.ppm -o a.jph --preset archive")
        .says(0, &["every sample exact"]);
    folder.refuses(
        "encode a.ppm -o b.jp2 --preset archive --ratio 9",
        2,
        &["lossless"],
    );
}

#[test]
fn dicom_is_bare_and_has_a_small_lowest_resolution() {
    let folder = Folder::with(&[b"P5 4097 70 255 ", &[9; 4097 * 70][..]].concat());
    let info = folder.encode("in", "a.jhc", "--preset dicom");
    assert_eq!(
        json!([info["coding"]["levels"], info["coding"]["progression"]]),
        json!([7, "RPCL"])
    );
    let file = folder.read("a.jhc");
    let (segments, parts) = structure(&file);
    assert!(find(&segments, 0x55).is_some() && parts.len() == 8);
    let piped = folder
        .run("encode in -o - --preset dicom")
        .succeeds_silently();
    assert!(piped.stdout.starts_with(b"\xff\x4f"));

    folder.refuses("encode in -o b.jp2 --preset dicom", 2, &["bare codestream"]);
    folder.refuses("encode in -o b.jhc --preset dicom --no-tlm", 2, &["TLM"]);
    folder.refuses(
        "encode in -o b.jhc --preset dicom --levels 6",
        1,
        &["7 levels"],
    );
    folder.write("in", b"abcd");
    folder.refuses(
        "encode in -o b.j2k --preset dicom --from srgba8 --size 1x1",
        1,
        &["three"],
    );
}

#[test]
fn cinema_follows_table_a_46() {
    let folder = Folder::with(b"P6 2 1 255 \xff\xff\xff\xff\xff\xff");
    let order_at_4k = b"\0\0\0\x01\x06\x03\x04\x06\0\0\x01\x07\x03\x04";
    for (name, profile, levels, order) in [("2k", 3, 5, None), ("4k", 4, 6, Some(&order_at_4k[..]))]
    {
        let info = folder.encode("in", "a.j2c", &format!("--preset cinema{name}"));
        assert_eq!(
            json!([info["coding"]["profile"], info["color"]]),
            json!([profile, "xyz"])
        );
        let file = folder.read("a.j2c");
        let (segments, parts) = structure(&file);
        let style = [
            &[1, 4, 0, 1, 1, levels, 3, 3, 0, 0, 0x77][..],
            &vec![0x88; levels.into()],
        ];
        assert_eq!(find(&segments, 0x52).unwrap(), style.concat());
        assert_eq!(
            (find(&segments, 0x5f), parts.len()),
            (order, 3 * (profile - 2))
        );
        assert!(find(&segments, 0x55).is_some());
        // sRGB's white at 48 of 52.37 cd/m2, under a power of 1 / 2.6.
        let white = little_endian(&folder.components("a.j2c"), 2, false);
        let expected = [3883, 3883, 3960, 3960, 4092, 4092];
        assert!(
            white.iter().zip(expected).all(|(a, b)| a.abs_diff(b) <= 1),
            "{white:?}"
        );
    }
    for (options, status, word) in [
        ("cinema2k --ht", 2, "classic"),
        ("cinema4k --fps 48", 2, "30 frames"),
        ("cinema2k --bytes 1302084", 2, "250 Mbit/s"),
        ("cinema2k --block 64", 2, "32 x 32"),
        ("geo --fps 25", 2, "frame rate"),
    ] {
        folder.refuses(
            &format!("encode in -o b.j2c --preset {options}"),
            status,
            &[word],
        );
    }
    folder.write("in", &[b"P5 2049 1 255 ", &[0; 2049][..]].concat());
    folder.refuses("encode in -o b.j2c --preset cinema2k", 1, &["2048 x 1080"]);
}

#[test]
fn noise_stays_within_the_cinema_caps() {
    let mut random = fastrand::Rng::with_seed(46);
    // Grey noise puts all its bits into one component.
    for copies in [1, 3] {
        let values = (0..1024 * 512 * 3 / copies).flat_map(|_| vec![random.u16(..4096); copies]);
        let folder = Folder::with(&Vec::from_iter(values.flat_map(u16::to_le_bytes)));
        folder.encode(
            "in",
            "a.j2c",
            "--preset cinema2k --fps 60 --from xyz12 --size 1024x512",
        );
        let file = folder.read("a.j2c");
        let largest = structure(&file).1.into_iter().max().unwrap();
        assert!(file.len() <= 520_833 && largest <= 416_666);
        assert!(
            file.len() > 515_000 || largest > 412_000,
            "{} {largest}",
            file.len()
        );
    }
}

//! The kinds of TIFF that `encode` reads, on files built field by field.

use crate::support::*;

type Fields<'a> = &'a [(u16, &'a [u16])];

/// A big-endian file with a page for each list of fields. All share one strip, of one row.
fn tiff(width: u16, strip: &[u8], pages: &[Fields]) -> Vec<u8> {
    let first = (8 + strip.len() as u32).to_be_bytes();
    let (mut file, size) = ([b"MM\0*", &first, strip].concat(), [strip.len() as u16]);
    for (index, fields) in pages.iter().enumerate() {
        let usual: Fields = &[(256, &[width]), (257, &[1]), (273, &[8]), (279, &size)];
        let fields = Vec::from_iter(usual.iter().chain(*fields).map(|&(tag, values)| {
            let bytes = values.iter().flat_map(|value| value.to_be_bytes());
            (tag, 3, values.len(), bytes.collect())
        }));
        let link = file.len() + 2 + 12 * fields.len();
        file.extend(directory(file.len(), &fields));
        let next = if index + 1 < pages.len() {
            file.len()
        } else {
            0
        };
        file[link..link + 4].copy_from_slice(&(next as u32).to_be_bytes());
    }
    file
}

/// Encodes a file of two pixels, and checks the warning, the colour space and the components.
#[track_caller]
fn check(strip: &[u8], fields: Fields, warning: &str, (color, depth): (&str, u8), coded: &[u8]) {
    let folder = Folder::with(&tiff(2, strip, &[fields]));
    let done = folder.run("encode in -o a.jp2").says(0, &[warning]);
    assert_eq!(
        done.stderr.is_empty(),
        warning.is_empty(),
        "{}",
        done.stderr
    );
    let info = folder.info("a.jp2");
    assert!(
        info["color"] == color && info["components"][0]["depth"] == depth,
        "{info}"
    );
    assert_eq!(folder.components("a.jp2"), coded);
}

#[test]
fn samples_of_any_depth_keep_their_values() {
    check(&[0x40], &[], "", ("gray", 1), &[0, 1]);
    check(&[0x02], &[(266, &[2])], "", ("gray", 1), &[0, 1]);
    check(
        b"\x12\x3a\xbc",
        &[(258, &[12])],
        "",
        ("gray", 12),
        b"\x23\x01\xbc\x0a",
    );
    check(
        &[0x7f],
        &[(258, &[4]), (339, &[2])],
        "",
        ("gray", 4),
        &[7, 0xff],
    );
    check(b"abcdef", &[(258, &[24])], "", ("gray", 24), b"cba\0fed\0");
    let bands: Fields = &[(258, &[8]), (262, &[2]), (277, &[5]), (338, &[0, 0])];
    check(b"abcdeABCDE", bands, "", ("rgb", 8), b"aAbBcCdDeE");
}

#[test]
fn colour_is_brought_into_a_form_that_jp2_has() {
    check(&[0x40], &[(262, &[0])], "", ("gray", 1), &[1, 0]);
    check(
        &[0, 9],
        &[(258, &[8]), (262, &[0])],
        "inverted",
        ("gray", 8),
        &[255, 246],
    );
    let palette: Fields = &[(262, &[3]), (320, &[257, 514, 771, 1028, 1285, 65535])];
    check(
        &[0x80],
        palette,
        "palette",
        ("rgb", 8),
        &[2, 1, 4, 3, 255, 5],
    );
    let lab: Fields = &[(258, &[8]), (262, &[8]), (277, &[3])];
    check(
        &[9, 0, 255, 8, 1, 128],
        lab,
        "JPX",
        ("lab", 8),
        &[9, 8, 128, 129, 127, 0],
    );
}

#[test]
fn compressions_are_undone() {
    let deflated = miniz_oxide::deflate::compress_to_vec_zlib(b"\x01\xff\0\x02", 6);
    let predicted: Fields = &[(258, &[16]), (259, &[8]), (317, &[2])];
    check(&deflated, predicted, "", ("gray", 16), b"\xff\x01\x01\x02");
    check(
        &[128, 255, 7],
        &[(258, &[8]), (259, &[32773])],
        "",
        ("gray", 8),
        &[7, 7],
    );
    // Codes of nine bits: clear, 7, 8 and the end.
    check(
        b"\x80\x01\xc1\x10\x10",
        &[(258, &[8]), (259, &[5])],
        "",
        ("gray", 8),
        &[7, 8],
    );

    let mut damaged = deflated;
    *damaged.last_mut().unwrap() ^= 1;
    Folder::with(&tiff(2, &damaged, &[predicted])).refuses("encode in -o a.jp2", 1, &["damaged"]);
}

#[test]
fn nothing_is_dropped_in_silence() {
    let (bytes, overview): (Fields, Fields) = (&[(258, &[8])], &[(254, &[1])]);
    let folder = Folder::with(&tiff(2, &[0x40, 9], &[&[], overview, bytes]));
    folder.refuses("encode in -o a.jp2", 1, &["2 pages", "--page"]);
    folder.encode("in", "a.jp2", "--page 2");
    assert_eq!(folder.components("a.jp2"), [0x40, 9]);

    folder.write(
        "in",
        &tiff(2, &[0x40], &[&[(274, &[6]), (33723, &[1])], &[(254, &[4])]]),
    );
    folder
        .run("encode in -o b.jp2")
        .says(0, &["mask", "orientation", "IPTC"]);
}

#[test]
fn a_cut_or_mangled_file_gives_an_error_or_a_picture() {
    let fields: Fields = &[
        (258, &[8; 3]),
        (259, &[32773]),
        (262, &[2]),
        (277, &[3]),
        (278, &[1]),
    ];
    let (file, mut random) = (
        tiff(2, b"\x05abcdef", &[fields]),
        fastrand::Rng::with_seed(6),
    );
    let folder = Folder::with(&file[..file.len() - 1]);
    folder.refuses("encode in -o a.jp2", 1, &["truncated"]);
    for index in 0..300 {
        let mut mangled = file.clone();
        for _ in 0..2 {
            mangled[random.usize(4..file.len())] = [random.u8(..9), random.u8(..)][index % 2];
        }
        folder.write(&format!("all/{index}.tif"), &mangled);
    }
    folder
        .run("encode all -o out/{stem}.jp2")
        .says(1, &["of 300 files failed"]);
}

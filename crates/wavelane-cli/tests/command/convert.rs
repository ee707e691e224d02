//! `wavelane convert`, and the formats in every file type.

use std::{io::Write, process::Stdio};

use crate::support::{Done, Folder, SAMPLE, Source, after, open_tiff, read_png};

impl Folder {
    /// Converts with no warning, and returns the output.
    #[track_caller]
    fn convert(&self, input: &str, output: &str, options: &str) -> Vec<u8> {
        self.run(&format!("convert {input} -o {output} --force {options}"))
            .succeeds_silently();
        self.read(output)
    }
}

#[track_caller]
fn read(input: &[u8], options: &str) -> Vec<u8> {
    Folder::with(input).convert("in", "out.raw", options)
}

fn floats(values: &[f32]) -> Vec<u8> {
    values
        .iter()
        .flat_map(|value| value.to_le_bytes())
        .collect()
}

fn npy(header: &str, samples: &[u8]) -> Vec<u8> {
    [
        b"\x93NUMPY\x01\0",
        &[header.len() as u8, 0][..],
        header.as_bytes(),
        samples,
    ]
    .concat()
}

#[test]
fn every_file_type_returns_what_was_written() {
    let folder = Folder::with(SAMPLE);
    for (extension, formats) in [
        ("png", "srgb8 sgraya16 linear-rgba16"),
        (
            "tif",
            "srgba8 srgb12 sgray16s linear-rgb16f premul-rgba32f cmyk8",
        ),
        ("pnm", "sgray8 srgb10 srgba16 cmyk8"),
        ("pfm", "linear-rgb32f linear-gray32f"),
        ("npy", "sgray8 srgb16s srgba16"),
        ("y4m", "i420 i422p10 i444 sgray16"),
    ] {
        for format in formats.split(' ') {
            // The height is odd, and a small limit makes many strips.
            let options = format!("--format {format} --region 200,100,91,75");
            let (raw, file) = (folder.decode("a.raw", &options), format!("a.{extension}"));
            let written = folder.decode(&file, &options);
            let options = format!("--format {format} --memory-limit 300K");
            // TIFF does not say what its floats mean.
            let is_vague = extension == "tif" && format.ends_with('f');
            let reading = options.clone() + if is_vague { " --quiet" } else { "" };
            assert!(
                folder.convert(&file, "b.raw", &reading) == raw,
                "{format} in {extension}"
            );
            let again = folder.convert(
                "a.raw",
                &format!("b.{extension}"),
                &format!("{options} --from {format} --size 91x75"),
            );
            assert!(
                matches!(extension, "png" | "tif") || again == written,
                "{format} in {extension}"
            );
        }
    }
}

#[test]
fn converting_equals_decoding_to_the_format() {
    let folder = Folder::with(SAMPLE);
    folder.decode("a.png", "");
    for options in [
        "--format nv12 --matrix bt601 --range full --siting center",
        "--format p010",
        "--format planar-srgb16f --scale 2 --offset -1,0,1",
        "--format linear-gray32f --luminance 709",
    ] {
        assert!(
            folder.convert("a.png", "b.raw", options) == folder.decode("a.raw", options),
            "{options}"
        );
    }
}

#[test]
fn video_defaults_to_bt709_limited_left() {
    let pixels = [255, 0, 0, 0, 0, 0];
    assert_eq!(
        read(&pixels, "--from srgb8 --size 2x1 --format nv12"),
        [63, 16, 109, 212]
    );
    let options = "--from srgb8 --size 2x1 --format nv12 --matrix 601 --range full --siting center";
    assert_eq!(read(&pixels, options), [76, 0, 106, 192]);
}

#[test]
fn other_types_hold_floats_as_their_specifications_say() {
    let folder = Folder::with(&floats(&[0.0, 0.25, 0.5, 0.75, 1.0, 2.0]));
    let from = "--from linear-rgb32f --size 1x2 --format";
    let pfm = folder.convert("in", "a.pfm", &format!("{from} linear-rgb32f"));
    assert_eq!(
        after("PF\n1 2\n-1.0\n", &pfm),
        floats(&[0.75, 1.0, 2.0, 0.0, 0.25, 0.5])
    );
    let planar = folder.convert("in", "a.npy", &format!("{from} planar-linear-rgb32f"));
    assert!(
        planar[10..].starts_with(b"{'descr': '<f4', 'fortran_order': False, 'shape': (3, 2, 1), }")
    );
    assert_eq!(planar[128..], floats(&[0.0, 0.75, 0.25, 1.0, 0.5, 2.0]));
    assert_eq!(
        folder.convert(
            "a.npy",
            "b.raw",
            "--from planar-linear-rgb32f --format linear-rgb32f"
        ),
        folder.read("in")
    );
    let tiff =
        open_tiff(folder.convert("in", "a.tif", &format!("{from} linear-rgb32f"))).read_image();
    assert!(
        matches!(tiff, Ok(tiff::decoder::DecodingResult::F32(it)) if it == [0.0, 0.25, 0.5, 0.75, 1.0, 2.0])
    );
    let (png, _) = read_png(&folder.convert("in", "a.png", &format!("{from} linear-rgb8")));
    assert_eq!(png.gama_chunk.map(png::ScaledFloat::into_value), Some(1.0));
}

#[test]
fn text_headers_may_be_written_in_any_way() {
    let inputs: [&[u8]; 10] = [
        b"P5 2 1 255 \x0a\xff",
        b"P5\r\n# by hand\r\n2 1\r\n255\r\n\x0a\xff",
        b"P5\n2#width\n\t1\n255\r\x0a\xff",
        b"P5\n2 1\n51\n\x02\x33\n",
        b"P5\n2 1\n1020\n\x00\x28\x03\xfc",
        b"P2\n2 1\n510\n 20 # dark\n510",
        b"P7\r\nHEIGHT 1\r\n# c\r\nWIDTH 2\r\nDEPTH 1\r\nMAXVAL 255\r\nTUPLTYPE GRAYSCALE\r\nENDHDR\r\n\x0a\xff",
        b"YUV4MPEG2 Cmono  H1 W2 XYSCSS=x\r\nFRAME Ip\n\x0a\xff",
        &npy("{\"shape\":(1L,2L,1L),\"fortran_order\":False,\"descr\":\">u2\"}\n", b"\x0a\x0a\xff\xff"),
        &npy("{'descr': '|u1', 'fortran_order': False, 'shape': (1, 2), }\n", b"\x0a\xff"),
    ];
    for input in inputs {
        assert_eq!(
            read(input, "--format sgray8"),
            [10, 255],
            "{}",
            input.escape_ascii()
        );
    }
    for bitmap in [&b"P1\n3 2\n101\n0 1 1"[..], b"P4\n3 2\n\xa0\x60"] {
        assert_eq!(read(bitmap, "--format sgray8"), [0, 255, 0, 255, 0, 0]);
    }
    assert_eq!(
        read(
            b"Pf\n1 2\n1\n\x3f\x80\0\0\x3f\0\0\0",
            "--format linear-gray32f"
        ),
        floats(&[0.5, 1.0])
    );
    let doubles = npy(
        "{'descr': '<f8', 'fortran_order': False, 'shape': (1, 1), }\n",
        &0.5f64.to_le_bytes(),
    );
    assert_eq!(read(&doubles, "--from sgray32f --format sgray8"), [128]);
    Folder::with(&doubles)
        .run("convert in -o a.raw --format sgray8")
        .says(0, &["linear-gray32f", "--from"]);
}

#[test]
fn a_film_keeps_its_frames_and_what_it_states() {
    let header = "YUV4MPEG2 W2 H2 F30000:1001 Ip A4:3 C420jpeg XCOLORRANGE=FULL\n";
    let film = [
        header.as_bytes(),
        b"FRAME\n\x01\x02\x03\x04\x80\x80FRAME\n\x05\x06\x07\x08\x80\x80",
    ]
    .concat();
    let folder = Folder::with(&film);
    assert_eq!(folder.convert("in", "a.y4m", "--format i420"), film);
    assert_eq!(
        folder.convert("in", "a.raw", "--format sgray8"),
        [1, 2, 3, 4, 5, 6, 7, 8]
    );
    folder
        .run("convert in -o b.raw --format sgray8 --range limited")
        .says(0, &["range full"]);
    folder.refuses("convert in -o a.png --format srgb8", 1, &["2 frames"]);
}

#[test]
fn a_subsampled_file_goes_to_y4m_as_it_is() {
    let mut source = Source::new(5, 3, 3, 8);
    source.0.coding.color_transform = false;
    source.0.components[1..]
        .iter_mut()
        .for_each(|it| it.subsampling = [2, 2]);
    let folder = Folder::with(&source.codestream());
    let header = "YUV4MPEG2 W5 H3 F25:1 Ip A1:1 C420mpeg2 XCOLORRANGE=FULL\nFRAME\n";
    assert_eq!(
        after(header, &folder.decode("a.y4m", "")),
        folder.decode("a.raw", "--components-as-coded")
    );
    folder
        .run("decode in -o b.raw --format nv12 --matrix 2020")
        .says(0, &["matrix 601"]);
}

#[test]
fn bad_inputs_and_calls_write_nothing() {
    let png = Folder::with(SAMPLE).decode("a.png", "--reduce 3");
    let cases: [(&[u8], &str, i32, &[&str]); 18] = [
        (
            &[0; 26],
            "--from nv12 --size 5x3",
            1,
            &["expected 27", "got 26"],
        ),
        (
            &[0; 28],
            "--from nv12 --size 5x3",
            1,
            &["expected 27", "got 28"],
        ),
        (
            &[0; 28],
            "--from srgba32f --size 4294967295x4294967295",
            1,
            &["got 28"],
        ),
        (&[0; 28], "--size 5x3", 2, &["--from"]),
        (&[0; 28], "--from rgb --size 5x3", 2, &["linear-rgba"]),
        (&[0; 28], "", 1, &["--from and --size"]),
        (&png, "--scale 2", 2, &["floats"]),
        (&png, "--from srgba8", 1, &["laid out as srgb8"]),
        (&png[..png.len() / 2], "", 1, &["truncated"]),
        (SAMPLE, "", 1, &["wavelane decode"]),
        (
            b"P6\n2 2\n255\nabc",
            "",
            1,
            &["truncated", "expected 12", "got 3"],
        ),
        (b"P5\n0 2\n255\n", "", 1, &["0 x 2"]),
        (
            b"P5\n1 1\n1023\n\x04\x00",
            "",
            1,
            &["at most 1023", "got 1024"],
        ),
        (b"P2\n4000000000 4000000000\n9\n1", "", 1, &["truncated"]),
        (b"P5\n\x1b[2J 1\n255\n", "", 1, &["\\u{1b}"]),
        (
            b"YUV4MPEG2 W2 H2\nFRAME\nabc",
            "",
            1,
            &["expected 6", "got 3"],
        ),
        (b"YUV4MPEG2 W2 H2 C411\nFRAME\nabcdef", "", 1, &["411"]),
        (
            &npy(
                "{'descr': '|u1', 'fortran_order': True, 'shape': (1, 1)}",
                b"a",
            ),
            "",
            1,
            &["Fortran"],
        ),
    ];
    for (input, options, status, words) in cases {
        Folder::with(input).refuses(
            &format!("convert in -o a.raw --format srgb8 {options}"),
            status,
            words,
        );
    }
    let folder = Folder::with(&png);
    for (output, format, advice) in [
        ("png", "sbgr8", ".npy"),
        ("png", "srgb32f", ".tif"),
        ("npy", "nv12", ".raw"),
        ("y4m", "srgb8", ".raw"),
        ("tif", "i420", ".y4m"),
    ] {
        folder.refuses(
            &format!("convert in -o a.{output} --format {format}"),
            1,
            &[format, advice],
        );
    }
    folder.write("a.png", &png);
    folder.refuses(
        "convert a.png -o a.png --format srgb8 --force",
        1,
        &["also an input"],
    );
}

#[test]
fn pipes_work_at_both_ends() {
    let pipe = |input: &[u8]| {
        let folder = Folder::with(b"");
        let mut child = folder
            .command("convert - -o - --from sbgr8 --size 1x1 --format srgb8")
            .stdin(Stdio::piped())
            .spawn()
            .unwrap();
        child.stdin.take().unwrap().write_all(input).unwrap();
        Done::from(child.wait_with_output().unwrap())
    };
    assert_eq!(
        pipe(b"abc").succeeds_silently().stdout,
        b"P6\n1 1\n255\ncba"
    );
    assert!(
        pipe(b"abcd")
            .says(1, &["expected 3 bytes"])
            .stdout
            .is_empty()
    );
}

#[test]
fn a_tiff_may_have_planes_of_tiles() {
    // 17 x 17 pixels in tiles of 16 x 16; each of the twelve tiles is filled with its number.
    let (offsets, counts, tiles) = (8u32, 8 + 48, 8 + 96);
    let mut file = [&b"II*\0"[..], &(tiles + 12 * 256u32).to_le_bytes()].concat();
    file.extend((0..12).flat_map(|tile| (tiles + 256 * tile).to_le_bytes()));
    file.extend(256u32.to_le_bytes().repeat(12));
    file.extend((0..12).flat_map(|tile| [tile; 256]));
    let sizes = [
        (256u16, 1u32, 17),
        (257, 1, 17),
        (258, 1, 8),
        (262, 1, 2),
        (277, 1, 3),
        (284, 1, 2),
    ];
    let places = [
        (322, 1, 16),
        (323, 1, 16),
        (324, 12, offsets),
        (325, 12, counts),
    ];
    file.extend([10, 0]);
    for (tag, count, value) in sizes.into_iter().chain(places) {
        file.extend(
            [
                &tag.to_le_bytes()[..],
                &[4, 0],
                &count.to_le_bytes(),
                &u32::to_le_bytes(value),
            ]
            .concat(),
        );
    }
    file.extend([0; 4]);
    let tiles = (0..17 * 17).map(|at| (at / 17 / 16 * 2 + at % 17 / 16) as u8);
    assert_eq!(
        read(&file, "--format srgb8"),
        Vec::from_iter(tiles.flat_map(|tile| [tile, tile + 4, tile + 8]))
    );
}

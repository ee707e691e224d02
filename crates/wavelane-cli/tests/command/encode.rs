//! `wavelane encode`.

use serde_json::json;

use crate::support::*;

/// A folder whose `a.ppm` is a photograph of 256 x 256.
pub fn photo() -> Folder {
    let folder = Folder::with(SAMPLE);
    folder.decode("a.ppm", "--reduce 1");
    folder
}

#[test]
fn every_file_type_keeps_its_values_depth_and_sign() {
    let new = |components, depth| Source::new(37, 21, components, depth);
    for (source, names) in [
        (new(3, 8), "a.png a.tif a.ppm a.npy"),
        (new(4, 16), "a.png a.tif a.pam a.npy"),
        (new(3, 12), "a.png a.tif a.ppm"),
        (new(1, 1), "a.png a.tif a.pgm a_0.pgx"),
        (new(2, 5), "a.png a.tif a.pam"),
        (new(13, 16).signed(), "a.tif a.npy"),
        (new(1, 8).signed(), "a.tif a.npy a_0.pgx"),
        (new(1, 27).signed(), "a_0.pgx"),
        (Source::new(1, 1, 1, 8), "a.png a.tif a.pgm"),
    ] {
        let folder = Folder::with(&source.codestream());
        let expected = (
            folder.components("in"),
            folder.info("in")["components"].take(),
        );
        for name in names.split(' ') {
            let output = name.replace("_0", "");
            folder.run(&format!("decode in -o {output}")).says(0, &[]);
            for coded in ["b.jp2", "b.jhc"] {
                let components = folder.encode(name, coded, "")["components"].take();
                assert!(
                    (folder.components(coded), components) == expected,
                    "{name} {:?}",
                    expected.1
                );
            }
        }
    }
}

#[test]
fn raw_video_is_coded_plane_by_plane() {
    let folder = Folder::with(b"ABCDEFGHIuvUVwxWX");
    let info = folder.encode(
        "in",
        "a.jp2",
        "--from nv12 --size 3x3 --matrix 601 --range full",
    );
    assert_eq!(
        (&info["color"], &info["components"][2]["subsampling"]),
        (&json!("sycc"), &json!([2, 2]))
    );
    assert_eq!(folder.components("a.jp2"), b"ABCDEFGHIuUwWvVxX");
}

#[test]
fn headers_may_be_written_in_any_way() {
    let inputs: [&[u8]; 7] = [
        b"PG ML +12 2 1\n\x00\x0a\x0f\xff",
        b"PG ML + 12 2 1\r\n\x00\x0a\x0f\xff",
        b"PG LM 12  2 1\n\x0a\x00\xff\x0f",
        b"PG ML+12 2 1\n\x00\x0a\x0f\xff",
        b"P2\r\n2 1\r\n4095\r\n10 # dark\r\n4095",
        b"P5\r\n2 1\r\n4095\r\n\x00\x0a\x0f\xff",
        b"\x93NUMPY\x01\0\x37\0{'descr':'<i8','fortran_order':False,'shape':(1,2)}    \x0a\0\0\0\0\0\0\0\xff\x0f\0\0\0\0\0\0",
    ];
    for input in inputs {
        let folder = Folder::with(input);
        let depth = if input[0] == b'P' { "" } else { "--depth 13" };
        folder.encode("in", "a.j2k", depth);
        assert_eq!(folder.components("a.j2k"), b"\x0a\0\xff\x0f");
    }
    let odd = Folder::with(b"P5 1 1 1000 \x03\xe8");
    odd.run("encode in -o a.j2k")
        .says(0, &["1023 and not 1000"]);
    assert_eq!(odd.components("a.j2k"), b"\xe8\x03");
}

#[test]
fn the_name_picks_the_container_and_the_coder() {
    let folder = photo();
    for (name, options, container, coder) in [
        ("a.JP2", "", "jp2", "classic"),
        ("a.jph", "", "jph", "ht"),
        ("a.j2k", "", "codestream", "classic"),
        ("a.j2c", "--ht", "codestream", "ht"),
        ("a.jhc", "", "codestream", "ht"),
    ] {
        let info = folder.encode("a.ppm", name, options);
        let found = [&info["container"], &info["coding"]["block_coder"]];
        assert_eq!(found, [container, coder]);
        assert_eq!(info["coding"]["reversible"], true);
    }
    let piped = folder.run("encode a.ppm -o -").succeeds_silently();
    assert!(piped.stdout == folder.read("a.JP2"));
    folder.run("encode a.ppm -o b.jp2 --ht").says(0, &[".jph"]);
}

#[test]
fn coding_options_reach_the_file() {
    let folder = photo();
    let options = "--tile 100x64 --levels 2 --block 32x16 --block-style bypass,segmentation \
        --precincts 32,64x128 --progression pcrl --layers 3 --component-transform false";
    let expected = json!({
        "tile_size": [100, 64], "levels": 2, "block_size": [32, 16], "progression": "PCRL",
        "block_styles": ["bypass", "segmentation"], "layers": 3, "component_transform": false,
        "precinct_sizes": [[32, 32], [64, 128], [64, 128]],
    });
    let info = folder.encode("a.ppm", "a.j2k", options);
    for (key, value) in expected.as_object().unwrap() {
        assert_eq!(&info["coding"][key], value);
    }
    // TLM, PLT, SOT, SOP and EPH. Only the first two can also turn up in coded data.
    let counts = |options| {
        folder.write("flat", b"P6 2 2 255 aaaaaaaaaaaa");
        folder.encode("flat", "a.j2k", &format!("--levels 1 {options}"));
        [0x55, 0x58, 0x90, 0x91, 0x92].map(|code| count(&folder.read("a.j2k"), &[0xff, code]))
    };
    assert_eq!(counts(""), [1, 1, 1, 0, 0]);
    assert_eq!(
        counts("--no-tlm --sop --tile-parts resolution"),
        [0, 2, 2, 6, 0]
    );
    assert_eq!(counts("--no-plt --eph"), [1, 0, 1, 0, 6]);
}

#[test]
fn a_rate_is_met_and_verifying_reports_the_psnr() {
    let folder = photo();
    folder.decode("a.png", "--reduce 1");
    for (name, slack) in [("a.jp2", 0.99), ("a.jph", 0.97)] {
        for (rate, budget) in [("--bytes 20K", 20480.0), ("--ratio 16", 12288.0)] {
            folder.encode("a.png", name, rate);
            let size = folder.read(name).len() as f64;
            assert!(
                (budget * slack..=budget).contains(&size),
                "{name} {rate}: {size}"
            );
        }
        let done = folder.run(&format!(
            "encode a.png -o {name} --force --psnr 38 --verify"
        ));
        folder
            .run(&format!("decode {name} -o b.ppm --force"))
            .succeeds_silently();
        let pairs = folder.read("a.ppm").into_iter().zip(folder.read("b.ppm"));
        let error: f64 = pairs.map(|(a, b)| f64::from(a.abs_diff(b)).powi(2)).sum();
        let psnr = 10.0 * (255.0 * 255.0 * 196608.0 / error).log10();
        assert!((38.0..38.5).contains(&psnr), "{psnr}");
        done.says(0, &[&format!("PSNR {psnr:.2} dB")]);
    }
    folder
        .run("encode a.ppm -o b.jp2 --verify")
        .says(0, &["every sample exact"]);
}

#[test]
fn bits_below_those_that_a_png_calls_significant_are_not_dropped_unasked() {
    let mut file = Vec::new();
    let mut png = png::Encoder::new(&mut file, 2, 1);
    png.set_depth(png::BitDepth::Sixteen);
    let mut png = png.write_header().unwrap();
    png.write_chunk(png::chunk::sBIT, &[12]).unwrap();
    png.write_image_data(&[0x12, 0x34, 0x12, 0x35]).unwrap();
    png.finish().unwrap();
    let folder = Folder::with(&file);
    folder.refuses("encode in -o a.jp2", 1, &["sBIT", "--depth 16"]);
    for (depth, samples) in [(16, b"\x34\x12\x35\x12"), (12, b"\x23\x01\x23\x01")] {
        folder.encode("in", "a.jp2", &format!("--depth {depth}"));
        assert_eq!(folder.components("a.jp2"), samples);
    }
}

#[test]
fn bad_inputs_and_calls_write_nothing() {
    let (gray, png) = (
        b"P5 2 1 65535 \x10\0\0\0",
        photo().decode("a.png", "--reduce 3"),
    );
    let film = b"YUV4MPEG2 W1 H1 Cmono\nFRAME\naFRAME\nb";
    let mut huge = Vec::new();
    let mut header = png::Encoder::new(&mut huge, 60_000, 60_000)
        .write_header()
        .unwrap();
    header.write_chunk(png::chunk::IDAT, b"x").unwrap();
    drop(header);
    let cases: [(&[u8], &str, i32, &[&str]); 18] = [
        (&huge, "", 1, &["too short"]),
        (gray, "--depth 12", 1, &["4096"]),
        (gray, "--depth 17", 1, &["16 bits"]),
        (b"P5 1 1 1023 \x04\0", "", 1, &["1024"]),
        (b"PG ML -4 1 1\n\x08", "", 1, &["8"]),
        (b"Pf 1 1 -1 \0\0\0\0", "", 1, &["floats", "convert"]),
        (&gray[..15], "", 1, &["truncated"]),
        (&png[..png.len() - 20], "", 1, &["truncated"]),
        (SAMPLE, "", 1, &["wavelane transcode"]),
        (film, "", 1, &["2 pages", "--page"]),
        (film, "--page 3", 1, &["no page 3"]),
        (gray, "--bytes 20", 1, &["20"]),
        (gray, "--device gpu", 1, &["processor"]),
        (gray, "--ratio 5 --psnr 40", 2, &["--psnr"]),
        (gray, "--ratio nan", 2, &["above zero"]),
        (gray, "--block 48", 2, &["powers of two"]),
        (gray, "--ht --layers 2", 2, &["layer"]),
        (gray, "--fps 24", 2, &["--preset"]),
    ];
    for (input, options, status, words) in cases {
        Folder::with(input).refuses(&format!("encode in -o a.j2k {options}"), status, words);
    }
    let folder = Folder::with(film);
    folder.refuses("encode in -o a.png", 2, &["jp2, jph"]);
    folder.encode("in", "a.j2k", "--page 2");
    assert_eq!(folder.components("a.j2k"), b"b");
}

#[test]
fn a_folder_gives_the_same_files_as_one_call_for_each() {
    let folder = photo();
    folder.write("all/notes.txt", b"Not a picture.");
    folder.write("all/ruined.png", b"");
    for side in 1..70 {
        let header = format!("P5 {side} 9 255 ");
        let samples = &folder.read("a.ppm")[..9 * side];
        folder.write(
            &format!("all/{side}"),
            &[header.as_bytes(), samples].concat(),
        );
    }
    let words = ["ruined.png", "1 of 71 files failed"];
    folder
        .run("encode all a.ppm -o out/{stem}.jp2 --threads 3")
        .says(1, &words);
    assert_eq!(folder.list("out").len(), 70);
    for (input, stem) in [("all/1", "1"), ("all/69", "69"), ("a.ppm", "a")] {
        folder.encode(input, "one.jp2", "--threads 1");
        assert!(folder.read("one.jp2") == folder.read(&format!("out/{stem}.jp2")));
    }
}

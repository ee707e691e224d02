//! Wrong calls, limits, devices, `info` and the generated help.

use serde_json::{Value, json};
use wavelane_testkit::{Options, flat};

use crate::support::*;

#[test]
fn a_wrong_call_exits_with_2() {
    let folder = Folder::with(SAMPLE);
    for (arguments, word) in [
        ("decode in", "--output"),
        ("decode in -o a.jpg", "png, tif"),
        ("decode in -o out/", "out/{stem}.png"),
        ("decode in in -o a.png", "{stem}"),
        ("decode . -o a.png", "{stem}"),
        ("decode - - -o {stem}.png", "only once"),
        ("decode in -o a.png --format bgr", "srgba8"),
        ("decode in -o a.png --region 1,2,3", "--region"),
        ("decode in -o a.png --region 1,2,0,3", "--region"),
        ("decode in -o a.png --fit 9x9 --reduce 1", "--fit"),
        ("decode in -o a.png --layers 0", "--layers"),
        ("decode in -o a.png --window 0,9", "--format"),
        ("decode in -o a.png --format srgb8 --window 9,9", "--window"),
        ("decode in -o a.png --assume-color mauve", "sycc"),
        ("decode in -o a.png --threads 0", "--threads"),
        ("decode in -o a.png --memory-limit lots", "512M"),
    ] {
        folder.refuses(arguments, 2, &[word]);
    }
    let output = folder
        .command("info in")
        .env("WAVELANE_SIMD", "mmx")
        .output()
        .unwrap();
    Done::from(output).says(2, &["WAVELANE_SIMD", "mmx"]);
}

#[test]
fn a_failed_input_exits_with_1_and_is_named() {
    let folder = Folder::with(SAMPLE);
    folder.write("text.jp2", b"These are not the bytes of a picture.");
    folder.refuses("decode absent.jp2 -o a.png", 1, &["absent.jp2"]);
    folder.refuses(
        "decode text.jp2 -o a.png",
        1,
        &["text.jp2", "not a JPEG 2000"],
    );
    folder.refuses("decode in -o a.png --reduce 6", 1, &["in:", "5"]);
    folder.refuses(
        "decode in -o a.png --region 500,0,20,20",
        1,
        &["in:", "region"],
    );
    folder.refuses("decode in -o absent/a.png", 1, &["absent/a.png"]);
}

#[test]
fn a_gpu_is_never_quietly_replaced() {
    let folder = Folder::with(SAMPLE);
    let listing = String::from_utf8(folder.run("devices").stdout).unwrap();
    assert!(listing.starts_with("CPU "), "{listing}");
    if listing.matches("not usable: ").count() == 3 {
        folder.refuses(
            "decode in -o a.raw --device gpu",
            1,
            &["GPU: none can be used", "CUDA: "],
        );
    } else {
        assert!(folder.decode("a.raw", "--device gpu") == folder.decode("a.raw", "--device cpu"));
    }
    assert!(folder.decode("a.raw", "--device cpu") == folder.decode("a.raw", "--device auto"));
}

#[test]
fn the_limit_is_on_memory_and_not_on_size() {
    let mut options = Options::new(200_000, 100_000, 1, 8);
    options.coding.style.levels = 9;
    let folder = Folder::with(&flat(&options));
    folder.refuses(
        "decode in -o a.tif --memory-limit 1M",
        1,
        &["--memory-limit"],
    );
    let window = folder.decode("a.raw", "--region 150000,90000,30,20 --memory-limit 64M");
    assert_eq!(window, [128; 600]);
    after(
        "P5\n391 196\n255\n",
        &folder.decode("a.pgm", "--fit 256x128 --memory-limit 64M"),
    );
}

#[test]
fn info_gives_a_line_of_json_for_each_good_file() {
    let folder = Folder::with(SAMPLE);
    folder.write("deep", &Source::new(7, 5, 1, 13).signed().codestream());
    let text = folder
        .run("info in absent deep --json")
        .says(1, &["absent"])
        .text();
    let files: Vec<Value> = text
        .lines()
        .map(|line| serde_json::from_str(line).unwrap())
        .collect();
    let [photo, deep] = &files[..] else {
        panic!("{text}")
    };
    assert_eq!(
        (&photo["container"], &photo["width"]),
        (&json!("jp2"), &json!(512))
    );
    assert_eq!(
        (&photo["color"], &photo["coding"]["layers"]),
        (&json!("rgb"), &json!(3))
    );
    let component =
        json!({"width": 7, "height": 5, "depth": 13, "signed": true, "subsampling": [1, 1]});
    assert_eq!(deep["components"], json!([component]));

    let text = folder.run("info in").succeeds_silently().text();
    for fact in ["512 x 512", "3, 8-bit unsigned", "9/7", "NASA"] {
        assert!(text.contains(fact), "{text}");
    }
}

#[test]
fn text_from_a_file_or_its_name_cannot_steer_the_terminal() {
    let mut file = SAMPLE.to_vec();
    let comment = file.windows(6).position(|text| text == b"Eileen").unwrap();
    file[comment..comment + 6].copy_from_slice(b"\x1b[2J\x9b\n");
    let folder = Folder::with(&file);
    for arguments in ["info in", "info in --json", "info \x1b[2J\u{9b}"] {
        let done = folder.run(arguments);
        let text = done.stderr.clone() + &done.text();
        assert!(
            text.contains("[2J") && !text.contains(['\x1b', '\u{9b}']),
            "{text:?}"
        );
    }
}

#[test]
fn completions_and_the_manual_know_the_options() {
    let folder = Folder::with(&[]);
    assert!(
        folder
            .run("completions bash")
            .succeeds_silently()
            .text()
            .contains("--components-as-coded")
    );
    let manual = folder.run("man").succeeds_silently().text();
    for text in [
        ".TH wavelane 1",
        r"\-\-assume\-signed",
        r"\-\-json",
        r"\-\-memory\-limit",
    ] {
        assert!(manual.contains(text), "{text}");
    }
}

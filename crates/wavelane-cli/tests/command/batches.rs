//! Several inputs, folders and patterns.

use wavelane_testkit::{Options, flat};

use crate::support::*;

#[test]
fn a_folder_gives_the_same_files_as_one_call_for_each() {
    let folder = Folder::with(&[]);
    // More than one batch of small images, and one image that is streamed.
    let mut inputs: Vec<_> = (0..70)
        .map(|i| Source::new(9 + i, 8, 1 + i as usize % 2 * 2, 12).codestream())
        .collect();
    inputs.insert(30, flat(&Options::new(1500, 1500, 1, 8)));
    for (index, input) in inputs.iter().enumerate() {
        folder.write(&format!("series/{index:02}.bin"), input);
    }
    folder.write("series/notes.txt", b"Not a picture.");
    folder
        .run("decode series -o out/new/{stem}.png")
        .succeeds_silently();
    assert_eq!(folder.list("out/new").len(), inputs.len());
    for index in [0, 1, 30, 31, 70] {
        folder.write("in", &inputs[index]);
        assert!(folder.read(&format!("out/new/{index:02}.png")) == folder.decode("one.png", ""));
    }
}

#[test]
fn bad_files_are_listed_and_the_rest_are_done() {
    let folder = Folder::with(SAMPLE);
    for (name, bytes) in [
        ("a", SAMPLE),
        ("cut", &SAMPLE[..9000]),
        ("empty", &[]),
        ("z", SAMPLE),
    ] {
        folder.write(&format!("scans/{name}.JP2"), bytes);
    }
    let words = [
        "cut.JP2: truncated",
        "empty.JP2",
        "absent",
        "3 of 5 files failed",
    ];
    folder
        .run("decode scans absent -o out/{stem}.tif")
        .says(1, &words);
    assert_eq!(folder.list("out"), ["a.tif", "z.tif"]);
    assert!(folder.read("out/z.tif") == folder.decode("one.tif", ""));
}

#[test]
fn a_folder_with_nothing_to_decode_is_a_failure() {
    let folder = Folder::with(&[]);
    folder.write("top/below/a.jp2", SAMPLE);
    folder.refuses("decode top -o {stem}.png", 1, &["top", "subfolders"]);
}

//! The command's readers of PNG, TIFF, PNM, PGX, npy and y4m. A file is written whole, or not at all.

#![no_main]

use std::fs;

libfuzzer_sys::fuzz_target!(|data: &[u8]| {
    let folder = tempfile::tempdir().unwrap();
    let (input, output) = (folder.path().join("in"), folder.path().join("out.jph"));
    fs::write(&input, data).unwrap();
    let words = "wavelane --threads 1 --memory-limit 256M encode --verify".split(' ');
    let files = [input.into(), "-o".into(), output.clone().into()];
    let status = wavelane_cli::run(words.map(Into::into).chain(files));
    assert!(status <= 1, "the call is wrong");
    assert_eq!(
        fs::read_dir(&folder).unwrap().count(),
        1 + usize::from(status == 0)
    );
    assert_eq!(wavelane::Image::open(output).is_ok(), status == 0);
});

//! `wavelane transcode`.

use wavelane_testkit::jp2::boxed;

use crate::support::*;

#[test]
fn pixels_and_boxes_survive_both_ways() {
    let own = boxed(b"own ", b"after the codestream");
    let folder = Folder::with(&[SAMPLE, &own].concat());
    let (pixels, before) = (folder.components("in"), folder.info("in"));
    folder
        .run("transcode in -o a.jph --to ht")
        .says(0, &["layers"]);
    folder
        .run("transcode a.jph -o b.jp2 --to classic")
        .succeeds_silently();
    for (name, container, coder) in [("a.jph", "jph", "ht"), ("b.jp2", "jp2", "classic")] {
        let info = folder.info(name);
        assert_eq!(
            [&info["container"], &info["coding"]["block_coder"]],
            [container, coder]
        );
        assert_eq!(info["metadata"], before["metadata"]);
        assert!(folder.components(name) == pixels && folder.read(name).ends_with(&own));
    }
}

#[test]
fn the_name_picks_the_container() {
    let folder = Folder::with(&Source::new(40, 30, 3, 12).codestream());
    for (name, container) in [("a.jhc", "codestream"), ("a.jph", "jph")] {
        folder
            .run(&format!("transcode in -o {name} --to ht"))
            .succeeds_silently();
        assert_eq!(folder.info(name)["container"], container);
        assert!(folder.components(name) == folder.components("in"));
    }
    let piped = folder.run("transcode in -o - --to ht").succeeds_silently();
    assert!(piped.stdout == folder.read("a.jhc"));
    folder.refuses("transcode a.jph -o b.jph --to classic", 2, &[".jp2"]);
    folder.refuses("transcode in -o b.jph", 2, &["--to"]);
}

#[test]
fn a_cut_file_is_listed_and_the_rest_are_done() {
    let folder = Folder::with(SAMPLE);
    folder.write("all/a.jp2", SAMPLE);
    folder.write("all/cut.jp2", &SAMPLE[..9000]);
    let words = ["cut.jp2: truncated", "1 of 2 files failed"];
    folder
        .run("transcode all -o out/{stem}.jph --to ht")
        .says(1, &words);
    assert_eq!(folder.list("out"), ["a.jph"]);
}

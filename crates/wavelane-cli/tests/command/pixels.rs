//! Which values the options ask for, and what becomes of faulty input.

use wavelane_testkit::{Picture, encode, jp2::boxed};

use crate::support::*;

fn bytes(file: &[u8]) -> Vec<i64> {
    big_endian(file, 1, false)
}

#[test]
fn the_palette_and_channel_order_apply_unless_components_are_as_coded() {
    let indices = Source::new(9, 7, 1, 1);
    let palette = boxed(b"pclr", &[0, 2, 3, 7, 7, 7, 10, 20, 30, 40, 50, 60]);
    let mapping = boxed(b"cmap", &[0, 0, 1, 0, 0, 0, 1, 1, 0, 0, 1, 2]);
    let folder = Folder::with(&indices.jp2(16, &[palette, mapping], &[]));
    let colors = indices
        .samples()
        .into_iter()
        .flat_map(|i| [10, 20, 30].map(|c| c + 30 * i));
    assert_eq!(bytes(&folder.decode("a.raw", "")), Vec::from_iter(colors));
    assert_eq!(
        bytes(&folder.decode("a.raw", "--components-as-coded")),
        indices.samples()
    );

    let bgr = Source::new(9, 7, 3, 8);
    let folder = Folder::with(&bgr.jp2(16, &[channel_definitions(&[(0, 3), (0, 2), (0, 1)])], &[]));
    assert_eq!(
        read_png(&folder.decode("a.png", "")).1,
        bgr.interleaved(&[2, 1, 0])
    );
    assert_eq!(
        read_png(&folder.decode("a.png", "--components-as-coded")).1,
        bgr.samples()
    );
}

#[test]
fn sycc_stays_as_coded_in_a_type_with_one_plane() {
    let source = Source::new(9, 7, 3, 8);
    let file = Folder::with(&source.jp2(18, &[], &[])).decode("a.tif", "--components-as-coded");
    assert_eq!(tiff_samples(&mut open_tiff(file)), source.samples());
}

#[test]
fn subsampled_sycc_becomes_rgb() {
    let mut options = Source::new(5, 3, 3, 8).0;
    options.coding.color_transform = false;
    options.components[1].subsampling = [2, 2];
    options.components[2].subsampling = [2, 2];
    let bare = encode(&options, |c, _, _| [100, 90, 200][c]).bytes;
    let color = wavelane_testkit::jp2::enumerated_color(18);
    let folder = Folder::with(&wavelane_testkit::jp2::wrap(&options, &bare, &[color], &[]));
    let rgb = [201, 62, 33].repeat(15);
    assert_eq!(folder.decode("a.raw", ""), rgb);
    assert_eq!(
        folder.decode("a.raw", "--assume-color rgb"),
        [100, 90, 200].repeat(15)
    );
    let planes = [&[100; 15][..], &[90; 6], &[200; 6]].concat();
    assert_eq!(folder.decode("a.raw", "--components-as-coded"), planes);
    folder.refuses("decode in -o a.tif --components-as-coded", 1, &[".pgx"]);
    assert_eq!(
        Folder::with(&bare).decode("a.raw", "--assume-color sycc"),
        rgb
    );
}

#[test]
fn a_format_maps_the_full_range_or_the_window() {
    let values = [-2048, -100, 0, 155, 2047];
    let input = encode(&Source::new(5, 1, 1, 12).signed().0, |_, x, _| {
        values[x as usize]
    });
    let folder = Folder::with(&input.bytes);
    let rgb = [0, 121, 128, 137, 255].map(|gray| [gray; 3]);
    assert_eq!(folder.decode("a.raw", "--format srgb8"), rgb.as_flattened());
    let rgba = [0, 0, 100, 255, 255].map(|gray| [gray, gray, gray, 255]);
    assert_eq!(
        folder.decode("a.raw", "--format srgba8 --window -100,155"),
        rgba.as_flattened()
    );
}

#[test]
fn the_sign_can_be_overridden() {
    let source = Source::new(9, 7, 1, 13);
    let file = Folder::with(&source.codestream()).decode("a.raw", "--assume-signed");
    let signed = source.samples().into_iter().map(|value| value << 51 >> 51);
    assert_eq!(little_endian(&file, 2, true), Vec::from_iter(signed));
}

#[test]
fn region_reduction_layers_and_components_pick_a_part() {
    let mut source = Source::new(90, 70, 4, 8);
    source.0.coding.layers = 3;
    let encoded = Picture::Mixed.encode(&source.0);
    let folder = Folder::with(&encoded.bytes);
    assert_eq!(
        bytes(&folder.decode("a.raw", "--components 3,0")),
        source.interleaved(&[3, 0])
    );

    // The edges 5, 35, 10 and 51 round up to 2, 9, 3 and 13.
    let plane = &encoded.expected(2, Some(2))[3];
    let part: Vec<_> = (3..13)
        .flat_map(|y| (2..9).map(move |x| plane.at(x, y) as u8))
        .collect();
    let file = folder.decode(
        "a.pgm",
        "--components 3 --region 5,10,30,41 --reduce 2 --layers 2",
    );
    assert_eq!(after("P5\n7 10\n255\n", &file), part);
    assert_eq!(
        folder.decode("a.raw", "--fit 23x18"),
        folder.decode("a.raw", "--reduce 2")
    );
    assert_eq!(
        folder.decode("a.raw", "--fit 24x18"),
        folder.decode("a.raw", "--reduce 1")
    );
}

#[test]
fn a_cut_file_is_an_error_unless_partial_is_asked_for() {
    let folder = Folder::with(&SAMPLE[..SAMPLE.len() / 2]);
    folder.refuses("decode in -o a.png", 1, &["in: truncated", "--partial"]);
    folder
        .run("decode in -o a.raw --partial")
        .says(0, &["in: warning: partial picture"]);
    let whole = Folder::with(SAMPLE).decode("a.raw", "");
    let errors = folder
        .read("a.raw")
        .into_iter()
        .zip(&whole)
        .map(|(a, &b)| usize::from(a.abs_diff(b)));
    assert!(errors.sum::<usize>() < 3 * whole.len());
}

#[test]
fn a_damaged_file_is_an_error() {
    let mut source = Source::new(64, 64, 1, 8);
    source.0.coding.style.levels = 0;
    source.0.coding.style.block_style.segmentation = true;
    let mut file = Picture::Noise.encode(&source.0).bytes;
    file[1000..1016].fill(0x55);
    let folder = Folder::with(&file);
    folder.refuses("decode in -o a.png", 1, &["in: damaged"]);
    folder
        .run("decode in -o a.png --partial")
        .says(0, &["partial picture"]);
}

#[test]
fn a_harmless_breach_gives_one_warning() {
    let source = Source::new(40, 30, 1, 8);
    let whole = source.codestream();
    let folder = Folder::with(&whole[..whole.len() - 2]);
    let done = folder
        .run("decode in -o a.raw")
        .says(0, &["in: warning", "EOC"]);
    assert_eq!(done.stderr.lines().count(), 1);
    assert_eq!(bytes(&folder.read("a.raw")), source.samples());
    folder.decode("a.raw", "--quiet");
}

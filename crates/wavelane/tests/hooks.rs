//! Decoding through the `image` crate.

use wavelane_testkit::{Options, encode, jp2};

#[test]
fn the_image_crate_finds_files_by_content_and_gets_full_range_samples() {
    wavelane::register_image_hooks();
    let gray = encode(&Options::new(3, 1, 1, 12), |_, x, _| {
        [0, 2048, 4095][x as usize]
    });
    let picture = image::load_from_memory(&gray.bytes).unwrap();
    assert_eq!(**picture.as_luma16().unwrap(), [0, 32776, 65535]);

    let cmyk = encode(&Options::new(1, 1, 4, 8), |c, _, _| [255, 55, 0, 0][c]);
    let file = jp2::wrap(
        &cmyk.options,
        &cmyk.bytes,
        &[jp2::enumerated_color(12)],
        &[],
    );
    assert_eq!(
        **image::load_from_memory(&file).unwrap().as_rgb8().unwrap(),
        [0, 200, 255]
    );

    let error = image::load_from_memory(&file[..file.len() / 2]).unwrap_err();
    assert!(error.to_string().contains("truncated"), "{error}");
}

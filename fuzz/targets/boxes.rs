//! Boxes and metadata, and the palettes, profiles and colour spaces that they bring into a decode.

#![no_main]

use wavelane::{DecodeOptions, Format, Image};

libfuzzer_sys::fuzz_target!(|data: &[u8]| {
    let Ok(image) = Image::from_bytes(data) else {
        return;
    };
    let rng = &mut wavelane_fuzz::choices(data);
    let names = ["srgb8", "srgba16", "sgray8", "linear-rgba32f"];
    let format = names
        .get(rng.usize(..=names.len()))
        .map(|name| name.parse::<Format>().unwrap());
    let request = DecodeOptions {
        format,
        components_as_coded: false,
        ..wavelane_fuzz::request(&image, rng)
    };
    if let Ok(picture) = wavelane_fuzz::decode(&image, &request) {
        assert_eq!(picture.layout, image.layout(&request).unwrap());
    }
});

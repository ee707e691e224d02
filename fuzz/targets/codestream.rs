//! Markers, tile-parts and packets. Whatever decodes without `partial` must be the same with it.

#![no_main]

use wavelane::{DecodeOptions, Image};
use wavelane_fuzz::{assert_same_samples, choices, decode, request};

libfuzzer_sys::fuzz_target!(|data: &[u8]| {
    let Ok(image) = Image::from_bytes(data) else {
        return;
    };
    let request = request(&image, &mut choices(data));
    if let (Ok(whole), false) = (decode(&image, &request), request.partial) {
        let partial = DecodeOptions {
            partial: true,
            ..request
        };
        assert_same_samples(&whole, &decode(&image, &partial).unwrap());
    }
});

//! Whole files through the fastest instruction set and through plain code.

#![no_main]

use wavelane_fuzz::{choices, compare, request};

libfuzzer_sys::fuzz_target!(|data: &[u8]| {
    if let Ok(image) = wavelane::Image::from_bytes(data) {
        compare(&image, &request(&image, &mut choices(data)));
    }
});

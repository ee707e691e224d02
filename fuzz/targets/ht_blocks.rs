//! The HT block decoder in lanes, against its plain twin, causal or not.

#![no_main]

libfuzzer_sys::fuzz_target!(|data: &[u8]| wavelane_fuzz::compare_blocks(data, 0x08, 0x40));

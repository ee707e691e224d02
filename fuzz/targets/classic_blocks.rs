//! The classic block decoder in lanes, against its plain twin, in all six styles.

#![no_main]

libfuzzer_sys::fuzz_target!(|data: &[u8]| wavelane_fuzz::compare_blocks(data, 0x3F, 0));

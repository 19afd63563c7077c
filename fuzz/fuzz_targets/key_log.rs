#![no_main]

libfuzzer_sys::fuzz_target!(|input: &[u8]| tlscost_fuzz::key_log(input));

//! Refuses an OpenSSL without locks. The `openssl-src` build-dependency, which turns on the older
//! ciphers, also needs this script to exist.

use std::path::Path;
use std::{env, fs};

fn main() {
    println!("cargo::rerun-if-changed=build.rs");
    let include = env::var_os("DEP_OPENSSL_INCLUDE").expect("openssl-sys names its headers");
    let header = fs::read_to_string(Path::new(&include).join("openssl/configuration.h"));
    if header.is_ok_and(|text| !text.contains("define OPENSSL_THREADS")) {
        println!(
            "cargo::error=OpenSSL was built without threads, which +crt-static causes, so tlscost \
             would crash. Use packaging/build for a static binary."
        );
    }
}

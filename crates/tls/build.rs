//! Exists so that the `openssl-src` build-dependency can turn on the older ciphers.

fn main() {
    println!("cargo::rerun-if-changed=build.rs");
}

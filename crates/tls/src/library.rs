//! Starting the library, and saying which one it is.

use std::sync::Once;

use openssl::provider::Provider;
use tlscost_host::machine;
use tlscost_model::summary::Environment;

use super::{ffi, heap};

/// The Configure options that bear on results. Keep in step with `Cargo.toml`.
const CONFIGURE_OPTIONS: &str = "no-shared no-comp no-ec_nistp_64_gcc_128 no-tls-deprecated-ec \
    enable-legacy enable-weak-ssl-ciphers";

/// Must run before any other use of OpenSSL. Later calls do nothing.
pub fn init() {
    static STARTED: Once = Once::new();
    STARTED.call_once(|| {
        heap::install();
        // Without NO_LOAD_CONFIG the machine's openssl.cnf would change results.
        let options = ffi::INIT_NO_LOAD_CONFIG | ffi::INIT_NO_ATEXIT;
        // SAFETY: null settings are allowed.
        unsafe { openssl_sys::OPENSSL_init_ssl(options, std::ptr::null()) };
        for name in ["default", "legacy"] {
            // Dropping a provider unloads it. One that fails to load shows as missing algorithms.
            std::mem::forget(Provider::load(None, name));
        }
    });
}

/// This machine and this build of the library.
pub fn environment() -> Environment {
    let compiler = openssl::version::c_flags().split_whitespace();
    let flags: Vec<&str> = compiler
        .filter(|flag| flag.starts_with("-O") || flag.starts_with("-m") || flag.contains("_ASM"))
        .collect();
    Environment {
        library_version: openssl::version::version().to_owned(),
        library_options: format!("{CONFIGURE_OPTIONS} {}", flags.join(" ")),
        ..machine::describe()
    }
}

pub fn random_bytes(buffer: &mut [u8]) -> anyhow::Result<()> {
    Ok(openssl::rand::rand_bytes(buffer)?)
}

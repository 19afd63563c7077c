//! The CPU's instructions for cryptography, and doing without them.

use super::record::Instructions;

/// The variable that the library reads as it is loaded, and the value that hides AES, SHA and
/// carry-less multiplication from it. See OPENSSL_ia32cap(3); on ARM it leaves NEON at most.
pub const RESTRICTION: Option<(&str, &str)> =
    if cfg!(any(target_arch = "x86_64", target_arch = "x86")) {
        let masks = "~0x200000200000000:~0x60020000000:~0x100000000:~0:~0";
        Some(("OPENSSL_ia32cap", masks))
    } else if cfg!(target_arch = "aarch64") {
        Some(("OPENSSL_armcap", "0x1"))
    } else if cfg!(target_arch = "arm") {
        Some(("OPENSSL_armcap", "0x0"))
    } else {
        None
    };

pub fn is_restricted() -> bool {
    RESTRICTION.is_some_and(|(name, value)| std::env::var_os(name).is_some_and(|set| set == value))
}

/// The variable's name, if the user has set it to something of their own.
pub fn foreign_restriction() -> Option<&'static str> {
    let (name, _) = RESTRICTION?;
    (std::env::var_os(name).is_some() && !is_restricted()).then_some(name)
}

pub fn instructions() -> Instructions {
    let [aes, sha, carryless_multiply] = detect();
    Instructions {
        aes,
        sha,
        carryless_multiply,
        turned_off: is_restricted(),
    }
}

#[cfg(any(target_arch = "x86_64", target_arch = "x86"))]
fn detect() -> [Option<bool>; 3] {
    use std::arch::is_x86_feature_detected as has;
    [has!("aes"), has!("sha"), has!("pclmulqdq")].map(Some)
}

#[cfg(target_arch = "aarch64")]
fn detect() -> [Option<bool>; 3] {
    use std::arch::is_aarch64_feature_detected as has;
    [has!("aes"), has!("sha2"), has!("pmull")].map(Some)
}

/// A 32-bit ARM kernel lists them among the CPU's features.
#[cfg(not(any(target_arch = "x86_64", target_arch = "x86", target_arch = "aarch64")))]
fn detect() -> [Option<bool>; 3] {
    let text = std::fs::read_to_string("/proc/cpuinfo").unwrap_or_default();
    let features = text.lines().find(|line| line.starts_with("Features"));
    ["aes", "sha2", "pmull"].map(|name| Some(features?.split(' ').any(|word| word == name)))
}

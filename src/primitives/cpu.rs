//! The CPU's instructions for cryptography, and doing without them.

use super::record::Instructions;

/// The variable, and its value, that hides the instructions from the library as it is loaded.
pub fn restriction() -> Option<(&'static str, &'static str)> {
    tlscost_tls::library::default().primitives().restriction()
}

pub fn is_restricted() -> bool {
    restriction()
        .is_some_and(|(name, value)| std::env::var_os(name).is_some_and(|set| set == value))
}

/// The variable's name, if the user has set it to something of their own.
pub fn foreign_restriction() -> Option<&'static str> {
    let (name, _) = restriction()?;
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

//! Reserved.

/// The command line, with any study file turned into flags.
pub(super) fn arguments() -> anyhow::Result<Vec<std::ffi::OsString>> {
    Ok(std::env::args_os().collect())
}

//! Reserved.

#[derive(clap::Args)]
pub struct Args {}

/// Parses the command line itself, since a plugin has its own exit codes even for wrong usage.
pub(super) fn main() -> std::process::ExitCode {
    3.into()
}

//! Reserved.

use anyhow::Result;

use super::Status;

#[derive(clap::Args)]
pub struct Args {}

pub(super) fn execute(_args: Args) -> Result<Status> {
    anyhow::bail!("not built")
}

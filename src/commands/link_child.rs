//! `tlscost link-child`: the hidden command that keeps a run's network namespaces.

use anyhow::Result;
use tlscost_engine::link;

use crate::cli::Status;

#[derive(clap::Args)]
pub struct Args {}

/// The parent reports whatever goes wrong between the two.
pub fn execute(_args: Args) -> Result<Status> {
    Ok(link::serve_parent().map_or(Status::NotMeasured, |()| Status::Done))
}

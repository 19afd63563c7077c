//! `tlscost link-child`: the hidden command that keeps a run's network namespaces.

use anyhow::Result;

use super::Status;
use crate::link;

#[derive(clap::Args)]
pub struct Args {}

/// The parent reports whatever goes wrong between the two.
pub(super) fn execute(_args: Args) -> Result<Status> {
    Ok(link::serve_parent().map_or(Status::NotMeasured, |()| Status::Done))
}

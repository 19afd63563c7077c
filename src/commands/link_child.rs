//! `tlscost link-child`: the hidden command that keeps a run's network namespaces.

use anyhow::Result;
use tlscost_engine::link;

use crate::cli::{Command, Status};
use crate::study::Invocation;

#[derive(clap::Args)]
pub struct Args {}

impl Command for Args {
    const NAME: &str = "link-child";
    const IS_HIDDEN: bool = true;

    /// The parent reports whatever goes wrong between the two.
    fn execute(self, _: &Invocation) -> Result<Status> {
        Ok(link::serve_parent().map_or(Status::NotMeasured, |()| Status::Done))
    }
}

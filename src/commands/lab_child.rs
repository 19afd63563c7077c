//! The hidden command that is a run's lab server.

use std::net::IpAddr;

use anyhow::Result;
use tlscost_engine::lab;
use tlscost_tls::ConfOption;

use crate::cli::{Command, Status};
use crate::study::Invocation;

#[derive(clap::Args)]
pub struct Args {
    #[arg(long)]
    openssl_option: Vec<ConfOption>,

    #[arg(long, default_value = "127.0.0.1")]
    listen: IpAddr,
}

impl Command for Args {
    const NAME: &str = lab::CHILD_COMMAND;
    const IS_HIDDEN: bool = true;

    /// The parent reports whatever goes wrong between the two.
    fn execute(self, _: &Invocation) -> Result<Status> {
        let served = lab::serve_parent(self.openssl_option, self.listen);
        Ok(served.map_or(Status::NotMeasured, |()| Status::Done))
    }
}

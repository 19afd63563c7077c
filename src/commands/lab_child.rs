//! The hidden command that is a run's lab server.

use std::ffi::OsString;
use std::net::IpAddr;

use anyhow::Result;
use tlscost_engine::lab;
use tlscost_model::settings::LibraryChoice;
use tlscost_tls::ConfOption;
use tlscost_tls::library::{self, Source};

use crate::cli::{Command, Status};
use crate::study::Invocation;

#[derive(clap::Args)]
pub struct Args {
    #[arg(long)]
    openssl_option: Vec<ConfOption>,

    #[arg(long, default_value = "127.0.0.1")]
    listen: IpAddr,

    /// A build that the parent's command line named. The header may be empty
    #[arg(long, num_args = 3, value_names = ["NAME", "DIR", "HEADER"], allow_hyphen_values = true)]
    allow: Vec<OsString>,
}

impl Command for Args {
    const NAME: &str = lab::CHILD_COMMAND;
    const IS_HIDDEN: bool = true;

    /// The parent reports whatever goes wrong between the two.
    fn execute(self, _: &Invocation) -> Result<Status> {
        for [name, dir, config] in self.allow.as_chunks().0 {
            library::allow(&Source {
                name: name.to_string_lossy().parse::<LibraryChoice>()?.name,
                dir: Some(dir.into()),
                config: (!config.is_empty()).then(|| config.into()),
            });
        }
        let served = lab::serve_parent(self.openssl_option, self.listen);
        Ok(served.map_or(Status::NotMeasured, |()| Status::Done))
    }
}

//! `tlscost run`: what TLS costs one connection at a time. Its summary and view are shared.

mod args;
#[allow(clippy::module_inception, reason = "every command has a `run`")]
mod run;

use anyhow::Result;
use tlscost_model::summary::Comparison;

pub use self::args::Args;
use crate::cli::{Command, Describe, Results, Status, schema_of};
use crate::measurement::{self, present::SAMPLES};
use crate::study::Invocation;

impl Command for Args {
    const NAME: &str = "run";
    const SCHEMA: Option<Describe> = schema_of::<Comparison>();
    const RESULTS: Option<Results> = Some(SAMPLES);

    fn execute(self, invocation: &Invocation) -> Result<Status> {
        let (request, options) = self.request(invocation)?;
        measurement::execute(request, &self.results, |header| run::probe(header, options))
    }
}

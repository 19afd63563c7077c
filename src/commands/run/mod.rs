//! `tlscost run`: what TLS costs one connection at a time. Its summary and view are shared.

mod args;

use anyhow::Result;
use tlscost_engine::client::Probe;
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
        measurement::execute(request, &self.results, |header| {
            let mut probe = Probe::new(&header.plan, options)?;
            header.lab_environment = probe.lab_environment.take();
            probe.stamp(&mut header.plan)?;
            Ok(probe)
        })
    }
}

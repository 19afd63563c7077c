//! `tlscost page`: what HTTPS costs for a whole page. Its summary and view are those of `run`.

mod args;
mod run;

use anyhow::Result;
use tlscost_model::summary::Comparison;

pub use self::args::Args;
use self::run::PageSampler;
use crate::cli::{Command, Describe, Results, Status, schema_of};
use crate::measurement::{self, present::SAMPLES};
use crate::study::Invocation;

impl Command for Args {
    const NAME: &str = "page";
    const SCHEMA: Option<Describe> = schema_of::<Comparison>();
    const RESULTS: Option<Results> = Some(SAMPLES);

    fn execute(self, invocation: &Invocation) -> Result<Status> {
        let (request, options) = self.request(invocation)?;
        measurement::execute(request, &self.results, |header| {
            PageSampler::new(&header.plan, options)
        })
    }
}

//! `tlscost page`: what HTTPS costs for a whole page. Its summary and view are those of `run`.

mod args;
mod run;

use anyhow::Result;
use schemars::SchemaGenerator;
use tlscost_model::summary::Summary;

pub use self::args::Args;
use self::run::PageSampler;
use crate::cli::{Command, Describe, Results, Status};
use crate::measurement::conduct::conduct;
use crate::measurement::present::SAMPLES;
use crate::study::Invocation;

impl Command for Args {
    const NAME: &str = "page";
    const SCHEMA: Option<Describe> = Some(SchemaGenerator::into_root_schema_for::<Summary>);
    const RESULTS: Option<Results> = Some(SAMPLES);

    fn execute(self, _: &Invocation) -> Result<Status> {
        let request = self.request()?;
        conduct(request.plan, request.notes, &self.results, |header| {
            PageSampler::new(&header.plan, request.options)
        })
    }
}

//! `tlscost page`: what HTTPS costs for a whole page. Its summary and view are those of `run`.

pub mod args;
mod run;

use anyhow::Result;

pub use self::args::Args;
use self::run::PageSampler;
use crate::cli::Status;
use crate::measurement::conduct::conduct;

pub fn execute(args: Args) -> Result<Status> {
    let request = args.request()?;
    conduct(request.plan, request.notes, &args.results, |header| {
        PageSampler::new(&header.plan, request.options)
    })
}

impl crate::cli::Command for Args {
    const NAME: &str = "page";
    const SCHEMA: Option<crate::cli::Describe> =
        Some(schemars::SchemaGenerator::into_root_schema_for::<tlscost_model::summary::Summary>);
    const RESULTS: Option<crate::cli::Results> = Some(crate::measurement::present::SAMPLES);

    fn execute(self, _: &crate::study::Invocation) -> Result<crate::cli::Status> {
        execute(self)
    }
}

//! `tlscost exec`: what TLS costs another client program. Its summary and view are those of `run`.

pub mod args;
mod run;

use anyhow::Result;
use tlscost_host::interrupt;

pub use self::args::Args;
use self::run::{ProgramSampler, Request};
use crate::cli::{Status, output};
use crate::measurement::conduct::conduct;

pub fn execute(args: Args) -> Result<Status> {
    let Request {
        mut plan,
        mut notes,
        options,
    } = args.request()?;
    if !args.results.dry_run {
        args.results.check(&plan)?;
        interrupt::catch()?;
        notes.extend(run::fit_to_program(&mut plan, &options)?);
    }
    let error_outputs = options.error_outputs.clone();
    let status = conduct(plan, notes, &args.results, |header| {
        let sampler = ProgramSampler::new(&header.plan, options)?;
        header.lab_environment = Some(sampler.lab_environment.clone());
        Ok(sampler)
    });
    for text in error_outputs.take() {
        output::tell("note", &format!("a failed run of the program said: {text}"));
    }
    status
}

impl crate::cli::Command for Args {
    const NAME: &str = "exec";
    const SCHEMA: Option<crate::cli::Describe> =
        Some(schemars::SchemaGenerator::into_root_schema_for::<tlscost_model::summary::Summary>);
    const RESULTS: Option<crate::cli::Results> = Some(crate::measurement::present::SAMPLES);

    fn execute(self, _: &crate::study::Invocation) -> Result<crate::cli::Status> {
        execute(self)
    }
}

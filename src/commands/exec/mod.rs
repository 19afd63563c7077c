//! `tlscost exec`: what TLS costs another client program. Its summary and view are those of `run`.

mod args;
mod run;

use anyhow::Result;
use tlscost_host::interrupt;
use tlscost_model::summary::Comparison;

pub use self::args::Args;
use self::run::ProgramSampler;
use crate::cli::{Command, Describe, Results, Status, output, schema_of};
use crate::measurement::{self, present::SAMPLES};
use crate::study::Invocation;

impl Command for Args {
    const NAME: &str = "exec";
    const SCHEMA: Option<Describe> = schema_of::<Comparison>();
    const RESULTS: Option<Results> = Some(SAMPLES);

    fn execute(self, invocation: &Invocation) -> Result<Status> {
        let (mut plan, mut notes, options) = self.request()?;
        if !self.results.dry_run {
            self.results.check(&plan, invocation)?;
            interrupt::catch()?;
            notes.extend(run::fit_to_program(&mut plan, &options)?);
        }
        let error_outputs = options.error_outputs.clone();
        let request = self.results.request(plan, notes, invocation)?;
        let status = measurement::execute(request, &self.results, |header| {
            let sampler = ProgramSampler::new(&header.plan, options)?;
            header.lab_environment = Some(sampler.lab_environment.clone());
            Ok(sampler)
        });
        for text in error_outputs.take() {
            output::tell("note", &format!("a failed run of the program said: {text}"));
        }
        status
    }
}

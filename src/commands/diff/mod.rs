//! `tlscost diff`: what changed between two saved results.

mod args;
mod run;
mod summary;
mod view;

use anyhow::Result;
use tlscost_host::interrupt;

pub use self::args::Args;
use self::summary::Changes;
use crate::cli::{Command, Describe, Status, output, present, schema_of};
use crate::study::Invocation;

impl Command for Args {
    const NAME: &str = "diff";
    const SCHEMA: Option<Describe> = schema_of::<Changes>();

    fn execute(self, _: &Invocation) -> Result<Status> {
        self.output.check()?;
        interrupt::catch()?;
        let outcome = run::compare(&self.old, &self.new, &self.limit)?;
        let (summary, kind) = (&outcome.summary, &outcome.kind);
        let document = view::document(summary, kind, self.output.verbose);
        let status = present(summary, document, outcome.is_measured, &self.output);
        if summary.body.cases.is_empty() {
            output::tell(
                "error",
                &format!("the two runs have no {} in common", kind.noun),
            );
        }
        status
    }
}

//! `tlscost energy`: the duration, energy and mean power of a power meter's log.

mod args;
mod run;
mod summary;
mod view;

use std::time::Instant;

use anyhow::Result;
use tlscost_host::store::{Reader, Writer};

pub use self::args::Args;
use self::run::Log;
use crate::cli::{self, Command, Describe, Results, Status, schema_of};
use crate::flags::{OutputFlags, ReportFlags};
use crate::study::Invocation;

impl Command for Args {
    const NAME: &str = "energy";
    const SCHEMA: Option<Describe> = schema_of::<summary::Body>();
    const RESULTS: Option<Results> = Some(Results::new(Self::NAME, replay));

    fn execute(self, invocation: &Invocation) -> Result<Status> {
        let start = Instant::now();
        let request = self.request()?;
        let log = Log::measure(request, invocation.header_without_cases(&self.files))?;
        let saved = self.files.output.as_deref().map_or(Ok(()), |path| {
            let writer = Writer::create(path, self.files.force, &log.header)?;
            log.save(writer, start.elapsed().as_secs_f64())
        });
        saved.and(present(&[log], &self.output))
    }
}

/// Several files are shown one after the other.
fn replay(readers: Vec<Reader>, flags: &ReportFlags) -> Result<Status> {
    let logs: Vec<Log> = readers.into_iter().map(Log::load).collect::<Result<_>>()?;
    present(&logs, &flags.output)
}

fn present(logs: &[Log], flags: &OutputFlags) -> Result<Status> {
    cli::present(
        &summary::summarise(logs)?,
        view::document(logs),
        true,
        flags,
    )
}

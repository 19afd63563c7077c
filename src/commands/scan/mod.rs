//! `tlscost scan`: what a server offers, and what of that is expensive.

mod args;
mod run;
mod snapshot;
pub mod summary;
mod view;

use anyhow::Result;
use tlscost_host::interrupt;
use tlscost_host::store::Reader;
use tlscost_model::entry::Header;

pub use self::args::Args;
use self::run::Scanner;
use self::summary::{Collection, Scan};
use crate::cli::{self, Command, Describe, Results, Status, output, schema_of};
use crate::flags::{OutputFlags, ReportFlags};
use crate::measurement::journal::Journal;
use crate::study::Invocation;

impl Command for Args {
    const NAME: &str = "scan";
    const SCHEMA: Option<Describe> = schema_of::<Scan>();
    const RESULTS: Option<Results> =
        Some(Results::new(Self::NAME, replay).compared_by(snapshot::read));

    fn execute(self, invocation: &Invocation) -> Result<Status> {
        let scanner = Scanner::new(self.request()?)?;
        let header = invocation.header_without_cases(&self.files);
        let mut journal = Journal::create(self.files.output.as_deref(), self.files.force, &header)?;
        interrupt::catch()?;
        let mut collection = Collection::default();
        let ended = scanner.scan(&mut |entry| {
            collection.add(&header, entry)?;
            journal.save(entry)
        });
        cli::unless_stopped(present(collection, &header, &self.output), ended.err())
    }
}

/// Several files are set side by side.
fn replay(mut readers: Vec<Reader>, flags: &ReportFlags) -> Result<Status> {
    let mut collection = Collection::default();
    for reader in &mut readers {
        collection.read(reader)?;
    }
    let is_whole = collection.ended >= readers.len();
    let status = present(collection, &readers[0].header, &flags.output)?;
    anyhow::ensure!(is_whole, "the scan was cut short, so hosts are missing");
    Ok(status)
}

fn present(collection: Collection, header: &Header, flags: &OutputFlags) -> Result<Status> {
    let summary = collection.summarise(header);
    let document = view::document(&summary, &header.repeat, flags.verbose);
    let mut status = cli::present(&summary, document, true, flags)?;
    for error in summary.body.errors() {
        output::tell("error", &error);
        status = Status::NotMeasured;
    }
    Ok(status)
}

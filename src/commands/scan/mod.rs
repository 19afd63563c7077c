//! `tlscost scan`: what a server offers, and what of that is expensive.

pub mod args;
mod run;
pub mod summary;
mod view;

use anyhow::{Context, Result};
use tlscost_host::interrupt;
use tlscost_host::store::{Reader, Writer};
use tlscost_model::entry::Header;
use tlscost_model::plan::Plan;
use tlscost_model::summary::Summary;

pub use self::args::Args;
use self::run::Scanner;
use self::summary::{Collection, Scan};
use crate::cli::{Status, explain, output};
use crate::flags::{FileFlags, OutputFlags};

pub fn execute(args: Args) -> Result<Status> {
    let request = args.request()?;
    args.files.check()?;
    let scanner = Scanner::new(request)?;
    let header = args.files.header(Plan {
        command: "scan".to_owned(),
        ..Plan::default()
    });
    let path = args.files.output.as_deref();
    let writer = path.map(|path| Writer::create(path, args.files.force, &header));
    let mut writer = writer.transpose()?;
    interrupt::catch()?;
    let mut collection = Collection::default();
    let ended = scanner.scan(&mut |entry| {
        collection.add(&header, entry)?;
        writer.iter_mut().try_for_each(|file| file.append(entry))
    });
    let summary = collection.summarise(&header);
    let status = present(&summary, &header, &args.output, &args.files)?;
    Ok(ended.map_or_else(|error| explain(&error), |()| status))
}

/// Gives the output again from saved results. Several files are set side by side.
pub fn replay(readers: Vec<Reader>, output: &OutputFlags, files: &FileFlags) -> Result<Status> {
    let first = readers.first().context("no file was given")?.header.clone();
    let (count, mut collection) = (readers.len(), Collection::default());
    for reader in readers {
        let header = reader.header.clone();
        for entry in reader {
            collection.add(&header, &entry?)?;
        }
    }
    let is_whole = collection.ended >= count;
    let status = present(&collection.summarise(&first), &first, output, files)?;
    anyhow::ensure!(is_whole, "the scan was cut short, so hosts are missing");
    Ok(status)
}

pub fn schema(generator: schemars::SchemaGenerator) -> schemars::Schema {
    generator.into_root_schema_for::<Summary<Scan>>()
}

fn present(
    summary: &Summary<Scan>,
    header: &Header,
    flags: &OutputFlags,
    files: &FileFlags,
) -> Result<Status> {
    let hosts = summary.body.hosts();
    let printed = if flags.json {
        output::print_json(summary)
    } else {
        output::print(&view::terminal(hosts, flags.verbose))
    };
    if !flags.quiet {
        output::warn(&summary.warnings);
    }
    let page = || Ok(view::html(summary, Some(&header.repeat)));
    printed.and(files.write_reports(|| view::csv(hosts), page))?;
    let mut status = Status::Done;
    for host in hosts {
        if let Some(error) = &host.error {
            output::tell("error", &format!("{}: {error}", host.name()));
            status = Status::NotMeasured;
        }
    }
    Ok(status)
}

impl crate::cli::Command for Args {
    const NAME: &str = "scan";
    const SCHEMA: Option<crate::cli::Describe> = Some(schema);
    const RESULTS: Option<crate::cli::Results> =
        Some(crate::cli::Results::new(Self::NAME, |readers, flags| {
            replay(readers, &flags.output, &flags.files)
        }));

    fn execute(self, _: &crate::study::Invocation) -> Result<crate::cli::Status> {
        execute(self)
    }
}

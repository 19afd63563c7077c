//! `tlscost report`.

use std::path::PathBuf;

use anyhow::{Result, bail};
use tlscost_host::interrupt;
use tlscost_host::store::Reader;

use super::capture::args as capture;
use super::crypto::args as crypto;
use super::energy::args as energy;
use super::load::args as load;
use super::scan::args as scan;
use crate::cli::{Status, require};
use crate::measurement::digest as report;
use crate::measurement::present::{ReportFlags, present};

/// Give any output again from saved results
///
/// It reads the files that -o wrote, and measures nothing. Shards of one load run are merged;
/// other files are set side by side, by their --label.
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
#[command(mut_arg("output", |arg| arg.hide(true)), mut_arg("force", |arg| arg.hide(true)))]
pub struct Args {
    /// Result files, all from the same command
    #[arg(value_name = "FILE", required = true)]
    results: Vec<PathBuf>,

    #[command(flatten)]
    report: ReportFlags,
}

const EXAMPLES: &str = "\
Examples:
  tlscost report watch.jsonl --html watch.html --csv watch.csv
  tlscost report watch.jsonl --markdown - --budget handshake_s=50ms
  tlscost report watch.jsonl glasses.jsonl phone.jsonl";

pub fn execute(
    Args {
        results,
        report: flags,
    }: Args,
) -> Result<Status> {
    require(
        flags.files.output.is_none() && !flags.files.force,
        "report saves no samples, so it takes no -o or --force: use --html, --csv or --markdown",
    )?;
    flags.check()?;
    let mut readers: Vec<Reader> = results
        .iter()
        .map(|path| Reader::open(path))
        .collect::<Result<_>>()?;
    if let Some(label) = &flags.files.label {
        require(
            readers.len() == 1,
            "--label renames one file's results, not several",
        )?;
        readers[0].header.label = Some(label.clone());
    }
    require(
        readers.len() == 1 || flags.energy.power.power.is_none(),
        "--power joins a log to one result file, not several",
    )?;
    interrupt::catch()?;
    if readers.iter().all(report::holds_samples) {
        return present(report::read(readers, flags.wanted())?, &flags);
    }
    let command = readers[0].header.plan.command.clone();
    for reader in &readers {
        let (first, path) = (results[0].display(), reader.path().display());
        let other = &reader.header.plan.command;
        let message =
            format!("{first} is from {command} and {path} from {other}: report them apart");
        require(*other == command, &message)?;
    }
    if command == "load" {
        return load::replay(readers, &flags);
    }
    require(
        flags.gate.budget.is_empty() && flags.gate.markdown.is_none(),
        &format!(
            "--budget and --markdown are for results of run, load, exec and page, not of {command}"
        ),
    )?;
    if command == "capture" {
        return capture::replay(
            readers,
            &flags.output,
            &flags.files,
            flags.energy.request().cloned().unwrap_or_default(),
        );
    }
    let replay = match command.as_str() {
        "energy" => energy::replay,
        "crypto" => crypto::replay,
        "advise" => super::advise::args::replay,
        "scan" => scan::replay,
        _ => bail!(
            "{} is from the command '{command}', which this tlscost lacks. A newer one may read it",
            results[0].display()
        ),
    };
    require(
        !flags.energy.is_given(),
        &format!(
            "the energy flags are for results of run, load, exec, page and capture: give them to {command} itself"
        ),
    )?;
    replay(readers, &flags.output, &flags.files)
}

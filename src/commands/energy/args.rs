//! `tlscost energy`.

use std::path::PathBuf;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use schemars::JsonSchema;
use serde::Serialize;
use tlscost_energy::battery::Battery;
use tlscost_energy::total::{self, Idle, Measured, Question, Total};
use tlscost_host::interrupt;
use tlscost_host::store::{Reader, Writer};
use tlscost_model::FORMAT;
use tlscost_model::entry::{Entry, Header};
use tlscost_model::plan::Plan;
use tlscost_model::summary::Summary;
use tlscost_model::units::parse_duration;

use super::view::log as report;
use crate::cli::{Status, output, require};
use crate::flags::energy::LogFlags;
use crate::flags::{FileFlags, OutputFlags};

/// Give the duration, energy and mean power of a power meter's log
///
/// It knows Monsoon, Nordic PPK2, Otii, Joulescope, EnergiBridge, PowerJoular, Intel Power Gadget
/// and Android battery logs, and reads any table whose header names time and power, current or
/// energy with units.
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
#[command(mut_arg("csv", |arg| arg.help("Write a table with a row for each pulse, or one for the log")))]
#[command(mut_arg("output", |arg| arg.help("Save the result, for `tlscost report`")))]
#[command(mut_arg("verbose", |arg| arg.hide(true)))]
pub struct Args {
    /// The log: CSV or another table of text, which may be gzipped
    file: PathBuf,

    /// Start this long after the log's start
    #[arg(long, value_name = "TIME", value_parser = parse_duration, help_heading = "Energy")]
    from: Option<Duration>,

    /// End this long after the log's start
    #[arg(long, value_name = "TIME", value_parser = parse_duration, help_heading = "Energy")]
    to: Option<Duration>,

    /// Give shares of this battery, as in 410mAh@3.8V
    #[arg(long, value_name = "CAPACITY", value_parser = Battery::parse, help_heading = "Energy")]
    battery: Option<Battery>,

    #[command(flatten)]
    log: LogFlags,

    #[command(flatten)]
    output: OutputFlags,

    #[command(flatten)]
    files: FileFlags,
}

const EXAMPLES: &str = "\
Examples:
  tlscost energy monsoon.csv
  tlscost energy ppk2.csv --voltage 3.3V --marker D0 --idle unmarked
  tlscost energy log.csv --from 2s --to 12s --idle 0s..2s --battery 410mAh@3.8V
  tlscost energy raw.csv --time-column 1 --time-unit ms --power-column 8 --power-unit mW";

const LOG_RECORD: &str = "power_log";
const PULSE_RECORD: &str = "pulse";

#[derive(Serialize, JsonSchema)]
struct Body<'a> {
    label: Option<&'a str>,
    #[serde(flatten)]
    total: &'a Total,
    /// Where several saved results stand side by side: each of them. The fields above are the first's.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    results: Vec<&'a Total>,
}

pub fn execute(args: Args) -> Result<Status> {
    let options = args.log.options();
    require(
        args.to.is_none_or(|to| to > args.from.unwrap_or_default()),
        "--to must come after --from",
    )?;
    require(
        !matches!(args.log.idle, Some(Idle::Unmarked)) || options.marker.is_some(),
        "--idle unmarked needs --marker",
    )?;
    let log = args.file.canonicalize().ok();
    let outputs = [&args.files.output, &args.files.csv, &args.files.html];
    let is_the_log = |path: &PathBuf| log.is_some() && path.canonicalize().ok() == log;
    require(
        !outputs.into_iter().flatten().any(is_the_log),
        "an output would replace the log: choose another name",
    )?;
    args.files.check()?;
    interrupt::catch()?;

    let start = Instant::now();
    let question = Question {
        from_s: args.from.map(|from| from.as_secs_f64()),
        to_s: args.to.map(|to| to.as_secs_f64()),
        idle: args.log.idle,
        battery: args.battery,
    };
    let measured = total::measure(&args.file, &options, question)?;
    let header = args.files.header(Plan {
        command: "energy".to_owned(),
        ..Plan::default()
    });
    let saved = args.files.output.as_deref().map_or(Ok(()), |path| {
        let writer = Writer::create(path, args.files.force, &header)?;
        save(writer, &measured, start.elapsed().as_secs_f64())
    });
    saved.and(present(&[(header, measured)], &args.output, &args.files))
}

/// Gives the output again from saved results, one after the other.
pub fn replay(readers: Vec<Reader>, output: &OutputFlags, files: &FileFlags) -> Result<Status> {
    let read = |reader: Reader| {
        let (header, path) = (reader.header.clone(), reader.path().to_owned());
        let measured = saved(reader).with_context(|| format!("cannot read {}", path.display()))?;
        Ok((header, measured))
    };
    present(
        &readers.into_iter().map(read).collect::<Result<Vec<_>>>()?,
        output,
        files,
    )
}

pub fn schema(generator: schemars::SchemaGenerator) -> schemars::Schema {
    generator.into_root_schema_for::<Summary<Body>>()
}

fn save(mut writer: Writer, measured: &Measured, elapsed_s: f64) -> Result<()> {
    let mut append = |kind: &str, value| {
        writer.append(&Entry::Record {
            kind: kind.to_owned(),
            value,
        })
    };
    append(LOG_RECORD, serde_json::to_value(measured)?)?;
    for pulse in &measured.pulses {
        append(PULSE_RECORD, serde_json::to_value(pulse)?)?;
    }
    writer.append(&Entry::End { elapsed_s })
}

fn saved(reader: Reader) -> Result<Measured> {
    let mut found: Option<Measured> = None;
    for entry in reader {
        match (entry?, &mut found) {
            (Entry::Record { kind, value }, None) if kind == LOG_RECORD => {
                found = Some(serde_json::from_value(value)?)
            }
            (Entry::Record { kind, value }, Some(found)) if kind == PULSE_RECORD => {
                found.pulses.push(serde_json::from_value(value)?)
            }
            (Entry::Warning(warning), Some(found)) => found.warnings.push(warning),
            _ => {}
        }
    }
    found.context("it ends before its result")
}

fn present(logs: &[(Header, Measured)], flags: &OutputFlags, paths: &FileFlags) -> Result<Status> {
    let (header, first) = logs.first().context("there is no result")?;
    let totals = logs.iter().map(|(_, measured)| &measured.total);
    let summary = Summary {
        format: FORMAT,
        command: header.plan.command.clone(),
        environment: header.environment.clone(),
        warnings: logs
            .iter()
            .flat_map(|(_, measured)| measured.warnings.clone())
            .collect(),
        body: Body {
            label: header.label.as_deref(),
            total: &first.total,
            results: totals.clone().filter(|_| logs.len() > 1).collect(),
        },
    };
    let printed = if flags.json {
        output::print_json(&summary)
    } else {
        output::print(&totals.map(report::terminal).collect::<Vec<_>>().join("\n"))
    };
    if !flags.quiet {
        output::warn(&summary.warnings);
    }
    printed.and(paths.write_reports(|| report::table(logs), || Ok(report::page(logs))))?;
    Ok(Status::Done)
}

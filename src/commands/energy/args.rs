//! The flags of `energy`.

use std::path::PathBuf;
use std::time::Duration;

use anyhow::Result;
use tlscost_energy::battery::Battery;
use tlscost_energy::total::{Idle, Question};
use tlscost_model::units::parse_duration;

use super::run::Request;
use crate::cli::require;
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
    pub output: OutputFlags,

    #[command(flatten)]
    pub files: FileFlags,
}

const EXAMPLES: &str = "\
Examples:
  tlscost energy monsoon.csv
  tlscost energy ppk2.csv --voltage 3.3V --marker D0 --idle unmarked
  tlscost energy log.csv --from 2s --to 12s --idle 0s..2s --battery 410mAh@3.8V
  tlscost energy raw.csv --time-column 1 --time-unit ms --power-column 8 --power-unit mW";

impl Args {
    /// Checks the flags, and gives what they ask for.
    pub fn request(&self) -> Result<Request> {
        let options = self.log.options();
        require(
            self.to.is_none_or(|to| to > self.from.unwrap_or_default()),
            "--to must come after --from",
        )?;
        require(
            !matches!(self.log.idle, Some(Idle::Unmarked)) || options.marker.is_some(),
            "--idle unmarked needs --marker",
        )?;
        self.output.check()?;
        self.files.check()?;
        Ok(Request {
            file: self.file.clone(),
            options,
            question: Question {
                from_s: self.from.map(|from| from.as_secs_f64()),
                to_s: self.to.map(|to| to.as_secs_f64()),
                idle: self.log.idle,
                battery: self.battery,
            },
        })
    }
}

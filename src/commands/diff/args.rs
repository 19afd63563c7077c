//! The flags of `diff`.

use std::path::PathBuf;

use anyhow::Result;
use tlscost_model::metric;

use super::run::Limit;
use crate::budget::{Rule, RuleError};
use crate::flags::OutputFlags;

/// Show what changed between two saved results
///
/// It takes results of run, exec, page, load, crypto, capture, scan or advise. Cases are matched by
/// their settings. Each measured change comes with its 95% interval.
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
#[command(mut_arg("csv", |arg| arg.help("Write a table with a row for each change")))]
#[command(mut_arg("verbose", |arg| arg.help("Show every metric of every case")))]
pub struct Args {
    /// The result file to compare with
    pub(super) old: PathBuf,

    /// The result file to judge
    pub(super) new: PathBuf,

    /// Exit with 3 if a case got worse by more than this, beyond doubt: 10% or 2ms (of total_s),
    /// total_bytes=0, cost.total_s=20%, failed=1% (a rise in the share of failed samples). May be repeated
    #[arg(long, aliases = ["budget", "max-regression"], value_name = "[METRIC=]LIMIT", value_delimiter = ',', value_parser = parse_limit, help_heading = "Output")]
    pub(super) limit: Vec<Limit>,

    #[command(flatten)]
    pub(super) output: OutputFlags,
}

const EXAMPLES: &str = "\
Examples:
  tlscost diff before.jsonl after.jsonl
  tlscost diff main.jsonl branch.jsonl --limit 10% --limit total_bytes=0 --markdown comment.md";

fn parse_limit(text: &str) -> Result<Limit, RuleError> {
    let names_metric = text.contains('=');
    let rule: Rule = match names_metric {
        true => text.parse()?,
        false => format!("{}={text}", metric::TOTAL).parse()?,
    };
    match rule.statistic {
        Some(_) => Err(RuleError::StatisticOfChange),
        None => Ok(Limit { rule, names_metric }),
    }
}

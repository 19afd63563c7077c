//! `tlscost diff`.

use std::path::PathBuf;

use anyhow::Result;
use tlscost_host::interrupt;
use tlscost_model::metric;
use tlscost_model::summary::Summary;

use super::run::{self as diff, Outcome};
use super::summary::Changes;
use super::view;
use crate::budget::{Rule, RuleError};
use crate::cli::{Status, output};
use crate::comparison::markdown;
use crate::flags::OutputFlags;
use crate::measurement::present::{conclude, print_or_save};

/// Show what changed between two saved results
///
/// It takes results of run, exec, page, load or crypto. Cases are matched by their settings.
/// Each change comes with its 95% interval.
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// The result file to compare with
    old: PathBuf,

    /// The result file to judge
    new: PathBuf,

    /// Exit with 3 if a case got worse by more than this, beyond doubt: 10% or 2ms (of total_s),
    /// total_bytes=0, cost.total_s=20%, failed=1% (a rise in the share of failed samples). May be repeated
    #[arg(long, aliases = ["budget", "max-regression"], value_name = "[METRIC=]LIMIT", value_delimiter = ',', value_parser = parse_limit, help_heading = "Output")]
    limit: Vec<Rule>,

    #[command(flatten)]
    output: OutputFlags,
}

const EXAMPLES: &str = "\
Examples:
  tlscost diff before.jsonl after.jsonl
  tlscost diff main.jsonl branch.jsonl --limit 10% --limit total_bytes=0 --markdown comment.md";

pub fn execute(args: Args) -> Result<Status> {
    args.output.check()?;
    interrupt::catch()?;
    let Outcome {
        summary,
        is_measured,
    } = diff::compare(&args.old, &args.new, &args.limit)?;
    let verbose = args.output.verbose;
    let markdown = (args.output.reports.markdown.as_deref())
        .map(|path| (path, markdown::render_changes(&summary, verbose)));
    print_or_save(
        &summary,
        &args.output,
        || view::render(&summary.body, verbose),
        markdown,
    )?;
    if summary.body.cases.is_empty() {
        output::tell("error", "the two runs have no case in common");
    }
    Ok(conclude(&summary.warnings, is_measured, &args.output))
}

pub fn schema(generator: schemars::SchemaGenerator) -> schemars::Schema {
    generator.into_root_schema_for::<Summary<Changes>>()
}

fn parse_limit(text: &str) -> Result<Rule, RuleError> {
    let rule: Rule = if text.contains('=') {
        text.parse()?
    } else {
        format!("{}={text}", metric::TOTAL).parse()?
    };
    match rule.statistic {
        Some(_) => Err(RuleError::StatisticOfChange),
        None => Ok(rule),
    }
}

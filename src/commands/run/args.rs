//! `tlscost run`.

use anyhow::{Result, bail};
use tlscost_model::UsageError;

use super::run;
use crate::cli::Status;
use crate::flags::{SamplingFlags, TargetFlags};
use crate::measurement::conduct::{ResultFlags, conduct};

/// Measure what TLS costs over plaintext, one connection at a time
///
/// Without a URL it starts its own lab server. Most TLS and lab flags take a comma-separated
/// list; lists multiply into cases, and impossible combinations are skipped with a note.
/// A study file (STUDY.toml) in place of the URLs holds the same settings as keys.
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    #[command(flatten)]
    target: TargetFlags,

    #[command(flatten)]
    _study: crate::study::built_in::StudyFlags,

    #[command(flatten)]
    sampling: SamplingFlags,

    /// Estimate how much of each side's CPU is key exchange, signing and verifying
    #[arg(long, help_heading = "Output")]
    explain: bool,

    #[command(flatten)]
    results: ResultFlags,
}

const EXAMPLES: &str = "\
Examples:
  tlscost run
  tlscost run --key-type rsa-2048,ecdsa-p256,ml-dsa-44 --connection full,resumed
  tlscost run --group X25519,X25519MLKEM768 --baseline group=X25519
  tlscost run https://example.com/ http://example.com/
  tlscost run -v tls://mail.example.com:993
  tlscost run study.toml -o watch.jsonl --label watch --html report.html
  tlscost run --resume -o watch.jsonl
  tlscost run --budget handshake_s=50ms --markdown comment.md";

pub fn execute(args: Args) -> Result<Status> {
    let (choices, options, mut notes) = args.target.resolve()?;
    let sampling = args.sampling.sampling(choices.heaviest_payload());
    let (mut plan, skipped) = run::plan(
        &choices,
        sampling,
        args.target.payload.server_delay.unwrap_or_default(),
    )?;
    notes.extend(skipped);
    let rules = args.results.report.gate.budget.iter();
    if let Some(reason) = rules
        .filter(|_| choices.links.is_empty())
        .find_map(|rule| rule.misspelling(&[]))
    {
        bail!(UsageError(format!("--budget: {reason}")));
    }
    plan.explain = args.explain;
    conduct(plan, notes, &args.results, |header| {
        run::probe(header, options)
    })
}

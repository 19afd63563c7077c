//! `tlscost run`.

use anyhow::Result;

use super::flags::{OutputFlags, SamplingFlags, TargetFlags};
use super::progress::Progress;
use super::{Status, explain, output};
use crate::commands::run::{self, Outcome};
use crate::host::interrupt;
use crate::report::terminal;

/// Measure what TLS costs over plaintext, one connection at a time
///
/// Without a URL it starts its own lab server. Most TLS and lab flags take a comma-separated
/// list; lists multiply into cases, and impossible combinations are skipped with a note.
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    #[command(flatten)]
    target: TargetFlags,

    #[command(flatten)]
    sampling: SamplingFlags,

    #[command(flatten)]
    output: OutputFlags,
}

const EXAMPLES: &str = "\
Examples:
  tlscost run
  tlscost run --key-type rsa-2048,ecdsa-p256,ml-dsa-44 --connection full,resumed
  tlscost run --group X25519,X25519MLKEM768 --baseline group=X25519
  tlscost run https://example.com/ http://example.com/
  tlscost run -v tls://mail.example.com:993";

pub(super) fn execute(args: Args) -> Result<Status> {
    let (choices, options, mut notes) = args.target.resolve()?;
    let sampling = args
        .sampling
        .sampling(choices.sizes.iter().copied().max().unwrap_or(0));
    let (plan, skipped) = run::plan(
        &choices,
        sampling,
        args.target.payload.server_delay.unwrap_or_default(),
    )?;
    notes.extend(skipped);
    interrupt::catch()?;
    let progress = Progress::new(plan.cases.len(), args.output.quiet);
    let outcome = run::measure(&plan, notes, options, |entry| progress.note(entry))?;
    drop(progress);
    present(outcome, &args.output)
}

fn present(
    Outcome {
        summary,
        stopped_by,
    }: Outcome,
    flags: &OutputFlags,
) -> Result<Status> {
    if flags.json {
        output::print_json(&summary)?;
    } else {
        output::print(&terminal::render(&summary, flags.verbose))?;
    }
    let is_measured = summary.body.is_measured();
    // Even a quiet run must say why it failed.
    if !flags.quiet || !is_measured {
        output::warn(&summary.warnings);
    }
    Ok(match stopped_by {
        Some(error) => explain(&error),
        None if is_measured => Status::Done,
        None => Status::NotMeasured,
    })
}

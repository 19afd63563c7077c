//! The flags of `run`.

use anyhow::Result;
use tlscost_engine::client::Options;
use tlscost_model::settings::dimension::offered;

use crate::flags::{ResultFlags, SamplingFlags, TargetFlags};
use crate::measurement::run::Request;
use crate::plan;
use crate::study::Invocation;

/// Measure what TLS costs over plaintext, one connection at a time
///
/// Without a URL it starts its own lab server. Most TLS and lab flags take a comma-separated
/// list; lists multiply into cases, and impossible combinations are skipped with a note.
/// --case lists cases by name instead.
/// A study file (STUDY.toml) in place of the URLs holds the same settings as keys.
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    #[command(flatten)]
    target: TargetFlags<{ offered::RUN }>,

    #[command(flatten)]
    _study: crate::study::built_in::StudyFlags,

    #[command(flatten)]
    sampling: SamplingFlags,

    /// Estimate how much of each side's CPU is key exchange, signing and verifying
    #[arg(long, help_heading = "Output")]
    explain: bool,

    #[command(flatten)]
    pub results: ResultFlags,
}

const EXAMPLES: &str = "\
Examples:
  tlscost run
  tlscost run --key-type rsa-2048,ecdsa-p256,ml-dsa-44 --connection full,resumed
  tlscost run --group X25519,X25519MLKEM768 --baseline group=X25519
  tlscost run --case 'old: tls=1.2 key-type=rsa-2048' --case 'new: tls=1.3'
  tlscost run https://example.com/ http://example.com/
  tlscost run -v tls://mail.example.com:993
  tlscost run study.toml -o watch.jsonl --label watch --html report.html
  tlscost run --resume -o watch.jsonl
  tlscost run --budget handshake_s=50ms --markdown comment.md";

impl Args {
    /// The run, and what the client needs for it that no result file may hold.
    pub fn request(&self, invocation: &Invocation) -> Result<(Request<'_>, Options)> {
        let (choices, options, mut notes) = self.target.resolve(|_| {})?;
        let sampling = self.sampling.sampling(choices.heaviest_payload());
        let mut plan = plan::make("run", &choices, sampling, &mut notes)?;
        plan.explain = self.explain;
        if !choices.has_link() {
            self.results.report.gate.check_spelling(&[])?;
        }
        Ok((self.results.request(plan, notes, invocation)?, options))
    }
}

//! `tlscost run`: plan, set up, sample, summarise.

use std::collections::BTreeMap;
use std::time::Duration;

use anyhow::Result;
use tlscost_engine::client::{Options, Probe};
use tlscost_engine::link;
use tlscost_model::entry::Header;
use tlscost_model::plan::{Plan, Sampling};
use tlscost_model::warning::Warning;
use tlscost_model::{UsageError, metric};

use crate::plan::{self, Choices};

/// The plan, and notes on what it leaves out.
pub fn plan(
    choices: &Choices,
    sampling: Sampling,
    server_delay: Duration,
) -> Result<(Plan, Vec<Warning>), UsageError> {
    let (cases, notes) = plan::expand(choices)?;
    let mut plan = Plan {
        command: "run".to_owned(),
        cases,
        sampling,
        server_delay_s: server_delay.as_secs_f64(),
        unavailable: unavailable(choices.targets.is_empty()),
        ..Plan::default()
    };
    link::annotate(&mut plan);
    Ok((plan, notes))
}

/// Does the set-up, and notes the lab's machine in the header.
pub fn probe(header: &mut Header, options: Options) -> Result<Probe> {
    let mut probe = Probe::new(&header.plan, options)?;
    header.lab_environment = probe.lab_environment.take();
    Ok(probe)
}

fn unavailable(is_lab: bool) -> BTreeMap<String, String> {
    let mut reasons = Vec::from(
        [metric::WIRE_SENT, metric::WIRE_RECEIVED, metric::PACKETS]
            .map(|name| (name, "packets are not seen from a socket")),
    );
    if !is_lab {
        reasons.push((metric::SERVER_CPU, "the server is not the lab"));
    }
    reasons
        .into_iter()
        .map(|(name, reason)| (name.to_owned(), reason.to_owned()))
        .collect()
}

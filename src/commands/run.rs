//! `tlscost run`: plan, set up, sample, summarise.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use anyhow::Result;

use crate::analysis::Analysis;
use crate::client::{Options, Probe};
use crate::model::entry::{Entry, Header};
use crate::model::plan::{Plan, Sampling};
use crate::model::summary::{Summary, Warning};
use crate::model::{FORMAT, UsageError, metric};
use crate::plan::{self, Choices};
use crate::schedule;
use crate::tls::library;

/// What came of a run that got as far as sampling.
pub struct Outcome {
    pub summary: Summary,
    /// Why it ended early. The summary holds what was measured until then.
    pub stopped_by: Option<anyhow::Error>,
}

/// The plan, and notes on what it leaves out.
pub fn plan(
    choices: &Choices,
    sampling: Sampling,
    server_delay: Duration,
) -> Result<(Plan, Vec<Warning>), UsageError> {
    let (cases, notes) = plan::expand(choices)?;
    let plan = Plan {
        command: "run".to_owned(),
        cases,
        sampling,
        server_delay_s: server_delay.as_secs_f64(),
        unavailable: unavailable(choices.targets.is_empty()),
        ..Plan::default()
    };
    Ok((plan, notes))
}

/// `watch` sees each entry as it comes, between samples.
pub fn measure(
    plan: &Plan,
    notes: Vec<Warning>,
    options: Options,
    mut watch: impl FnMut(&Entry),
) -> Result<Outcome> {
    let start = Instant::now();
    let environment = library::environment();
    let mut probe = Probe::new(plan, options)?;
    let setup_s = start.elapsed().as_secs_f64();
    let lab_environment = probe.lab_environment.take();
    let mut analysis = Analysis::new(Header {
        format: FORMAT,
        plan: plan.clone(),
        environment,
        lab_environment,
        setup_s,
        ..Header::default()
    });
    notes
        .into_iter()
        .for_each(|note| analysis.add(&Entry::Warning(note)));
    let ended = schedule::run(plan, setup_s, &mut probe, &mut |entry| {
        analysis.add(entry);
        watch(entry);
        Ok(())
    });
    Ok(Outcome {
        summary: analysis.finish(),
        stopped_by: ended.err(),
    })
}

fn unavailable(is_lab: bool) -> BTreeMap<String, String> {
    let mut reasons = vec![
        (metric::ENERGY, "no meter was given"),
        (metric::MODELLED_ENERGY, "no energy model was given"),
        (metric::MODELLED_TAIL, "no energy model was given"),
    ];
    reasons.extend(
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

//! Fits a plan to what another program can do, and to what can be seen of it.

use std::collections::HashMap;

use anyhow::Result;
use tlscost_engine::schedule::Sampler;
use tlscost_model::metric;
use tlscost_model::plan::{Case, Plan};
use tlscost_model::settings::Connection;
use tlscost_model::warning::{Code, Warning};

use super::figures::SPOKE_TLS;
use super::{Options, ProgramSampler};

const NO_HEAP: &str = "another program's heap cannot be counted; see process_peak_bytes";
const NO_LOOKUP: &str = "a program's name look-up is part of its start-up";
const NO_BODY: &str = "a program's requests are not told apart";
const NO_SPLIT: &str =
    "the program's CPU time could not be read as it connected; process_cpu_s has the whole";

/// Makes a plan of `run` one of `exec`. Names that the user gave stay as they are.
pub fn adapt(plan: &mut Plan, has_given_names: bool) {
    plan.command = "exec".to_owned();
    // The program decides whether it resumes.
    for case in plan.cases.iter_mut().filter(|_| !has_given_names) {
        case.name = case.name.replacen(&format!(" {}", Connection::Full), "", 1);
    }
    plan.cannot_give([metric::HEAP_PEAK], NO_HEAP);
    plan.cannot_give([metric::DNS], NO_LOOKUP);
    plan.cannot_give([metric::THROUGHPUT, metric::REQUEST_RATE], NO_BODY);
    if cfg!(not(target_os = "linux")) {
        plan.cannot_give([metric::CLIENT_CPU, metric::STARTUP_CPU], NO_SPLIT);
    }
}

/// Tries a program once in plaintext, and leaves plaintext out if it can speak only TLS.
pub fn fit_to_program(plan: &mut Plan, options: &Options) -> Result<Option<Warning>> {
    if options.template.mentions_any(&["{url}", "{scheme}"]) || !speaks_only_tls(plan, options)? {
        return Ok(None);
    }
    drop_plaintext(&mut plan.cases);
    Ok(Some(Warning::new(
        Code::TlsOnly,
        "The program speaks TLS even to a plaintext port, so there is no plaintext case. If it \
         can do both, tell it which with {url} or {scheme}.",
    )))
}

fn speaks_only_tls(plan: &Plan, options: &Options) -> Result<bool> {
    // The TLS case is there for its certificates, which the program may insist on loading.
    let first = |is_tls| {
        plan.cases
            .iter()
            .find(|case| case.settings.tls().is_some() == is_tls)
    };
    let mut cases: Vec<Case> = [false, true]
        .into_iter()
        .filter_map(first)
        .cloned()
        .collect();
    cases.iter_mut().for_each(|case| case.settings.link = None);
    let options = Options {
        capture: None,
        error_outputs: Default::default(),
        ..options.clone()
    };
    let trial = ProgramSampler::new(
        &Plan {
            cases,
            ..plan.clone()
        },
        options,
    )?
    .sample(0, false)?;
    Ok(trial
        .fault
        .is_some_and(|fault| fault.message.starts_with(SPOKE_TLS)))
}

/// The first case that was compared with a plaintext one takes its place as the baseline.
fn drop_plaintext(cases: &mut Vec<Case>) {
    cases.retain(|case| case.settings.tls().is_some());
    let mut new_ids = HashMap::new();
    for (id, case) in cases.iter_mut().enumerate() {
        new_ids.insert(case.id, id);
        let baseline = case.baseline.map(|old| *new_ids.entry(old).or_insert(id));
        (case.id, case.baseline) = (id, baseline.filter(|baseline| *baseline != id));
    }
}

//! `run --explain`: times the public-key operations that each case's handshake was seen to do.

mod steps;

use std::collections::BTreeMap;

use anyhow::Result;
use tlscost_model::cpu_split::{CpuSplit, Shares};
use tlscost_model::entry::{Entry, Header};
use tlscost_model::plan::Sampling;
use tlscost_model::record::RunRecord;
use tlscost_model::sample::{Detail, Stage};
use tlscost_model::settings::Connection;
use tlscost_model::stats;
use tlscost_model::summary::Source;

use self::steps::{Step, Steps, steps};
use crate::primitives::record::{Operation, Saved};
use crate::primitives::{self, Keyring};

const BLOCKS: u32 = 15;
const TURN_S: f64 = 0.002;

/// The median time of each step that could be timed.
type Costs = Vec<(Step, f64)>;

/// Keeps one handshake of each case.
#[derive(Default)]
pub struct Explainer(BTreeMap<usize, Detail>);

impl Explainer {
    /// Takes each entry of a run, and gives the entries that go before it: none until the end.
    pub fn before(&mut self, header: &Header, entry: &Entry) -> Result<Vec<Entry>> {
        match entry {
            Entry::End { .. } if header.plan.explain => self.splits(header),
            _ => {
                self.note(header, entry);
                Ok(Vec::new())
            }
        }
    }

    pub fn note(&mut self, header: &Header, entry: &Entry) {
        if let Entry::Sample(sample) = entry
            && header.plan.explain
            && sample.stage == Stage::Counted
            && sample.fault.is_none()
            && let Some(detail) = sample.detail.as_deref()
            && !detail.messages.is_empty()
        {
            self.0.entry(sample.case).or_insert_with(|| detail.clone());
        }
    }

    fn splits(&self, header: &Header) -> Result<Vec<Entry>> {
        let checks_chain = !header.flags.contains_key("insecure");
        let cases: Vec<(usize, [Steps; 2])> = (header.plan.cases.iter())
            .filter(|case| case.settings.workload.connection != Connection::KeptAlive)
            .filter_map(|case| {
                let detail = self.0.get(&case.id)?;
                Some((case.id, steps(&case.settings, detail, checks_chain)))
            })
            .collect();
        let sides = cases.iter().flat_map(|(_, sides)| sides);
        let costs = time(&sides.flat_map(Steps::all).collect::<Vec<_>>())?;

        let here = &header.environment;
        let is_like_here = (header.lab_environment.as_ref())
            .is_some_and(|lab| (&lab.cpu, &lab.architecture) == (&here.cpu, &here.architecture));
        let split = |(case, [client, server]): &(usize, [Steps; 2])| {
            let untimed = client.all().filter(|step| time_of(&costs, step).is_none());
            let split = CpuSplit {
                case: *case,
                source: Source::Modelled,
                client: client.shares(&costs),
                server: is_like_here.then(|| server.shares(&costs)),
                untimed: untimed
                    .map(|(name, doing)| format!("{doing} with {name}"))
                    .collect(),
            };
            Ok(Entry::of(&RunRecord::CpuSplit(split))?)
        };
        cases.iter().map(split).collect()
    }
}

impl Steps {
    fn all(&self) -> impl Iterator<Item = &Step> {
        self.exchange
            .iter()
            .chain(&self.signing)
            .chain(&self.verifying)
    }

    fn shares(&self, costs: &Costs) -> Shares {
        let sum = |steps: &[Step]| {
            let times = steps.iter().filter_map(|step| time_of(costs, step));
            times
                .reduce(|a, b| a + b)
                .or(steps.is_empty().then_some(0.0))
        };
        Shares {
            key_exchange_s: sum(&self.exchange),
            signing_s: sum(&self.signing),
            verifying_s: sum(&self.verifying),
            rest_s: None,
        }
    }
}

fn algorithm_of(name: &str) -> Option<&'static primitives::catalogue::Algorithm> {
    match primitives::select(&[name]).ok()?[..] {
        [only] => Some(only),
        _ => None,
    }
}

fn time(steps: &[&Step]) -> Result<Costs> {
    let mut wanted: BTreeMap<&str, Vec<Operation>> = BTreeMap::new();
    for (name, operation) in steps {
        wanted.entry(name).or_default().push(*operation);
    }
    let (mut jobs, mut timed, mut keyring) = (Vec::new(), Vec::new(), Keyring::default());
    for (name, operations) in wanted {
        let Some(algorithm) = algorithm_of(name) else {
            continue;
        };
        for job in primitives::jobs(algorithm, &[], &mut keyring)? {
            if operations.contains(&job.row.operation) {
                timed.push(((name.to_owned(), job.row.operation), Vec::new()));
                jobs.push(job);
            }
        }
    }
    let sampling = Sampling {
        blocks: Some(BLOCKS),
        duration_s: Some(TURN_S * f64::from(BLOCKS) * jobs.len() as f64),
        ..Sampling::default()
    };
    primitives::measure(jobs, &sampling, None, &mut |entry| {
        if let Some(Saved::Timing(turn)) = entry.read()?
            && turn.cpu_s > 0.0
        {
            timed[turn.row].1.push(turn.cpu_s / turn.repetitions as f64);
        }
        Ok(())
    })?;
    timed.retain(|(_, times)| !times.is_empty());
    Ok(Vec::from_iter(
        timed
            .into_iter()
            .map(|(step, times)| (step, stats::median(&times))),
    ))
}

fn time_of(costs: &Costs, step: &Step) -> Option<f64> {
    Some(costs.iter().find(|(timed, _)| timed == step)?.1)
}

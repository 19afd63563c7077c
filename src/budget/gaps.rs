//! Where a run cannot show that a limit was kept. A gate that checks nothing does not pass.

use std::collections::BTreeSet;

use tlscost_model::analysis::warnings::note;
use tlscost_model::metric::link::WINDOW_WAITS;
use tlscost_model::metric::{self, Absence, load, page};
use tlscost_model::settings::{Connection, Settings};
use tlscost_model::summary::{CaseSummary, HasCase, HasComparison, Summary};
use tlscost_model::text::printable;
use tlscost_model::units::{Unit, format_count};
use tlscost_model::warning::{Code, Warning};

use super::{Rule, failures};

/// A histogram's quantile may lie this far below the value that it stands for.
const QUANTILE_ERROR: f64 = 0.005;

/// A run of any command, as a gate sees it.
pub struct Run<'a> {
    /// In the order of their ids.
    pub cases: Vec<&'a CaseSummary>,
    /// By case, under `load`: the requests that were due and never sent.
    unsent: Vec<u64>,
    is_complete: bool,
    warnings: &'a [Warning],
    /// The cases are of several result files.
    shows_labels: bool,
}

impl<'a> Run<'a> {
    pub fn of(summary: &'a Summary<impl HasComparison>) -> Self {
        let run = summary.body.comparison();
        Self {
            cases: run.common_cases().collect(),
            unsent: run.cases.iter().map(HasCase::unsent).collect(),
            is_complete: run.complete,
            warnings: &summary.warnings,
            shows_labels: !run.results.is_empty(),
        }
    }

    pub fn with_unsent(self, unsent: &[u64]) -> Self {
        let unsent = unsent.to_vec();
        Self { unsent, ..self }
    }

    pub fn note(&self, case: &CaseSummary, remark: &str) -> String {
        match case.label.as_ref().filter(|_| self.shows_labels) {
            Some(label) => note(case, &format!("{remark} on {label}")),
            None => note(case, remark),
        }
    }

    /// Why the rule's figures prove nothing, for the run as a whole or for a case that `is_gated`.
    pub fn gaps(&self, rule: &Rule, is_gated: impl Fn(&CaseSummary) -> bool) -> Vec<String> {
        if let Some(gap) = self.gap_of_run(rule) {
            return vec![printable(gap)];
        }
        let having = (self.cases.iter()).filter(|case| case.metric(&rule.metric).is_some());
        let having: BTreeSet<Work> = having.map(|case| Work::of(&case.settings)).collect();
        let gated = (self.cases.iter()).filter(|case| !case.refused && is_gated(case));
        let notes = gated.filter_map(|case| {
            let gap = self.gap_of_case(rule, case, &having)?;
            Some(self.note(case, &gap))
        });
        notes.collect()
    }

    fn gap_of_run(&self, rule: &Rule) -> Option<&'static str> {
        let has = |code| self.warnings.iter().any(|warning| warning.code == code);
        let lost_counters = has(Code::WatchedProcessEnded) || has(Code::CountersLost);
        let is_the_servers =
            metric::of(&rule.metric).is_of_server || rule.metric == load::CORES_NEEDED;
        if !self.is_complete {
            Some("the run was cut short, or lacks a shard")
        } else if rule.is_on_cost && has(Code::NoBaseline) {
            Some("a case has no cost, since plaintext is no baseline for it")
        } else if is_the_servers && lost_counters {
            Some("the server's counters cover only a part of the run")
        } else if rule.metric == metric::ENERGY && has(Code::MeterFailed) {
            Some("the meter covers only a part of the run")
        } else {
            None
        }
    }

    fn gap_of_case(
        &self,
        rule: &Rule,
        case: &CaseSummary,
        having: &BTreeSet<Work>,
    ) -> Option<String> {
        if rule.is_on_failures() {
            return (case.samples.total() == 0).then(|| "it has no sample".to_owned());
        }
        let name = &rule.metric;
        let own = self.gap_of_figure(rule, case, having);
        if !rule.is_on_cost {
            return own;
        }
        let baseline = self.cases.get(case.baseline?)?;
        let has_cost =
            (case.cost_of(name)).is_some_and(|it| !rule.is_relative || it.ratio.is_some());
        let needs_cost =
            case.metric(name).is_some() && baseline.mean(name).is_some_and(|it| it != 0.0);
        let of_baseline = || {
            Some(format!(
                "in its baseline, {}",
                self.gap_of_figure(rule, baseline, having)?
            ))
        };
        let lacks_cost = || match case.cost_of(metric::TOTAL) {
            Some(_) => format!("there is no cost in {name}"),
            None => "it shares no good block with its baseline".to_owned(),
        };
        (own.or_else(of_baseline)).or_else(|| (needs_cost && !has_cost).then(lacks_cost))
    }

    fn gap_of_figure(
        &self,
        rule: &Rule,
        case: &CaseSummary,
        having: &BTreeSet<Work>,
    ) -> Option<String> {
        let name = &rule.metric;
        let Some(figure) = case.metric(name) else {
            // A phase, wait or incident that did not happen exceeds no limit.
            let is_due = (metric::of(name).absence == Absence::Unknown || case.samples.ok == 0)
                && having
                    .iter()
                    .any(|other| Work::of(&case.settings).covers(*other));
            let reason = case
                .unavailable
                .get(name)
                .map_or("it was not measured", String::as_str);
            return is_due.then(|| format!("there is no {name}: {reason}"));
        };
        let unsent = self.unsent.get(case.id).copied().unwrap_or(0);
        let due = unsent + case.samples.total();
        if misses_slow_start(case, name) {
            Some(
                "it sends more than TCP's initial window, and stream mode leaves out the wait \
                  for that: use --link-mode packet"
                    .to_owned(),
            )
        } else if name != page::FAILED_OBJECTS && lost_many_objects(case) {
            Some("too many of the page's objects failed to load".to_owned())
        } else if name == metric::TOTAL && failures::are_too_many(unsent, due) {
            let [unsent, due] = [unsent, due].map(|count| format_count(count as f64));
            Some(format!(
                "{unsent} of {due} requests waited in the queue and were never sent"
            ))
        } else if figure.censored > 0 && rule.read(figure) >= (1.0 - QUANTILE_ERROR) * figure.max {
            Some(
                "the figure is a time-out, and the true time is longer: raise --timeout".to_owned(),
            )
        } else {
            None
        }
    }
}

/// A load of a real page counts as good even so, and is the faster for it.
fn lost_many_objects(case: &CaseSummary) -> bool {
    let counts = case
        .mean(page::FAILED_OBJECTS)
        .zip(case.mean(page::OBJECTS));
    counts.is_some_and(|(failed, replies)| failed > 1.0 && 2.0 * failed > replies)
}

/// What a case does. One that does all that another does should have every figure of the other.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Work([bool; 6]);

impl Work {
    fn of(settings: &Settings) -> Self {
        let (is_secure, connects) = (
            settings.tls().is_some(),
            settings.workload.connection != Connection::KeptAlive,
        );
        Self([
            is_secure,
            connects,
            is_secure && settings.workload.connection == Connection::Full,
            !settings.is_handshake_only(),
            settings.workload.size != Some(0),
            settings.link.is_some(),
        ])
    }

    fn covers(self, other: Self) -> bool {
        self.0
            .into_iter()
            .zip(other.0)
            .all(|(ours, theirs)| ours || !theirs)
    }
}

/// Stream mode has no slow start. Its counts of round trips hold a modelled wait, but no time does.
fn misses_slow_start(case: &CaseSummary, name: &str) -> bool {
    let has_handshake_bytes = case.metric(metric::HANDSHAKE_RECEIVED).is_some();
    case.lacks_slow_start()
        && match name {
            metric::DNS | metric::CONNECT => false,
            metric::HANDSHAKE | metric::HANDSHAKE_WAIT if has_handshake_bytes => {
                case.mean(WINDOW_WAITS) > Some(0.0)
            }
            _ => {
                let metric = metric::of(name);
                metric.is_wall_time() || metric.unit.is_rate() || metric.unit == Unit::Joules
            }
        }
}

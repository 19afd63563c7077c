//! What each metric means. `declared.rs` says so once, and all other code asks [`of`].

mod declared;
mod values;

use std::collections::HashMap;
use std::sync::LazyLock;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

pub use self::declared::*;
pub use self::values::Metrics;
use crate::stats;
use crate::summary::Source;
use crate::units::Unit;

/// All that is known of a metric, apart from its values.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Metric<'a> {
    /// The key in the JSON, in a result file and in a budget.
    pub name: &'a str,
    /// For headings and sentences. It does not say "modelled": `source` does.
    pub label: &'a str,
    pub unit: Unit,
    pub estimator: Estimator,
    pub is_more_better: bool,
    /// A plan may say that its run models a metric that is usually measured.
    pub source: Source,
    /// Only for the phases that add up to [`TOTAL`].
    pub phase: Option<Phase>,
    pub absence: Absence,
    /// The reason to give for a null, where nothing more exact is known.
    pub why_absent: &'static str,
    pub listing: Listing,
    /// Only a connection that shakes hands has it.
    pub is_of_handshake: bool,
    /// It comes from the untimed pass that counts the TLS library's heap.
    pub is_of_heap_pass: bool,
    /// It needs the counters of the server or of its machine.
    pub is_of_server: bool,
    /// Each lost packet moves its mean, so an interval needs many losses.
    pub is_moved_by_loss: bool,
}

/// One of the stretches of time that follow each other in a request.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Phase {
    /// The metric that takes its duration.
    pub metric: &'static str,
    /// One word, for a column and for a fault.
    pub name: &'static str,
    /// It ends the sentence "The time is spent in".
    pub words: &'static str,
}

/// What it means that a good sample lacks a metric.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Absence {
    /// It was not measured, so there is no difference to take, and no limit can pass.
    Unknown,
    /// Its phase did not happen, so it counts as 0 in a difference.
    Zero,
    /// It tells of an event that did not occur. That exceeds no limit, and has no cost either.
    NoEvent,
}

/// Which summaries hold a metric.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Listing {
    /// Every one, if only as null, so that scripts can rely on the key.
    Always,
    /// That of any ordinary run that measured it.
    Usual,
    /// Only those of one command, or of one option such as a link.
    Special,
}

/// How the values of many samples become one figure.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Estimator {
    Median,
    Mean,
}

impl Estimator {
    pub fn function(self) -> fn(&[f64]) -> f64 {
        match self {
            Self::Median => stats::median,
            Self::Mean => stats::mean,
        }
    }
}

/// The declaration of the metric with this name, which may come from another release's file.
pub fn of(name: &str) -> Metric<'_> {
    static BY_NAME: LazyLock<HashMap<&str, &Metric>> =
        LazyLock::new(|| all().map(|metric| (metric.name, metric)).collect());
    (BY_NAME.get(name)).map_or_else(|| undeclared(name), |metric| **metric)
}

/// Every declared metric.
pub fn all() -> impl Iterator<Item = &'static Metric<'static>> + Clone {
    GROUPS.iter().copied().flatten()
}

/// The phases that add up to [`TOTAL`], in order. A case has only those that its protocol has.
pub fn phases() -> impl Iterator<Item = Phase> + Clone {
    all().filter_map(|metric| metric.phase)
}

/// The names of the metrics that are listed at least as often as `listing` says.
pub fn listed(listing: Listing) -> impl Iterator<Item = &'static str> {
    let listed = all().filter(move |metric| metric.listing <= listing);
    listed.map(|metric| metric.name)
}

/// The format promises that a name ends in its unit, and says if it is modelled. That is enough to
/// show a metric of a later release. No other code reads a meaning from a name.
fn undeclared(name: &str) -> Metric<'_> {
    type Kind = for<'a> fn(&'a str, &'a str) -> Metric<'a>;
    let endings: [(&str, Kind); 7] = [
        ("bytes_per_s", byte_rate),
        ("_per_s", rate),
        ("cpu_s", cpu_time),
        ("_s", wall_time),
        ("_bytes", bytes),
        ("_j", energy),
        ("_w", power),
    ];
    let found = endings.iter().find(|(ending, _)| name.ends_with(ending));
    let metric = found.map_or(count(name, name), |(_, kind)| kind(name, name));
    if name.starts_with("modelled_") {
        metric.modelled()
    } else {
        metric
    }
}

/// What is paid in sum takes the mean.
const fn amount<'a>(name: &'a str, label: &'a str, unit: Unit) -> Metric<'a> {
    Metric {
        name,
        label,
        unit,
        estimator: Estimator::Mean,
        is_more_better: false,
        source: Source::Measured,
        phase: None,
        absence: Absence::Unknown,
        why_absent: "not measured in this run",
        listing: Listing::Special,
        is_of_handshake: false,
        is_of_heap_pass: false,
        is_of_server: false,
        is_moved_by_loss: false,
    }
}

/// Wall times have long tails, so they take the median.
const fn wall_time<'a>(name: &'a str, label: &'a str) -> Metric<'a> {
    Metric {
        estimator: Estimator::Median,
        ..amount(name, label, Unit::Seconds)
    }
}

const fn cpu_time<'a>(name: &'a str, label: &'a str) -> Metric<'a> {
    amount(name, label, Unit::Seconds)
}

const fn bytes<'a>(name: &'a str, label: &'a str) -> Metric<'a> {
    amount(name, label, Unit::Bytes)
}

const fn count<'a>(name: &'a str, label: &'a str) -> Metric<'a> {
    amount(name, label, Unit::Count)
}

const fn energy<'a>(name: &'a str, label: &'a str) -> Metric<'a> {
    amount(name, label, Unit::Joules).moved_by_loss()
}

const fn power<'a>(name: &'a str, label: &'a str) -> Metric<'a> {
    amount(name, label, Unit::Watts)
}

const fn rate<'a>(name: &'a str, label: &'a str) -> Metric<'a> {
    let metric = amount(name, label, Unit::PerSecond);
    metric.more_is_better().moved_by_loss()
}

const fn byte_rate<'a>(name: &'a str, label: &'a str) -> Metric<'a> {
    Metric {
        unit: Unit::BytesPerSecond,
        ..rate(name, label)
    }
}

impl Metric<'_> {
    pub fn is_modelled(&self) -> bool {
        self.source == Source::Modelled
    }

    /// A time on the clock, as opposed to a CPU's.
    pub fn is_wall_time(&self) -> bool {
        self.unit == Unit::Seconds && self.estimator == Estimator::Median
    }

    const fn more_is_better(mut self) -> Self {
        self.is_more_better = true;
        self
    }

    const fn modelled(mut self) -> Self {
        self.source = Source::Modelled;
        self
    }

    const fn zero_if_absent(mut self) -> Self {
        self.absence = Absence::Zero;
        self.absent_because("the phase did not happen")
    }

    const fn event(mut self) -> Self {
        self.absence = Absence::NoEvent;
        self
    }

    const fn absent_because(mut self, reason: &'static str) -> Self {
        self.why_absent = reason;
        self
    }

    const fn always(mut self) -> Self {
        self.listing = Listing::Always;
        self
    }

    const fn usual(mut self) -> Self {
        self.listing = Listing::Usual;
        self
    }

    const fn of_handshake(mut self) -> Self {
        self.is_of_handshake = true;
        self.zero_if_absent()
    }

    const fn of_heap_pass(mut self) -> Self {
        self.is_of_heap_pass = true;
        self
    }

    const fn of_server(mut self) -> Self {
        self.is_of_server = true;
        self
    }

    const fn moved_by_loss(mut self) -> Self {
        self.is_moved_by_loss = true;
        self
    }
}

impl Metric<'static> {
    /// The label is the phase's name. Phases follow each other in the order of their declarations.
    const fn phase(mut self, words: &'static str) -> Self {
        self.phase = Some(Phase {
            metric: self.name,
            name: self.label,
            words,
        });
        self.zero_if_absent()
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use super::*;

    #[test]
    fn only_wall_times_take_the_median() {
        for name in [TOTAL, CLOSE, HANDSHAKE_WAIT, &page_total(3)] {
            assert_eq!(of(name).estimator, Estimator::Median, "{name}");
        }
        for name in [CLIENT_CPU, HANDSHAKE_CPU, SENT, THROUGHPUT, ENERGY, PACKETS] {
            assert_eq!(of(name).estimator, Estimator::Mean, "{name}");
        }
    }

    #[test]
    fn no_metric_is_declared_twice() {
        let mut names = BTreeSet::new();
        for metric in all() {
            assert!(names.insert(metric.name), "{}", metric.name);
        }
    }

    /// Scripts, and releases that lack a declaration, have only the name to go by.
    #[test]
    fn each_name_keeps_the_promise_of_the_format() {
        for metric in all() {
            let told = |it: &Metric| (it.unit, it.estimator, it.source);
            let (declared, by_name) = (told(metric), told(&undeclared(metric.name)));
            match metric.unit {
                Unit::SecondsPerByte | Unit::JoulesPerByte => assert_eq!(declared.2, by_name.2),
                _ => assert_eq!(declared, by_name, "{}", metric.name),
            }
        }
    }

    #[test]
    fn a_metric_of_a_later_release_is_shown_by_its_name_and_unit() {
        let metric = of("modelled_retransmission_timer_s");
        assert_eq!(metric.label, "modelled_retransmission_timer_s");
        assert_eq!(metric.unit.format(0.25), "250 ms");
        assert!(metric.is_modelled() && metric.is_wall_time() && metric.phase.is_none());
    }
}

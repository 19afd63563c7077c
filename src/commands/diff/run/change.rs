//! What changed between two runs. They share no blocks, so each brings its own uncertainty.

use std::collections::{BTreeMap, HashMap};

use tlscost_model::analysis::loss;
use tlscost_model::metric::Estimator;
use tlscost_model::summary::{CaseSummary, Source};

use super::Matched;
use crate::budget::failures;
use crate::commands::diff::summary::{CaseChange, Change, FactChange};
use crate::measurement::snapshot::{Fact, Figure, Item, Value};

/// One for each pair, in their order.
pub fn of_items(matched: &Matched) -> Vec<CaseChange> {
    let new_ids: HashMap<usize, usize> = matched
        .pairs
        .iter()
        .map(|[old, new]| (old.id, new.id))
        .collect();
    let of_pair = |[old, new]: &[&Item; 2]| {
        let cases = matched.old.case(old).zip(matched.new.case(new));
        let mut metrics = of_figures(&old.metrics, &new.metrics);
        for (name, change) in &mut metrics {
            if cases.is_some_and(|cases| loss::blocks_lacking_in(cases.into(), name).is_some()) {
                (change.low, change.high, change.resolved) = (None, None, false);
            }
        }
        let has_same_baseline =
            old.baseline.and_then(|id| new_ids.get(&id).copied()) == new.baseline;
        CaseChange {
            id: new.id,
            name: new.name.clone(),
            settings: new.settings.clone(),
            old_libraries: cases.map(|(old, _)| old.libraries.clone()),
            new_libraries: cases.map(|(_, new)| new.libraries.clone()),
            old_samples: old.samples,
            new_samples: new.samples,
            failed_share: cases.and_then(|(old, new)| Some(change(failed(old)?, failed(new)?))),
            metrics,
            cost: match has_same_baseline {
                true => of_figures(&old.costs, &new.costs),
                false => BTreeMap::new(),
            },
            facts: of_facts(&old.facts, &new.facts),
        }
    };
    matched.pairs.iter().map(of_pair).collect()
}

/// The facts that both results state, and state differently.
pub fn of_facts(old: &[Fact], new: &[Fact]) -> Vec<FactChange> {
    let of_fact = |after: &Fact| {
        let before = old.iter().find(|fact| fact.key == after.key)?;
        let lacking = |from: &Fact, other: &Fact| match (&from.value, &other.value) {
            (Some(Value::List(from)), Some(Value::List(other))) => other
                .iter()
                .filter(|it| !from.contains(it))
                .cloned()
                .collect(),
            _ => Vec::new(),
        };
        (before.value != after.value).then(|| FactChange {
            key: after.key.clone(),
            label: after.label.clone(),
            old: before.value.clone(),
            new: after.value.clone(),
            added: lacking(before, after),
            removed: lacking(after, before),
        })
    };
    new.iter().filter_map(of_fact).collect()
}

fn of_figures(
    old: &BTreeMap<String, Figure>,
    new: &BTreeMap<String, Figure>,
) -> BTreeMap<String, Change> {
    let changes = (new.iter())
        .filter_map(|(name, after)| Some((name.clone(), change(*old.get(name)?, *after))));
    changes.collect()
}

fn failed(case: &CaseSummary) -> Option<Figure> {
    let share = failures::share(case.samples).filter(|_| !case.refused)?;
    Some(Figure {
        value: share,
        margins: Some(wilson_margins(share, case.samples.total())),
        estimator: Estimator::Mean,
        source: Source::Measured,
    })
}

/// How far Wilson's 95% interval reaches below and above a share. It holds at 0 and 1 too.
fn wilson_margins(share: f64, count: u64) -> (f64, f64) {
    const Z: f64 = 1.96;
    let weight = Z * Z / count as f64;
    let centre = (share + weight / 2.0) / (1.0 + weight);
    let reach = (weight * share * (1.0 - share) + weight * weight / 4.0).sqrt() / (1.0 + weight);
    (share - (centre - reach), centre + reach - share)
}

fn change(old: Figure, new: Figure) -> Change {
    let difference = new.value - old.value;
    // The errors of two runs are independent, so they add in squares.
    let interval = old.margins.zip(new.margins).map(|(old, new)| {
        (
            difference - new.0.hypot(old.1),
            difference + new.1.hypot(old.0),
        )
    });
    Change {
        old: old.value,
        new: new.value,
        difference,
        low: interval.map(|(low, _)| low),
        high: interval.map(|(_, high)| high),
        ratio: (old.value > 0.0).then(|| new.value / old.value),
        resolved: interval.is_some_and(|(low, high)| low > 0.0 || high < 0.0),
        is_within_noise: interval.is_some_and(|(low, high)| low <= 0.0 && high >= 0.0),
        estimator: new.estimator,
        source: match old.source {
            Source::Modelled => Source::Modelled,
            Source::Measured => new.source,
        },
    }
}

#[cfg(test)]
mod tests {
    use tlscost_model::analysis::columns::Columns;
    use tlscost_model::analysis::margins::margins;
    use tlscost_model::metric::{self, Metrics};
    use tlscost_model::stats;

    use super::*;

    fn figure(rng: &mut fastrand::Rng, centre: f64) -> Figure {
        let mut samples = Columns::default();
        for block in 0..50 {
            let mut metrics = Metrics::default();
            metrics.set(metric::TOTAL, centre + rng.f64().powi(2));
            samples.push(block, &metrics);
        }
        let median = stats::median(&samples.values(metric::TOTAL));
        let margins = margins(&samples, |name| samples.values(name));
        Figure {
            value: median,
            margins: margins.get(metric::TOTAL).copied(),
            estimator: Estimator::Median,
            source: Source::Measured,
        }
    }

    #[test]
    fn the_interval_covers_a_known_shift_and_resolves_it() {
        let mut rng = fastrand::Rng::with_seed(1);
        let changes: Vec<Change> = (0..500)
            .map(|_| change(figure(&mut rng, 1.0), figure(&mut rng, 1.6)))
            .collect();
        let covers = |change: &&Change| change.low <= Some(0.6) && Some(0.6) <= change.high;
        assert!(changes.iter().filter(covers).count() >= 475);
        assert!(changes.iter().filter(|change| change.resolved).count() >= 475);
    }
}

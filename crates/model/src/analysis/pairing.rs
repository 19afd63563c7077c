//! Cost: case minus baseline within each block, so that what drifts for both cancels.

use std::cmp::Ordering;
use std::collections::{BTreeMap, BTreeSet};

use super::tally::Tally;
use crate::metric::{self, Absence};
use crate::stats;
use crate::summary::Cost;

/// Empty where the two never succeeded in the same block.
pub fn costs(case: &Tally, baseline: &Tally) -> BTreeMap<String, Cost> {
    let mut costs = BTreeMap::new();
    let rows = shared_rows(case.good.blocks(), baseline.good.blocks());
    if rows.is_empty() {
        return costs;
    }
    let names: BTreeSet<&str> = case.good.names().chain(baseline.good.names()).collect();
    for name in names {
        let absent = (metric::of(name).absence == Absence::Zero).then_some(0.0);
        let (ours, theirs) = (case.good.reader(name), baseline.good.reader(name));
        let (ours, theirs): (Vec<f64>, Vec<f64>) = (rows.iter())
            .filter_map(|&(our, their)| ours(our).or(absent).zip(theirs(their).or(absent)))
            .unzip();
        if !ours.is_empty() {
            costs.insert(name.to_owned(), cost(name, &ours, &theirs));
        }
    }
    for (name, ours) in case.heap.iter() {
        if let Some(theirs) = baseline.heap.get(name) {
            costs.insert(name.to_owned(), cost(name, &[ours], &[theirs]));
        }
    }
    costs
}

/// The positions of the blocks that are in both sorted lists.
fn shared_rows(ours: &[u32], theirs: &[u32]) -> Vec<(usize, usize)> {
    let mut rows = Vec::new();
    let (mut our, mut their) = (0, 0);
    while our < ours.len() && their < theirs.len() {
        let order = ours[our].cmp(&theirs[their]);
        if order == Ordering::Equal {
            rows.push((our, their));
        }
        our += usize::from(order.is_le());
        their += usize::from(order.is_ge());
    }
    rows
}

pub fn cost(name: &str, case: &[f64], baseline: &[f64]) -> Cost {
    let estimator = metric::of(name).estimator;
    let estimate = estimator.function();
    let differences: Vec<f64> = case.iter().zip(baseline).map(|(a, b)| a - b).collect();
    let interval = stats::interval(&differences, estimate);
    let ratio_interval = stats::ratio_interval(case, baseline, estimate);
    Cost {
        difference: estimate(&differences),
        low: interval.map(|(low, _)| low),
        high: interval.map(|(_, high)| high),
        ratio: Some(estimate(case) / estimate(baseline)).filter(|ratio| ratio.is_finite()),
        ratio_low: ratio_interval.map(|(low, _)| low),
        ratio_high: ratio_interval.map(|(_, high)| high),
        resolved: interval.is_some_and(|(low, high)| low > 0.0 || high < 0.0),
        estimator,
        pairs: differences.len() as u64,
    }
}

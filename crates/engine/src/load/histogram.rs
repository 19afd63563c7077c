//! Durations in buckets that are 0.4% wide. Its size is bounded, and merging loses nothing.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

/// The leading bits of a value that name its bucket.
const SIGNIFICANT_BITS: u32 = 9;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Histogram {
    /// Counts by each bucket's lowest value, in nanoseconds. Empty buckets are left out.
    buckets: BTreeMap<u64, u64>,
    pub count: u64,
    pub sum_s: f64,
    pub min_s: f64,
    pub max_s: f64,
}

impl Histogram {
    pub fn record(&mut self, seconds: f64) {
        let nanoseconds = (seconds * 1e9) as u64;
        let lowest = nanoseconds & !(width(nanoseconds) - 1);
        *self.buckets.entry(lowest).or_default() += 1;
        self.add_totals(1, seconds, seconds, seconds);
    }

    pub fn merge(&mut self, other: &Self) {
        for (lowest, count) in &other.buckets {
            let held = self.buckets.entry(*lowest).or_default();
            *held = held.saturating_add(*count);
        }
        if other.count > 0 {
            self.add_totals(other.count, other.sum_s, other.min_s, other.max_s);
        }
    }

    /// By nearest rank. None without values.
    pub fn quantile(&self, fraction: f64) -> Option<f64> {
        let (rank, mut seen) = ((fraction * self.count as f64).ceil() as u64, 0_u64);
        let (&lowest, _) = self.buckets.iter().find(|(_, count)| {
            seen = seen.saturating_add(**count);
            seen >= rank
        })?;
        let middle_s = lowest.saturating_add(width(lowest) / 2) as f64 / 1e9;
        Some(middle_s.max(self.min_s).min(self.max_s))
    }

    fn add_totals(&mut self, count: u64, sum_s: f64, min_s: f64, max_s: f64) {
        if self.count == 0 || min_s < self.min_s {
            self.min_s = min_s;
        }
        self.max_s = self.max_s.max(max_s);
        self.count = self.count.saturating_add(count);
        self.sum_s += sum_s;
    }
}

fn width(nanoseconds: u64) -> u64 {
    1 << (u64::BITS - nanoseconds.leading_zeros()).saturating_sub(SIGNIFICANT_BITS)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn merged_parts_give_the_quantiles_of_the_whole() {
        let mut rng = fastrand::Rng::with_seed(1);
        let values: Vec<f64> = (0..10_000).map(|_| (-14.0 * rng.f64()).exp()).collect();
        let (mut whole, mut merged) = (Histogram::default(), Histogram::default());
        for chunk in values.chunks(3000) {
            let mut part = Histogram::default();
            for value in chunk {
                part.record(*value);
                whole.record(*value);
            }
            let stored = serde_json::to_value(&part).unwrap();
            merged.merge(&serde_json::from_value(stored).unwrap());
        }
        assert_eq!(merged.buckets, whole.buckets);
        let sorted = tlscost_model::stats::sorted(&values);
        for (fraction, index) in [(0.5, 4999), (0.75, 7499), (1.0, 9999)] {
            let error = merged.quantile(fraction).unwrap() / sorted[index] - 1.0;
            assert!(error.abs() < 0.002, "{fraction}: {error}");
        }
        assert_eq!(Histogram::default().quantile(0.5), None);
    }
}

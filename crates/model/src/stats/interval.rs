//! A 95% interval that survives drift, by the method of batch means.
//!
//! Neighbouring samples are alike, so treating them as independent gives intervals that are too
//! narrow. Long runs of neighbours are nearly independent of each other.

use super::mean;

/// Fewer values than this give no interval.
pub const MIN_VALUES: usize = 6;
const RUNS: usize = 5;
/// Student's t at 97.5%, for `RUNS - 1` degrees of freedom.
const T_QUANTILE: f64 = 2.776_445;

/// The interval around `estimate(values)`. The values must be in the order they were taken.
pub fn interval(values: &[f64], estimate: fn(&[f64]) -> f64) -> Option<(f64, f64)> {
    if values.len() < MIN_VALUES {
        return None;
    }
    let estimates: Vec<f64> = runs(values).map(estimate).collect();
    Some(around(estimate(values), &estimates))
}

/// The same for `estimate(above) / estimate(below)`, where the two are paired values.
pub fn ratio_interval(
    above: &[f64],
    below: &[f64],
    estimate: fn(&[f64]) -> f64,
) -> Option<(f64, f64)> {
    if above.len() < MIN_VALUES {
        return None;
    }
    let ratio = |(above, below)| estimate(above) / estimate(below);
    let ratios: Vec<f64> = runs(above).zip(runs(below)).map(ratio).collect();
    let (low, high) = around(ratio((above, below)), &ratios);
    let has_no_sign = above.iter().chain(below).all(|value| *value >= 0.0);
    (low.is_finite() && high.is_finite())
        .then_some((if has_no_sign { low.max(0.0) } else { low }, high))
}

fn around(centre: f64, estimates: &[f64]) -> (f64, f64) {
    let average = mean(estimates);
    let squares: f64 = estimates.iter().map(|run| (run - average).powi(2)).sum();
    let half_width = T_QUANTILE * (squares / (RUNS * (RUNS - 1)) as f64).sqrt();
    // Skewed data sets the runs' average apart from the overall estimate; cover both.
    (
        centre.min(average) - half_width,
        centre.max(average) + half_width,
    )
}

/// Cuts the values into runs of neighbours, as equal in length as they can be.
pub fn runs(values: &[f64]) -> impl Iterator<Item = &[f64]> {
    let edge = move |run: usize| run * values.len() / RUNS;
    (0..RUNS).map(move |run| &values[edge(run)..edge(run + 1)])
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::stats::median;

    fn normal(rng: &mut fastrand::Rng) -> f64 {
        (-2.0 * (1.0 - rng.f64()).ln()).sqrt() * (std::f64::consts::TAU * rng.f64()).cos()
    }

    /// Differences of two log-normal times that share one multiplicative AR(1) drift.
    fn differences(
        rng: &mut fastrand::Rng,
        blocks: usize,
        correlation: f64,
        spread: (f64, f64),
    ) -> Vec<f64> {
        let (drift_spread, noise_spread) = spread;
        let mut drift = normal(rng);
        (0..blocks)
            .map(|_| {
                drift = correlation * drift + (1.0 - correlation.powi(2)).sqrt() * normal(rng);
                let case = 3.0 * (noise_spread * normal(rng)).exp();
                let baseline = (noise_spread * normal(rng)).exp();
                (drift_spread * drift).exp() * (case - baseline)
            })
            .collect()
    }

    #[test]
    fn intervals_cover_92_to_98_percent_under_drift() {
        const TRIALS: usize = 2000;
        let mut rng = fastrand::Rng::with_seed(1);
        let estimators: [fn(&[f64]) -> f64; 2] = [median, mean];
        for spread in [(0.1, 0.2), (0.2, 0.1), (0.2, 0.3)] {
            let population = differences(&mut rng, 300_000, 0.0, spread);
            for estimate in estimators {
                let truth = estimate(&population);
                for (blocks, correlation) in [(30, 0.5), (100, 0.8)] {
                    let covered = (0..TRIALS)
                        .map(|_| differences(&mut rng, blocks, correlation, spread))
                        .filter_map(|values| interval(&values, estimate))
                        .filter(|&(low, high)| low <= truth && truth <= high)
                        .count();
                    let coverage = covered as f64 / TRIALS as f64;
                    println!("{blocks} blocks, spread {spread:?}: {coverage:.3}");
                    assert!(
                        (0.92..=0.98).contains(&coverage),
                        "{blocks} {spread:?}: {coverage}"
                    );
                }
            }
        }
    }

    #[test]
    fn drift_that_both_sides_share_leaves_their_ratio_exact() {
        let below = [1.0, 2.0, 4.0, 8.0, 16.0, 32.0];
        assert_eq!(
            ratio_interval(&below.map(|value| 3.0 * value), &below, mean),
            Some((3.0, 3.0))
        );
        assert_eq!(ratio_interval(&below, &[0.0; 6], mean), None);
    }

    #[test]
    fn a_ratio_of_times_is_never_below_zero() {
        let (low, high) =
            ratio_interval(&[90.0, 1.0, 1.0, 1.0, 1.0, 1.0], &[1.0; 6], mean).unwrap();
        assert!(low == 0.0 && high > 50.0);
    }

    #[test]
    fn five_values_give_no_interval_and_equal_values_an_exact_one() {
        assert_eq!(interval(&[1.0; 5], mean), None);
        assert_eq!(interval(&[37.0; 6], mean), Some((37.0, 37.0)));
    }
}

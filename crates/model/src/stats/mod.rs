//! Quantiles, confidence intervals and random order.

mod interval;

pub use interval::{MIN_VALUES, interval, ratio_interval, runs};

/// The mean. NaN for no values.
pub fn mean(values: &[f64]) -> f64 {
    values.iter().sum::<f64>() / values.len() as f64
}

/// The median. NaN for no values.
pub fn median(values: &[f64]) -> f64 {
    quantile(&sorted(values), 0.5)
}

pub fn sorted(values: &[f64]) -> Vec<f64> {
    let mut values = values.to_vec();
    values.sort_unstable_by(f64::total_cmp);
    values
}

/// Interpolates between neighbours, as R and NumPy do by default. NaN for no values.
pub fn quantile(sorted: &[f64], fraction: f64) -> f64 {
    let Some(last) = sorted.len().checked_sub(1) else {
        return f64::NAN;
    };
    let position = fraction * last as f64;
    let (below, above) = (
        sorted[position.floor() as usize],
        sorted[position.ceil() as usize],
    );
    below + (above - below) * position.fract()
}

/// The same order from a seed on every machine. `Rng::shuffle` draws a `usize`, so it gives another
/// on a 32-bit one.
pub fn shuffle<T>(rng: &mut fastrand::Rng, items: &mut [T]) {
    for last in 1..items.len() {
        items.swap(last, rng.u64(..=last as u64) as usize);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn quantiles_interpolate() {
        let values = sorted(&[4.0, 1.0, 3.0, 2.0]);
        assert_eq!(quantile(&values, 0.5), 2.5);
        assert_eq!(quantile(&values, 0.75), 3.25);
        assert_eq!(quantile(&values, 1.0), 4.0);
        assert_eq!(median(&[7.0]), 7.0);
    }

    #[test]
    fn a_seed_gives_one_order_whatever_the_word_size() {
        let mut items = Vec::from_iter(0..8);
        shuffle(&mut fastrand::Rng::with_seed(1), &mut items);
        assert_eq!(items, [5, 2, 1, 4, 0, 6, 7, 3]);
    }
}

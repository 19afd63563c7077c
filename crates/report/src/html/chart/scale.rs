//! From values to positions, and the round values that label an axis.

use tlscost_model::units::format_size;

use crate::Unit;

#[derive(Clone, Copy, Debug)]
pub struct Scale {
    low: f64,
    high: f64,
    is_log: bool,
    unit: Unit,
    start: f64,
    end: f64,
}

impl Scale {
    /// A linear scale includes zero, so that lengths can be compared.
    pub fn linear(unit: Unit, values: impl IntoIterator<Item = f64>) -> Self {
        let (low, high) = extent(values.into_iter().chain([0.0])).unwrap_or_default();
        Self::new(unit, false, low, if high > low { high } else { 1.0 })
    }

    /// Spans the values with a margin, for points whose places are compared and not their lengths.
    pub fn fitted(unit: Unit, values: impl IntoIterator<Item = f64>) -> Self {
        let (low, high) = extent(values.into_iter()).unwrap_or_default();
        // Without a least margin, differences in the last digits would fill the chart.
        let margin = (0.08 * (high - low)).max(0.002 * high.abs());
        if margin == 0.0 {
            return Self::linear(unit, []);
        }
        Self::new(unit, false, (low - margin).max(low.min(0.0)), high + margin)
    }

    pub fn starts_at_zero(&self) -> bool {
        self.low == 0.0
    }

    /// A log scale always does, and says so in its title.
    pub fn leaves_out_zero(&self) -> bool {
        !self.is_log && self.low > 0.0
    }

    pub fn log(unit: Unit, values: impl IntoIterator<Item = f64>) -> Self {
        let positive = values.into_iter().filter(|&value| value > 0.0);
        let (low, high) = extent(positive).unwrap_or((1.0, 10.0));
        let margin = if high > low * 1.01 { 1.0 } else { 1.1 };
        Self::new(unit, true, low / margin, high * margin)
    }

    fn new(unit: Unit, is_log: bool, low: f64, high: f64) -> Self {
        Self {
            low,
            high,
            is_log,
            unit,
            start: 0.0,
            end: 1.0,
        }
    }

    /// The same scale, laid between two positions.
    pub fn between(self, start: f64, end: f64) -> Self {
        Self { start, end, ..self }
    }

    pub fn can_show(&self, value: f64) -> bool {
        value.is_finite() && (value > 0.0 || !self.is_log)
    }

    /// A value beyond the scale stays at its edge.
    pub fn position(&self, value: f64) -> f64 {
        let warp = |value: f64| if self.is_log { value.ln() } else { value };
        let part = (warp(value.clamp(self.low, self.high)) - warp(self.low))
            / (warp(self.high) - warp(self.low));
        self.start + part * (self.end - self.start)
    }

    /// Positions and labels, about `spacing` apart or more.
    pub fn ticks(&self, spacing: f64) -> Vec<(f64, String)> {
        let most = ((self.end - self.start).abs() / spacing).max(2.0);
        let labelled = if self.is_log && self.high >= self.low * 8.0 {
            self.log_ticks(most)
        } else {
            self.even_ticks(most)
        };
        (labelled.into_iter())
            .map(|(value, label)| (self.position(value), label))
            .collect()
    }

    fn even_ticks(&self, most: f64) -> Vec<(f64, String)> {
        let mut least = (self.high - self.low) / most;
        if matches!(self.unit, Unit::Bytes | Unit::Count(_)) && self.high - self.low >= 1.0 {
            least = least.max(1.0);
        }
        let decade = 10f64.powf(least.log10().floor());
        let mut steps = [1.0, 2.0, 5.0].into_iter().map(|factor| factor * decade);
        let step = steps.find(|&step| step >= least).unwrap_or(10.0 * decade);
        let first = (self.low / step - 1e-9).ceil();
        let largest = self.high.abs().max(self.low.abs());
        (0..=most as u32)
            .map(|index| (first + f64::from(index)) * step)
            .filter(|&value| value <= self.high + step * 1e-9)
            .map(|value| (value, self.unit.tick(value, largest)))
            .collect()
    }

    fn log_ticks(&self, most: f64) -> Vec<(f64, String)> {
        let is_size = self.unit == Unit::Bytes && self.low >= 1.0;
        let (base, factors): (f64, &[f64]) = match (self.high / self.low).log10() {
            _ if is_size => (2.0, &[1.0]),
            decades if decades * 3.0 <= most.max(6.0) => (10.0, &[1.0, 2.0, 5.0]),
            _ => (10.0, &[1.0]),
        };
        let powers = self.low.log(base).floor() as i32..=self.high.log(base).ceil() as i32;
        let values: Vec<f64> = powers
            .flat_map(|power| factors.iter().map(move |factor| factor * base.powi(power)))
            .filter(|value| (self.low * 0.9999..=self.high * 1.0001).contains(value))
            .collect();
        let stride = (values.len() as f64 / (most + 1.0)).ceil().max(1.0);
        let label = |value: f64| match is_size {
            true => format_size(value as u64),
            false => self.unit.tick(value, value),
        };
        (values.into_iter().step_by(stride as usize))
            .map(|value| (value, label(value)))
            .collect()
    }
}

fn extent(values: impl Iterator<Item = f64>) -> Option<(f64, f64)> {
    (values.filter(|value| value.is_finite()))
        .map(|value| (value, value))
        .reduce(|(low, high), (value, _)| (low.min(value), high.max(value)))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn labels(scale: Scale) -> Vec<String> {
        let ticks = scale.between(0.0, 500.0).ticks(100.0);
        ticks.into_iter().map(|(_, label)| label).collect()
    }

    #[test]
    fn ticks_are_round_values_inside_the_scale() {
        assert_eq!(
            labels(Scale::linear(Unit::Seconds, [-0.0011, 0.0023, f64::NAN])),
            ["-1 ms", "0 ms", "1 ms", "2 ms"]
        );
        assert_eq!(
            labels(Scale::log(Unit::Bytes, [0.0, 1024.0, 1_048_576.0])),
            ["1 KiB", "4 KiB", "16 KiB", "64 KiB", "256 KiB", "1 MiB"]
        );
    }

    #[test]
    fn a_fitted_scale_spreads_values_that_are_far_from_zero() {
        let scale = Scale::fitted(Unit::Si("J"), [11.49, 11.83]);
        assert!(scale.position(11.83) - scale.position(11.49) > 0.8);
        assert_eq!(labels(scale), ["11.5 J", "11.6 J", "11.7 J", "11.8 J"]);
    }

    #[test]
    fn a_log_scale_gives_each_decade_the_same_length() {
        let scale = Scale::log(Unit::Ratio, [1.0, 100.0]).between(10.0, 30.0);
        assert!((scale.position(10.0) - 20.0).abs() < 1e-9);
    }
}

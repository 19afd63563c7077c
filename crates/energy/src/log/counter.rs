//! The energy of each step, from a meter's running total.

use super::column::Amount;
use super::rows::{Row, Tally};

/// A step of this many of the total's last digit needs no help from the power.
const FINE_STEP: f64 = 1000.0;
/// Zeros that end a number after this many digits may be padding.
const USUAL_DIGITS: i32 = 6;

#[derive(Clone, Copy, Default)]
pub struct Total {
    pub joules: f64,
    /// What the last digit is worth.
    pub resolution_j: f64,
    /// Where a counter of 32 bits wraps.
    range_j: f64,
}

/// Learns how many digits a total has. Any one cell may have lost its trailing zeros.
#[derive(Default)]
pub struct Digits {
    most: i32,
    finest_j: Option<f64>,
}

impl Digits {
    pub fn total(&mut self, cell: &[u8], amount: Amount) -> Total {
        let mantissa = cell.iter().take_while(|byte| !b"eE".contains(byte));
        let digits = mantissa.filter(|byte| byte.is_ascii_digit());
        let (mut written, mut count) = (0, 0);
        for digit in digits.skip_while(|digit| **digit == b'0') {
            written += 1;
            if *digit != b'0' || written <= USUAL_DIGITS {
                count = written;
            }
        }
        let mut resolution_j = self.finest_j.unwrap_or(0.0);
        if amount.number != 0.0 {
            let whole_digits = amount.number.abs().log10().floor() as i32 + 1;
            let last_j = |count: i32| 10f64.powi(whole_digits - count) * amount.scale;
            let finest_j = last_j(count).min(self.finest_j.unwrap_or(f64::INFINITY));
            (self.most, self.finest_j) = (self.most.max(count), Some(finest_j));
            resolution_j = last_j(self.most).max(finest_j);
        }
        Total {
            joules: amount.value(),
            resolution_j,
            range_j: 2f64.powi(32) * amount.scale,
        }
    }
}

#[derive(Default)]
pub struct Counter {
    /// How far the steps so far exceed the total's rise. Always within its rounding.
    lead_j: f64,
    /// The total's last digit when there was no lead.
    start_resolution_j: f64,
    pub rises: u64,
    pub falls: u64,
    pub resets: Tally,
    /// Whether the power has stood in for the total's rounded steps.
    pub was_refined: bool,
    /// The total's coarsest last digit, if it has no power to refine it.
    pub resolution_j: f64,
}

impl Counter {
    /// `last_w` is the power of the step before.
    pub fn step_j(&mut self, rows: [&Row; 2], totals: [Total; 2], last_w: f64) -> f64 {
        let ([last, row], [from, to]) = (rows, totals);
        let (duration_s, rise_j) = (row.time_s - last.time_s, to.joules - from.joules);
        // A meter's power is either the value at its row, or the mean since the row before.
        let by_power = (last.watts.zip(row.watts))
            .map(|(start_w, end_w)| [(start_w + end_w) / 2.0, end_w].map(|w| w * duration_s));
        let expected_j = by_power.map_or(last_w * duration_s, |[trapezoid_j, _]| trapezoid_j);
        self.rises += u64::from(rise_j > 0.0);
        self.falls += u64::from(rise_j < 0.0 && !row.follows_header);
        // A smaller fall is noise around 0 W.
        let has_restarted = (from.joules > 0.0 && (0.0..from.joules / 2.0).contains(&to.joules))
            || (row.follows_header
                && rise_j.abs() > from.resolution_j.max(to.resolution_j)
                && (rise_j < 0.0 || duration_s == 0.0));
        if has_restarted {
            if (0.0..10.0 * expected_j).contains(&(rise_j + to.range_j)) {
                return rise_j + to.range_j;
            }
            self.resets.add(row.line);
            return expected_j;
        }
        let Some(by_power) = by_power else {
            // A total of few digits that always moves is more likely exact than rounded.
            if rise_j == 0.0 || to.joules.abs() >= 10f64.powi(USUAL_DIGITS - 1) * to.resolution_j {
                self.resolution_j = self.resolution_j.max(to.resolution_j);
            }
            return rise_j;
        };
        let is_exact = |joules: &f64| (joules - rise_j).abs() <= 1e-9 * rise_j.abs();
        if self.lead_j == 0.0 {
            self.start_resolution_j = from.resolution_j;
        }
        let rounding_j = (self.start_resolution_j + to.resolution_j) / 2.0 * (1.0 - 1e-6);
        let is_within_rounding = |joules: &f64| (self.lead_j + joules - rise_j).abs() < rounding_j;
        match by_power.into_iter().find(is_within_rounding) {
            _ if self.lead_j == 0.0 && by_power.iter().any(is_exact) => rise_j,
            Some(joules) if rise_j.abs() < FINE_STEP * rounding_j => {
                self.lead_j += joules - rise_j;
                self.was_refined = true;
                joules
            }
            _ => rise_j - std::mem::take(&mut self.lead_j),
        }
    }
}

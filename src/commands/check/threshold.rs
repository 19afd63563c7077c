//! Thresholds and their ranges, as the Monitoring Plugins guidelines write them.

use std::fmt;

use schemars::JsonSchema;
use serde::{Serialize, Serializer};
use tlscost_model::units::{self, Unit};
use tlscost_model::{metric, text};

use super::summary::{COST, DAY_S, DAYS_LEFT, State, is_cost, request_metrics, unit_of};

#[derive(Debug, thiserror::Error)]
pub enum WrongThreshold {
    #[error("there is no metric '{name}'. Nearest: {nearest}")]
    Metric { name: String, nearest: String },
    #[error("'{0}' is not a range: write 10, 10:, ~:10, 10:20 or @10:20")]
    Syntax(String),
    #[error("the range '{0}' starts above its end")]
    Reversed(String),
}

/// The state that a check takes when a metric leaves a range.
#[derive(Clone, Debug, PartialEq, Serialize, JsonSchema)]
pub struct Threshold {
    pub metric: String,
    pub state: State,
    /// As the guidelines write it, in the metric's base unit.
    #[schemars(with = "String")]
    pub range: Range,
}

impl Threshold {
    /// Whether it is on the certificate's days, and names only whole ones.
    pub fn counts_whole_days(&self) -> bool {
        let is_whole = |end: f64| end == end.floor();
        self.metric == DAYS_LEFT && is_whole(self.range.low) && is_whole(self.range.high)
    }

    pub fn alerts(&self, value: f64) -> bool {
        let is_whole = self.counts_whole_days();
        self.range
            .alerts(if is_whole { value.floor() } else { value })
    }

    /// Reads `-C WARNING[,CRITICAL]`. As in check_http, a whole day that is named already alerts,
    /// so the last day is critical unless something shorter is named.
    pub fn parse_days(text: &str) -> Option<[Self; 2]> {
        let (warning, critical) = text.split_once(',').unwrap_or((text, "0"));
        let (warning, critical) = (warning.trim(), critical.trim());
        let whole = |text: &str| text.parse::<u16>().ok();
        let least_days = |text: &str| match whole(text) {
            Some(days) => Some(f64::from(days) + 1.0),
            None => {
                parse_end(text, DAYS_LEFT).filter(|days| (0.0..=u16::MAX.into()).contains(days))
            }
        };
        let threshold = |state, low| Self {
            metric: DAYS_LEFT.to_owned(),
            state,
            range: Range {
                low,
                high: f64::INFINITY,
                alerts_inside: false,
            },
        };
        let critical_days = match (whole(warning), whole(critical)) {
            (None, Some(0)) => 0.0,
            _ => least_days(critical)?,
        };
        Some([
            threshold(State::Warning, least_days(warning)?),
            threshold(State::Critical, critical_days),
        ])
    }

    /// Reads `RANGE`, which is for the total time, or `METRIC=RANGE`.
    pub fn parse(state: State, text: &str) -> Result<Self, WrongThreshold> {
        let (name, range) = text.split_once('=').unwrap_or((metric::TOTAL, text));
        let name = name.trim();
        let costs = Vec::from_iter(request_metrics().map(|name| format!("{COST}{name}")));
        let mut known =
            Vec::from_iter(request_metrics().chain([metric::DNS, metric::RTT, DAYS_LEFT]));
        known.extend(costs.iter().map(String::as_str));
        if !known.contains(&name) {
            let nearest = text::nearest(name, known, 3).join(", ");
            let name = name.to_owned();
            return Err(WrongThreshold::Metric { name, nearest });
        }
        Ok(Self {
            metric: name.to_owned(),
            state,
            range: Range::parse(range, name)?,
        })
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Range {
    pub low: f64,
    pub high: f64,
    pub alerts_inside: bool,
}

impl Range {
    pub fn alerts(self, value: f64) -> bool {
        (self.low..=self.high).contains(&value) == self.alerts_inside
    }

    fn parse(text: &str, metric: &str) -> Result<Self, WrongThreshold> {
        let wrong = || WrongThreshold::Syntax(text.to_owned());
        let inside = text.trim().strip_prefix('@');
        let ends = inside.unwrap_or(text.trim());
        let (low, high) = ends.split_once(':').unwrap_or(("", ends));
        let low = match low {
            "" if high.is_empty() => return Err(wrong()),
            "~" => f64::NEG_INFINITY,
            // Noise can make a cost negative, which is no reason for an alert.
            "" if is_cost(metric) => f64::NEG_INFINITY,
            "" => 0.0,
            number => parse_end(number, metric).ok_or_else(wrong)?,
        };
        let high = match high {
            "" => f64::INFINITY,
            number => parse_end(number, metric).ok_or_else(wrong)?,
        };
        if low > high {
            return Err(WrongThreshold::Reversed(text.to_owned()));
        }
        Ok(Self {
            low,
            high,
            alerts_inside: inside.is_some(),
        })
    }
}

impl Serialize for Range {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

impl fmt::Display for Range {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        if self.alerts_inside {
            f.write_str("@")?;
        }
        if self.low.is_infinite() {
            f.write_str("~:")?;
        } else if self.low != 0.0 || self.high.is_infinite() {
            write!(f, "{}:", self.low)?;
        }
        if self.high.is_finite() {
            write!(f, "{}", self.high)?;
        }
        Ok(())
    }
}

/// A number in the metric's own unit, or with a unit that suits the metric.
fn parse_end(text: &str, metric: &str) -> Option<f64> {
    match text.parse::<f64>() {
        Ok(number) => number.is_finite().then_some(number),
        Err(_) if unit_of(metric) == Unit::Seconds => {
            Some(units::parse_duration(text).ok()?.as_secs_f64())
        }
        Err(_) if metric == DAYS_LEFT => {
            Some(units::parse_duration(text).ok()?.as_secs_f64() / DAY_S)
        }
        Err(_) if unit_of(metric) == Unit::Bytes => Some(units::parse_size(text).ok()? as f64),
        Err(_) => None,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn range(text: &str) -> Result<Range, WrongThreshold> {
        Threshold::parse(State::Warning, text).map(|threshold| threshold.range)
    }

    #[test]
    fn ranges_alert_as_the_guidelines_say_and_print_as_they_were_read() {
        for (text, expected) in [
            ("10", [true, false, false, true, true]),
            ("10:", [true, true, false, false, false]),
            ("~:10", [false, false, false, true, true]),
            ("10:20", [true, true, false, false, true]),
            ("@10:20", [false, false, true, true, false]),
        ] {
            let range = range(text).unwrap();
            let alerts = [-1.0, 0.0, 10.0, 20.0, 21.0].map(|value| range.alerts(value));
            assert_eq!(alerts, expected, "{text}");
            assert_eq!(range.to_string(), text);
        }
    }

    #[test]
    fn a_negative_cost_is_no_alert() {
        let range = range("cost.total_s=50ms").unwrap();
        assert!(!range.alerts(-0.001) && range.alerts(0.051));
        assert_eq!(range.to_string(), "~:0.05");
    }

    #[test]
    fn nonsense_is_refused() {
        for text in ["", ":", "@", "2:1", "nan", "inf", "0,5", "1KB", "totl_s=1"] {
            assert!(range(text).is_err(), "{text}");
        }
    }
}

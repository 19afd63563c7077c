//! How far the emulator itself strayed from the link that was asked for.

use std::time::Duration;

use tlscost_model::units::{format_seconds, plural};
use tlscost_model::warning::{Code, Warning};

/// A packet is late if it misses its time by this, or by `LATE_SHARE` of the round trip if more.
const LEAST_LATE_S: f64 = 0.001;
const LATE_SHARE: f64 = 0.02;
/// Above this share of late packets, a tail may be the emulator's.
const TOLERATED_SHARE: f64 = 0.02;

#[derive(Default)]
pub struct Fidelity {
    delivered: u64,
    late: u64,
    worst: Duration,
    /// The worst lateness since it was last taken.
    pub recent_worst: Option<Duration>,
    /// Packets lost for want of buffers or CPU time, and not by the link's settings.
    pub dropped: u64,
}

impl Fidelity {
    pub fn note(&mut self, lateness: Duration, round_trip_s: f64) {
        self.delivered += 1;
        self.late +=
            u64::from(lateness.as_secs_f64() > LEAST_LATE_S.max(LATE_SHARE * round_trip_s));
        self.worst = self.worst.max(lateness);
        self.recent_worst = self.recent_worst.max(Some(lateness));
    }

    pub fn warnings(&self) -> Vec<Warning> {
        let mut warnings = Vec::new();
        let share = self.late as f64 / self.delivered as f64;
        if share > TOLERATED_SHARE {
            let message = format!(
                "The link emulator was late with {:.0}% of its deliveries, by up to {}, so times \
                 are too long: close other programs, or emulate a slower link.",
                100.0 * share,
                format_seconds(self.worst.as_secs_f64())
            );
            warnings.push(Warning::new(Code::LinkLate, message));
        }
        if self.dropped > 0 {
            let message = format!(
                "The link emulator could not keep up and dropped {} that the link would have \
                 carried: close other programs, or set a lower --bandwidth.",
                plural(self.dropped as usize, "packet")
            );
            warnings.push(Warning::new(Code::LinkDropped, message));
        }
        warnings
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn lateness_is_judged_against_the_round_trip() {
        let codes = |round_trip_s, dropped| {
            let mut fidelity = Fidelity {
                dropped,
                ..Fidelity::default()
            };
            fidelity.note(Duration::from_millis(3), round_trip_s);
            Vec::from_iter(fidelity.warnings().into_iter().map(|warning| warning.code))
        };
        assert_eq!(codes(0.01, 0), [Code::LinkLate]);
        assert_eq!(codes(0.3, 1), [Code::LinkDropped]);
        assert!(codes(0.3, 0).is_empty());
    }
}

//! The power at which a device rests between its marked pulses.
//!
//! A radio's tail and other work are unmarked too, so only the lowest plateau counts.

use tlscost_model::stats;

use super::Span;
use crate::curve::Curve;
use crate::log::Step;

/// Each gap between pulses is cut into at most this many parts, and at least half as many.
const PARTS_PER_GAP: usize = 64;
const MAX_GAPS: usize = 2000;
/// The plateau is where this share of the parts lie lower.
const LOW_SHARE: f64 = 0.02;
/// It may drift by this share of its height, besides its noise.
const DRIFT: f64 = 0.05;

#[derive(Default)]
pub struct Rest {
    open_gap: Option<Curve>,
    /// The parts of the gaps. Past its limit, it keeps every second gap.
    gaps: Vec<Vec<Span>>,
    halvings: u32,
    seen: u64,
}

impl Rest {
    pub fn add(&mut self, step: Step) {
        if step.is_marked {
            return self.close_gap();
        }
        // A row's power holds until the next row, so that no pulse's edge counts.
        let held = Step {
            end_w: step.start_w,
            ..step
        };
        (self
            .open_gap
            .get_or_insert_with(|| Curve::new(PARTS_PER_GAP)))
        .add(held);
    }

    /// None if the marker is never low.
    pub fn power_w(mut self) -> Option<f64> {
        self.close_gap();
        let parts = self.gaps.concat();
        let powers = Vec::from_iter(parts.iter().map(|part| part.energy_j / part.duration_s));
        powers.first()?;
        let neighbours = |at: usize| {
            let around = [at.checked_sub(1), Some(at + 1)].into_iter().flatten();
            around.filter_map(|at| powers.get(at).copied())
        };
        let low_w = stats::quantile(&stats::sorted(&powers), LOW_SHARE);
        // The noise of the low parts alone: a tail's may be far larger than the plateau itself.
        let changes_w = (0..powers.len())
            .filter(|at| powers[*at] <= low_w)
            .map(|at| {
                let changes_w = neighbours(at).map(|watts| (watts - powers[at]).abs());
                changes_w.reduce(f64::min).unwrap_or(0.0)
            });
        let noise_w = stats::quantile(&stats::sorted(&Vec::from_iter(changes_w)), 0.9);
        let ceiling_w = low_w + 2.0 * noise_w + DRIFT * low_w.abs();
        let mean_w = |counts: &dyn Fn(&usize) -> bool| {
            let mut sum = Span::default();
            for part in (0..parts.len()).filter(counts).map(|at| parts[at]) {
                sum.add(part.duration_s, part.energy_j);
            }
            (sum.duration_s > 0.0).then(|| sum.energy_j / sum.duration_s)
        };
        // A part at the plateau's edge may hold a little of what lies beyond.
        let is_low = |at: &usize| powers[*at] <= ceiling_w;
        mean_w(&|at| is_low(at) && neighbours(*at).all(|watts| watts <= ceiling_w))
            .or_else(|| mean_w(&is_low))
    }

    fn close_gap(&mut self) {
        let Some(curve) = self.open_gap.take() else {
            return;
        };
        if self.seen.trailing_zeros() >= self.halvings {
            let parts = curve.points().windows(2).map(|pair| Span {
                start_s: pair[0].0,
                duration_s: pair[1].0 - pair[0].0,
                energy_j: pair[1].1 - pair[0].1,
            });
            self.gaps.push(parts.collect());
        }
        self.seen += 1;
        if self.gaps.len() > MAX_GAPS {
            self.gaps = self.gaps.drain(..).step_by(2).collect();
            self.halvings += 1;
        }
    }
}

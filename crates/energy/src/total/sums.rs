//! Adds up a log's steps: the window, its idle part, and each marked pulse.

use anyhow::{Result, ensure};
use tlscost_model::stats;
use tlscost_model::units::plural;
use tlscost_model::warning::{Code, Warning};

use super::{Idle, Pulses, Rest, Span};
use crate::log::Step;

const MAX_PULSES: usize = 1_000_000;
/// Under this many rows a pulse, its edges are a large part of it.
const ROWS_PER_PULSE: f64 = 10.0;

#[derive(Default)]
pub struct Sums {
    pub window: Span,
    idle: Span,
    rest: Rest,
    /// The part of the window in which the marker is low.
    pub unmarked: Span,
    steps: u64,
    pub log_end_s: f64,
    /// A pulse that was already high when the window opened is not a whole one.
    has_been_low: bool,
    open_pulse: Option<Span>,
    pub pulses: Vec<Span>,
}

impl Span {
    pub(super) fn add(&mut self, duration_s: f64, energy_j: f64) {
        self.duration_s += duration_s;
        self.energy_j += energy_j;
    }
}

impl Sums {
    pub fn add_idle(&mut self, step: Step, idle: Option<Idle>) {
        self.log_end_s = step.end_s;
        match idle {
            Some(Idle::Window(from_s, to_s)) => {
                if let Some(part) = step.within(from_s, to_s) {
                    self.idle.add(part.duration_s(), part.energy_j());
                }
            }
            Some(Idle::Unmarked) => self.rest.add(step),
            _ => {}
        }
    }

    /// None if the log has no such part.
    pub fn idle_w(&mut self, idle: Idle) -> Option<f64> {
        match idle {
            Idle::Watts(watts) => Some(watts),
            Idle::Window(..) => {
                (self.idle.duration_s > 0.0).then(|| self.idle.energy_j / self.idle.duration_s)
            }
            Idle::Unmarked => std::mem::take(&mut self.rest).power_w(),
        }
    }

    pub fn add(&mut self, step: Step) {
        self.window.add(step.duration_s(), step.energy_j());
        self.steps += 1;
        if !step.is_marked {
            self.unmarked.add(step.duration_s(), held_j(step));
            self.has_been_low = true;
            self.pulses.extend(self.open_pulse.take());
        } else if self.has_been_low && self.pulses.len() <= MAX_PULSES {
            let fresh = Span {
                start_s: step.start_s,
                ..Span::default()
            };
            self.open_pulse
                .get_or_insert(fresh)
                .add(step.duration_s(), held_j(step));
        }
    }

    /// A pulse that either end of the window cuts counts with its part, since its energy does.
    pub fn pulses_in_window(&self, whole: &Pulses) -> f64 {
        let marked_s = self.window.duration_s - self.unmarked.duration_s;
        (marked_s / whole.duration_s).min(whole.count as f64 + 2.0)
    }

    pub fn describe_pulses(
        &self,
        marker: &str,
        idle_w: Option<f64>,
        warnings: &mut Vec<Warning>,
    ) -> Result<Pulses> {
        let count = self.pulses.len();
        ensure!(
            count > 0,
            "the marker {marker} never rises and falls: check the pin, or choose another --marker"
        );
        ensure!(
            count <= MAX_PULSES,
            "the marker has more than the limit of a million pulses: choose a window with --from and --to"
        );
        let energies: Vec<f64> = self.pulses.iter().map(|pulse| pulse.energy_j).collect();
        let duration_s = self
            .pulses
            .iter()
            .map(|pulse| pulse.duration_s)
            .sum::<f64>()
            / count as f64;
        let rows = duration_s / (self.window.duration_s / self.steps as f64);
        if rows < ROWS_PER_PULSE {
            let message = format!(
                "A pulse spans only {}: sample faster, or mark a batch.",
                plural(rows.round() as usize, "row")
            );
            warnings.push(Warning::new(Code::SlowMeter, message));
        }
        if self.open_pulse.is_some() {
            warnings.push(Warning::new(
                Code::CutPulse,
                "Left out a last pulse that does not end.",
            ));
        }
        let interval = stats::interval(&energies, stats::mean);
        let energy_j = stats::mean(&energies);
        Ok(Pulses {
            count,
            energy_j,
            low: interval.map(|(low, _)| low),
            high: interval.map(|(_, high)| high),
            duration_s,
            mean_power_w: energy_j / duration_s,
            unmarked_j: idle_w.map(|idle_w| {
                (self.unmarked.energy_j - idle_w * self.unmarked.duration_s) / count as f64
            }),
        })
    }
}

/// A row's power holds until the next row. A trapezoid would mix idle rows into a pulse's edge.
fn held_j(step: Step) -> f64 {
    step.start_w * step.duration_s()
}

//! Each case's means, and what to tell the user about them.

use tlscost_model::stats;
use tlscost_model::units::{format_seconds, plural};
use tlscost_model::warning::{Code, Warning};

use super::{CaseEnergy, Joined, PHASES, PhaseEnergy, STEPS_PER_PHASE, Spent, Timeline};
use crate::units::{format_joules, format_watts};

impl Joined {
    /// How the log was aligned, and the batch, in sentences.
    pub fn findings(&self) -> Vec<String> {
        let batch = format!(
            "The batch of {} took {} above an idle of {}, or {} each, measured.",
            plural(self.batch_connections, "connection"),
            format_joules(self.batch_j),
            format_watts(self.idle_w),
            format_joules(self.batch_j / self.batch_connections as f64)
        );
        vec![self.alignment.describe(), batch]
    }

    /// Takes each case's means, and withdraws the phases that the meter is too slow for.
    pub(super) fn sum_up(&mut self, timelines: &[Timeline]) {
        let mut by_case = std::collections::BTreeMap::<usize, Vec<&mut Spent>>::new();
        for (timeline, spent) in timelines.iter().zip(&mut self.connections) {
            if let (Some(case), Some(spent)) = (timeline.case, spent) {
                by_case.entry(case).or_default().push(spent);
            }
        }
        let mut too_short = [false; 6];
        for (case, mut all) in by_case {
            let mut phases = Vec::new();
            for (at, (name, _)) in PHASES.iter().enumerate() {
                let (durations, energies): (Vec<f64>, Vec<f64>) =
                    all.iter().filter_map(|spent| spent.phases[at]).unzip();
                if durations.is_empty() {
                    continue;
                }
                let duration_s = stats::mean(&durations);
                let energy_j =
                    (duration_s >= STEPS_PER_PHASE * self.step_s).then(|| stats::mean(&energies));
                if energy_j.is_none() {
                    too_short[at] = true;
                    all.iter_mut().for_each(|spent| spent.phases[at] = None);
                }
                let mean_power_w = energy_j.map(|joules| joules / duration_s);
                phases.push(PhaseEnergy {
                    name: (*name).to_owned(),
                    duration_s,
                    energy_j,
                    mean_power_w,
                });
            }
            let energy_j = all.iter().map(|spent| spent.energy_j).sum::<f64>() / all.len() as f64;
            self.cases.push(CaseEnergy {
                case,
                connections: all.len(),
                energy_j,
                phases,
            });
        }
        let wanted = timelines
            .iter()
            .filter(|timeline| timeline.case.is_some())
            .count();
        self.warn(
            too_short,
            wanted - self.connections.iter().flatten().count(),
        );
    }

    fn warn(&mut self, too_short: [bool; 6], left_out: usize) {
        let step = format_seconds(self.step_s);
        let names: Vec<&str> = (PHASES.iter().zip(too_short))
            .filter(|(_, short)| *short)
            .map(|((_, name), _)| *name)
            .collect();
        if !names.is_empty() {
            let message = format!(
                "The meter, with a row every {step}, is too slow for these phases, which count only \
                 in the whole connection and the batch: {}.",
                names.join(", ")
            );
            self.warnings.push(Warning::new(Code::SlowMeter, message));
        }
        if left_out > 0 {
            let message = format!(
                "No energy of their own for {}, which lie outside the power log, overlap, or are too \
                 close together for a row every {step}: see the batch, or run with --sync, which \
                 rests between samples.",
                plural(left_out, "connection")
            );
            self.warnings
                .push(Warning::new(Code::UnresolvedConnections, message));
        }
        self.warnings.extend(self.alignment.warning());
    }
}

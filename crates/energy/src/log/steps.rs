//! Turns rows into steps of power, and says what is wrong with them as a whole.

use anyhow::{Result, bail, ensure};
use tlscost_model::units::{format_count, format_seconds};
use tlscost_model::warning::{Code, Warning};

use super::choose::Layout;
use super::counter::{Counter, Total};
use super::order::GAP_FACTOR;
use super::rows::{Energy, Row};
use super::{EnergyKind, Options, Reading, Sign, Step};
use crate::units::{format_joules, format_watts};

pub struct Stepper<'a, Take> {
    options: &'a Options,
    take: Take,
    energy_kind: Option<EnergyKind>,
    pub is_kind_inferred: bool,
    is_battery: bool,
    is_android: bool,
    last: Option<Row>,
    last_w: f64,
    /// The sum and number of the rows at the last timestamp.
    tick: (f64, f64),
    /// Energy from rows that did not move the clock, for the next step that does.
    carried_j: f64,
    counter: Counter,
    counts: Counts,
}

#[derive(Default)]
struct Counts {
    rows: u64,
    steps: u64,
    repeated: u64,
    positive: u64,
    negative: u64,
    longest_step_s: f64,
    sum_w: f64,
    energy_j: f64,
}

impl<'a, Take: FnMut(Step)> Stepper<'a, Take> {
    pub fn new(layout: &Layout, options: &'a Options, take: Take) -> Self {
        Self {
            options,
            take,
            energy_kind: layout.energy.as_ref().map(|(_, kind)| *kind),
            is_kind_inferred: layout.is_kind_inferred,
            is_battery: layout.is_battery,
            is_android: layout.is_android,
            last: layout.counts_from_zero.then(|| Row {
                energy: Some(Energy::Total(Total::default())),
                ..Row::default()
            }),
            last_w: 0.0,
            tick: (0.0, 0.0),
            carried_j: 0.0,
            counter: Counter::default(),
            counts: Counts::default(),
        }
    }

    pub fn add(&mut self, mut row: Row) {
        let joules = row.energy.as_mut().map(|energy| match energy {
            Energy::Total(Total { joules, .. }) | Energy::OfRow(joules) => joules,
        });
        let value = joules.as_deref().copied().or(row.watts).unwrap_or(0.0);
        self.counts.rows += 1;
        self.counts.positive += u64::from(value > 0.0);
        self.counts.negative += u64::from(value < 0.0);
        if (self.options.discharge).map_or(self.is_android, |sign| sign == Sign::Negative) {
            for value in joules.into_iter().chain(&mut row.watts) {
                *value = -*value;
            }
        }
        if let Some(last) = self.last.replace(row) {
            self.step(&last, &row);
        }
        let watts = row.watts.unwrap_or(self.last_w);
        self.counts.sum_w += watts;
        self.tick = (self.tick.0 + watts, self.tick.1 + 1.0);
    }

    fn step(&mut self, last: &Row, row: &Row) {
        let duration_s = row.time_s - last.time_s;
        let metered_j = match (last.energy, row.energy) {
            (_, Some(Energy::OfRow(joules))) => Some(joules),
            (Some(Energy::Total(from)), Some(Energy::Total(to))) => {
                Some(self.counter.step_j([last, row], [from, to], self.last_w))
            }
            _ => None,
        };
        self.carried_j += metered_j.unwrap_or(0.0);
        if duration_s == 0.0 {
            self.counts.repeated += 1;
            return;
        }
        let (sum_w, rows) = std::mem::take(&mut self.tick);
        let (start_w, end_w) = match metered_j {
            Some(_) => (self.carried_j / duration_s, self.carried_j / duration_s),
            None if self.options.spread => (sum_w / rows, sum_w / rows),
            // Where a log of energy was joined to one of power, one end has no power of its own.
            None => {
                let start_w = last.watts.unwrap_or(self.last_w);
                (start_w, row.watts.unwrap_or(start_w))
            }
        };
        let step = Step {
            start_s: last.time_s,
            end_s: row.time_s,
            start_w,
            end_w,
            is_marked: last.is_marked,
        };
        (self.last_w, self.carried_j) = (end_w, 0.0);
        self.counts.steps += 1;
        self.counts.longest_step_s = self.counts.longest_step_s.max(duration_s);
        self.counts.energy_j += step.energy_j();
        (self.take)(step);
    }

    /// Says whether the power was used beside a total.
    pub fn finish(self, reading: &mut Reading) -> Result<bool> {
        let counts = &self.counts;
        let is_energy = self.energy_kind.is_some();
        reading.rows = counts.rows;
        reading.repeated_timestamps = counts.repeated;
        reading.mean_of_all_rows_w = (!is_energy).then(|| counts.sum_w / counts.rows as f64);
        reading.resolution_j = self.counter.resolution_j;
        reading.method = match self.energy_kind {
            Some(EnergyKind::Cumulative) if self.counter.was_refined => {
                "the rise of the meter's own total, and the power within the total's last digit"
            }
            Some(EnergyKind::Cumulative) => "the rise of the meter's own total",
            Some(EnergyKind::PerRow) => "the sum of the rows after the first",
            None if self.options.spread => "the mean of the rows at each timestamp, until the next",
            None => "the trapezoid rule",
        }
        .to_owned();
        self.check()?;
        reading.warnings.extend(self.warnings());
        Ok(self.counter.was_refined)
    }

    fn check(&self) -> Result<()> {
        let Counts {
            rows,
            steps,
            positive,
            negative,
            energy_j,
            ..
        } = self.counts;
        let Counter { rises, falls, .. } = self.counter;
        ensure!(rows > 1, "it has fewer than two readable rows");
        ensure!(
            steps > 0,
            "its time never moves: choose another --time-column, or give --row-interval"
        );
        ensure!(
            positive + negative > 0,
            "every value in it is 0, so the meter measured nothing: check its wiring, or name another column with --power-column or --current-column"
        );
        ensure!(
            !self.is_kind_inferred || (rises > 0 && falls * 10 <= rises),
            "its energy does not rise as a counter does: give --energy-kind per-row if each row \
             holds its own energy, or else --energy-kind cumulative"
        );
        if self.energy_kind.is_some() {
            ensure!(
                energy_j != 0.0,
                "its energy counter never moves: choose another --energy-column or --power-column"
            );
        } else if self.is_battery && self.options.discharge.is_none() {
            if positive > 0 && negative > 0 {
                bail!(
                    "the battery was charging for part of it: the current is positive in {positive} \
                     rows and negative in {negative}, so the sum is not what the device used. \
                     Record again unplugged, or give --discharge negative (Android's rule) or \
                     --discharge positive for the net energy"
                );
            }
            ensure!(
                !(self.is_android && positive > 0),
                "its current is positive throughout, which by Android's rule means that the battery \
                 was charging: record again unplugged, or give --discharge positive if this phone \
                 counts the other way"
            );
        }
        Ok(())
    }

    fn warnings(&self) -> Vec<Warning> {
        let counts = &self.counts;
        let mut warnings = Vec::new();
        let mut warn = |code, message: String| warnings.push(Warning::new(code, message));
        let duration_s = self.last.map_or(0.0, |last| last.time_s);
        let resets = self.counter.resets;
        if resets.count > 0 {
            warn(
                Code::CounterReset,
                format!(
                    "The energy counter wrapped or restarted {}, first on line {}: each such step \
                     takes the log's power, or else that of the step before.",
                    resets.of("time"),
                    resets.line
                ),
            );
        }
        let is_power = self.energy_kind.is_none();
        let all_rows_w = counts.sum_w / counts.rows as f64;
        let differs = (counts.energy_j / duration_s / all_rows_w - 1.0).abs() > 1e-3;
        if is_power && !self.options.spread && counts.repeated * 4 > counts.rows && differs {
            warn(
                Code::RepeatedTimestamps,
                format!(
                    "{} of {} rows repeat a timestamp, and the trapezoid uses only those where it \
                 changes. The mean of all rows is {}, or {} over the log: give --spread to use every row.",
                    format_count(counts.repeated as f64),
                    format_count(counts.rows as f64),
                    format_watts(all_rows_w),
                    format_joules(all_rows_w * duration_s)
                ),
            );
        }
        let usual_s = (duration_s - counts.longest_step_s) / (counts.steps - 1) as f64;
        if is_power && counts.longest_step_s > GAP_FACTOR * usual_s {
            warn(
                Code::Gap,
                format!(
                    "The log has a gap of {}, which a straight line bridges.",
                    format_seconds(counts.longest_step_s)
                ),
            );
        }
        if self.is_battery && counts.positive > 0 && counts.negative > 0 {
            warn(Code::Charging, "The battery was charging for part of the log, so the net energy is not what the device used.".to_owned());
        } else if counts.energy_j < 0.0 {
            warn(Code::NegativeEnergy, "The energy is negative: the meter's offset exceeds the load, or the current flows the other way (then give --discharge negative).".to_owned());
        }
        warnings
    }
}

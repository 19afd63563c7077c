//! From a run's entries to its summary.

use anyhow::{Context, Result, ensure};
use serde::Deserialize;
use tlscost_model::FORMAT;
use tlscost_model::entry::{Entry, Header};
use tlscost_model::metric::{ENERGY, MODELLED_ENERGY};
use tlscost_model::summary::{Environment, Source, Summary};
use tlscost_model::warning::Warning;

use super::findings;
use super::record::{self, Batch, Row, Timing};
use crate::commands::crypto::summary::{
    BYTES_PER_S, CRYPTO_PER_BYTE, Cost, Costs, Figure, IO_PER_BYTE, OPERATION, OPERATIONS_PER_S,
    PER_BYTE,
};

pub struct Tally {
    environment: Environment,
    warnings: Vec<Warning>,
    costs: Costs,
    pub rows: Vec<Series>,
}

/// All that was taken of one row.
pub struct Series {
    pub row: Row,
    pub timings: Vec<Timing>,
    batches: Vec<Batch>,
}

impl Tally {
    pub fn new(header: Header) -> Self {
        Self {
            environment: header.environment,
            warnings: Vec::new(),
            costs: Costs {
                label: header.label,
                repeat: header.repeat,
                seed: header.plan.sampling.seed,
                setup_s: header.setup_s,
                ..Costs::default()
            },
            rows: Vec::new(),
        }
    }

    pub fn add(&mut self, entry: &Entry) -> Result<()> {
        match entry {
            Entry::Schedule { blocks } => self.costs.blocks = *blocks,
            Entry::Warning(warning) => self.warnings.push(warning.clone()),
            Entry::Record { kind, value } => self
                .add_record(kind, value)
                .with_context(|| format!("a {kind} record is damaged"))?,
            Entry::End { elapsed_s } => {
                self.costs.complete = true;
                self.costs.elapsed_s = Some(*elapsed_s);
            }
            _ => {}
        }
        Ok(())
    }

    pub fn label(&self) -> Option<&str> {
        self.costs.label.as_deref()
    }

    pub fn summary(&self) -> Summary<Costs> {
        let mut costs = self.costs.clone();
        costs.results = self.rows.iter().map(|row| row.cost(&self.costs)).collect();
        costs.signature_load = findings::signature_load(&costs.results);
        costs.findings = findings::sentences(&costs);
        let mut warnings = self.warnings.clone();
        warnings.extend(findings::warnings(&costs, &self.environment));
        Summary {
            format: FORMAT,
            command: "crypto".to_owned(),
            environment: self.environment.clone(),
            warnings,
            body: costs,
        }
    }

    fn add_record(&mut self, kind: &str, value: &serde_json::Value) -> Result<()> {
        match kind {
            record::CPU => self.costs.instructions = Deserialize::deserialize(value)?,
            record::METER => self.costs.meter = Deserialize::deserialize(value)?,
            record::MODEL => self.costs.model = Deserialize::deserialize(value)?,
            record::ROW => self.rows.push(Series {
                row: Row::deserialize(value)?,
                timings: Vec::new(),
                batches: Vec::new(),
            }),
            record::TIMING => {
                let timing = Timing::deserialize(value)?;
                self.series(timing.row, timing.repetitions)?
                    .timings
                    .push(timing);
            }
            record::BATCH => {
                let batch = Batch::deserialize(value)?;
                self.series(batch.row, batch.repetitions)?
                    .batches
                    .push(batch);
            }
            _ => {}
        }
        Ok(())
    }

    fn series(&mut self, row: usize, repetitions: u64) -> Result<&mut Series> {
        ensure!(repetitions > 0, "it has no repetitions");
        self.rows.get_mut(row).context("its row is missing")
    }
}

impl Series {
    fn cost(&self, run: &Costs) -> Cost {
        let (row, bytes) = (&self.row, self.row.bytes());
        let mut cost = Cost {
            label: run.label.clone(),
            row: row.clone(),
            metrics: Default::default(),
            unavailable: Default::default(),
            page_cache_bypassed: (self.timings.iter().map(|timing| timing.from_device))
                .reduce(|all, one| Some(all? && one?))
                .flatten(),
        };
        let untimed = row
            .skipped
            .as_deref()
            .unwrap_or("the run ended before its turn");

        let times = self.each(|timing| Some(timing.counted_s(row)).filter(|&s| s > 0.0));
        let rates: Vec<f64> = times.iter().map(|s| bytes.unwrap_or(1.0) / s).collect();
        let rate = bytes.map_or(OPERATIONS_PER_S, |_| BYTES_PER_S);
        cost.set(rate, &rates, Source::Measured, untimed);
        cost.set(OPERATION, &times, Source::Measured, untimed);

        if let (Some(_), Some(bytes)) = (row.files, bytes) {
            let io = self.each(|t| Some((t.wall_s - t.crypto_s.unwrap_or(0.0)) / bytes));
            cost.set(IO_PER_BYTE, &io, Source::Measured, untimed);
            let crypto = self.each(|timing| Some(timing.crypto_s? / bytes));
            let reason = if io.is_empty() {
                untimed
            } else {
                "it does no cryptography"
            };
            cost.set(CRYPTO_PER_BYTE, &crypto, Source::Measured, reason);
        }

        let metered = self.batches.iter();
        let metered = metered.map(|batch| batch.energy_j / batch.repetitions as f64);
        let reason = run.meter.as_ref().map_or("no meter was given", |_| untimed);
        cost.set_energy(ENERGY, metered.collect(), Source::Measured, reason);

        let model = run.model.as_ref();
        let modelled = self.each(|t| model.map(|m| t.cpu_s * m.cpu_scale * m.busy_w));
        let reason = model.map_or("no device model was given", |_| untimed);
        cost.set_energy(MODELLED_ENERGY, modelled, Source::Modelled, reason);
        cost
    }

    /// A figure of each turn, for one repetition.
    fn each(&self, total: impl Fn(&Timing) -> Option<f64>) -> Vec<f64> {
        let timings = self.timings.iter();
        timings
            .filter_map(|timing| Some(total(timing)? / timing.repetitions as f64))
            .collect()
    }
}

impl Cost {
    fn set(&mut self, name: &str, values: &[f64], source: Source, reason: &str) {
        if values.is_empty() {
            self.unavailable.insert(name.to_owned(), reason.to_owned());
        }
        self.metrics
            .insert(name.to_owned(), Figure::of(values, source));
    }

    fn set_energy(&mut self, name: &str, joules: Vec<f64>, source: Source, reason: &str) {
        self.set(name, &joules, source, reason);
        if let Some(bytes) = self.row.bytes() {
            let per_byte: Vec<f64> = joules.iter().map(|joules| joules / bytes).collect();
            self.set(&format!("{name}{PER_BYTE}"), &per_byte, source, reason);
        }
    }
}

#[cfg(test)]
mod tests {
    use tlscost_model::warning::Code;

    use super::*;
    #[test]
    fn a_run_cut_short_has_the_code_that_other_commands_give() {
        let warnings = Tally::new(Header::default()).summary().warnings;
        assert_eq!(warnings[0].code, Code::Interrupted);
    }
}

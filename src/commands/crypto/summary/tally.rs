//! From a run's entries to its summary.

use anyhow::{Context, Result, ensure};
use tlscost_host::store::Reader;
use tlscost_model::entry::{Entry, Header};
use tlscost_model::metric::crypto::{
    BYTES_PER_S, CRYPTO_PER_BYTE, ENERGY_PER_BYTE, IO_PER_BYTE, MODELLED_ENERGY_PER_BYTE,
    OPERATION, OPERATIONS_PER_S,
};
use tlscost_model::metric::{self, ENERGY, MODELLED_ENERGY};
use tlscost_model::settings::LibraryName;
use tlscost_model::summary::{Environment, Summary};
use tlscost_model::warning::Warning;

use super::{Cost, Costs, Figure, findings};
use crate::primitives::catalogue::ALGORITHMS;
use crate::primitives::record::{Batch, Kind, LibraryBuild, OWN_CODE, Row, Saved, Timing};

/// All the entries of one run.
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

    /// From a result file.
    pub fn read(mut reader: Reader) -> Result<Self> {
        let (mut tally, path) = (Self::new(reader.header.clone()), reader.path().to_owned());
        reader.replay(|entry| {
            let added = tally.add(&entry);
            added.with_context(|| format!("cannot read {}", path.display()))
        })?;
        Ok(tally)
    }

    pub fn add(&mut self, entry: &Entry) -> Result<()> {
        match entry {
            Entry::Schedule { blocks } => self.costs.blocks = *blocks,
            Entry::Warning(warning) => self.warnings.push(warning.clone()),
            Entry::End { elapsed_s } => {
                self.costs.complete = true;
                self.costs.elapsed_s = Some(*elapsed_s);
            }
            _ => {}
        }
        entry.read()?.map_or(Ok(()), |saved| self.add_record(saved))
    }

    pub fn label(&self) -> Option<&str> {
        self.costs.label.as_deref()
    }

    pub fn summary(&self) -> Summary<Costs> {
        let mut costs = self.costs.clone();
        if costs.libraries.is_empty() {
            costs.libraries.push(self.only_library());
        }
        costs.results = self.rows.iter().map(|row| row.cost(&self.costs)).collect();
        costs.signature_load = findings::signature_load(&costs.results);
        costs.findings = findings::sentences(&costs);
        let mut warnings = self.warnings.clone();
        warnings.extend(findings::warnings(&costs, &self.environment));
        Summary::new("crypto", self.environment.clone(), warnings, costs)
    }

    /// A file that names no library was made with the one in its environment.
    fn only_library(&self) -> LibraryBuild {
        let (name, said) = (LibraryName::OpenSsl, &self.environment.library_version);
        LibraryBuild {
            library: name.to_string(),
            library_config: None,
            name: name.title().to_owned(),
            version: said.trim_start_matches(name.title()).trim().to_owned(),
            build: self.environment.library_options.clone(),
        }
    }

    fn add_record(&mut self, saved: Saved) -> Result<()> {
        match saved {
            Saved::Cpu(instructions) => self.costs.instructions = instructions,
            Saved::Meter(meter) => self.costs.meter = meter,
            Saved::Model(model) => self.costs.model = model,
            Saved::Library(library) => self.costs.libraries.push(library),
            Saved::Row(row) => self.rows.push(Series {
                row: with_library(row),
                timings: Vec::new(),
                batches: Vec::new(),
            }),
            Saved::Timing(turn) => self.series(turn.row, turn.repetitions)?.timings.push(turn),
            Saved::Batch(turn) => self.series(turn.row, turn.repetitions)?.batches.push(turn),
        }
        Ok(())
    }

    fn series(&mut self, row: usize, repetitions: u64) -> Result<&mut Series> {
        ensure!(
            repetitions > 0,
            "a record is damaged: it has no repetitions"
        );
        self.rows
            .get_mut(row)
            .context("a record is damaged: its row is missing")
    }
}

/// The rows of a file that names no library are OpenSSL's, or tlscost's own.
fn with_library(mut row: Row) -> Row {
    if row.library.is_none() && row.kind != Kind::Io {
        let is_own = (ALGORITHMS.iter()).any(|it| it.is_own() && it.name == row.algorithm);
        row.library = Some(match is_own {
            true => OWN_CODE.to_owned(),
            false => LibraryName::OpenSsl.to_string(),
        });
    }
    row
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
        cost.set(rate, &rates, untimed);
        cost.set(OPERATION, &times, untimed);

        if let (Some(_), Some(bytes)) = (row.files, bytes) {
            let io = self.each(|t| Some((t.wall_s - t.crypto_s.unwrap_or(0.0)) / bytes));
            cost.set(IO_PER_BYTE, &io, untimed);
            let crypto = self.each(|timing| Some(timing.crypto_s? / bytes));
            let reason = if io.is_empty() {
                untimed
            } else {
                "it does no cryptography"
            };
            cost.set(CRYPTO_PER_BYTE, &crypto, reason);
        }

        let metered = self.batches.iter();
        let metered = metered.map(|batch| batch.energy_j / batch.repetitions as f64);
        let reason = run.meter.as_ref().map_or("no meter was given", |_| untimed);
        cost.set_energy([ENERGY, ENERGY_PER_BYTE], metered.collect(), reason);

        let model = run.model.as_ref();
        let modelled = self.each(|t| model.map(|m| t.cpu_s * m.cpu_scale * m.busy_w));
        let reason = model.map_or("no device model was given", |_| untimed);
        cost.set_energy(
            [MODELLED_ENERGY, MODELLED_ENERGY_PER_BYTE],
            modelled,
            reason,
        );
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
    fn set(&mut self, name: &str, values: &[f64], reason: &str) {
        if values.is_empty() {
            self.unavailable.insert(name.to_owned(), reason.to_owned());
        }
        self.metrics
            .insert(name.to_owned(), Figure::of(values, metric::of(name).source));
    }

    fn set_energy(&mut self, [name, for_a_byte]: [&str; 2], joules: Vec<f64>, reason: &str) {
        self.set(name, &joules, reason);
        if let Some(bytes) = self.row.bytes() {
            let per_byte: Vec<f64> = joules.iter().map(|joules| joules / bytes).collect();
            self.set(for_a_byte, &per_byte, reason);
        }
    }
}

#[cfg(test)]
mod tests {
    use tlscost_model::plan::Sampling;
    use tlscost_model::warning::Code;

    use super::*;
    use crate::primitives::{Job, measure};

    fn taking(once_s: f64) -> Job {
        let work = move |repetitions, _| {
            Ok(Timing {
                repetitions,
                cpu_s: once_s * repetitions as f64,
                wall_s: 3.0 * once_s * repetitions as f64,
                ..Timing::default()
            })
        };
        let row = Row {
            block_bytes: Some(1000),
            ..Row::default()
        };
        Job::new(row, Box::new(work))
    }

    #[test]
    fn rates_come_from_cpu_time_and_slow_rows_take_fewer_turns() {
        let mut tally = Tally::new(Header::default());
        let jobs = vec![taking(1e-6), taking(0.125), taking(10.0)];
        measure(jobs, &Sampling::default(), None, &mut |entry| {
            tally.add(entry)
        })
        .unwrap();
        let results = tally.summary().body.results;
        for (result, (rate, turns)) in results.iter().zip([(1e9, 30), (8e3, 12), (100.0, 3)]) {
            let found = result.rate().unwrap();
            assert!((found.median / rate - 1.0).abs() < 1e-9, "{found:?}");
            assert_eq!((found.n, found.low.is_some()), (turns, turns >= 6));
        }
    }

    #[test]
    fn a_run_cut_short_has_the_code_that_other_commands_give() {
        let warnings = Tally::new(Header::default()).summary().warnings;
        assert_eq!(warnings[0].code, Code::Interrupted);
    }
}

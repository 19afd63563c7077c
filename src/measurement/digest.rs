//! From entries to everything that the outputs need, alike for a live run and for saved ones.

use std::path::Path;

use anyhow::{Result, ensure};
use tlscost_energy::join::Joined;
use tlscost_host::store::Reader;
use tlscost_model::analysis::Analysis;
use tlscost_model::entry::{Entry, Header};
use tlscost_model::summary::Summary;

use super::energy::{Request, SampleEnergy};
use crate::comparison::Series;
use crate::comparison::samples::Samples;

/// The outputs that need more than the summary.
#[derive(Clone, Copy)]
pub struct Wanted<'a> {
    pub csv: Option<&'a Path>,
    pub html: bool,
}

/// Takes the entries of one run or of several.
pub struct Digest {
    energy: Vec<SampleEnergy>,
    outputs: Outputs,
}

struct Outputs {
    analyses: Vec<Analysis>,
    series: Vec<Series>,
    csv: Option<Samples>,
}

pub struct Results {
    /// One for each run.
    pub summaries: Vec<Summary>,
    pub csv: Option<Samples>,
    /// The power log, where one was joined to the run.
    pub joined: Option<Joined>,
    /// One for each run, if a page is wanted.
    pub series: Vec<Series>,
}

impl Digest {
    pub fn new(headers: &[&Header], wanted: Wanted, energy: &Request) -> Result<Self> {
        let all = || headers.iter().copied();
        let energy = all().map(|header| SampleEnergy::new(header, energy));
        let csv = |path| Samples::new(path, headers);
        Ok(Self {
            energy: energy.collect::<Result<_>>()?,
            outputs: Outputs {
                analyses: all().cloned().map(Analysis::new).collect(),
                series: all().filter(|_| wanted.html).map(Series::new).collect(),
                csv: wanted.csv.map(csv).transpose()?,
            },
        })
    }

    pub fn add(&mut self, run: usize, entry: &Entry) -> Result<()> {
        self.energy[run].add(entry, |entry| self.outputs.add(run, entry))
    }

    pub fn finish(mut self) -> Results {
        for (run, energy) in self.energy.iter_mut().enumerate() {
            energy.flush(|entry| self.outputs.add(run, entry));
        }
        let mut results = self.outputs.finish();
        for (energy, summary) in self.energy.into_iter().zip(&mut results.summaries) {
            results.joined = energy.conclude(summary);
        }
        results
    }
}

impl Outputs {
    fn add(&mut self, run: usize, entry: &Entry) -> Result<()> {
        self.analyses[run].add(entry);
        if let Some(series) = self.series.get_mut(run) {
            series.add(entry);
        }
        self.csv.as_mut().map_or(Ok(()), |csv| csv.add(run, entry))
    }

    fn finish(self) -> Results {
        Results {
            summaries: self.analyses.into_iter().map(Analysis::finish).collect(),
            csv: self.csv,
            joined: None,
            series: self.series,
        }
    }
}

pub fn read(mut readers: Vec<Reader>, wanted: Wanted, energy: &Request) -> Result<Results> {
    prepare(&mut readers)?;
    let headers: Vec<&Header> = readers.iter().map(|reader| &reader.header).collect();
    let mut digest = Digest::new(&headers, wanted, energy)?;
    for (run, reader) in readers.into_iter().enumerate() {
        for entry in reader {
            digest.add(run, &entry?)?;
        }
    }
    Ok(digest.finish())
}

/// Checks each plan, and gives each of several files a label that tells it from the others.
pub fn prepare<'a>(readers: impl IntoIterator<Item = &'a mut Reader>) -> Result<()> {
    let mut readers = Vec::from_iter(readers);
    for reader in readers.iter() {
        let cases = &reader.header.plan.cases;
        let is_sound = cases.iter().enumerate().all(|(index, case)| {
            case.id == index && case.baseline.is_none_or(|id| id < cases.len())
        });
        ensure!(
            is_sound,
            "cannot read {}: the cases of its plan are damaged",
            reader.path().display()
        );
    }
    if readers.len() < 2 {
        return Ok(());
    }
    let name = |reader: &Reader| {
        let stem = reader
            .path()
            .file_stem()
            .unwrap_or_default()
            .to_string_lossy();
        reader
            .header
            .label
            .clone()
            .unwrap_or_else(|| stem.into_owned())
    };
    let names: Vec<String> = readers.iter().map(|reader| name(reader)).collect();
    for (reader, name) in readers.iter_mut().zip(&names) {
        let is_shared = names.iter().filter(|other| *other == name).count() > 1;
        let place = if is_shared {
            format!(" ({})", reader.path().display())
        } else {
            String::new()
        };
        reader.header.label = Some(format!("{name}{place}"));
    }
    Ok(())
}

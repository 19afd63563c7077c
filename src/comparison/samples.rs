//! A row for each counted sample, in the order in which they were taken.

use std::collections::HashMap;
use std::fs::File;
use std::io::{BufRead, BufReader, BufWriter, Seek, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use serde_json::Value;
use tlscost_host::store;
use tlscost_model::entry::{Entry, Header};
use tlscost_model::plan::Case;
use tlscost_model::sample::{Cause, Sample, Stage};
use tlscost_report::csv::{number, text};

const OF_A_CASE: [&str; 4] = ["label", "case", "name", "baseline"];
const OF_A_SAMPLE: [&str; 4] = ["block", "started_unix_s", "status", "error"];

/// The metrics' columns are known only after the last sample, so the rows wait in a temporary file.
pub struct Samples {
    path: PathBuf,
    rows: csv::Writer<File>,
    /// How many cells each row was written with: (rows, cells), as the table grew.
    widths: Vec<(u64, usize)>,
    columns: Vec<String>,
    column_of_metric: HashMap<String, usize>,
    /// By run and case: the cells that all its samples share.
    case_cells: Vec<Vec<Vec<String>>>,
}

impl Samples {
    pub fn new(path: &Path, headers: &[&Header]) -> Result<Self> {
        let mut keys: Vec<String> = Vec::new();
        for case in headers.iter().flat_map(|header| &header.plan.cases) {
            for (key, _) in case.settings.fields() {
                if !keys.contains(&key) {
                    keys.push(key);
                }
            }
        }
        let cells_of = |header: &&Header| {
            let cases = header.plan.cases.iter();
            cases.map(|case| case_cells(header, case, &keys)).collect()
        };
        // On a small device the usual temporary folder is in memory.
        let beside = path.parent().filter(|folder| !folder.starts_with("/dev"));
        let beside = beside.map(|folder| tempfile::tempfile_in(Path::new(".").join(folder)));
        let spool = beside
            .and_then(Result::ok)
            .map_or_else(tempfile::tempfile, Ok);
        let spool = spool.with_context(|| format!("cannot write {}", path.display()))?;
        let names = OF_A_CASE
            .into_iter()
            .chain(keys.iter().map(String::as_str))
            .chain(OF_A_SAMPLE);
        Ok(Self {
            path: path.to_owned(),
            rows: csv::WriterBuilder::new().flexible(true).from_writer(spool),
            widths: Vec::new(),
            columns: names.map(text).collect(),
            column_of_metric: HashMap::new(),
            case_cells: headers.iter().map(cells_of).collect(),
        })
    }

    /// `run` counts the headers that the table was made with.
    pub fn add(&mut self, run: usize, entry: &Entry) -> Result<()> {
        match entry {
            Entry::Sample(sample) if sample.stage == Stage::Counted => (self.add_row(run, sample))
                .with_context(|| format!("cannot write {}", self.path.display())),
            _ => Ok(()),
        }
    }

    pub fn finish(self) -> Result<()> {
        let path = self.path.clone();
        store::write_report(&path, |file| self.copy_rows(file))
    }

    fn add_row(&mut self, run: usize, sample: &Sample) -> Result<()> {
        let Some(shared) = self.case_cells[run].get(sample.case) else {
            return Ok(());
        };
        let status = match &sample.fault {
            None => "ok",
            Some(fault) if fault.cause == Cause::Mismatch => "mismatched",
            Some(_) => "failed",
        };
        let mut cells = vec![
            sample.block.to_string(),
            number(sample.started_unix_s),
            status.to_owned(),
            (sample.fault.as_ref()).map_or_else(String::new, |fault| text(&fault.to_string())),
        ];
        for (name, _) in sample.metrics.iter() {
            if !self.column_of_metric.contains_key(name) {
                self.column_of_metric
                    .insert(name.to_owned(), self.columns.len());
                self.columns.push(text(name));
            }
        }
        cells.resize(self.columns.len() - shared.len(), String::new());
        for (name, value) in sample.metrics.iter() {
            cells[self.column_of_metric[name] - shared.len()] = number(value);
        }
        match self.widths.last_mut() {
            Some((rows, width)) if *width == self.columns.len() => *rows += 1,
            _ => self.widths.push((1, self.columns.len())),
        }
        Ok(self.rows.write_record(shared.iter().chain(&cells))?)
    }

    /// A row is one line, since [`text`] leaves no line break in a cell.
    fn copy_rows(self, file: &mut File) -> Result<()> {
        let mut spool = self.rows.into_inner().map_err(|error| error.into_error())?;
        spool.rewind()?;
        let mut lines = BufReader::new(spool).lines();
        let mut file = BufWriter::new(file);
        file.write_all(&tlscost_report::csv::table(&self.columns, [])?)?;
        for (rows, width) in self.widths {
            let padding = ",".repeat(self.columns.len() - width);
            for (_, line) in (0..rows).zip(&mut lines) {
                writeln!(file, "{}{padding}", line?)?;
            }
        }
        Ok(file.flush()?)
    }
}

fn case_cells(header: &Header, case: &Case, keys: &[String]) -> Vec<String> {
    let mut cells = vec![
        text(header.label.as_deref().unwrap_or_default()),
        case.id.to_string(),
        text(&case.name),
        case.baseline.map(|id| id.to_string()).unwrap_or_default(),
    ];
    let settings = case.settings.fields();
    cells.extend(
        keys.iter()
            .map(|key| settings.get(key).map(cell).unwrap_or_default()),
    );
    cells
}

fn cell(value: &Value) -> String {
    match value {
        Value::Null => String::new(),
        Value::Number(number) => number.to_string(),
        Value::String(words) => text(words),
        Value::Array(items) => items.iter().map(cell).collect::<Vec<_>>().join(" "),
        other => text(&other.to_string()),
    }
}

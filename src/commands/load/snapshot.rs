//! What `diff` compares of two runs of `load`. Their windows stand in for samples.

use anyhow::Result;
use tlscost_host::store::Reader;
use tlscost_model::analysis::columns::Columns;
use tlscost_model::analysis::margins::{Margins, margins};
use tlscost_model::metric::{CLIENT_CPU, Metrics, REQUEST_RATE, SERVER_CPU, TOTAL};
use tlscost_model::summary::HasComparison;

use super::summary::{self, LoadCase};
use crate::measurement::snapshot::{Item, Kind, Snapshot};

pub fn read(reader: Reader) -> Result<Snapshot> {
    let header = reader.header.clone();
    let summary = summary::read_as_saved(reader)?;
    let run = summary.body.comparison();
    let items = (run.cases.iter()).map(|case| Item::of_case(&case.common, &of_windows(case)));
    let kind = Kind::of_cases(&[TOTAL, REQUEST_RATE, SERVER_CPU, CLIENT_CPU]);
    let snapshot = Snapshot::new(
        &header,
        run.complete,
        summary.warnings.clone(),
        kind,
        items.collect(),
    );
    Ok(snapshot.with_cases(run))
}

fn of_windows(case: &LoadCase) -> Margins {
    let mut windows = Columns::default();
    for window in &case.windows {
        windows.push(window.block, &Metrics::from_iter(window.metrics.clone()));
    }
    margins(&windows, |name| windows.values(name))
}

//! What `diff` compares of two runs of `crypto`: each row stands in for a case.

use anyhow::Result;
use tlscost_host::store::Reader;
use tlscost_model::metric::crypto::OPERATION;
use tlscost_model::metric::{self, Estimator};
use tlscost_model::settings::{LibraryName, Settings};
use tlscost_model::summary::SampleCounts;
use tlscost_model::units::{format_count, plural};

use super::summary::{Cost, Tally};
use crate::measurement::several::Identity;
use crate::measurement::snapshot::{Figure, Item, Kind, Snapshot};
use crate::primitives::record::{OWN_CODE, Row};

pub fn read(reader: Reader) -> Result<Snapshot> {
    let header = reader.header.clone();
    let run = Tally::read(reader)?.summary();
    // What the library lacks has no figure to compare.
    let timed =
        (run.body.results.iter().enumerate()).filter(|(_, cost)| cost.row.skipped.is_none());
    let kind = Kind {
        legend: "Figures are medians.",
        time: OPERATION,
        ..Kind::of_cases(&[OPERATION, metric::ENERGY, metric::MODELLED_ENERGY])
    };
    let items = timed.map(item).collect();
    Ok(Snapshot::new(
        &header,
        run.body.complete,
        run.warnings,
        kind,
        items,
    ))
}

fn item((id, cost): (usize, &Cost)) -> Item {
    let figures = cost.metrics.keys().filter_map(|name| {
        let it = cost.metric(name)?;
        Some((
            name.clone(),
            Figure::within(it.median, it.interval(), Estimator::Median, it.source),
        ))
    });
    let mut settings = Settings::default();
    settings.workload.size = cost.row.block_bytes;
    Item {
        id,
        name: name(&cost.row),
        identity: Identity {
            exact: name(&cost.row),
            ..Identity::default()
        },
        settings,
        samples: SampleCounts {
            ok: cost.metric(OPERATION).map_or(0, |figure| figure.n),
            ..SampleCounts::default()
        },
        metrics: figures.collect(),
        ..Item::default()
    }
}

/// Tells apart every two rows of a run.
fn name(row: &Row) -> String {
    let bytes = |count: u64| format!("{} B", format_count(count as f64));
    let mut parts = vec![row.name()];
    parts.extend(row.block_bytes.map(bytes));
    if let Some(files) = row.files {
        let count = plural(files.count as usize, "file");
        parts.push(format!("{count} of {}", bytes(files.file_bytes)));
        parts.extend(files.key_per_file.then(|| "a key each".to_owned()));
    }
    // OpenSSL goes unnamed, as in the files that have no other library.
    let is_named =
        |library: &String| ![OWN_CODE, &LibraryName::OpenSsl.to_string()].contains(&&**library);
    parts.extend(row.library.clone().filter(is_named));
    parts.extend(row.library_config.clone());
    parts.join(", ")
}

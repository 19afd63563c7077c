//! The JSON summary of a power log. Doc comments on its type become its schema.

use anyhow::{Context, Result};
use schemars::JsonSchema;
use serde::Serialize;
use tlscost_energy::total::Total;
use tlscost_model::summary::Summary;

use super::run::Log;

#[derive(Serialize, JsonSchema)]
pub struct Body<'a> {
    label: Option<&'a str>,
    #[serde(flatten)]
    total: &'a Total,
    /// Where several saved results stand side by side: each of them. The fields above are the first's.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    results: Vec<&'a Total>,
}

/// The label and the environment are the first log's.
pub fn summarise(logs: &[Log]) -> Result<Summary<Body<'_>>> {
    let Log { header, measured } = logs.first().context("there is no result")?;
    let all = logs.iter().map(|log| &log.measured);
    let warnings = all.clone().flat_map(|one| one.warnings.clone()).collect();
    let several = all.filter(|_| logs.len() > 1);
    let body = Body {
        label: header.label.as_deref(),
        total: &measured.total,
        results: several.map(|one| &one.total).collect(),
    };
    Ok(Summary::of(header, warnings, body))
}

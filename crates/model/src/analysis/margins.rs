//! The uncertainty of one run's figures, for comparing it with another run.

use std::collections::BTreeMap;

use super::columns::Columns;
use crate::{metric, stats};

/// By metric: how far the 95% interval reaches below and above the estimate.
pub type Margins = BTreeMap<String, (f64, f64)>;

pub fn margins(samples: &Columns, values: impl Fn(&str) -> Vec<f64>) -> Margins {
    let margin = |name: &str| {
        let estimate = metric::of(name).estimator.function();
        let values = values(name);
        let ((low, high), centre) = (stats::interval(&values, estimate)?, estimate(&values));
        Some((name.to_owned(), (centre - low, high - centre)))
    };
    samples.names().filter_map(margin).collect()
}

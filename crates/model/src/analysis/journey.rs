//! A journey's pages, and which of them TLS slows enough to notice.

use std::collections::BTreeMap;

use crate::metric;
use crate::summary::{CaseSummary, PageSummary};
use crate::units::format_seconds;

/// Moves each page's figures out of the case's own. Returns a finding if there are pages to judge.
pub fn gather(cases: &mut [CaseSummary]) -> Option<String> {
    for case in cases.iter_mut() {
        case.pages = (0..case.settings.workload.path.len())
            .map(|index| page(case, index))
            .collect();
    }
    let delays = cases.iter().flat_map(|case| {
        case.pages
            .iter()
            .filter_map(move |page| Some((case, page, page.delay()?.difference)))
    });
    let (case, worst, extra_s) = delays.max_by(|a, b| a.2.total_cmp(&b.2))?;
    let threshold = format_seconds(case.settings.workload.noticeable_s?);
    let verdict = if worst.noticeable { "over" } else { "under" };
    Some(format!(
        "The largest extra delay is {}, on {} with {}: {verdict} the {threshold} taken as noticeable.",
        format_seconds(extra_s),
        worst.path,
        case.name
    ))
}

fn page(case: &mut CaseSummary, index: usize) -> PageSummary {
    let name = metric::page_total(index);
    let time = case.metrics.remove(&name).flatten();
    let cost = case.cost.as_mut().and_then(|costs| costs.remove(&name));
    let extra_s = cost.as_ref().map(|cost| cost.difference);
    PageSummary {
        path: case.settings.workload.path[index].clone(),
        noticeable: extra_s
            .zip(case.settings.workload.noticeable_s)
            .is_some_and(|(extra_s, limit_s)| extra_s > limit_s),
        metrics: BTreeMap::from([(metric::TOTAL.to_owned(), time)]),
        cost: cost.map(|cost| BTreeMap::from([(metric::TOTAL.to_owned(), cost)])),
    }
}

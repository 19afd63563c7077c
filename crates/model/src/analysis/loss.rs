//! Takes the interval from a mean that packet loss moves, where too few packets were lost.
//!
//! A few blocks often see no loss at all. They then show next to no spread, and miss the true mean.

use super::warnings::{across_cases, note};
use crate::metric;
use crate::summary::CaseSummary;
use crate::warning::{Code, Warning};

/// The losses that a case must expect before its intervals hold the mean about 95 times in 100.
const LEAST_LOSSES: f64 = 50.0;

pub fn drop_thin_intervals(cases: &mut [CaseSummary]) -> Option<Warning> {
    let mut notes = Vec::new();
    for case in cases {
        let Some(blocks) = blocks_lacking(case) else {
            continue;
        };
        let costs = case.cost.iter_mut().flatten();
        let mut had_interval = false;
        for (_, cost) in costs.filter(|(name, _)| metric::of(name).is_moved_by_loss) {
            had_interval |= cost.low.is_some();
            (cost.low, cost.high, cost.resolved) = (None, None, false);
            (cost.ratio_low, cost.ratio_high) = (None, None);
        }
        notes.extend(had_interval.then(|| note(case, &format!("it needs -n {blocks}"))));
    }
    across_cases(
        Code::FewLosses,
        "Too few packet losses were seen for an interval of wire bytes, packets, rates or energy",
        &notes,
        "Their means may be off, since each loss counts for much. Measure more blocks.",
    )
}

/// How many blocks the cases need for an interval of this metric, if any has fewer.
pub fn blocks_lacking_in(cases: [&CaseSummary; 2], name: &str) -> Option<u64> {
    let lacking = cases.into_iter().filter_map(blocks_lacking);
    lacking.max().filter(|_| metric::of(name).is_moved_by_loss)
}

/// How many blocks the case needs, if it has fewer. It goes by the losses to be expected: a run
/// that happened to see many has a mean that is too high.
fn blocks_lacking(case: &CaseSummary) -> Option<u64> {
    let loss = 1.0 - case.settings.link.as_ref()?.delivery();
    let users = f64::from(case.settings.workload.users.unwrap_or(1));
    let losses_each = loss * users * case.mean(metric::PACKETS)?;
    let blocks = (LEAST_LOSSES / losses_each).ceil() as u64;
    (losses_each > 0.0 && case.samples.ok < blocks).then_some(blocks)
}

//! Whether a plaintext case did the same work as the TLS case that is compared with it.

use super::warnings;
use crate::metric;
use crate::summary::CaseSummary;
use crate::text::printable;
use crate::units::format_bytes;
use crate::warning::{Code, Warning};

const BODY_TOLERANCE: f64 = 0.2;
/// Small bodies differ by a date or an echoed scheme without being another page.
const BODY_TOLERANCE_BYTES: f64 = 128.0;

/// Takes the baseline from each case that it would mislead about, and says why.
pub fn drop_unfit(cases: &mut [CaseSummary]) -> Option<Warning> {
    let mut notes = Vec::new();
    for index in 0..cases.len() {
        let case = &cases[index];
        let baseline = case
            .baseline
            .filter(|&id| id != index)
            .and_then(|id| cases.get(id));
        if let Some(baseline) = baseline {
            let Some(reason) = objection(case, baseline) else {
                continue;
            };
            notes.push(warnings::note(case, &reason));
        }
        cases[index].baseline = None;
        cases[index].cost = None;
    }
    warnings::across_cases(
        Code::NoBaseline,
        "Plaintext is no baseline, so no cost is given",
        &notes,
        "Give a plaintext URL that serves the same content itself.",
    )
}

fn objection(case: &CaseSummary, baseline: &CaseSummary) -> Option<String> {
    if baseline.settings.tls().is_some() || case.settings.tls().is_none() {
        return None;
    }
    if let Some(target) = &baseline.detail.redirect {
        let hops = &baseline.detail.hops;
        let followed = hops.len() > 1;
        let reaches_tls = hops.iter().any(|hop| hop.negotiated.is_some());
        let takes_another_way = case.samples.ok > 0 && hops.len() != case.detail.hops.len();
        if !followed || reaches_tls || takes_another_way {
            return Some(format!("plaintext redirects to {}", printable(target)));
        }
    }
    let (ours, theirs) = (
        case.median(metric::DOWNLOADED)?,
        baseline.median(metric::DOWNLOADED)?,
    );
    let tolerance = (BODY_TOLERANCE * ours.max(theirs)).max(BODY_TOLERANCE_BYTES);
    ((ours - theirs).abs() > tolerance).then(|| {
        format!(
            "the body size is {} in plaintext but {} over TLS",
            format_bytes(theirs),
            format_bytes(ours)
        )
    })
}

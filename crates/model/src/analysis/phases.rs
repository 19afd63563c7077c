//! How a case's time divides into phases. By means, since medians don't add up.

use crate::metric;
use crate::summary::CaseSummary;

/// The mean over all good samples, with 0 for those in which the phase did not happen.
pub fn mean_s(case: &CaseSummary, phase: &str) -> f64 {
    case.metric(phase).map_or(0.0, |summary| {
        summary.mean * summary.n as f64 / case.samples.ok.max(1) as f64
    })
}

/// The phase's part of the good samples' time, from 0 to 1.
pub fn share(case: &CaseSummary, phase: &str) -> Option<f64> {
    let total_s: f64 = metric::phases().map(|it| mean_s(case, it.metric)).sum();
    (total_s > 0.0).then(|| mean_s(case, phase) / total_s)
}

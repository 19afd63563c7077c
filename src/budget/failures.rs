//! Samples that failed or were mismatched. Every other figure leaves them out, so a gate must not.

use tlscost_model::analysis::warnings::across_cases;
use tlscost_model::summary::{SampleCounts, Verdict};
use tlscost_model::units::format_count;
use tlscost_model::warning::{Code, Warning};

use super::gaps::Run;
use super::{FAILED, Rule};

/// The share of its samples that a case may lose before the rest cannot speak for it.
const TOLERATED_SHARE: f64 = 0.1;

pub fn count(samples: SampleCounts) -> u64 {
    samples.failed + samples.mismatched
}

/// None without a sample.
pub fn share(samples: SampleCounts) -> Option<f64> {
    (samples.total() > 0).then(|| count(samples) as f64 / samples.total() as f64)
}

/// The share or the count, whichever the rule limits.
pub fn amount(rule: &Rule, samples: SampleCounts) -> Option<f64> {
    let share = share(samples)?;
    Some(if rule.is_relative {
        share
    } else {
        count(samples) as f64
    })
}

/// In a short run a single loss is a large share, and yet may be rare.
pub(super) fn are_too_many(lost: u64, all: u64) -> bool {
    lost as f64 > TOLERATED_SHARE * all as f64 && (lost > 1 || 2 * lost >= all)
}

/// The limit on failures that holds in a gate which names none. Only a case that exceeds it gets a
/// verdict.
pub fn apply_default(rules: &[Rule], run: &Run, verdicts: &mut Vec<Verdict>) -> Option<Warning> {
    if rules.is_empty() || rules.iter().any(Rule::is_on_failures) {
        return None;
    }
    let (percent, mut notes) = (100.0 * TOLERATED_SHARE, Vec::new());
    for case in run.cases.iter().filter(|case| !case.refused) {
        let (lost, all) = (count(case.samples), case.samples.total());
        if !are_too_many(lost, all) {
            continue;
        }
        let [lost, all] = [lost, all].map(|count| count as f64);
        let counts = format!("{} of {}", format_count(lost), format_count(all));
        notes.push(run.note(case, &counts));
        verdicts.push(Verdict {
            rule: format!("{FAILED}={percent}%"),
            case: case.id,
            value: lost / all,
            limit: TOLERATED_SHARE,
            exceeded: true,
        });
    }
    let problem = format!("Over {percent}% of the samples failed, so no limit passes on the rest");
    let advice = "If that many are expected, add a limit of your own, such as failed=50%.";
    across_cases(Code::OverBudget, &problem, &notes, advice)
}

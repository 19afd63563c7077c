//! Limits that users set on a metric, such as `total_s.p95=50ms`, and the verdicts on them.

pub mod failures;
pub mod gaps;
mod rule;

use tlscost_model::analysis::warnings::across_cases;
use tlscost_model::metric;
use tlscost_model::summary::{CaseSummary, HasCase, HasComparison, Summary, Verdict};
use tlscost_model::warning::{Code, Warning};

use self::gaps::Run;
pub use self::rule::{FAILED, Rule, RuleError};

/// The codes of the warnings that say why a limit did not pass.
pub const NOT_PASSED: [Code; 3] = [Code::OverBudget, Code::BudgetUnchecked, Code::UnknownMetric];

/// What came of holding one rule against the cases.
#[derive(Default)]
pub struct Ruling {
    pub verdicts: Vec<Verdict>,
    /// A note on each case that exceeded the limit.
    pub excesses: Vec<String>,
    /// Each reason why keeping to the limit would prove nothing.
    pub gaps: Vec<String>,
}

impl Ruling {
    /// A limit that is exceeded needs no more evidence, so that outranks the gaps.
    /// Commands add metrics of their own, so only the results' `names` can show a wrong one.
    pub fn warning(&self, rule: &Rule, names: &[&str]) -> Option<Warning> {
        let text = &rule.text;
        if self.verdicts.is_empty() {
            if let Some(message) = rule::misspelling(&rule.metric, names) {
                return Some(Warning::new(Code::UnknownMetric, message));
            }
            if self.gaps.is_empty() {
                let message = format!("No case has the figure that {text} limits.");
                return Some(Warning::new(Code::BudgetUnchecked, message));
            }
        }
        let exceeded = format!("The limit {text} is exceeded");
        let unchecked = format!("The limit {text} could not be checked");
        across_cases(
            Code::OverBudget,
            &exceeded,
            &self.excesses,
            "--json lists every case.",
        )
        .or_else(|| {
            let advice = "A limit that is not checked does not pass.";
            across_cases(Code::BudgetUnchecked, &unchecked, &self.gaps, advice)
        })
    }
}

/// Adds the verdicts to the summary, and a warning for each rule that is not kept.
pub fn apply<Body: HasComparison>(rules: &[Rule], summary: &mut Summary<Body>) {
    let mut rules = rules.to_vec();
    // One window's rate is of the requests that began in it, however long they then queued.
    let rates = rules
        .iter_mut()
        .filter(|rule| metric::of(&rule.metric).unit.is_rate());
    for rule in rates.filter(|_| Body::Case::IS_OF_WINDOWS) {
        rule.statistic.get_or_insert(|it| it.mean);
    }
    let (verdicts, warnings) = judge(&rules, &Run::of(summary));
    summary.body.comparison_mut().budgets = verdicts;
    summary.warnings.extend(warnings);
}

/// A sentence that says that the budgets passed. None if there were none, or if any did not pass.
pub fn passed(verdicts: &[Verdict], warnings: &[Warning]) -> Option<String> {
    if !have_passed(verdicts, warnings) {
        return None;
    }
    let closest = |verdicts: &[Verdict]| {
        let room = |verdict: &&Verdict| (verdict.limit - verdict.value).abs();
        let closest = verdicts.iter().min_by(|a, b| room(a).total_cmp(&room(b)))?;
        let value = closest.rule.parse::<Rule>().ok()?.format(closest.value);
        Some(format!("{} ({value} at worst)", closest.rule))
    };
    let rules = Vec::from_iter(
        verdicts
            .chunk_by(|a, b| a.rule == b.rule)
            .filter_map(closest),
    );
    Some(format!("Within budget: {}.", rules.join("; ")))
}

/// Whether there were limits, and each was both checked and kept.
pub fn have_passed(verdicts: &[Verdict], warnings: &[Warning]) -> bool {
    !verdicts.is_empty() && !warnings.iter().any(|it| NOT_PASSED.contains(&it.code))
}

fn judge(rules: &[Rule], run: &Run) -> (Vec<Verdict>, Vec<Warning>) {
    let names = run.cases.iter().flat_map(|case| case.metrics.keys());
    let names: Vec<&str> = names.map(String::as_str).collect();
    let (mut verdicts, mut warnings) = (Vec::new(), Vec::new());
    for rule in rules {
        let ruling = hold(rule, run);
        warnings.extend(ruling.warning(rule, &names));
        verdicts.extend(ruling.verdicts);
    }
    warnings.extend(failures::apply_default(rules, run, &mut verdicts));
    (verdicts, warnings)
}

fn hold(rule: &Rule, run: &Run) -> Ruling {
    let mut ruling = Ruling {
        gaps: run.gaps(rule, |_| true),
        ..Ruling::default()
    };
    let is_floor = metric::of(&rule.metric).is_more_better && !rule.is_on_cost;
    for case in &run.cases {
        let Some(value) = value(rule, case) else {
            continue;
        };
        let exceeded = if is_floor {
            value < rule.limit
        } else {
            value > rule.limit
        };
        (ruling.excesses).extend(exceeded.then(|| run.note(case, &rule.format(value))));
        ruling.verdicts.push(Verdict {
            rule: rule.text.clone(),
            case: case.id,
            value,
            limit: rule.limit,
            exceeded,
        });
    }
    ruling
}

fn value(rule: &Rule, case: &CaseSummary) -> Option<f64> {
    if rule.is_on_failures() {
        return failures::amount(rule, case.samples).filter(|_| !case.refused);
    }
    Some(match (rule.is_on_cost, rule.is_relative) {
        (true, true) => rule.worsening(case.cost_of(&rule.metric)?.ratio? - 1.0),
        (true, false) => rule.worsening(case.cost_of(&rule.metric)?.difference),
        (false, _) => rule.read(case.metric(&rule.metric)?),
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use tlscost_model::analysis::fixtures::{pairs, summarise};

    /// One block in ten has a handshake of 9 ms instead of 2.
    fn exceeded(rule: &str) -> Vec<bool> {
        let samples = pairs(100, |block| if block % 10 == 0 { 0.009 } else { 0.002 });
        let mut summary = summarise(&["plaintext", "TLS"], samples);
        apply(&[Rule::parse_budget(rule).unwrap()], &mut summary);
        summary
            .body
            .budgets
            .iter()
            .map(|verdict| verdict.exceeded)
            .collect()
    }

    #[test]
    fn a_rule_reads_the_figure_that_it_names() {
        assert_eq!(exceeded("handshake_s=3ms"), [false]);
        assert_eq!(exceeded("handshake_s.p95=3ms"), [true]);
        assert_eq!(exceeded("total_s=2.1ms"), [false, true]);
        assert_eq!(exceeded("cost.total_s=2.1ms"), [false]);
        assert_eq!(exceeded(" Cost.total_bytes = 1500"), [false]);
        assert_eq!(exceeded("cost.total_bytes=130%"), [true]);
    }

    #[test]
    fn a_wrong_rule_is_refused() {
        for wrong in [
            "total_s",
            "total_s=5",
            "total=5ms",
            "total_s.p90=1s",
            "cost.total_s.p95=1s",
            "total_s=5%",
        ] {
            assert!(Rule::parse_budget(wrong).is_err(), "{wrong}");
        }
    }
}

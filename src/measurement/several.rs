//! Several runs at once: which of their cases are the same, and one summary of them all.

use std::collections::HashMap;

use tlscost_model::settings::Settings;
use tlscost_model::settings::Workload;
use tlscost_model::summary::{CaseSummary, HasCase, HasComparison, Origin, Summary, Verdict};
use tlscost_model::warning::Warning;

/// Groups the cases that have the same settings. A group has a place for each run, in order.
/// Cases that are left over are grouped if they differ in their URL alone.
pub fn match_cases<'a>(runs: &[&'a Summary]) -> Vec<Vec<Option<&'a CaseSummary>>> {
    let mut groups: Vec<Vec<Option<&CaseSummary>>> = Vec::new();
    for (run, summary) in runs.iter().enumerate() {
        let mut left: Vec<&CaseSummary> = summary.body.cases.iter().collect();
        for key in [same_url, same_place_in_the_list] {
            let mut open: HashMap<String, Vec<usize>> = HashMap::new();
            for (index, group) in groups.iter().enumerate().rev() {
                if let (None, Some(first)) = (group[run], group.iter().flatten().next()) {
                    open.entry(key(&first.settings)).or_default().push(index);
                }
            }
            left.retain(|case| {
                let found = open.get_mut(&key(&case.settings)).and_then(Vec::pop);
                found
                    .inspect(|&index| groups[index][run] = Some(case))
                    .is_none()
            });
        }
        let alone = |case| {
            (0..runs.len())
                .map(|place| (place == run).then_some(case))
                .collect()
        };
        groups.extend(left.into_iter().map(alone));
    }
    groups
}

fn same_url(settings: &Settings) -> String {
    let (target, noticeable_s) = (None, None);
    format!(
        "{:?}",
        Settings {
            workload: Workload {
                target,
                noticeable_s,
                ..settings.workload.clone()
            },
            ..settings.clone()
        }
    )
}

fn same_place_in_the_list(settings: &Settings) -> String {
    let (url, noticeable_s) = (None, None);
    format!(
        "{:?}",
        Settings {
            workload: Workload {
                url,
                noticeable_s,
                ..settings.workload.clone()
            },
            ..settings.clone()
        }
    )
}

pub fn origin(summary: &Summary) -> Origin {
    Origin {
        label: summary.body.label.clone().unwrap_or_default(),
        repeat: summary.body.repeat.clone(),
        complete: summary.body.complete,
        environment: summary.environment.clone(),
        lab_environment: summary.body.lab_environment.clone(),
    }
}

/// A run's warnings, each with the run's label before it.
pub fn labelled_warnings(summary: &Summary) -> impl Iterator<Item = Warning> {
    let label = summary.body.label.as_deref().unwrap_or_default();
    (summary.warnings.iter()).map(move |warning| {
        Warning::new(
            warning.code.clone(),
            format!("{label}: {}", warning.message),
        )
    })
}

/// One summary with the cases of all the runs, numbered anew. None for a single run. What describes
/// a whole run is the first one's.
pub fn join<Body: HasComparison + Clone>(runs: &[Summary<Body>]) -> Option<Summary<Body>> {
    let mut joined = runs.first().filter(|_| runs.len() > 1)?.clone();
    let all = joined.body.comparison_mut();
    (joined.warnings, all.findings, all.cases, all.budgets) = Default::default();
    for summary in runs {
        let run = summary.body.comparison();
        let (origin, offset) = (run.origin(&summary.environment), all.cases.len());
        let label = &origin.label;
        joined.warnings.extend(labelled(label, &summary.warnings));
        all.complete &= run.complete;
        (all.findings).extend(
            run.findings
                .iter()
                .map(|finding| format!("{label}: {finding}")),
        );
        for mut case in run.cases.iter().cloned() {
            let common = case.common_mut();
            common.id += offset;
            common.baseline = common.baseline.map(|id| offset + id);
            common.label.clone_from(&run.label);
            all.cases.push(case);
        }
        all.budgets
            .extend(run.budgets.iter().map(|verdict| Verdict {
                case: offset + verdict.case,
                ..verdict.clone()
            }));
        all.results.push(origin);
    }
    Some(joined)
}

/// A run's warnings, each with the run's label before it.
pub fn labelled(label: &str, warnings: &[Warning]) -> Vec<Warning> {
    let labelled = |it: &Warning| Warning::new(it.code.clone(), format!("{label}: {}", it.message));
    warnings.iter().map(labelled).collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use tlscost_model::analysis::fixtures::summarise;

    fn run(urls: &[&str]) -> Summary {
        let mut summary = summarise(urls, []);
        for case in &mut summary.body.cases {
            case.settings.workload.url = Some(case.name.clone());
            case.settings.workload.target = Some(case.id);
        }
        summary
    }

    #[test]
    fn cases_match_by_url_first_and_then_by_place() {
        let (old, new) = (run(&["a", "b", "c"]), run(&["b", "a", "moved", "added"]));
        let names: Vec<Vec<&str>> = (match_cases(&[&old, &new]).iter())
            .map(|group| {
                group
                    .iter()
                    .map(|case| case.map_or("", |case| &case.name))
                    .collect()
            })
            .collect();
        assert_eq!(
            names,
            [["a", "a"], ["b", "b"], ["c", "moved"], ["", "added"]]
        );
    }
}

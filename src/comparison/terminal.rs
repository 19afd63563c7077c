//! The report on a terminal: at most 100 columns, without colour and without the warnings.

use std::collections::BTreeSet;

use tlscost_model::summary::{CaseSummary, Summary};
use tlscost_model::units::{format_seconds, plural};
use tlscost_report::layout;
use tlscost_report::wording::{self, ESTIMATORS};

use super::{breakdown, browser, cost_table, journey};

pub use super::breakdown::describe;

const MAX_CASES_SHOWN: usize = 120;

pub fn render(summary: &Summary, verbose: bool) -> String {
    let run = &summary.body;
    let baselines: BTreeSet<usize> = run.cases.iter().filter_map(|case| case.baseline).collect();
    let is_lone = |case: &CaseSummary| {
        // Plaintext that `--baseline` passed over is no answer of its own.
        let is_passed_over = case.settings.tls().is_none() && !baselines.is_empty();
        case.baseline.is_none() && !baselines.contains(&case.id) && !is_passed_over
    };
    let shown = if verbose {
        run.cases.iter().collect()
    } else {
        selection(&run.cases)
    };
    let compared: Vec<&CaseSummary> = shown
        .iter()
        .copied()
        .filter(|case| !is_lone(case))
        .collect();

    let mut parts = vec![heading(summary, verbose)];
    if !compared.is_empty() {
        parts.push(cost_table::render(&compared, &baselines));
        if compared.iter().any(|case| case.samples.ok > 0) {
            let legend = format!("{ESTIMATORS} Below each extra is its 95% interval.");
            parts.push(layout::paragraph(&legend, 0));
        }
    }
    parts.extend(browser::render(&shown));
    parts.extend(journey::render(&shown));
    parts.extend(super::cpu_split::text(&shown));
    parts.extend(super::exec::render(&shown, |case| verbose || is_lone(case)));
    let broken_down = shown.iter().filter(|case| verbose || is_lone(case));
    parts.extend(broken_down.map(|case| breakdown::render(case, verbose)));
    let notice = wording::thinned(shown.len(), run.cases.len());
    parts.extend([
        layout::paragraphs(notice, 0),
        layout::paragraphs(&run.findings, 0),
    ]);
    layout::stack(parts)
}

fn heading(summary: &Summary, verbose: bool) -> String {
    let run = &summary.body;
    let mut text = layout::paragraph(&wording::facts(summary), 0);
    if verbose {
        let setup = format!(
            "Not counted: {} of set-up and {}.",
            format_seconds(run.setup_s),
            plural(run.sampling.warmup.unwrap_or(0), "warm-up block")
        );
        text += &layout::paragraph(&setup, 0);
    }
    text
}

/// All the cases if they fit, or else evenly spaced ones with their baselines.
fn selection(cases: &[CaseSummary]) -> Vec<&CaseSummary> {
    if cases.len() <= MAX_CASES_SHOWN {
        return cases.iter().collect();
    }
    // Each pick may bring a baseline with it.
    let chosen: BTreeSet<usize> = (layout::evenly(cases, MAX_CASES_SHOWN / 2).iter())
        .flat_map(|case| [Some(case.id), case.baseline])
        .flatten()
        .collect();
    chosen
        .into_iter()
        .filter_map(|index| cases.get(index))
        .collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use tlscost_model::analysis::fixtures::{pairs, sample, summarise};
    use tlscost_model::metric;
    use tlscost_model::sample::{Cause, Fault};
    use tlscost_model::summary::PageSummary;

    #[test]
    fn costs_stand_above_their_intervals() {
        let text = render(
            &summarise(
                &["plaintext", "TLS"],
                pairs(10, |block| 0.002 + 1e-7 * f64::from(block)),
            ),
            false,
        );
        for expected in ["baseline", "+2.00 (11.0x)", "2.00..2.00", "+1,500", "exact"] {
            assert!(text.contains(expected), "{expected}\n{text}");
        }
    }

    #[test]
    fn a_failing_case_shows_its_error_and_no_figure() {
        let mut failed = sample(0, 0, None);
        failed.fault = Some(Fault::new(metric::CONNECT, Cause::Timeout, "no answer"));
        let text = render(&summarise(&["TLS"], [failed]), true);
        assert!(
            text.ends_with("TLS\n  1 failed of 1, in connect: no answer\n"),
            "{text}"
        );
    }

    #[test]
    fn hostile_names_are_escaped_and_wrapped() {
        let name = format!("TLS\x1b[2J{}", "x".repeat(300));
        let text = render(
            &summarise(&["plaintext", &name], pairs(10, |_| 0.002)),
            true,
        );
        assert!(!text.contains('\x1b'));
        assert!(
            text.lines().all(|line| line.chars().count() <= 100),
            "{text}"
        );
    }

    #[test]
    fn a_long_list_is_thinned() {
        let text = render(&summarise(&["TLS"; 500], []), false);
        assert!(text.contains("Showing 60 of 500 cases"), "{text}");
    }

    #[test]
    fn a_journeys_pages_are_escaped_and_worded_as_the_cases_are() {
        let mut summary = summarise(&["plaintext", "TLS\x1b[2J"], pairs(3, |_| 0.002));
        let case = &mut summary.body.cases[1];
        case.pages.push(PageSummary {
            path: "/\x1b[2J".to_owned(),
            metrics: case.metrics.clone(),
            cost: case.cost.clone(),
            noticeable: false,
        });
        let text = render(&summary, false);
        assert!(!text.contains('\x1b'), "{text}");
        assert!(text.contains("+2.00 ms   no interval"), "{text}");
    }
}

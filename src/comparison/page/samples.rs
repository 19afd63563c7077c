//! Charts of single samples: how they spread, and how they move during the run.

use tlscost_model::{metric, stats};
use tlscost_report::html::{Axis, Line, Markup, Plot, Style, Unit, distributions, paragraph};
use tlscost_report::layout::evenly;

use super::{Case, compact};

const MAX_CASES_IN_ORDER: usize = 6;
const MAX_POINTS_IN_ORDER: usize = 200;

pub fn spread(cases: &[Case]) -> [Markup; 2] {
    let sets: Vec<(String, Vec<f64>)> = (cases.iter())
        .map(|case| (case.label(), case.series.totals(case.summary.id)))
        .collect();
    let timed_out = |case: &Case| {
        let total = case.summary.metric(metric::TOTAL);
        total.is_some_and(|total| total.censored > 0)
    };
    let notes = [
        (cases.iter().any(timed_out)).then_some("Time-outs stand at their limit."),
        (cases.iter().any(|case| case.series.is_thinned()))
            .then_some("The run is long, so evenly spaced blocks stand for all of it."),
    ];
    let notes: Vec<&str> = notes.into_iter().flatten().collect();
    let title = "Total time of each sample";
    [
        compact(cases, title, distributions(title, Unit::Seconds, &sets)),
        paragraph(&notes.join(" ")),
    ]
}

pub fn in_run_order(cases: &[Case]) -> Markup {
    let compared: Vec<(&Case, usize)> = (cases.iter())
        .filter(|case| case.summary.cost_of(metric::TOTAL).is_some())
        .filter_map(|case| Some((case, case.baseline?.id)))
        .collect();
    let mut notes =
        vec!["A slope or a step means that conditions changed during the run.".to_owned()];
    let mut lines = Vec::new();
    let mut is_pooled = false;
    for (case, baseline) in evenly(&compared, MAX_CASES_IN_ORDER) {
        let differences = case.series.differences(case.summary.id, *baseline);
        is_pooled |= differences.len() > MAX_POINTS_IN_ORDER;
        lines.push(Line {
            label: case.label(),
            style: Style::Points,
            points: pool(&differences),
        });
    }
    if lines.iter().all(|line| line.points.len() < 2) {
        return Markup::default();
    }
    notes.extend(is_pooled.then(|| "Each point is the median of neighbouring blocks.".to_owned()));
    if lines.len() < compared.len() {
        notes.push(format!(
            "Showing {} of {} cases.",
            lines.len(),
            compared.len()
        ));
    }
    let plot = Plot {
        title: "Extra time, block by block".to_owned(),
        x: Axis::linear("block", Unit::Count("")),
        y: Axis::linear("case minus baseline", Unit::Seconds),
        lines,
        spans: Vec::new(),
    };
    maud::html! { (paragraph(&notes.join(" "))) (plot.render()) }
}

fn pool(points: &[(f64, f64)]) -> Vec<(f64, f64)> {
    let size = points.len().div_ceil(MAX_POINTS_IN_ORDER).max(1);
    (points.chunks(size))
        .map(|neighbours| {
            let (blocks, values): (Vec<f64>, Vec<f64>) = neighbours.iter().copied().unzip();
            (stats::median(&blocks), stats::median(&values))
        })
        .collect()
}

//! Charts of single samples: how they spread, and how they move during the run.

use tlscost_model::{metric, stats};
use tlscost_report::{Axis, Block, Line, Plot, Style, Unit, evenly};

use super::{Case, Series, compact};

const MAX_CASES_IN_ORDER: usize = 6;
const MAX_POINTS_IN_ORDER: usize = 200;

pub fn distributions(cases: &[Case]) -> Vec<Block> {
    let sets = (cases.iter()).filter_map(|it| Some((it.label(), it.series?.totals(it.summary.id))));
    let mut totals = cases
        .iter()
        .filter_map(|it| it.summary.metric(metric::TOTAL));
    let notes = [
        (totals.any(|total| total.censored > 0)).then_some("Time-outs stand at their limit."),
        (cases
            .iter()
            .any(|case| case.series.is_some_and(Series::is_thinned)))
        .then_some("The run is long, so evenly spaced blocks stand for all of it."),
    ];
    let title = "Total time of each sample";
    vec![
        compact(
            Block::distributions(title, Unit::Seconds, sets),
            cases.len(),
            title,
        ),
        Block::note(Vec::from_iter(notes.into_iter().flatten()).join(" ")),
    ]
}

pub fn in_run_order(cases: &[Case]) -> Vec<Block> {
    let compared: Vec<(&Case, &Series, usize)> = (cases.iter())
        .filter(|case| case.summary.cost_of(metric::TOTAL).is_some())
        .filter_map(|case| Some((case, case.series?, case.baseline?.id)))
        .collect();
    let (mut lines, mut is_pooled) = (Vec::new(), false);
    for (case, series, baseline) in evenly(&compared, MAX_CASES_IN_ORDER) {
        let differences = series.differences(case.summary.id, *baseline);
        is_pooled |= differences.len() > MAX_POINTS_IN_ORDER;
        lines.push(Line {
            label: case.label(),
            style: Style::Points,
            points: pool(&differences),
        });
    }
    if lines.iter().all(|line| line.points.len() < 2) {
        return Vec::new();
    }
    let mut notes = "A slope or a step means that conditions changed during the run.".to_owned();
    notes.extend(is_pooled.then_some(" Each point is the median of neighbouring blocks."));
    if lines.len() < compared.len() {
        notes += &format!(" Showing {} of {} cases.", lines.len(), compared.len());
    }
    let x = Axis::linear("block", Unit::Count(""));
    let y = Axis::linear("case minus baseline", Unit::Seconds);
    let plot = Plot::new("Extra time, block by block", x, y, lines);
    vec![Block::paragraph(notes), plot.into()]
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

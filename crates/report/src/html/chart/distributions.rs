//! A small histogram for each set of values, on one shared axis.

use std::fmt::Write;

use maud::{Markup, html};
use tlscost_model::stats;

use super::rows::{self, Row, SHAPE_HEIGHT};
use super::scale::Scale;
use super::{Figure, px, segment};
use crate::Unit;

const BIN_WIDTH: f64 = 4.0;
/// A bin with a single outlier is still this high.
const LEAST_HEIGHT: f64 = 1.5;

/// Each set is a label and its values, in any order.
pub fn distributions(title: &str, unit: Unit, sets: &[(String, Vec<f64>)]) -> Markup {
    let filled: Vec<_> = (sets.iter())
        .filter(|(_, values)| values.iter().any(|value| value.is_finite()))
        .collect();
    let (shown, mut notes) = rows::select(&filled);
    let mut sorted: Vec<Vec<f64>> = shown.iter().map(|(_, set)| stats::sorted(set)).collect();
    (sorted.iter_mut()).for_each(|values| values.retain(|value| value.is_finite()));
    let all = || sorted.iter().flatten().copied();
    let is_log = all().all(|value| value > 0.0);
    let scale = if is_log {
        Scale::log(unit, all())
    } else {
        Scale::linear(unit, all())
    };
    notes.push(
        "The figure and the solid line are the median; the dotted line is the 95th percentile."
            .to_owned(),
    );
    notes.extend(is_log.then(|| "The axis is logarithmic.".to_owned()));
    let labelled: Vec<Row> = (shown.iter().zip(&sorted))
        .map(|((label, _), values)| Row {
            label,
            figure: unit.format(stats::quantile(values, 0.5)),
        })
        .collect();
    Figure {
        title,
        legend: Vec::new(),
        notes,
    }
    .render(|width| {
        rows::draw(width, &labelled, scale, |index, scale| {
            histogram(&sorted[index], scale)
        })
    })
}

fn histogram(sorted: &[f64], scale: &Scale) -> Markup {
    let bin = |value: f64| (scale.position(value) / BIN_WIDTH).floor();
    let bins: Vec<(f64, usize)> = (sorted.chunk_by(|a, b| bin(*a) == bin(*b)))
        .map(|values| (bin(values[0]) * BIN_WIDTH, values.len()))
        .collect();
    let fullest = bins.iter().map(|(_, count)| *count).max().unwrap_or(1);
    let mut outline = String::new();
    for (x, count) in bins {
        let height = px((SHAPE_HEIGHT * count as f64 / fullest as f64).max(LEAST_HEIGHT));
        let _ = write!(
            outline,
            "M{x} {SHAPE_HEIGHT}v-{height}h{BIN_WIDTH}v{height}z"
        );
    }
    let quantile = |fraction| {
        let x = scale.position(stats::quantile(sorted, fraction));
        segment("mark", (x, -2.0), (x, SHAPE_HEIGHT + 2.0))
    };
    html! {
        path.c0 fill="currentColor" d=(outline) {}
        (quantile(0.5))
        g stroke-dasharray="2" { (quantile(0.95)) }
    }
}

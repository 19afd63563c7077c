//! Cost against a setting that the run varied.

use std::collections::HashMap;

use tlscost_model::metric;
use tlscost_model::settings::dimension::{Dimension, Scale};
use tlscost_model::units::format_size;
use tlscost_report::{Axis, Block, COLOURS, Line, Plot, Span, Style, Unit, blocks};

use super::{Case, on_device};

const SMALL_OVERHEAD: f64 = 1.1;
const WIDEST_LINEAR_RANGE: f64 = 20.0;
const MAX_PLOTS: usize = 6;
/// Leaves a colour for the shading.
const SWEEPS_PER_PLOT: usize = COLOURS - 2;

/// Cases that differ in one setting alone, in the order of its values.
struct Sweep<'a> {
    label: String,
    steps: Vec<(f64, &'a Case<'a>)>,
}

impl Sweep<'_> {
    fn line(&self, style: Style, value: impl Fn(&Case) -> Option<f64>) -> Line {
        let points = (self.steps.iter()).filter_map(|(x, case)| Some((*x, value(case)?)));
        Line {
            label: self.label.clone(),
            style,
            points: points.collect(),
        }
    }
}

pub fn by_size(cases: &[Case]) -> Vec<Block> {
    let compared = cases
        .iter()
        .filter(|case| case.summary.cost_of(metric::TOTAL).is_some());
    let sweeps = find(compared, "size");
    in_plots(&sweeps, |sweeps| {
        [metric::TOTAL, metric::BOTH_WAYS].map(|name| ratios(sweeps, name))
    })
}

pub fn by_conditions(cases: &[Case]) -> Vec<Block> {
    let mut blocks = Vec::new();
    for (key, (words, scale)) in Dimension::all().filter_map(|it| Some((it.json[0], it.axis?))) {
        let unit = match scale {
            Scale::Seconds => Unit::Seconds,
            Scale::Bytes => Unit::Bytes,
            Scale::Share => Unit::Fraction,
            Scale::Count => Unit::Count(""),
        };
        let sweeps = find(cases.iter().filter(|case| case.summary.samples.ok > 0), key);
        let plot = |title: String, y: &str, lines: Vec<Line>| {
            let (x, y) = (Axis::linear(words, unit), time_axis(y, &lines));
            Block::from(Plot::new(title, x, y, lines))
        };
        blocks.extend(in_plots(&sweeps, |sweeps| {
            let extra = |case: &Case| Some(case.summary.cost_of(metric::TOTAL)?.difference);
            let extras = sweeps.iter().map(|sweep| sweep.line(Style::Solid, extra));
            let totals = sweeps.iter().flat_map(|sweep| {
                [
                    sweep.line(Style::Solid, |case| case.summary.median(metric::TOTAL)),
                    sweep.line(Style::Dashed, |case| {
                        Some(case.summary.metric(metric::TOTAL)?.p95)
                    }),
                ]
            });
            [
                plot(
                    format!("Median extra time against {words}"),
                    "case minus baseline",
                    extras.collect(),
                ),
                plot(
                    format!("Total time against {words}"),
                    "median (solid) and 95th percentile (dashed)",
                    totals.collect(),
                ),
            ]
        }));
    }
    blocks
}

/// Logarithmic where a tail of seconds would press the medians flat.
fn time_axis(title: &str, lines: &[Line]) -> Axis {
    let times = || {
        lines
            .iter()
            .flat_map(|line| &line.points)
            .map(|point| point.1)
    };
    let (least, most) = (
        times().fold(f64::MAX, f64::min),
        times().fold(0.0, f64::max),
    );
    match least > 0.0 && most > WIDEST_LINEAR_RANGE * least {
        true => Axis::log(title, Unit::Seconds),
        false => Axis::linear(title, Unit::Seconds),
    }
}

/// Draws a few sweeps at a time, so that each has a colour of its own.
fn in_plots(sweeps: &[Sweep], draw: impl Fn(&[Sweep]) -> [Block; 2]) -> Vec<Block> {
    let mut blocks: Vec<Block> = sweeps
        .chunks(SWEEPS_PER_PLOT)
        .take(MAX_PLOTS)
        .flat_map(draw)
        .collect();
    let shown = SWEEPS_PER_PLOT * MAX_PLOTS;
    if sweeps.len() > shown {
        blocks.push(Block::paragraph(format!(
            "Showing the first {shown} of {} lines.",
            sweeps.len()
        )));
    }
    blocks
}

fn ratios(sweeps: &[Sweep], name: &str) -> Block {
    let noun = metric::of(name).label;
    let lines: Vec<Line> = (sweeps.iter())
        .map(|sweep| sweep.line(Style::Solid, |case| case.summary.cost_of(name)?.ratio))
        .filter(|line| !line.points.is_empty())
        .collect();
    let starts: Vec<Option<f64>> = lines.iter().map(|line| small_from(&line.points)).collect();
    let all_small_from = starts
        .iter()
        .try_fold(0.0, |from: f64, start| Some(from.max((*start)?)));
    let span = all_small_from.map(|from| Span {
        label: "every overhead under 10%".to_owned(),
        from,
        to: lines.iter().map(largest).fold(0.0, f64::max),
    });
    let mut baselines = sweeps
        .iter()
        .flat_map(|sweep| &sweep.steps)
        .filter_map(|(_, case)| case.baseline);
    let ratio = match baselines.all(|baseline| baseline.settings.tls().is_none()) {
        true => "TLS over plaintext",
        false => "case over baseline",
    };
    let verdicts = verdicts(&lines, noun);
    let plot = Plot {
        title: format!("Ratio of {noun} against payload size"),
        x: Axis::log("payload size", Unit::Bytes),
        y: Axis::log(ratio, Unit::Ratio),
        lines,
        spans: span.into_iter().collect(),
    };
    Block::group(blocks![plot, verdicts])
}

/// Where each line's overhead becomes small: one sentence if all agree, or else a list.
fn verdicts(lines: &[Line], noun: &str) -> Block {
    let verdict = |line: &Line| match small_from(&line.points) {
        Some(size) => format!("stays under 10% from {}", format_size(size as u64)),
        None => format!(
            "is still 10% or more at {}",
            format_size(largest(line) as u64)
        ),
    };
    match lines {
        [first, others @ ..] if others.iter().all(|line| verdict(line) == verdict(first)) => {
            Block::paragraph(format!("The overhead in {noun} {}.", verdict(first)))
        }
        _ => Block::facts(
            lines
                .iter()
                .map(|line| (&line.label, format!("the overhead {}", verdict(line)))),
        ),
    }
}

fn largest(line: &Line) -> f64 {
    line.points.last().map_or(0.0, |(size, _)| *size)
}

/// The size from which every ratio is small.
pub(super) fn small_from(ratios: &[(f64, f64)]) -> Option<f64> {
    let small = ratios
        .iter()
        .rev()
        .take_while(|(_, ratio)| *ratio < SMALL_OVERHEAD);
    small.last().map(|(size, _)| *size)
}

fn find<'a>(cases: impl Iterator<Item = &'a Case<'a>>, key: &str) -> Vec<Sweep<'a>> {
    let mut places = HashMap::new();
    let mut groups: Vec<Vec<(f64, &Case)>> = Vec::new();
    for case in cases {
        let Ok(serde_json::Value::Object(mut others)) =
            serde_json::to_value(&case.summary.settings)
        else {
            continue;
        };
        let Some(value) = others.shift_remove(key).and_then(|value| value.as_f64()) else {
            continue;
        };
        // The URL may hold the size, and `target` tells URLs apart without it.
        others.shift_remove("url");
        let others = serde_json::Value::Object(others).to_string();
        let place = *places.entry((case.device, others)).or_insert(groups.len());
        groups.resize_with(groups.len().max(place + 1), Vec::new);
        groups[place].push((value, case));
    }
    let mut sweeps: Vec<Sweep> = Vec::new();
    for mut steps in groups {
        if steps.iter().all(|step| step.0 == steps[0].0) {
            continue;
        }
        steps.sort_by(|a, b| a.0.total_cmp(&b.0));
        let names: Vec<&str> = steps
            .iter()
            .map(|(_, case)| case.summary.name.as_str())
            .collect();
        let mut label = on_device(steps[0].1.device, &shared_name(&names));
        if sweeps.iter().any(|sweep| sweep.label == label) {
            label = format!("{label} #{}", sweeps.len() + 1);
        }
        sweeps.push(Sweep { label, steps });
    }
    sweeps
}

/// What the names have in common, or the first name if that is nothing.
pub(super) fn shared_name(names: &[&str]) -> String {
    let mut shared = terms(names[0]);
    for name in &names[1..] {
        let others = terms(name);
        shared.retain(|term| others.contains(term));
    }
    if shared.is_empty() {
        names[0].to_owned()
    } else {
        shared.join(" ")
    }
}

/// A name's words, with a value, its unit and the name of its setting as one.
fn terms(name: &str) -> Vec<String> {
    const UNITS: [&str; 12] = [
        "B", "KB", "MB", "GB", "TB", "KiB", "MiB", "GiB", "TiB", "µs", "ms", "s",
    ];
    const SETTINGS: [&str; 3] = ["chain", "rtt", "loss"];
    let mut terms: Vec<String> = Vec::new();
    for word in name.split(' ') {
        match terms.last_mut() {
            Some(last)
                if UNITS.contains(&word) || SETTINGS.contains(&last.to_lowercase().as_str()) =>
            {
                *last = format!("{last} {word}");
            }
            _ => terms.push(word.to_owned()),
        }
    }
    terms
}

//! Charts with a bar for each case.

use std::collections::BTreeSet;

use tlscost_model::analysis::phases;
use tlscost_model::metric::{self, Estimator, PHASES};
use tlscost_model::summary::Source;
use tlscost_report::html::{Bar, Markup, Unit, bars, folded, paragraph, stacks};

use super::{Case, compact};

pub const COSTS: [(&str, &str); 4] = [
    (metric::TOTAL, "time"),
    (metric::BOTH_WAYS, "bytes"),
    (metric::CLIENT_CPU, "client CPU"),
    (metric::SERVER_CPU, "server CPU"),
];

pub fn charts(cases: &[Case]) -> Vec<Markup> {
    // A case with no baseline, and that is none, has only its own figures to show.
    let baselines: BTreeSet<(&str, usize)> = (cases.iter())
        .filter_map(|case| Some((case.device, case.baseline?.id)))
        .collect();
    let is_lone = |case: &&Case| {
        case.baseline.is_none() && !baselines.contains(&(case.device, case.summary.id))
    };
    let mut blocks = vec![paragraph(&baseline_sentence(cases))];
    for (name, noun) in COSTS {
        let words = with_source(cases, name, noun);
        let charts = maud::html! {
            (extra(cases, name, &words))
            (own(cases.iter().filter(is_lone), name, &words))
        };
        blocks.push(match name {
            metric::TOTAL => charts,
            _ => compact(cases, &format!("The same for {words}"), charts),
        });
    }
    blocks
}

pub fn phases(cases: &[Case]) -> Markup {
    let means = |case: &Case| PHASES.map(|(phase, _)| phases::mean_s(case.summary, phase));
    let rows: Vec<(String, Vec<f64>)> = (cases.iter())
        .map(|case| (case.label(), means(case).to_vec()))
        .filter(|(_, means)| means.iter().any(|&mean| mean > 0.0))
        .collect();
    let names = PHASES.map(|(phase, _)| with_source(cases, phase, phase.trim_end_matches("_s")));
    let names = names.each_ref().map(String::as_str);
    let title = "Mean time in each phase";
    compact(cases, title, stacks(title, Unit::Seconds, &names, &rows))
}

/// Every metric in joules. Measured and modelled figures never share a chart.
pub fn energy(cases: &[Case]) -> Vec<Markup> {
    let (mut wholes, mut parts) = (Vec::new(), Vec::new());
    let names: BTreeSet<&String> = (cases.iter())
        .flat_map(|case| case.summary.metrics.keys())
        .filter(|name| name.ends_with("_j"))
        .collect();
    for name in names {
        for (source, word) in [
            (Source::Measured, "measured"),
            (Source::Modelled, "modelled"),
        ] {
            let is_from_source = |case: &&Case| {
                case.summary
                    .metric(name)
                    .is_some_and(|m| m.source == source)
            };
            let what = name.trim_start_matches("modelled_").trim_end_matches("_j");
            let noun = if what.ends_with("energy") {
                ""
            } else {
                " energy"
            };
            let words = format!(
                "{word} {}{noun}",
                what.replace('_', " ").replace("cpu", "CPU")
            );
            let charts = maud::html! {
                (extra(cases.iter().filter(is_from_source), name, &words))
                (own(cases.iter().filter(is_from_source), name, &words))
            };
            match what {
                "energy" => wholes.push(charts),
                _ => parts.push(folded(&format!("Of that, {words}"), charts)),
            }
        }
    }
    [wholes, parts].concat()
}

/// By the estimator of the metric's cost, so that the two can be read together.
pub fn own_value(case: &Case, name: &str) -> Option<f64> {
    let summary = case
        .summary
        .metric(name)
        .filter(|_| case.summary.samples.ok > 0)?;
    Some(match metric::estimator(name) {
        Estimator::Median => summary.median,
        Estimator::Mean => summary.mean,
    })
}

/// Marks a figure that a model gave, although its name does not say so.
pub fn with_source(cases: &[Case], name: &str, noun: &str) -> String {
    let mut summaries = cases.iter().filter_map(|case| case.summary.metric(name));
    match summaries.any(|summary| summary.source == Source::Modelled) {
        true => format!("{noun} (modelled)"),
        false => noun.to_owned(),
    }
}

fn baseline_sentence(cases: &[Case]) -> String {
    let baselines: Vec<_> = cases.iter().filter_map(|case| case.baseline).collect();
    let baseline = match baselines.first() {
        None => return String::new(),
        Some(first) if baselines.iter().all(|other| other.name == first.name) => &first.name,
        Some(_) if baselines.iter().all(|other| other.settings.tls().is_none()) => {
            "the same work in plaintext"
        }
        Some(_) => "its baseline, which the table of figures names",
    };
    format!("Each case is compared, block by block, with {baseline}.")
}

fn extra<'a>(cases: impl IntoIterator<Item = &'a Case<'a>>, name: &str, words: &str) -> Markup {
    let bar = |case: &Case| {
        let cost = case.summary.cost_of(name)?;
        Some(Bar {
            interval: cost.low.zip(cost.high),
            ..device_bar(case, cost.difference)
        })
    };
    let all: Vec<Bar> = cases.into_iter().filter_map(bar).collect();
    bars(
        &title(name, &format!("extra {words}")),
        Unit::of(name),
        &all,
    )
}

fn own<'a>(cases: impl Iterator<Item = &'a Case<'a>>, name: &str, words: &str) -> Markup {
    let all: Vec<Bar> = cases
        .filter_map(|case| Some(device_bar(case, own_value(case, name)?)))
        .collect();
    bars(
        &title(name, &format!("total {words}")),
        Unit::of(name),
        &all,
    )
}

fn device_bar(case: &Case, value: f64) -> Bar {
    Bar {
        group: case.device.to_owned(),
        ..Bar::new(case.label(), value)
    }
}

fn title(name: &str, words: &str) -> String {
    match metric::estimator(name) {
        Estimator::Median => format!("Median {words}"),
        Estimator::Mean => format!("Mean {words}"),
    }
}

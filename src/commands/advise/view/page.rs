//! The advice as an HTML page.

use tlscost_model::summary::Summary;
use tlscost_report::html::{self, Axis, Bar, Line, Markup, Page, Plot, Style, Unit};

use super::PROGRAMS;
use super::tables::{self, LEGEND, everything, numbered};
use crate::commands::advise::summary::{Advice, Advised, Objective, Purpose, Ranked};

pub fn page(summary: &Summary<Advised>, repeat: &str) -> String {
    let Advised { comparison, advice } = &summary.body;
    let others = (Objective::ALL.into_iter()).filter(|other| *other != advice.minimise);
    let trade_offs = others.map(|other| trade_off(advice, other));
    let settings = (PROGRAMS.iter())
        .filter_map(|(key, title)| Some(html::code(title, advice.configuration.get(*key)?)));
    Page::new("The cheapest secure configuration")
        .findings(&comparison.findings)
        .warnings(&summary.warnings)
        .section(
            "Ranking",
            [
                bars(advice),
                tables::long_run(advice).html(),
                html::paragraph(LEGEND),
            ],
        )
        .section("Settings", settings)
        .section(
            "Trade-offs",
            [tables::every_count(advice).html()]
                .into_iter()
                .chain(trade_offs),
        )
        .section("Assumptions", [html::list(&advice.assumptions)])
        .environment(&summary.environment, Some(repeat))
        .render()
}

/// Differences, since what all candidates share, such as a radio's tail, can dwarf them.
fn bars(advice: &Advice) -> Markup {
    let value = |ranked: &Ranked| ranked.value(advice.minimise);
    let bar = |(place, ranked): (Option<usize>, &Ranked)| {
        let group = match place {
            None => "only to compare with",
            Some(_) if ranked.tied => "tied with the cheapest",
            Some(_) => "candidate",
        };
        let extra = value(ranked)? - value(advice.ranking.first()?)?;
        Some(Bar {
            group: group.to_owned(),
            ..Bar::new(numbered(place, ranked), extra)
        })
    };
    let alike =
        everything(advice).filter(|(_, ranked)| !ranked.purposes.contains(&Purpose::Batched));
    let title = format!(
        "Extra {} over the advice, for one transaction",
        advice.minimise.noun()
    );
    html::bars(
        &title,
        unit(advice.minimise),
        &Vec::from_iter(alike.filter_map(bar)),
    )
}

/// Each point carries its candidate's place in the ranking.
fn trade_off(advice: &Advice, other: Objective) -> Markup {
    let point = |ranked: &Ranked| ranked.value(other).zip(ranked.value(advice.minimise));
    let points = |label: &str, is_unbeaten| Line {
        label: label.to_owned(),
        style: Style::Points,
        points: (advice.ranking.iter())
            .filter(|ranked| ranked.unbeaten == is_unbeaten)
            .filter_map(point)
            .collect(),
    };
    let lines = vec![
        points("nothing beats it on every count", true),
        points("another is as good on every count", false),
    ];
    let places: Vec<_> = (1..)
        .zip(&advice.ranking)
        .filter_map(|(place, ranked): (u32, _)| Some((point(ranked)?, place.to_string())))
        .collect();
    let plot = Plot {
        title: format!("{} against {}", capital(advice.minimise), other.noun()),
        x: Axis::fitted(other.noun(), unit(other)),
        y: Axis::fitted(advice.minimise.noun(), unit(advice.minimise)),
        lines,
        spans: Vec::new(),
    };
    plot.render_labelled(&places)
}

fn capital(objective: Objective) -> String {
    let (first, rest) = objective.noun().split_at(1);
    first.to_uppercase() + rest
}

fn unit(objective: Objective) -> Unit {
    Unit::of(objective.key())
}

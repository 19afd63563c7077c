//! The advice on a terminal, as a table for a spreadsheet, and as a page.

use super::html::{self, Axis, Bar, Line, Page, Plot, Style, Unit};
use super::layout::{self, Row};
use crate::model::advise::{Advice, Advised, Objective, Purpose, Ranked};
use crate::model::summary::Summary;

const PROGRAMS: [(&str, &str); 3] = [
    ("nginx", "nginx"),
    ("apache", "Apache"),
    ("openssl", "OpenSSL"),
];
const LEGEND: &str = "For one transaction, with its share of fresh handshakes and keep-alive probes. \
    = tied with the cheapest; * no candidate is as good on every count.";

pub fn terminal(summary: &Summary<Advised>, is_verbose: bool) -> String {
    let Advised { comparison, advice } = &summary.body;
    let paragraphs = |lines: &[String], indent| {
        lines
            .iter()
            .map(|line| layout::paragraph(line, indent))
            .collect::<String>()
    };
    let mut parts = vec![paragraphs(&comparison.findings, 0)];
    let columns = columns(advice, is_verbose);
    let mut rows = vec![Row::new(
        &heading(advice),
        columns.iter().map(|objective| objective.noun()),
    )];
    rows.extend(everything(advice).map(|ranked| Row::new(&label(ranked), cells(ranked, &columns))));
    parts.push(layout::table(&rows, 0) + &layout::paragraph(LEGEND, 0));
    parts.push(format!(
        "Assumptions\n{}",
        paragraphs(&advice.assumptions, 2)
    ));
    for (key, title) in PROGRAMS {
        parts.extend(
            advice
                .configuration
                .get(key)
                .map(|lines| format!("{title}\n{}", paragraphs(lines, 2))),
        );
    }
    parts.join("\n")
}

pub fn csv(advice: &Advice) -> anyhow::Result<Vec<u8>> {
    let row = |ranked: &Ranked| {
        let values = Objective::ALL.map(|objective| super::csv::number(ranked.value(objective)));
        [super::csv::text(&label(ranked))]
            .into_iter()
            .chain(values)
            .collect()
    };
    super::csv::table(
        ["name"]
            .into_iter()
            .chain(Objective::ALL.map(Objective::key)),
        everything(advice).map(row),
    )
}

pub fn page(summary: &Summary<Advised>, repeat: &str) -> String {
    let Advised { comparison, advice } = &summary.body;
    let columns = columns(advice, true);
    let headings: Vec<&str> = ["configuration"]
        .into_iter()
        .chain(columns.iter().map(|objective| objective.noun()))
        .collect();
    let rows = everything(advice).map(|ranked| {
        [label(ranked)]
            .into_iter()
            .chain(cells(ranked, &columns))
            .collect()
    });
    let bars: Vec<Bar> = everything(advice)
        .filter_map(|ranked| Some(Bar::new(label(ranked), ranked.value(advice.minimise)?)))
        .collect();
    let title = format!(
        "{} for one transaction, modelled for the schedule",
        advice.minimise.noun()
    );
    let others = columns
        .iter()
        .filter(|objective| **objective != advice.minimise);
    let settings = PROGRAMS.iter().filter_map(|(key, title)| {
        Some(html::table(
            &[title],
            advice
                .configuration
                .get(*key)?
                .iter()
                .map(|line| vec![line.clone()]),
        ))
    });
    Page::new("The cheapest secure configuration")
        .findings(&comparison.findings)
        .warnings(&summary.warnings)
        .section(
            &heading(advice),
            [
                html::bars(&title, unit(advice.minimise), &bars),
                html::table(&headings, rows),
                html::paragraph(LEGEND),
            ],
        )
        .section(
            "Trade-offs",
            others.map(|other| trade_off(advice, *other).render()),
        )
        .section(
            "Assumptions",
            advice
                .assumptions
                .iter()
                .map(|sentence| html::paragraph(sentence)),
        )
        .section("Settings", settings)
        .environment(&summary.environment, Some(repeat))
        .render()
}

fn trade_off(advice: &Advice, other: Objective) -> Plot {
    let points = |label: &str, is_unbeaten| Line {
        label: label.to_owned(),
        style: Style::Points,
        points: (advice
            .ranking
            .iter()
            .filter(|ranked| ranked.unbeaten == is_unbeaten))
        .filter_map(|ranked| ranked.value(other).zip(ranked.value(advice.minimise)))
        .collect(),
    };
    Plot {
        title: format!("{} against {}", advice.minimise.noun(), other.noun()),
        x: Axis::linear(other.noun(), unit(other)),
        y: Axis::linear(advice.minimise.noun(), unit(advice.minimise)),
        lines: vec![
            points("nothing beats it on every count", true),
            points("another is as good on every count", false),
        ],
        spans: Vec::new(),
    }
}

fn heading(advice: &Advice) -> String {
    format!(
        "{} confirmed, of {} screened",
        advice.ranking.len(),
        advice.screened.len()
    )
}

/// The objective first. A terminal has room for two more.
fn columns(advice: &Advice, has_room: bool) -> Vec<Objective> {
    let is_known = |objective: &Objective| {
        advice
            .ranking
            .iter()
            .any(|ranked| ranked.value(*objective).is_some())
    };
    let others = Objective::ALL
        .into_iter()
        .filter(|objective| *objective != advice.minimise)
        .filter(is_known);
    [advice.minimise]
        .into_iter()
        .chain(others)
        .take(if has_room { Objective::ALL.len() } else { 3 })
        .collect()
}

fn everything(advice: &Advice) -> impl Iterator<Item = &Ranked> {
    advice.ranking.iter().chain(&advice.references)
}

fn label(ranked: &Ranked) -> String {
    let mut label = ranked.name.clone();
    label.extend(ranked.purposes.iter().map(|purpose| match purpose {
        Purpose::CommonDefault => " (default)",
        Purpose::Today => " (today)",
        Purpose::Batched => " (batched)",
        Purpose::Plaintext | Purpose::PostQuantum => "",
    }));
    label.extend(
        [(ranked.tied, " ="), (ranked.unbeaten, " *")]
            .into_iter()
            .filter_map(|(holds, mark)| holds.then_some(mark)),
    );
    label
}

fn cells(ranked: &Ranked, columns: &[Objective]) -> Vec<String> {
    let cell = |objective: &Objective| {
        ranked
            .value(*objective)
            .map_or("-".to_owned(), |value| objective.format(value))
    };
    columns.iter().map(cell).collect()
}

fn unit(objective: Objective) -> Unit {
    match objective {
        Objective::Time | Objective::ClientCpu | Objective::ServerCpu => Unit::Seconds,
        Objective::Bytes | Objective::Memory => Unit::Bytes,
        Objective::Energy => Unit::Si("J"),
    }
}

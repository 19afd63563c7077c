//! A capture as a page.

use std::io;

use maud::html;

use super::tables::{self, Table};
use crate::capture::connection::Connection;
use crate::capture::summary::Capture;
use crate::model::metric;
use crate::model::summary::{CaseSummary, Summary};
use crate::model::trace::Side;
use crate::model::units::{format_bytes, format_count, format_seconds};
use crate::report::energy;
use crate::report::html::{Bar, Markup, Page, Unit, bars, folded, paragraph, table};

const MAX_ROWS: usize = 200;

pub fn render(summary: &Summary<Capture>) -> io::Result<String> {
    let capture = &summary.body;
    let connections = tables::first_connections(capture, MAX_ROWS)?;
    let left_out = (capture.overview.totals.connections as usize).saturating_sub(connections.len());
    let handshakes: Vec<Bar> = (capture.cases.iter())
        .filter_map(|case| Some(Bar::new(&case.name, case.median(metric::HANDSHAKE)?)))
        .collect();
    let note = if capture.cases.is_empty() {
        ""
    } else {
        tables::CASES_NOTE
    };
    let page = Page::new(&format!("TLS in {}", capture.overview.name()))
        .findings(&capture.findings)
        .warnings(&summary.warnings)
        .section(
            "The capture",
            [
                paragraph(&tables::heading(&capture.overview)),
                draw(tables::files(capture)),
            ],
        )
        .section("Servers", [draw(tables::servers(capture, MAX_ROWS))])
        .section(
            "Cases",
            [
                draw(tables::cases(capture, MAX_ROWS)),
                paragraph(note),
                bars("Median handshake", Unit::Seconds, &handshakes),
            ],
        )
        .section(
            "Against the baseline",
            [
                costs("Extra time", metric::TOTAL, &capture.cases),
                costs("Extra bytes", metric::BOTH_WAYS, &capture.cases),
            ],
        )
        .section(
            "Measured energy",
            capture
                .power
                .iter()
                .flat_map(|joined| energy::phases::charts(&joined.charts, &capture.cases)),
        )
        .section(
            "Connections",
            connections.iter().map(connection).chain([more(left_out)]),
        )
        .environment(&summary.environment, Some(&capture.repeat));
    Ok(page.render())
}

fn costs(title: &str, name: &str, cases: &[CaseSummary]) -> Markup {
    let bar = |case: &CaseSummary| {
        let cost = case.cost_of(name)?;
        let ratio = cost
            .ratio
            .map(|ratio| format!(" ({ratio:.2}×)"))
            .unwrap_or_default();
        Some(Bar {
            interval: cost.low.zip(cost.high),
            ..Bar::new(case.name.clone() + &ratio, cost.difference)
        })
    };
    bars(
        title,
        Unit::of(name),
        &cases.iter().filter_map(bar).collect::<Vec<_>>(),
    )
}

fn connection(connection: &Connection) -> Markup {
    let messages = connection.messages.iter().map(|message| {
        vec![
            message.name.to_string(),
            if message.from == Side::Client {
                "client"
            } else {
                "server"
            }
            .to_owned(),
            format_bytes(message.bytes as f64),
            format_seconds(message.at_s),
        ]
    });
    let content = html! {
        @for remark in tables::remarks(connection) { (paragraph(&remark)) }
        (draw(tables::phases(connection)))
        (table(&["message", "from", "size", "at"], messages))
        (draw(tables::gaps(connection)))
    };
    folded(&tables::title(connection), content)
}

fn draw(content: Table) -> Markup {
    html! { (table(content.headings, content.rows)) (more(content.left_out)) }
}

fn more(count: usize) -> Markup {
    html! { @if count > 0 { (paragraph(&format!("{} more are in the JSON summary.", format_count(count as f64)))) } }
}

//! A capture as a page.

use std::io;

use maud::html;
use tlscost_capture::connection::Connection;
use tlscost_model::metric;
use tlscost_model::summary::{CaseSummary, Summary};
use tlscost_model::units::{format_bytes, format_seconds};
use tlscost_report::html::{Bar, Markup, Page, Unit, bars, folded, paragraph, table};
use tlscost_report::table::more;

use super::tables;
use crate::commands::capture::summary::Capture;
use crate::commands::energy::view as energy;

const MAX_ROWS: usize = 200;

pub fn render(summary: &Summary<Capture>) -> io::Result<String> {
    let capture = &summary.body;
    let connections = tables::first_connections(capture, MAX_ROWS)?;
    let left_out = (capture.overview.totals.connections).saturating_sub(connections.len() as u64);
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
                tables::files(capture).html(),
            ],
        )
        .section("Servers", [tables::servers(capture, MAX_ROWS).html()])
        .section(
            "Cases",
            [
                tables::cases(capture, MAX_ROWS).html(),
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
            interval: cost.interval(),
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
            message.from.name().to_owned(),
            format_bytes(message.bytes as f64),
            format_seconds(message.at_s),
        ]
    });
    let content = html! {
        @for remark in tables::remarks(connection) { (paragraph(&remark)) }
        (tables::phases(connection).html())
        (table(&["message", "from", "size", "at"], messages))
        (tables::gaps(connection).html())
    };
    folded(&tables::title(connection), content)
}

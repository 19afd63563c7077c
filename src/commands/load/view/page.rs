//! The HTML report of `load`: the tables, then the figures over time and against payload size.

use std::collections::BTreeMap;

use tlscost_model::metric::{ENERGY, MODELLED_ENERGY, REQUEST_RATE, SERVER_CPU, THROUGHPUT, TOTAL};
use tlscost_model::settings::Settings;
use tlscost_model::settings::Workload;
use tlscost_model::summary::Summary;
use tlscost_model::units::format_size;
use tlscost_report::html::{self, Axis, Bar, Line, Markup, Page, Plot, Style, Unit};

use super::tables::{self, Table, unit};
use crate::commands::load::summary::figures::*;
use crate::commands::load::summary::{Load, LoadCase};

/// A plot has this many colours.
const MAX_LINES: usize = 8;
const PLOTTED: [(&str, &str); 12] = [
    (REQUEST_RATE, "Requests a second"),
    (THROUGHPUT, "Payload"),
    (TOTAL, "Median latency"),
    (SERVER_CPU, "Server CPU for each request"),
    (SERVER_CORES, "Server cores in use"),
    (SERVER_MEMORY, "Server memory"),
    (MACHINE_CPU, "Machine CPU, in percent"),
    (AVAILABLE_MEMORY, "Available memory"),
    (DISK_QUEUE, "Disk queue length"),
    (NETWORK, "Network"),
    (ENERGY, "Measured energy for each request"),
    (MODELLED_ENERGY, "Modelled energy for each request"),
];

pub fn html(summaries: &[Summary<Load>], repeat: &str) -> String {
    let mut page = Page::new("What TLS costs under load");
    for (index, summary) in summaries.iter().enumerate() {
        let run = &summary.body;
        let title = |title: &str| match &run.label {
            Some(label) => format!("{label}: {title}"),
            None if summaries.len() > 1 => format!("File {}: {title}", index + 1),
            None => title.to_owned(),
        };
        let overview = [
            html::paragraph(&super::method(run)),
            bars(run, REQUEST_RATE, "Requests a second"),
            bars(run, SERVER_CPU, "Server CPU for each request"),
            bars(run, ENERGY, "Measured energy for each request"),
            bars(run, MODELLED_ENERGY, "Modelled energy for each request"),
        ];
        // Many cases would make the page too long to take in.
        let fold = |title: &str, block| match run.cases.len() > MAX_LINES {
            true => html::folded(title, block),
            false => block,
        };
        let over_time = PLOTTED.iter().map(|plotted| {
            let plots = over_time(run, *plotted);
            fold(plotted.1, maud::html! { @for plot in plots { (plot) } })
        });
        let mut tables = tables::all(run).into_iter();
        let rates = tables.next().map(table);
        let figures = (rates.into_iter()).chain(tables.map(|each| fold(each.title, table(each))));
        let by_size = PLOTTED.iter().flat_map(|plotted| by_size(run, *plotted));
        page = page
            .findings(&run.findings)
            .warnings(&summary.warnings)
            .section(&title("Overview"), overview)
            .section(&title("Figures"), figures)
            .section(&title("Against payload size"), by_size)
            .section(&title("Over time"), over_time)
            .environment(&summary.environment, Some(repeat).filter(|_| index == 0));
    }
    page.render()
}

fn table(table: Table) -> Markup {
    let rows = table.rows.into_iter().map(|row| {
        let note = row.note.map(|note| format!("\n{note}")).unwrap_or_default();
        [vec![row.label + &note], row.cells].concat()
    });
    html::table(&[vec![table.title], table.headings].concat(), rows)
}

fn bars(run: &Load, name: &str, title: &str) -> Markup {
    let cases = run.cases.iter().map(|case| &case.common);
    let bars: Vec<Bar> = cases
        .filter_map(|case| Some(Bar::new(&case.name, case.mean(name)?)))
        .collect();
    html::bars(title, unit(name), &bars)
}

fn over_time(run: &Load, plotted: (&str, &str)) -> Vec<Markup> {
    let lines = run.cases.iter().map(|case| {
        let points = case.windows.iter();
        let points = points.filter_map(|point| Some((point.at_s, *point.metrics.get(plotted.0)?)));
        (case.common.name.clone(), points.collect())
    });
    let x = || Axis::linear("Time since the first window", Unit::Seconds);
    plots(plotted, x, lines.collect())
}

fn by_size(run: &Load, plotted: (&str, &str)) -> Vec<Markup> {
    let mut lines = BTreeMap::<String, (String, Vec<(f64, f64)>)>::new();
    for case in &run.cases {
        let common = &case.common;
        let value = if plotted.0 == TOTAL {
            common.median(TOTAL)
        } else {
            common.mean(plotted.0)
        };
        if let Some((size @ 1.., value)) = common.settings.workload.size.zip(value) {
            let line = lines.entry(family(case)).or_default();
            line.0 = common.name.replace(&format!(" {}", format_size(size)), "");
            // The size stands in the path or query, after the host's slash.
            if let Some(url) = &common.settings.workload.url
                && let Some((before, after)) = url.rsplit_once(&size.to_string())
                && before.matches('/').count() > 2
            {
                line.0 = line.0.replace(url, &format!("{before}{{size}}{after}"));
            }
            line.1.push((size as f64, value));
        }
    }
    let mut lines: Vec<_> = lines
        .into_values()
        .filter(|line| line.1.len() > 1)
        .collect();
    for (_, points) in &mut lines {
        points.sort_by(|a, b| a.0.total_cmp(&b.0));
    }
    plots(plotted, || Axis::log("Payload size", Unit::Bytes), lines)
}

/// The same for cases that differ in size alone.
fn family(case: &LoadCase) -> String {
    let settings = Settings {
        workload: Workload {
            size: None,
            url: None,
            ..case.common.settings.workload.clone()
        },
        ..case.common.settings.clone()
    };
    format!("{settings:?}")
}

fn plots(
    (name, title): (&str, &str),
    x: impl Fn() -> Axis,
    mut lines: Vec<(String, Vec<(f64, f64)>)>,
) -> Vec<Markup> {
    lines.retain(|(_, points)| !points.is_empty());
    let line = |(label, points): &(String, Vec<(f64, f64)>)| Line {
        label: label.clone(),
        style: if points.len() > 1 {
            Style::Solid
        } else {
            Style::Points
        },
        points: points.clone(),
    };
    let mut plots = lines.chunks(MAX_LINES).map(|lines| {
        let plot = Plot {
            title: title.to_owned(),
            x: x(),
            y: Axis::linear(title, unit(name)),
            lines: lines.iter().map(line).collect(),
            spans: Vec::new(),
        };
        plot.render()
    });
    let first = plots.next();
    let more = plots.map(|plot| html::folded(&format!("{title}: more cases"), plot));
    first.into_iter().chain(more).collect()
}

//! The charts of one run.

use tlscost_model::metric::load::*;
use tlscost_model::metric::{ENERGY, MODELLED_ENERGY, REQUEST_RATE, SERVER_CPU, THROUGHPUT, TOTAL};
use tlscost_model::settings::Settings;
use tlscost_model::summary::CaseSummary;
use tlscost_model::units::format_size;
use tlscost_report::{Axis, Bar, Block, COLOURS, Line, Plot, Style, Unit};

use crate::commands::load::summary::Load;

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
/// Those of them that the overview shows as bars.
const HEADLINES: [&str; 4] = [REQUEST_RATE, SERVER_CPU, ENERGY, MODELLED_ENERGY];

/// A label, and its points in order of x.
type Series = (String, Vec<(f64, f64)>);

/// Whether there are so many cases that a page would be too long to take in.
pub fn is_long(run: &Load) -> bool {
    run.cases.len() > COLOURS
}

/// Memory takes a prefix, and a rate is named by its heading.
pub fn unit(name: &str) -> Unit {
    match Unit::of(name) {
        Unit::Bytes => Unit::Si("B"),
        Unit::Count(_) => Unit::Count(""),
        unit => unit,
    }
}

pub fn bars(run: &Load) -> Block {
    let headlines = PLOTTED.into_iter().filter(|it| HEADLINES.contains(&it.0));
    Block::group(headlines.map(|(name, title)| {
        let cases = run.common_cases();
        let bars = cases.filter_map(|case| Some(Bar::new(&case.name, case.mean(name)?)));
        Block::bars(title, unit(name), bars)
    }))
}

pub fn over_time(run: &Load) -> impl Iterator<Item = Block> {
    PLOTTED.into_iter().map(|(name, title)| {
        let series = run.cases.iter().map(|case| {
            let points = case.windows.iter();
            let points = points.filter_map(|point| Some((point.at_s, *point.metrics.get(name)?)));
            (case.common.name.clone(), points.collect())
        });
        let x = Axis::linear("Time since the first window", Unit::Seconds);
        plots(name, title, &x, series.collect()).folded_if(is_long(run), title)
    })
}

/// A line for each set of cases that differ in size alone.
pub fn by_size(run: &Load) -> impl Iterator<Item = Block> {
    let mut families = std::collections::BTreeMap::<_, Vec<(u64, &CaseSummary)>>::new();
    for case in run.common_cases() {
        if let Some(size @ 1..) = case.settings.workload.size {
            let family = families.entry(without_size(&case.settings)).or_default();
            family.push((size, case));
            family.sort_by_key(|(size, _)| *size);
        }
    }
    PLOTTED.into_iter().map(move |(name, title)| {
        let point = |&(size, case): &(u64, &CaseSummary)| {
            let value = if name == TOTAL {
                case.median(name)
            } else {
                case.mean(name)
            };
            Some((size as f64, value?))
        };
        let series = (families.values())
            .map(|family| {
                (
                    family_name(family[0]),
                    Vec::from_iter(family.iter().filter_map(point)),
                )
            })
            .filter(|(_, points)| points.len() > 1);
        plots(
            name,
            title,
            &Axis::log("Payload size", Unit::Bytes),
            series.collect(),
        )
    })
}

fn without_size(settings: &Settings) -> String {
    let mut settings = settings.clone();
    (settings.workload.size, settings.workload.url) = (None, None);
    format!("{settings:?}")
}

fn family_name((size, case): (u64, &CaseSummary)) -> String {
    let name = case.name.replace(&format!(" {}", format_size(size)), "");
    // The size stands in the path or query, after the host's slash.
    if let Some(url) = &case.settings.workload.url
        && let Some((before, after)) = url.rsplit_once(&size.to_string())
        && before.matches('/').count() > 2
    {
        return name.replace(url, &format!("{before}{{size}}{after}"));
    }
    name
}

/// As many plots as it takes for each line to have a colour of its own.
fn plots(name: &str, title: &str, x: &Axis, mut series: Vec<Series>) -> Block {
    series.retain(|(_, points)| !points.is_empty());
    let line = |(label, points): &Series| Line {
        label: label.clone(),
        style: if points.len() > 1 {
            Style::Solid
        } else {
            Style::Points
        },
        points: points.clone(),
    };
    Block::group(series.chunks(COLOURS).enumerate().map(|(index, series)| {
        let y = Axis::linear(title, unit(name));
        let plot = Block::from(Plot::new(title, x.clone(), y, series.iter().map(line)));
        plot.folded_if(index > 0, format!("{title}: more cases"))
    }))
}

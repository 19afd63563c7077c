//! The costs as a page.

use tlscost_model::summary::Summary;
use tlscost_report::html::{self, Axis, Bar, Line, Markup, Page, Plot, Style, Unit};

use super::levels::{self, Chart};
use super::tables;
use super::{labelled, legend};
use crate::commands::crypto::summary::{CRYPTO_PER_BYTE, Cost, Costs, IO_PER_BYTE};

pub fn page(runs: &[Summary<Costs>]) -> String {
    let mut page = Page::new("What each algorithm costs");
    let labelled = labelled(runs);
    if runs.len() > 1 {
        for side_by_side in tables::side_by_side(&labelled) {
            page = page.section(&side_by_side.title, [side_by_side.table.html()]);
        }
    }
    for ((label, costs), run) in labelled.iter().zip(runs) {
        let named = |text: &str| match runs.len() {
            1 => text.to_owned(),
            _ => format!("{label}: {text}"),
        };
        let findings: Vec<String> = costs.findings.iter().map(|text| named(text)).collect();
        let charts = levels::charts(&costs.results);
        page = page
            .findings(&findings)
            .warnings(&run.warnings)
            .section(
                &named("Cost against security level"),
                charts.iter().flat_map(plots),
            )
            .section(&named("I/O and cryptography"), [file_bars(&costs.results)]);
        for figures in tables::all(costs, true) {
            page = page.section(&named(&figures.title), [figures.table.html()]);
        }
        page = page
            .section(
                &named("How to read the figures"),
                [html::paragraph(&legend(costs))],
            )
            .environment(&run.environment, Some(&costs.repeat));
    }
    page.render()
}

/// A plot with a colour for each family, and its points by name.
fn plots(chart: &Chart) -> [Markup; 2] {
    let lines = chart.points.iter().map(|point| Line {
        label: if point.is_weak {
            "weak today"
        } else {
            family(point.algorithm)
        }
        .to_owned(),
        style: Style::Points,
        points: vec![(point.security_bits.into(), point.time_s)],
    });
    let plot = Plot {
        title: chart.title.to_owned(),
        x: Axis::fitted("Security level", Unit::Count("bits")),
        y: Axis::log("CPU time", Unit::Seconds),
        lines: lines.collect(),
        spans: Vec::new(),
    };
    let rows = (chart.points.iter()).map(|p| vec![p.label(), tables::SECONDS.format(p.time_s)]);
    let names = html::table(&["Bits and algorithm", "CPU time"], rows);
    let labels = chart
        .points
        .iter()
        .map(|p| ((p.security_bits.into(), p.time_s), p.algorithm.to_owned()));
    [
        plot.render_labelled(&Vec::from_iter(labels)),
        html::folded("The points by name", names),
    ]
}

/// A chart has eight colours, so each has at most seven families beside the weak.
fn family(algorithm: &str) -> &'static str {
    let families = [
        ("MLKEM", "hybrid"),
        ("ML-KEM", "ML-KEM"),
        ("ML-DSA", "ML-DSA"),
        ("SLH-DSA", "SLH-DSA"),
        ("ECDH", "ECDH"),
        ("ECDSA", "ECDSA"),
        ("Ed", "EdDSA"),
        ("X", "X25519 and X448"),
        ("ffdhe", "finite-field DH"),
        ("RSA", "RSA"),
        ("DSA", "DSA"),
        ("AES", "AES"),
        ("ChaCha", "ChaCha20"),
        ("HMAC", "HMAC"),
        ("SHA3", "SHA-3"),
        ("SHA", "SHA-2"),
    ];
    let found = families.iter().find(|(part, _)| algorithm.contains(part));
    found.map_or("other", |(_, family)| family)
}

fn file_bars(results: &[Cost]) -> Markup {
    let parts = [(IO_PER_BYTE, "I/O"), (CRYPTO_PER_BYTE, "cryptography")];
    let bars: Vec<Bar> = (results.iter())
        .flat_map(|cost| {
            parts.iter().filter_map(move |&(metric, group)| {
                let figure = cost.metric(metric)?;
                Some(Bar {
                    label: tables::full_name(&cost.row),
                    value: figure.median,
                    interval: figure.interval(),
                    group: group.to_owned(),
                })
            })
        })
        .collect();
    html::bars("Time for a byte", Unit::Si("s/B"), &bars)
}

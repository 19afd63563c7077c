//! The costs as text.

use tlscost_model::summary::Summary;
use tlscost_report::layout::{self, Row};

use super::levels::{self, Chart};
use super::tables::{self, INDENT, SECONDS, Titled};
use super::{labelled, legend};
use crate::commands::crypto::primitives::catalog::{ALGORITHMS, Standing};
use crate::commands::crypto::primitives::record::Kind;
use crate::commands::crypto::summary::Costs;

const BAR_WIDTH: usize = 50;

pub fn text(summary: &Summary<Costs>, verbose: bool) -> String {
    let costs = &summary.body;
    let mut parts = vec![layout::paragraph(&machine(summary), 0)];
    parts.extend(tables::all(costs, verbose).iter().map(Titled::text));
    parts.extend(levels::charts(&costs.results).iter().map(chart));
    let closing = costs.findings.iter().cloned().chain([legend(costs)]);
    parts.push(layout::paragraphs(closing, 0));
    parts.join("\n")
}

pub fn side_by_side(runs: &[Summary<Costs>]) -> String {
    let labelled = labelled(runs);
    let machines = labelled.iter().zip(runs).map(|((label, costs), run)| {
        let instructions = costs.findings.first().map_or("", String::as_str);
        layout::paragraph(&format!("{label}: {}. {instructions}", machine(run)), 0)
    });
    let mut parts = vec![machines.collect::<String>()];
    parts.extend(tables::side_by_side(&labelled).iter().map(Titled::text));
    parts.join("\n")
}

/// Every algorithm's name, by kind.
pub fn catalog() -> String {
    let kinds = [
        (Kind::Aead, "AEADs"),
        (Kind::Cipher, "Ciphers"),
        (Kind::Hash, "Hashes"),
        (Kind::Mac, "MACs"),
        (Kind::KeyAgreement, "Key agreement"),
        (Kind::Kem, "Key encapsulation"),
        (Kind::Signature, "Signatures"),
    ];
    let options = textwrap::Options::new(layout::WIDTH)
        .initial_indent("  ")
        .subsequent_indent("  ")
        .word_separator(textwrap::WordSeparator::AsciiSpace)
        .word_splitter(textwrap::WordSplitter::NoHyphenation);
    let lists = kinds.map(|(kind, title)| {
        let names: Vec<String> = (ALGORITHMS.iter().filter(|a| a.kind() == kind))
            .map(|a| {
                a.name.clone()
                    + if a.standing == Standing::Current {
                        "*"
                    } else {
                        ""
                    }
            })
            .collect();
        format!("{title}\n{}\n", textwrap::fill(&names.join(" "), &options))
    });
    lists.concat() + "\n* is measured by default.\n"
}

fn machine(summary: &Summary<Costs>) -> String {
    let environment = &summary.environment;
    let cpu = environment
        .cpu
        .as_ref()
        .unwrap_or(&environment.architecture);
    format!("{cpu}, {}", environment.library_version)
}

/// The shortest bar starts a little above nothing, and each tenfold cost adds the same length.
fn chart(chart: &Chart) -> String {
    let logs = chart.points.iter().map(|point| point.time_s.log10());
    let floor = logs.clone().fold(f64::INFINITY, f64::min) - 0.1;
    let span = (logs.fold(floor, f64::max) - floor).max(1.0);
    let rows: Vec<Row> = (chart.points.iter())
        .map(|point| {
            let length = ((point.time_s.log10() - floor) / span * BAR_WIDTH as f64).ceil();
            let bar = "█".repeat((length as usize).min(BAR_WIDTH));
            let cells = [SECONDS.format(point.time_s), format!("{bar:BAR_WIDTH$}")];
            Row::new(&point.label(), cells)
        })
        .collect();
    let table = layout::table(&rows, INDENT);
    format!("{}, by security bits (log scale)\n{table}", chart.title)
}

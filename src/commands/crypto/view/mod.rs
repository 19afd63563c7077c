//! The costs of single algorithms, as a document.

mod charts;
mod levels;
mod side_by_side;
mod tables;

use tlscost_model::entry::Entry;
use tlscost_model::settings::dimension::distinct;
use tlscost_model::summary::Summary;
use tlscost_model::units::{format_number, plural};
use tlscost_report::{Block, Document, Medium, Sheet, Table, cells};

use self::side_by_side::Column;
use super::summary::{Costs, Tally};
use crate::primitives::catalogue::{ALGORITHMS, Standing};
use crate::primitives::record::{Kind, Saved};

const COLUMNS: [&str; 16] = [
    "label",
    "algorithm",
    "operation",
    "block_bytes",
    "files",
    "file_bytes",
    "key_per_file",
    "block",
    "repetitions",
    "cpu_s",
    "wall_s",
    "crypto_s",
    "operations_per_s",
    "bytes_per_s",
    "library",
    "library_config",
];

/// Several runs or libraries are set side by side, and only a page shows each of them in full.
pub fn document<'a>(runs: &[Summary<Costs>], is_verbose: bool) -> Document<'a> {
    let mut document = Document::new("What each algorithm costs");
    let columns = side_by_side::columns(runs);
    match runs {
        [run] => {
            let machine = Block::paragraph(machine(run)).except(Medium::Page);
            document = document.findings(&run.body.findings).section("", [machine]);
        }
        _ => {
            let machines = runs.iter().map(|run| {
                let label = run.body.label.as_deref().unwrap_or_default();
                let instructions = run.body.findings.first().map_or("", String::as_str);
                format!("{label}: {}. {instructions}", machine(run))
            });
            document = document.section("", [Block::list(machines).except(Medium::Page)]);
        }
    }
    if let [only] = &columns[..] {
        for (title, block) in sections(&only.costs, is_verbose) {
            document = document.section(title, [block]);
        }
    } else {
        document = document
            .titled_section(
                "Time for one operation, and as a multiple of the first",
                [side_by_side::table(&columns, is_verbose)],
            )
            .section("", [side_by_side::legend(&columns)])
            .section("Public-key operations", [side_by_side::bars(&columns)]);
        for Column { title: name, costs } in &columns {
            let findings = ("Findings".to_owned(), Block::list(&costs.findings));
            for (title, block) in [findings].into_iter().chain(sections(costs, is_verbose)) {
                document = document.section(format!("{name}: {title}"), [block.only(Medium::Page)]);
            }
        }
    }
    let builds = Table::new("|version|build", runs.iter().flat_map(builds)).text_from(1);
    document = document.section("Libraries", [Block::from(builds).detail()]);
    (runs.iter()).fold(document, |document, run| {
        document.environment(&run.environment, &run.body.repeat)
    })
}

fn builds(run: &Summary<Costs>) -> impl Iterator<Item = Vec<String>> {
    (run.body.libraries.iter())
        .map(|it| vec![run.body.title(it), it.version.clone(), it.build.clone()])
}

/// A row for each turn. Times are totals over its repetitions.
pub fn turns(runs: &[Tally]) -> Sheet<'_> {
    let series = runs
        .iter()
        .flat_map(|run| run.rows.iter().map(|series| (run.label(), series)));
    let rows = series.flat_map(|(label, series)| {
        let row = &series.row;
        series.timings.iter().map(move |timing| {
            let rate = timing.repetitions as f64 / timing.counted_s(row);
            cells![
                label,
                &row.algorithm,
                row.operation.to_string(),
                row.block_bytes,
                row.files.map(|files| files.count),
                row.files.map(|files| files.file_bytes),
                row.files.map(|files| files.key_per_file),
                timing.block,
                timing.repetitions,
                timing.cpu_s,
                timing.wall_s,
                timing.crypto_s,
                rate,
                row.bytes().map(|bytes| bytes * rate),
                row.library.as_deref(),
                row.library_config.as_deref(),
            ]
        })
    });
    Sheet::new(COLUMNS, rows)
}

/// A bar that is drawn between turns, on a terminal only, and cleared when dropped.
pub fn progress(is_quiet: bool) -> impl FnMut(&Entry) {
    let bar = crate::cli::progress::bar("{msg} {bar:40} {elapsed}", Some(1), is_quiet);
    bar.set_message("making keys and checking");
    move |entry| match (entry, entry.read()) {
        (Entry::Schedule { blocks }, _) => {
            bar.set_length((*blocks).into());
            bar.set_message("timing");
        }
        (_, Ok(Some(Saved::Timing(turn)))) => bar.set_position(turn.block.into()),
        (_, Ok(Some(Saved::Batch(_)))) => bar.set_message("metering"),
        _ => {}
    }
}

/// Every algorithm's name, by kind.
pub fn names(columns: usize) -> String {
    let kinds = [
        (Kind::Aead, "AEADs"),
        (Kind::Cipher, "Ciphers"),
        (Kind::Hash, "Hashes"),
        (Kind::Mac, "MACs"),
        (Kind::KeyAgreement, "Key agreement"),
        (Kind::Kem, "Key encapsulation"),
        (Kind::Signature, "Signatures"),
    ];
    let options = textwrap::Options::new(columns)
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

/// One run's figures, each with the title that a page gives it. A page shows every interval.
fn sections(costs: &Costs, is_verbose: bool) -> Vec<(String, Block)> {
    let in_text = tables::all(costs, is_verbose).into_iter();
    let in_text = Block::group(in_text.map(|(title, table)| Block::titled(title, [table])));
    let on_page = tables::all(costs, true).into_iter();
    let on_page = on_page.map(|(title, table)| (title, Block::from(table).only(Medium::Page)));
    let levels = Block::group(levels::charts(&costs.results).iter().map(charts::by_level));
    let mut sections = vec![
        (String::new(), in_text.except(Medium::Page)),
        ("Cost against security level".to_owned(), levels),
        (
            "I/O and cryptography".to_owned(),
            charts::file_bars(&costs.results),
        ),
    ];
    sections.extend(on_page);
    sections.push((
        "How to read the figures".to_owned(),
        Block::paragraph(legend(costs)),
    ));
    sections
}

fn machine(summary: &Summary<Costs>) -> String {
    let environment = &summary.environment;
    let cpu = environment
        .cpu
        .as_ref()
        .unwrap_or(&environment.architecture);
    let libraries = summary.body.libraries.iter();
    let libraries = libraries.map(|it| format!("{} {}", it.name, it.version));
    format!("{cpu}, {}", distinct(&Vec::from_iter(libraries)).join(", "))
}

/// How to read the figures.
fn legend(costs: &Costs) -> String {
    let mut legend = format!(
        "Medians over {}, with 95% intervals. ",
        plural(costs.blocks, "block")
    );
    if costs.results.iter().all(|cost| cost.row.files.is_none()) {
        legend += "Times are one thread's CPU time, so other work on the machine disturbs them \
            little. \"bits\" is the security level by design";
        let any_weak = costs.results.iter().any(|cost| cost.row.weak);
        legend += if any_weak {
            "; ! marks what is broken or too small today. "
        } else {
            ". "
        };
    }
    if let Some(meter) = &costs.meter {
        legend += &format!("The meter is {meter}. ");
    }
    if let Some(model) = &costs.model {
        legend += &format!(
            "Modelled energy is CPU time × {} × {} W, for {}.",
            model.cpu_scale,
            format_number(model.busy_w),
            model.device
        );
    }
    legend.trim_end().to_owned()
}

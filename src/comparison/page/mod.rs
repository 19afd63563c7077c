//! The report of a comparison, for one result or for several devices side by side.

mod browser;
mod costs;
mod journeys;
mod samples;
mod series;
mod sweeps;
mod tables;
#[cfg(test)]
mod tests;

use std::collections::HashMap;

use tlscost_model::entry::Header;
use tlscost_model::summary::{CaseSummary, Summary};
use tlscost_model::units::{format_seconds, plural};
use tlscost_model::warning::Warning;
use tlscost_report::html::chart::ladder::ladder;
use tlscost_report::html::page::describe;
use tlscost_report::html::{Markup, Page, folded, paragraph};

use super::terminal;

pub use series::Series;

const MAX_LADDERS: usize = 24;
const MAX_OPEN_ROWS: usize = 40;

type Measured<'a> = (&'a Header, &'a Summary, &'a Series);

pub fn render(results: &[Measured]) -> String {
    page(results).render()
}

/// The report before it is rendered, so that a command can add sections of its own.
pub fn page(results: &[Measured]) -> Page {
    let devices = device_names(results);
    let cases = side_by_side(results, &devices);
    let mut page = Page::new(&title(results));
    for (result, device) in results.iter().zip(&devices) {
        page = introduce(page, result, device);
    }
    page.section("Cost by case", costs::charts(&cases))
        .section("Pages", journeys::pages(&cases))
        .section("Program", tables::program(&cases))
        .section("Phases", [costs::phases(&cases)])
        .section(
            "Where the CPU goes (an estimate)",
            super::cpu_split::blocks(cases.iter().map(|case| (case.label(), case.summary))),
        )
        .section("Handshake", ladders(&cases))
        .section("Waterfall", browser::waterfalls(&cases))
        .section("Connections", browser::by_connections(&cases))
        .section("Payload size", sweeps::by_size(&cases))
        .section("Link and certificate chain", sweeps::by_conditions(&cases))
        .section("Energy", costs::energy(&cases))
        .section("Distributions", samples::spread(&cases))
        .section("Run order", [samples::in_run_order(&cases)])
        .section("Failed and insecure cases", tables::troubles(&cases))
        .section("Figures", tables::figures(&cases))
}

/// One case of one device.
struct Case<'a> {
    /// Empty in the report of a single result.
    device: &'a str,
    summary: &'a CaseSummary,
    baseline: Option<&'a CaseSummary>,
    series: &'a Series,
}

impl Case<'_> {
    fn label(&self) -> String {
        let caution = if self.summary.insecure.is_empty() {
            ""
        } else {
            " [insecure]"
        };
        on_device(self.device, &self.summary.name) + caution
    }
}

/// Folds a chart with a row for each of many cases, so that the page stays short.
fn compact(cases: &[Case], title: &str, chart: Markup) -> Markup {
    match cases.len() > MAX_OPEN_ROWS {
        true => folded(title, chart),
        false => chart,
    }
}

fn on_device(device: &str, text: &str) -> String {
    match device {
        "" => text.to_owned(),
        _ => format!("{device}: {text}"),
    }
}

fn title(results: &[Measured]) -> String {
    match results {
        [
            (
                Header {
                    label: Some(label), ..
                },
                ..,
            ),
        ] => format!("What TLS costs: {label}"),
        _ => "What TLS costs".to_owned(),
    }
}

fn device_names(results: &[Measured]) -> Vec<String> {
    let label = |index: usize| results[index].0.label.as_deref().unwrap_or("");
    let name = |index: usize| match label(index) {
        _ if results.len() == 1 => String::new(),
        "" => format!("result {}", index + 1),
        own if (0..results.len()).any(|other| other != index && label(other) == own) => {
            format!("{own} #{}", index + 1)
        }
        own => own.to_owned(),
    };
    (0..results.len()).map(name).collect()
}

/// In the order of the plan, with cases of the same name next to each other.
fn side_by_side<'a>(results: &[Measured<'a>], devices: &'a [String]) -> Vec<Case<'a>> {
    let mut places = HashMap::new();
    let mut cases = Vec::new();
    for ((_, summary, series), device) in results.iter().zip(devices) {
        let all = &summary.body.cases;
        for summary in all {
            places.entry(&summary.name).or_insert(cases.len());
            let baseline = summary.baseline.and_then(|id| all.get(id));
            cases.push(Case {
                device,
                summary,
                baseline,
                series,
            });
        }
    }
    cases.sort_by_key(|case| places[&case.summary.name]);
    cases
}

/// Adds one result's findings, warnings and environment.
fn introduce(page: Page, (header, summary, _): &Measured, device: &str) -> Page {
    let run = &summary.body;
    let mut findings = run.findings.clone();
    if run.cases.iter().all(|case| case.samples.ok == 0) {
        findings.push("No case has a good sample.".to_owned());
    }
    if !run.complete {
        findings.push("The run was cut short; the figures are of what it measured.".to_owned());
    }
    let findings: Vec<String> = findings
        .iter()
        .map(|text| on_device(device, text))
        .collect();
    let warnings: Vec<Warning> = (summary.warnings.iter())
        .map(|warning| Warning::new(warning.code.clone(), on_device(device, &warning.message)))
        .collect();

    let mut facts = describe(&summary.environment);
    if let Some(lab) = &run.lab_environment {
        let differing = describe(lab).into_iter();
        let differing = differing.filter(|fact| fact.0 != "Started" && !facts.contains(fact));
        let words: Vec<String> = differing
            .map(|(name, value)| format!("{name}: {value}"))
            .collect();
        facts.extend((!words.is_empty()).then(|| ("Lab server", words.join("; "))));
    }
    let count = |blocks: Option<u32>, noun| plural(blocks.unwrap_or(0) as usize, noun);
    let sampling = format!(
        "{} after {}, seed {}",
        count(run.sampling.blocks, "block"),
        count(run.sampling.warmup, "warm-up block"),
        run.sampling.seed
    );
    facts.push(("Sampling", sampling));
    facts.extend(
        run.elapsed_s
            .map(|seconds| ("Duration", format_seconds(seconds))),
    );
    let name = Some(device).filter(|name| !name.is_empty());
    (page.findings(&findings).warnings(&warnings)).machine(name, facts, Some(&header.repeat))
}

/// One for each kind of handshake: the first open, the others folded.
fn ladders(cases: &[Case]) -> Vec<Markup> {
    let mut kinds = Vec::new();
    let mut blocks = Vec::new();
    let mut recorded: Vec<&Case> = cases
        .iter()
        .filter(|case| !case.summary.detail.messages.is_empty())
        .collect();
    // The ordinary handshake of today comes first.
    recorded.sort_by_key(|case| {
        let negotiated = case.summary.detail.negotiated.as_ref();
        negotiated.is_none_or(|tls| tls.resumed || tls.version != "1.3")
    });
    for case in recorded {
        let (settings, detail) = (&case.summary.settings, &case.summary.detail);
        let kind = (
            case.device,
            settings.tls(),
            settings.workload.connection,
            settings.workload.target,
        );
        if kinds.contains(&kind) {
            continue;
        }
        if kinds.len() == MAX_LADDERS {
            blocks.push(paragraph("Further handshakes are in the JSON summary."));
            break;
        }
        let negotiated = detail.negotiated.as_ref().map(terminal::describe);
        let block = maud::html! {
            (ladder(&case.label(), &detail.messages))
            (paragraph(&negotiated.map(|words| format!("Negotiated: {words}.")).unwrap_or_default()))
        };
        blocks.push(if kinds.is_empty() {
            block
        } else {
            folded(&case.label(), block)
        });
        kinds.push(kind);
    }
    blocks
}

//! Several devices' results: each case, with a line for each device.

use tlscost_model::metric;
use tlscost_model::summary::{CaseSummary, Summary};
use tlscost_report::layout::{self, Row};
use tlscost_report::wording::{self, ESTIMATORS};

use crate::commands::diff::view::thin;
use crate::measurement::several;

pub fn render(runs: &[&Summary], verbose: bool) -> String {
    let columns = [
        "total",
        "extra time",
        "95% interval",
        "extra bytes",
        "client CPU",
    ];
    let mut rows = vec![Row::new("case", columns)];
    let groups = several::match_cases(runs);
    let (shown, notice) = thin(&groups, verbose);
    for group in shown {
        let name = group.iter().flatten().next().map_or("", |case| &case.name);
        rows.push(Row::new(name, [""; 0]));
        rows.extend(
            runs.iter()
                .zip(group)
                .map(|(run, case)| row(run, name, *case)),
        );
    }
    let devices = runs
        .iter()
        .map(|run| format!("{}: {}", label(run), wording::facts(run)));
    let legend = format!("{ESTIMATORS} Each extra is over the same device's baseline.");
    layout::stack([
        layout::paragraphs(devices, 0),
        layout::table(&rows, 0),
        layout::paragraph(&legend, 0),
        notice,
    ])
}

fn label(run: &Summary) -> &str {
    run.body.label.as_deref().unwrap_or_default()
}

fn row(run: &Summary, shown_name: &str, case: Option<&CaseSummary>) -> Row {
    let label = format!("  {}", label(run));
    let Some(case) = case else {
        return Row::new(&label, ["not run"]);
    };
    let extra = |name| {
        case.cost_of(name)
            .map(|cost| wording::signed(name, cost.difference))
    };
    let interval = case
        .cost_of(metric::TOTAL)
        .map(|cost| wording::cost_interval(metric::TOTAL, cost));
    let cells = [
        wording::own(case, metric::TOTAL),
        extra(metric::TOTAL).unwrap_or_default(),
        interval.unwrap_or_default(),
        extra(metric::BOTH_WAYS).unwrap_or_default(),
        wording::own(case, metric::CLIENT_CPU),
    ];
    let counts = case.samples;
    let notes = [
        (case.settings.workload.url.as_ref())
            .filter(|url| !shown_name.contains(*url))
            .map(|url| format!("at {url}")),
        (counts.ok < counts.total()).then(|| format!("{} good of {}", counts.ok, counts.total())),
    ];
    let note = Vec::from_iter(notes.into_iter().flatten()).join(", ");
    Row {
        note: Some(note).filter(|note| !note.is_empty()),
        ..Row::new(&label, cells)
    }
}

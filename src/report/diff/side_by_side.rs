//! Several devices' results: each case, with a line for each device.

use super::{figures, thin};
use crate::analysis::several;
use crate::model::metric;
use crate::model::summary::{CaseSummary, Summary};
use crate::model::text::printable;
use crate::model::units::plural;
use crate::report::layout::{self, Row};

const LEGEND: &str =
    "Times are medians; bytes and CPU are means. Each extra is over the same device's baseline.";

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
        rows.push(Row::new(&printable(name), [""; 0]));
        rows.extend(
            runs.iter()
                .zip(group)
                .map(|(run, case)| row(run, name, *case)),
        );
    }
    let devices: String = runs.iter().map(|run| describe(run)).collect();
    let mut parts = vec![
        devices,
        layout::table(&rows, 0),
        layout::paragraph(LEGEND, 0),
    ];
    parts.extend(notice);
    parts.join("\n")
}

fn label(run: &Summary) -> &str {
    run.body.label.as_deref().unwrap_or_default()
}

fn describe(run: &Summary) -> String {
    let mut facts = vec![plural(
        run.body.sampling.blocks.unwrap_or(0) as usize,
        "block",
    )];
    facts.extend((!run.body.complete).then(|| "cut short".to_owned()));
    facts.push(run.environment.library_version.clone());
    facts.extend(run.environment.cpu.clone());
    layout::paragraph(&format!("{}: {}", label(run), facts.join(", ")), 0)
}

fn row(run: &Summary, shown_name: &str, case: Option<&CaseSummary>) -> Row {
    let label = format!("  {}", printable(label(run)));
    let Some(case) = case else {
        return Row::new(&label, ["not run"]);
    };
    let extra = |name| {
        case.cost_of(name)
            .map(|cost| figures::signed(name, cost.difference))
    };
    let interval = case
        .cost_of(metric::TOTAL)
        .map(|cost| figures::of_cost(metric::TOTAL, cost));
    let cells = [
        figures::own(case, metric::TOTAL),
        extra(metric::TOTAL).unwrap_or_default(),
        interval.unwrap_or_default(),
        extra(metric::BOTH_WAYS).unwrap_or_default(),
        figures::own(case, metric::CLIENT_CPU),
    ];
    let counts = case.samples;
    let notes = [
        (case.settings.url.as_ref())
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

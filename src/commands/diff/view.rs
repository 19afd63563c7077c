//! Results set against each other on a terminal: before and after, or device by device.

use tlscost_model::metric;
use tlscost_model::summary::Source;
use tlscost_model::units::{format_amount, format_number, plural, signed};
use tlscost_report::layout::{self, Row};
use tlscost_report::wording::{self, ESTIMATORS};

use super::summary::{CaseChange, Change, Changes};
use crate::budget::FAILED;
use tlscost_model::metric::crypto::OPERATION;

pub const COLUMNS: [&str; 6] = ["old", "new", "change", "%", "95% interval", "verdict"];
const MAIN_METRICS: [&str; 8] = [
    metric::TOTAL,
    OPERATION,
    metric::HANDSHAKE,
    metric::BOTH_WAYS,
    metric::CLIENT_CPU,
    metric::HEAP_PEAK,
    metric::ENERGY,
    metric::MODELLED_ENERGY,
];
const MAIN_UNDER_LOAD: [&str; 4] = [
    metric::TOTAL,
    metric::REQUEST_RATE,
    metric::SERVER_CPU,
    metric::CLIENT_CPU,
];
const MAX_CASES_SHOWN: usize = 40;
const MAX_NAMES_LISTED: usize = 5;

pub fn render(changes: &Changes, verbose: bool) -> String {
    let mut table = vec![Row::new("case", COLUMNS)];
    let (shown, notice) = thin(&changes.cases, verbose);
    for case in shown {
        table.push(Row::new(&case.name, [""; 0]));
        table.extend(rows(case, changes, verbose).into_iter().map(|row| Row {
            label: format!("  {}", row.label),
            ..row
        }));
    }
    let mut parts = vec![layout::paragraph(&title(changes), 0)];
    parts.extend((table.len() > 1).then(|| layout::table(&table, 0)));
    parts.extend([notice, layout::paragraphs(remarks(changes), 0)]);
    layout::stack(parts)
}

pub fn title(changes: &Changes) -> String {
    format!(
        "From {} to {}. {ESTIMATORS}",
        changes.old.label, changes.new.label
    )
}

/// The main metrics and those that have a limit; if verbose, all.
pub fn rows(case: &CaseChange, changes: &Changes, verbose: bool) -> Vec<Row> {
    let limits = || {
        changes
            .limits
            .iter()
            .filter(|verdict| verdict.case == case.id)
    };
    let is_on = |rule: &str, key: &str| rule.split('=').next() == Some(key);
    let own = case
        .metrics
        .iter()
        .map(|(name, change)| (name.clone(), name.as_str(), change));
    let costs = case
        .cost
        .iter()
        .map(|(name, change)| (format!("cost.{name}"), name.as_str(), change));
    let is_limited = |key: &str| limits().any(|it| is_on(&it.rule, key));
    let failed = (case.failed_share.iter())
        .filter(|change| change.old + change.new > 0.0 || is_limited(FAILED))
        .map(|change| (FAILED.to_owned(), FAILED, change));
    let main: &[&str] = match case.settings.workload.connections {
        Some(_) => &MAIN_UNDER_LOAD,
        None => &MAIN_METRICS,
    };
    let rank = |key: &str| {
        let place = main.iter().position(|name| *name == key);
        place.or((key == "cost.total_s").then_some(main.len()))
    };
    let mut shown: Vec<_> = (own.chain(costs))
        .filter(|(key, ..)| verbose || rank(key).is_some() || is_limited(key))
        .chain(failed)
        .collect();
    shown.sort_by_key(|(key, ..)| rank(key).unwrap_or(usize::MAX));
    let row_of = |(key, name, change): (String, &str, &Change)| {
        let is_over = limits().any(|verdict| verdict.exceeded && is_on(&verdict.rule, &key));
        row(&key, name, change, is_over)
    };
    shown.into_iter().map(row_of).collect()
}

fn row(key: &str, name: &str, change: &Change, is_over: bool) -> Row {
    let amount = |value| match name {
        FAILED => format!("{}%", format_number(100.0 * value)),
        _ => format_amount(name, value),
    };
    let percent = change.ratio.map(|ratio| match 100.0 * (ratio - 1.0) {
        small if small.abs() < 100.0 => format!("{small:+.1}"),
        large => signed(large, format_number),
    });
    let cells = [
        amount(change.old),
        amount(change.new),
        signed(change.difference, amount),
        percent.unwrap_or_default(),
        wording::interval(change.low.zip(change.high), change.resolved, amount),
        if is_over {
            "OVER LIMIT"
        } else {
            verdict(name, change)
        }
        .to_owned(),
    ];
    match change.source {
        Source::Measured => Row::new(key, cells),
        Source::Modelled => Row::new(&format!("{key} (modelled)"), cells),
    }
}

pub fn remarks(changes: &Changes) -> Vec<String> {
    let count = |wanted| {
        let totals = changes.cases.iter().filter_map(|case| {
            case.metrics
                .get(metric::TOTAL)
                .or(case.metrics.get(OPERATION))
        });
        totals
            .filter(|change| verdict(metric::TOTAL, change) == wanted)
            .count()
    };
    let mut remarks = vec![format!(
        "Of {} in both runs, {} got slower and {} faster by more than the noise within the runs.",
        plural(changes.cases.len(), "case"),
        count("worse"),
        count("better")
    )];
    let unmeasured = changes
        .cases
        .iter()
        .filter(|case| case.old_samples.ok.min(case.new_samples.ok) == 0);
    let unmeasured: Vec<String> = unmeasured.map(|case| case.name.clone()).collect();
    for (lead, names) in [
        (format!("Only in {}", changes.old.label), &changes.only_old),
        (format!("Only in {}", changes.new.label), &changes.only_new),
        (
            "Without a good sample in one run or both".to_owned(),
            &unmeasured,
        ),
    ] {
        let (listed, rest) = names.split_at(names.len().min(MAX_NAMES_LISTED));
        let more = if rest.is_empty() {
            String::new()
        } else {
            format!("; and {} more", rest.len())
        };
        remarks
            .extend((!names.is_empty()).then(|| format!("{lead}: {}{more}.", listed.join("; "))));
    }
    remarks
}

fn verdict(name: &str, change: &Change) -> &'static str {
    match (
        change.resolved,
        (change.difference > 0.0) != metric::of(name).is_more_better,
    ) {
        (false, _) => "",
        (true, true) => "worse",
        (true, false) => "better",
    }
}

/// All the cases if they fit, or else evenly spaced ones and a notice.
pub fn thin<T>(cases: &[T], verbose: bool) -> (Vec<&T>, String) {
    let shown = layout::evenly(cases, if verbose { usize::MAX } else { MAX_CASES_SHOWN });
    let notice = wording::thinned(shown.len(), cases.len());
    (shown, layout::paragraphs(notice, 0))
}

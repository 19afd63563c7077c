//! The comparison: two lines a case, with each cost above its interval.

use std::collections::BTreeSet;

use tlscost_model::metric;
use tlscost_model::summary::{CaseSummary, Cost};
use tlscost_model::text::printable;
use tlscost_model::units::{TimeUnit, format_count, format_number, signed};
use tlscost_report::layout::{self, Row};
use tlscost_report::wording::{self, or_absent};

use super::breakdown;

const COSTS: [(&str, &str); 4] = [
    (metric::TOTAL, "extra time"),
    (metric::BOTH_WAYS, "extra bytes"),
    (metric::CLIENT_CPU, "client CPU"),
    (metric::SERVER_CPU, "server CPU"),
];

pub fn render(cases: &[&CaseSummary], baselines: &BTreeSet<usize>) -> String {
    let total = Column::new(metric::TOTAL, "total", cases);
    let columns: Vec<Column> = (COSTS.iter())
        .filter(|(name, _)| cases.iter().any(|case| case.estimate(name).is_some()))
        .map(|(name, title)| Column::new(name, title, cases))
        .collect();
    let mut heading = Row::new("case", [total.heading(""), "round\ntrips".to_owned()]);
    heading
        .cells
        .extend(columns.iter().map(|column| column.heading("extra ")));
    let mut rows = vec![heading];
    for case in cases {
        let is_baseline = baselines.contains(&case.id);
        let mut row = Row {
            label: label(case, is_baseline),
            cells: Vec::new(),
            note: breakdown::faults(case),
        };
        if case.samples.ok > 0 {
            let trips = case.median(metric::ROUND_TRIPS);
            row.cells = vec![
                total.own(case),
                trips.map_or("-".to_owned(), |trips| trips.to_string()),
            ];
            row.cells
                .extend(columns.iter().map(|column| column.cell(case, is_baseline)));
        }
        rows.push(row);
    }
    layout::table(&rows, 0)
}

struct Column {
    metric: &'static str,
    title: &'static str,
    /// None for bytes.
    unit: Option<TimeUnit>,
}

impl Column {
    fn new(metric: &'static str, title: &'static str, cases: &[&CaseSummary]) -> Self {
        let values = || cases.iter().filter_map(|case| case.estimate(metric));
        let (smallest, largest) = (
            values().fold(f64::MAX, f64::min),
            values().fold(0.0, f64::max),
        );
        // The largest value picks the unit, unless the smallest would lose its digits in it.
        let unit = metric
            .ends_with("_s")
            .then(|| TimeUnit::suiting(largest.min(smallest * 100.0)));
        Self {
            metric,
            title,
            unit,
        }
    }

    fn heading(&self, prefix: &str) -> String {
        let prefix = if self.title.starts_with(prefix) {
            ""
        } else {
            prefix
        };
        format!(
            "{}\n{prefix}{}",
            self.title,
            self.unit.map_or("B", |unit| unit.name)
        )
    }

    fn cell(&self, case: &CaseSummary, is_baseline: bool) -> String {
        match (case.cost_of(self.metric), case.estimate(self.metric)) {
            (Some(cost), _) => format!("{}\n{}", self.difference(cost), self.interval(cost)),
            (None, Some(value)) if case.baseline.is_none() => {
                let kind = if is_baseline { "baseline" } else { "absolute" };
                format!("{}\n{kind}", self.number(value))
            }
            (None, Some(_)) => "-\nno pairs".to_owned(),
            (None, None) => "-".to_owned(),
        }
    }

    fn own(&self, case: &CaseSummary) -> String {
        or_absent(case.estimate(self.metric), |value| self.number(value))
    }

    fn difference(&self, cost: &Cost) -> String {
        let ratio = cost.ratio.filter(|_| self.metric == metric::TOTAL);
        let ratio = ratio.map(|ratio| format!(" ({}x)", format_number(ratio)));
        signed(cost.difference, |value| self.number(value)) + &ratio.unwrap_or_default()
    }

    fn interval(&self, cost: &Cost) -> String {
        wording::interval(cost.interval(), cost.resolved, |value| self.number(value))
    }

    fn number(&self, value: f64) -> String {
        self.unit
            .map_or_else(|| format_count(value), |unit| unit.number(value))
    }
}

fn label(case: &CaseSummary, is_baseline: bool) -> String {
    let mut label = printable(&case.name);
    // A baseline with a cost of its own has no cells that would say what it is.
    let marks = [
        (is_baseline && case.baseline.is_some(), "baseline"),
        (!case.insecure.is_empty(), "insecure"),
        (case.refused, "refused"),
    ];
    for (_, mark) in marks.iter().filter(|(applies, _)| *applies) {
        label += &format!(" [{mark}]");
    }
    label
}

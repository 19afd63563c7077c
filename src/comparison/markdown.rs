//! Tables for a pull request. Text stays text: it makes no markup, link or mention.

use tlscost_model::metric;
use tlscost_model::summary::{CaseSummary, Summary};
use tlscost_model::text::printable;
use tlscost_model::warning::Warning;
use tlscost_report::layout;
use tlscost_report::wording::{self, ESTIMATORS};

const COSTS: [(&str, &str); 4] = [
    (metric::TOTAL, "Extra time"),
    (metric::BOTH_WAYS, "Extra bytes"),
    (metric::CLIENT_CPU, "Extra client CPU"),
    (metric::SERVER_CPU, "Extra server CPU"),
];

pub fn render(summary: &Summary) -> String {
    let run = &summary.body;
    let has_labels = !run.results.is_empty();
    let costs: Vec<_> = (COSTS.iter())
        .filter(|(name, _)| run.cases.iter().any(|case| case.cost_of(name).is_some()))
        .collect();
    let mut heading = Vec::from_iter(has_labels.then_some("Label"));
    heading.extend(["Case", "Good samples", "Total time", "Handshake", "Bytes"]);
    heading.extend(costs.iter().map(|(_, title)| title));
    let row = |case: &CaseSummary| {
        let mut cells = Vec::from_iter(case.label.clone().filter(|_| has_labels));
        let mark = if case.insecure.is_empty() {
            ""
        } else {
            " (insecure)"
        };
        cells.push(format!("{}{mark}", case.name));
        cells.push(format!("{} of {}", case.samples.ok, case.samples.total()));
        let own = [metric::TOTAL, metric::HANDSHAKE, metric::BOTH_WAYS];
        cells.extend(own.map(|name| wording::own(case, name)));
        cells.extend(costs.iter().map(|(name, _)| match case.cost_of(name) {
            Some(cost) => format!(
                "{} ({})",
                wording::signed(name, cost.difference),
                wording::cost_interval(name, cost)
            ),
            None => "-".to_owned(),
        }));
        cells
    };
    let setting = escape(&match &run.label {
        _ if has_labels => String::new(),
        Some(label) => format!(" {}, {label}.", wording::facts(summary)),
        None => format!(" {}.", wording::facts(summary)),
    });
    let parts = [
        list(run.findings.iter().cloned()),
        table(
            &heading,
            1 + usize::from(has_labels),
            run.cases.iter().map(row),
        ),
        format!("{ESTIMATORS} In brackets is the 95% interval.{setting}\n"),
        warnings(&summary.warnings),
    ];
    layout::stack(parts)
}

/// The first `text_columns` are aligned left, and the figures after them right.
pub fn table(
    heading: &[&str],
    text_columns: usize,
    rows: impl Iterator<Item = Vec<String>>,
) -> String {
    let rule = (0..heading.len()).map(|column| {
        if column < text_columns {
            "---|"
        } else {
            "--:|"
        }
    });
    let mut text = format!(
        "| {} |\n|{}\n",
        heading.join(" | "),
        String::from_iter(rule)
    );
    for row in rows {
        text += &format!(
            "| {} |\n",
            Vec::from_iter(row.iter().map(|cell| escape(cell))).join(" | ")
        );
    }
    text
}

pub fn warnings(warnings: &[Warning]) -> String {
    list(
        warnings
            .iter()
            .map(|warning| format!("Warning: {}", warning.message)),
    )
}

pub fn list(items: impl IntoIterator<Item = String>) -> String {
    let line = |item: String| {
        let text = escape(item.trim_start());
        let guard = if text.starts_with(['-', '+']) {
            "\\"
        } else {
            ""
        };
        format!("- {guard}{text}\n")
    };
    items.into_iter().map(line).collect()
}

pub fn escape(text: &str) -> String {
    let chars: Vec<char> = printable(text).chars().collect();
    let mut escaped = String::with_capacity(text.len());
    for (index, &c) in chars.iter().enumerate() {
        let (before, after) = (&chars[..index], chars.get(index + 1));
        let is_in_a_word = before.last().is_some_and(|c| c.is_alphanumeric())
            && after.is_some_and(|c| c.is_alphanumeric());
        match c {
            '<' => escaped += "&lt;",
            '>' => escaped += "&gt;",
            '&' => escaped += "&amp;",
            // Forges find mentions after escapes are undone, so these take a word joiner instead.
            '@' => escaped += "@&#8288;",
            '#' => escaped += "\\#&#8288;",
            '_' if is_in_a_word => escaped.push(c),
            ':' if after == Some(&'/') => escaped += "\\:",
            '.' if before.ends_with(&['w'; 3]) => escaped += "\\.",
            '\\' | '`' | '*' | '_' | '[' | ']' | '|' | '~' | '$' => escaped.extend(['\\', c]),
            _ => escaped.push(c),
        }
    }
    escaped
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn text_makes_no_markup() {
        assert_eq!(
            escape("<b>|![a](http://b)\n _total_s_"),
            r"&lt;b&gt;\|!\[a\](http\://b)\\n \_total_s\_"
        );
    }
}

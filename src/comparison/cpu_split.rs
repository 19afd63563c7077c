//! Each side's CPU time in a handshake, split by `run --explain`.

use tlscost_model::cpu_split::Shares;
use tlscost_model::summary::CaseSummary;
use tlscost_report::html::{self, Markup};
use tlscost_report::layout;

const SECONDS: html::Unit = html::Unit::Si("s");
struct Titled {
    title: String,
    table: tlscost_report::table::Table,
}
impl Titled {
    fn new(title: &str, headings: &str, rows: impl Iterator<Item = Vec<String>>) -> Self {
        Self {
            title: title.to_owned(),
            table: tlscost_report::table::Table::new(headings, rows),
        }
    }
    fn text(&self) -> String {
        format!("{}\n{}", self.title, self.table.text(2))
    }
}

const LEGEND: &str = "One handshake's public-key operations were timed alone, where they run \
    faster. The rest is the mean CPU less those: parsing, key checks, hashing, records and the kernel.";

pub fn text(cases: &[&CaseSummary]) -> Option<String> {
    let (table, notes) = table(cases.iter().map(|case| (case.name.clone(), *case)))?;
    Some(table.text() + &layout::paragraph(&notes, 0))
}

/// Each case comes with its name. Empty if none was explained.
pub fn blocks<'a>(cases: impl Iterator<Item = (String, &'a CaseSummary)>) -> Vec<Markup> {
    table(cases).map_or(Vec::new(), |(titled, notes)| {
        vec![titled.table.html(), html::paragraph(&notes)]
    })
}

fn table<'a>(cases: impl Iterator<Item = (String, &'a CaseSummary)>) -> Option<(Titled, String)> {
    let (mut lines, mut untimed) = (Vec::new(), Vec::new());
    for (name, split) in cases.filter_map(|(name, case)| Some((name, case.cpu_split.as_ref()?))) {
        lines.push(line(name, "client", &split.client));
        lines.extend(
            split
                .server
                .iter()
                .map(|shares| line(String::new(), "server", shares)),
        );
        untimed.extend(split.untimed.iter().map(String::as_str));
    }
    lines.first()?;
    untimed.sort_unstable();
    untimed.dedup();
    let notes = match untimed.join("; ") {
        none if none.is_empty() => LEGEND.to_owned(),
        some => format!("{LEGEND} It also holds what could not be timed: {some}."),
    };
    let headings = "||key exchange|signing|verifying|the rest";
    Some((
        Titled::new(
            "Where the CPU goes (an estimate)",
            headings,
            lines.into_iter(),
        ),
        notes,
    ))
}

fn line(name: String, side: &str, shares: &Shares) -> Vec<String> {
    let parts = shares.parts().into_iter().chain([shares.rest_s]);
    let total_s: f64 = parts.clone().flatten().sum();
    let cells = parts.map(|part| match part {
        None => "unknown".to_owned(),
        Some(0.0) => "none".to_owned(),
        Some(s) => format!("{} {:>3.0}%", SECONDS.format(s), 100.0 * s / total_s),
    });
    [name, side.to_owned()].into_iter().chain(cells).collect()
}

//! The TLS libraries side by side: each end's CPU and memory, and which builds they were.

use tlscost_model::libraries::LibraryBuild;
use tlscost_model::metric;
use tlscost_model::settings::dimension::distinct;
use tlscost_model::summary::CaseSummary;
use tlscost_model::trace::Side;
use tlscost_report::{Block, Row, Table, blocks, wording};

use super::{Case, MAX_CASES_SHOWN};

pub const TITLE: &str = "Libraries";
const LEGEND: &str = "CPU is the mean of a whole sample, and heap is the peak of one handshake.";
const DRIVER_LEGEND: &str = " So is stack. Only Mbed TLS and wolfSSL give stack and code. Code \
    is for this CPU: what a linker keeps of a source tree or a static library, but the whole of a \
    shared library, with every algorithm in it.";
/// Each heading, with its metric for the client and for the server.
const COLUMNS: [(&str, [&str; 2]); 4] = [
    ("CPU", [metric::CLIENT_CPU, metric::SERVER_CPU]),
    ("heap", [metric::HEAP_PEAK, metric::SERVER_HEAP_PEAK]),
    ("stack", [metric::STACK_PEAK, metric::SERVER_STACK_PEAK]),
    ("code", [metric::CODE, metric::SERVER_CODE]),
];

/// A table for each end at which a library was named.
pub(super) fn tables(cases: &[Case]) -> Vec<Block> {
    let tables = Vec::from_iter(
        [Side::Client, Side::Server]
            .map(|it| table(cases, it))
            .into_iter()
            .flatten(),
    );
    if tables.is_empty() {
        return Vec::new();
    }
    let builds = builds(cases.iter().map(|case| case.summary));
    let has_stack = COLUMNS[2].1.into_iter().any(|name| is_known(cases, name));
    let legend = [LEGEND, if has_stack { DRIVER_LEGEND } else { "" }].concat();
    let all = blocks![Block::group(tables), Block::note(legend), builds];
    vec![Block::titled_in_text(TITLE, all)]
}

fn is_known(cases: &[Case], metric: &str) -> bool {
    (cases.iter()).any(|case| case.summary.estimate(metric).is_some())
}

fn table(cases: &[Case], side: Side) -> Option<Table> {
    let columns =
        COLUMNS.map(|(heading, names)| (heading, names[usize::from(side == Side::Server)]));
    let (headings, names): (Vec<_>, Vec<_>) = (columns
        .into_iter()
        .filter(|(_, name)| is_known(cases, name)))
    .unzip();
    let secure = || (cases.iter()).filter_map(|case| Some((case, case.summary.settings.tls()?)));
    let is_named = secure().any(|(_, tls)| match side {
        Side::Client => tls.library.is_some(),
        Side::Server => tls.server_library.is_some(),
    });
    let rows = secure().map(|(case, _)| {
        Row::new(
            case.label(),
            names.iter().map(|name| wording::own(case.summary, name)),
        )
    });
    let headings = [side.name()].into_iter().chain(headings);
    is_named.then(|| Table::headed(headings, rows).at_most(MAX_CASES_SHOWN))
}

/// Each build with its options, where a library was named.
pub fn builds<'a>(cases: impl Iterator<Item = &'a CaseSummary>) -> Block {
    let named = cases.filter_map(|case| {
        Some((
            case,
            case.settings.tls().filter(|tls| tls.names_a_library())?,
        ))
    });
    let all = named.flat_map(|(case, tls)| {
        [Side::Client, Side::Server]
            .into_iter()
            .filter_map(move |side| {
                let build: &LibraryBuild = case.libraries.at(side)?;
                let dir = tls.library_at(side).dir;
                let config = tls.library_config.as_ref().filter(|_| dir.is_some());
                let place = dir.map_or(String::new(), |dir| format!(" from {dir}"));
                let config = config.map_or(String::new(), |path| format!(" with {path}"));
                Some(format!("{build}{place}{config}: {}", build.build))
            })
    });
    Block::list(distinct(&Vec::from_iter(all)))
}

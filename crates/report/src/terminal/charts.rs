//! The charts that text can draw: a handshake's ladder, and bars on a log scale.

use textwrap::core::display_width;
use tlscost_model::text::printable;
use tlscost_model::trace::{Message, Side};
use tlscost_model::units::{TimeUnit, format_bytes, format_seconds};

use super::{Align, Area, GAP, table, wrap};
use crate::Unit;
use crate::document::{Chart, Row, Table};

const SHAFT: usize = 34;
/// A gap is shown if it is at least this part of the whole ladder.
const LARGE_GAP: f64 = 0.15;
const LONGEST_BAR: usize = 50;

pub fn render(chart: &Chart, area: Area) -> String {
    match chart {
        Chart::Ladder(_, messages) => table::render(&ladder(messages), area),
        Chart::LogBars(unit, bars) => log_bars(*unit, bars, area),
        _ => String::new(),
    }
}

fn ladder(messages: &[Message]) -> Table {
    let at_s = |message: Option<&Message>| message.map_or(0.0, |message| message.at_s);
    let (first_s, last_s) = (at_s(messages.first()), at_s(messages.last()));
    let unit = TimeUnit::suiting(last_s);
    let mut previous_s = first_s;
    let rows = messages.iter().map(|message| {
        let gap_s = message.at_s - std::mem::replace(&mut previous_s, message.at_s);
        let is_large = gap_s > 0.0 && gap_s >= LARGE_GAP * (last_s - first_s);
        let gap = is_large.then(|| format!("+{}", format_seconds(gap_s)));
        let name = format!(" {} ", message.name);
        let arrow = match message.from {
            Side::Client => format!("-{name:-^SHAFT$}>"),
            Side::Server => format!("<{name:-^SHAFT$}-"),
        };
        let cells = [
            format_bytes(message.bytes as f64),
            unit.format(message.at_s),
        ];
        Row::new(arrow, cells.into_iter().chain(gap))
    });
    let ends = format!("{:<1$}server", "client", SHAFT + 2 - "server".len());
    Table::headed([&ends, "size", "at", "gap before"], rows)
}

/// The shortest bar starts a little above nothing, and each tenfold value adds the same length.
fn log_bars(unit: Unit, bars: &[(String, f64)], area: Area) -> String {
    let logs = bars.iter().map(|(_, value)| value.log10());
    let floor = logs.clone().fold(f64::INFINITY, f64::min) - 0.1;
    let span = (logs.fold(floor, f64::max) - floor).max(1.0);
    let texts =
        Vec::from_iter((bars.iter()).map(|(label, value)| [printable(label), unit.format(*value)]));
    let room = area.width - area.indent;
    let [labels, figures] = [0, 1].map(|column| {
        let widths = texts.iter().map(|row| display_width(&row[column]));
        widths.max().unwrap_or(0).min(room / 2)
    });
    let longest = room
        .saturating_sub(labels + figures + 2 * GAP)
        .min(LONGEST_BAR);
    let row = |([label, figure], (_, value)): ([String; 2], &(String, f64))| {
        let length = ((value.log10() - floor) / span * longest as f64).ceil() as usize;
        area.abreast(&[
            (wrap(&label, labels, GAP), labels, Align::Left),
            (vec![figure], figures, Align::Right),
            (vec!["█".repeat(length.min(longest))], longest, Align::Left),
        ])
    };
    texts.into_iter().zip(bars).map(row).collect()
}

//! A handshake drawn message by message.

use tlscost_model::text::printable;
use tlscost_model::trace::{Message, Side};
use tlscost_model::units::{TimeUnit, format_bytes, format_seconds};

use super::layout::{self, Row};

const SHAFT: usize = 34;
/// A gap is shown if it is at least this part of the whole ladder.
const LARGE_GAP: f64 = 0.15;

/// Empty for no messages.
pub fn render(messages: &[Message]) -> String {
    let (Some(first), Some(last)) = (messages.first(), messages.last()) else {
        return String::new();
    };
    let unit = TimeUnit::suiting(last.at_s);
    let ends = format!(
        "{:<width$}server",
        "client",
        width = SHAFT + 2 - "server".len()
    );
    let mut rows = vec![Row::new(&ends, ["size", "at", "gap before"])];
    let mut previous_s = first.at_s;
    for message in messages {
        let gap_s = message.at_s - previous_s;
        let is_large = gap_s > 0.0 && gap_s >= LARGE_GAP * (last.at_s - first.at_s);
        let gap = if is_large {
            format!("+{}", format_seconds(gap_s))
        } else {
            String::new()
        };
        rows.push(Row::new(
            &arrow(message),
            [
                format_bytes(message.bytes as f64),
                unit.format(message.at_s),
                gap,
            ],
        ));
        previous_s = message.at_s;
    }
    layout::table(&rows, 2)
}

fn arrow(message: &Message) -> String {
    let name = format!(" {} ", printable(&message.name));
    match message.from {
        Side::Client => format!("-{name:-^SHAFT$}>"),
        Side::Server => format!("<{name:-^SHAFT$}-"),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_pause_is_put_on_the_message_that_ends_it() {
        let message = |name: &'static str, from, at_s| Message {
            name: name.into(),
            from,
            bytes: 1200,
            at_s,
        };
        let ladder = render(&[
            message("ClientHello", Side::Client, 0.0),
            message("ServerHello", Side::Server, 0.1),
            message("Finished", Side::Client, 8.1),
        ]);
        let lines: Vec<&str> = ladder.lines().collect();
        assert!(
            lines[2].starts_with("  <---") && lines[2].ends_with("100 ms"),
            "{ladder}"
        );
        assert!(
            lines[3].contains("->  1,200 B") && lines[3].ends_with("+8,000 ms"),
            "{ladder}"
        );
    }
}

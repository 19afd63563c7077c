//! A handshake as arrows between the client and the server.

use maud::{Markup, html};
use tlscost_model::text::printable;
use tlscost_model::trace::{Message, Side};
use tlscost_model::units::{TimeUnit, format_bytes};

use super::{Drawing, Figure, colour, lowered, px, segment};

const TOP: f64 = 22.0;
const STEP: f64 = 28.0;
const MAX_MESSAGES: usize = 60;

/// Empty for no messages.
pub fn ladder(title: &str, messages: &[Message]) -> Markup {
    let Some(last) = messages.last() else {
        return html! {};
    };
    let unit = TimeUnit::suiting(last.at_s);
    let mut notes = vec!["One real connection. Times count from its start.".to_owned()];
    if messages.len() > MAX_MESSAGES {
        notes.push(format!("Showing the first {MAX_MESSAGES} messages."));
    }
    let messages = &messages[..messages.len().min(MAX_MESSAGES)];
    let height = TOP + STEP * messages.len() as f64 + 6.0;
    Figure { title, legend: Vec::new(), notes }.render(|width| {
        let (client, server) = (70.0, (width - 22.0).min(620.0));
        let shapes = html! {
            @for (x, name) in [(client, "client"), (server, "server")] {
                text x=(x) y="14" text-anchor="middle" { (name) }
                (segment("rule", (x, TOP), (x, height)))
            }
            @for (index, message) in messages.iter().enumerate() {
                (lowered(TOP + STEP * (index + 1) as f64 - 6.0, &arrow(message, unit, client, server)))
            }
        };
        Drawing { shapes, height }
    })
}

fn arrow(message: &Message, unit: TimeUnit, client: f64, server: f64) -> Markup {
    let (class, tip, back) = match message.from {
        Side::Client => (colour(0), server, -8),
        Side::Server => (colour(1), client, 8),
    };
    html! {
        text.soft x=(client - 8.0) y="4" text-anchor="end" { (unit.format(message.at_s)) }
        path class=(class) stroke="currentColor" fill="currentColor" stroke-width="1.5"
            d=(format!("M{client} 0H{server}M{tip} 0l{back} -3v6z")) {}
        text x=(px((client + server) / 2.0)) y="-6" text-anchor="middle" {
            (printable(&message.name)) " " tspan.soft { (format_bytes(message.bytes as f64)) }
        }
    }
}

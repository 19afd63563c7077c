//! The lines of the server's log, as text and as JSON.

use std::io;
use std::net::SocketAddr;

use serde::Serialize;
use tlscost_engine::lab::ConnectionView;
use tlscost_model::units::{format_bytes, format_seconds, plural};
use tlscost_report::{terminal, wording};

use super::run::Listening;
use crate::cli::output;

/// One entry of the log. With `--json` it is one line.
#[derive(Serialize)]
#[serde(tag = "event", rename_all = "lowercase")]
pub enum Event<'a> {
    Ready(&'a Listening),
    Connection(&'a ConnectionView),
}

impl Event<'_> {
    pub fn text(&self, is_verbose: bool) -> String {
        match self {
            Self::Ready(listening) => banner(listening),
            Self::Connection(view) => describe(view, is_verbose),
        }
    }
}

fn banner(listening: &Listening) -> String {
    let place = |port| SocketAddr::new(listening.address, port);
    let http3 = (listening.http3_port)
        .map(|port| format!("http3:   https://{}/get_response?size=1024\n", place(port)));
    format!(
        "http:    http://{}/get_response?size=1024\nhttps:   https://{}/get_response?size=1024\n\
         {}control: {}\ntoken:   {}\nlibrary: {}\n",
        place(listening.http_port),
        place(listening.https_port),
        http3.unwrap_or_default(),
        place(listening.control_port),
        listening.token,
        listening.server_library
    )
}

fn describe(view: &ConnectionView, is_verbose: bool) -> String {
    let kind = match &view.negotiated {
        Some(negotiated) => wording::negotiated(negotiated),
        None if view.error.is_some() => "failed".to_owned(),
        None => "plaintext".to_owned(),
    };
    let kind = (view.protocol).map_or(kind.clone(), |protocol| format!("{protocol}, {kind}"));
    let handshake = view
        .handshake_s
        .map(|seconds| format!("handshake {}, ", format_seconds(seconds)));
    let figures = format!(
        "  {}open {}, {}, received {}, sent {}",
        handshake.unwrap_or_default(),
        format_seconds(view.total_s),
        plural(view.requests as usize, "request"),
        format_bytes(view.received_bytes as f64),
        format_bytes(view.sent_bytes as f64)
    );
    let line = |text: &str| output::log_line(text, io::stdout());
    let mut shown = line(&format!("{}  {kind}", view.peer)) + &line(&figures);
    if let Some(error) = &view.error {
        shown += &line(&format!("  {error}"));
    }
    if is_verbose && !view.messages.is_empty() {
        shown += &terminal::ladder(&view.messages);
    } else if !view.messages.is_empty() {
        let names: Vec<&str> = view
            .messages
            .iter()
            .map(|message| message.name.as_ref())
            .collect();
        let options = textwrap::Options::new(output::columns().clamp(80, 100))
            .initial_indent("  ")
            .subsequent_indent("  ");
        shown += &(textwrap::fill(&names.join(" "), options) + "\n");
    }
    shown
}

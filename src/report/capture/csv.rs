//! A capture as a table with a row for each connection.

use anyhow::Result;

use crate::capture::connection::Connection;
use crate::capture::summary::Capture;
use crate::model::trace::BySender;
use crate::report::csv::{number, table, text};

pub fn render(capture: &Capture) -> Result<Vec<u8>> {
    let label = capture.overview.label.as_deref().unwrap_or_default();
    let mut fault = Ok(());
    let connections = capture
        .connections
        .iter()
        .map_while(|finished| finished.map_err(|error| fault = Err(error)).ok());
    let rows = connections.map(|finished| {
        cells(label, Some(&finished.connection))
            .into_iter()
            .map(|(_, cell)| cell)
            .collect()
    });
    let file = table(cells(label, None).into_iter().map(|(name, _)| name), rows)?;
    Ok(fault.map(|()| file)?)
}

/// Each column's name, with its cell if there is a connection.
fn cells(label: &str, connection: Option<&Connection>) -> Vec<(String, String)> {
    let negotiated = connection.and_then(|connection| connection.negotiated.as_ref());
    let tls = connection.and_then(|connection| connection.tls.as_ref());
    let word =
        |value: serde_json::Result<serde_json::Value>| Some(value.ok()?.as_str()?.to_owned());
    let flaws = connection.map(|connection| {
        let names: Vec<String> = connection
            .incomplete
            .iter()
            .map(serde_json::to_value)
            .filter_map(word)
            .collect();
        names.join(" ")
    });
    let words = [
        ("label", Some(label.to_owned())),
        ("id", connection.map(|connection| connection.id.to_string())),
        (
            "case",
            connection.and_then(|connection| Some(connection.case?.to_string())),
        ),
        (
            "client",
            connection.map(|connection| connection.client.to_string()),
        ),
        (
            "server",
            connection.map(|connection| connection.server.to_string()),
        ),
        (
            "protocol",
            connection.and_then(|connection| word(serde_json::to_value(connection.protocol))),
        ),
        ("incomplete", flaws),
        ("sni", tls.and_then(|tls| tls.sni.clone())),
        ("version", negotiated.map(|tls| tls.version.clone())),
        ("cipher", negotiated.map(|tls| tls.cipher.clone())),
        ("group", negotiated.and_then(|tls| tls.group.clone())),
        (
            "resumed",
            tls.and_then(|tls| Some(tls.resumed?.to_string())),
        ),
        ("inferred", tls.map(|tls| tls.inferred.to_string())),
    ];
    let mut cells: Vec<_> = words
        .into_iter()
        .map(|(name, word)| (name.to_owned(), text(&word.unwrap_or_default())))
        .collect();

    let mut figures = vec![
        (
            "started_unix_s".to_owned(),
            connection.map(|connection| connection.started_unix_s),
        ),
        (
            "duration_s".to_owned(),
            connection.map(|connection| connection.duration_s),
        ),
        (
            "rtt_s".to_owned(),
            connection.and_then(|connection| connection.rtt_s),
        ),
    ];
    figures.extend(by_sender(
        "packets",
        connection.map(|connection| connection.packets),
    ));
    figures.extend(by_sender(
        "frame_bytes",
        connection.map(|connection| connection.frame_bytes),
    ));
    figures.extend(by_sender(
        "payload_bytes",
        connection.map(|connection| connection.payload_bytes),
    ));
    figures.extend(by_sender(
        "repeated_bytes",
        connection.map(|connection| connection.repeated_bytes),
    ));
    figures.extend(by_sender(
        "handshake_bytes",
        connection.and_then(|connection| connection.handshake_bytes),
    ));
    for name in ["connect", "handshake", "data", "unsplit", "close"] {
        let found = connection
            .and_then(|connection| connection.phases.named().find(|(known, _)| *known == name));
        figures.push((
            format!("{name}_s"),
            found.map(|(_, phase)| phase.duration_s),
        ));
        figures.extend(by_sender(
            &format!("{name}_frame_bytes"),
            found.map(|(_, phase)| phase.frame_bytes),
        ));
    }
    cells.extend(
        figures
            .into_iter()
            .map(|(name, figure)| (name, number(figure))),
    );
    cells
}

fn by_sender(name: &str, counts: Option<BySender>) -> [(String, Option<f64>); 2] {
    [
        (
            format!("client_{name}"),
            counts.map(|counts| counts.client as f64),
        ),
        (
            format!("server_{name}"),
            counts.map(|counts| counts.server as f64),
        ),
    ]
}

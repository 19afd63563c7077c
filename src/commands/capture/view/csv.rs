//! A capture as a table with a row for each connection.

use anyhow::Result;
use serde::Serialize;
use tlscost_capture::connection::Connection;
use tlscost_model::trace::BySender;
use tlscost_report::csv::{number, table, text};

use crate::commands::capture::summary::Capture;

/// A column's name, and how to read its value.
type Column<Value> = (&'static str, fn(&Connection) -> Option<Value>);

const WORDS: [Column<String>; 12] = [
    ("id", |it| Some(it.id.to_string())),
    ("case", |it| Some(it.case?.to_string())),
    ("client", |it| Some(it.client.to_string())),
    ("server", |it| Some(it.server.to_string())),
    ("protocol", |it| word(it.protocol)),
    ("incomplete", |it| {
        Some(Vec::from_iter(it.incomplete.iter().filter_map(word)).join(" "))
    }),
    ("sni", |it| it.tls.as_ref()?.sni.clone()),
    ("version", |it| {
        Some(it.negotiated.as_ref()?.version.clone())
    }),
    ("cipher", |it| Some(it.negotiated.as_ref()?.cipher.clone())),
    ("group", |it| it.negotiated.as_ref()?.group.clone()),
    ("resumed", |it| Some(it.tls.as_ref()?.resumed?.to_string())),
    ("inferred", |it| Some(it.tls.as_ref()?.inferred.to_string())),
];
const TIMES: [Column<f64>; 3] = [
    ("started_unix_s", |it| Some(it.started_unix_s)),
    ("duration_s", |it| Some(it.duration_s)),
    ("rtt_s", |it| it.rtt_s),
];
const COUNTS: [Column<BySender>; 5] = [
    ("packets", |it| Some(it.packets)),
    ("frame_bytes", |it| Some(it.frame_bytes)),
    ("payload_bytes", |it| Some(it.payload_bytes)),
    ("repeated_bytes", |it| Some(it.repeated_bytes)),
    ("handshake_bytes", |it| it.handshake_bytes),
];
const PHASES: [&str; 5] = ["connect", "handshake", "data", "unsplit", "close"];

pub fn render(capture: &Capture) -> Result<Vec<u8>> {
    let label = capture.overview.label.as_deref().unwrap_or_default();
    let mut fault = Ok(());
    let connections = (capture.connections.iter())
        .map_while(|finished| finished.map_err(|error| fault = Err(error)).ok());
    let rows = connections.map(|finished| row(label, &finished.connection));
    let file = table(columns(), rows)?;
    Ok(fault.map(|()| file)?)
}

fn columns() -> Vec<String> {
    let by_sender = |name: &str| [format!("client_{name}"), format!("server_{name}")];
    let mut names = vec!["label".to_owned()];
    names.extend(WORDS.map(|(name, _)| name.to_owned()));
    names.extend(TIMES.map(|(name, _)| name.to_owned()));
    names.extend(COUNTS.iter().flat_map(|(name, _)| by_sender(name)));
    for phase in PHASES {
        names.push(format!("{phase}_s"));
        names.extend(by_sender(&format!("{phase}_frame_bytes")));
    }
    names.extend(["in_doubt", "phases_in_doubt"].map(str::to_owned));
    names
}

fn row(label: &str, connection: &Connection) -> Vec<String> {
    let by_sender = |counts: Option<BySender>| {
        let cells = counts.map(|it| [it.client.to_string(), it.server.to_string()]);
        cells.unwrap_or_default()
    };
    let mut cells = vec![text(label)];
    cells.extend(WORDS.map(|(_, read)| text(&read(connection).unwrap_or_default())));
    cells.extend(TIMES.map(|(_, read)| number(read(connection))));
    cells.extend(
        COUNTS
            .iter()
            .flat_map(|(_, read)| by_sender(read(connection))),
    );
    for name in PHASES {
        let found = connection.phases.named().find(|(known, _)| *known == name);
        cells.push(number(found.map(|(_, phase)| phase.duration_s)));
        cells.extend(by_sender(found.map(|(_, phase)| phase.frame_bytes)));
    }
    let doubts = connection.doubts().iter().map(|doubt| &*doubt.figure);
    cells.push(text(&Vec::from_iter(doubts).join(" ")));
    cells.push(text(&connection.phases_in_doubt().join(" ")));
    cells
}

/// As JSON spells it.
fn word(value: impl Serialize) -> Option<String> {
    Some(serde_json::to_value(value).ok()?.as_str()?.to_owned())
}

//! A capture's result file: for the baseline and then the capture, a record of the file and one for
//! each of its connections and of the client's exchanges outside TCP.

use anyhow::{Context, Result};
use serde::Serialize;
use tlscost_host::store::{Reader, Writer};
use tlscost_model::entry::Entry;
use tlscost_model::warning::{Code, Warning};

use super::Recording;

const CAPTURE: &str = "capture";
const BASELINE: &str = "baseline";
const CONNECTION: &str = "connection";
const EXCHANGE: &str = "exchange";

pub fn write(
    writer: &mut Writer,
    capture: &Recording,
    baseline: Option<&Recording>,
    elapsed_s: f64,
) -> Result<()> {
    let recordings = baseline
        .map(|baseline| (BASELINE, baseline))
        .into_iter()
        .chain([(CAPTURE, capture)]);
    for (kind, recording) in recordings {
        writer.append(&record(kind, &recording.overview)?)?;
        for warning in &recording.warnings {
            writer.append(&Entry::Warning(warning.clone()))?;
        }
        for finished in recording.connections.iter() {
            writer.append(&record(CONNECTION, &finished?)?)?;
        }
        for exchange in &recording.others {
            writer.append(&record(EXCHANGE, exchange)?)?;
        }
    }
    writer.append(&Entry::End { elapsed_s })
}

/// The capture, and its baseline.
pub fn read(reader: Reader) -> Result<(Recording, Option<Recording>)> {
    let damaged = format!(
        "{} holds a record that cannot be read",
        reader.path().display()
    );
    let (mut recording, mut baseline) = (Recording::default(), None);
    let (mut is_baseline, mut has_ended) = (false, false);
    for entry in reader {
        match entry? {
            Entry::Record { kind, value } if kind == CONNECTION => {
                let finished = serde_json::from_value(value).with_context(|| damaged.clone())?;
                recording.connections.push(&finished)?;
            }
            Entry::Record { kind, value } if kind == EXCHANGE => {
                let exchange = serde_json::from_value(value).with_context(|| damaged.clone())?;
                recording.others.push(exchange);
            }
            Entry::Record { kind, value } if kind == CAPTURE || kind == BASELINE => {
                if std::mem::replace(&mut is_baseline, kind == BASELINE) {
                    baseline = Some(std::mem::take(&mut recording));
                }
                recording.overview =
                    serde_json::from_value(value).with_context(|| damaged.clone())?;
            }
            Entry::Warning(warning) => recording.warnings.push(warning),
            Entry::End { .. } => has_ended = true,
            _ => {}
        }
    }
    if is_baseline {
        baseline = Some(std::mem::take(&mut recording));
    }
    if !has_ended {
        let message = "The result file is cut short, so connections may be missing.";
        recording
            .warnings
            .push(Warning::new(Code::CutShort, message));
        recording.overview.read_to_end = false;
    }
    Ok((recording, baseline))
}

fn record(kind: &str, value: &impl Serialize) -> Result<Entry> {
    Ok(Entry::Record {
        kind: kind.to_owned(),
        value: serde_json::to_value(value)?,
    })
}

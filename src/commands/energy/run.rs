//! Reads a power log, and saves and loads what it came to.

use std::borrow::Cow;
use std::path::PathBuf;

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};
use tlscost_energy::log::Options;
use tlscost_energy::total::{self, Measured, Question, Span};
use tlscost_host::interrupt;
use tlscost_host::store::{Reader, Writer};
use tlscost_model::entry::{Entry, Header};
use tlscost_model::record::Record;

/// A log, how to read it, and which part of it to sum.
pub struct Request {
    pub file: PathBuf,
    pub options: Options,
    pub question: Question,
}

/// One log's result. Every output is made from this.
pub struct Log {
    pub header: Header,
    pub measured: Measured,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Saved<'a> {
    PowerLog(Box<Cow<'a, Measured>>),
    Pulse(Span),
}

impl Record for Saved<'_> {}

impl Log {
    /// Reads the log that the request names.
    pub fn measure(request: Request, header: Header) -> Result<Self> {
        interrupt::catch()?;
        let measured = total::measure(&request.file, &request.options, request.question)?;
        Ok(Self { header, measured })
    }

    /// Writes all that follows the header.
    pub fn save(&self, mut writer: Writer, elapsed_s: f64) -> Result<()> {
        let whole = Saved::PowerLog(Box::new(Cow::Borrowed(&self.measured)));
        let pulses = self.measured.pulses.iter().copied().map(Saved::Pulse);
        for record in [whole].into_iter().chain(pulses) {
            writer.append(&Entry::of(&record)?)?;
        }
        writer.append(&Entry::End { elapsed_s })
    }

    /// Reads what [`Self::save`] wrote.
    pub fn load(mut reader: Reader) -> Result<Self> {
        let mut found: Option<Measured> = None;
        reader.replay(|entry| {
            match (entry.read()?, entry, &mut found) {
                (Some(Saved::PowerLog(measured)), _, None) => found = Some(measured.into_owned()),
                (Some(Saved::Pulse(pulse)), _, Some(found)) => found.pulses.push(pulse),
                (None, Entry::Warning(warning), Some(found)) => found.warnings.push(warning),
                _ => {}
            }
            Ok(())
        })?;
        let path = reader.path().display();
        Ok(Self {
            measured: found
                .with_context(|| format!("cannot read {path}: it ends before its result"))?,
            header: reader.header.clone(),
        })
    }
}

//! Reads a result file one entry at a time, whatever its size.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::io::{BufRead, BufReader, Read};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, bail, ensure};
use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::Value;
use tlscost_model::FORMAT;
use tlscost_model::analysis::warnings::across_cases;
use tlscost_model::entry::{Entry, Header};
use tlscost_model::record::{DamagedRecord, Record, RunRecord};
use tlscost_model::text::{excerpt, printable};
use tlscost_model::warning::{Code, Warning};

use super::OPENING;
use crate::interrupt::{self, Input};

const MAX_LINE_BYTES: u64 = 64 << 20;
/// Parsed, a value of two bytes may take a hundred.
const MAX_LINE_VALUES: usize = 2_000_000;
const BUFFER_BYTES: usize = 1 << 16;
const BYTE_ORDER_MARK: &[u8] = b"\xef\xbb\xbf";

/// Yields the entries. A torn last line comes as a warning with the code [`Code::TornLine`].
pub struct Reader {
    pub header: Header,
    lines: Lines,
    whole_bytes: u64,
    has_ended: bool,
    /// What there is to say about the header. It comes before the first entry.
    remark: Option<Warning>,
}

#[derive(Debug, thiserror::Error)]
#[error("it is empty, or its run was stopped before it saved anything")]
pub(super) struct NoHeader;

impl Reader {
    pub fn open(path: &Path) -> Result<Self> {
        let open = || -> Result<Self> {
            let mut lines = Lines {
                source: BufReader::with_capacity(BUFFER_BYTES, Input::open(path)?),
                path: path.to_owned(),
                line: Vec::new(),
                number: 0,
                read_bytes: 0,
            };
            lines.advance()?;
            let header = parse_header(&lines.line)?;
            Ok(Self {
                remark: unknown_settings(&lines.line, &header),
                header,
                whole_bytes: lines.read_bytes,
                lines,
                has_ended: false,
            })
        };
        open().with_context(|| format!("cannot read {}", path.display()))
    }

    pub fn path(&self) -> &Path {
        &self.lines.path
    }

    /// Where the last good line that was read ends.
    pub fn whole_bytes(&self) -> u64 {
        self.whole_bytes
    }

    /// Hands each entry to `take`. If that finds a damaged record, the error says where it is.
    pub fn replay(&mut self, mut take: impl FnMut(Entry) -> Result<()>) -> Result<()> {
        while let Some(entry) = self.next() {
            take(entry?).map_err(|error| match error.is::<DamagedRecord>() {
                true => error.context(self.place()),
                false => error,
            })?;
        }
        Ok(())
    }

    /// As [`Entry::read`], for the entry that was read last. An error says where it is.
    pub fn record<R: Record>(&self, entry: &Entry) -> Result<Option<R>> {
        entry.read().with_context(|| self.place())
    }

    fn place(&self) -> String {
        let (path, line) = (self.path().display(), self.lines.number);
        format!("cannot read {path}: line {line}")
    }

    fn read_entry(&mut self) -> Result<Option<Entry>> {
        if !self.lines.advance()? {
            return Ok(None);
        }
        let parsed = match std::str::from_utf8(&self.lines.line) {
            Ok(text) => serde_json::from_str(text),
            Err(_) => serde_json::from_slice(&self.lines.line),
        };
        let error = match parsed {
            Ok(Entry::Record { value, .. }) if has_absurd_count(&value) => {
                bail!(
                    "line {} is damaged: a count is too large",
                    self.lines.number
                )
            }
            Ok(entry) => {
                // The analysis of samples takes these for granted.
                (entry.read::<RunRecord>())
                    .with_context(|| format!("line {}", self.lines.number))?;
                self.whole_bytes = self.lines.read_bytes;
                return Ok(Some(entry));
            }
            Err(error) => error,
        };
        let number = self.lines.number;
        // Valid JSON of the wrong shape is not what a crash leaves behind.
        if error.is_data() || self.lines.advance()? {
            bail!("line {number} is damaged: {}", without_place(&error));
        }
        let message = format!(
            "The last line of {} (line {number}) is torn, as after a crash, and was left out.",
            self.path().display()
        );
        Ok(Some(Entry::Warning(Warning::new(Code::TornLine, message))))
    }
}

impl Iterator for Reader {
    type Item = Result<Entry>;

    fn next(&mut self) -> Option<Result<Entry>> {
        if self.has_ended {
            return None;
        }
        if let Some(remark) = self.remark.take() {
            return Some(Ok(Entry::Warning(remark)));
        }
        let entry = self.read_entry();
        self.has_ended = !matches!(entry, Ok(Some(_)));
        entry
            .with_context(|| format!("cannot read {}", self.path().display()))
            .transpose()
    }
}

/// A later release may add a setting, without which its case would pass for another.
fn unknown_settings(line: &[u8], header: &Header) -> Option<Warning> {
    #[derive(Deserialize)]
    struct Saved<'a> {
        #[serde(borrow)]
        plan: Cases<'a>,
    }
    #[derive(Deserialize)]
    struct Cases<'a> {
        #[serde(borrow)]
        cases: Vec<Keys<'a>>,
    }
    #[derive(Deserialize)]
    struct Keys<'a> {
        #[serde(borrow)]
        settings: BTreeMap<Cow<'a, str>, Option<IgnoredAny>>,
    }
    let line = line.strip_prefix(BYTE_ORDER_MARK).unwrap_or(line);
    let saved: Saved = serde_json::from_slice(line).ok()?;
    let pairs = header.plan.cases.iter().zip(saved.plan.cases);
    let notes = pairs.filter_map(|(case, saved)| {
        let kept = case.settings.fields();
        let set = saved
            .settings
            .into_iter()
            .filter_map(|(key, value)| value.and(Some(key)));
        let keys = Vec::from_iter(set.filter(|key| !kept.contains_key(&**key)));
        let keys = excerpt(keys.join(", ").as_bytes(), 100);
        (!keys.is_empty()).then(|| printable(&format!("{} ({keys})", case.name)))
    });
    across_cases(
        Code::UnknownSetting,
        "The file has settings that this build does not know",
        &Vec::from_iter(notes),
        "The figures were measured with them, but no output shows them. Use the release that made the file.",
    )
}

struct Lines {
    source: BufReader<Input>,
    path: PathBuf,
    line: Vec<u8>,
    number: u64,
    read_bytes: u64,
}

impl Lines {
    /// Moves to the next line that is not blank. False at the end of the file.
    fn advance(&mut self) -> Result<bool> {
        loop {
            self.line.clear();
            self.number += 1;
            let count = (&mut self.source)
                .take(MAX_LINE_BYTES)
                .read_until(b'\n', &mut self.line)? as u64;
            interrupt::check()?;
            ensure!(
                count < MAX_LINE_BYTES,
                "line {} is longer than the limit of 64 MiB",
                self.number
            );
            let mut values = memchr::memchr3_iter(b',', b'[', b'{', &self.line);
            ensure!(
                self.line.len() <= MAX_LINE_VALUES || values.nth(MAX_LINE_VALUES).is_none(),
                "line {} has more than the limit of two million values",
                self.number
            );
            self.read_bytes += count;
            if count == 0 || !self.line.trim_ascii().is_empty() {
                return Ok(count > 0);
            }
        }
    }
}

/// No run counts past the range in which JSON is exact, and sums of such counts would overflow.
fn has_absurd_count(value: &Value) -> bool {
    match value {
        Value::Array(items) => items.iter().any(has_absurd_count),
        Value::Object(fields) => fields.values().any(has_absurd_count),
        _ => value.as_u64() > Some(1 << 53),
    }
}

/// The format is read alone first, since a newer header may have any other shape.
fn parse_header(line: &[u8]) -> Result<Header> {
    #[derive(Deserialize)]
    struct Version {
        format: u64,
    }

    let line = line.strip_prefix(BYTE_ORDER_MARK).unwrap_or(line);
    let Ok(Version { format }) = serde_json::from_slice(line) else {
        return Err(why_no_header(line));
    };
    ensure!(
        format <= u64::from(FORMAT),
        "it has format {format}, from a newer tlscost; this one reads format {FORMAT}. Upgrade to read it"
    );
    serde_json::from_slice(line)
        .map_err(|error| anyhow!("its first line is damaged: {}", without_place(&error)))
}

fn why_no_header(line: &[u8]) -> anyhow::Error {
    // A power cut can leave zeros where the data was to go.
    let written = line.split(|byte| *byte == 0).next().unwrap_or_default();
    let is_cut = !line.ends_with(b"\n") && line[written.len()..].iter().all(|byte| *byte == 0);
    let mut values = serde_json::Deserializer::from_slice(written).into_iter::<IgnoredAny>();
    let is_unfinished = !matches!(values.next(), Some(Ok(_)));
    if is_cut && is_unfinished && (written.starts_with(OPENING) || OPENING.starts_with(written)) {
        return NoHeader.into();
    }
    if line.starts_with(OPENING) {
        return anyhow!("its first line is damaged, or is not ended by a line feed");
    }
    let hint = match line.trim_ascii() {
        b"{" => "it looks like a --json summary. Results are saved with -o FILE",
        [0xff, 0xfe, ..] | [0xfe, 0xff, ..] => "it is UTF-16 text. Save it as UTF-8",
        [0x1f, 0x8b, ..] => "it is compressed. Unpack it with gunzip",
        _ => "those are saved with -o FILE",
    };
    anyhow!("it is not a tlscost result file: {hint}")
}

/// The parser sees one line at a time, so its own line number would mislead.
fn without_place(error: &serde_json::Error) -> String {
    let text = error.to_string();
    let reason = text
        .rsplit_once(" at line ")
        .map_or(&*text, |(reason, _)| reason);
    reason.chars().take(200).collect()
}

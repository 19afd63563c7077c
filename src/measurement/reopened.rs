//! A result file that a run goes on with.

use std::path::Path;

use anyhow::{Result, bail};
use tlscost_engine::schedule::Past;
use tlscost_host::store::{Reader, Writer};
use tlscost_model::UsageError;
use tlscost_model::entry::{Entry, Header};
use tlscost_model::warning::{Code, Warning};

use super::plan_difference;
use crate::measurement::several::environment_differences;

pub struct Reopened {
    writer: Writer,
    reader: Reader,
}

impl Reopened {
    /// Fails unless the run in `path` is the one that `asked` describes. That gets its seed.
    pub fn new(path: &Path, asked: &mut Header) -> Result<Self> {
        let writer = Writer::reopen(path)?;
        let reader = Reader::open(path)?;
        let saved = &reader.header;
        if !asked.flags.contains_key("seed") {
            asked.plan.sampling.seed = saved.plan.sampling.seed;
        }
        if let Some(difference) = plan_difference::find(saved, asked) {
            bail!(UsageError(format!(
                "cannot resume {}, which is from another plan: {difference}. It was begun with: {}",
                path.display(),
                saved.repeat
            )));
        }
        if asked.label.is_some() && asked.label != saved.label {
            let advice = "leave out --label, and rename the results with `tlscost report --label`";
            bail!(UsageError(format!(
                "{} has another label: {advice}",
                path.display()
            )));
        }
        Ok(Self { writer, reader })
    }

    pub fn header(&self) -> &Header {
        &self.reader.header
    }

    /// The entries that go before the next sample.
    pub fn notes_of_break(&self, now: &Header) -> Result<Vec<Entry>> {
        let message =
            "The run was resumed after a break, so its samples were not all taken in one go.";
        let mut notes = vec![
            Entry::record(Past::RESUMED, &now.environment)?,
            Entry::Warning(Warning::new(Code::Resumed, message)),
        ];
        let changes = environment_differences(&self.header().environment, &now.environment);
        if !changes.is_empty() {
            let message = format!(
                "The run went on in another environment, so its figures mix two: {}. Run it again in one.",
                changes.join("; ")
            );
            notes.push(Entry::Warning(Warning::new(
                Code::EnvironmentDiffers,
                message,
            )));
        }
        Ok(notes)
    }

    /// Hands over every whole entry, and drops a torn last line.
    pub fn replay(mut self, mut take: impl FnMut(Entry) -> Result<()>) -> Result<Writer> {
        for entry in &mut self.reader {
            match entry? {
                Entry::Warning(note) if note.code == Code::TornLine => {}
                entry => take(entry)?,
            }
        }
        self.writer.cut_to(self.reader.whole_bytes())?;
        Ok(self.writer)
    }
}

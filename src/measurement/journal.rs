//! A run's entries on their way to the result file and the outputs, from its start or after a break.

use std::path::Path;

use anyhow::Result;
use tlscost_engine::schedule::{self, Past, Sampler};
use tlscost_host::store::Writer;
use tlscost_model::entry::{Entry, Header};
use tlscost_model::warning::Warning;

use super::digest::{Digest, Results, Wanted};
use super::estimate;
use super::reopened::Reopened;
use crate::explain::Explainer;

/// Sees each entry as it comes, between samples.
pub type Watch<'a> = &'a dyn Fn(&Entry);

pub struct Journal<'a> {
    header: Header,
    writer: Option<Writer>,
    digest: Digest,
    past: Past,
    explainer: Explainer,
    watch: Watch<'a>,
    /// Entries that go before the next sample.
    pending: Vec<Entry>,
}

/// What came of a run that got as far as sampling.
pub struct Outcome {
    pub results: Results,
    /// Why it ended early. The results hold what was measured until then.
    pub stopped_by: Option<anyhow::Error>,
}

impl<'a> Journal<'a> {
    pub fn begin(
        header: Header,
        writer: Option<Writer>,
        wanted: Wanted,
        watch: Watch<'a>,
    ) -> Result<Self> {
        Ok(Self {
            digest: Digest::new(&[&header], wanted)?,
            past: Past::new(&header.plan),
            explainer: Explainer::default(),
            header,
            writer,
            watch,
            pending: Vec::new(),
        })
    }

    /// Takes up the run in `path`, if it is the one that `asked` describes. That gets its seed.
    pub fn reopen(
        path: &Path,
        asked: &mut Header,
        wanted: Wanted,
        watch: Watch<'a>,
    ) -> Result<Self> {
        let reopened = Reopened::new(path, asked)?;
        let mut journal = Self::begin(reopened.header().clone(), None, wanted, watch)?;
        journal.pending = reopened.notes_of_break(asked)?;
        let writer = reopened.replay(|entry| {
            journal.past.add(&entry);
            journal.explainer.note(&journal.header, &entry);
            watch(&entry);
            journal.digest.add(0, &entry)
        })?;
        journal.writer = Some(writer);
        Ok(journal)
    }

    pub fn has_ended(&self) -> bool {
        self.past.has_ended()
    }

    pub fn measure(mut self, notes: Vec<Warning>, sampler: &mut dyn Sampler) -> Outcome {
        let mut keep = |entry: &Entry| {
            // Saved first, so that no output shows a sample that the file lacks.
            self.writer
                .as_mut()
                .map(|writer| writer.append(entry))
                .transpose()?;
            (self.watch)(entry);
            self.digest.add(0, entry)
        };
        let mut sink = |entry: &Entry| {
            let splits = self.explainer.before(&self.header, entry)?;
            splits.iter().chain([entry]).try_for_each(&mut keep)
        };
        let mut first = self
            .pending
            .into_iter()
            .chain(notes.into_iter().map(Entry::Warning));
        let plan = &self.header.plan;
        let timing = estimate::timing(plan, self.header.setup_s);
        let ended = (first.try_for_each(|entry| sink(&entry)))
            .and_then(|()| schedule::resume(plan, timing, self.past, sampler, &mut sink));
        Outcome {
            results: self.digest.finish(),
            stopped_by: ended.err(),
        }
    }

    pub fn finish(self) -> Outcome {
        Outcome {
            results: self.digest.finish(),
            stopped_by: None,
        }
    }
}

//! Hands what the generator finds to the analysis and to the result file.

use anyhow::Result;
use tlscost_engine::load::Sink;
use tlscost_engine::load::record::{Record, Shape};
use tlscost_host::store::Writer;
use tlscost_model::entry::{Entry, Header};
use tlscost_model::warning::Warning;

use super::Outcome;
use crate::commands::load::summary::Analysis;
use crate::measurement::energy::{Request, WindowEnergy};
use crate::measurement::reopened::Reopened;

pub struct Journal<F> {
    energy: WindowEnergy,
    writer: Option<Writer>,
    analysis: Analysis,
    on_window: F,
    /// These three are of what the file held before a break.
    pub shape: Option<Shape>,
    pub next_slot: u64,
    /// The time in counted windows.
    pub earlier_s: f64,
}

impl<F: FnMut()> Journal<F> {
    pub fn new(
        header: &Header,
        writer: Option<Writer>,
        energy: &Request,
        on_window: F,
    ) -> Result<Self> {
        Ok(Self {
            energy: WindowEnergy::new(header, energy)?,
            writer,
            analysis: Analysis::new(header.clone()),
            on_window,
            shape: None,
            next_slot: 0,
            earlier_s: 0.0,
        })
    }

    pub fn reopen(reopened: Reopened, energy: &Request, on_window: F) -> Result<Self> {
        let mut journal = Self::new(reopened.header(), None, energy, on_window)?;
        journal.writer = Some(reopened.replay(|entry| journal.recall(entry))?);
        Ok(journal)
    }

    pub fn has_ended(&self) -> bool {
        self.analysis.elapsed_s.is_some()
    }

    /// Takes any entry but the generator's own records.
    pub fn enter(&mut self, entry: Entry) -> Result<()> {
        let saved = self.writer.as_mut().map(|writer| writer.append(&entry));
        match entry {
            Entry::Warning(warning) => self.analysis.warn(warning),
            Entry::End { elapsed_s } => self.analysis.elapsed_s = Some(elapsed_s),
            _ => {}
        }
        saved.unwrap_or(Ok(()))
    }

    pub fn finish(mut self, stopped_by: Option<anyhow::Error>) -> Outcome {
        for record in self.energy.flush() {
            self.analysis.add(record);
        }
        let mut summary = self.analysis.finish();
        self.energy.conclude(&mut summary);
        Outcome {
            summary,
            stopped_by,
        }
    }

    fn recall(&mut self, entry: Entry) -> Result<()> {
        let Some(record) = entry.read()? else {
            return self.enter(entry);
        };
        match &record {
            Record::Shape(shape) => self.shape = Some(shape.clone()),
            Record::Window(window) if window.elapsed_s > 0.0 => {
                self.next_slot = self.next_slot.max(window.slot.saturating_add(1));
                self.earlier_s += window.elapsed_s;
            }
            _ => {}
        }
        self.record(record)
    }
}

impl<F: FnMut()> Sink for Journal<F> {
    fn record(&mut self, record: Record) -> Result<()> {
        if matches!(&record, Record::Window(window) if window.elapsed_s > 0.0) {
            (self.on_window)();
        }
        let saved = (self.writer.as_mut()).map(|writer| writer.append(&Entry::of(&record)?));
        if let Some(record) = self.energy.add(record) {
            self.analysis.add(record);
        }
        saved.unwrap_or(Ok(()))
    }

    fn warn(&mut self, warning: Warning) -> Result<()> {
        self.enter(Entry::Warning(warning))
    }
}

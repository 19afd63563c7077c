//! Hands what the generator finds to the result file and to the analysis.

use anyhow::Result;
use tlscost_engine::load::Sink;
use tlscost_engine::load::record::{Record, Shape};
use tlscost_model::entry::{Entry, Header};
use tlscost_model::summary::Summary;
use tlscost_model::warning::Warning;

use crate::commands::load::summary::{Analysis, Load};
use crate::measurement::energy::{Request, WindowEnergy};
use crate::measurement::journal::{Journal, Recall};

/// The windows so far, from before a break too.
pub struct Windows<'a> {
    energy: WindowEnergy,
    analysis: Analysis,
    on_window: &'a dyn Fn(),
    pub shape: Option<Shape>,
    pub next_slot: u64,
    /// The time in counted windows.
    pub counted_s: f64,
}

impl<'a> Windows<'a> {
    pub fn new(header: &Header, energy: &Request, on_window: &'a dyn Fn()) -> Result<Self> {
        Ok(Self {
            energy: WindowEnergy::new(header, energy)?,
            analysis: Analysis::new(header.clone()),
            on_window,
            shape: None,
            next_slot: 0,
            counted_s: 0.0,
        })
    }

    pub fn finish(mut self) -> Summary<Load> {
        for record in self.energy.flush() {
            self.analysis.add(record);
        }
        let mut summary = self.analysis.finish();
        self.energy.conclude(&mut summary);
        summary
    }

    fn add(&mut self, record: Record) {
        match &record {
            Record::Shape(shape) => self.shape = Some(shape.clone()),
            Record::Window(window) if window.elapsed_s > 0.0 => {
                self.next_slot = self.next_slot.max(window.slot.saturating_add(1));
                self.counted_s += window.elapsed_s;
                (self.on_window)();
            }
            _ => {}
        }
        if let Some(record) = self.energy.add(record) {
            self.analysis.add(record);
        }
    }
}

impl Recall for Windows<'_> {
    fn recall(&mut self, entry: Entry) -> Result<()> {
        match (entry.read()?, entry) {
            (Some(record), _) => self.add(record),
            (_, Entry::Warning(warning)) => self.analysis.warn(warning),
            (_, Entry::End { elapsed_s }) => self.analysis.elapsed_s = Some(elapsed_s),
            _ => {}
        }
        Ok(())
    }
}

/// What cannot be saved still reaches the analysis.
pub struct Saving<'a, 'b>(pub Journal, pub &'a mut Windows<'b>);

impl Saving<'_, '_> {
    pub fn enter(&mut self, entry: Entry) -> Result<()> {
        self.0.save(&entry).and(self.1.recall(entry))
    }
}

impl Sink for Saving<'_, '_> {
    fn record(&mut self, record: Record) -> Result<()> {
        let saved = self.0.save_record(&record);
        self.1.add(record);
        saved
    }

    fn warn(&mut self, warning: Warning) -> Result<()> {
        self.enter(Entry::Warning(warning))
    }
}

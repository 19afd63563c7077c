//! Where the server's counters come from.

use anyhow::Result;

use crate::analysis::load::Counters;
use crate::host::counters::{Reading, Watcher};
use crate::lab::{Lab, Subject};
use crate::model::summary::Warning;

/// What the user asked to watch. Without it, the lab is watched if there is one.
pub enum Watched {
    Process(u32),
    Remote { place: String, token: String },
}

pub struct Watch<'a> {
    source: Option<Source<'a>>,
    /// Why counters stopped coming. It is given once.
    pub trouble: Option<Warning>,
}

pub enum Source<'a> {
    Process(Watcher),
    Remote(Box<Lab>),
    Lab(&'a mut Lab),
}

impl Watched {
    pub fn open<'a>(&self) -> Result<Source<'a>> {
        Ok(match self {
            Self::Process(pid) => Source::Process(Watcher::new(*pid)?),
            Self::Remote { place, token } => {
                let mut lab = Lab::connect(place, token)?;
                lab.counters(Subject::Watched)?;
                Source::Remote(Box::new(lab))
            }
        })
    }

    pub fn kind(&self) -> Counters {
        match self {
            Self::Process(_) => Counters::Process,
            Self::Remote { .. } => Counters::RemoteProcess,
        }
    }
}

impl<'a> Watch<'a> {
    pub fn new(source: Option<Source<'a>>) -> Self {
        Self {
            source,
            trouble: None,
        }
    }

    pub fn is_on(&self) -> bool {
        self.source.is_some()
    }

    pub fn read(&mut self) -> Option<Reading> {
        self.read_lab_as(Subject::Lab)
    }

    /// Has a lab first give back the memory that it does not use.
    pub fn read_at_rest(&mut self) -> Option<Reading> {
        self.read_lab_as(Subject::TrimmedLab)
    }

    fn read_lab_as(&mut self, subject: Subject) -> Option<Reading> {
        let reading = match self.source.as_mut()? {
            Source::Process(watcher) => Ok(watcher.read()),
            Source::Remote(lab) => lab.counters(Subject::Watched),
            Source::Lab(lab) => lab.counters(subject),
        };
        let (code, cause) = match reading {
            Ok(reading) if reading.tree.is_some() => return Some(reading),
            Ok(_) => (
                "watched_process_ended",
                "The watched process ended".to_owned(),
            ),
            Err(error) => (
                "counters_lost",
                format!("The counters were lost ({error:#})"),
            ),
        };
        let message = format!("{cause}, so the server's figures cover only the windows before.");
        self.trouble = Some(Warning::new(code, message));
        self.source = None;
        None
    }
}

//! Where the server's counters come from.

use anyhow::Result;
use tlscost_model::warning::{Code, Warning};

use super::record::Counters;
use crate::counters::{Reading, Watcher};
use crate::lab::{Lab, Lost, Subject};

/// What the user asked to watch. Without it, the lab is watched if there is one.
pub enum Watched {
    Process(u32),
    Remote { place: String, token: String },
}

pub struct Watch<'a> {
    source: Option<Source>,
    /// The target, if it is a lab. It is asked at each reading, so that its loss ends the run.
    lab: Option<&'a mut Lab>,
    /// Why counters stopped coming. It is given once.
    pub trouble: Option<Warning>,
}

pub enum Source {
    Process(Box<Watcher>),
    Remote(Box<Lab>),
    Lab,
}

impl Watched {
    pub fn open(&self) -> Result<Source> {
        Ok(match self {
            Self::Process(pid) => Source::Process(Box::new(Watcher::new(*pid)?)),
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
    pub fn new(source: Option<Source>, lab: Option<&'a mut Lab>) -> Self {
        Self {
            source: source.or(lab.is_some().then_some(Source::Lab)),
            lab,
            trouble: None,
        }
    }

    pub fn is_on(&self) -> bool {
        self.source.is_some()
    }

    /// Fails if the lab is lost.
    pub fn read(&mut self) -> Result<Option<Reading>> {
        self.read_lab_as(Subject::Lab)
    }

    /// Has a lab first give back the memory that it does not use.
    pub fn read_at_rest(&mut self) -> Result<Option<Reading>> {
        self.read_lab_as(Subject::TrimmedLab)
    }

    fn read_lab_as(&mut self, subject: Subject) -> Result<Option<Reading>> {
        let of_lab = match self.lab.as_mut().map(|lab| lab.counters(subject)) {
            Some(Err(error)) if error.is::<Lost>() => return Err(error),
            answer => answer,
        };
        let reading = match (&mut self.source, of_lab) {
            (Some(Source::Process(watcher)), _) => Ok(watcher.read()),
            (Some(Source::Remote(lab)), _) => lab.counters(Subject::Watched),
            (Some(Source::Lab), Some(reading)) => reading,
            _ => return Ok(None),
        };
        let (code, cause) = match reading {
            Ok(reading) if reading.tree.is_some() => return Ok(Some(reading)),
            Ok(_) => (
                Code::WatchedProcessEnded,
                "The watched process ended".to_owned(),
            ),
            Err(error) => (
                Code::CountersLost,
                format!("The counters were lost ({error:#})"),
            ),
        };
        let message = format!("{cause}, so the server's figures cover only the windows before.");
        self.trouble = Some(Warning::new(code, message));
        self.source = None;
        Ok(None)
    }
}

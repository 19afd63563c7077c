//! The server's counters over the control channel.

use std::time::Duration;

use anyhow::{Context, Result, bail};
use serde::{Deserialize, Serialize};

use super::handle::{Lab, UnexpectedAnswer};
use super::messages::{Answer, Command};
use crate::counters::{self, Reading, Watcher};

/// Short, since a run waits for each answer.
const ANSWER_LIMIT: Duration = Duration::from_secs(5);

/// Whose counters are wanted. No message can name a process.
#[derive(Clone, Copy, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Subject {
    Lab,
    /// The lab, once it has given back the memory that it does not use.
    TrimmedLab,
    /// The process of `serve --watch`, or else the lab.
    Watched,
}

impl Lab {
    pub fn counters(&mut self, subject: Subject) -> Result<Reading> {
        match self.ask(&Command::Counters(subject), ANSWER_LIMIT)? {
            Answer::Counters(reading) => Ok(*reading),
            _ => bail!(UnexpectedAnswer),
        }
    }
}

pub struct Watchers {
    own: Option<Watcher>,
    pub watched: Option<Watcher>,
}

impl Watchers {
    pub fn new() -> Self {
        Self {
            own: Watcher::new(std::process::id()).ok(),
            watched: None,
        }
    }

    pub fn read(&self, subject: Subject) -> Result<Answer> {
        if matches!(subject, Subject::TrimmedLab) {
            counters::release_free_memory();
        }
        let watched = (self.watched.as_ref()).filter(|_| matches!(subject, Subject::Watched));
        let watcher = watched.or(self.own.as_ref());
        let watcher = watcher.context("its machine has no /proc to read counters from")?;
        Ok(Answer::Counters(Box::new(watcher.read())))
    }
}

//! When a connection's packets passed, in bounded room, for the energy models.

use super::moment::{Nanos, seconds_between};
use crate::model::sample::Burst;
use crate::model::trace::BySender;

const MAX_BURSTS: usize = 1024;
const FIRST_PAUSE: Nanos = 1_000_000;

#[derive(Clone, Copy)]
struct Run {
    start: Nanos,
    end: Nanos,
    bytes: BySender,
}

pub struct Activity {
    runs: Vec<Run>,
    /// Packets closer than this share a burst. It doubles whenever the bursts are too many.
    pause: Nanos,
}

impl Default for Activity {
    fn default() -> Self {
        Self {
            runs: Vec::new(),
            pause: FIRST_PAUSE,
        }
    }
}

impl Activity {
    pub fn add(&mut self, at: Nanos, bytes: BySender) {
        self.append(Run {
            start: at,
            end: at,
            bytes,
        });
        while self.runs.len() > MAX_BURSTS {
            self.pause = self.pause.saturating_mul(2);
            std::mem::take(&mut self.runs)
                .into_iter()
                .for_each(|run| self.append(run));
        }
    }

    pub fn bursts(&self, start: Nanos, orient: impl Fn(BySender) -> BySender) -> Vec<Burst> {
        let burst = |run: &Run| Burst {
            start_s: seconds_between(start, run.start),
            end_s: seconds_between(start, run.end),
            sent_bytes: orient(run.bytes).client,
            received_bytes: orient(run.bytes).server,
        };
        self.runs.iter().map(burst).collect()
    }

    fn append(&mut self, run: Run) {
        match self.runs.last_mut() {
            Some(last) if run.start.saturating_sub(last.end) <= self.pause => {
                last.end = last.end.max(run.end);
                last.bytes += run.bytes;
            }
            _ => self.runs.push(run),
        }
    }
}

//! When a connection's packets passed, in bounded room, for the energy models.

use tlscost_model::sample::Burst;
use tlscost_model::trace::BySender;

use crate::moment::{Nanos, seconds_between};

const FIRST_PAUSE: Nanos = 1_000_000;
/// No built-in radio rests in a pause this short, so merging bursts across it costs no accuracy.
const SHORT_PAUSE: Nanos = 128_000_000;
const MAX_CLOSE_BURSTS: usize = 1024;
/// Enough for a packet every ten seconds, for a week.
const MAX_BURSTS: usize = 65_536;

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
        while self.runs.len() > self.room() {
            self.pause = self.pause.saturating_mul(2);
            let mut runs = std::mem::take(&mut self.runs);
            runs.sort_by_key(|run| run.start);
            runs.into_iter().for_each(|run| self.append(run));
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

    fn room(&self) -> usize {
        if self.pause < SHORT_PAUSE {
            MAX_CLOSE_BURSTS
        } else {
            MAX_BURSTS
        }
    }

    fn append(&mut self, run: Run) {
        let is_close = |end: Nanos, start: Nanos| start.saturating_sub(end) <= self.pause;
        match self.runs.last_mut() {
            // A file's packets need not be in order of time.
            Some(last) if is_close(last.end, run.start) && is_close(run.end, last.start) => {
                last.start = last.start.min(run.start);
                last.end = last.end.max(run.end);
                last.bytes += run.bytes;
            }
            _ => self.runs.push(run),
        }
    }
}

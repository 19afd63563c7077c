//! Notices when the whole generator stands still, as when it is stopped or its CPU quota runs out.

use std::sync::{Arc, Mutex, PoisonError};
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};

const PERIOD: Duration = Duration::from_millis(20);
/// A thread that sleeps this much gets a core sooner than that, even on a busy machine.
const LEAST_STALL: Duration = Duration::from_millis(50);

/// It beats on a thread of its own, which no request pays for, and which ends when it is dropped.
pub struct Pulse(Arc<Mutex<Beats>>);

struct Beats {
    last: Instant,
    stalled: Duration,
}

impl Pulse {
    pub fn start() -> Result<Self> {
        let beats = Arc::new(Mutex::new(Beats {
            last: Instant::now(),
            stalled: Duration::ZERO,
        }));
        let shared = Arc::downgrade(&beats);
        let keep_beating = move || {
            while shared.upgrade().map(|beats| beat(&beats)).is_some() {
                thread::sleep(PERIOD);
            }
        };
        (thread::Builder::new().spawn(keep_beating)).context("cannot start a thread")?;
        Ok(Self(beats))
    }

    /// How long the process has stood still since the start.
    pub fn stalled(&self) -> Duration {
        beat(&self.0)
    }
}

fn beat(beats: &Mutex<Beats>) -> Duration {
    let mut beats = beats.lock().unwrap_or_else(PoisonError::into_inner);
    let now = Instant::now();
    let late = (now - std::mem::replace(&mut beats.last, now)).saturating_sub(PERIOD);
    if late >= LEAST_STALL {
        beats.stalled += late;
    }
    beats.stalled
}

//! Notices when the whole generator stands still, as when it is stopped or its CPU quota runs out.

use std::sync::{Arc, Mutex};
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use tlscost_host::lock;

const PERIOD: Duration = Duration::from_millis(20);
/// A thread that sleeps this much gets a core sooner than that, even on a busy machine.
const LEAST_STALL: Duration = Duration::from_millis(50);

/// It ticks on a thread of its own, which no request pays for, and which ends when it is dropped.
pub struct StallDetector(Arc<Mutex<Ticks>>);

struct Ticks {
    last: Instant,
    stalled: Duration,
}

impl StallDetector {
    pub fn start() -> Result<Self> {
        let ticks = Arc::new(Mutex::new(Ticks {
            last: Instant::now(),
            stalled: Duration::ZERO,
        }));
        let shared = Arc::downgrade(&ticks);
        let keep_ticking = move || {
            while shared.upgrade().map(|ticks| tick(&ticks)).is_some() {
                thread::sleep(PERIOD);
            }
        };
        (thread::Builder::new().spawn(keep_ticking)).context("cannot start a thread")?;
        Ok(Self(ticks))
    }

    /// How long the process has stood still since the start.
    pub fn stalled(&self) -> Duration {
        tick(&self.0)
    }
}

fn tick(ticks: &Mutex<Ticks>) -> Duration {
    let mut ticks = lock(ticks);
    let now = Instant::now();
    let late = (now - std::mem::replace(&mut ticks.last, now)).saturating_sub(PERIOD);
    if late >= LEAST_STALL {
        ticks.stalled += late;
    }
    ticks.stalled
}

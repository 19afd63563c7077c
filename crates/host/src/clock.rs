//! Clocks that the standard library lacks.

use std::time::{Duration, SystemTime, UNIX_EPOCH};

use rustix::time::{ClockId, clock_gettime};

/// The CPU time, user and system, that the calling thread has used.
///
/// This is a system call, some forty times dearer than `Instant::now`: keep it out of callbacks.
pub fn thread_cpu() -> Duration {
    Duration::try_from(clock_gettime(ClockId::ThreadCPUTime)).unwrap_or_default()
}

/// The wall clock, in seconds since 1970.
pub fn unix_s() -> f64 {
    let elapsed = SystemTime::now().duration_since(UNIX_EPOCH);
    elapsed.unwrap_or_default().as_secs_f64()
}

//! Wakes the loop when its next timer is due.

use std::io;
use std::time::{Duration, Instant};

use mio::{Events, Registry};

/// A signal may land just before the wait, or on another thread.
const LONGEST_WAIT: Duration = Duration::from_millis(200);

fn time_until(due: Option<Instant>, now: Instant) -> Duration {
    due.map_or(LONGEST_WAIT, |due| {
        due.saturating_duration_since(now).min(LONGEST_WAIT)
    })
}

/// A timer in the kernel. epoll's own time-out is rounded up to a millisecond, which would show in
/// a set delay, and is set up anew for every wait.
#[cfg(target_os = "linux")]
pub struct WakeTimer {
    timer: std::os::fd::OwnedFd,
    expires_at: Option<Instant>,
}

#[cfg(target_os = "linux")]
impl WakeTimer {
    const TOKEN: mio::Token = mio::Token(usize::MAX);

    pub fn new(registry: &Registry) -> io::Result<Self> {
        use std::os::fd::AsRawFd;

        use rustix::time::{TimerfdClockId, TimerfdFlags, timerfd_create};

        let timer = timerfd_create(TimerfdClockId::Monotonic, TimerfdFlags::CLOEXEC)?;
        let source = &mut mio::unix::SourceFd(&timer.as_raw_fd());
        registry.register(source, Self::TOKEN, mio::Interest::READABLE)?;
        Ok(Self {
            timer,
            expires_at: None,
        })
    }

    /// Makes sure that a wait ends by `due`, and gives the time-out that it still needs for that.
    pub fn set(&mut self, due: Option<Instant>) -> io::Result<Option<Duration>> {
        use rustix::time::{Itimerspec, TimerfdTimerFlags, Timespec, timerfd_settime};

        if (self.expires_at).is_none_or(|at| due.is_some_and(|due| due < at)) {
            let now = Instant::now();
            // Zero would turn the timer off.
            let left = time_until(due, now).max(Duration::from_nanos(1));
            let once = Itimerspec {
                it_interval: Timespec::default(),
                it_value: Timespec::try_from(left).unwrap_or_default(),
            };
            timerfd_settime(&self.timer, TimerfdTimerFlags::empty(), &once)?;
            self.expires_at = Some(now + left);
        }
        Ok(None)
    }

    /// False if no timer can be due.
    pub fn has_expired(&mut self, events: &Events) -> bool {
        let has_expired = events.iter().any(|event| event.token() == Self::TOKEN);
        self.expires_at.take_if(|_| has_expired);
        has_expired
    }
}

#[cfg(not(target_os = "linux"))]
pub struct WakeTimer;

#[cfg(not(target_os = "linux"))]
impl WakeTimer {
    pub fn new(_: &Registry) -> io::Result<Self> {
        Ok(Self)
    }

    pub fn set(&mut self, due: Option<Instant>) -> io::Result<Option<Duration>> {
        Ok(Some(time_until(due, Instant::now())))
    }

    pub fn has_expired(&mut self, _: &Events) -> bool {
        true
    }
}

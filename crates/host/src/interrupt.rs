//! Ctrl-C and the other signals that ask for an end, turned into a flag that long loops look at.

use std::fs::File;
use std::io::{self, Read};
use std::os::unix::fs::OpenOptionsExt;
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::time::Duration;

use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::time::{ClockId, clock_gettime};
use signal_hook::consts::{
    SIGALRM, SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2, SIGXCPU, SIGXFSZ,
};
use signal_hook::{flag, low_level};
use tlscost_model::Interrupted;

pub const EXIT_STATUS: u8 = 130;

/// `timeout` and some launchers signal both the process and its group. That is one request.
const ECHO_MS: u64 = 250;

/// A closed terminal, a batch system or a limit sends these. Each is left alone if it is ignored, as
/// SIGHUP is under `nohup`, or has a handler, as SIGALRM has under the fuzzer.
const OTHER_ENDINGS: [i32; 6] = [SIGHUP, SIGQUIT, SIGUSR1, SIGUSR2, SIGALRM, SIGXCPU];

static IS_CAUGHT: AtomicBool = AtomicBool::new(false);
/// On the monotonic clock, or 0 until then.
static RAISED_AT_MS: AtomicU64 = AtomicU64::new(0);

/// After this, a signal ends the process with [`EXIT_STATUS`], until [`catch`] is called.
pub fn install() -> io::Result<()> {
    static IS_INSTALLED: AtomicBool = AtomicBool::new(false);
    if IS_INSTALLED.swap(true, Ordering::Relaxed) {
        return Ok(());
    }
    let others = OTHER_ENDINGS
        .into_iter()
        .filter(|signal| has_default_action(*signal));
    for signal in [SIGINT, SIGTERM].into_iter().chain(others) {
        // SAFETY: the handler uses only atomics, `clock_gettime` and `_exit`, which are signal-safe.
        unsafe { low_level::register(signal, on_signal) }?;
    }
    // Once this signal is caught, passing `ulimit -f` is an error and not the process's end.
    flag::register(SIGXFSZ, Arc::default()).map(drop)
}

/// After this, the first signal only raises the flag. A later one ends the process at once.
pub fn catch() -> io::Result<()> {
    IS_CAUGHT.store(true, Ordering::SeqCst);
    install()
}

fn has_default_action(signal: i32) -> bool {
    // SAFETY: all zeros is a valid `sigaction`, and without a new action the call only fills it in.
    unsafe {
        let mut action: libc::sigaction = std::mem::zeroed();
        libc::sigaction(signal, std::ptr::null(), &mut action) == 0
            && action.sa_sigaction == libc::SIG_DFL
    }
}

fn on_signal() {
    let now = Duration::try_from(clock_gettime(ClockId::Monotonic)).unwrap_or_default();
    let now_ms = (now.as_millis() as u64).max(1);
    let first = RAISED_AT_MS.compare_exchange(0, now_ms, Ordering::SeqCst, Ordering::SeqCst);
    // Another thread may have stored a time just after ours.
    let is_second = first.is_err_and(|first_ms| now_ms.abs_diff(first_ms) > ECHO_MS);
    if is_second || !IS_CAUGHT.load(Ordering::SeqCst) {
        low_level::exit(EXIT_STATUS.into());
    }
}

pub fn is_raised() -> bool {
    RAISED_AT_MS.load(Ordering::Relaxed) != 0
}

pub fn check() -> Result<(), Interrupted> {
    if is_raised() {
        Err(Interrupted)
    } else {
        Ok(())
    }
}

/// A file that ends at Ctrl-C, also if it is a silent pipe. [`check`] tells that from its real end.
pub struct Input(pub File);

impl Input {
    pub fn open(path: &Path) -> io::Result<Self> {
        // Opening a named pipe would wait for its writer.
        let mut options = File::options();
        options.read(true).custom_flags(libc::O_NONBLOCK);
        options.open(path).map(Self)
    }
}

impl Read for Input {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        const PATIENCE: Timespec = Timespec {
            tv_sec: 0,
            tv_nsec: 100_000_000,
        };
        while !is_raised() {
            match poll(&mut [PollFd::new(&self.0, PollFlags::IN)], Some(&PATIENCE)) {
                Ok(0) | Err(rustix::io::Errno::INTR) => {}
                _ => return self.0.read(buffer),
            }
        }
        Ok(0)
    }
}

//! Ctrl-C and SIGTERM, turned into a flag that long loops look at.

use std::fs::File;
use std::io::{self, Read};
use std::os::unix::fs::OpenOptionsExt;
use std::path::Path;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, LazyLock};

use rustix::event::{PollFd, PollFlags, Timespec, poll};
use signal_hook::consts::{SIGINT, SIGTERM, SIGXFSZ};
use signal_hook::flag;

use crate::model::Interrupted;

pub const EXIT_STATUS: u8 = 130;

static RAISED: LazyLock<Arc<AtomicBool>> = LazyLock::new(Arc::default);
static ENDS_AT_ONCE: LazyLock<Arc<AtomicBool>> = LazyLock::new(|| Arc::new(true.into()));

/// After this, a signal ends the process with [`EXIT_STATUS`], until [`catch`] is called.
pub fn install() -> io::Result<()> {
    // Handlers that were set twice would take the first signal for the second.
    static IS_INSTALLED: AtomicBool = AtomicBool::new(false);
    if IS_INSTALLED.swap(true, Ordering::Relaxed) {
        return Ok(());
    }
    for signal in [SIGINT, SIGTERM] {
        flag::register_conditional_shutdown(signal, EXIT_STATUS.into(), ENDS_AT_ONCE.clone())?;
        flag::register(signal, RAISED.clone())?;
        flag::register(signal, ENDS_AT_ONCE.clone())?;
    }
    // Once this signal is caught, passing `ulimit -f` is an error and not the process's end.
    flag::register(SIGXFSZ, Arc::default()).map(drop)
}

/// After this, the first signal only raises the flag. A second ends the process at once.
pub fn catch() -> io::Result<()> {
    ENDS_AT_ONCE.store(is_raised(), Ordering::SeqCst);
    install()
}

pub fn is_raised() -> bool {
    RAISED.load(Ordering::Relaxed)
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

//! Ctrl-C and SIGTERM, turned into a flag that long loops look at.

use std::io;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, LazyLock};

use signal_hook::consts::{SIGINT, SIGTERM};

use crate::model::Interrupted;

pub const EXIT_STATUS: u8 = 130;

static RAISED: LazyLock<Arc<AtomicBool>> = LazyLock::new(Arc::default);

/// After this, the first signal only raises the flag. A second ends the process at once.
pub fn catch() -> io::Result<()> {
    // Handlers that were set twice would take the first signal for the second.
    static IS_CAUGHT: AtomicBool = AtomicBool::new(false);
    if IS_CAUGHT.swap(true, Ordering::Relaxed) {
        return Ok(());
    }
    for signal in [SIGINT, SIGTERM] {
        signal_hook::flag::register_conditional_shutdown(
            signal,
            EXIT_STATUS.into(),
            RAISED.clone(),
        )?;
        signal_hook::flag::register(signal, RAISED.clone())?;
    }
    Ok(())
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

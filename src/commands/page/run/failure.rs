//! Why one load of a page gave no figures.

use tlscost_model::sample::{Cause, Fault};

const PHASE: &str = "load";

#[derive(Debug, thiserror::Error)]
pub enum LoadError {
    #[error("timed out; --timeout sets the limit")]
    TimedOut,
    /// With the browser's name for the error.
    #[error("the page did not load: {0}")]
    Navigation(String),
    #[error("the server answered with HTTP status {0}")]
    Status(u16),
    #[error("the browser did not get every object of the page")]
    MissingObjects,
}

/// A failure of the browser itself, which its error output may explain.
#[derive(Debug, thiserror::Error)]
pub enum BrowserError {
    #[error("the browser did not start")]
    NotStarted,
    #[error("the browser opened no tab")]
    NoTab,
    #[error("the browser refused {method}: {reason}")]
    Refused { method: String, reason: String },
    #[error("the browser ended")]
    Ended,
    #[error("the browser did not close")]
    NotClosed,
    #[error("the browser wrote no network log")]
    NoLog,
    #[error("the browser's network log is not understood")]
    UnreadableLog,
    #[error("the browser's network log has no clock")]
    LogWithoutClock,
}

/// `last_error` is the last line of the browser's error output.
pub fn fault(error: &anyhow::Error, last_error: impl FnOnce() -> Option<String>) -> Fault {
    let cause = match error.downcast_ref() {
        Some(LoadError::TimedOut) => Cause::Timeout,
        Some(LoadError::Navigation(name)) if name.contains("ERR_CERT") => Cause::Certificate,
        Some(LoadError::Status(_)) => Cause::Status,
        Some(LoadError::MissingObjects) => Cause::Mismatch,
        _ => Cause::Other,
    };
    let line = error.is::<BrowserError>().then(last_error).flatten();
    let line = line.map(|line| format!(": {line}")).unwrap_or_default();
    Fault::new(PHASE, cause, format!("{error:#}{line}"))
}

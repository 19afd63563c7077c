//! This machine: its clocks, its description, its limits and its signals.
//!
//! This crate is internal to `tlscost`: any release may change it.

pub mod clock;
pub mod files;
pub mod interrupt;
pub mod machine;
pub mod program;
pub mod store;

use std::sync::{Mutex, MutexGuard, PoisonError};

/// Never panics, so that a library's callback can use it.
pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

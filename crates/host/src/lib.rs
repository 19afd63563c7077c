//! This machine: its clocks, its description, its limits and its signals.
//!
//! This crate is internal to `tlscost`: any release may change it.

pub mod clock;
pub mod files;
pub mod interrupt;
pub mod machine;
pub mod program;
pub mod store;

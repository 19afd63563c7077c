//! This machine: its clocks, its description, its limits and its signals.

pub mod clock;
pub mod counters;
pub mod files;
pub mod interrupt;
pub mod machine;
pub mod program;

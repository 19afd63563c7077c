//! `tlscost serve`.

pub mod args;
pub mod run;

//! `tlscost exec`.

pub mod args;
pub mod run;
pub mod runner;

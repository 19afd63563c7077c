//! `tlscost page`.

pub mod args;
pub mod browser;
pub mod run;

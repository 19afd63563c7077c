//! `tlscost run`.

pub mod args;
#[allow(clippy::module_inception, reason = "every command has a `run`")]
pub mod run;

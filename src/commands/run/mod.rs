//! `tlscost run`.

pub mod args;
pub mod run;

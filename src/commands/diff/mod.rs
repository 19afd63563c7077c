//! `tlscost diff`.

pub mod args;
pub mod change;
pub mod run;
pub mod summary;
pub mod view;

//! `tlscost load`.

pub mod args;
pub mod run;
pub mod summary;
pub mod view;

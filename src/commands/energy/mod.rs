//! `tlscost energy`.

pub mod args;
pub mod view;

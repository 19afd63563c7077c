//! `tlscost crypto`.

pub mod args;
pub mod primitives;
pub mod run;
pub mod summary;
pub mod view;

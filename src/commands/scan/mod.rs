//! `tlscost scan`.

pub mod args;
pub mod run;
pub mod scanner;
pub mod summary;
pub mod view;

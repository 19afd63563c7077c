//! A capture's summary for people. The terminal and the page show the same tables.

pub mod csv;
pub mod html;
mod tables;
pub mod terminal;

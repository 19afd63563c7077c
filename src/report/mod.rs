//! A summary as text for people. Nothing here prints.

mod breakdown;
mod cost_table;
pub mod ladder;
mod layout;
pub mod terminal;

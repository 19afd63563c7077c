//! A summary as text for people. Nothing here prints.

pub mod advise;
mod breakdown;
mod browser;
pub mod capture;
pub mod check;
mod cost_table;
pub mod crypto;
pub mod csv;
pub mod diff;
pub mod energy;
pub mod exec;
pub mod html;
mod journey;
pub mod ladder;
pub mod layout;
pub mod load;
pub mod markdown;
pub mod scan;
mod table;
pub mod terminal;
mod wording;

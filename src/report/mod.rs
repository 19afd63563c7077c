//! A summary as text for people. Nothing here prints.

pub mod advise;
mod breakdown;
pub mod capture;
pub mod check;
mod cost_table;
pub mod crypto;
pub mod csv;
pub mod diff;
pub mod energy;
pub mod exec;
pub mod html;
pub mod ladder;
pub mod layout;
pub mod load;
pub mod markdown;
mod page;
mod pages;
pub mod scan;
pub mod terminal;

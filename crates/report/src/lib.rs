//! A summary as text for people. Nothing here prints.
//!
//! This crate is internal to `tlscost`: any release may change it.

pub mod csv;
pub mod html;
pub mod ladder;
pub mod layout;
pub mod table;
pub mod wording;

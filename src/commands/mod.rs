//! One thin module a command, joining the parts below. Nothing here prints.

pub mod run;
pub mod serve;

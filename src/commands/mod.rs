//! One thin module a command, joining the parts below. Nothing here prints.

pub mod advise;
pub mod capture;
pub mod check;
pub mod crypto;
pub mod diff;
pub mod energy;
pub mod exec;
pub mod load;
pub mod page;
pub mod report;
pub mod run;
pub mod scan;
pub mod serve;

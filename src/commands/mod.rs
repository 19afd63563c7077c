//! One thin module a command, joining the parts below. Nothing here prints.

pub mod advise;
pub mod capture;
pub mod check;
pub mod crypto;
pub mod diff;
pub mod energy;
pub mod exec;
pub mod link_child;
pub mod list;
pub mod load;
pub mod manual;
pub mod page;
pub mod report;
pub mod run;
pub mod scan;
pub mod schema;
pub mod serve;

//! Finds the cheapest configuration that a policy allows: screen all on loopback, confirm the
//! leaders on fresh samples over the link, and rank those.

pub mod args;
pub mod run;
pub mod summary;
pub mod view;
mod answer;
mod assumptions;
mod configuration;
mod cycle;
mod extra;
mod field;
mod job;
mod ledger;
mod naming;
mod protection;
mod rank;
mod shortlist;
mod tie;
mod today;

pub use extra::Extra;
pub use field::Field;
pub use job::Job;
pub use ledger::Ledger;
pub use rank::conclude;
pub use shortlist::shortlist;
pub use today::Today;

//! Finds the cheapest configuration that a policy allows: screen all on loopback, confirm the
//! leaders on fresh samples over the link, and rank those.

mod answer;
mod configuration;
mod field;
mod job;
mod ledger;
mod naming;
mod rank;
mod shortlist;
mod today;

pub use field::Field;
pub use job::Job;
pub use ledger::Ledger;
pub use rank::conclude;
pub use shortlist::shortlist;
pub use today::Today;

//! Finds the cheapest configuration that a policy allows: screen all on loopback, confirm the
//! leaders on fresh samples over the link, and rank those.

mod answer;
mod configuration;
mod job;
mod ledger;
mod policy;
mod rank;
mod shortlist;
mod today;

pub use job::Job;
pub use ledger::Ledger;
pub use policy::Policy;
pub use rank::conclude;
pub use shortlist::{Field, shortlist};
pub use today::Today;

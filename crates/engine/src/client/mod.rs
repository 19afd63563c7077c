//! Our own client: connections, and the probe that takes one sample at a time with them.

pub mod connection;
pub mod fault;
mod idle;
mod link_report;
pub mod mismatch;
pub mod offers;
mod options;
mod priming;
mod probe;
mod redirect;
mod requests;
mod resolver;
pub mod route;
mod setup;
mod step;
mod transfer;
mod visit;

pub use options::{LabChoice, Options};
pub use probe::Probe;
pub use resolver::{Found, Pin, Resolver};
pub use setup::Setup;
pub use step::Step;

//! Our own client: connections, and the probe that takes one sample at a time with them.

pub mod connection;
mod crossing;
pub mod fault;
mod idle;
mod job;
mod leg;
pub mod mismatch;
pub mod offers;
mod options;
mod priming;
mod probe;
mod redirect;
mod resolver;
pub mod route;
mod setup;
mod step;
mod visit;

pub use options::{LabChoice, Options};
pub use probe::Probe;
pub use resolver::{Found, Pin, Resolver};
pub use setup::Setup;
pub use step::Step;

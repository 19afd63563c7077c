//! One TCP connection: its packets counted, its bytes put in order, and its phases.

mod delivery;
pub mod flow;
pub mod offload;
mod opening;
mod path;
mod phases;
mod probes;
pub mod reassembly;

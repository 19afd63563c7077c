//! One TCP connection: its packets counted, and its bytes put in order.

mod delivery;
pub mod flow;
pub mod offload;
mod opening;
mod path;
mod probes;
pub mod reassembly;

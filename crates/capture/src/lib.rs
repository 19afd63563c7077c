//! From packets to connections, each with its trace.
//!
//! ```text
//! file -> link -> packet -> analyser -> flow -> delivery -> conversation -> session -> timeline
//! ```
//!
//! [`Analyser`] takes packets, and [`Streams`] one connection's bytes where no packets are seen.
//!
//! This crate is internal to `tlscost`: any release may change it.

mod activity;
mod analyser;
mod blind;
pub mod cases;
pub mod connection;
mod conversation;
mod delivery;
mod duplicates;
pub mod file;
mod flow;
mod fragments;
mod framing;
mod http2;
mod keys;
mod layer;
pub mod link;
mod moment;
mod negotiation;
pub mod offload;
mod opening;
pub mod others;
pub mod overview;
mod packet;
mod path;
mod phases;
mod probes;
#[cfg(test)]
mod properties;
mod readings;
mod reassembly;
mod secrets;
mod session;
pub mod spool;
mod ssl2;
mod start;
mod streams;
mod timeline;
pub mod traffic;
mod tunnel;
pub mod vantage;

pub use analyser::{Analyser, Finished, MAX_OPEN};
pub use keys::Keys;
pub use moment::Nanos;
pub use streams::Streams;

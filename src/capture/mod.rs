//! From packets to connections, each with its trace.
//!
//! ```text
//! file -> packet -> analyser -> flow -> delivery -> conversation -> session -> timeline
//! ```
//!
//! [`Analyser`] takes packets, and [`Streams`] one connection's bytes where no packets are seen.

mod activity;
mod analyser;
mod blind;
pub mod cases;
pub mod connection;
mod conversation;
mod delivery;
pub mod file;
mod flow;
mod framing;
mod keys;
pub mod link;
mod moment;
mod negotiation;
mod others;
pub mod overview;
mod packet;
mod phases;
#[cfg(test)]
mod properties;
mod reassembly;
mod secrets;
mod session;
pub mod spool;
mod start;
mod streams;
pub mod summary;
mod timeline;
mod traffic;

pub use analyser::{Analyser, Finished, MAX_OPEN};
pub use keys::Keys;
pub use moment::Nanos;
pub use streams::Streams;

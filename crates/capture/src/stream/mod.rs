//! A connection's bytes in order: what they carry, and the timeline that follows from that.

pub mod conversation;
pub mod http2;
pub mod phases;
pub mod readings;
mod start;
pub mod streams;
pub mod timeline;

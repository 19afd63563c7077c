//! The TLS in a connection: its records, what the handshake agreed, and decryption with a key log.

mod framing;
pub mod keys;
pub mod negotiation;
mod secrets;
pub mod session;
pub mod ssl2;

//! The adapter around OpenSSL. Nothing outside this folder names one of its types.
//!
//! This crate is internal to `tlscost`: any release may change it.

mod authority;
mod certificate;
mod client;
mod context;
pub mod control;
mod credentials;
pub mod decrypt;
mod error;
mod ffi;
pub mod heap;
mod identity;
pub mod inspect;
pub mod key_log;
mod keys;
pub mod library;
mod names;
mod notes;
mod psk;
mod recorder;
mod server;
mod session;
mod srp;
pub mod suites;
mod transport;
pub mod weakness;
pub mod wire;

pub use authority::{Authority, smallest_chain_bytes};
pub use certificate::PathWatch;
pub use client::{Client, ClientSetup, Ticket};
pub use context::{ConfOption, check_option};
pub use credentials::{Trust, key_pin};
pub use error::Error;
pub use identity::{Format, Identity, Reading};
pub use psk::Psk;
pub use server::{Server, ServerSetup};
pub use session::Session;

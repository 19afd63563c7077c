//! The TLS libraries beside each other, and against real peers.

mod algorithms;
pub mod at_hand;
mod clients;
mod comparing;
mod mbedtls;
mod pairs;
mod refusals;
mod rustls;
mod standalone;
mod witnesses;
mod wolfssl;
mod workloads;

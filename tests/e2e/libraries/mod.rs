//! The TLS libraries beside each other, and against real peers.

mod algorithms;
mod at_hand;
mod clients;
mod mbedtls;
mod pairs;
mod refusals;
mod rustls;
mod standalone;
mod witnesses;
mod wolfssl;
mod workloads;

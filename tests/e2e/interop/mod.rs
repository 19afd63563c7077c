//! tlscost against other TLS implementations, all on loopback.
//!
//! Run with `cargo test --test e2e interop:: -- --ignored`. `.ci/packages/interop.txt` lists the Debian
//! packages that they need, besides Go 1.24 or later.

pub mod harness;

// Our client against their servers.
mod apache;
mod gnutls_serv;
mod go;
mod late_handshakes;
mod like_curl;
mod nginx;
mod nginx_bytes;

// Their clients against our lab server.
pub mod curl;
mod gnutls_cli;
mod mbedtls;
pub mod s_client;

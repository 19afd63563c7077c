//! Measures what TLS costs over plaintext. `docs/architecture.md` is the map of these modules.

mod advise;
mod analysis;
mod browser;
mod capture;
mod cli;
mod client;
mod commands;
mod energy;
mod exec;
mod host;
mod http;
mod lab;
mod link;
mod model;
mod net;
mod plan;
mod policy;
mod primitives;
mod report;
mod scan;
mod schedule;
mod stats;
mod store;
mod tls;
mod wire;

fn main() -> std::process::ExitCode {
    tls::library::init();
    cli::main()
}

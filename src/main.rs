//! Measures what TLS costs over plaintext. `docs/architecture.md` is the map of these modules.

mod analysis;
mod cli;
mod client;
mod commands;
mod host;
mod http;
mod lab;
mod model;
mod net;
mod plan;
mod report;
mod schedule;
mod stats;
mod tls;
mod wire;

fn main() -> std::process::ExitCode {
    tls::library::init();
    cli::main()
}

//! Measures what TLS costs over plaintext. `docs/architecture.md` is the map of the code.

mod budget;
mod cli;
mod commands;
mod comparison;
mod explain;
mod flags;
mod measurement;
mod plan;
mod policy;
mod primitives;
mod study;

fn main() -> std::process::ExitCode {
    tlscost_tls::library::init();
    cli::main()
}

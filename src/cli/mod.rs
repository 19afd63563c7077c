//! The command line: flags in, text and an exit status out. The only code that prints.

mod flags;
mod list;
mod output;
mod progress;
mod run;
mod schema;
mod serve;

use std::process::ExitCode;

use anyhow::Result;
use clap::{Parser, Subcommand};

use crate::host::{interrupt, machine};
use crate::model::{Interrupted, UsageError};
use crate::tls::ConfOption;
use crate::{commands, lab};

/// Measures what TLS costs over plaintext: in time, bytes, CPU and memory, and where that cost goes.
#[derive(Parser)]
#[command(version, max_term_width = 100, after_help = EXAMPLES)]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

const EXAMPLES: &str = "\
Examples:
  tlscost run                          compare plaintext and TLS on this machine
  tlscost run https://example.com/     see where one connection's time and bytes go
  tlscost help run                     every flag of a command";

#[derive(Subcommand)]
enum Command {
    Run(Box<run::Args>),
    Serve(Box<serve::Args>),
    List(list::Args),
    Schema(schema::Args),
    #[command(name = lab::CHILD_COMMAND, hide = true)]
    LabChild {
        #[arg(long)]
        openssl_option: Vec<ConfOption>,
    },
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Status {
    Done = 0,
    NotMeasured = 1,
    Usage = 2,
    Interrupted = interrupt::EXIT_STATUS as isize,
}

pub fn main() -> ExitCode {
    let status = execute(Cli::parse().command).unwrap_or_else(|error| explain(&error));
    ExitCode::from(status as u8)
}

fn execute(command: Command) -> Result<Status> {
    machine::raise_open_file_limit();
    match command {
        Command::Run(args) => run::execute(*args),
        Command::Serve(args) => serve::execute(*args),
        Command::List(args) => list::execute(&args),
        Command::Schema(args) => schema::execute(&args),
        // The parent reports whatever goes wrong between the two.
        Command::LabChild { openssl_option } => Ok(commands::serve::serve_parent(openssl_option)
            .map_or(Status::NotMeasured, |()| Status::Done)),
    }
}

/// Tells the user of an error, and picks the exit status for it.
fn explain(error: &anyhow::Error) -> Status {
    if error.is::<Interrupted>() {
        return Status::Interrupted;
    }
    output::tell("error", &format!("{error:#}"));
    if error.is::<UsageError>() {
        Status::Usage
    } else {
        Status::NotMeasured
    }
}

/// Fails with a usage error unless `holds`.
fn require(holds: bool, message: &str) -> Result<(), UsageError> {
    if holds {
        Ok(())
    } else {
        Err(UsageError(message.to_owned()))
    }
}

#[cfg(test)]
mod tests {
    use clap::CommandFactory;

    #[test]
    fn the_flags_are_consistent() {
        super::Cli::command().debug_assert();
    }
}

//! The command line: flags in, text and an exit status out. The only code that prints.

#[cfg(feature = "fuzz")]
#[path = "../../fuzz/cli.rs"]
pub mod fuzz;
pub mod output;
pub mod progress;

use std::ffi::OsString;
use std::process::ExitCode;

use anyhow::Result;
use clap::{CommandFactory, FromArgMatches, Parser, Subcommand};
use tlscost_engine::lab;
use tlscost_host::{interrupt, machine};
use tlscost_model::{Interrupted, UsageError};
use tlscost_tls::ConfOption;

use crate::commands;
use crate::commands::advise::args as advise;
use crate::commands::capture::args as capture;
use crate::commands::check::args as check;
use crate::commands::crypto::args as crypto;
use crate::commands::diff::args as diff;
use crate::commands::energy::args as energy;
use crate::commands::exec::args as exec;
use crate::commands::load::args as load;
use crate::commands::page::args as page;
use crate::commands::run::args as run;
use crate::commands::scan::args as scan;
use crate::commands::serve::args as serve;
use crate::commands::{link_child, list, manual, report, schema};
use crate::study;

/// Measures what TLS costs over plaintext: in time, bytes, CPU, memory and energy
#[derive(Parser)]
#[command(version, max_term_width = 100, after_help = EXAMPLES)]
pub struct Cli {
    #[command(subcommand)]
    command: Command,
}

pub const EXAMPLES: &str = "\
Examples:
  tlscost run                          compare plaintext and TLS on this machine
  tlscost run https://example.com/     see where one connection's time and bytes go
  tlscost help run                     every flag of a command";

// Building every command's flags would take longer than a short run.
#[derive(Subcommand)]
#[command(defer = true)]
enum Command {
    Run(Box<run::Args>),
    Serve(Box<serve::Args>),
    Load(Box<load::Args>),
    Exec(Box<exec::Args>),
    Page(Box<page::Args>),
    Capture(Box<capture::Args>),
    Energy(Box<energy::Args>),
    Crypto(Box<crypto::Args>),
    Scan(Box<scan::Args>),
    Check(Box<check::Args>),
    Advise(Box<advise::Args>),
    Report(Box<report::Args>),
    Diff(Box<diff::Args>),
    List(list::Args),
    Schema(schema::Args),
    Completions(manual::CompletionsArgs),
    Man(manual::ManArgs),
    #[command(name = lab::CHILD_COMMAND, hide = true)]
    LabChild {
        #[arg(long)]
        openssl_option: Vec<ConfOption>,
        #[arg(long, default_value = "127.0.0.1")]
        listen: std::net::IpAddr,
    },
    #[command(hide = true)]
    LinkChild(link_child::Args),
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Status {
    Done = 0,
    NotMeasured = 1,
    Usage = 2,
    OverLimit = 3,
    Interrupted = interrupt::EXIT_STATUS as isize,
}

pub fn main() -> ExitCode {
    if std::env::args_os()
        .nth(1)
        .is_some_and(|command| command == "check")
    {
        return check::main();
    }
    let outcome = (interrupt::install().map_err(Into::into))
        .and_then(|()| study::arguments())
        .and_then(|arguments| parse(arguments).map_or_else(|text| show(&text), execute));
    let status = outcome.unwrap_or_else(|error| explain(&error));
    ExitCode::from(status as u8)
}

fn parse(arguments: Vec<OsString>) -> Result<Command, clap::Error> {
    let mut cli = Cli::command();
    // The list of commands needs their descriptions, which come with their flags.
    if (arguments.get(1)).is_none_or(|name| cli.find_subcommand(name).is_none()) {
        cli.build();
    }
    Command::from_arg_matches_mut(&mut cli.try_get_matches_from(arguments)?)
}

/// Prints help, the version or a complaint about the flags.
fn show(text: &clap::Error) -> Result<Status> {
    let printed = text.print();
    if text.use_stderr() {
        return Ok(Status::Usage);
    }
    output::unless_unread(printed).map(|()| Status::Done)
}

fn execute(command: Command) -> Result<Status> {
    machine::raise_open_file_limit();
    match command {
        Command::Run(args) => run::execute(*args),
        Command::Serve(args) => serve::execute(*args),
        Command::Load(args) => load::execute(*args),
        Command::Exec(args) => exec::execute(*args),
        Command::Page(args) => page::execute(*args),
        Command::Capture(args) => capture::execute(*args),
        Command::Energy(args) => energy::execute(*args),
        Command::Crypto(args) => crypto::execute(*args),
        Command::Scan(args) => scan::execute(*args),
        Command::Advise(args) => advise::execute(*args),
        Command::Report(args) => report::execute(*args),
        Command::Diff(args) => diff::execute(*args),
        Command::Check(_) => unreachable!("check parses its own command line"),
        Command::LinkChild(args) => link_child::execute(args),
        Command::List(args) => list::execute(&args),
        Command::Schema(args) => schema::execute(&args),
        Command::Completions(args) => manual::completions(&args),
        Command::Man(args) => manual::man(&args),
        // The parent reports whatever goes wrong between the two.
        Command::LabChild {
            openssl_option,
            listen,
        } => Ok(commands::serve::run::serve_parent(openssl_option, listen)
            .map_or(Status::NotMeasured, |()| Status::Done)),
    }
}

/// Tells the user of an error, and picks the exit status for it.
pub fn explain(error: &anyhow::Error) -> Status {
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
pub fn require(holds: bool, message: &str) -> Result<(), UsageError> {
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

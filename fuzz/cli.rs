//! Compiled into `cli`, whose parts are private: a whole command, run within this process.

#![allow(dead_code, reason = "only the fuzzer calls it")]

use clap::Parser;

use super::{Cli, execute, explain};
use crate::study;

pub fn command(words: &[&str]) {
    let words = ["tlscost"].iter().chain(words).map(Into::into).collect();
    let outcome =
        study::expand(words).and_then(|words| execute(Cli::try_parse_from(words)?.command));
    outcome.unwrap_or_else(|error| explain(&error));
}

//! Compiled into `cli`, whose parts are private: a whole command, run within this process.

#![allow(dead_code, reason = "only the fuzzer calls it")]

use super::{execute, explain};

pub fn command(words: &[&str]) {
    let words = ["tlscost"].iter().chain(words).map(Into::into).collect();
    execute(words).unwrap_or_else(|error| explain(&error));
}

//! Flags that come from a file: a study, or the result file of a run that is resumed.

pub mod built_in;
pub mod clashes;
mod file;
mod recorded;
mod secrets;

use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use anyhow::Result;
use clap::parser::ValueSource;
use clap::{Arg, ArgMatches, Command, CommandFactory};

pub use self::recorded::{Invocation, flags, repeat, repeat_with};
use crate::cli::{Cli, require};

const TAKE_STUDIES: [&str; 2] = ["run", "load"];
/// The program and the command come before the flags.
const FIRST_FLAG: usize = 2;

static ARGUMENTS: OnceLock<Vec<OsString>> = OnceLock::new();

/// The command line, with any study file turned into flags.
pub fn arguments() -> Result<Vec<OsString>> {
    let typed = Vec::from_iter(std::env::args_os());
    let arguments = expand(typed.clone())?;
    clashes::check(&typed, &arguments)?;
    Ok(ARGUMENTS.get_or_init(|| arguments).clone())
}

/// Parses a command line, with the study or the resumed run that it names.
#[allow(dead_code)]
pub fn parse(cli: Command, typed: Vec<OsString>) -> Result<(ArgMatches, Invocation)> {
    let arguments = expand(typed.clone())?;
    clashes::check(&typed, &arguments)?;
    ARGUMENTS.get_or_init(|| arguments.clone());
    Ok((cli.try_get_matches_from(arguments)?, Invocation(flags())))
}

pub fn expand(mut arguments: Vec<OsString>) -> Result<Vec<OsString>> {
    if (arguments.get(1)).is_some_and(|command| TAKE_STUDIES.iter().any(|name| command == name)) {
        built_in::add(&mut arguments)?;
        add_study(&mut arguments)?;
        let recalled = Line::parse(&arguments).map(|line| recorded::recall(&line));
        arguments.splice(
            FIRST_FLAG..FIRST_FLAG,
            recalled.transpose()?.into_iter().flatten(),
        );
    }
    Ok(arguments)
}

fn add_study(arguments: &mut Vec<OsString>) -> Result<()> {
    let studies = studies_in(arguments);
    require(studies.len() <= 1, "give one study file at a time")?;
    let Some(path) = studies.first() else {
        return Ok(());
    };
    // A flag's value may have the same text as the file's name.
    let without_study = (FIRST_FLAG..arguments.len())
        .filter(|&index| arguments[index] == path.as_os_str())
        .map(|index| [&arguments[..index], &arguments[index + 1..]].concat())
        .find(|rest| studies_in(rest).is_empty());
    if let Some(rest) = without_study
        && let Some(line) = Line::parse(&rest)
    {
        let words = file::read(path, &line)?;
        *arguments = [&rest[..FIRST_FLAG], &words, &rest[FIRST_FLAG..]].concat();
    }
    Ok(())
}

fn studies_in(arguments: &[OsString]) -> Vec<PathBuf> {
    let Some(line) = Line::parse(arguments) else {
        return Vec::new();
    };
    let is_study = |word: &&OsStr| {
        let text = word.to_string_lossy().to_lowercase();
        !text.contains("://") && (text.ends_with(".toml") || Path::new(word).is_file())
    };
    let positionals = line.given().filter(|arg| arg.is_positional());
    let words = positionals.flat_map(|arg| line.values(arg));
    words.filter(is_study).map(PathBuf::from).collect()
}

/// A command line as far as it parses. Its mistakes are left for the real parse to report.
struct Line {
    command: Command,
    matches: ArgMatches,
}

impl Line {
    fn parse(arguments: &[OsString]) -> Option<Self> {
        let cli = Cli::command();
        let mut command = cli.find_subcommand(arguments.get(1)?)?.clone();
        command.build();
        let lenient = command.clone().ignore_errors(true);
        let matches = lenient.try_get_matches_from(&arguments[1..]).ok()?;
        Some(Self { command, matches })
    }

    fn given(&self) -> impl Iterator<Item = &Arg> {
        self.command.get_arguments().filter(|arg| self.has(arg))
    }

    fn has(&self, arg: &Arg) -> bool {
        self.matches.value_source(arg.get_id().as_str()) == Some(ValueSource::CommandLine)
    }

    fn values(&self, arg: &Arg) -> impl Iterator<Item = &OsStr> {
        self.matches
            .get_raw(arg.get_id().as_str())
            .into_iter()
            .flatten()
    }

    fn find(&self, wanted: &str) -> Option<&Arg> {
        self.command.get_arguments().find(|arg| name(arg) == wanted)
    }
}

/// The flag without its dashes, which is also its key in a file.
fn name(arg: &Arg) -> &str {
    arg.get_long().unwrap_or(arg.get_id().as_str())
}

/// One word of a command line that gives `arg` this value, whatever the value begins with.
fn word(arg: &Arg, value: Option<&OsStr>) -> OsString {
    let mut word = OsString::from(match (arg.get_long(), arg.get_short()) {
        (Some(long), _) => format!("--{long}"),
        (None, Some(short)) => format!("-{short}"),
        (None, None) => String::new(),
    });
    if let Some(value) = value {
        word.push(if arg.is_positional() { "" } else { "=" });
        word.push(value);
    }
    word
}

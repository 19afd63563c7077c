//! The values that a command's flags were given, on the command line or by a file.

use std::collections::BTreeMap;
use std::ffi::OsString;

use clap::builder::{Resettable, ValueParser};
use clap::error::ErrorKind;
use clap::parser::ValueSource;
use clap::{Arg, ArgMatches, Command};
use tlscost_model::UsageError;

/// One command, and the text of each value that it was given.
pub(super) struct Given {
    pub command: Command,
    /// By the flag's name.
    values: BTreeMap<String, Vec<OsString>>,
    /// The flags that came from a file, each with that file's name.
    supplied: BTreeMap<String, String>,
}

impl Given {
    /// What the command line gave. `command` must be built.
    pub fn typed(command: Command, matches: &ArgMatches) -> Self {
        let is_typed = |arg: &&Arg| {
            matches.value_source(arg.get_id().as_str()) == Some(ValueSource::CommandLine)
        };
        let typed = command.get_arguments().filter(is_typed);
        Self {
            values: typed
                .map(|arg| (name(arg).to_owned(), texts(arg, matches)))
                .collect(),
            command,
            supplied: BTreeMap::new(),
        }
    }

    /// A command line as far as it parses. Its mistakes are left for the real parse to report.
    pub fn so_far(cli: &Command, words: &[OsString]) -> Option<Self> {
        let mut command = cli.find_subcommand(words.get(1)?)?.clone();
        command.build();
        let lenient = command.clone().ignore_errors(true);
        let matches = lenient.try_get_matches_from(&words[1..]).ok()?;
        Some(Self::typed(command, &matches))
    }

    /// The flags that a file may name.
    pub fn flags(&self) -> impl Iterator<Item = &Arg> {
        (self.command.get_arguments()).filter(|arg| name(arg) != "help")
    }

    pub fn flag(&self, wanted: &str) -> Option<&Arg> {
        self.flags().find(|arg| name(arg) == wanted)
    }

    /// None if the flag was not given.
    pub fn values(&self, flag: &str) -> Option<&[OsString]> {
        self.values.get(flag).map(Vec::as_slice)
    }

    pub fn all(&self) -> impl Iterator<Item = (&Arg, &[OsString])> {
        self.flags()
            .filter_map(|arg| Some((arg, self.values(name(arg))?)))
    }

    /// Gives a flag the values that the file `source` has for it.
    pub fn supply(&mut self, flag: &str, values: Vec<OsString>, source: &str) {
        if !values.is_empty() {
            self.values.insert(flag.to_owned(), values);
            self.supplied.insert(flag.to_owned(), source.to_owned());
        }
    }

    /// What a switch, or a flag whose value may be left out, means when it stands alone.
    pub fn alone(&self, arg: &Arg) -> Vec<OsString> {
        let lenient = self
            .command
            .clone()
            .ignore_errors(true)
            .no_binary_name(true);
        let matches = lenient.try_get_matches_from([dashed(arg)]);
        matches.map_or(Vec::new(), |matches| texts(arg, &matches))
    }

    /// Makes the files' values the defaults of this command within `cli`.
    pub fn set_defaults(&self, cli: Command) -> Command {
        if self.supplied.is_empty() {
            return cli;
        }
        let command = self.command.clone().mut_args(|arg| {
            // To clap a default is no value, so `check_together` takes over what flags require.
            let arg = arg.requires(Resettable::Reset);
            match self.values(name(&arg)) {
                Some(values) if self.supplied.contains_key(name(&arg)) => {
                    arg.env(None).default_values(values)
                }
                _ => arg,
            }
        });
        cli.mut_subcommand(self.command.get_name(), |_| command)
    }

    /// Asks clap whether the flags and the files' keys go together, by their names alone.
    pub fn check_together(&self) -> Result<(), UsageError> {
        let Some(source) = self.supplied.values().next() else {
            return Ok(());
        };
        let takes_values = |arg: &Arg| arg.get_action().takes_values();
        let command = self
            .command
            .clone()
            .mut_args(|arg| match takes_values(&arg) {
                true => arg.value_parser(ValueParser::os_string()),
                false => arg,
            });
        let names = self.all().map(|(arg, _)| match takes_values(arg) {
            _ if arg.is_positional() => "value".to_owned(),
            true => format!("{}=value", dashed(arg)),
            false => dashed(arg),
        });
        let clashes = [
            ErrorKind::MissingRequiredArgument,
            ErrorKind::ArgumentConflict,
        ];
        match command.no_binary_name(true).try_get_matches_from(names) {
            Err(error) if clashes.contains(&error.kind()) => {
                let text = error.to_string();
                let reason = text.split("\n\n").next().unwrap_or_default();
                let words = Vec::from_iter(reason.trim_start_matches("error:").split_whitespace());
                Err(UsageError(format!(
                    "{source}, with the flags: {}",
                    words.join(" ")
                )))
            }
            _ => Ok(()),
        }
    }
}

fn texts(arg: &Arg, matches: &ArgMatches) -> Vec<OsString> {
    let raw = matches.get_raw(arg.get_id().as_str());
    raw.into_iter().flatten().map(OsString::from).collect()
}

/// The flag without its dashes, which is also its key in a file.
pub(super) fn name(arg: &Arg) -> &str {
    arg.get_long().unwrap_or(arg.get_id().as_str())
}

/// The flag as it is typed. Empty for a positional argument.
pub(super) fn dashed(arg: &Arg) -> String {
    match (arg.get_long(), arg.get_short()) {
        (Some(long), _) => format!("--{long}"),
        (None, Some(short)) => format!("-{short}"),
        (None, None) => String::new(),
    }
}

//! The command line as a result file records it: what was measured, without secrets.

use std::ffi::{OsStr, OsString};
use std::path::Path;

use anyhow::Result;
use clap::Arg;
use tlscost_host::program;
use tlscost_host::store::Reader;
use tlscost_model::FORMAT;
use tlscost_model::entry::{Flags, Header};
use tlscost_model::plan::Plan;
use tlscost_tls::library;

use super::secrets::{self, HIDDEN};
use super::{ARGUMENTS, Line, name, word};
use crate::cli::{output, require};
use crate::flags::FileFlags;

/// Flags that say what becomes of the results, and change no measurement.
const ABOUT_OUTPUT: [&str; 13] = [
    "output", "force", "resume", "label", "csv", "html", "markdown", "pcap", "json", "quiet",
    "verbose", "budget", "dry-run",
];

/// What the user asked of a command, as its result file records it.
#[derive(Clone, Default)]
pub struct Invocation(pub(super) Flags);

#[allow(dead_code)]
impl Invocation {
    /// The flags that shape the measurements, without secrets.
    pub fn flags(&self) -> &Flags {
        &self.0
    }

    /// The command that repeats the measurements, quoted for a shell.
    pub fn repeat(&self) -> String {
        repeat_with(&self.0)
    }

    /// The header for a run that starts now.
    pub fn header(&self, plan: Plan, files: &FileFlags) -> Header {
        Header {
            format: FORMAT,
            label: files.label.clone(),
            repeat: self.repeat(),
            flags: self.0.clone(),
            plan,
            environment: library::environment(),
            ..Header::default()
        }
    }
}

/// The flags of this process that shape its measurements.
pub fn flags() -> Flags {
    own_line().as_ref().map(flags_of).unwrap_or_default()
}

/// The command that repeats this process's measurements, quoted for a shell.
pub fn repeat() -> String {
    repeat_with(&flags())
}

pub fn repeat_with(flags: &Flags) -> String {
    let Some(line) = own_line() else {
        return String::new();
    };
    let mut words = vec!["tlscost".to_owned(), line.command.get_name().to_owned()];
    let mut args: Vec<&Arg> = line.command.get_arguments().collect();
    args.sort_by_key(|arg| (takes_the_rest(arg), !arg.is_positional()));
    for arg in args {
        let Some(values) = flags.get(name(arg)) else {
            continue;
        };
        let flag = word(arg, None).to_string_lossy().into_owned();
        words.extend(takes_the_rest(arg).then(|| "--".to_owned()));
        words.extend(values.is_empty().then(|| flag.clone()));
        words.extend(values.iter().map(|value| match quote(value) {
            quoted if arg.is_positional() => quoted,
            quoted if value.starts_with('-') || arg.is_require_equals_set() => {
                format!("{flag}={quoted}")
            }
            quoted => format!("{flag} {quoted}"),
        }));
    }
    words.join(" ")
}

/// For a `--resume` that names nothing to measure but secrets: the other flags, from its file.
pub fn recall(line: &Line) -> Result<Vec<OsString>> {
    let value_of = |flag| {
        line.values(line.find(flag).filter(|arg| line.has(arg))?)
            .next()
    };
    let path = value_of("resume").and(value_of("output"));
    let given = flags_of(line);
    let holds_secret = |values: &Vec<String>| values.iter().any(|value| value.contains(HIDDEN));
    // Whatever is wrong with the file is reported once the run opens it.
    let reader = path.and_then(|path| Reader::open(Path::new(path)).ok());
    let Some(reader) = reader.filter(|reader| {
        reader.header.plan.command == line.command.get_name() && given.values().all(holds_secret)
    }) else {
        return Ok(Vec::new());
    };
    let mut words = Vec::new();
    for (flag, values) in &reader.header.flags {
        let is_wanted = !given.contains_key(flag) && !ABOUT_OUTPUT.contains(&flag.as_str());
        // A token may come from the environment, and `--lab` asks for it if not.
        let Some(arg) = line.find(flag).filter(|_| is_wanted && flag != "token") else {
            continue;
        };
        let message = format!(
            "secrets are not saved, so --resume needs them again. Fill in each {HIDDEN} of: {} --resume -o {}",
            reader.header.repeat,
            reader.path().display()
        );
        require(!holds_secret(values), &message)?;
        let message = format!(
            "a process id may have passed to another process, so --resume needs the whole command \
             again, with today's --watch: {} --resume -o {}",
            reader.header.repeat,
            reader.path().display()
        );
        require(flag != "watch", &message)?;
        words.extend(values.is_empty().then(|| word(arg, None)));
        let values = values
            .iter()
            .filter(|value| !(arg.is_positional() && value.starts_with('-')));
        words.extend(values.map(|value| word(arg, Some(OsStr::new(value)))));
    }
    // The file now decides what is contacted, so say what that is.
    if value_of("quiet").is_none() {
        output::tell("note", &format!("resuming {}", reader.header.repeat));
    }
    Ok(words)
}

fn own_line() -> Option<Line> {
    Line::parse(ARGUMENTS.get()?)
}

fn flags_of(line: &Line) -> Flags {
    let measuring = line
        .given()
        .filter(|arg| !ABOUT_OUTPUT.contains(&name(arg)));
    measuring
        .map(|arg| (name(arg).to_owned(), shown_values(line, arg)))
        .collect()
}

fn shown_values(line: &Line, arg: &Arg) -> Vec<String> {
    let mut values: Vec<String> = (line.values(arg))
        .filter(|_| arg.get_action().takes_values())
        .map(|value| secrets::redact(name(arg), &value.to_string_lossy()))
        .collect();
    // Only another program knows which of its arguments are secret. A first word that names no
    // program is an argument too.
    if takes_the_rest(arg) {
        let is_program = |word: &String| program::find(Path::new(word)).is_some();
        let shown = usize::from(values.first().is_some_and(is_program));
        if values.len() > shown {
            values.splice(shown.., [HIDDEN.to_owned()]);
        }
    }
    match arg.get_value_delimiter() {
        Some(delimiter) => vec![values.join(&delimiter.to_string())],
        None => values,
    }
}

fn takes_the_rest(arg: &Arg) -> bool {
    arg.is_last_set() || arg.is_trailing_var_arg_set()
}

fn quote(word: &str) -> String {
    let is_plain = |c: char| c.is_ascii_alphanumeric() || "%+,-./:=@_".contains(c);
    if !word.is_empty() && word.chars().all(is_plain) {
        word.to_owned()
    } else {
        format!("'{}'", word.replace('\'', r"'\''"))
    }
}

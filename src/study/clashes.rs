//! Keeps each file that a command writes from replacing one that it reads, or saved results.

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use clap::{ArgMatches, Command};
use tlscost_host::store::refuse_result_file;
use tlscost_model::UsageError;

use super::given::{Given, name};
use crate::cli::require;
use crate::flags::STDOUT;

const RESULT_FILE: &str = "output";
/// The flags that name a file to write.
const WRITTEN: [&str; 8] = [
    RESULT_FILE,
    "csv",
    "html",
    "markdown",
    "pcap",
    "ca-out",
    "client-cert-out",
    "prometheus",
];

/// For a command that parses its own flags. `command` is the one that gave `matches`.
pub fn check(command: Command, matches: &ArgMatches) -> Result<(), UsageError> {
    refuse(&Given::typed(command, matches), None)
}

pub(super) fn refuse(given: &Given, study_file: Option<&Path>) -> Result<(), UsageError> {
    let (mut read, mut written) = (inputs(given), Vec::new());
    read.extend(study_file.and_then(|path| path.canonicalize().ok()));
    for (arg, values) in given.all().filter(|(arg, _)| WRITTEN.contains(&name(arg))) {
        for path in values.iter().filter(|word| *word != STDOUT).map(Path::new) {
            if name(arg) != RESULT_FILE {
                refuse_result_file(path)?;
            }
            let Some(place) = place(path) else { continue };
            let path = path.display();
            let message = format!("{path} is an input of this command: choose another name");
            require(!read.contains(&place), &message)?;
            let message = format!("{path} is named for two outputs");
            require(!written.contains(&place), &message)?;
            written.push(place);
        }
    }
    Ok(())
}

/// Every other value that names a file, as in `--data-binary @FILE` too.
fn inputs(given: &Given) -> Vec<PathBuf> {
    let file = |word: &OsString| {
        let bare = word.to_str().and_then(|text| text.strip_prefix('@'));
        bare.map_or(Path::new(word), Path::new).canonicalize().ok()
    };
    let is_input = |flag| flag != "label" && !WRITTEN.contains(&flag);
    let others = given.all().filter(|(arg, _)| is_input(name(arg)));
    others
        .flat_map(|(_, values)| values)
        .filter_map(file)
        .collect()
}

/// The full path, whatever links lead there. None for a device, which nothing replaces.
fn place(path: &Path) -> Option<PathBuf> {
    if path.exists() {
        return path.canonicalize().ok().filter(|place| place.is_file());
    }
    let path = std::path::absolute(path).ok()?;
    Some(path.parent()?.canonicalize().ok()?.join(path.file_name()?))
}

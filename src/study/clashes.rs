//! Keeps each file that a command writes from replacing one that it reads, or saved results.

use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};

use tlscost_host::store::refuse_result_file;
use tlscost_model::UsageError;

use super::{Line, name};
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

/// `typed` names the study file, and `expanded` has that file's own flags.
pub fn check(typed: &[OsString], expanded: &[OsString]) -> Result<(), UsageError> {
    let Some(line) = Line::parse(expanded) else {
        return Ok(());
    };
    let with_study = (typed != expanded).then(|| Line::parse(typed)).flatten();
    let read = Vec::from_iter([&line].into_iter().chain(&with_study).flat_map(inputs));
    let mut written = Vec::new();
    for arg in line.given().filter(|arg| WRITTEN.contains(&name(arg))) {
        for path in line
            .values(arg)
            .filter(|word| *word != STDOUT)
            .map(Path::new)
        {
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
fn inputs(line: &Line) -> Vec<PathBuf> {
    let file = |word: &OsStr| {
        let bare = word.to_str().and_then(|text| text.strip_prefix('@'));
        bare.map_or(Path::new(word), Path::new).canonicalize().ok()
    };
    let others = line
        .given()
        .filter(|arg| name(arg) != "label" && !WRITTEN.contains(&name(arg)));
    others
        .flat_map(|arg| line.values(arg))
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

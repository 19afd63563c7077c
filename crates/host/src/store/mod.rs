//! The result file: JSON Lines, a header and then one entry a line. See `docs/results.md`.

mod reader;
mod writer;

pub use reader::Reader;
pub use writer::Writer;

use std::fs::File;
use std::io::{Read, Write};
use std::path::Path;

use anyhow::Result;
use tlscost_model::UsageError;

use crate::files::{self, Readers};

/// How every result file begins.
const OPENING: &[u8] = b"{\"format\":";

/// Writes a report in one step, unless results have been saved under its name since the run began.
pub fn write_report(path: &Path, fill: impl FnOnce(&mut File) -> Result<()>) -> Result<()> {
    refuse_result_file(path)?;
    files::replace_with(path, Readers::Everyone, fill)
}

pub fn write_text_report(path: &Path, text: impl AsRef<[u8]>) -> Result<()> {
    write_report(path, |file| Ok(file.write_all(text.as_ref())?))
}

/// No other output may replace saved results.
pub fn refuse_result_file(path: &Path) -> Result<(), UsageError> {
    if is_result_file(path) {
        return Err(UsageError(format!(
            "{} holds saved results: choose another name",
            path.display()
        )));
    }
    Ok(())
}

pub fn is_result_file(path: &Path) -> bool {
    let mut start = [0; OPENING.len()];
    path.is_file()
        && File::open(path).is_ok_and(|mut file| file.read_exact(&mut start).is_ok())
        && start == OPENING
}

/// Whether a run was stopped before its header was whole, so that the file holds nothing to keep.
pub fn is_unstarted(path: &Path) -> bool {
    match Reader::open(path) {
        Ok(_) => false,
        Err(error) => !path.exists() || error.is::<reader::NoHeader>(),
    }
}

#[cfg(test)]
mod tests;

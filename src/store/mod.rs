//! The result file: JSON Lines, a header and then one entry a line. See `docs/results.md`.

mod reader;
mod writer;

pub use reader::Reader;
pub use writer::Writer;

use std::fs::File;
use std::io::Read;
use std::path::Path;

/// How every result file begins.
const OPENING: &[u8] = b"{\"format\":";

/// Whether the path holds saved results, which no other output may replace.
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

//! The flags of the result file.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use rustix::fs::Access;
use tlscost_host::store::Writer;

use super::STDOUT;
use crate::cli::require;

#[derive(clap::Args, Default)]
#[command(next_help_heading = "Files")]
pub struct FileFlags {
    /// Save every sample, as it is taken, for `tlscost report`
    #[arg(short, long, value_name = "FILE")]
    pub output: Option<PathBuf>,

    /// Overwrite the result file if it exists
    #[arg(long)]
    pub force: bool,

    /// A name for this device or build, shown where results stand side by side
    #[arg(long)]
    pub label: Option<String>,
}

impl FileFlags {
    /// Fails now, and not after a long run, if a file could not be written.
    pub fn check(&self) -> Result<()> {
        if let Some(path) = self.output.as_deref().filter(|path| path.is_file()) {
            anyhow::ensure!(self.force, Writer::exists(path));
        }
        self.check_writable()
    }

    /// Like [`Self::check`], for a result file that may exist.
    pub fn check_writable(&self) -> Result<()> {
        self.output.as_deref().map_or(Ok(()), check_writable)
    }
}

/// Fails if no file could be written at `path`.
pub(super) fn check_writable(path: &Path) -> Result<()> {
    require(
        path != Path::new(STDOUT),
        "-o, --csv and --html need a file's name, not -",
    )?;
    try_writing(path).with_context(|| format!("cannot write {}", path.display()))
}

fn try_writing(path: &Path) -> Result<()> {
    if path.exists() {
        anyhow::ensure!(!path.is_dir(), "it is a folder");
        return Ok(rustix::fs::access(path, Access::WRITE_OK).map_err(std::io::Error::from)?);
    }
    let path = std::path::absolute(path)?;
    tempfile::tempfile_in(path.parent().context("it names no file")?)?;
    Ok(())
}

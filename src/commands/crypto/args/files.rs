//! The flags of the file experiments.

use std::path::PathBuf;

use clap::{ValueEnum, value_parser};
use tlscost_model::settings::dimension::distinct;
use tlscost_model::{UsageError, units};

use super::parse_message_size;
use crate::cli::require;
use crate::commands::crypto::run::files::Experiment;

/// Every file stays open, and has an output beside it.
const MAX_FILES: u64 = 400;
const MAX_BUFFERS: usize = 16;

#[derive(clap::Args)]
#[command(next_help_heading = "File experiments")]
pub struct ExperimentFlags {
    /// Read, encrypt or hash, and write temporary files in this folder, instead of in memory
    #[arg(long, value_name = "FOLDER", conflicts_with = "size")]
    pub dir: Option<PathBuf>,

    /// How much data there is, shared equally among the files
    #[arg(long, value_name = "SIZE", default_value = "1100KB", requires = "dir", value_parser = units::parse_size)]
    total_size: u64,

    /// Into how many files the data is split (a list)
    #[arg(long, value_name = "N", default_value = "1", requires = "dir", value_delimiter = ',', value_parser = value_parser!(u64).range(1..=MAX_FILES))]
    files: Vec<u64>,

    /// How much is read and written at a time (a list)
    #[arg(long, value_name = "SIZE", default_value = "16KiB", requires = "dir", value_delimiter = ',', value_parser = parse_message_size)]
    buffer: Vec<usize>,

    /// One key for all files, or a new key for each (a list)
    #[arg(long, default_value = "one", requires = "dir", value_delimiter = ',')]
    keys: Vec<Keys>,

    /// Let the page cache serve reads and absorb writes
    #[arg(long, requires = "dir")]
    cached: bool,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Keys {
    One,
    Each,
}

impl ExperimentFlags {
    pub fn experiment(&self) -> Result<Option<Experiment>, UsageError> {
        let Some(folder) = &self.dir else {
            return Ok(None);
        };
        let (counts, buffers) = (distinct(&self.files), distinct(&self.buffer));
        require(
            counts.iter().sum::<u64>() <= MAX_FILES,
            &format!("--files adds up to more than the limit of {MAX_FILES}"),
        )?;
        require(
            buffers.len() <= MAX_BUFFERS,
            &format!("--buffer has more values than the limit of {MAX_BUFFERS}"),
        )?;
        require(
            counts.iter().all(|&count| count <= self.total_size),
            "--total-size must give each file at least a byte",
        )?;
        require(
            !self.keys.contains(&Keys::Each) || counts != [1],
            "--keys each needs several files: add --files 5",
        )?;
        Ok(Some(Experiment {
            folder: folder.clone(),
            total_bytes: self.total_size,
            counts,
            buffers,
            key_per_file: (distinct(&self.keys).iter().map(|&keys| keys == Keys::Each)).collect(),
            bypass_cache: !self.cached,
        }))
    }
}

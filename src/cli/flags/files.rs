//! The flags that name files to write.

use std::path::PathBuf;

#[derive(clap::Args)]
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

    /// Write a table with a row for each sample
    #[arg(long, value_name = "FILE")]
    pub csv: Option<PathBuf>,

    /// Write a report that opens in a browser, offline
    #[arg(long, value_name = "FILE")]
    pub html: Option<PathBuf>,
}

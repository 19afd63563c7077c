//! The flags that say what to print, and which reports to write.

use std::path::{Path, PathBuf};

use anyhow::Result;
use tlscost_host::store;

use super::files::check_writable;
use crate::cli::require;

/// In place of a file's name.
pub const STDOUT: &str = "-";

/// Every output of a command.
#[derive(clap::Args)]
#[command(next_help_heading = "Output")]
pub struct OutputFlags {
    /// Print JSON, and nothing else, on stdout
    #[arg(long)]
    pub json: bool,

    /// Leave out progress and warnings
    #[arg(short, long)]
    pub quiet: bool,

    /// Show more: every phase, the handshake's messages and the certificate chain
    #[arg(short, long)]
    pub verbose: bool,

    #[command(flatten)]
    pub reports: ReportPaths,
}

/// The outputs that are files.
#[derive(clap::Args)]
pub struct ReportPaths {
    /// Write a table with a row for each sample
    #[arg(long, value_name = "FILE", help_heading = "Files")]
    pub csv: Option<PathBuf>,

    /// Write a report that opens in a browser, offline
    #[arg(long, value_name = "FILE", help_heading = "Files")]
    pub html: Option<PathBuf>,

    /// Write a table for a pull request; - prints it instead of the usual report
    #[arg(long, value_name = "FILE", help_heading = "Files")]
    pub markdown: Option<PathBuf>,
}

impl OutputFlags {
    /// Fails now, and not after a long run, if an output could not be given.
    pub fn check(&self) -> Result<()> {
        self.reports.check(self.json)
    }

    /// The same, but only for what is printed.
    pub fn without_files(&self) -> Self {
        let markdown = self.reports.markdown.clone();
        let reports = ReportPaths {
            csv: None,
            html: None,
            markdown: markdown.filter(|_| self.reports.prints_markdown()),
        };
        Self { reports, ..*self }
    }
}

impl ReportPaths {
    /// Fails now if a file could not be written, or holds saved results.
    pub fn check(&self, prints_json: bool) -> Result<()> {
        require(
            !(prints_json && self.prints_markdown()),
            "give --json or --markdown -, not both",
        )?;
        let files = [
            self.csv.as_deref(),
            self.html.as_deref(),
            self.markdown_file(),
        ];
        for path in files.into_iter().flatten() {
            store::refuse_result_file(path)?;
            check_writable(path)?;
        }
        Ok(())
    }

    /// Whether Markdown takes the place of the terminal's text.
    pub fn prints_markdown(&self) -> bool {
        self.markdown.as_deref() == Some(Path::new(STDOUT))
    }

    /// Where Markdown goes, unless it is printed.
    pub fn markdown_file(&self) -> Option<&Path> {
        self.markdown.as_deref().filter(|_| !self.prints_markdown())
    }
}

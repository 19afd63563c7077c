//! `--resume`, and what it means for the result file.

use std::path::Path;

use tlscost_host::store::{self, Writer};
use tlscost_model::UsageError;

use super::FileFlags;
use crate::cli::{output, require};
use crate::study::Invocation;

#[derive(clap::Args)]
pub struct ResumeFlags {
    /// Go on with the run in the result file, after a crash or Ctrl-C. Secrets must be given again
    #[arg(long, help_heading = "Files")]
    pub resume: bool,
}

impl ResumeFlags {
    pub fn check(&self, files: &FileFlags, is_dry_run: bool) -> Result<(), UsageError> {
        require(
            !self.resume || files.output.is_some(),
            "--resume needs the result file: add -o FILE",
        )?;
        require(
            !(self.resume && files.force),
            "give --resume or --force, not both",
        )?;
        match &files.output {
            Some(path) if path.is_file() && !(self.resume || files.force || is_dry_run) => {
                let refusal = Writer::exists(path);
                Err(UsageError(format!(
                    "{refusal}, or --resume to go on with it"
                )))
            }
            _ => Ok(()),
        }
    }

    /// The file to go on with. A run that was killed before it saved anything simply begins again.
    pub fn begun<'a>(
        &self,
        files: &'a FileFlags,
        invocation: &Invocation,
    ) -> Result<Option<&'a Path>, UsageError> {
        let Some(path) = files.output.as_deref().filter(|_| self.resume) else {
            return Ok(None);
        };
        if !store::is_unstarted(path) {
            return Ok(Some(path));
        }
        let message = format!(
            "{} holds no run to resume, and nothing to measure was named",
            path.display()
        );
        require(!invocation.flags().is_empty(), &message).map(|()| None)
    }

    /// For a run that ended early.
    pub fn suggest(files: &FileFlags) {
        if let Some(path) = files.output.as_ref().filter(|path| path.is_file()) {
            let advice = format!(
                "{} holds the samples so far. Add --resume to go on",
                path.display()
            );
            output::tell("note", &advice);
        }
    }
}

//! The flags that gate a release: limits on the figures, and a table for its pull request.

use std::path::{Path, PathBuf};

use anyhow::Result;
use tlscost_model::plan::Plan;
use tlscost_model::{UsageError, metric};

use super::{FileFlags, OutputFlags};
use crate::budget::Rule;
use crate::cli::require;
use crate::study;

pub const STDOUT: &str = "-";

#[derive(clap::Args)]
pub struct GateFlags {
    /// Exit with 3 if a case passes this limit: total_s=50ms (the median), total_s.p95=80ms,
    /// cost.total_s=5ms, cost.total_s=10% or failed=1% (10% unless given). May be repeated
    #[arg(long, value_name = "METRIC=LIMIT", value_delimiter = ',', value_parser = Rule::parse_budget, help_heading = "Output")]
    pub budget: Vec<Rule>,

    /// Write a table for a pull request; - prints it instead of the usual report
    #[arg(long, value_name = "FILE", help_heading = "Files")]
    pub markdown: Option<PathBuf>,
}

impl GateFlags {
    /// Fails now if any output could not be written. The result file may exist.
    pub fn check_outputs(&self, output: &OutputFlags, files: &FileFlags) -> Result<()> {
        let is_stdout = |path: &Option<PathBuf>| path.as_deref() == Some(Path::new(STDOUT));
        require(
            !(output.json && is_stdout(&self.markdown)),
            "give --json or --markdown -, not both",
        )?;
        require(
            ![&files.output, &files.csv, &files.html]
                .into_iter()
                .any(is_stdout),
            "-o, --csv and --html need a file's name, not -",
        )?;
        files.check_with((self.markdown.as_deref()).filter(|_| !is_stdout(&self.markdown)))
    }

    /// Fails now if the plan is known to lack a figure that a budget limits.
    pub fn check_budgets(&self, plan: &Plan) -> Result<(), UsageError> {
        let has_meter = ["meter", "power"]
            .iter()
            .any(|flag| study::flags().contains_key(*flag));
        for rule in &self.budget {
            let reason = match plan.unavailable.get(&rule.metric) {
                Some(reason) => reason,
                None if rule.metric == metric::ENERGY && !has_meter => "no meter was given",
                None => continue,
            };
            return Err(UsageError(format!(
                "--budget {} cannot be checked: {reason}",
                rule.text
            )));
        }
        Ok(())
    }
}

//! The flag that gates a release by limits on its figures.

use anyhow::Result;
use tlscost_model::plan::Plan;
use tlscost_model::{UsageError, metric};

use crate::budget::Rule;
use crate::study::Invocation;

#[derive(clap::Args)]
pub struct GateFlags {
    /// Exit with 3 if a case passes this limit: total_s=50ms (the median), total_s.p95=80ms,
    /// cost.total_s=5ms, cost.total_s=10% or failed=1% (10% unless given). May be repeated
    #[arg(long, value_name = "METRIC=LIMIT", value_delimiter = ',', value_parser = Rule::parse_budget, help_heading = "Output")]
    pub budget: Vec<Rule>,
}

impl GateFlags {
    /// Fails if a budget names neither a usual metric nor one of `more`.
    pub fn check_spelling(&self, more: &[&str]) -> Result<(), UsageError> {
        match self.budget.iter().find_map(|rule| rule.misspelling(more)) {
            Some(reason) => Err(UsageError(format!("--budget: {reason}"))),
            None => Ok(()),
        }
    }

    /// Fails now if the plan is known to lack a figure that a budget limits.
    pub fn check_budgets(&self, plan: &Plan, invocation: &Invocation) -> Result<(), UsageError> {
        let has_meter = ["meter", "power"]
            .iter()
            .any(|flag| invocation.flags().contains_key(*flag));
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

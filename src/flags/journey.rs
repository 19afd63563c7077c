//! The flags that make a sample a visit of several pages, by several users.

use std::time::Duration;

use tlscost_engine::http::Step;
use tlscost_model::settings::Settings;
use tlscost_model::settings::Workload;
use tlscost_model::{UsageError, units};

use crate::cli::require;

const MAX_PAGES: usize = 100;
const MAX_USERS: i64 = 1000;
const DEFAULT_NOTICEABLE: Duration = Duration::from_millis(300);

#[derive(clap::Args)]
#[command(next_help_heading = "Journey")]
pub struct JourneyFlags {
    /// A page to fetch from each target; repeat it for a journey. Cookies carry over
    #[arg(long)]
    path: Vec<String>,

    /// A study file's step, as JSON
    #[arg(long, hide = true)]
    step: Vec<String>,

    /// How many users make each visit at once [default: 1]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..=MAX_USERS))]
    users: Option<u32>,

    /// Mark the pages whose extra delay is over this [default: 300ms]
    #[arg(long, value_name = "DURATION", value_parser = units::parse_duration)]
    noticeable: Option<Duration>,
}

impl JourneyFlags {
    /// As a flag, `--path` overrides a study file's steps.
    pub fn steps(&self) -> Result<Vec<Step>, UsageError> {
        let steps: Result<Vec<Step>, _> = if self.path.is_empty() {
            self.step.iter().map(|json| Step::from_json(json)).collect()
        } else {
            self.path.iter().map(|path| Step::at(path)).collect()
        };
        let steps = steps.map_err(|error| UsageError(error.to_string()))?;
        require(
            steps.len() <= MAX_PAGES,
            &format!("the limit for a journey is {MAX_PAGES} pages"),
        )?;
        Ok(steps)
    }

    pub fn settings(&self, steps: &[Step]) -> Result<Settings, UsageError> {
        require(
            self.noticeable.is_none() || !steps.is_empty(),
            "--noticeable marks pages, so it needs --path",
        )?;
        Ok(Settings {
            workload: Workload {
                path: steps.iter().map(Step::shown).collect(),
                noticeable_s: (!steps.is_empty())
                    .then(|| self.noticeable.unwrap_or(DEFAULT_NOTICEABLE).as_secs_f64()),
                users: self.users,
                ..Workload::default()
            },
            ..Settings::default()
        })
    }
}

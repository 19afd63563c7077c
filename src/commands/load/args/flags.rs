//! The flags that shape the load.

use std::time::Duration;

use clap::value_parser;
use tlscost_model::UsageError;

use super::shard::{self, Choice};
use crate::cli::require;
use crate::flags::parse_positive_duration;

const MAX_THREADS: i64 = 1024;
const RATES_PER_S: std::ops::RangeInclusive<f64> = 1e-3..=1e8;
const SHORTEST_WINDOW: Duration = Duration::from_millis(10);

#[derive(clap::Args)]
#[command(next_help_heading = "Load")]
pub struct LoadFlags {
    /// Offer this many requests a second, however the server copes [default: each connection sends its next request when the last one ends]
    #[arg(long, value_name = "N", value_parser = parse_rate)]
    pub rate: Option<f64>,

    /// Threads of the generator [default: half the cores]
    #[arg(long, value_name = "N", value_parser = value_parser!(u32).range(1..=MAX_THREADS))]
    pub threads: Option<u32>,

    /// How long a case runs before the next one takes its turn [default: up to 1s]
    #[arg(long, value_name = "DURATION", value_parser = parse_window)]
    pub window: Option<Duration>,

    /// Read the counters of this local server process and its children
    #[arg(long, value_name = "PID", help_heading = "Server counters", value_parser = value_parser!(u32).range(1..))]
    pub watch: Option<u32>,

    /// Read them from the control port of a `tlscost serve --watch` beside the server; needs --token
    #[arg(
        long,
        value_name = "HOST:PORT",
        help_heading = "Server counters",
        conflicts_with = "watch"
    )]
    pub counters: Option<String>,

    /// Work out the cores that this many requests a second need
    #[arg(long, value_name = "N", help_heading = "Server counters", value_parser = parse_rate)]
    pub traffic: Option<f64>,

    /// The part of that traffic that resumes, as in 60%; needs --connection full,resumed
    #[arg(long, value_name = "PERCENT", help_heading = "Server counters", requires = "traffic", value_parser = parse_share)]
    pub resumed_share: Option<f64>,

    /// Be shard I of N, from 0; auto asks Open MPI, Slurm or Kubernetes. {rank} in a file name becomes I
    #[arg(long, value_name = "I/N|auto", help_heading = "Many machines", value_parser = shard::parse)]
    pub shard: Option<Choice>,

    /// When the first window begins: seconds since 1970, or as in 2030-01-31T12:00:00Z
    #[arg(long, value_name = "TIME", help_heading = "Many machines", value_parser = parse_time)]
    pub start_at: Option<f64>,
}

fn parse_rate(text: &str) -> Result<f64, &'static str> {
    let rate = text.trim().trim_end_matches("/s").parse().ok();
    rate.filter(|rate| RATES_PER_S.contains(rate))
        .ok_or("write requests a second, from 0.001 to 100000000")
}

fn parse_share(text: &str) -> Result<f64, &'static str> {
    let number = text.trim().strip_suffix('%');
    let percent = number.and_then(|number| number.trim().parse::<f64>().ok());
    let percent = percent.filter(|percent| (0.0..=100.0).contains(percent));
    Ok(percent.ok_or("write a percentage from 0% to 100%")? / 100.0)
}

fn parse_window(text: &str) -> Result<Duration, UsageError> {
    let window = parse_positive_duration(text).map_err(|error| UsageError(error.to_string()))?;
    require(window >= SHORTEST_WINDOW, "it must be 10ms or more").map(|()| window)
}

fn parse_time(text: &str) -> Result<f64, &'static str> {
    // The year 5138. Milliseconds since 1970 are past it.
    const LATEST_UNIX_S: f64 = 1e11;
    let text = text.trim();
    let stamp = || {
        Some(
            text.parse::<jiff::Timestamp>()
                .ok()?
                .as_duration()
                .as_secs_f64(),
        )
    };
    let unix_s = text.trim_start_matches('@').parse().ok().or_else(stamp);
    unix_s
        .filter(|unix_s| (0.0..LATEST_UNIX_S).contains(unix_s))
        .ok_or("write seconds since 1970, or a time with its zone, as in 2030-01-31T12:00:00Z")
}

//! The flags that say how much to measure.

use std::time::Duration;

use clap::value_parser;
use tlscost_model::plan::Sampling;
use tlscost_model::units::{self, AmountError};

const MAX_BLOCKS: i64 = 100_000_000;
const DEFAULT_TIMEOUT_S: f64 = 30.0;
/// The default time-out leaves room for the largest payload at 1 Mbit/s.
const SLOW_BYTES_PER_S: u64 = 125_000;
/// A drawn seed stays small enough for any JSON reader to keep it exact.
const DRAWN_SEEDS: u64 = 1 << 32;

#[derive(clap::Args)]
#[command(next_help_heading = "Sampling")]
pub struct SamplingFlags {
    /// Blocks to count; a block runs every case once [default: as many as fit the duration]
    #[arg(short = 'n', long, value_name = "N", value_parser = value_parser!(u32).range(1..=MAX_BLOCKS))]
    blocks: Option<u32>,

    /// Blocks to run first, uncounted [default: up to 3]
    #[arg(long, value_name = "N", value_parser = value_parser!(u32).range(0..=MAX_BLOCKS))]
    warmup: Option<u32>,

    /// How long the whole run should take [default: 2.5s, but at least 10 blocks]
    #[arg(long, value_parser = parse_positive_duration)]
    duration: Option<Duration>,

    /// Fixes the order of the cases in each block [default: random]
    #[arg(long, value_name = "N")]
    pub seed: Option<u64>,

    /// The limit for one request [default: 30s, more for large payloads]
    #[arg(long, value_name = "DURATION", value_parser = parse_positive_duration)]
    timeout: Option<Duration>,
}

impl SamplingFlags {
    pub fn sampling(&self, largest_payload: u64) -> Sampling {
        let default_timeout_s = DEFAULT_TIMEOUT_S + (largest_payload / SLOW_BYTES_PER_S) as f64;
        Sampling {
            seed: self.seed.unwrap_or_else(|| fastrand::u64(..DRAWN_SEEDS)),
            blocks: self.blocks,
            warmup: self.warmup,
            duration_s: self.duration.map(|duration| duration.as_secs_f64()),
            timeout_s: self
                .timeout
                .map_or(default_timeout_s, |timeout| timeout.as_secs_f64()),
        }
    }
}

pub fn parse_positive_duration(text: &str) -> Result<Duration, AmountError> {
    let duration = Some(units::parse_duration(text)?).filter(|duration| !duration.is_zero());
    duration.ok_or(AmountError::Zero)
}

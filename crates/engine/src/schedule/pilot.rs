//! Fixes the number of blocks before the counted run. Only time goes into it, never a result.

use tlscost_model::plan::{Plan, Sampling};
use tlscost_model::stats;

const DEFAULT_DURATION_S: f64 = 2.5;
/// Without `-n` or `--duration`, a run takes enough blocks for an interval, however long they are.
const LEAST_DEFAULT_BLOCKS: u32 = 10;
const MOST_DEFAULT_LAB_BLOCKS: u32 = 1000;
/// Other people's servers get fewer.
const MOST_DEFAULT_URL_BLOCKS: u32 = 100;
/// The share of the duration that a warm-up of unstated length may take.
const WARMUP_SHARE: f64 = 0.1;
const WARMUP_BLOCKS: usize = 3;
/// A pilot that must predict a long run is given more blocks.
const PILOT_BLOCKS: usize = 20;

/// On an emulated link a run takes enough blocks for a tail, if they fit into about a minute.
const LINK_DURATION_S: f64 = 60.0;
const LINK_BLOCKS: f64 = 100.0;
const LOSSY_LINK_BLOCKS: f64 = 300.0;
/// It may overrun by this factor to reach the fewest blocks that give an interval.
const LINK_OVERRUN: f64 = 1.4;
const INTERVAL_BLOCKS: u32 = 6;
/// Cold caches are nothing beside a block this long, so it needs no warm-up.
const LONG_BLOCK_S: f64 = 8.0;
/// A prediction steps through no more of a stated warm-up than this.
const MAX_PREDICTED_WARMUP: u32 = 10_000;

/// What is known of a run's time before its warm-up.
#[derive(Clone, Copy, Default)]
pub struct Timing {
    /// Already spent. It counts against the plan's duration.
    pub setup_s: f64,
    /// The time that one block is predicted to spend on an emulated link. None without a link.
    pub link_block_s: Option<f64>,
}

/// The blocks that a run would take, and its seconds.
pub struct Forecast {
    pub warmup: u32,
    pub blocks: u32,
    pub time_s: f64,
}

/// For a run whose blocks take `block_s` besides their time on any emulated link.
pub fn forecast(plan: &Plan, block_s: f64, link_block_s: Option<f64>) -> Forecast {
    let block_s = block_s + link_block_s.unwrap_or(0.0);
    let timing = Timing {
        setup_s: 0.0,
        link_block_s,
    };
    let mut pilot = Pilot::new(plan, timing);
    while pilot.wants_block() && pilot.blocks() < MAX_PREDICTED_WARMUP {
        pilot.note(block_s, true);
    }
    let warmup = pilot.blocks().max(plan.sampling.warmup.unwrap_or(0));
    let blocks = pilot.counted_blocks();
    Forecast {
        warmup,
        blocks,
        time_s: (f64::from(warmup) + f64::from(blocks)) * block_s,
    }
}

/// The warm-up, which also times a block.
pub struct Pilot {
    sampling: Sampling,
    most_default_blocks: u32,
    /// The forecast for one block, on an emulated link.
    link_block_s: Option<f64>,
    is_lossy: bool,
    default_duration_s: f64,
    setup_s: f64,
    block_times_s: Vec<f64>,
    had_success: bool,
}

impl Pilot {
    pub fn new(plan: &Plan, timing: Timing) -> Self {
        let has_urls = plan
            .cases
            .iter()
            .any(|case| case.settings.workload.url.is_some());
        let is_lossy = (plan.cases.iter()).any(|case| {
            case.settings
                .link
                .as_ref()
                .is_some_and(|link| link.delivery() < 1.0)
        });
        let Timing {
            setup_s,
            link_block_s,
        } = timing;
        let wanted_s = link_block_s.unwrap_or(0.0)
            * if is_lossy {
                LOSSY_LINK_BLOCKS
            } else {
                LINK_BLOCKS
            };
        Self {
            link_block_s,
            is_lossy,
            default_duration_s: wanted_s.clamp(DEFAULT_DURATION_S, LINK_DURATION_S),
            sampling: plan.sampling.clone(),
            most_default_blocks: if has_urls {
                MOST_DEFAULT_URL_BLOCKS
            } else {
                MOST_DEFAULT_LAB_BLOCKS
            },
            setup_s,
            block_times_s: Vec::new(),
            had_success: false,
        }
    }

    pub fn blocks(&self) -> u32 {
        self.block_times_s.len() as u32
    }

    pub fn note(&mut self, block_s: f64, had_success: bool) {
        self.block_times_s.push(block_s);
        self.had_success |= had_success;
    }

    pub fn wants_block(&self) -> bool {
        let Sampling {
            blocks,
            warmup,
            duration_s,
            ..
        } = self.sampling;
        let must_time_a_block = blocks.is_none() || duration_s.is_some();
        match warmup {
            _ if self.link_block_s > Some(LONG_BLOCK_S) => self.blocks() < warmup.unwrap_or(0),
            Some(warmup) => self.blocks() < warmup.max(must_time_a_block.into()),
            None => {
                let most = if duration_s.is_some() {
                    PILOT_BLOCKS
                } else {
                    WARMUP_BLOCKS
                };
                self.block_times_s.len() < most
                    && self.spent_s() < WARMUP_SHARE * duration_s.unwrap_or(DEFAULT_DURATION_S)
            }
        }
    }

    pub fn counted_blocks(&self) -> u32 {
        // The first blocks run cold, and would make the estimate too long.
        let timed = &self.block_times_s[self.block_times_s.len() / 2..];
        let block_s = match self.link_block_s {
            Some(forecast_s) if timed.is_empty() => forecast_s,
            // A few blocks say little about a lossy link, either way.
            Some(forecast_s) if self.is_lossy => {
                stats::median(timed).clamp(forecast_s, 2.0 * forecast_s)
            }
            _ => stats::median(timed),
        };
        let heap_pass_s = self.link_block_s.map_or(0.0, |_| block_s);
        let fit = |duration_s: f64| {
            ((duration_s - self.setup_s - self.spent_s() - heap_pass_s) / block_s) as u32
        };
        let fitting = fit(self.duration_s());
        let may_work = self.had_success || timed.is_empty();
        match (self.sampling.blocks, self.sampling.duration_s) {
            (Some(blocks), None) => blocks,
            (Some(blocks), Some(_)) => fitting.clamp(1, blocks),
            (None, Some(_)) if may_work => fitting.max(1),
            (None, None) if may_work && self.link_block_s.is_some() => {
                let least = if fit(LINK_OVERRUN * LINK_DURATION_S) >= INTERVAL_BLOCKS {
                    INTERVAL_BLOCKS
                } else {
                    1
                };
                fitting.clamp(least, self.most_default_blocks)
            }
            (None, None) if self.had_success => {
                fitting.clamp(LEAST_DEFAULT_BLOCKS, self.most_default_blocks)
            }
            // Nothing has worked, so say so soon.
            (None, _) => fitting.clamp(1, LEAST_DEFAULT_BLOCKS),
        }
    }

    fn duration_s(&self) -> f64 {
        self.sampling.duration_s.unwrap_or(self.default_duration_s)
    }

    fn spent_s(&self) -> f64 {
        self.block_times_s.iter().sum()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The warm-up and counted blocks, where each block takes `block_s`.
    fn blocks(sampling: Sampling, block_s: f64, works: bool) -> (u32, u32) {
        let mut pilot = Pilot::new(
            &Plan {
                sampling,
                ..Plan::default()
            },
            Timing::default(),
        );
        while pilot.wants_block() {
            pilot.note(block_s, works);
        }
        (pilot.blocks(), pilot.counted_blocks())
    }

    #[test]
    fn the_count_follows_the_flags_and_the_pilot() {
        let default = Sampling::default;
        assert_eq!(
            blocks(
                Sampling {
                    blocks: Some(7),
                    warmup: Some(0),
                    ..default()
                },
                1.0,
                true
            ),
            (0, 7)
        );
        assert_eq!(
            blocks(
                Sampling {
                    duration_s: Some(20.0),
                    ..default()
                },
                1.0,
                true
            ),
            (2, 18)
        );
        assert_eq!(blocks(default(), 1.0, true), (1, 10));
        assert_eq!(blocks(default(), 30.0, false), (1, 1));
    }
}

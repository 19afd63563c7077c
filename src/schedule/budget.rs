//! Fixes the number of blocks before the counted run. Only time goes into it, never a result.

use crate::model::plan::{Plan, Sampling};
use crate::stats;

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

/// The warm-up, which also times a block.
pub struct Pilot {
    sampling: Sampling,
    most_default_blocks: u32,
    setup_s: f64,
    block_times_s: Vec<f64>,
    had_success: bool,
}

impl Pilot {
    pub fn new(plan: &Plan, setup_s: f64) -> Self {
        let has_urls = plan.cases.iter().any(|case| case.settings.url.is_some());
        Self {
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
            Some(warmup) => self.blocks() < warmup.max(must_time_a_block.into()),
            None => {
                let most = if duration_s.is_some() {
                    PILOT_BLOCKS
                } else {
                    WARMUP_BLOCKS
                };
                self.block_times_s.len() < most && self.spent_s() < WARMUP_SHARE * self.duration_s()
            }
        }
    }

    pub fn counted_blocks(&self) -> u32 {
        // The first blocks run cold, and would make the estimate too long.
        let block_s = stats::median(&self.block_times_s[self.block_times_s.len() / 2..]);
        let fitting = ((self.duration_s() - self.setup_s - self.spent_s()) / block_s) as u32;
        match (self.sampling.blocks, self.sampling.duration_s) {
            (Some(blocks), None) => blocks,
            (Some(blocks), Some(_)) => fitting.clamp(1, blocks),
            (None, Some(_)) if self.had_success => fitting.max(1),
            (None, None) if self.had_success => {
                fitting.clamp(LEAST_DEFAULT_BLOCKS, self.most_default_blocks)
            }
            // Nothing has worked, so say so soon.
            (None, _) => fitting.clamp(1, LEAST_DEFAULT_BLOCKS),
        }
    }

    fn duration_s(&self) -> f64 {
        self.sampling.duration_s.unwrap_or(DEFAULT_DURATION_S)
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
            0.0,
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

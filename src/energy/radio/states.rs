//! Walks a radio through its states: idle, promotion, active, then the stages of its tail.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Promotion, Radio};
use crate::model::sample::Burst;
use crate::model::summary::Source;

/// What a radio model makes of some packets.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct RadioEnergy {
    pub promotion_j: f64,
    /// Sending, receiving, and waiting between packets.
    pub active_j: f64,
    /// Null where the model's source gives no tail; `--radio-tail` supplies one.
    pub tail_j: Option<f64>,
    /// The sum of the three.
    pub total_j: f64,
    pub source: Source,
}

#[derive(Default)]
struct Spent {
    promotion_j: f64,
    active_j: f64,
    tail_j: f64,
}

impl Radio {
    /// The bursts may come in any order and overlap: they share the one radio. It starts idle,
    /// unless the same traffic repeats every `interval_s`.
    pub fn energy(&self, bursts: &[Burst], interval_s: Option<f64>) -> RadioEnergy {
        let mut bursts = bursts.to_vec();
        bursts.sort_by(|a, b| a.start_s.total_cmp(&b.start_s));
        let mut spent = Spent::default();
        self.spend(&bursts, interval_s, &mut spent);
        RadioEnergy {
            promotion_j: spent.promotion_j,
            active_j: spent.active_j,
            tail_j: self.has_tail().then_some(spent.tail_j),
            total_j: spent.promotion_j + spent.active_j + spent.tail_j,
            source: Source::Modelled,
        }
    }

    fn spend(&self, sorted: &[Burst], interval_s: Option<f64>, spent: &mut Spent) {
        let Some(first) = sorted.first() else { return };
        let mut busy_until_s = first.start_s;
        for burst in sorted {
            if burst.start_s > busy_until_s {
                self.wait(burst.start_s - busy_until_s, spent);
                busy_until_s = burst.start_s;
            }
            let megabits = |bytes: u64| bytes as f64 * 8e-6;
            spent.active_j += self.active.power_w * (burst.end_s - busy_until_s).max(0.0)
                + self.active.up_w_per_mbit_s * megabits(burst.sent_bytes)
                + self.active.down_w_per_mbit_s * megabits(burst.received_bytes);
            busy_until_s = busy_until_s.max(burst.end_s);
        }
        // The promotion that ends this rest stands for the one before the first packet.
        let next_start_s = first.start_s + interval_s.unwrap_or(f64::INFINITY);
        let gap_s = (next_start_s - busy_until_s).max(0.0);
        // With no tail to go down, a short gap is like any other pause.
        if self.tail.is_empty() {
            self.wait(gap_s, spent);
        } else {
            self.rest(gap_s, spent);
        }
        for radio in self.relay_radios() {
            radio.spend(sorted, interval_s, spent);
        }
    }

    fn wait(&self, pause_s: f64, spent: &mut Spent) {
        if pause_s <= self.active.hold_s {
            spent.active_j += self.active.power_w * pause_s;
        } else {
            self.rest(pause_s, spent);
        }
    }

    /// Goes down the tail for `left_s`, then back up to active.
    fn rest(&self, mut left_s: f64, spent: &mut Spent) {
        for stage in &self.tail {
            spent.tail_j += stage.mean_w() * left_s.min(stage.duration_s);
            if left_s <= stage.duration_s {
                spent.promotion_j += stage.promotion.map_or(0.0, Promotion::joules);
                return;
            }
            left_s -= stage.duration_s;
        }
        if left_s > 0.0 {
            spent.promotion_j += self.promotion.map_or(0.0, Promotion::joules);
        }
    }
}

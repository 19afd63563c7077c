//! A radio that lives through its traffic one millisecond at a time, by the rules of
//! `docs/energy-models.md`. It shares no code with the program.

use super::models::{Model, Radio, Wake};
use super::traffic::Burst;

const TICK_S: f64 = 0.001;

#[derive(Default)]
pub struct Outcome {
    pub drawn_j: f64,
    /// As the model charges them, phased in.
    pub promotions_j: f64,
    /// As a real radio pays them.
    pub whole_promotions_j: f64,
    /// What idle would have drawn while the radio was awake.
    pub idle_j: f64,
    /// How far real wake-ups, which come whole, can lie from their mean power.
    pub doubt_j: f64,
}

/// The timers and the bill of one silence.
#[derive(Default)]
struct Silence {
    /// 0 is active, then come the stages of the tail, and then idle.
    level: Option<usize>,
    quiet_ms: u32,
    idle_ms: u32,
    drawn_j: f64,
    wake: Wake,
    phased_in_j: f64,
    limit_w: f64,
}

impl Silence {
    /// `mean_w` is what a pause between packets has cost so far, a second.
    fn tick(&mut self, radio: &Radio, hold_ms: u32, mean_w: f64) {
        let (mut level, mut watts, mut wake) = (0, radio.active_w, Wake::default());
        if self.quiet_ms >= hold_ms {
            (level, watts, wake) = (radio.tail.len() + 1, 0.0, radio.wake);
            let mut within_ms = self.quiet_ms;
            for (at, stage) in radio.tail.iter().enumerate() {
                if within_ms < stage.ms {
                    let listening_w = stage.listening_w.filter(|_| within_ms % 40 < 2);
                    (level, watts, wake) = (at + 1, listening_w.unwrap_or(stage.watts), stage.wake);
                    break;
                }
                within_ms -= stage.ms;
            }
        }
        if self.level.replace(level) != Some(level) {
            self.limit_w = mean_w;
        }
        self.wake = wake;
        self.drawn_j += watts * TICK_S;
        self.phased_in_j += (self.limit_w - watts).max(0.0) * TICK_S;
        self.phased_in_j = self.phased_in_j.min(wake.joules);
        self.quiet_ms += 1;
        self.idle_ms += u32::from(level > radio.tail.len());
    }

    fn mean_w(&self, radio: &Radio) -> f64 {
        match self.quiet_ms {
            0 => radio.active_w,
            ms => (self.drawn_j + self.phased_in_j) / (f64::from(ms) * TICK_S),
        }
    }

    fn end(self, radio: &Radio, outcome: &mut Outcome) {
        outcome.drawn_j += self.drawn_j;
        outcome.promotions_j += self.phased_in_j;
        outcome.whole_promotions_j += self.wake.joules;
        let awake_ms = self.quiet_ms - self.idle_ms + self.idle_ms.min(self.wake.ms);
        outcome.idle_j += radio.idle_w * f64::from(awake_ms) * TICK_S;
        if self.level > Some(0) && radio.tail.iter().any(|it| it.listening_w.is_some()) {
            outcome.doubt_j += (1.68 - 1.06) * 0.002;
        }
    }
}

pub fn simulate(model: &Model, traffic: &[Burst], interval_ms: Option<u32>) -> Outcome {
    let mut outcome = Outcome::default();
    for radio in &model.radios {
        live_through(radio, traffic, interval_ms, &mut outcome);
    }
    outcome
}

fn live_through(radio: &Radio, traffic: &[Burst], interval_ms: Option<u32>, outcome: &mut Outcome) {
    let first_ms = traffic.iter().map(|burst| burst.from_ms).min().unwrap();
    let last_ms = traffic.iter().map(|burst| burst.to_ms).max().unwrap();
    let mut pause = Silence::default();
    for now_ms in first_ms..=last_ms {
        let mut is_busy = false;
        for burst in traffic {
            if burst.from_ms == now_ms {
                std::mem::take(&mut pause).end(radio, outcome);
                for (bytes, j_per_mbit) in burst.bytes.into_iter().zip(radio.j_per_mbit) {
                    outcome.drawn_j += f64::from(bytes) * 8.0 / 1e6 * j_per_mbit;
                }
            }
            is_busy |= burst.from_ms <= now_ms && now_ms < burst.to_ms;
        }
        if is_busy {
            outcome.drawn_j += radio.active_w * TICK_S;
            outcome.idle_j += radio.idle_w * TICK_S;
        } else if now_ms < last_ms {
            pause.tick(radio, radio.hold_ms, pause.mean_w(radio));
        }
    }
    // Without an interval, it runs until the tail is over, and one whole promotion is due.
    let tail_ms: u32 = radio.tail.iter().map(|stage| stage.ms).sum();
    let next_ms = interval_ms.map_or(last_ms + tail_ms + radio.wake.ms + 1, |ms| first_ms + ms);
    let mut rest = Silence::default();
    for _ in last_ms..next_ms {
        let mean_w = pause.mean_w(radio);
        rest.tick(radio, 0, mean_w);
        pause.tick(radio, radio.hold_ms, mean_w);
    }
    if radio.tail.is_empty() || interval_ms.is_none() {
        let sleeps = interval_ms.is_none_or(|ms| ms > radio.hold_ms);
        rest.wake = if sleeps { radio.wake } else { Wake::default() };
        rest.phased_in_j = rest.wake.joules;
    }
    rest.end(radio, outcome);
}

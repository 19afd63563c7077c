//! Runs cases in blocks: every case once, in seeded random order, so that drift hits all alike.

mod busy;
mod past;
mod pilot;

use std::time::{Duration, Instant};

use anyhow::Result;
use tlscost_host::{clock, interrupt};
use tlscost_model::entry::Entry;
use tlscost_model::metric::Metrics;
use tlscost_model::plan::Plan;
use tlscost_model::sample::{Sample, Stage};
use tlscost_model::stats;
use tlscost_model::warning::Warning;

pub use self::busy::BusyWatch;
pub use self::past::Past;
use self::pilot::Pilot;
pub use self::pilot::{Forecast, Timing, forecast};

/// How many of a case's counted samples keep their messages and certificates.
const DETAILED_SAMPLES: u32 = 25;
/// The limit on the unsaved warm-up of a resumed run.
const SECOND_WARMUP: Duration = Duration::from_secs(1);

/// Anything that can measure a case once.
pub trait Sampler {
    /// Does the untimed work of the next sample now, so that a meter can leave it out.
    fn prepare(&mut self, _case: usize) -> Result<()> {
        Ok(())
    }

    /// A sample that fails is a sample with a fault. An error ends the run.
    fn sample(&mut self, case: usize, with_detail: bool) -> Result<Sample>;

    /// The untimed pass. None where the case has no heap to count.
    fn count_heap(&mut self, _case: usize) -> Result<Option<Metrics>> {
        Ok(None)
    }

    /// What the sampler noticed about itself, asked after the counted blocks.
    fn warnings(&mut self) -> Vec<Warning> {
        Vec::new()
    }
}

/// Takes each entry as it comes to be, between samples.
pub type Sink<'a> = &'a mut dyn FnMut(&Entry) -> Result<()>;

/// Warms up, takes the counted blocks, and counts the heaps.
pub fn run(plan: &Plan, timing: Timing, sampler: &mut dyn Sampler, sink: Sink) -> Result<()> {
    resume(plan, timing, Past::new(plan), sampler, sink)
}

/// Like [`run`], but leaves out what `past` already holds.
pub fn resume(
    plan: &Plan,
    timing: Timing,
    past: Past,
    sampler: &mut dyn Sampler,
    sink: Sink,
) -> Result<()> {
    let (start, earlier_s) = (Instant::now(), past.elapsed_s());
    let mut run = Run {
        plan,
        sampler,
        sink,
        past,
    };
    let blocks = match run.past.blocks {
        Some(blocks) => run.warm_again().map(|()| blocks)?,
        None => run.warm_up(timing)?,
    };
    let first = run.past.current_block();
    let mut busy = BusyWatch::new(blocks.saturating_sub(first));
    for block in first..blocks {
        run.block(Stage::Counted, block)?;
        busy.poll(block - first);
    }
    for warning in busy.warning().into_iter().chain(run.sampler.warnings()) {
        run.record(&Entry::Warning(warning))?;
    }
    run.count_heaps()?;
    run.record(&Entry::End {
        elapsed_s: earlier_s + start.elapsed().as_secs_f64(),
    })
}

struct Run<'a, 'b> {
    plan: &'a Plan,
    sampler: &'a mut dyn Sampler,
    sink: Sink<'b>,
    past: Past,
}

impl Run<'_, '_> {
    /// Returns the number of blocks to count.
    fn warm_up(&mut self, timing: Timing) -> Result<u32> {
        let mut pilot = Pilot::new(self.plan, timing);
        while pilot.wants_block() {
            let block_start = Instant::now();
            let had_success = self.block(Stage::Warmup, pilot.blocks())?;
            pilot.note(block_start.elapsed().as_secs_f64(), had_success);
        }
        let blocks = pilot.counted_blocks();
        self.record(&Entry::Schedule { blocks })?;
        Ok(blocks)
    }

    /// A resumed run is a new process, with cold caches.
    fn warm_again(&mut self) -> Result<()> {
        let start = Instant::now();
        let cases = order(self.plan, Stage::Warmup, 0).into_iter();
        let is_wanted = self.plan.sampling.warmup != Some(0);
        for case in cases.take_while(|_| is_wanted && start.elapsed() < SECOND_WARMUP) {
            self.sampler.sample(case, false)?;
            interrupt::check()?;
        }
        Ok(())
    }

    /// True if any sample was good.
    fn block(&mut self, stage: Stage, block: u32) -> Result<bool> {
        let mut had_success = false;
        for case in order(self.plan, stage, block) {
            let (is_counted, is_saved) =
                (stage == Stage::Counted, self.past.has(stage, block, case));
            // A warm-up that was cut short is run again, since it times the blocks.
            if is_counted && is_saved {
                continue;
            }
            let with_detail = is_counted && self.past.good_samples(case) < DETAILED_SAMPLES;
            let sample = self.sampler.sample(case, with_detail)?;
            // A sample that Ctrl-C cut into says nothing about the server.
            interrupt::check()?;
            had_success |= sample.fault.is_none();
            if !is_saved {
                self.record(&Entry::Sample(Sample {
                    case,
                    block,
                    stage,
                    ..sample
                }))?;
            }
        }
        Ok(had_success)
    }

    /// Comes last, so that the library's one-time caches are not taken for a handshake's heap.
    fn count_heaps(&mut self) -> Result<()> {
        for case in 0..self.plan.cases.len() {
            if self.past.good_samples(case) == 0 || self.past.has(Stage::Heap, 0, case) {
                continue;
            }
            let started_unix_s = clock::unix_s();
            if let Some(metrics) = self.sampler.count_heap(case)? {
                self.record(&Entry::Sample(Sample {
                    case,
                    stage: Stage::Heap,
                    started_unix_s,
                    metrics,
                    ..Sample::default()
                }))?;
            }
        }
        Ok(())
    }

    fn record(&mut self, entry: &Entry) -> Result<()> {
        self.past.add(entry);
        (self.sink)(entry)
    }
}

/// Depends on nothing that went before, so that any block can be run again alone.
fn order(plan: &Plan, stage: Stage, block: u32) -> Vec<usize> {
    let place = (stage as u64) << 32 | u64::from(block);
    let mut cases: Vec<usize> = (0..plan.cases.len()).collect();
    let seed = plan.sampling.seed ^ fastrand::Rng::with_seed(place).u64(..);
    stats::shuffle(&mut fastrand::Rng::with_seed(seed), &mut cases);
    cases
}

#[cfg(test)]
mod tests {
    use super::*;
    use tlscost_model::plan::Case;

    #[test]
    fn a_block_holds_each_case_once_in_an_order_that_the_seed_fixes() {
        let mut plan = Plan {
            cases: vec![Case::default(); 20],
            ..Plan::default()
        };
        let first = order(&plan, Stage::Counted, 0);
        assert_eq!(first, order(&plan, Stage::Counted, 0));
        assert_ne!(first, order(&plan, Stage::Counted, 1));
        plan.sampling.seed = 1;
        let mut reseeded = order(&plan, Stage::Counted, 0);
        assert_ne!(first, reseeded);
        reseeded.sort_unstable();
        assert_eq!(reseeded, Vec::from_iter(0..20));
    }
}

//! Runs cases in blocks: every case once, in seeded random order, so that drift hits all alike.

mod budget;
mod busy;

use std::time::Instant;

use anyhow::Result;

use self::budget::Pilot;
use self::busy::BusyWatch;
use crate::host::{clock, interrupt};
use crate::model::entry::Entry;
use crate::model::metric::Metrics;
use crate::model::plan::Plan;
use crate::model::sample::{Sample, Stage};
use crate::model::summary::Warning;

/// How many of a case's counted samples keep their messages and certificates.
const DETAILED_SAMPLES: u32 = 25;

/// Anything that can measure a case once.
pub trait Sampler {
    /// A sample that fails is a sample with a fault. An error ends the run.
    fn sample(&mut self, case: usize, with_detail: bool) -> Result<Sample>;

    /// The untimed pass. None where the case has no heap to count.
    fn count_heap(&mut self, case: usize) -> Result<Option<Metrics>>;

    /// What the sampler noticed about itself, asked after the counted blocks.
    fn warnings(&mut self) -> Vec<Warning> {
        Vec::new()
    }
}

/// Takes each entry as it comes to be, between samples.
pub type Sink<'a> = &'a mut dyn FnMut(&Entry) -> Result<()>;

/// `setup_s` has already been spent, and counts against the plan's duration.
pub fn run(plan: &Plan, setup_s: f64, sampler: &mut dyn Sampler, sink: Sink) -> Result<()> {
    let start = Instant::now();
    let mut run = Run {
        plan,
        sampler,
        sink,
        good_samples: vec![0; plan.cases.len()],
    };
    let mut pilot = Pilot::new(plan, setup_s);
    while pilot.wants_block() {
        let block_start = Instant::now();
        let had_success = run.block(Stage::Warmup, pilot.blocks())?;
        pilot.note(block_start.elapsed().as_secs_f64(), had_success);
    }
    let blocks = pilot.counted_blocks();
    (run.sink)(&Entry::Schedule { blocks })?;
    let mut busy = BusyWatch::new(blocks);
    for block in 0..blocks {
        run.block(Stage::Counted, block)?;
        busy.glance(block);
    }
    for warning in busy.warning().into_iter().chain(run.sampler.warnings()) {
        (run.sink)(&Entry::Warning(warning))?;
    }
    run.count_heaps()?;
    (run.sink)(&Entry::End {
        elapsed_s: start.elapsed().as_secs_f64(),
    })
}

struct Run<'a, 'b> {
    plan: &'a Plan,
    sampler: &'a mut dyn Sampler,
    sink: Sink<'b>,
    good_samples: Vec<u32>,
}

impl Run<'_, '_> {
    /// True if any sample was good.
    fn block(&mut self, stage: Stage, block: u32) -> Result<bool> {
        let mut had_success = false;
        for case in order(self.plan, stage, block) {
            let is_counted = stage == Stage::Counted;
            let sample = self.sampler.sample(
                case,
                is_counted && self.good_samples[case] < DETAILED_SAMPLES,
            )?;
            // A sample that Ctrl-C cut into says nothing about the server.
            interrupt::check()?;
            had_success |= sample.fault.is_none();
            self.good_samples[case] += u32::from(is_counted && sample.fault.is_none());
            (self.sink)(&Entry::Sample(Sample {
                case,
                block,
                stage,
                ..sample
            }))?;
        }
        Ok(had_success)
    }

    /// Comes last, so that the library's one-time caches are not taken for a handshake's heap.
    fn count_heaps(&mut self) -> Result<()> {
        for case in (0..self.plan.cases.len()).filter(|case| self.good_samples[*case] > 0) {
            let started_unix_s = clock::unix_s();
            if let Some(metrics) = self.sampler.count_heap(case)? {
                let sample = Sample {
                    case,
                    stage: Stage::Heap,
                    started_unix_s,
                    metrics,
                    ..Sample::default()
                };
                (self.sink)(&Entry::Sample(sample))?;
            }
        }
        Ok(())
    }
}

/// Depends on nothing that went before, so that any block can be run again alone.
fn order(plan: &Plan, stage: Stage, block: u32) -> Vec<usize> {
    let place = (stage as u64) << 32 | u64::from(block);
    let mut cases: Vec<usize> = (0..plan.cases.len()).collect();
    fastrand::Rng::with_seed(plan.sampling.seed ^ fastrand::Rng::with_seed(place).u64(..))
        .shuffle(&mut cases);
    cases
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::plan::Case;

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

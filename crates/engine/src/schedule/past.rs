//! What a run has done so far, learnt from its entries, so that it can go on from any of them.

use tlscost_model::entry::Entry;
use tlscost_model::plan::Plan;
use tlscost_model::record::RunRecord;
use tlscost_model::sample::{Sample, Stage};

pub struct Past {
    /// The number of counted blocks, once it is fixed.
    pub(super) blocks: Option<u32>,
    cases: Vec<CasePast>,
    elapsed_s: f64,
    last_start_s: Option<f64>,
}

#[derive(Clone, Default)]
struct CasePast {
    /// By stage. A case takes its blocks in order, so one number tells which it has.
    blocks_taken: [u32; 3],
    good_samples: u32,
}

impl Past {
    pub fn new(plan: &Plan) -> Self {
        Self {
            blocks: None,
            cases: vec![CasePast::default(); plan.cases.len()],
            elapsed_s: 0.0,
            last_start_s: None,
        }
    }

    pub fn add(&mut self, entry: &Entry) {
        match entry {
            Entry::Schedule { blocks } => self.blocks = Some(*blocks),
            Entry::Sample(sample) => self.add_sample(sample),
            Entry::Record { .. } if matches!(entry.read(), Ok(Some(RunRecord::Resumed(_)))) => {
                self.last_start_s = None;
            }
            Entry::Record { .. } | Entry::Warning(_) | Entry::End { .. } => {}
        }
    }

    /// The first counted block that some case still lacks.
    pub fn current_block(&self) -> u32 {
        let taken = |case: &CasePast| case.blocks_taken[Stage::Counted as usize];
        self.cases.iter().map(taken).min().unwrap_or(0)
    }

    pub(super) fn has(&self, stage: Stage, block: u32, case: usize) -> bool {
        block < self.cases[case].blocks_taken[stage as usize]
    }

    pub(super) fn good_samples(&self, case: usize) -> u32 {
        self.cases[case].good_samples
    }

    /// The time spent sampling, without the breaks.
    pub(super) fn elapsed_s(&self) -> f64 {
        self.elapsed_s
    }

    fn add_sample(&mut self, sample: &Sample) {
        let Some(case) = self.cases.get_mut(sample.case) else {
            return;
        };
        let taken = &mut case.blocks_taken[sample.stage as usize];
        *taken = sample.block.saturating_add(1).max(*taken);
        case.good_samples += u32::from(sample.stage == Stage::Counted && sample.fault.is_none());
        if let Some(last_s) = self.last_start_s.replace(sample.started_unix_s) {
            self.elapsed_s += (sample.started_unix_s - last_s).max(0.0);
        }
    }
}

//! The total time of each sample, which the summary does not keep.

use tlscost_model::entry::{Entry, Header};
use tlscost_model::metric;
use tlscost_model::sample::{Cause, Stage};

/// 24 MB of them. Past this, every second block is dropped, for all cases alike so that pairs stay.
const MAX_TIMES: usize = 2_000_000;

pub struct Series {
    by_case: Vec<Vec<Time>>,
    timeout_s: f64,
    count: usize,
    /// Only blocks whose number is a multiple of this are kept.
    stride: u64,
}

#[derive(Clone, Copy)]
struct Time {
    block: u32,
    total_s: f32,
    timed_out: bool,
}

impl Series {
    pub fn new(header: &Header) -> Self {
        Self {
            by_case: vec![Vec::new(); header.plan.cases.len()],
            timeout_s: header.plan.sampling.timeout_s,
            count: 0,
            stride: 1,
        }
    }

    pub fn add(&mut self, entry: &Entry) {
        let Entry::Sample(sample) = entry else { return };
        if sample.stage != Stage::Counted || !u64::from(sample.block).is_multiple_of(self.stride) {
            return;
        }
        let total_s = match &sample.fault {
            None => sample.metrics.get(metric::TOTAL),
            Some(fault) => (fault.cause == Cause::Timeout).then_some(self.timeout_s),
        };
        if let (Some(total_s), Some(times)) = (total_s, self.by_case.get_mut(sample.case)) {
            times.push(Time {
                block: sample.block,
                total_s: total_s as f32,
                timed_out: sample.fault.is_some(),
            });
            self.count += 1;
        }
        if self.count > MAX_TIMES && self.stride <= u64::from(u32::MAX) {
            self.thin();
        }
    }

    pub(super) fn is_thinned(&self) -> bool {
        self.stride > 1
    }

    /// With time-outs at the limit, as in the summary's quantiles.
    pub(super) fn totals(&self, case: usize) -> Vec<f64> {
        self.times(case).map(|time| time.total_s.into()).collect()
    }

    /// Block numbers from 1, each with case minus baseline, where both succeeded.
    pub(super) fn differences(&self, case: usize, baseline: usize) -> Vec<(f64, f64)> {
        let good = |case| {
            let mut times: Vec<&Time> = self.times(case).filter(|time| !time.timed_out).collect();
            times.sort_by_key(|time| time.block);
            times
        };
        let theirs = good(baseline);
        let pair = |ours: &Time| {
            let index = theirs
                .binary_search_by_key(&ours.block, |time| time.block)
                .ok()?;
            let difference_s = ours.total_s - theirs[index].total_s;
            Some((f64::from(ours.block) + 1.0, difference_s.into()))
        };
        good(case).into_iter().filter_map(pair).collect()
    }

    fn times(&self, case: usize) -> impl Iterator<Item = &Time> {
        self.by_case.get(case).into_iter().flatten()
    }

    fn thin(&mut self) {
        self.stride *= 2;
        for times in &mut self.by_case {
            times.retain(|time| u64::from(time.block).is_multiple_of(self.stride));
        }
        self.count = self.by_case.iter().map(Vec::len).sum();
    }
}

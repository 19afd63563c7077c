//! A pilot to size each row's turn, then blocks in which the rows take turns in random order.

use std::time::Instant;

use anyhow::{Context, Result};
use tlscost_energy::meter::Meter;
use tlscost_host::interrupt;
use tlscost_model::entry::Entry;
use tlscost_model::plan::Sampling;
use tlscost_model::stats;

use super::job::{Job, Purpose, Work};
use super::record::{Batch, Row, Saved, Timing};

const DEFAULT_BLOCKS: u32 = 30;
const DEFAULT_DURATION_S: f64 = 7.0;
/// The CPU clock takes about a microsecond to read: a thousandth of the shortest turn.
const MIN_TURN_S: f64 = 0.001;
const DEFAULT_MAX_TURN_S: f64 = 0.01;
/// Ctrl-C is noticed between turns.
const MAX_TURN_S: f64 = 2.0;
/// A slow row sits out some blocks to stay within this time, unless the user set their number.
const SLOW_ROW_S: f64 = 1.5;
const SLOW_ROW_MIN_TURNS: u32 = 3;
const MAX_REPETITIONS: u64 = 1 << 32;
/// A meter needs far longer turns, so it has blocks of its own: just enough for an interval.
const METERED_BLOCKS: u32 = stats::MIN_VALUES as u32;

/// A job whose repetitions and turns are fixed.
struct SizedJob {
    index: usize,
    row: Row,
    work: Work,
    repetitions: u64,
    turns: u32,
}

/// Times the jobs, and hands `emit` every entry of the run.
pub fn measure(
    jobs: Vec<Job>,
    sampling: &Sampling,
    meter: Option<&Meter>,
    emit: &mut dyn FnMut(&Entry) -> Result<()>,
) -> Result<()> {
    let start = Instant::now();
    for job in &jobs {
        emit(&Entry::of(&Saved::Row(job.row.clone()))?)?;
    }
    let blocks = sampling.blocks.unwrap_or(DEFAULT_BLOCKS);
    let mut sized = pilot(jobs, sampling, blocks)?;
    emit(&Entry::Schedule { blocks })?;

    let mut rng = fastrand::Rng::with_seed(sampling.seed);
    for block in 0..blocks {
        stats::shuffle(&mut rng, &mut sized);
        for one in &mut sized {
            if takes_part(block, blocks, one.turns) {
                let timing = Timing {
                    row: one.index,
                    block,
                    ..one.turn()?
                };
                emit(&Entry::of(&Saved::Timing(timing))?)?;
            }
        }
    }
    if let Some(meter) = meter {
        for block in 0..blocks.min(METERED_BLOCKS) {
            stats::shuffle(&mut rng, &mut sized);
            for one in sized.iter_mut().filter(|one| block < one.turns) {
                emit(&Entry::of(&Saved::Batch(one.batch(meter)?))?)?;
            }
        }
    }
    emit(&Entry::End {
        elapsed_s: start.elapsed().as_secs_f64(),
    })
}

/// Fixes every row's repetitions and turns before the first counted one. It is the warm-up too.
fn pilot(jobs: Vec<Job>, sampling: &Sampling, blocks: u32) -> Result<Vec<SizedJob>> {
    let turns = jobs.len() as f64 * f64::from(blocks);
    let turn_s = match sampling.duration_s {
        Some(duration_s) => duration_s / turns,
        None => (DEFAULT_DURATION_S / turns).min(DEFAULT_MAX_TURN_S),
    }
    .clamp(MIN_TURN_S, MAX_TURN_S);

    let mut sized = Vec::new();
    for (index, job) in jobs.into_iter().enumerate() {
        let Some(work) = job.work else { continue };
        let mut one = SizedJob {
            index,
            row: job.row,
            work,
            repetitions: 1,
            turns: blocks,
        };
        let once_s = one.estimate()?;
        one.repetitions =
            ((turn_s / once_s).round() as u64).clamp(job.min_repetitions, MAX_REPETITIONS);
        if sampling.blocks.is_none() {
            let allowed_s = SLOW_ROW_S.max(2.0 * turn_s * f64::from(blocks));
            let fitting = allowed_s / (once_s * one.repetitions as f64);
            one.turns = (fitting as u32).clamp(SLOW_ROW_MIN_TURNS, blocks);
        }
        sized.push(one);
    }
    Ok(sized)
}

impl SizedJob {
    /// The rough time of one operation. The first may be cold, so it counts only if it is long.
    fn estimate(&mut self) -> Result<f64> {
        let first_s = self.turn()?.counted_s(&self.row);
        if first_s >= DEFAULT_MAX_TURN_S {
            return Ok(first_s);
        }
        loop {
            let spent_s = self.turn()?.counted_s(&self.row);
            if spent_s >= MIN_TURN_S / 4.0 || self.repetitions >= MAX_REPETITIONS {
                return Ok(spent_s / self.repetitions as f64);
            }
            self.repetitions *= 4;
        }
    }

    fn turn(&mut self) -> Result<Timing> {
        self.work_for(Purpose::Time)
    }

    fn batch(&mut self, meter: &Meter) -> Result<Batch> {
        let (batch, mut repetitions) = (meter.begin()?, 0);
        while repetitions == 0 || !batch.is_long_enough() {
            repetitions += self.work_for(Purpose::Energy)?.repetitions;
        }
        Ok(Batch {
            row: self.index,
            repetitions,
            energy_j: meter.end(batch)?,
        })
    }

    fn work_for(&mut self, purpose: Purpose) -> Result<Timing> {
        interrupt::check()?;
        (self.work)(self.repetitions, purpose)
            .with_context(|| format!("{} failed", self.row.name()))
    }
}

/// Spreads `turns` evenly over the blocks, from the first on.
fn takes_part(block: u32, blocks: u32, turns: u32) -> bool {
    u64::from(block) * u64::from(turns) % u64::from(blocks) < u64::from(turns)
}

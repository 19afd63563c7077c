//! Notices other programs that compete with the generator for the CPUs.

use std::thread;
use std::time::{Duration, Instant};

use rustix::time::{ClockId, clock_gettime};
use tlscost_host::machine;
use tlscost_model::warning::Warning;

use super::record::{Counters, Shape};
use crate::counters::{Unreaped, Usage};
use crate::schedule::BusyWatch;

const CHECKS_AT_REST: u32 = 8;
/// So that neither the server's last work nor a program's brief burst is seen in every check.
const CHECK_INTERVAL: Duration = Duration::from_millis(3);

pub struct OtherPrograms {
    /// The threads that want a core while neither we nor the server have work.
    at_rest: BusyWatch,
    /// The cores that neither of us used during a window. Only for a watched server on this machine.
    under_load: Option<BusyWatch>,
    /// Keeps the checks between blocks fewer than those at the two ends.
    blocks_between: u32,
    /// When the last window ended, and our CPU time until then.
    mark: (Instant, Duration),
}

impl OtherPrograms {
    pub fn new(shape: &Shape) -> Self {
        let is_here = matches!(shape.counters, Some(Counters::OwnLab | Counters::Process));
        Self {
            at_rest: BusyWatch::new(1),
            blocks_between: (shape.warmup + shape.blocks)
                .div_ceil(CHECKS_AT_REST)
                .max(1),
            under_load: is_here.then(|| BusyWatch::new(shape.blocks)),
            mark: (Instant::now(), own_cpu()),
        }
    }

    /// For before the first window and after the last.
    pub fn check_at_rest(&mut self) {
        (0..CHECKS_AT_REST).for_each(|_| self.check());
    }

    pub fn check_between_blocks(&mut self, block: u32) {
        if block.is_multiple_of(self.blocks_between) {
            self.check();
        }
    }

    pub fn begin_window(&mut self) {
        self.mark = (Instant::now(), own_cpu());
    }

    /// Also begins the next one.
    pub fn end_window(&mut self, block: u32, usage: Option<&Usage>) {
        let (began, cpu_before) = self.mark;
        self.begin_window();
        let own_cores = (self.mark.1 - cpu_before).div_duration_f64(self.mark.0 - began);
        let unexplained = usage.and_then(|usage| {
            let server = (usage.tree.as_ref()).filter(|tree| tree.unreaped != Unreaped::Missed)?;
            let busy_cores = usage.busy_share? * machine::cores()? as f64;
            Some(busy_cores - server.cpu_s / usage.elapsed_s - own_cores)
        });
        if let Some((watch, cores)) = self.under_load.as_mut().zip(unexplained) {
            watch.note(block, cores);
        }
    }

    pub fn warning(&self) -> Option<Warning> {
        (self.at_rest.warning()).or_else(|| self.under_load.as_ref()?.warning())
    }

    fn check(&mut self) {
        thread::sleep(CHECK_INTERVAL);
        self.at_rest.poll(0);
    }
}

fn own_cpu() -> Duration {
    Duration::try_from(clock_gettime(ClockId::ProcessCPUTime)).unwrap_or_default()
}

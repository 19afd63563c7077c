//! Notices other programs competing for the CPUs.

use std::time::Duration;

use tlscost_host::machine;
use tlscost_model::stats;
use tlscost_model::units::plural;
use tlscost_model::warning::{Code, Warning};

const POLLS: u32 = 15;
/// Lets the lab's threads go back to sleep, so that they are not taken for other programs.
const PAUSE: Duration = Duration::from_micros(300);

pub struct BusyWatch {
    blocks_between: u32,
    others: Vec<f64>,
}

impl BusyWatch {
    pub fn new(blocks: u32) -> Self {
        Self {
            blocks_between: (blocks / POLLS).max(1),
            others: Vec::new(),
        }
    }

    pub fn poll(&mut self, block: u32) {
        if block.is_multiple_of(self.blocks_between) {
            std::thread::sleep(PAUSE);
            self.others
                .extend(machine::other_runnable_threads().map(|count| count as f64));
        }
    }

    /// Takes the cores that other programs used, where the caller has measured them itself.
    pub fn note(&mut self, block: u32, others: f64) {
        if block.is_multiple_of(self.blocks_between) {
            self.others.push(others);
        }
    }

    /// Client and server each want a core.
    pub fn warning(&self) -> Option<Warning> {
        let (others, cores) = (stats::median(&self.others), machine::cores()?);
        (others >= cores.saturating_sub(1).max(1) as f64).then(|| {
            let message = format!(
                "Other programs kept about {} running on {}, so times may be too long. Stop them, \
                 or rely on the bytes and CPU figures.",
                plural(others.round() as usize, "thread"),
                plural(cores, "core")
            );
            Warning::new(Code::BusyMachine, message)
        })
    }
}

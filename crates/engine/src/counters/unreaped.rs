//! The CPU time of processes that end with no wait by a parent in the tree, and so leave none in /proc.
//!
//! A task clock counts them. It adds about half a microsecond to each context switch of the server,
//! so it runs only at first, and then only while the server starts new tasks.

use std::collections::HashMap;

use serde::{Deserialize, Serialize};

use super::Tree;
use super::task_clock::{TaskClock, Times};
use super::text::Stat;

/// A server that uses this much CPU and starts no task has its clock stopped.
const TRIAL_S: f64 = 0.2;
/// A parent's two sums of its children's time are each cut to a tick of 10 ms.
const ROUNDING_S: f64 = 0.02;
/// The clock also runs while a hypervisor has the CPU, so it may be a little ahead of /proc.
const TOLERATED_SHARE: f64 = 0.1;

/// In the order of how much is unknown.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Unreaped {
    #[default]
    None,
    /// Their time is in the total, but not in its split into user and system time.
    Counted,
    Missed,
}

/// Follows a tree from one reading to the next.
#[derive(Default)]
pub struct Tracker {
    clock: Option<Running>,
    /// These two are of the reading before: each process by its id, and their CPU time in /proc.
    members: HashMap<u32, Stat>,
    listed_s: f64,
    /// `listed_s` when the tree last started or ended a task.
    changed_at_s: f64,
    has_unreaped: bool,
    /// What the clock has counted beyond /proc.
    unlisted_s: f64,
}

struct Running {
    clock: TaskClock,
    /// At the reading before.
    times: Times,
    /// `listed_s` when it started.
    started_at_s: f64,
}

impl Tracker {
    /// To be read before /proc, so that no work done meanwhile seems to be missing there.
    pub fn read_clock(&self) -> Option<Times> {
        self.clock.as_ref()?.clock.read()
    }

    /// Adds to the tree's CPU time what /proc has lost since the first reading.
    pub fn correct(&mut self, tree: &mut Tree, members: HashMap<u32, Stat>, times: Option<Times>) {
        let listed_s = tree.cpu_s;
        let ignores_children = members.values().any(|member| member.ignores_children);
        let mut has_changed = self.has_changed(&members);
        let (had_unreaped, mut counted_s) = (self.has_unreaped, None);
        self.has_unreaped |= self.lost_a_process(&members);
        if let Some((running, now)) = self.clock.as_mut().zip(times) {
            let before = std::mem::replace(&mut running.times, now);
            let parents = members.values().filter(|member| member.reaped_faults > 0);
            let noise_s =
                ROUNDING_S * (parents.count() + 1) as f64 + TOLERATED_SHARE * now.new_tasks_s;
            let missing_s = (now.all_s - (listed_s - running.started_at_s)).min(now.new_tasks_s);
            self.has_unreaped |= missing_s > noise_s || (ignores_children && now.new_tasks_s > 0.0);
            has_changed |= now.new_tasks_s > before.new_tasks_s;
            // What went missing too slowly to be noticed until now is made up in this span.
            let backlog_s = before.all_s - (self.listed_s - running.started_at_s);
            let backlog_s = if had_unreaped {
                0.0
            } else {
                backlog_s.clamp(0.0, before.new_tasks_s)
            };
            counted_s = Some(now.all_s - before.all_s + backlog_s);
        } else if !self.members.is_empty() {
            self.has_unreaped |= ignores_children;
        }
        tree.unreaped = match counted_s {
            _ if !self.has_unreaped => Unreaped::None,
            Some(counted_s) => {
                self.unlisted_s += counted_s - (listed_s - self.listed_s);
                Unreaped::Counted
            }
            None => Unreaped::Missed,
        };
        tree.cpu_s += self.unlisted_s;
        (self.members, self.listed_s) = (members, listed_s);
        if has_changed || ignores_children || self.has_unreaped {
            self.changed_at_s = listed_s;
            self.start_clock(tree);
        } else if listed_s - self.changed_at_s > TRIAL_S {
            self.clock = None;
        }
    }

    fn start_clock(&mut self, tree: &Tree) {
        if self.clock.is_none() {
            let threads = Vec::from_iter(tree.threads.iter().map(|thread| thread.id));
            self.clock = TaskClock::start(&threads).map(|clock| Running {
                clock,
                times: Times::default(),
                started_at_s: self.listed_s,
            });
        }
    }

    fn has_changed(&self, members: &HashMap<u32, Stat>) -> bool {
        let is_same = |(pid, now): (&u32, &Stat)| {
            (self.members.get(pid)).is_some_and(|before| before.reaped_faults == now.reaped_faults)
        };
        members.len() != self.members.len() || !members.iter().all(is_same)
    }

    /// Whether a process left the tree as an orphan, or ended and was not waited for. A wait always
    /// adds the child's page faults to the parent's, even if its time is under a tick.
    fn lost_a_process(&self, members: &HashMap<u32, Stat>) -> bool {
        let mut gone = (self.members.iter()).filter(|(pid, _)| !members.contains_key(pid));
        gone.any(|(pid, child)| {
            let is_orphan = Stat::of(*pid)
                .is_some_and(|now| now.started == child.started && now.parent != child.parent);
            let parent = self.members.get(&child.parent).zip(Stat::of(child.parent));
            is_orphan
                || parent.is_some_and(|(before, now)| before.reaped_faults == now.reaped_faults)
        })
    }
}

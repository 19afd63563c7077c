//! A server's counters, as Linux keeps them: the whole machine, and one process with its children.

#[cfg(target_os = "linux")]
mod interfaces;
mod memory;
mod network;
mod task_clock;
mod text;
mod unreaped;

use std::collections::HashMap;
use std::fs;
use std::path::Path;
use std::sync::{Mutex, OnceLock};
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use procfs_core::FromRead;
use procfs_core::process::Schedstat;
use serde::{Deserialize, Serialize};
use tlscost_host::{clock, lock};

use network::Network;
use text::{Stat, busy_ticks, disk_queue_s, kilobytes};
use unreaped::Tracker;
pub use unreaped::Unreaped;

/// The busiest threads that one span keeps.
const MAX_THREADS: usize = 16;

/// Totals since boot, and levels now.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Reading {
    /// On the watcher's own monotonic clock.
    at_s: f64,
    /// How long the memory then took to read, which is long for a large server.
    #[serde(default)]
    lag_s: f64,
    busy_ticks: Option<(u64, u64)>,
    available_bytes: Option<u64>,
    disk_queue_s: Option<f64>,
    network_bytes: Option<u64>,
    /// None once the process has ended.
    pub tree: Option<Tree>,
}

/// A process and its descendants. In a `Usage`, the times are those of its span.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Tree {
    pub cpu_s: f64,
    /// These two move in ticks, usually of 10 ms.
    pub user_s: f64,
    pub system_s: f64,
    pub unreaped: Unreaped,
    pub resident_bytes: u64,
    /// Pages that the processes share may be in it more than once.
    pub resident_is_upper_bound: bool,
    /// The resident memory that no file backs.
    pub private_bytes: u64,
    pub threads: Vec<Thread>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, schemars::JsonSchema)]
#[serde(default)]
pub struct Thread {
    pub id: u32,
    pub name: String,
    pub user_s: f64,
    pub system_s: f64,
}

/// What happened between two readings.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Usage {
    pub elapsed_s: f64,
    /// Of all the machine's processor time.
    pub busy_share: Option<f64>,
    pub available_bytes: Option<u64>,
    /// The disks' queue length, summed over time.
    pub disk_queue_s: Option<f64>,
    pub network_bytes: Option<u64>,
    pub tree: Option<Tree>,
}

pub struct Watcher {
    pid: u32,
    /// Tells the process from a later one with its id.
    started: u64,
    origin: Instant,
    network: OnceLock<Network>,
    tracker: Mutex<Tracker>,
}

impl Watcher {
    pub fn new(pid: u32) -> Result<Self> {
        let stat = Stat::of(pid).filter(|stat| !stat.has_ended);
        let stat = stat.with_context(|| {
            format!("cannot watch process {pid}: it is not running, or /proc does not show it")
        })?;
        Ok(Self {
            pid,
            started: stat.started,
            origin: Instant::now(),
            network: OnceLock::new(),
            tracker: Mutex::default(),
        })
    }

    pub fn read(&self) -> Reading {
        let text = |path: &str| fs::read_to_string(path).ok();
        let is_disk = |name: &str| Path::new(&format!("/sys/block/{name}/device")).exists();
        let network = self.network.get_or_init(|| Network::of(self.pid));
        let (tree, pids) = self.tree().unzip();
        let mut reading = Reading {
            tree,
            at_s: self.origin.elapsed().as_secs_f64(),
            lag_s: 0.0,
            busy_ticks: text("/proc/stat").and_then(|text| busy_ticks(&text)),
            available_bytes: text("/proc/meminfo")
                .and_then(|text| kilobytes(&text, "MemAvailable:")),
            disk_queue_s: text("/proc/diskstats").and_then(|text| disk_queue_s(&text, is_disk)),
            network_bytes: network.bytes(self.pid),
        };
        if let Some((tree, pids)) = reading.tree.as_mut().zip(pids) {
            let start = Instant::now();
            let memory = memory::of(&pids);
            tree.resident_bytes = memory.resident_bytes;
            tree.private_bytes = memory.private_bytes;
            tree.resident_is_upper_bound = memory.is_upper_bound;
            reading.lag_s = start.elapsed().as_secs_f64();
        }
        reading
    }

    /// Its times, and the ids of its processes.
    fn tree(&self) -> Option<(Tree, Vec<u32>)> {
        let root =
            Stat::of(self.pid).filter(|stat| stat.started == self.started && !stat.has_ended)?;
        let (mut tree, own) = (Tree::default(), std::process::id());
        // The lab has no children, and a search for them would cost it CPU.
        if self.pid == own {
            tree.add_process(own);
            tree.leave_out_this_thread();
            return Some((tree, vec![own]));
        }
        let mut tracker = lock(&self.tracker);
        let times = tracker.read_clock();
        let mut children = children_by_parent();
        let (mut members, mut pending) = (HashMap::new(), vec![(self.pid, root)]);
        while let Some((pid, stat)) = pending.pop() {
            tree.add_process(pid);
            members.insert(pid, stat);
            let found = children.remove(&pid).unwrap_or_default();
            pending.extend(found.into_iter().filter(|(child, _)| *child != own));
        }
        let pids = members.keys().copied().collect();
        tracker.correct(&mut tree, members, times);
        Some((tree, pids))
    }
}

impl Reading {
    /// For the start of a span that begins only once this reading is in hand.
    pub fn without_lag(self) -> Self {
        Self {
            at_s: self.at_s + self.lag_s,
            lag_s: 0.0,
            ..self
        }
    }

    pub fn since(&self, earlier: &Self) -> Usage {
        let ticks = self.busy_ticks.zip(earlier.busy_ticks);
        Usage {
            elapsed_s: self.at_s - earlier.at_s,
            busy_share: ticks.and_then(|((busy, all), (busy_before, all_before))| {
                let all = all.checked_sub(all_before).filter(|all| *all > 0)?;
                Some(busy.saturating_sub(busy_before) as f64 / all as f64)
            }),
            available_bytes: self.available_bytes,
            disk_queue_s: (self.disk_queue_s.zip(earlier.disk_queue_s))
                .map(|(now, before)| now - before)
                .filter(|queued| *queued >= 0.0),
            network_bytes: (self.network_bytes.zip(earlier.network_bytes))
                .and_then(|(now, before)| now.checked_sub(before)),
            tree: (self.tree.as_ref().zip(earlier.tree.as_ref()))
                .map(|(now, before)| now.since(before)),
        }
    }
}

impl Tree {
    /// A child that has been waited for lives on in its parent's times.
    fn add_process(&mut self, pid: u32) {
        let Some(stat) = Stat::of(pid) else { return };
        self.user_s += stat.user_s + stat.reaped_user_s;
        self.system_s += stat.system_s + stat.reaped_system_s;
        self.cpu_s += process_cpu_s(pid).unwrap_or(stat.user_s + stat.system_s)
            + stat.reaped_user_s
            + stat.reaped_system_s;
        for id in numbered_entries(&format!("/proc/{pid}/task")) {
            let stat = Stat::at(&format!("/proc/{pid}/task/{id}/stat"));
            self.threads.extend(stat.map(|stat| Thread {
                id,
                name: stat.name,
                user_s: stat.user_s,
                system_s: stat.system_s,
            }));
        }
    }

    /// Reading the counters is no work of the server's.
    fn leave_out_this_thread(&mut self) {
        self.cpu_s -= clock::thread_cpu().as_secs_f64();
        let own = fs::read_link("/proc/thread-self").unwrap_or_default();
        let is_own = |thread: &mut Thread| own.ends_with(thread.id.to_string());
        for thread in self.threads.extract_if(.., is_own) {
            self.user_s -= thread.user_s;
            self.system_s -= thread.system_s;
        }
    }

    fn since(&self, earlier: &Self) -> Self {
        let before: HashMap<u32, &Thread> = earlier.threads.iter().map(|t| (t.id, t)).collect();
        let spent = |thread: &Thread| Thread {
            user_s: thread.user_s - before.get(&thread.id).map_or(0.0, |old| old.user_s),
            system_s: thread.system_s - before.get(&thread.id).map_or(0.0, |old| old.system_s),
            ..thread.clone()
        };
        let mut threads = self.threads.iter().map(spent).collect();
        keep_busiest(&mut threads, MAX_THREADS);
        Self {
            cpu_s: (self.cpu_s - earlier.cpu_s).max(0.0),
            user_s: (self.user_s - earlier.user_s).max(0.0),
            system_s: (self.system_s - earlier.system_s).max(0.0),
            threads,
            ..*self
        }
    }
}

/// Sorts the threads that worked, the busiest first, and keeps `count` of them.
pub fn keep_busiest(threads: &mut Vec<Thread>, count: usize) {
    let cpu_s = |thread: &Thread| thread.user_s + thread.system_s;
    threads.retain(|thread| cpu_s(thread) > 0.0);
    threads.sort_by(|a, b| cpu_s(b).total_cmp(&cpu_s(a)));
    threads.truncate(count);
}

/// How long the calling thread has waited for a core while it had work.
pub fn thread_queued() -> Duration {
    let stat = Schedstat::from_file("/proc/thread-self/schedstat");
    Duration::from_nanos(stat.map_or(0, |stat| stat.run_delay))
}

/// Gives freed memory back to the kernel, so that what is resident is what is in use.
pub fn release_free_memory() {
    #[cfg(all(target_os = "linux", target_env = "gnu"))]
    // SAFETY: the call takes no pointer, and the allocator locks for itself.
    unsafe {
        libc::malloc_trim(0);
    }
}

/// The CPU time of a process's own threads, to the nanosecond.
#[cfg(target_os = "linux")]
pub fn process_cpu_s(pid: u32) -> Option<f64> {
    let mut clock = 0;
    // SAFETY: zeroes are a valid time, and both calls write only to the locals that they are given.
    unsafe {
        let mut time: libc::timespec = std::mem::zeroed();
        (libc::clock_getcpuclockid(pid.try_into().ok()?, &mut clock) == 0
            && libc::clock_gettime(clock, &mut time) == 0)
            .then_some(time.tv_sec as f64 + time.tv_nsec as f64 / 1e9)
    }
}

#[cfg(not(target_os = "linux"))]
pub fn process_cpu_s(_: u32) -> Option<f64> {
    None
}

fn children_by_parent() -> HashMap<u32, Vec<(u32, Stat)>> {
    let mut children = HashMap::<_, Vec<_>>::new();
    for pid in numbered_entries("/proc") {
        if let Some(stat) = Stat::of(pid) {
            children.entry(stat.parent).or_default().push((pid, stat));
        }
    }
    children
}

fn numbered_entries(folder: &str) -> impl Iterator<Item = u32> + use<> {
    let entries = fs::read_dir(folder).into_iter().flatten();
    entries.filter_map(|entry| entry.ok()?.file_name().to_str()?.parse().ok())
}

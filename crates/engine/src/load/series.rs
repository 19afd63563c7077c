//! A series of one case's windows: priming, the windows, and the server's counters at their edges.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::Result;
use tlscost_host::clock;

use super::period::{Pace, Period};
use super::record::{Record, Window};
use super::task::Task;
use super::workers::Priming;
use super::{Generator, LEAST_GAP_S, wait_until};
use crate::counters::{Reading, Usage};

/// A server would close connections that waited longer for their window.
const PRIMING_LEAD_S: f64 = 2.0;
/// A shard that is no later than this moves its windows, and loses none of their requests.
const ON_TIME_S: f64 = LEAST_GAP_S / 2.0;

/// Windows of one case in a row.
pub struct Series {
    pub case: usize,
    /// With the warm-up's.
    pub block: u32,
    pub slot: u64,
    pub windows: u32,
    /// On the wall clock. Without it the series begins as soon as it can.
    pub due_unix_s: Option<f64>,
}

impl Generator<'_> {
    pub(super) fn take(&mut self, mut series: Series) -> Result<()> {
        let window_s = self.shape.window_s;
        let Some(task) = self.tasks[series.case].clone() else {
            return Ok(());
        };
        // A shard joins the others where they are. Any other run starts late.
        let keeps_step = self.shape.shard.is_some();
        let late_s = |series: &Series| {
            let due = series.due_unix_s.filter(|_| keeps_step);
            due.map_or(0.0, |due| (clock::unix_s() - due).max(0.0))
        };
        let is_over = |series: &Series, late_s| late_s >= window_s * f64::from(series.windows);
        if is_over(&series, late_s(&series)) {
            return self.miss();
        }
        wait_until(series.due_unix_s.map(|due| due - PRIMING_LEAD_S))?;
        let priming = if task.keeps_alive() {
            Priming::Connections
        } else if task.resumes() {
            Priming::Tickets
        } else {
            Priming::Nothing
        };
        // Idle power is taken first, or a server might close the connections that wait through it.
        self.metering.rest();
        self.metering.measure_idle();
        self.prime(series.case, &task, priming)?;
        self.metering.begin_window();
        wait_until(series.due_unix_s)?;
        let reading = self.watch.read()?.map(Reading::without_lag);
        let late_s = late_s(&series);
        if is_over(&series, late_s) {
            self.miss()?;
        } else {
            let missed = ((late_s / window_s) as u32).min(series.windows - 1);
            series.block += missed;
            series.slot += u64::from(missed);
            series.windows -= missed;
            self.run_series(&series, &task, late_s, reading)?;
        }
        self.workers.release()
    }

    fn run_series(
        &mut self,
        series: &Series,
        task: &Arc<Task>,
        late_s: f64,
        mut reading: Option<Reading>,
    ) -> Result<()> {
        let window_s = self.shape.window_s;
        let (begin, begin_unix_s) = (Instant::now(), clock::unix_s());
        let is_on_time = late_s < ON_TIME_S.min(window_s / 2.0);
        let lost_s = if is_on_time { 0.0 } else { late_s % window_s };
        let period = Period {
            origin: begin - Duration::from_secs_f64(lost_s),
            begin,
            window: Duration::from_secs_f64(window_s),
            windows: series.windows,
            pace: self.shape.rate_per_s.map(|rate_per_s| Pace {
                rate_per_s,
                offset_s: f64::from(series.block) * window_s,
                thread: 0,
                threads: 1,
            }),
            describes: !self.is_described[series.case],
        };
        let mut stalled = self.stalls.stalled();
        self.others.begin_window();
        self.workers.run(task, period);
        // By window: the threads that have reported it, and their sum.
        let mut parts = BTreeMap::<u32, (usize, Window)>::new();
        let mut usages = BTreeMap::<u32, Option<Usage>>::new();
        let (mut read, mut saved) = (0, 0);
        // Of the whole series, since every request of a later window may have waited in a queue.
        let mut fastest_s = f64::INFINITY;
        while saved < series.windows {
            let is_whole = parts
                .get(&saved)
                .is_some_and(|(n, _)| *n == self.workers.active);
            // The last window's reading waits for its last request.
            let edge = (read + 1 < series.windows).then(|| period.start_of(read + 1));
            if is_whole && let Some(server) = usages.remove(&saved) {
                let (_, window) = parts.remove(&saved).unwrap_or_default();
                if window.service.count > 0 {
                    fastest_s = fastest_s.min(window.service.min_s);
                }
                let stalled_before = std::mem::replace(&mut stalled, self.stalls.stalled());
                let mut window = Window {
                    stalled_s: (stalled - stalled_before).as_secs_f64(),
                    elapsed_s: counted_s(window.elapsed_s, window_s, fastest_s),
                    slot: series.slot + u64::from(saved),
                    case: series.case,
                    started_unix_s: begin_unix_s + (period.start_of(saved) - begin).as_secs_f64(),
                    late_s: if saved == 0 { late_s } else { 0.0 },
                    server,
                    ..window
                };
                if let Some(warning) = self.metering.end_window(&mut window) {
                    self.sink.warn(warning)?;
                }
                self.save_window(window, series.block + saved)?;
                saved += 1;
            } else if !is_whole && let Some((index, part)) = self.workers.next_window(edge)? {
                let (count, sum) = parts.entry(index).or_default();
                *count += 1;
                sum.merge(&part);
            } else {
                let now = self.watch.read()?;
                let usage =
                    (now.as_ref().zip(reading.as_ref())).map(|(now, before)| now.since(before));
                self.others.end_window(series.block + read, usage.as_ref());
                usages.insert(read, usage);
                (reading, read) = (now, read + 1);
            }
        }
        Ok(())
    }

    fn save_window(&mut self, mut window: Window, block: u32) -> Result<()> {
        self.is_described[window.case] |= window.detail.is_some();
        let Some(block) = block.checked_sub(self.shape.warmup) else {
            return self.note(Window {
                case: window.case,
                uncounted: window.opened,
                detail: window.detail,
                ..Window::default()
            });
        };
        window.block = block;
        self.save(Record::Window(Box::new(window)))
    }
}

/// The last request of an open loop takes `fastest_s` even on a server that keeps up.
fn counted_s(elapsed_s: f64, window_s: f64, fastest_s: f64) -> f64 {
    if fastest_s.is_finite() {
        (elapsed_s - fastest_s).max(window_s.min(elapsed_s))
    } else {
        elapsed_s
    }
}

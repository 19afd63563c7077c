//! Keeps time moving forward: it unwinds a clock that wraps, and leaves out stray timestamps.

use std::collections::VecDeque;

use anyhow::{Result, ensure};
use tlscost_model::warning::{Code, Warning};

use super::rows::{Energy, Row, Tally};
use super::stamp::{DAY_S, HOUR_S};

/// A step this many times the usual one is a hole in the log.
pub const GAP_FACTOR: f64 = 20.0;
/// A row is judged by this many after it.
const ROWS_AHEAD: usize = 8;
const COUNTER_BITS: [i32; 2] = [32, 16];

/// How a row's clock may start again from 0.
#[derive(Clone, Copy, Default)]
pub enum Wrap {
    #[default]
    Never,
    Hour,
    Day,
    /// At a power of two. Holds the seconds in a tick.
    Counter(f64),
}

#[derive(Default)]
pub struct Order {
    ahead: VecDeque<Row>,
    /// The first row's time, from which the others then count.
    pub origin_s: Option<f64>,
    /// The last good time as it was read, and the step that led to it.
    last_s: Option<f64>,
    last_step_s: Option<f64>,
    wrapped_s: f64,
    kept: u64,
    strays: Tally,
    was_stray: bool,
    /// Whether two strays came in a row, as where a recording starts again.
    has_run: bool,
}

impl Order {
    /// Takes a row, and may give back an earlier one.
    pub fn push(&mut self, row: Row) -> Option<Row> {
        self.ahead.push_back(row);
        (self.ahead.len() > ROWS_AHEAD).then(|| self.pop())?
    }

    pub fn finish(&mut self, mut pass: impl FnMut(Row)) -> Result<Option<Warning>> {
        while !self.ahead.is_empty() {
            self.pop().into_iter().for_each(&mut pass);
        }
        let Tally { count, line } = self.strays;
        let rows = self.strays.of("row");
        ensure!(
            count * 100 <= self.kept || (!self.has_run && count <= (self.kept + 6) / 10),
            "its time goes back on line {line}, for {rows}: sort it by time, split it where the \
             recording starts again, or choose another --time-column"
        );
        let message = format!("Left out {rows} whose time is out of order, first at line {line}.");
        Ok((count > 0).then(|| Warning::new(Code::TimeGoesBack, message)))
    }

    fn pop(&mut self) -> Option<Row> {
        let mut row = self.ahead.pop_front()?;
        let judged = self.judge(&row);
        self.has_run |= std::mem::replace(&mut self.was_stray, judged.is_err()) && judged.is_err();
        let Ok(wrapped_s) = judged.map_err(|line| self.strays.add(line)) else {
            // The row's own energy was spent, whatever its time.
            let next = self.ahead.front_mut().and_then(|next| next.energy.as_mut());
            if let (Some(Energy::OfRow(own_j)), Some(Energy::OfRow(next_j))) = (row.energy, next) {
                *next_j += own_j;
            }
            return None;
        };
        if let Some(last_s) = self.last_s.replace(row.time_s) {
            let step_s = row.time_s + wrapped_s - last_s;
            self.last_step_s = (step_s > 0.0).then_some(step_s).or(self.last_step_s);
        }
        self.wrapped_s += wrapped_s;
        self.kept += 1;
        row.time_s += self.wrapped_s - *self.origin_s.get_or_insert(row.time_s);
        Some(row)
    }

    /// The period by which the clock wrapped before this row, or the line at which order breaks.
    fn judge(&self, row: &Row) -> Result<f64, u64> {
        let (next, far) = (self.ahead.front(), self.ahead.back());
        let Some(last_s) = self.last_s else {
            let is_stray = next.zip(far).is_some_and(|(next, far)| {
                let (step_s, span_s) = (next.time_s - row.time_s, far.time_s - next.time_s);
                let is_ahead = row.time_s > far.time_s && self.period_s(next, -step_s).is_none();
                span_s > 0.0 && (is_ahead || is_far_off(step_s, span_s, self.ahead.len() as u64))
            });
            return if is_stray { Err(row.line) } else { Ok(0.0) };
        };
        let step_s = row.time_s - last_s;
        if step_s < 0.0 {
            let returns = next.is_some_and(|next| next.time_s >= last_s);
            return (self.period_s(row, -step_s).filter(|_| !returns)).ok_or(row.line);
        }
        let is_between = |other: &&Row| (last_s..row.time_s).contains(&other.time_s);
        let is_leap = (self.last_step_s).is_some_and(|usual_s| step_s > GAP_FACTOR * usual_s);
        if let Some(behind) =
            (next.filter(is_between)).or(far.filter(|far| is_leap && is_between(far)))
        {
            return Err(behind.line);
        }
        let so_far_s = last_s + self.wrapped_s - self.origin_s.unwrap_or(0.0);
        match next.is_none() && is_far_off(step_s, so_far_s, self.kept) {
            true => Err(row.line),
            false => Ok(0.0),
        }
    }

    /// The clock's period, if adding it makes a usual step of this fall.
    fn period_s(&self, row: &Row, fall_s: f64) -> Option<f64> {
        let times_s = Vec::from_iter(self.ahead.iter().map(|row| row.time_s));
        let steps_s = times_s.windows(2).map(|pair| pair[1] - pair[0]);
        let steps_s = (steps_s.chain(self.last_step_s)).filter(|step_s| *step_s > 0.0);
        let (least_s, most_s) = steps_s.fold((f64::INFINITY, 0.0), |(least, most), step_s| {
            (step_s.min(least), step_s.max(most))
        });
        let fits = |period_s: &f64| {
            // Within a thousandth of its range, a counter is unlikely to restart by chance.
            let slack_s = (GAP_FACTOR * most_s).min(period_s / 1000.0);
            let step_s = period_s - fall_s;
            (least_s / 1.5..=most_s * 1.5).contains(&step_s) || (0.0..=slack_s).contains(&step_s)
        };
        match row.wrap {
            Wrap::Never => None,
            Wrap::Hour => Some(HOUR_S).filter(fits),
            Wrap::Day if (0.75 * DAY_S..=DAY_S).contains(&fall_s) => Some(DAY_S),
            Wrap::Day => Some(DAY_S).filter(fits),
            // Firmware may divide its 32 bits of microseconds or milliseconds before it prints them.
            Wrap::Counter(tick_s) => (COUNTER_BITS.iter().map(|bits| tick_s * 2f64.powi(*bits)))
                .chain([1e-6, 1e-3].map(|tick_s| tick_s * 2f64.powi(32)))
                .find(fits),
        }
    }
}

/// Whether a first or last row is so far from the span of its neighbours that its clock was wrong.
fn is_far_off(step_s: f64, span_s: f64, neighbours: u64) -> bool {
    neighbours > 4 && step_s > HOUR_S.max(1000.0 * span_s)
}

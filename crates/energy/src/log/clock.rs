//! Gives each row its time, from numbers, dates and clock times, or the row's place.

use anyhow::{Context, Result, ensure};

use super::column::{Amount, Column};
use super::order::Wrap;
use super::stamp::{DAY_S, Days, Shape, Stamp, days};

/// From 2001 to 2096.
pub const UNIX_TIMES_S: std::ops::Range<f64> = 1e9..4e9;
/// A number that starts below this is an elapsed time, unless the dates show otherwise.
const ELAPSED_START_S: f64 = 60.0;

/// Where a table keeps its time.
pub enum Clock {
    Numbers(Column, Option<Dates>),
    Stamps(Stamps),
    EverySeconds(f64),
}

pub struct Stamps {
    pub index: usize,
    pub date_index: Option<usize>,
    /// Whether `12:30` is minutes and seconds.
    pub has_no_hours: bool,
    /// Whether `.8` is 8 ms.
    pub counts_milliseconds: bool,
    /// Which readings of a date are possible, in the order of [`Days`].
    pub orders: [bool; 3],
}

/// A column of dates beside a number, which either runs on or starts again each midnight.
pub struct Dates {
    pub index: usize,
    pub orders: [bool; 3],
    /// The heading or the first rows show that it starts again.
    pub counts_from_midnight: bool,
}

/// The time since the first row, which runs on through joined logs.
#[derive(Default)]
pub struct Timeline {
    first_number: Option<Amount>,
    first_clock_s: Option<f64>,
    last_clock_s: f64,
    turns: u64,
    date: Vec<u8>,
    days: Days,
    elapsed_days: i32,
    counts_from_midnight: bool,
    /// The date changed beside a number that fits both an elapsed time and a time of day.
    pub has_doubtful_day: bool,
}

impl Timeline {
    /// Numbers count from 0, and not from the first row.
    pub fn from_zero() -> Self {
        Self {
            first_number: Some(Amount {
                number: 0.0,
                scale: 1.0,
            }),
            ..Self::default()
        }
    }

    /// For a row whose value is missing.
    pub fn skip_turn(&mut self) {
        self.turns += 1;
    }

    pub fn read(&mut self, clock: &mut Clock, row: &[&[u8]]) -> Result<Option<(f64, Wrap)>> {
        match clock {
            Clock::EverySeconds(step_s) => {
                self.turns += 1;
                Ok(Some(((self.turns - 1) as f64 * *step_s, Wrap::Never)))
            }
            Clock::Numbers(column, dates) => {
                let Some(time) = column.read(row)? else {
                    return Ok(None);
                };
                if let Some(dates) = dates
                    && !self.follow(dates, row, time.value())?
                {
                    return Ok(None);
                }
                // Subtracted before it is scaled, so that small steps of a large time survive.
                let first = self.first_number.get_or_insert(time);
                let ticks = time.number - first.number * (first.scale / time.scale);
                let since_s = f64::from(self.elapsed_days) * DAY_S + ticks * time.scale;
                Ok(Some((since_s, Wrap::Counter(time.scale))))
            }
            Clock::Stamps(stamps) => self.read_stamp(stamps, row),
        }
    }

    /// The first row's time in seconds since 1970, if the log has dates that can be read only one way.
    pub fn first_unix_s(&self, clock: &Clock) -> Option<f64> {
        match clock {
            Clock::Stamps(stamps) => {
                let mut days = (0..3).filter_map(|at| self.days[at].filter(|_| stamps.orders[at]));
                let day = days.next().filter(|day| days.all(|other| other == *day))?;
                Some(f64::from(day - self.elapsed_days) * DAY_S + self.first_clock_s?)
            }
            _ => self.first_number.map(Amount::value),
        }
    }

    /// Counts the days beside a number, if that is a time of day. False if the date is garbled.
    fn follow(&mut self, dates: &mut Dates, row: &[&[u8]], clock_s: f64) -> Result<bool> {
        let date = row.get(dates.index).copied().unwrap_or_default();
        self.counts_from_midnight |= dates.counts_from_midnight;
        if !date.is_empty() && date != self.date {
            let new_days = days(&String::from_utf8_lossy(date));
            let steps =
                Vec::from_iter((0..3).filter_map(|at| Some(new_days[at]? - self.days[at]?)));
            if !self.counts_from_midnight
                && !steps.is_empty()
                && [self.last_clock_s, clock_s]
                    .iter()
                    .all(|it| (0.0..=DAY_S).contains(it))
            {
                // An elapsed time does not fall, and cannot pass two midnights within a day.
                self.counts_from_midnight = clock_s < self.last_clock_s || !steps.contains(&1);
                self.has_doubtful_day |=
                    !self.counts_from_midnight && self.first_clock_s > Some(ELAPSED_START_S);
            }
            if !self.counts_from_midnight {
                (self.date, self.days) = (date.to_vec(), new_days);
            } else if !self.turn_to(date, clock_s, &mut dates.orders)? {
                return Ok(false);
            }
        }
        self.first_clock_s.get_or_insert(clock_s);
        self.last_clock_s = clock_s;
        Ok(true)
    }

    fn read_stamp(&mut self, stamps: &mut Stamps, row: &[&[u8]]) -> Result<Option<(f64, Wrap)>> {
        let Some(stamp) = row.get(stamps.index).and_then(|cell| Stamp::read(cell)) else {
            return Ok(None);
        };
        let clock_s = stamps.clock_s(&stamp);
        let beside = stamps.date_index.and_then(|index| row.get(index).copied());
        let date = beside.unwrap_or(stamp.date.as_bytes());
        if !date.is_empty()
            && date != self.date
            && !self.turn_to(date, clock_s, &mut stamps.orders)?
        {
            return Ok(None);
        }
        self.last_clock_s = clock_s;
        let utc_s = clock_s - stamp.zone_s;
        let since_s = utc_s - *self.first_clock_s.get_or_insert(utc_s);
        let wrap = match stamp.shape {
            Shape::Minutes => Wrap::Hour,
            Shape::TwoFields if stamps.has_no_hours => Wrap::Hour,
            // A column of dates that never changes may be the day on which the log began.
            _ if stamp.date.is_empty() && self.elapsed_days == 0 => Wrap::Day,
            _ => Wrap::Never,
        };
        Ok(Some((f64::from(self.elapsed_days) * DAY_S + since_s, wrap)))
    }

    /// Moves on to another date. False if it is a garbled one.
    fn turn_to(&mut self, date: &[u8], clock_s: f64, orders: &mut [bool; 3]) -> Result<bool> {
        let (old, new) = (
            String::from_utf8_lossy(&self.date),
            String::from_utf8_lossy(date),
        );
        let new_days = days(&new);
        if new_days == Days::default() && self.days != Days::default() {
            return Ok(false);
        }
        // Each possible reading, and the days from the old date to the new by that reading.
        let step = |at: usize| Some((at, new_days[at]? - self.days[at]?));
        let mut steps = Vec::from_iter((0..3).filter(|at| orders[*at]).filter_map(step));
        let mut prefer = |is_likely: &dyn Fn(&(usize, i32)) -> bool| {
            if steps.iter().any(is_likely) {
                steps.retain(is_likely);
            }
        };
        let passes_midnight = self.last_clock_s - clock_s > DAY_S / 2.0;
        prefer(&|(_, days)| passes_midnight && *days == 1);
        prefer(&|(_, days)| (0..365).contains(days));
        // Where dates have points, the day comes first.
        prefer(&|(order, _)| new.contains('.') && *order == 0);
        self.elapsed_days += match steps.first() {
            Some(&(_, days)) => {
                ensure!(
                    steps.iter().all(|step| step.1 == days),
                    "from '{old}' to '{new}', either the day or the month could come first: give \
                     --date-order day-first or --date-order month-first"
                );
                *orders = [0, 1, 2].map(|at| steps.iter().any(|step| step.0 == at));
                days
            }
            None if self.first_clock_s.is_none() => 0,
            None if passes_midnight => days_between(&old, &new).unwrap_or(1),
            None => days_between(&old, &new).with_context(|| {
                format!(
                    "the days from '{old:.40}' to '{new:.40}' cannot be counted: write dates as \
                     in 2024-03-21, or choose another --time-column"
                )
            })?,
        };
        (self.date, self.days) = (date.to_vec(), new_days);
        Ok(true)
    }
}

impl Stamps {
    fn clock_s(&self, stamp: &Stamp) -> f64 {
        if stamp.shape == Shape::TwoFields && self.has_no_hours {
            return stamp.whole_s / 60.0;
        }
        let digits = &stamp.fraction[..stamp.fraction.len().min(15)];
        let places = digits.len().max(3 * usize::from(self.counts_milliseconds));
        stamp.whole_s + digits.parse().unwrap_or(0.0) / 10f64.powi(places as i32)
    }
}

/// For dates without a year, and for a day's number in place of a date, as in `3` or `3 days`.
fn days_between(old: &str, new: &str) -> Option<i32> {
    let count = |date: &str| {
        date.trim_end_matches('s')
            .trim_end_matches(" day")
            .parse::<u16>()
            .ok()
    };
    if let Some((old, new)) = count(old).zip(count(new)) {
        return new.checked_sub(old).map(i32::from);
    }
    // They must be as many in any order, and in a leap year too.
    let in_year = |year| [old, new].map(|date| days(&format!("{date} {year}")));
    let pairs = [2023, 2024]
        .map(in_year)
        .into_iter()
        .flat_map(|[old, new]| old.into_iter().zip(new));
    let mut steps = pairs.filter_map(|(old, new)| Some(new? - old?));
    steps
        .next()
        .filter(|days| *days >= 0 && steps.all(|other| other == *days))
}

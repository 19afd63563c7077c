//! The ways in which a log writes its time.

use fastrand::Rng;
use jiff::SignedDuration;
use jiff::civil::{DateTime, Time, date};

use super::sheet::{Answers, Column, Sheet};
use crate::support::pick;

const TIME_UNITS: [(&str, f64); 3] = [("s", 1.0), ("ms", 1e-3), ("us", 1e-6)];
const DATES: [&str; 8] = [
    "%Y-%m-%d",
    "%Y/%m/%d",
    "%d/%m/%Y",
    "%m/%d/%Y",
    "%-m/%-d/%y",
    "%d.%m.%Y",
    "%d-%m-%y",
    "%d %b %Y",
];

#[derive(Clone, Copy)]
enum Form {
    Elapsed,
    /// Ticks in a second.
    Since1970(f64),
    /// The unit, its seconds, and the counter's bits.
    Wrapping(&'static str, f64, i32),
    /// The heading, and a pattern of `strftime`.
    TimeOfDay(&'static str, &'static str),
    Dated(&'static str, &'static str),
    DateBeside(&'static str, &'static str),
    /// A date, and the seconds since its midnight.
    SinceMidnight(&'static str),
    /// The zone changes halfway, as at the start of summer time.
    Zoned,
    /// There is no column of time.
    None,
}

pub struct Clock {
    form: Form,
    pub step_s: f64,
    start: DateTime,
    /// The row at which a counter wraps or the zone changes.
    turn_s: f64,
}

impl Clock {
    pub fn new(rng: &mut Rng) -> Self {
        let (short_s, long_s) = (
            pick(rng, &[0.25, 1.0, 7.0]),
            pick(rng, &[1.0, 900.0, 86_460.0]),
        );
        let (day, time) = (pick(rng, &DATES), pick(rng, &["%H:%M:%S", "%-I:%M:%S %p"]));
        let (form, step_s) = match rng.u8(..15) {
            0..3 => (Form::Elapsed, short_s),
            3 => (Form::Since1970(pick(rng, &[1e3, 1e6])), short_s),
            4 => (Form::Wrapping("us", 1e-6, 32), short_s),
            5 => (Form::Wrapping("ms", 1e-3, pick(rng, &[32, 16])), short_s),
            6 => (Form::TimeOfDay("Time", "%H:%M:%S%.3f"), short_s),
            7 => (
                Form::TimeOfDay(pick(rng, &["Time", "Time (mm:ss)"]), "%M:%S"),
                7.0,
            ),
            8 => (
                Form::TimeOfDay(pick(rng, &["Time", "Time [hh:mm]"]), "%H:%M"),
                120.0,
            ),
            9 | 10 => (Form::Dated(day, time), long_s),
            11 => (Form::DateBeside(day, time), long_s),
            12 => (Form::Zoned, long_s),
            13 => (Form::SinceMidnight(day), long_s),
            _ => (Form::None, short_s),
        };
        let day = date(2024, rng.i8(1..=12), rng.i8(1..=28));
        Self {
            form,
            step_s,
            start: day.at(pick(rng, &[0, 9, 23]), pick(rng, &[0, 31, 59]), 0, 0),
            turn_s: step_s * rng.u8(1..80) as f64,
        }
    }

    pub fn answers(&self) -> Answers {
        let answer = match self.form {
            Form::TimeOfDay("Time", "%M:%S") => ("--time-unit", "s"),
            Form::TimeOfDay("Time", "%H:%M") => ("--time-unit", "min"),
            Form::Dated(day, _) | Form::DateBeside(day, _) | Form::SinceMidnight(day) => {
                match day.starts_with("%d") {
                    true => ("--date-order", "day-first"),
                    false => ("--date-order", "month-first"),
                }
            }
            Form::None => return vec![("--row-interval", format!("{}s", self.step_s))],
            _ => return Vec::new(),
        };
        vec![(answer.0, answer.1.to_owned())]
    }

    pub fn columns(
        &self,
        rng: &mut Rng,
        sheet: &Sheet,
        times_s: &[f64],
        answers: &mut Answers,
    ) -> Vec<Column> {
        let mut times_s = times_s.to_vec();
        // One stray time, away from the turn and the ends.
        let stray = rng.usize(..10 * times_s.len());
        let is_clear = |at: usize| (times_s[at] - self.turn_s).abs() > 2.0 * self.step_s;
        if (5..times_s.len() - 5).contains(&stray) && is_clear(stray) {
            times_s[stray] += pick(rng, &[-3.0, 3.0]) * self.step_s;
        }
        let column = |name: &str, cell: &dyn Fn(f64) -> String| {
            Column::plain(name, times_s.iter().map(|time_s| cell(*time_s)))
        };
        let written = |time_s: f64, pattern: &str| {
            let moment = self.start + SignedDuration::from_secs_f64(time_s);
            moment.strftime(pattern).to_string()
        };
        match self.form {
            Form::Elapsed => sheet.quantity(rng, "Time", &TIME_UNITS, &times_s, 7, answers),
            Form::Since1970(ticks) => {
                vec![column("timestamp", &|at| {
                    format!("{:.0}", (1.7e9 + at) * ticks)
                })]
            }
            Form::Wrapping(unit, tick_s, bits) => vec![column(&format!("Time ({unit})"), &|at| {
                let ticks = ((at - self.turn_s) / tick_s).round() + 17.0;
                sheet.number(ticks.rem_euclid(2f64.powi(bits)), 10)
            })],
            Form::TimeOfDay(name, pattern) => vec![column(name, &|at| written(at, pattern))],
            Form::Dated(day, time) => {
                vec![column("Time", &|at| written(at, &format!("{day} {time}")))]
            }
            Form::DateBeside(day, time) => vec![
                column("Date", &|at| written(at, day)),
                column("Time", &|at| written(at, time)),
            ],
            Form::SinceMidnight(day) => vec![
                column("Date", &|at| written(at, day)),
                column("Time (s)", &|at| {
                    let start = self.start.time().duration_since(Time::midnight());
                    sheet.number((start.as_secs_f64() + at) % 86_400.0, 7)
                }),
            ],
            Form::Zoned => vec![column("Time", &|at| match at < self.turn_s {
                true => written(at - 5.0 * 3600.0, "%Y-%m-%dT%H:%M:%S-05:00"),
                false => written(at - 4.0 * 3600.0, "%Y-%m-%dT%H:%M:%S-04:00"),
            })],
            Form::None => Vec::new(),
        }
    }
}

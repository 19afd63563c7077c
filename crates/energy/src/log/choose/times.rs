//! How to read a column of times: its date, its fields and their order.

use anyhow::{Result, bail};

use super::super::clock::{Clock, Dates, Stamps};
use super::super::column::Column;
use super::super::heading::{Quantity, is_in};
use super::super::stamp::{DAY_S, Days, HOUR_S, Shape, Stamp, days};
use super::super::{DateOrder, cells};
use super::{Chooser, Format};

impl Chooser<'_> {
    pub(super) fn clock(&mut self, time: Option<usize>) -> Result<Clock> {
        let Some(index) = time else {
            return Ok(Clock::EverySeconds(self.options.step_s.unwrap_or(1.0)));
        };
        if !self.has_stamps(index) {
            let column = self.column(Quantity::Time, index)?;
            let dates = self.dates_beside(&column);
            return Ok(Clock::Numbers(column, dates));
        }
        let stamps = Vec::from_iter(self.table.column(index).filter_map(Stamp::read));
        let date_index = self.date_column(index, &stamps);
        let has_no_hours = self.has_no_hours(index, &stamps, date_index)?;
        let form = if has_no_hours { "mm:ss" } else { "clock time" };
        self.note("time", index, form.to_owned());
        let date_index = date_index.filter(|_| !has_no_hours);
        let dates = match date_index {
            Some(index) => {
                self.note("date", index, "date".to_owned());
                Vec::from_iter(self.table.column(index).map(cells::text))
            }
            None => Vec::from_iter(stamps.iter().map(|stamp| stamp.date.to_owned())),
        };
        // PowerJoular's milliseconds have no leading zeros, and then no other field has.
        let is_padded = |cell: &[u8]| {
            let has_zero =
                |at: &[u8]| b"-/ :.,".contains(&at[0]) && at[1] == b'0' && at[2].is_ascii_digit();
            cell.contains(&b'.') && cell.windows(3).any(has_zero)
        };
        Ok(Clock::Stamps(Stamps {
            index,
            date_index,
            has_no_hours,
            counts_milliseconds: self.format == Format::PowerJoular
                && !self.table.column(index).any(is_padded),
            orders: self.date_orders(date_index.unwrap_or(index), dates),
        }))
    }

    fn dates_beside(&mut self, time: &Column) -> Option<Dates> {
        let index = self.date_column(time.index, &[])?;
        let mut dates = Vec::from_iter(self.table.column(index).map(cells::text));
        dates.dedup();
        dates.retain(|date| days(date) != Days::default());
        let scale = time.unit.map_or(1.0, |unit| unit.scale);
        let is_within_a_day = |number: &f64| (0.0..=DAY_S).contains(&(number * scale));
        if dates.is_empty() || !self.numbers(time.index).iter().all(is_within_a_day) {
            return None;
        }
        let heading = self.headings[time.index].text.to_lowercase();
        let counts_from_midnight =
            dates.len() > 2 || heading.contains("midnight") || has_fields(&heading, "of", "day");
        if counts_from_midnight {
            self.note("date", index, "date".to_owned());
        }
        Some(Dates {
            index,
            orders: self.date_orders(index, dates),
            counts_from_midnight,
        })
    }

    fn date_column(&self, time: usize, stamps: &[Stamp]) -> Option<usize> {
        let is_time_of_day = |stamp: &Stamp| stamp.date.is_empty() && stamp.whole_s <= DAY_S;
        if !stamps.iter().all(is_time_of_day) || self.headings[time].has_any("elapsed uptime") {
            return None;
        }
        let columns = (0..self.headings.len()).filter(|index| *index != time);
        let merit = |&index: &usize| {
            let first = self.table.column(index).next().map(cells::text)?;
            let words = &self.headings[index].words;
            let is_named = matches!(&words.concat()[..], "date" | "day")
                || self.headings[index].has_any("date");
            let is_date = days(&first) != Days::default()
                && (is_named || self.numbers(index).is_empty())
                && !first.contains(':');
            let has_digits = first.contains(|c: char| c.is_ascii_digit()) && !first.contains(':');
            let changes = self
                .table
                .column(index)
                .any(|cell| cells::text(cell) != first);
            (is_date || (is_named && has_digits)).then_some((is_date, changes, is_named, index))
        };
        Some(columns.filter_map(|index| merit(&index)).max()?.3)
    }

    /// Whether the times are minutes and seconds.
    fn has_no_hours(&self, index: usize, stamps: &[Stamp], date: Option<usize>) -> Result<bool> {
        let has = |shape| stamps.iter().any(|stamp| stamp.shape == shape);
        if has(Shape::Minutes) || !has(Shape::TwoFields) {
            return Ok(has(Shape::Minutes));
        }
        let heading = &self.headings[index];
        let is_seconds = self.options.time.unit.map(|unit| unit.scale <= 1.0);
        let has_seconds = has_fields(&heading.text, "m mm min minutes", "s ss sec seconds");
        let has_hours = has_fields(&heading.text, "h hh hr hour hours", "m mm min minutes");
        // A reading is out if time goes back by it, other than at the end of an hour or a day.
        let moves_on = |divisor: f64, wrap_s: f64| {
            let time_s = |stamp: &Stamp| match stamp.shape {
                Shape::TwoFields => stamp.whole_s / divisor,
                _ => stamp.whole_s,
            };
            let mut falls_s = stamps.windows(2).map(|it| time_s(&it[0]) - time_s(&it[1]));
            falls_s.all(|fall_s| fall_s <= 0.0 || (0.95 * wrap_s..wrap_s).contains(&fall_s))
        };
        let (fits_minutes, fits_hours) = (moves_on(60.0, HOUR_S), moves_on(1.0, DAY_S));
        let given = (has_seconds != has_hours).then_some(has_seconds);
        let said = match self.earlier {
            Some(_) => given.or(is_seconds),
            None => is_seconds.or(given),
        };
        Ok(match said {
            Some(said) => said,
            None if fits_minutes != fits_hours => fits_minutes,
            None if heading.unit.is_some_and(|unit| unit.scale == 1.0) => true,
            None if date.is_some() => false,
            None => bail!(
                "the times under '{}' could be minutes and seconds, or hours and minutes: give \
                 --time-unit s for mm:ss, or --time-unit min for hh:mm",
                heading.text
            ),
        })
    }

    /// The readings that a flag or the heading names, or else those by which the most dates exist.
    fn date_orders(&self, index: usize, mut dates: Vec<String>) -> [bool; 3] {
        let has = |first, second| has_fields(&self.headings[index].text, first, second);
        let order = match self.options.date_order {
            Some(order) => order,
            None if has("yy", "mm") => DateOrder::Year,
            None if has("d dd", "m mm") => DateOrder::Day,
            None if has("m mm", "d dd") => DateOrder::Month,
            None => {
                dates.dedup();
                let count = |at: usize| dates.iter().filter_map(|date| days(date)[at]).count();
                let counts = [0, 1, 2].map(count);
                return counts.map(|count| Some(&count) == counts.iter().max());
            }
        };
        [0, 1, 2].map(|at| at == order as usize)
    }
}

/// Whether a heading has one of the `first` words right before one of the `second`, as `mm:ss` has.
fn has_fields(heading: &str, first: &str, second: &str) -> bool {
    let heading = heading.to_lowercase();
    let words = Vec::from_iter(heading.split(|c: char| !c.is_alphabetic()));
    (words.windows(2)).any(|pair| is_in(first, pair[0]) && is_in(second, pair[1]))
}

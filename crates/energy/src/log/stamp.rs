//! Dates and clock times, as they are written.

use jiff::civil::Date;

pub const HOUR_S: f64 = 3600.0;
pub const DAY_S: f64 = 86_400.0;
const MONTHS: &str = "jan feb mar apr may jun jul aug sep oct nov dec";

/// A date, a clock time, or both.
#[derive(Clone, Copy)]
pub struct Stamp<'a> {
    /// Empty if there is none.
    pub date: &'a str,
    /// The whole seconds of the clock, with [`Shape::TwoFields`] read as hours and minutes.
    pub whole_s: f64,
    /// The digits after the seconds' decimal mark.
    pub fraction: &'a str,
    /// How far the zone is ahead of UTC.
    pub zone_s: f64,
    pub shape: Shape,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Shape {
    DateAlone,
    WithHours,
    /// As in `12:30.5`.
    Minutes,
    /// As in `12:30`, which fits both `hh:mm` and `mm:ss`.
    TwoFields,
}

/// A date as days since 1970, if it is read day first, month first and year first.
pub type Days = [Option<i32>; 3];

impl<'a> Stamp<'a> {
    pub fn read(cell: &'a [u8]) -> Option<Self> {
        let text = std::str::from_utf8(cell).ok()?;
        if let Some((date, time)) = text.split_once(['T', 't'])
            && date.len() == 8
            && date.bytes().all(|byte| byte.is_ascii_digit())
            && !time.get(..6).unwrap_or(":").contains(':')
        {
            let fields = [time.get(..2)?, time.get(2..4)?, time.get(4..6)?];
            return Self::new(date, &fields, &time[6..]);
        }
        let Some(colon) = text.find(':') else {
            let has_year = || tokens(text).count() > 2 && tokens(text).any(|part| part.len() == 4);
            let is_date = !text.contains('\'') && has_year() && days(text) != Days::default();
            return Self::new(text, &[], "").filter(|_| is_date);
        };
        let date = text[..colon].trim_end_matches(|c: char| c.is_ascii_digit());
        if !date.is_empty() && !date.contains(|c: char| c.is_ascii_digit()) {
            return None;
        }
        let time = &text[date.len()..];
        let end = time.find(|c: char| !matches!(c, '0'..='9' | ':'));
        let (fields, rest) = time.split_at(end.unwrap_or(time.len()));
        let date = date.trim_end_matches(['T', 't', ' ', '_', ',', '-']);
        Self::new(date, &Vec::from_iter(fields.split(':')), rest)
    }

    /// `rest` holds the fraction, AM or PM, and the zone.
    fn new(date: &'a str, fields: &[&str], rest: &'a str) -> Option<Self> {
        let digits = rest.strip_prefix(['.', ',']).unwrap_or_default();
        let end = digits.find(|c: char| !c.is_ascii_digit());
        let fraction = &digits[..end.unwrap_or(digits.len())];
        let suffix = &rest[fraction.len() + usize::from(!fraction.is_empty())..];
        let suffix = suffix.trim().to_ascii_uppercase();
        let field = |at: usize| fields[at].parse::<u32>().ok().map(f64::from);
        let minutes = || Some(field(0)? * 60.0 + field(1)?);
        let (whole_s, shape) = match fields.len() {
            0 => (0.0, Shape::DateAlone),
            2 if !fraction.is_empty() => (minutes()?, Shape::Minutes),
            2 if date.is_empty() && suffix.is_empty() => (minutes()? * 60.0, Shape::TwoFields),
            2 => (minutes()? * 60.0, Shape::WithHours),
            3 => (minutes()? * 60.0 + field(2)?, Shape::WithHours),
            // Intel Power Gadget puts a colon before the milliseconds.
            4 if fields[3].len() <= 3 => (
                minutes()? * 60.0 + field(2)? + field(3)? / 1e3,
                Shape::WithHours,
            ),
            _ => return None,
        };
        let (whole_s, zone) = match suffix.split_at_checked(2) {
            Some(("AM", zone)) => (whole_s % (DAY_S / 2.0), zone),
            Some(("PM", zone)) => (whole_s % (DAY_S / 2.0) + DAY_S / 2.0, zone),
            _ => (whole_s, &*suffix),
        };
        Some(Self {
            date,
            whole_s,
            fraction,
            zone_s: zone_s(zone.trim())?,
            shape,
        })
        .filter(|_| date.is_empty() || whole_s <= DAY_S + 1.0)
    }
}

/// A zone's name alone counts as UTC.
fn zone_s(zone: &str) -> Option<f64> {
    let Some((name, offset)) = zone.split_once(['+', '-']) else {
        // The `date` command ends with the year.
        let name = zone.trim_end_matches(|c: char| c.is_ascii_digit());
        let name = if zone.len() - name.len() == 4 {
            name.trim()
        } else {
            zone
        };
        let is_name = name.len() <= 4 && name.bytes().all(|byte| byte.is_ascii_alphabetic());
        return is_name.then_some(0.0);
    };
    let digits = offset.split(' ').next()?.replace(':', "");
    let number = f64::from(digits.parse::<u16>().ok()?);
    let minutes = match digits.len() {
        1 | 2 => number * 60.0,
        _ => (number / 100.0).floor() * 60.0 + number % 100.0,
    };
    let sign = if zone.contains('-') { -60.0 } else { 60.0 };
    (["", "UTC", "GMT"].contains(&name)).then_some(sign * minutes)
}

pub fn days(date: &str) -> Days {
    let is_number = |part: &&str| part.bytes().all(|byte| byte.is_ascii_digit());
    let numbers = Vec::from_iter(tokens(date).filter(is_number));
    let month = tokens(date).find_map(|part| {
        let name = part.get(..3)?.to_ascii_lowercase();
        Some((MONTHS.split(' ').position(|month| month == name)? + 1).to_string())
    });
    match (&numbers[..], month) {
        ([all], None) if all.len() == 8 => [day(&all[..4], &all[4..6], &all[6..]); 3],
        ([year, number], Some(month)) if year.len() == 4 => [day(year, &month, number); 3],
        ([number, year], Some(month)) => [day(year, &month, number); 3],
        ([year, month, number], None) if year.len() == 4 => [day(year, month, number); 3],
        ([a, b, c], None) => [day(c, b, a), day(c, a, b), day(a, b, c)],
        _ => Days::default(),
    }
}

fn tokens(date: &str) -> impl Iterator<Item = &str> {
    (date.split(|c: char| !c.is_alphanumeric())).filter(|part| !part.is_empty())
}

fn day(year: &str, month: &str, day: &str) -> Option<i32> {
    let year = match year.len() {
        2 => 2000 + year.parse::<i16>().ok()?,
        4 => year.parse().ok()?,
        _ => return None,
    };
    (month.len() <= 2 && day.len() <= 2).then_some(())?;
    let date = Date::new(year, month.parse().ok()?, day.parse().ok()?).ok()?;
    Some((date.duration_since(Date::new(1970, 1, 1).ok()?).as_secs() / 86_400) as i32)
}

//! Numbers and times, as meters write them and spreadsheets save them.

use std::borrow::Cow;

use jiff::civil::Date;

use super::Decimal;

pub const DAY_S: f64 = 86_400.0;
/// Instruments that speak SCPI write 9.9e37 for a reading out of range.
const OVERLOAD: f64 = 9e37;

/// Without the spaces, quotes and byte order mark around it.
pub fn trim(cell: &[u8]) -> &[u8] {
    let mut cell = cell.trim_ascii();
    while let Some(rest) = [&b"\""[..], b"'", b"\xc2\xa0", b"\xef\xbb\xbf"]
        .iter()
        .filter(|_| {
            !cell.first().is_some_and(u8::is_ascii_digit)
                || !cell.last().is_some_and(u8::is_ascii_digit)
        })
        .find_map(|edge| {
            cell.strip_prefix(*edge)
                .or_else(|| cell.strip_suffix(*edge))
        })
    {
        cell = rest.trim_ascii();
    }
    cell
}

pub fn text(cell: &[u8]) -> Cow<'_, str> {
    match std::str::from_utf8(cell) {
        Ok(text) => text.into(),
        Err(_) => encoding_rs::WINDOWS_1252.decode(cell).0,
    }
}

/// Whether the cell stands for a value that the meter did not have.
pub fn is_missing(cell: &[u8]) -> bool {
    [
        "", "-", "nan", "-nan", "na", "n/a", "#n/a", "null", "none", "inf", "-inf",
    ]
    .iter()
    .any(|word| cell.eq_ignore_ascii_case(word.as_bytes()))
}

pub fn is_value(cell: &[u8]) -> bool {
    number(cell, Decimal::Point).is_some() || stamp(cell).is_some()
}

pub fn number(cell: &[u8], decimal: Decimal) -> Option<f64> {
    let plain = || std::str::from_utf8(cell).ok()?.parse::<f64>().ok();
    let quick = if decimal == Decimal::Point {
        plain()
    } else {
        None
    };
    (quick.or_else(|| spelled(&text(cell), decimal))).filter(|value| value.abs() < OVERLOAD)
}

fn spelled(text: &str, decimal: Decimal) -> Option<f64> {
    // NumPy 2 writes np.float64(1.5).
    let wrapped = text
        .strip_prefix("np.")
        .and_then(|rest| rest.split_once('('));
    let text = wrapped.map_or(text, |(_, rest)| rest.trim_end_matches(')'));
    let grouping = match evidence(text).unwrap_or(decimal) {
        Decimal::Point => ',',
        Decimal::Comma => '.',
    };
    let is_spacing = |c: char| matches!(c, ' ' | '\u{a0}' | '\u{202f}' | '\'' | '’');
    let whole = text.split(['.', ',']).next()?;
    if whole
        .split(is_spacing)
        .skip(1)
        .any(|group| group.len() != 3)
    {
        return None;
    }
    if text.matches(grouping).count() > 1 && text.split(grouping).nth(1)?.len() != 3 {
        return None;
    }
    let plain: String = (text.chars())
        .filter(|c| *c != grouping && !is_spacing(*c))
        .map(|c| match c {
            ',' => '.',
            '−' => '-',
            other => other,
        })
        .collect();
    plain.parse().ok()
}

/// The decimal mark, where this number alone proves it. `1,234` and `1.234` prove nothing.
pub fn evidence(text: &str) -> Option<Decimal> {
    let (before, after) = text.split_at(text.rfind(['.', ','])?);
    let (mark, own, other) = match after.as_bytes()[0] {
        b'.' => ('.', Decimal::Point, Decimal::Comma),
        _ => (',', Decimal::Comma, Decimal::Point),
    };
    if before.contains(mark) {
        return Some(other);
    }
    let digits = before.trim_start_matches(['-', '+', '−']);
    let could_group = after.len() == 4
        && after[1..].bytes().all(|byte| byte.is_ascii_digit())
        && (1..=3).contains(&digits.len())
        && !digits.starts_with('0');
    (!could_group).then_some(own)
}

/// A date and time, or a time alone.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Stamp {
    /// The day's start in seconds since 1970. Kept apart so that small fractions survive.
    pub day_s: Option<f64>,
    pub clock_s: f64,
}

/// A date such as 01/02/2024 could be either of two days, so only its time is read.
pub fn stamp(cell: &[u8]) -> Option<Stamp> {
    let text = std::str::from_utf8(cell).ok()?;
    let Some(colon) = text
        .find(':')
        .filter(|_| text.as_bytes().get(8) != Some(&b'T') || text.contains('/'))
    else {
        let (date, time) = text.split_once(['T', 't'])?;
        let date = format!("{}-{}-{}", date.get(..4)?, date.get(4..6)?, date.get(6..)?);
        let time = format!("{}:{}:{}", time.get(..2)?, time.get(2..4)?, time.get(4..)?);
        return Some(Stamp {
            day_s: Some(day(&date)?),
            clock_s: clock(&time)?,
        });
    };
    let date = text[..colon].trim_end_matches(|c: char| c.is_ascii_digit());
    if !date.is_empty() && !date.contains(|c: char| c.is_ascii_digit()) {
        return None;
    }
    Some(Stamp {
        day_s: day(date.trim_end_matches(['T', 't', ' ', '_', ','])),
        clock_s: clock(&text[date.len()..])?,
    })
}

fn day(text: &str) -> Option<f64> {
    let mut parts = text.split(['-', '/', '.']);
    let year = parts.next().filter(|year| year.len() == 4)?.parse().ok()?;
    let date = Date::new(
        year,
        parts.next()?.parse().ok()?,
        parts.next()?.parse().ok()?,
    )
    .ok()?;
    Some(
        date.duration_since(Date::new(1970, 1, 1).ok()?)
            .as_secs_f64(),
    )
}

fn clock(text: &str) -> Option<f64> {
    let end = text.find(|c: char| !matches!(c, '0'..='9' | ':' | '.' | ','));
    let (time, suffix) = text.split_at(end.unwrap_or(text.len()));
    let time = time.replace(',', ".");
    let mut parts = time.split(':').map(|part| part.parse::<f64>().ok());
    let (first, second) = (parts.next()??, parts.next()??);
    let clock_s = match parts.next() {
        // Intel Power Gadget puts a colon before the milliseconds.
        Some(third) => {
            first * 3600.0 + second * 60.0 + third? + parts.next().unwrap_or(Some(0.0))? / 1e3
        }
        None if time.contains('.') => first * 60.0 + second,
        None => first * 3600.0 + second * 60.0,
    };
    let suffix = suffix.trim().to_ascii_uppercase();
    match suffix.trim_start_matches("UTC").trim_start_matches("GMT") {
        "" | "Z" => Some(clock_s),
        "AM" => Some(clock_s % (DAY_S / 2.0)),
        "PM" => Some(clock_s % (DAY_S / 2.0) + DAY_S / 2.0),
        name if name.len() <= 4 && name.bytes().all(|byte| byte.is_ascii_alphabetic()) => {
            Some(clock_s)
        }
        zone => {
            let digits = zone
                .strip_prefix(['+', '-'])?
                .split(' ')
                .next()?
                .replace(':', "");
            let hours: f64 = digits.get(..2)?.parse().ok()?;
            let ahead_s = hours * 3600.0 + digits[2..].parse().unwrap_or(0.0) * 60.0;
            Some(
                clock_s
                    + if zone.starts_with('-') {
                        ahead_s
                    } else {
                        -ahead_s
                    },
            )
        }
    }
    .filter(|clock_s| clock_s.abs() < 1e12)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn numbers_are_read_in_any_spelling() {
        for spelling in [
            "1234.5",
            "1234,5",
            "1.234,5",
            "1,234.5",
            "1 234,5",
            "1,2345E+03",
            "np.float64(1234.5)",
        ] {
            for decimal in [Decimal::Point, Decimal::Comma] {
                assert_eq!(
                    number(spelling.as_bytes(), decimal),
                    Some(1234.5),
                    "{spelling}"
                );
            }
        }
        assert_eq!(number(b"1,234", Decimal::Comma), Some(1.234));
        assert_eq!(number(b"1,234", Decimal::Point), Some(1234.0));
        for wrong in ["NaN", "inf", "1 2", "20.10.2023", "12 mA"] {
            assert_eq!(number(wrong.as_bytes(), Decimal::Point), None, "{wrong}");
        }
    }

    #[test]
    fn times_are_read_in_any_spelling() {
        let read = |text: &str| stamp(text.as_bytes()).map(|s| s.day_s.unwrap_or(0.0) + s.clock_s);
        for dated in [
            "1970-01-02 13:00:01.5",
            "19700102T130001.5Z",
            "1970-01-02T15:00:01,5+02:00",
        ] {
            assert_eq!(read(dated), Some(DAY_S + 46_801.5), "{dated}");
        }
        for clock in [
            "13:00:01:500",
            "1/2/1970 1:00:01.5 PM",
            "02.01.1970 13:00:01,5",
        ] {
            assert_eq!(read(clock), Some(46_801.5), "{clock}");
        }
        assert_eq!(read("Total: 5"), None);
    }
}

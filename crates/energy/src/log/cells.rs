//! Cells and their numbers, as meters write them and spreadsheets save them.

use super::Decimal;
use super::heading::Unit;
use super::stamp::Stamp;
pub use tlscost_model::text::decode as text;

/// Instruments that speak SCPI write 9.9e37 for a reading out of range.
const OVERLOAD: f64 = 9e37;
/// A unit ends within this many bytes of its number.
const MAX_PADDING: usize = 24;

/// Cuts a line into trimmed cells. A quote never reaches past its line, so a stray one costs one row.
pub fn split<'a>(line: &'a [u8], separator: u8, cells: &mut Vec<&'a [u8]>) {
    cells.clear();
    let (mut start, mut is_quoted) = (0, false);
    for (index, &byte) in line.iter().enumerate() {
        if byte == b'"' {
            is_quoted = !is_quoted;
        } else if byte == separator && !is_quoted {
            if separator == b' ' && goes_on(&line[start..index], &line[index + 1..]) {
                continue;
            }
            cells.push(trim(&line[start..index]));
            start = index + 1;
        }
    }
    cells.push(trim(&line[start..]));
    if separator == b' ' {
        cells.retain(|cell| !cell.is_empty());
    }
}

/// In columns lined up with spaces, `Time (s)` and `500 mA` are still one cell each.
fn goes_on(cell: &[u8], after: &[u8]) -> bool {
    let after = after[..after.len().min(MAX_PADDING)].trim_ascii_start();
    let word = after.split(|byte| *byte == b' ').next().unwrap_or_default();
    match word.first() {
        Some(b'(' | b'[') => true,
        None | Some(b'0'..=b'9') => false,
        _ => number(trim(cell), Decimal::Point).is_some() && unit(word).is_some(),
    }
}

/// Without the spaces, quotes and byte order mark around it.
fn trim(cell: &[u8]) -> &[u8] {
    const EDGES: [&[u8]; 4] = [b"\"", b"'", b"\xc2\xa0", b"\xef\xbb\xbf"];
    if let [b'0'..=b'9'] | [b'0'..=b'9' | b'-', .., b'0'..=b'9'] = cell {
        return cell;
    }
    let cell = cell.trim_ascii();
    let shorter = |cell| {
        let strip = |edge| <[u8]>::strip_prefix(cell, edge).or(<[u8]>::strip_suffix(cell, edge));
        EDGES.into_iter().find_map(strip).map(<[u8]>::trim_ascii)
    };
    (std::iter::successors(Some(cell), |cell| shorter(*cell)).last()).unwrap_or(cell)
}

/// Whether the cell stands for a value that the meter did not have.
pub fn is_missing(cell: &[u8]) -> bool {
    [
        "", "-", "nan", "-nan", "na", "n/a", "#n/a", "null", "none", "inf", "-inf",
    ]
    .iter()
    .any(|word| cell.eq_ignore_ascii_case(word.as_bytes()))
}

/// A number, with or without a unit, or a time.
pub fn is_value(cell: &[u8]) -> bool {
    let (digits, suffix) = split_unit(cell);
    (number(digits, Decimal::Point).is_some() && (suffix.is_empty() || unit(suffix).is_some()))
        || Stamp::read(cell).is_some()
}

/// A cell such as `500 mA`, as its number and the letters after it.
pub fn split_unit(cell: &[u8]) -> (&[u8], &[u8]) {
    if let [.., b'0'..=b'9'] = cell {
        return (cell, &[]);
    }
    let is_letter = |byte: &u8| byte.is_ascii_alphabetic() || !byte.is_ascii();
    let end = cell.iter().rposition(|byte| !is_letter(byte));
    let (digits, suffix) = cell.split_at(end.map_or(0, |end| end + 1));
    (
        if suffix.is_empty() {
            digits
        } else {
            trim(digits)
        },
        suffix,
    )
}

pub fn unit(cell: &[u8]) -> Option<Unit> {
    Unit::named(&text(cell))
}

/// `decimal` counts only where the number itself leaves the mark open.
pub fn number(cell: &[u8], decimal: Decimal) -> Option<f64> {
    let value = match (decimal, std::str::from_utf8(cell).map(str::parse::<f64>)) {
        (Decimal::Point, Ok(Ok(plain))) => plain,
        _ => spelled(&text(cell), decimal)?,
    };
    (value.abs() < OVERLOAD).then_some(value)
}

fn spelled(text: &str, decimal: Decimal) -> Option<f64> {
    // NumPy 2 writes np.float64(1.5).
    let wrapped = text
        .strip_prefix("np.")
        .and_then(|rest| rest.split_once('('));
    let text = wrapped.map_or(text, |(_, rest)| rest.trim_end_matches(')'));
    let (mark, grouping) = match evidence(text).unwrap_or(decimal) {
        Decimal::Point => ('.', ','),
        Decimal::Comma => (',', '.'),
    };
    let (whole, fraction) = text.split_once(mark).unwrap_or((text, ""));
    let groups = whole.split([grouping, ' ', '\u{a0}', '\u{202f}', '\'', '’']);
    if text.ends_with(',') || groups.clone().skip(1).any(|group| group.len() != 3) {
        return None;
    }
    let point = if text.contains(mark) { "." } else { "" };
    let plain = String::from_iter(groups.chain([point, fraction]));
    plain.replace('−', "-").parse().ok()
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

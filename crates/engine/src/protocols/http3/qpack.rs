//! QPACK (RFC 9204) with its static table alone. We allow a peer no dynamic table, and use none.

use std::borrow::Cow;
use std::sync::LazyLock;

use super::{broken, huffman};
use crate::protocols::Error;

/// RFC 9204 appendix A: a name on each line, and its value after a space.
static TABLE: LazyLock<Vec<(&[u8], &[u8])>> = LazyLock::new(|| {
    let lines = include_str!("static_table.txt").lines();
    let fields = lines.map(|line| line.split_once(' ').unwrap_or((line, "")));
    Vec::from_iter(fields.map(|(name, value)| (name.as_bytes(), value.as_bytes())))
});

/// The field section of these names and values.
pub fn encode<'a>(fields: impl Iterator<Item = (&'a [u8], &'a [u8])>) -> Vec<u8> {
    // It needs no entry of a dynamic table.
    let mut section = vec![0, 0];
    for (name, value) in fields {
        if let Some(index) = TABLE.iter().position(|entry| *entry == (name, value)) {
            put_integer(&mut section, 0xc0, 6, index);
            continue;
        }
        match TABLE.iter().position(|(known, _)| *known == name) {
            Some(index) => put_integer(&mut section, 0x50, 4, index),
            None => put_text(&mut section, 0x20, 3, name),
        }
        put_text(&mut section, 0, 7, value);
    }
    section
}

/// Hands each name and value of a field section to `take`.
pub fn decode(
    mut section: &[u8],
    mut take: impl FnMut(&[u8], &[u8]) -> Result<(), Error>,
) -> Result<(), Error> {
    let unreadable = || broken("its headers are not in QPACK, or use a dynamic table");
    let needed_entries = take_integer(&mut section, 8);
    if needed_entries != Some(0) || take_integer(&mut section, 7).is_none() {
        return Err(unreadable());
    }
    while !section.is_empty() {
        let [name, value] = take_field(&mut section).ok_or_else(unreadable)?;
        take(&name, &value)?;
    }
    Ok(())
}

fn take_field<'a>(bytes: &mut &'a [u8]) -> Option<[Cow<'a, [u8]>; 2]> {
    let name = match bytes.first()? >> 4 {
        0b1100..=0b1111 => {
            let (name, value) = *TABLE.get(take_integer(bytes, 6)?)?;
            return Some([name.into(), value.into()]);
        }
        0b0101 | 0b0111 => TABLE.get(take_integer(bytes, 4)?)?.0.into(),
        0b0010 | 0b0011 => take_text(bytes, 3)?,
        _ => return None,
    };
    Some([name, take_text(bytes, 7)?])
}

/// The bit in front of the length's `bits` marks the Huffman code.
fn put_text(out: &mut Vec<u8>, flags: u8, bits: u32, text: &[u8]) {
    let code = huffman::encode(text);
    let bytes = code.as_deref().unwrap_or(text);
    put_integer(
        out,
        flags | u8::from(code.is_some()) << bits,
        bits,
        bytes.len(),
    );
    out.extend(bytes);
}

fn take_text<'a>(bytes: &mut &'a [u8], bits: u32) -> Option<Cow<'a, [u8]>> {
    let is_coded = bytes.first()? >> bits & 1 == 1;
    let length = take_integer(bytes, bits)?;
    match bytes.split_off(..length)? {
        code @ [_, ..] if is_coded => huffman::decode(code).map(Cow::Owned),
        text => Some(text.into()),
    }
}

/// An integer that begins in the low `bits` of a byte (RFC 7541 section 5.1).
pub(super) fn put_integer(out: &mut Vec<u8>, flags: u8, bits: u32, value: usize) {
    let most = (1 << bits) - 1;
    out.push(flags | value.min(most) as u8);
    if let Some(mut rest) = value.checked_sub(most) {
        while rest >= 0x80 {
            out.push(0x80 | rest as u8);
            rest >>= 7;
        }
        out.push(rest as u8);
    }
}

/// None also for one that is far larger than any head.
pub(super) fn take_integer(bytes: &mut &[u8], bits: u32) -> Option<usize> {
    let most = (1 << bits) - 1;
    let mut value = usize::from(*bytes.split_off_first()?) & most;
    if value < most {
        return Some(value);
    }
    for shift in [0, 7, 14, 21] {
        let byte = bytes.split_off_first()?;
        value += usize::from(byte & 0x7f) << shift;
        if byte & 0x80 == 0 {
            return Some(value);
        }
    }
    None
}

#[cfg(test)]
mod tests {
    use proptest::collection::vec;
    use proptest::prelude::*;

    use super::*;

    type Field = (Vec<u8>, Vec<u8>);

    fn fields(section: &[u8]) -> Result<Vec<Field>, Error> {
        let mut all = Vec::new();
        let read = decode(section, |name, value| {
            all.push((name.to_vec(), value.to_vec()));
            Ok(())
        });
        read.map(|()| all)
    }

    #[test]
    fn the_examples_of_the_rfcs_are_read_and_written() {
        let plain = fields(b"\0\0\x51\x0b/index.html").unwrap();
        assert_eq!(plain, [(b":path".to_vec(), b"/index.html".to_vec())]);
        let section = encode([(&b":authority"[..], &b"www.example.com"[..])].into_iter());
        assert_eq!(hex::encode(section), "0000508cf1e3c2e5f23a6ba0ab90f4ff");
        assert_eq!(TABLE.len(), 99);
    }

    #[test]
    fn a_dynamic_table_and_a_bad_code_are_errors_that_spoil_no_later_head() {
        for section in ["0381", "000080", "000010", "0000ff40", "00005184ffffffff"] {
            assert!(fields(&hex::decode(section).unwrap()).is_err(), "{section}");
        }
        assert_eq!(fields(b"\0\0\x51\x81\x1f").unwrap()[0].1, b"a");
    }

    proptest! {
        #[test]
        fn fields_come_back_as_they_were(all in vec(("[a-z-]{1,20}|date|vary", "[a-z ]{0,300}|.{0,9}"), 0..5)) {
            let all = Vec::from_iter(all.into_iter().map(|(a, b)| (a.into_bytes(), b.into_bytes())));
            let section = encode(all.iter().map(|(name, value)| (&name[..], &value[..])));
            prop_assert_eq!(fields(&section).unwrap(), all);
        }
    }
}

//! What protocols with a text head share: collecting the head from parts, and skipping a payload.

use super::Error;

/// The most bytes of a head, of a chunk's size line or of all trailers.
pub const MAX_HEAD_BYTES: usize = 64 * 1024;
pub const MAX_FIELDS: usize = 256;

/// Holds the start of a head until the rest comes. A head that comes whole is never copied.
#[derive(Default)]
pub struct HeadBuffer(Vec<u8>);

impl HeadBuffer {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// `parse` gives the head's length and value once it is whole. The head leaves `bytes`.
    pub fn feed<T>(
        &mut self,
        bytes: &mut &[u8],
        parse: impl Fn(&[u8]) -> Result<Option<(usize, T)>, Error>,
    ) -> Result<Option<T>, Error> {
        let held = self.0.len();
        let part = &bytes[..bytes.len().min(MAX_HEAD_BYTES - held)];
        let parsed = if held == 0 {
            parse(part)?
        } else {
            self.0.extend_from_slice(part);
            // A head ends with a line, so parsing again without one would be wasted.
            if part.contains(&b'\n') {
                parse(&self.0)?
            } else {
                None
            }
        };
        if let Some((length, value)) = parsed {
            *bytes = &bytes[length - held..];
            self.0 = Vec::new();
            return Ok(Some(value));
        }
        if held == 0 {
            self.0.extend_from_slice(part);
        }
        *bytes = &[];
        if self.0.len() == MAX_HEAD_BYTES {
            Err(Error::TooLarge)
        } else {
            Ok(None)
        }
    }
}

/// Digits alone: no sign, no space.
pub fn decimal(digits: &[u8]) -> Option<u64> {
    let text = std::str::from_utf8(digits).ok()?;
    text.parse().ok().filter(|_| !text.starts_with('+'))
}

/// Takes up to `left` bytes off the front of `bytes`, and gives their number.
pub fn skip(bytes: &mut &[u8], left: &mut u64) -> u64 {
    let count = (*left).min(bytes.len() as u64);
    *bytes = &bytes[count as usize..];
    *left -= count;
    count
}

//! The record layer's framing (RFC 8446 section 5.1).

use super::messages::{CHANGE_CIPHER_SPEC, HEARTBEAT, MAX_RECORD_BYTES, RECORD_HEADER_BYTES};

/// Protection may add 2,048 bytes to a record (RFC 5246 section 6.2.3).
const MAX_BODY_BYTES: usize = MAX_RECORD_BYTES + 2048;

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
#[error("the bytes are not a TLS record")]
pub struct NotTls;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Header {
    pub kind: u8,
    pub version: u16,
    /// Of the body.
    pub length: usize,
}

impl Header {
    /// Reads the header at the start of `bytes`. None while too few have come to tell.
    pub fn parse(bytes: &[u8]) -> Result<Option<Self>, NotTls> {
        let is_kind = |kind: &u8| (CHANGE_CIPHER_SPEC..=HEARTBEAT).contains(kind);
        if !bytes.first().is_none_or(is_kind) {
            return Err(NotTls);
        }
        let Some(&[kind, major, minor, high, low]) = bytes.first_chunk() else {
            return Ok(None);
        };
        let length = usize::from(u16::from_be_bytes([high, low]));
        if major != 3 || minor > 4 || length > MAX_BODY_BYTES {
            return Err(NotTls);
        }
        Ok(Some(Self {
            kind,
            version: u16::from_be_bytes([major, minor]),
            length,
        }))
    }

    /// With the header itself.
    pub fn record_bytes(self) -> usize {
        RECORD_HEADER_BYTES + self.length
    }

    pub fn to_bytes(self) -> [u8; RECORD_HEADER_BYTES] {
        let [major, minor] = self.version.to_be_bytes();
        let [high, low] = (self.length as u16).to_be_bytes();
        [self.kind, major, minor, high, low]
    }
}

#[derive(Debug, PartialEq, Eq)]
pub struct Record<'a> {
    pub header: Header,
    pub body: &'a [u8],
}

/// Takes the first record off `stream`. None, and nothing taken, until the whole of it is there.
pub fn split<'a>(stream: &mut &'a [u8]) -> Result<Option<Record<'a>>, NotTls> {
    Ok(Header::parse(stream)?.and_then(|header| {
        let body = &stream.split_off(..header.record_bytes())?[RECORD_HEADER_BYTES..];
        Some(Record { header, body })
    }))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_whole_records_are_taken() {
        let mut stream = &[22, 3, 1, 0, 2, 7, 8, 23, 3, 3, 0, 9, 1][..];
        assert_eq!(split(&mut stream).unwrap().unwrap().body, [7, 8]);
        assert_eq!(split(&mut stream), Ok(None));
        assert_eq!(stream.len(), 6);
        assert_eq!(split(&mut &b"H"[..]), Err(NotTls));
    }
}

//! HTTP/3's frames (RFC 9114 section 7).

use tlscost_tls::wire::quic::{put_number, take_number};

use super::{broken, qpack};
use crate::protocols::{Error, MAX_HEAD_BYTES};

const DATA: u64 = 0;
const HEADERS: u64 = 1;
const SETTINGS: u64 = 4;
const PUSH_PROMISE: u64 = 5;
const GOAWAY: u64 = 7;
/// The type of a control stream.
pub(super) const CONTROL: u64 = 0;

/// The frames that mean something to us. Others are passed over.
#[derive(Debug, PartialEq, Eq)]
pub enum Frame<'a> {
    /// As much of one as has come.
    Data(&'a [u8]),
    Headers(&'a [u8]),
    Settings,
    /// With the first stream that was not acted on.
    GoAway(u64),
}

/// Reads one stream's frames from parts of any size. It holds one head at most.
#[derive(Default)]
pub struct Reader {
    /// The type of the frame at hand, and how much of it is still to come.
    frame: Option<(u64, u64)>,
    /// The start of a frame's type and length, or of what is given out only whole.
    held: Vec<u8>,
}

impl Reader {
    pub fn feed(
        &mut self,
        mut bytes: &[u8],
        mut take: impl FnMut(Frame) -> Result<(), Error>,
    ) -> Result<(), Error> {
        while let Some((kind, left)) = self.frame.or_else(|| self.begin(&mut bytes)) {
            let part;
            (part, bytes) = bytes.split_at(left.min(bytes.len() as u64) as usize);
            let rest = left - part.len() as u64;
            self.frame = (rest > 0).then_some((kind, rest));
            match kind {
                DATA => take(Frame::Data(part))?,
                HEADERS | GOAWAY if left > MAX_HEAD_BYTES as u64 => return Err(Error::TooLarge),
                HEADERS | GOAWAY if rest > 0 => self.held.extend(part),
                HEADERS | GOAWAY if self.held.is_empty() => take(whole(kind, part)?)?,
                HEADERS | GOAWAY => {
                    self.held.extend(part);
                    take(whole(kind, &std::mem::take(&mut self.held))?)?;
                }
                SETTINGS if rest == 0 => take(Frame::Settings)?,
                PUSH_PROMISE => return Err(broken("it pushed, which was never allowed")),
                2 | 6 | 8 | 9 => return Err(broken("it sent a frame of HTTP/2")),
                _ => {}
            }
            if bytes.is_empty() {
                break;
            }
        }
        Ok(())
    }

    /// Whether the stream may end here.
    pub fn is_between_frames(&self) -> bool {
        self.frame.is_none() && self.held.is_empty()
    }

    pub fn held_bytes(&self) -> usize {
        self.held.len()
    }

    /// Takes a frame's type and length. None until both are whole.
    fn begin(&mut self, bytes: &mut &[u8]) -> Option<(u64, u64)> {
        let read = |bytes: &mut &[u8]| Some((take_number(bytes)?, take_number(bytes)?));
        let mut rest = *bytes;
        if let Some(frame) = read(&mut rest).filter(|_| self.held.is_empty()) {
            *bytes = rest;
            return Some(frame);
        }
        loop {
            self.held.push(*bytes.split_off_first()?);
            if let Some(frame) = read(&mut &self.held[..]) {
                self.held.clear();
                return Some(frame);
            }
        }
    }
}

fn whole(kind: u64, mut body: &[u8]) -> Result<Frame<'_>, Error> {
    match kind {
        HEADERS => Ok(Frame::Headers(body)),
        _ => (take_number(&mut body).map(Frame::GoAway)).ok_or_else(|| broken("GOAWAY is empty")),
    }
}

/// A HEADERS frame with these names and values.
pub fn head<'a>(fields: impl Iterator<Item = (&'a [u8], &'a [u8])>) -> Vec<u8> {
    let section = qpack::encode(fields);
    let mut frame = Vec::with_capacity(section.len() + 16);
    put_number(&mut frame, HEADERS);
    put_number(&mut frame, section.len() as u64);
    frame.extend(section);
    frame
}

/// Appends what goes in front of a body, which is sent as one frame.
pub(super) fn put_data_start(out: &mut Vec<u8>, body_bytes: u64) {
    put_number(out, DATA);
    put_number(out, body_bytes);
}

/// What our control stream holds: SETTINGS with the limit of a head, and with no table for QPACK.
pub(super) fn control_stream() -> Vec<u8> {
    const MAX_FIELD_SECTION_SIZE: u64 = 6;
    let (mut setting, mut stream) = (Vec::new(), Vec::new());
    put_number(&mut setting, MAX_FIELD_SECTION_SIZE);
    put_number(&mut setting, MAX_HEAD_BYTES as u64);
    for number in [CONTROL, SETTINGS, setting.len() as u64] {
        put_number(&mut stream, number);
    }
    [stream, setting].concat()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn frames_are_the_same_in_parts_of_any_size() {
        let stream = [
            &[1, 0x40, 3, 7, 8, 9][..],
            &[0x40, 0x21, 2, 0, 0],
            &[0, 4, 1, 2, 3, 4],
            &[1, 0],
            &[7, 1, 8],
        ];
        for size in 1..25 {
            let (mut reader, mut body, mut others) = (Reader::default(), Vec::new(), Vec::new());
            for part in stream.concat().chunks(size) {
                let fed = reader.feed(part, |frame| {
                    match frame {
                        Frame::Data(bytes) => body.extend_from_slice(bytes),
                        other => others.push(format!("{other:?}")),
                    }
                    Ok(())
                });
                fed.unwrap();
            }
            assert!(reader.is_between_frames());
            assert_eq!(body, [1, 2, 3, 4]);
            assert_eq!(others, ["Headers([7, 8, 9])", "Headers([])", "GoAway(8)"]);
        }
    }

    #[test]
    fn a_head_over_the_limit_is_refused_before_it_is_held() {
        let fed = Reader::default().feed(&[1, 0x80, 1, 0, 1], |_| Ok(()));
        assert_eq!(fed, Err(Error::TooLarge));
    }
}

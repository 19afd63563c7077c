//! The target for HTTP/3's frames, QPACK, and what we read of QUIC ourselves.

use tlscost_engine::protocols::http3::frames::{Frame, Reader};
use tlscost_engine::protocols::http3::qpack;
use tlscost_engine::protocols::{Error, MAX_HEAD_BYTES};
use tlscost_tls::wire::quic::{self, Contents};

type Fields = Vec<(Vec<u8>, Vec<u8>)>;

/// A stream reads the same however it is split, and its fields survive being written again.
pub fn frames(input: &[u8]) {
    let read = |part| {
        let (mut reader, mut body, mut heads) = (Reader::default(), Vec::new(), Vec::new());
        for bytes in input.chunks(part) {
            reader.feed(bytes, |frame| {
                match frame {
                    Frame::Data(bytes) => body.extend_from_slice(bytes),
                    Frame::Headers(section) => heads.push(fields(section)?),
                    Frame::Settings | Frame::GoAway(_) => {}
                }
                Ok(())
            })?;
            assert!(reader.held_bytes() <= MAX_HEAD_BYTES);
        }
        Ok::<_, Error>((body, heads, reader.is_between_frames()))
    };
    let part = 1 + usize::from(input.last().unwrap_or(&0) % 7);
    assert_eq!(read(usize::MAX), read(part));
    if let Ok(all) = fields(input) {
        let again = qpack::encode(all.iter().map(|(name, value)| (&name[..], &value[..])));
        assert_eq!(fields(&again), Ok(all));
    }
    let Contents { padding, crypto } = Contents::of(input);
    assert!(padding + crypto <= input.len());
    quic::parameter(input, 8);
}

fn fields(section: &[u8]) -> Result<Fields, Error> {
    let mut all = Vec::new();
    let read = qpack::decode(section, |name, value| {
        all.push((name.to_vec(), value.to_vec()));
        Ok(())
    });
    read.map(|()| all)
}

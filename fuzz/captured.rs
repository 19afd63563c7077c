//! Targets for the frames inside a captured connection.

#[path = "../tests/e2e/capture/quic/script.rs"]
mod script;

use etherparse::PacketBuilder;
use tlscost_capture::{Analyser, Keys, Streams};
use tlscost_model::trace::Side;

use self::script::Script;

/// Changed bytes would not open, so this seals each packet itself.
///
/// The input's first byte says how much of a usual handshake comes first. Then each packet has a byte
/// for its sender, type, path and framing, a byte for its length, and its frames.
pub fn quic(input: &[u8]) {
    let Some((first, mut rest)) = input.split_first() else {
        return;
    };
    let (mut script, mut analyser) = (Script::new(1), Analyser::default());
    if first & 0x80 == 0 {
        analyser.keys.add(&script.key_log());
    }
    if first & 0x40 != 0 {
        script.ids[script::CLIENT].clear();
    }
    let usual = script.handshake().into_iter().take((first & 7).into());
    let mut datagrams = Vec::from_iter(usual.map(|(sender, bytes)| (sender, 0, bytes)));
    while let Some(&[flags, length]) = rest.split_off(..2) {
        let frames = rest.split_off(..rest.len().min(length.into())).unwrap();
        let (sender, kind) = (usize::from(flags & 1), usize::from(flags >> 1 & 3));
        let bytes = match flags & 0x10 {
            0 => script.datagram(sender, &[(kind, frames.to_vec())]).1,
            _ => frames.to_vec(),
        };
        match datagrams.last_mut() {
            Some((.., last)) if flags & 0x20 != 0 => last.extend(bytes),
            _ => datagrams.push((sender, u16::from(flags >> 3 & 1), bytes)),
        }
    }
    for (index, (sender, path, payload)) in (0..).zip(&datagrams) {
        let (ports, mut ip) = ([50_000 + path, 443], Vec::new());
        let builder = PacketBuilder::ipv4([*sender as u8; 4], [1 - *sender as u8; 4], 64);
        let builder = builder.udp(ports[*sender], ports[1 - sender]);
        if builder.write(&mut ip, payload).is_ok() {
            analyser.add_packet(index * 10_000_000, &ip);
        }
    }
    for connection in analyser.finish().map(|finished| finished.connection) {
        let phases = connection.phases.named();
        let packets: u64 = phases.map(|(_, phase)| phase.packets.total()).sum();
        assert_eq!(packets, connection.packets.total());
        let bodies = connection.http.and_then(|http| http.body_bytes);
        assert!(bodies.unwrap_or_default().total() <= connection.payload_bytes.total());
    }
}

/// Each line of the input is a segment of HTTP/2, and its first byte says who sent it. The
/// counts are the same however the segments are split.
pub fn http2(input: &[u8]) {
    let read = |part: usize| {
        let (mut streams, keys) = (Streams::new(0, None), Keys::default());
        streams.add(Side::Client, 0, b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n", &keys);
        streams.add(Side::Server, 0, &[0, 0, 0, 4, 0, 0, 0, 0, 0], &keys);
        for (first, bytes) in input
            .split(|byte| *byte == b'\n')
            .filter_map(<[u8]>::split_first)
        {
            let sender = [Side::Client, Side::Server][usize::from(first & 1)];
            (bytes.chunks(part)).for_each(|bytes| streams.add(sender, 0, bytes, &keys));
        }
        streams.finish().http2
    };
    assert_eq!(read(usize::MAX), read(1 + input.len() % 23));
}

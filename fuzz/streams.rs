//! Targets for what a peer sends.

use std::io::{self, Cursor, Read, Write};
use std::net::Ipv4Addr;
use std::sync::LazyLock;
use std::time::Instant;

use crate::flight::{self, Depth};
use tlscost_engine::http::{Expect, Incoming, ReplyReader, RequestReader, Syntax};
use tlscost_engine::lab::{Host, Keyring};
use tlscost_tls::wire::hello::{self, ClientHello, Extensions, ServerHello};
use tlscost_tls::wire::{messages, records};

/// A request reads the same however it is split, but for a raw upload, which ends with a read.
pub fn request(input: &[u8]) {
    for syntax in [Syntax::Any, Syntax::Http, Syntax::Raw] {
        let read = |part| {
            let mut reader = RequestReader::new(syntax);
            for mut bytes in input.chunks(part) {
                reader.feed(&mut bytes).ok()?;
            }
            let request = reader.request().filter(|_| reader.is_done())?;
            (*request != Incoming::RawUpload).then(|| (request.clone(), reader.body_bytes))
        };
        assert_eq!(read(usize::MAX), read(small_part(input)));
    }
}

/// A reply reads the same however it is split, and has no more body than was sent.
pub fn reply(input: &[u8]) {
    let now = Instant::now();
    let raw = [Expect::RawBytes(10), Expect::RawReceipt(10)];
    for expect in [Expect::Http, Expect::HttpHead].into_iter().chain(raw) {
        let read = |part| {
            let mut reader = ReplyReader::new(expect);
            for bytes in input.chunks(part).chain([&[][..]]) {
                reader.feed(bytes, now).ok()?;
            }
            assert!(reader.reply.body_bytes <= input.len() as u64);
            Some(reader.reply)
        };
        assert_eq!(read(usize::MAX), read(small_part(input)));
    }
}

/// One side's records, as the scanner and as the capture reader take them.
pub fn handshake(mut input: &[u8]) {
    for depth in [Depth::ServerHello, Depth::Whole] {
        let mut reader = flight::Reader::new(depth);
        let mut parts = input.chunks(small_part(input));
        if let Some(flight::Reply::Flight(flight)) = parts.find_map(|bytes| reader.feed(bytes)) {
            std::hint::black_box((flight.group(), flight.dh_bits()));
            for der in flight.certificates() {
                tlscost_tls::inspect::describe_der(der);
            }
        }
    }
    let mut joiner = messages::Joiner::default();
    while let Ok(Some(record)) = records::split(&mut input) {
        joiner.push(record.body);
        while let Ok(Some(message)) = joiner.pop() {
            std::hint::black_box((
                messages::name(&message),
                ClientHello::parse(&message),
                ServerHello::parse(&message),
                Extensions::parse(&message).map(|extensions| extensions.protocol()),
                [false, true].map(|hint| hello::key_exchange_curve(&message, hint)),
                [false, true].map(|hint| hello::key_exchange_prime(&message, hint)),
            ));
        }
    }
}

/// The lab obeys the input, as it would a run that has shown its token.
pub fn control(input: &[u8]) {
    static HOST: LazyLock<Host> =
        LazyLock::new(|| Host::new(Keyring::new(Vec::new(), None).unwrap(), Vec::new(), None));
    let _ = HOST.obey(
        Orders(Cursor::new(input.to_vec())),
        Ipv4Addr::LOCALHOST.into(),
    );
}

struct Orders(Cursor<Vec<u8>>);

impl Read for Orders {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.0.read(buffer)
    }
}

impl Write for Orders {
    fn write(&mut self, answer: &[u8]) -> io::Result<usize> {
        Ok(answer.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

fn small_part(input: &[u8]) -> usize {
    1 + input.len() % 23
}

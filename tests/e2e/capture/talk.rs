//! Real TLS between two ends in memory, with what each wrote and the client's key log.

use std::cell::RefCell;
use std::collections::VecDeque;
use std::io::{self, Read, Write};
use std::rc::Rc;
use std::sync::{Arc, Mutex};

use openssl::asn1::Asn1Time;
use openssl::hash::MessageDigest;
use openssl::ssl::{
    Ssl, SslContext, SslContextBuilder, SslMethod, SslSession, SslStream, SslVerifyMode, SslVersion,
};
use openssl::x509::X509;

use super::packets::{CLIENT, Flight, SERVER};
use crate::peers::site::Key;

pub const REQUEST: &[u8] = b"GET / HTTP/1.1\r\nHost: watch.example\r\n\r\n";
pub const REPLY: [u8; 5000] = [b'x'; 5000];

pub struct Peers {
    contexts: [SslContext; 2],
    log: Arc<Mutex<String>>,
    session: Option<SslSession>,
    pub name: &'static str,
    pub certificate_bytes: usize,
}

#[derive(Default)]
struct Wire {
    waiting: [VecDeque<u8>; 2],
    flights: Vec<Flight>,
}

struct End(usize, Rc<RefCell<Wire>>);

impl Peers {
    /// `adjust` sees the client's settings and then the server's.
    pub fn new(version: SslVersion, adjust: impl Fn(usize, &mut SslContextBuilder)) -> Self {
        let key = Key::EcdsaP256.generate();
        let mut certificate = X509::builder().unwrap();
        certificate.set_pubkey(&key).unwrap();
        certificate
            .set_not_before(&Asn1Time::days_from_now(0).unwrap())
            .unwrap();
        certificate
            .set_not_after(&Asn1Time::days_from_now(1).unwrap())
            .unwrap();
        certificate.sign(&key, MessageDigest::sha256()).unwrap();
        let certificate = certificate.build();
        let log = Arc::<Mutex<String>>::default();
        let contexts = [CLIENT, SERVER].map(|side| {
            let mut builder = SslContext::builder(SslMethod::tls()).unwrap();
            builder.set_security_level(0);
            builder.set_min_proto_version(Some(version)).unwrap();
            builder.set_max_proto_version(Some(version)).unwrap();
            builder.set_certificate(&certificate).unwrap();
            builder.set_private_key(&key).unwrap();
            builder.set_groups_list("X25519:P-256").unwrap();
            builder.set_session_id_context(b"test").unwrap();
            let log = log.clone();
            builder
                .set_keylog_callback(move |_, line| *log.lock().unwrap() += &format!("{line}\n"));
            adjust(side, &mut builder);
            builder.build()
        });
        let certificate_bytes = certificate.to_der().unwrap().len();
        Self {
            contexts,
            log,
            session: None,
            name: "watch.example",
            certificate_bytes,
        }
    }

    pub fn usual() -> Self {
        Self::new(SslVersion::TLS1_3, |_, _| {})
    }

    pub fn mutual(version: SslVersion) -> Self {
        Self::new(version, |_, builder| {
            builder.set_verify_callback(SslVerifyMode::PEER, |_, _| true)
        })
    }

    pub fn keys(&self) -> String {
        self.log.lock().unwrap().clone()
    }

    pub fn full(&mut self) -> Vec<Flight> {
        self.session = None;
        self.resumed(false)
    }

    /// One request and its reply, resuming the connection before.
    pub fn resumed(&mut self, sends_early: bool) -> Vec<Flight> {
        let (wire, [mut client, mut server]) = self.ends();
        let mut request = [0; REQUEST.len()];
        if sends_early {
            client.write_early_data(REQUEST).unwrap();
        }
        if sends_early && server.read_early_data(&mut request).unwrap() == REQUEST.len() {
            client.do_handshake().unwrap();
            assert_eq!(server.read_early_data(&mut request).unwrap(), 0);
        } else {
            shake_hands(&mut client, &mut server);
            client.write_all(REQUEST).unwrap();
            server.read_exact(&mut request).unwrap();
        }
        server.write_all(&REPLY).unwrap();
        client.read_exact(&mut [0; REPLY.len()]).unwrap();
        client.shutdown().unwrap();
        server.shutdown().unwrap();
        self.session = client.ssl().session().map(ToOwned::to_owned);
        wire.take().flights
    }

    /// A full handshake, a record for each of `writes`, and both sides' alerts.
    pub fn talk(&mut self, writes: &[Flight]) -> Vec<Flight> {
        self.session = None;
        let (wire, [mut client, mut server]) = self.ends();
        shake_hands(&mut client, &mut server);
        let mut ends = [client, server];
        for (sender, bytes) in writes {
            ends[*sender].write_all(bytes).unwrap();
            ends[1 - sender].read_exact(&mut bytes.clone()).unwrap();
        }
        for end in &mut ends {
            end.shutdown().unwrap();
        }
        wire.take().flights
    }

    /// As after a restart, the server no longer knows its tickets.
    pub fn replace_server(&mut self, other: Self) {
        [_, self.contexts[SERVER]] = other.contexts;
    }

    fn ends(&self) -> (Rc<RefCell<Wire>>, [SslStream<End>; 2]) {
        let wire = Rc::<RefCell<Wire>>::default();
        let ends = [CLIENT, SERVER].map(|side| {
            let mut ssl = Ssl::new(&self.contexts[side]).unwrap();
            if side == SERVER {
                ssl.set_accept_state();
            } else {
                ssl.set_connect_state();
                ssl.set_hostname(self.name).unwrap();
                // SAFETY: the session is from this context.
                self.session
                    .iter()
                    .for_each(|session| unsafe { ssl.set_session(session).unwrap() });
            }
            SslStream::new(ssl, End(side, wire.clone())).unwrap()
        });
        (wire, ends)
    }
}

fn shake_hands(client: &mut SslStream<End>, server: &mut SslStream<End>) {
    assert!((0..4).any(|_| client.do_handshake().is_ok()
        || server.do_handshake().is_ok() && client.do_handshake().is_ok()));
}

impl Read for End {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        match self.1.borrow_mut().waiting[self.0].read(buffer)? {
            0 => Err(io::ErrorKind::WouldBlock.into()),
            count => Ok(count),
        }
    }
}

impl Write for End {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let mut wire = self.1.borrow_mut();
        wire.waiting[1 - self.0].extend(bytes);
        wire.flights.push((self.0, bytes.to_vec()));
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

pub fn http() -> Vec<Flight> {
    vec![(CLIENT, REQUEST.to_vec()), (SERVER, REPLY.to_vec())]
}

pub fn sent_bytes(flights: &[Flight], side: usize) -> usize {
    flights
        .iter()
        .filter(|(sender, _)| *sender == side)
        .map(|(_, bytes)| bytes.len())
        .sum()
}

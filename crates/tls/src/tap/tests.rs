//! The tap against OpenSSL's message callback, at the two ends of the same connections.

use std::collections::VecDeque;
use std::io::{self, ErrorKind, Read, Write};
use std::time::Instant;

use tlscost_model::settings::{Auth, KeyType, LibraryChoice, TlsSettings, Version};
use tlscost_model::trace::{Side, Trace};

use super::Tap;
use crate::{Authority, Client, ClientSetup, Error, Server, ServerSetup, Session, Ticket};
use crate::{Trust, library};

const REPLY_BYTES: usize = 100_000;

/// One end of a wire, which hands over at most `step` bytes at a time.
struct End {
    incoming: VecDeque<u8>,
    outgoing: Vec<u8>,
    step: usize,
}

impl Read for End {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let most = buffer.len().min(self.step);
        match self.incoming.read(&mut buffer[..most])? {
            0 => Err(ErrorKind::WouldBlock.into()),
            count => Ok(count),
        }
    }
}

impl Write for End {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.outgoing.write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

/// A client and a server, of which the one at `tapped` is rustls.
fn pair(settings: &TlsSettings, client_group: &str, tapped: Side) -> (Client, Server) {
    library::init();
    let at = |side| (side == tapped).then(|| "rustls".parse::<LibraryChoice>().unwrap());
    let settings = &TlsSettings {
        library: at(Side::Client),
        server_library: at(Side::Server),
        ..settings.clone()
    };
    let authority = Authority::generate(settings).unwrap();
    let own = authority.certify_server(&["localhost".to_owned()], settings, None);
    let trust = Trust::parse(&authority.root().unwrap().chain[0]).unwrap();
    let server = Server::new(ServerSetup {
        settings,
        identity: Some(&own.unwrap()),
        client_trust: Some(&trust),
        psk: None,
        options: &[],
        resumes: true,
        // With 0-RTT, OpenSSL spends a ticket on a hello that it then asks to have again.
        takes_early_data: client_group == "X25519",
        alpn: &[],
    });
    let client = Client::new(ClientSetup {
        settings: &TlsSettings {
            group: Some(client_group.to_owned()),
            ..settings.clone()
        },
        trust: None,
        path_watch: None,
        identity: Some(&authority.certify_client().unwrap()),
        psk: None,
        options: &[],
        verified_name: "localhost",
        sni: "localhost",
        peer_key: None,
        alpn: &[],
        as_browser: false,
        certificate_curves: &["P-256"],
        offers_any_signature: true,
    });
    (client.unwrap(), server.unwrap())
}

/// A handshake and a long reply. Gives the client's session, and the names of the messages once
/// both ends have been found to agree on them.
fn connect(
    (client, server): &(Client, Server),
    ticket: Option<&Ticket>,
    is_early: bool,
    step: usize,
) -> (Box<dyn Session>, Vec<String>) {
    let start = Instant::now();
    let mut sessions =
        [client.connect(ticket, start), server.accept(Some(start))].map(Result::unwrap);
    let mut ends = [(); 2].map(|()| End {
        incoming: VecDeque::new(),
        outgoing: Vec::new(),
        step,
    });
    if is_early {
        sessions[0].write_early(&mut ends[0], b"early").unwrap();
    }
    let (mut has_shaken, mut received) = ([false; 2], 0);
    for turn in 0..10 {
        let (session, end) = (&mut sessions[turn % 2], &mut ends[turn % 2]);
        if !has_shaken[turn % 2] {
            has_shaken[turn % 2] = match session.handshake(end) {
                Err(Error::WouldBlock) => false,
                outcome => outcome.map(|()| true).unwrap(),
            };
        }
        while let (true, Ok(count)) = (has_shaken[turn % 2], session.read(end, &mut [0; 4096])) {
            received += count;
        }
        let mut reply = &[0; REPLY_BYTES][..];
        while turn == 7 && !reply.is_empty() {
            reply = &reply[session.write(end, reply).unwrap()..];
        }
        let flight = std::mem::take(&mut end.outgoing);
        ends[1 - turn % 2].incoming.extend(flight);
    }
    assert!(received >= REPLY_BYTES);
    let [ours, theirs] = sessions.each_ref().map(|session| {
        let mut trace = Trace::default();
        session.move_recording(&mut trace);
        let messages = trace.messages.iter();
        let mut messages = Vec::from_iter(messages.map(|it| (it.from, it.name.clone(), it.bytes)));
        messages.sort_by_key(|(from, ..)| *from as usize);
        (messages, trace.handshake_bytes.unwrap())
    });
    assert_eq!(ours, theirs);
    // OpenSSL voids the tickets of a session that is not shut down.
    for (session, end) in sessions.iter_mut().zip(&mut ends) {
        session.shut_down(end);
    }
    let [session, _] = sessions;
    (session, ours.0.into_iter().map(|it| it.1.into()).collect())
}

#[test]
fn a_tap_finds_what_openssls_callback_is_told() {
    let usual = TlsSettings {
        version: Some(Version::Tls13),
        group: Some("X25519".to_owned()),
        key_type: Some(KeyType::EcdsaP256),
        ..TlsSettings::default()
    };
    type Change = fn(&mut TlsSettings);
    let cases: [(Change, &str, &str); 7] = [
        (|_| {}, "X25519", "NewSessionTicket"),
        (|_| {}, "P-384:X25519", "HelloRetryRequest"),
        (
            |it| it.version = Some(Version::Tls12),
            "X25519",
            "ServerKeyExchange",
        ),
        (
            |it| it.auth = Some(Auth::Mutual),
            "X25519",
            "CertificateRequest",
        ),
        (|it| it.tickets = Some(255), "X25519", "NewSessionTicket"),
        (|it| it.chain_size = Some(40_000), "X25519", "Certificate"),
        (
            |it| (it.record_size, it.chain_size) = (Some(512), Some(3000)),
            "X25519",
            "Certificate",
        ),
    ];
    for (change, client_group, expected) in cases {
        let mut settings = usual.clone();
        change(&mut settings);
        for (tapped, step) in [(Side::Client, 3), (Side::Client, 9000), (Side::Server, 7)] {
            let pair = pair(&settings, client_group, tapped);
            let (session, names) = connect(&pair, None, false, step);
            assert!(names.iter().any(|name| name == expected), "{names:?}");
            let (session, _) = connect(&pair, session.ticket().as_ref(), false, step);
            assert!(session.is_resumed(), "{settings:?}");
        }
    }
}

#[test]
fn early_data_is_no_part_of_the_handshake_whether_it_is_taken_or_refused() {
    let settings = TlsSettings {
        key_type: Some(KeyType::EcdsaP256),
        ..TlsSettings::default()
    };
    for tapped in [Side::Client, Side::Server] {
        for is_taken in [true, false] {
            let mut ends = pair(&settings, "X25519", tapped);
            let ticket = connect(&ends, None, false, 9000).0.ticket();
            if !is_taken {
                // A new server does not know the ticket.
                ends.1 = pair(&settings, "X25519", tapped).1;
            }
            let (session, names) = connect(&ends, ticket.as_ref(), true, 9000);
            assert_eq!(session.has_early_data(), is_taken);
            assert_eq!(names.iter().any(|name| name == "EndOfEarlyData"), is_taken);
        }
    }
}

#[test]
fn without_its_secrets_a_tap_gives_no_figures() {
    let settings = TlsSettings {
        key_type: Some(KeyType::EcdsaP256),
        ..TlsSettings::default()
    };
    let (session, _) = connect(&pair(&settings, "X25519", Side::Client), None, false, 9000);
    let tap: &Tap = session.tap().unwrap();
    let mut state = tap.0.borrow_mut();
    let kept = state.kept.as_mut().unwrap();
    // The reply's first record came with the tickets, and its last is not full.
    assert!(kept.directions[Side::Server as usize].bodies.len() < REPLY_BYTES / 4);
    kept.secrets = Default::default();
    drop(state);
    let mut trace = Trace::default();
    tap.write_into(&mut trace);
    assert_eq!(trace, Trace::default());
}

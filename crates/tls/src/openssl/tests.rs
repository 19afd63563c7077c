//! The catalogue against the linked library, and a client and a server joined in memory.

use std::collections::VecDeque;
use std::io::{self, ErrorKind, Read, Write};
use std::time::Instant;

use foreign_types::ForeignTypeRef;
use openssl::cipher::CipherRef;
use openssl::ssl::{SslCipher, SslContext, SslMethod};
use openssl::stack::StackRef;
use tlscost_model::settings::{TlsSettings, Version};
use tlscost_model::trace::Trace;

use super::records::RecordCipher;
use super::{Authority, context, ffi};
use crate::suites::{self, Cipher, Exchange, Mode, Signer};
use crate::wire::groups::GROUPS;
use crate::{Client, ClientSetup, Error, Server, ServerSetup, Session, Ticket, Trust, library};

#[test]
fn the_catalogue_says_what_the_library_says_in_the_same_order() {
    library::init();
    let mut context = SslContext::builder(SslMethod::tls()).unwrap();
    context
        .set_ciphersuites(&context::suite_list(suites::all().iter(), true))
        .unwrap();
    context
        .set_cipher_list("ALL:COMPLEMENTOFALL:@SECLEVEL=0")
        .unwrap();
    // SAFETY: the list belongs to the context, which outlives this borrow.
    let listed =
        unsafe { StackRef::<SslCipher>::from_ptr(ffi::SSL_CTX_get_ciphers(context.as_ptr())) };
    assert_eq!(listed.len(), suites::all().len());
    for (theirs, ours) in listed.iter().zip(suites::all()) {
        let text = theirs.description();
        let field = |key| {
            text.split_whitespace()
                .find_map(|word| word.strip_prefix(key))
                .unwrap()
        };
        assert_eq!(u16::from_be_bytes(theirs.protocol_id()), ours.id, "{text}");
        assert_eq!(
            (theirs.standard_name(), theirs.name()),
            (Some(ours.name), ours.openssl_name)
        );
        let oldest = match theirs.version() {
            "TLSv1.3" => Version::Tls13,
            "TLSv1.2" => Version::Tls12,
            _ => Version::Tls10,
        };
        let exchange = match field("Kx=") {
            "any" => Exchange::AnyGroup,
            "ECDH" | "ECDHEPSK" => Exchange::Ecdhe,
            "DH" | "DHEPSK" => Exchange::Dhe,
            "RSA" | "RSAPSK" => Exchange::Rsa,
            "PSK" => Exchange::Psk,
            "SRP" => Exchange::Srp,
            other => panic!("unknown exchange {other}"),
        };
        let signer = match field("Au=") {
            "any" => Signer::Any,
            "RSA" => Signer::Rsa,
            "ECDSA" => Signer::Ecdsa,
            "DSS" => Signer::Dsa,
            _ => Signer::None,
        };
        let needs_secret = field("Kx=").ends_with("PSK") || exchange == Exchange::Srp;
        assert_eq!(
            (oldest, exchange, signer, needs_secret),
            (ours.oldest, ours.exchange, ours.signer, ours.needs_secret),
            "{text}"
        );

        let mac = match ours.hash {
            _ if ours.tag_bytes().is_some() => "AEAD".to_owned(),
            hash => format!("{hash:?}").to_uppercase(),
        };
        assert_eq!(field("Mac="), mac, "{text}");
        if let Some(digest) = theirs
            .handshake_digest()
            .filter(|_| ours.tag_bytes().is_some())
        {
            assert_eq!(digest.size(), ours.hash.bytes(), "{text}");
        }
        assert_eq!(
            field("Enc=") == "None",
            ours.cipher == Cipher::Null,
            "{text}"
        );
        assert_eq!(
            field("Enc=").contains("CCM8"),
            ours.mode == Mode::Ccm8,
            "{text}"
        );
        let cipher = RecordCipher::of(ours).expect(ours.name);
        if ours.cipher != Cipher::Null {
            let name = theirs.cipher_nid().unwrap().short_name().unwrap();
            let theirs = openssl::cipher::Cipher::fetch(None, name, None).unwrap();
            let shape = |one: &CipherRef| (one.nid(), one.key_length(), one.iv_length());
            assert_eq!(shape(&cipher.cipher), shape(&theirs), "{text}");
        }
    }
}

#[test]
fn the_library_has_every_group_that_can_be_named() {
    library::init();
    let mut context = SslContext::builder(SslMethod::tls()).unwrap();
    for group in GROUPS {
        context.set_groups_list(group.name).expect(group.name);
    }
}

/// One end of a wire. [`exchange`] carries its bytes to the other.
#[derive(Default)]
struct End {
    incoming: VecDeque<u8>,
    outgoing: Vec<u8>,
}

impl Read for End {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        match self.incoming.is_empty() {
            true => Err(ErrorKind::WouldBlock.into()),
            false => self.incoming.read(buffer),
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

/// Shakes hands and reads the tickets. Gives the client's session, and the bytes that it sent.
fn exchange(client: &Client, server: &Server, ticket: Option<&Ticket>) -> (Box<dyn Session>, u64) {
    let mut ours = client.connect(ticket, Instant::now()).unwrap();
    let mut theirs = server.accept(None).unwrap();
    let (mut near, mut far, mut sent) = (End::default(), End::default(), 0);
    for _ in 0..3 {
        assert!(matches!(
            ours.read(&mut near, &mut [0]),
            Err(Error::WouldBlock)
        ));
        sent += near.outgoing.len() as u64;
        far.incoming.extend(near.outgoing.drain(..));
        assert!(matches!(
            theirs.read(&mut far, &mut [0]),
            Err(Error::WouldBlock)
        ));
        near.incoming.extend(far.outgoing.drain(..));
    }
    ours.shut_down(&mut near);
    (ours, sent)
}

#[test]
fn a_ticket_resumes_with_its_own_client_and_with_no_other() {
    library::init();
    let settings = &TlsSettings::default();
    let authority = Authority::generate(settings).unwrap();
    let identity = authority
        .certify_server(&["localhost".to_owned()], settings, None)
        .unwrap();
    let trust = Trust::parse(&authority.root().unwrap().chain[0]).unwrap();
    let server = Server::new(ServerSetup {
        settings,
        identity: Some(&identity),
        client_trust: None,
        psk: None,
        options: &[],
        resumes: true,
        takes_early_data: false,
        alpn: &[],
    });
    let setup = ClientSetup {
        settings,
        trust: Some(&trust),
        path_watch: None,
        identity: None,
        psk: None,
        options: &[],
        verified_name: "localhost",
        sni: "localhost",
        peer_key: None,
        alpn: &[],
        as_browser: true,
        certificate_curves: &[],
        offers_any_signature: false,
    };
    let (server, client) = (server.unwrap(), Client::new(setup).unwrap());

    let (full, sent) = exchange(&client, &server, None);
    let mut trace = Trace::default();
    full.move_recording(&mut trace);
    assert_eq!(trace.handshake_bytes.unwrap().client, sent);
    assert_eq!((full.is_resumed(), full.peer_chain().len()), (false, 1));

    let ticket = full.ticket().unwrap();
    let other = Client::new(setup).unwrap();
    assert!(other.connect(Some(&ticket), Instant::now()).is_err());
    let (resumed, _) = exchange(&client, &server, Some(&ticket));
    assert!(resumed.negotiated().unwrap().resumed);
}

//! A client that goes along with whatever a server wants, in order to describe it.
//!
//! It notes a certificate's faults but does not stop at them, so it must carry no secret.

use std::cell::RefCell;
use std::io::{Read, Write};
use std::sync::Arc;
use std::time::Instant;

use anyhow::Result;
use foreign_types::{ForeignType, ForeignTypeRef};
use openssl::ssl::{
    self, Ssl, SslContext, SslMethod, SslMode, SslOptions, SslSession, SslSessionCacheMode,
    SslStream, SslVerifyMode, StatusType,
};
use openssl::x509::X509;
use tlscost_model::trace::ChainCertificate;
use tlscost_model::trace::Message;

pub use super::certificate::expires_unix_s;
use super::error::plain;
use super::notes::Slot;
use super::recorder::Recorder;
use super::session;
use super::transport::{Transport, call};
use super::{Error, Identity, Trust, certificate, ffi, names};
use crate::wire::groups;

#[derive(Clone, Default)]
pub struct Offer<'a> {
    /// The oldest and the newest, by their numbers on the wire.
    pub versions: [u16; 2],
    /// In order of preference. Those that the library lacks are left out.
    pub suites: Vec<u16>,
    pub groups: Vec<u16>,
    /// How many of the first groups come with a key share.
    pub key_shares: usize,
    pub protocol: Option<&'a str>,
    pub refuses_tickets: bool,
    /// Offers a browser's signature schemes, and not all that the library has.
    pub as_browser: bool,
    pub sni: Option<&'a str>,
    pub identity: Option<&'a Identity>,
    /// With the name that the certificate must cover.
    pub trust: Option<(&'a Trust, &'a str)>,
}

/// Makes connections with one offer, and keeps the newest session that they were given.
pub struct Inspector {
    context: SslContext,
    sni: Option<String>,
    session: Arc<Slot<Option<SslSession>>>,
    distrust: Arc<Slot<Option<&'static str>>>,
}

/// What a server gave to resume with.
#[derive(Clone, Copy)]
pub struct Voucher {
    pub is_ticket: bool,
    pub lifetime_s: Option<u64>,
    pub allows_early_data: bool,
}

impl Inspector {
    pub fn new(offer: &Offer) -> Result<Self> {
        let mut context = SslContext::builder(SslMethod::tls_client())?;
        context.set_security_level(0);
        context.set_mode(SslMode::NO_AUTO_CHAIN);
        // SSL_OP_LEGACY_SERVER_CONNECT: old servers do not know secure renegotiation.
        context.set_options(SslOptions::from_bits_retain(0x4) | SslOptions::NO_RENEGOTIATION);
        if offer.refuses_tickets {
            context.set_options(SslOptions::NO_TICKET);
        }
        set_algorithms(&mut context, offer)?;
        if offer.as_browser {
            super::context::offer_browser_signatures(&mut context)?;
        }
        if let Some(protocol) = offer.protocol {
            context.set_alpn_protos(&[&[protocol.len() as u8], protocol.as_bytes()].concat())?;
        }
        if let Some(identity) = offer.identity {
            identity.install(&mut context)?;
        }
        let distrust = Arc::<Slot<Option<&str>>>::default();
        if let Some((trust, name)) = offer.trust {
            trust.install(&mut context);
            names::expect(&mut context, name)?;
            let name = name.to_owned();
            let first = distrust.clone();
            context.set_verify_callback(SslVerifyMode::PEER, move |is_good, store| {
                if !names::is_acceptable(is_good, store, &name) && first.get().is_none() {
                    first.set(Some(store.error().error_string()));
                }
                true
            });
        }
        let session = Arc::<Slot<Option<SslSession>>>::default();
        let newest = session.clone();
        context
            .set_session_cache_mode(SslSessionCacheMode::CLIENT | SslSessionCacheMode::NO_INTERNAL);
        context.set_new_session_callback(move |_, session| newest.set(Some(session)));
        Ok(Self {
            context: context.build(),
            sni: offer.sni.map(str::to_owned),
            session,
            distrust,
        })
    }

    /// Offers the session that an earlier connection was given, if there is one.
    pub fn connect<T: Read + Write>(&self, transport: T) -> Result<Inspection<T>, Error> {
        let mut ssl = Ssl::new(&self.context)?;
        ssl.set_connect_state();
        ssl.set_status_type(StatusType::OCSP)?;
        if let Some(name) = &self.sni {
            ssl.set_hostname(name)?;
        }
        if let Some(session) = self.session.get() {
            // SAFETY: the session came from a connection of this context.
            unsafe { ssl.set_session(&session)? };
        }
        Ok(Inspection {
            // SAFETY: the inspection owns both, and drops the connection first.
            recorder: unsafe { Recorder::attach(&ssl, Instant::now()) },
            stream: SslStream::new(ssl, Transport::new(transport))?,
        })
    }

    pub fn voucher(&self) -> Option<Voucher> {
        let session = self.session.get()?;
        // SAFETY: the session is live.
        let (is_ticket, lifetime_s) = unsafe {
            (
                ffi::SSL_SESSION_has_ticket(session.as_ptr()) == 1,
                ffi::SSL_SESSION_get_ticket_lifetime_hint(session.as_ptr()),
            )
        };
        Some(Voucher {
            is_ticket,
            lifetime_s: u32::try_from(lifetime_s)
                .ok()
                .filter(|s| *s > 0)
                .map(u64::from),
            allows_early_data: session.max_early_data() > 0,
        })
    }

    /// The first fault that was found in the server's chain.
    pub fn distrust(&self) -> Option<&'static str> {
        self.distrust.get()
    }
}

fn set_algorithms(context: &mut ssl::SslContextBuilder, offer: &Offer) -> Result<()> {
    let known = |id: &u16| super::suites::all().iter().find(|suite| suite.id == *id);
    let names = |is_tls13: bool| {
        let suites = offer.suites.iter().filter_map(known);
        let suites = suites.filter(|suite| suite.is_tls13() == is_tls13);
        Vec::from_iter(suites.map(|suite| suite.openssl_name)).join(":")
    };
    context.set_ciphersuites(&names(true)).map_err(plain)?;
    if !names(false).is_empty() {
        context.set_cipher_list(&names(false)).map_err(plain)?;
    }
    // A question mark passes over a group that the library lacks, and a star sends a key share.
    let groups = offer.groups.iter().filter_map(|id| groups::by_id(*id));
    let groups = groups.enumerate().map(|(index, group)| {
        let star = if index < offer.key_shares { "*" } else { "" };
        format!("?{star}{}", group.name)
    });
    let groups = Vec::from_iter(groups).join(":");
    context.set_groups_list(&groups).map_err(plain)?;
    let [oldest, newest] = offer.versions.map(i32::from);
    // SAFETY: the context is live, and these controls take a number.
    let is_set = unsafe {
        openssl_sys::SSL_CTX_set_min_proto_version(context.as_ptr(), oldest) == 1
            && openssl_sys::SSL_CTX_set_max_proto_version(context.as_ptr(), newest) == 1
    };
    anyhow::ensure!(is_set, "this build lacks the version");
    Ok(())
}

/// One connection. No call blocks: each gives `Error::WouldBlock` instead.
pub struct Inspection<T> {
    // Declared before the recorder, so that it is dropped before it.
    stream: SslStream<Transport<T>>,
    recorder: Box<RefCell<Recorder>>,
}

/// What a handshake showed, as far as it got.
#[derive(Default)]
pub struct Facts {
    pub version: u16,
    pub suite: Option<u16>,
    pub group: Option<&'static str>,
    pub protocol: Option<Vec<u8>>,
    pub is_stapled: bool,
    pub is_resumed: bool,
    pub took_early_data: bool,
    pub chain: Vec<ChainCertificate>,
    pub messages: Vec<Message>,
}

impl<T: Read + Write> Inspection<T> {
    /// Makes a hello that announces 0-RTT data, of which there is then none.
    pub fn offer_early_data(&mut self) -> Result<(), Error> {
        call(&mut self.stream, |stream| {
            stream.write_early_data(&[]).map(drop)
        })
    }

    pub fn handshake(&mut self) -> Result<(), Error> {
        call(&mut self.stream, SslStream::do_handshake)
    }

    pub fn read(&mut self, buffer: &mut [u8]) -> Result<usize, Error> {
        call(&mut self.stream, |stream| stream.ssl_read(buffer))
    }

    pub fn write(&mut self, bytes: &[u8]) -> Result<usize, Error> {
        call(&mut self.stream, |stream| stream.ssl_write(bytes))
    }

    /// Queues a close_notify. Without one both sides may void the session.
    pub fn shut_down(&mut self) {
        let _ = self.stream.shutdown();
    }

    pub fn transport(&mut self) -> &mut T {
        &mut self.stream.get_mut().inner
    }

    pub fn facts(&self) -> Facts {
        let ssl = self.stream.ssl();
        let suite = ssl.current_cipher().map(|suite| suite.protocol_id());
        // SAFETY: the connection is live.
        let version = unsafe { openssl_sys::SSL_version(ssl.as_ptr()) };
        let group = suite.and_then(|_| session::group_name(ssl));
        let chain = ssl.peer_cert_chain().filter(|_| !ssl.session_reused());
        Facts {
            version: version as u16,
            suite: suite.map(u16::from_be_bytes),
            group: group.and_then(|name| Some(groups::by_name(&name)?.name)),
            protocol: ssl.selected_alpn_protocol().map(<[u8]>::to_vec),
            is_stapled: ssl.ocsp_status().is_some(),
            is_resumed: ssl.session_reused(),
            took_early_data: session::has_early_data(ssl),
            chain: chain.into_iter().flatten().map(certificate::link).collect(),
            messages: self.recorder.borrow().messages.clone(),
        }
    }
}

/// For a chain that was read off the wire. None if it is no certificate.
pub fn describe_der(der: &[u8]) -> Option<ChainCertificate> {
    Some(certificate::link(&*X509::from_der(der).ok()?))
}

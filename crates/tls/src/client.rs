//! The client's side of TLS.

use std::io::{Read, Write};
use std::net::IpAddr;
use std::time::Instant;

use anyhow::Result;
use foreign_types::ForeignType;
use openssl::ssl::{
    Ssl, SslContext, SslContextBuilder, SslSession, SslSessionCacheMode, SslVerifyMode, SslVersion,
    StatusType,
};
use tlscost_model::settings::{Switch, TlsSettings, Version};
use tlscost_model::trace::Side;

use super::error::plain;
use super::notes::Notes;
use super::{
    ConfOption, Error, Identity, PathWatch, Psk, Session, Trust, context, ffi, names, srp,
};

/// Chrome's suites before TLS 1.3, in its order.
const BROWSER_SUITES: &str = "ECDHE-ECDSA-AES128-GCM-SHA256:ECDHE-RSA-AES128-GCM-SHA256:\
    ECDHE-ECDSA-AES256-GCM-SHA384:ECDHE-RSA-AES256-GCM-SHA384:ECDHE-ECDSA-CHACHA20-POLY1305:\
    ECDHE-RSA-CHACHA20-POLY1305:ECDHE-RSA-AES128-SHA:ECDHE-RSA-AES256-SHA:AES128-GCM-SHA256:\
    AES256-GCM-SHA384:AES128-SHA:AES256-SHA";
/// TLS 1.0 and 1.1 have no AEAD, so an ECDSA server would otherwise share no suite with us.
const OLD_ECDSA_SUITES: &str = "ECDHE-ECDSA-AES128-SHA:ECDHE-ECDSA-AES256-SHA";
/// A star sends a key share.
const BROWSER_GROUPS: &str = "*X25519MLKEM768:*X25519:P-256:P-384";

#[derive(Clone, Copy)]
pub struct ClientSetup<'a> {
    pub settings: &'a TlsSettings,
    /// Without it the server's certificate is not verified.
    pub trust: Option<&'a Trust>,
    pub path_watch: Option<&'a PathWatch>,
    pub identity: Option<&'a Identity>,
    pub psk: Option<&'a Psk>,
    pub options: &'a [ConfOption],
    /// The name or address that the certificate must cover.
    pub verified_name: &'a str,
    /// Sent unless it is an address (RFC 6066 section 3).
    pub sni: &'a str,
    /// Offers ALPN and asks for a stapled OCSP response, as a browser does.
    pub as_browser: bool,
    /// Offered behind the settings' groups, for the sake of an ECDSA certificate.
    pub certificate_curves: &'a [&'a str],
    /// Offers every signature scheme of the library, and not just a browser's.
    pub offers_any_signature: bool,
}

pub struct Client {
    context: SslContext,
    sni: Option<String>,
    as_browser: bool,
    records: bool,
    record_size: Option<u64>,
}

impl Client {
    pub fn new(setup: ClientSetup) -> Result<Self> {
        let settings = setup.settings;
        let suites = match settings.version {
            Some(Version::Tls10 | Version::Tls11) => format!("{OLD_ECDSA_SUITES}:{BROWSER_SUITES}"),
            _ => BROWSER_SUITES.to_owned(),
        };
        let mut context = context::begin(settings, Side::Client, &suites)?;
        let groups = match &settings.group {
            Some(names) => context::with_curves(names, setup.certificate_curves),
            None => BROWSER_GROUPS.to_owned(),
        };
        context.set_groups_list(&groups).map_err(plain)?;
        if !setup.offers_any_signature {
            context::offer_browser_signatures(&mut context)?;
        }
        set_verification(&mut context, &setup)?;
        if let Some(identity) = setup.identity {
            identity.install(&mut context)?;
        }
        if let Some(psk) = setup.psk.cloned() {
            srp::set_password(&mut context, settings, &psk)?;
            context.set_psk_client_callback(move |ssl, _, identity, key| {
                // In TLS 1.3 a ticket is a PSK too. Offering both would hide which one was taken.
                let has_ticket = Notes::of(ssl).is_some_and(|notes| notes.offers_tls13_ticket);
                Ok(if has_ticket {
                    0
                } else {
                    psk.offer(identity, key)
                })
            });
        }
        if setup.as_browser {
            context.set_alpn_protos(b"\x08http/1.1")?;
        }
        context
            .set_session_cache_mode(SslSessionCacheMode::CLIENT | SslSessionCacheMode::NO_INTERNAL);
        context.set_new_session_callback(|ssl, session| {
            if let Some(notes) = Notes::of(ssl) {
                notes.ticket.set(Some(Ticket(session)));
            }
        });
        super::key_log::attach(&mut context);
        let sni = setup.sni.trim_end_matches('.');
        Ok(Self {
            context: context::finish(context, setup.options, Side::Client)?,
            sni: (!sni.is_empty() && sni.parse::<IpAddr>().is_err()).then(|| sni.to_owned()),
            as_browser: setup.as_browser,
            records: settings.recorder != Some(Switch::Off),
            record_size: settings.record_size,
        })
    }

    /// Messages are timed from `start`. The ticket must come from a session of this client.
    pub fn connect<T: Read + Write>(
        &self,
        transport: T,
        ticket: Option<&Ticket>,
        start: Instant,
    ) -> Result<Session<T>, Error> {
        let mut ssl = Ssl::new(&self.context)?;
        ssl.set_connect_state();
        if let Some(name) = &self.sni {
            ssl.set_hostname(name)?;
        }
        if self.as_browser {
            ssl.set_status_type(StatusType::OCSP)?;
        }
        if let Some(Ticket(session)) = ticket {
            // SAFETY: each client keeps its own tickets, so the session is of this context.
            unsafe { ssl.set_session(session)? };
        }
        let notes = Notes {
            offers_ticket: ticket.is_some(),
            offers_tls13_ticket: ticket.is_some_and(Ticket::is_single_use),
            ..Notes::default()
        };
        Session::new(
            ssl,
            transport,
            notes,
            self.record_size,
            self.records.then_some(start),
        )
    }
}

fn set_verification(context: &mut SslContextBuilder, setup: &ClientSetup) -> Result<()> {
    let (name, watch) = (setup.verified_name.to_owned(), setup.path_watch.cloned());
    let mode = match setup.trust {
        Some(trust) => {
            trust.install(context);
            names::expect(context, &name)?;
            SslVerifyMode::PEER
        }
        // The library builds a path even where it is not to act on the verdict.
        None if watch.is_some() => SslVerifyMode::NONE,
        None => return Ok(()),
    };
    context.set_verify_callback(mode, move |is_good, store| {
        watch.as_ref().inspect(|watch| watch.note(store));
        names::is_acceptable(is_good, store, &name)
    });
    Ok(())
}

/// What a server gave us to resume with: a ticket, or before TLS 1.3 a session ID.
#[derive(Clone)]
pub struct Ticket(SslSession);

impl Ticket {
    /// RFC 8446 appendix C.4: a TLS 1.3 ticket serves once.
    pub fn is_single_use(&self) -> bool {
        self.0.protocol_version() == SslVersion::TLS1_3
    }

    pub fn is_usable(&self) -> bool {
        // SAFETY: the session is live.
        unsafe { ffi::SSL_SESSION_is_resumable(self.0.as_ptr()) == 1 }
    }

    pub fn is_session_id(&self) -> bool {
        // SAFETY: the session is live.
        unsafe { ffi::SSL_SESSION_has_ticket(self.0.as_ptr()) == 0 }
    }

    /// As the server states it. A session ID states none.
    pub fn lifetime_s(&self) -> Option<u64> {
        // SAFETY: the session is live.
        let hint = unsafe { ffi::SSL_SESSION_get_ticket_lifetime_hint(self.0.as_ptr()) };
        u32::try_from(hint).ok().filter(|s| *s > 0).map(u64::from)
    }

    pub fn early_data_bytes(&self) -> u64 {
        self.0.max_early_data().into()
    }
}

//! A case's settings as rustls's configurations.

use std::sync::Arc;

use anyhow::{Context, Result};
use rustls::client::{KeyShareSelection, KeyShareSelector, Resumption, Tls12Resumption};
use rustls::compress::{self, CertCompressor, CertDecompressor};
use rustls::crypto::aws_lc_rs::{self as aws_lc, ALL_CIPHER_SUITES, ALL_KX_GROUPS, Ticketer};
use rustls::crypto::{CryptoProvider, SupportedKxGroup};
use rustls::pki_types::PrivatePkcs8KeyDer;
use rustls::server::{
    AlwaysResolvesServerRawPublicKeys, NoServerSessionStorage, WebPkiClientVerifier,
};
use rustls::sign::{CertifiedKey, SingleCertAndKey};
use rustls::{
    CipherSuite, ClientConfig, ClientConnection, ServerConfig, ServerConnection,
    SupportedProtocolVersion,
};
use tlscost_model::settings::{Auth, CertCompression, Offer, ResumeBy, TlsSettings, Version};

use super::callbacks::Callbacks;
use super::quic;
use super::store::Sessions;
use super::verifier::{self, Roots, Verifier};
use crate::wire::groups;
use crate::wire::messages::{MAX_RECORD_BYTES, RECORD_HEADER_BYTES};
use crate::{ClientSetup, Identity, ServerSetup, suites};

const BROWSER_GROUPS: [&str; 4] = ["X25519MLKEM768", "X25519", "P-256", "P-384"];
/// As with OpenSSL, smaller records are made by writing less at a time, and the handshake has none.
const SMALLEST_FRAGMENT: usize = 512;
const EARLY_DATA_BYTES: u32 = 16_384;

/// The client's configuration. It offers no 0-RTT data until `enable_early_data` is set.
pub fn client(setup: ClientSetup) -> Result<ClientConfig> {
    let settings = setup.settings;
    let groups = match settings.group {
        Some(_) => named_groups(
            settings
                .groups()
                .chain(setup.certificate_curves.iter().copied()),
        ),
        None => named_groups(BROWSER_GROUPS),
    };
    let provider = provider(settings, groups, setup.alpn);
    let verifier = Verifier::new(&setup, provider.signature_verification_algorithms)?;
    let mut config = bare_client(settings, provider, verifier)?;
    if let Some(identity) = setup.identity {
        let key = certified_key(identity, identity.chain.clone())?;
        config.client_auth_cert_resolver = Arc::new(SingleCertAndKey::from(key));
    }
    config.enable_sni = setup.server_name().is_some();
    config.alpn_protocols = protocols(setup.alpn);
    config.max_fragment_size = Some(fragment_bytes(settings) + RECORD_HEADER_BYTES);
    config.key_log = Arc::new(Callbacks);
    config.resumption =
        Resumption::store(Arc::new(Callbacks)).tls12_resumption(match settings.resume_by {
            Some(ResumeBy::Id) => Tls12Resumption::SessionIdOnly,
            _ => Tls12Resumption::SessionIdOrTickets,
        });
    Ok(config)
}

/// The lab's configuration, with the work done that only its first connection would have.
pub fn server(setup: ServerSetup) -> Result<ServerConfig> {
    let settings = setup.settings;
    let groups = match settings.group {
        Some(_) => named_groups(settings.groups()),
        None => ALL_KX_GROUPS.to_vec(),
    };
    let provider = provider(settings, groups, setup.alpn);
    let clients = match (settings.auth, setup.client_trust) {
        (Some(Auth::Mutual), Some(trust)) => {
            let roots = Roots::of(trust)?.store.clone();
            // OpenSSL's lab names no authorities in its request either.
            WebPkiClientVerifier::builder_with_provider(roots, provider.clone())
                .clear_root_hint_subjects()
                .build()?
        }
        _ => WebPkiClientVerifier::no_client_auth(),
    };
    let identity = setup.identity.context("rustls needs a certificate")?;
    let builder = ServerConfig::builder_with_provider(provider)
        .with_protocol_versions(&versions(settings))?
        .with_client_cert_verifier(clients);
    let mut config = if settings.auth == Some(Auth::RawKey) {
        let key = Arc::new(certified_key(identity, vec![identity.public_key()?])?);
        builder.with_cert_resolver(Arc::new(AlwaysResolvesServerRawPublicKeys::new(key)))
    } else {
        let key = certified_key(identity, identity.chain.clone())?;
        builder.with_cert_resolver(Arc::new(SingleCertAndKey::from(key)))
    };
    config.cert_compressors = Vec::from_iter(compression(settings).map(|(ours, _)| ours));
    config.cert_decompressors = Vec::new();
    config.session_storage = Arc::new(NoServerSessionStorage {});
    rehearse(&config, settings)?;
    config.alpn_protocols = protocols(setup.alpn);
    config.max_fragment_size = Some(fragment_bytes(settings) + RECORD_HEADER_BYTES);
    config.key_log = Arc::new(Callbacks);
    config.ignore_client_order = quic::is_meant_by(setup.alpn) && settings.cipher.is_some();
    set_resumption(&mut config, setup)?;
    Ok(config)
}

fn bare_client(
    settings: &TlsSettings,
    provider: Arc<CryptoProvider>,
    verifier: Verifier,
) -> Result<ClientConfig> {
    let mut config = ClientConfig::builder_with_provider(provider)
        .with_protocol_versions(&versions(settings))?
        .dangerous()
        .with_custom_certificate_verifier(Arc::new(verifier))
        .with_no_client_auth();
    if settings.group.is_some() {
        config.kx_selector = &FirstGroup;
    }
    config.cert_decompressors = Vec::from_iter(compression(settings).map(|(_, theirs)| theirs));
    config.cert_compressors = Vec::new();
    Ok(config)
}

/// Has the server answer one hello. A server compresses its chain once and keeps the result, and
/// prepares an RSA key at its first signature.
fn rehearse(server: &ServerConfig, settings: &TlsSettings) -> Result<()> {
    let provider = server.crypto_provider().clone();
    let verifier = Verifier::credulous(settings.auth, provider.signature_verification_algorithms);
    let client = Arc::new(bare_client(settings, provider, verifier)?);
    let mut hello = Vec::new();
    ClientConnection::new(client, verifier::name("localhost")?)?.write_tls(&mut hello)?;
    let (mut connection, mut hello) =
        (ServerConnection::new(Arc::new(server.clone()))?, &hello[..]);
    while !hello.is_empty() {
        connection.read_tls(&mut hello)?;
    }
    // A hello that it refuses is refused again in the first sample, which reports it.
    let _ = connection.process_new_packets();
    Ok(())
}

fn set_resumption(config: &mut ServerConfig, setup: ServerSetup) -> Result<()> {
    let settings = setup.settings;
    let tickets = usize::from(settings.tickets_to_send());
    config.send_tls13_tickets = if setup.resumes { tickets } else { 0 };
    if !setup.resumes {
        return Ok(());
    }
    // Against replays, rustls takes 0-RTT data only with a ticket that it keeps itself.
    let keeps_tickets = setup.takes_early_data || settings.resume_by == Some(ResumeBy::Id);
    if keeps_tickets || (settings.resume_by.is_none() && settings.offer == Offer::Open) {
        config.session_storage = Arc::new(Sessions::default());
    }
    if !keeps_tickets && tickets > 0 {
        config.ticketer = Ticketer::new()?;
    }
    if setup.takes_early_data {
        // QUIC's own flow control sets the limit (RFC 9001 section 4.6.1).
        config.max_early_data_size = match quic::is_meant_by(setup.alpn) {
            true => u32::MAX,
            false => EARLY_DATA_BYTES,
        };
        config.send_half_rtt_data = true;
    }
    Ok(())
}

fn provider(
    settings: &TlsSettings,
    kx_groups: Vec<&'static dyn SupportedKxGroup>,
    alpn: &[&str],
) -> Arc<CryptoProvider> {
    let mut ids = match settings.cipher {
        Some(_) => Vec::from_iter(
            settings
                .ciphers()
                .filter_map(suites::by_name)
                .map(|it| it.id),
        ),
        None => suites::BROWSER.to_vec(),
    };
    // rustls begins QUIC only with the suite of Initial packets on offer, so that one comes last.
    let of_initials = CipherSuite::TLS13_AES_128_GCM_SHA256.into();
    if quic::is_meant_by(alpn) && !ids.contains(&of_initials) {
        ids.push(of_initials);
    }
    let own = |id| (ALL_CIPHER_SUITES.iter()).find(|own| u16::from(own.suite()) == id);
    let versions = versions(settings);
    let own = ids.into_iter().filter_map(own).copied();
    Arc::new(CryptoProvider {
        cipher_suites: own.filter(|it| versions.contains(&it.version())).collect(),
        kx_groups,
        ..aws_lc::default_provider()
    })
}

/// Those that rustls has, in the order given and once each.
fn named_groups<'a>(
    names: impl IntoIterator<Item = &'a str>,
) -> Vec<&'static dyn SupportedKxGroup> {
    let ids = Vec::from_iter(
        names
            .into_iter()
            .filter_map(groups::by_name)
            .map(|it| it.id),
    );
    let place =
        |own: &&dyn SupportedKxGroup| ids.iter().position(|id| *id == u16::from(own.name()));
    let mut own = Vec::from_iter(
        ALL_KX_GROUPS
            .iter()
            .copied()
            .filter(|it| place(it).is_some()),
    );
    own.sort_by_key(place);
    own
}

fn versions(settings: &TlsSettings) -> Vec<&'static SupportedProtocolVersion> {
    use rustls::version::{TLS12, TLS13};
    match (settings.version, settings.auth) {
        (Some(Version::Tls13), _) | (_, Some(Auth::RawKey)) => vec![&TLS13],
        (Some(_), _) => vec![&TLS12],
        (None, _) => vec![&TLS13, &TLS12],
    }
}

fn certified_key(identity: &Identity, chain: Vec<Vec<u8>>) -> Result<CertifiedKey> {
    let key = aws_lc::sign::any_supported_type(&PrivatePkcs8KeyDer::from(&identity.key[..]).into());
    let key = key.ok().context(
        "rustls cannot sign with this key: it takes RSA of 2048 to 8192 bits, ECDSA, Ed25519 and \
         ML-DSA",
    )?;
    Ok(CertifiedKey::new(
        chain.into_iter().map(Into::into).collect(),
        key,
    ))
}

fn compression(
    settings: &TlsSettings,
) -> Option<(&'static dyn CertCompressor, &'static dyn CertDecompressor)> {
    match settings.cert_compression? {
        CertCompression::Off => None,
        CertCompression::Zlib => Some((compress::ZLIB_COMPRESSOR, compress::ZLIB_DECOMPRESSOR)),
        CertCompression::Brotli => {
            Some((compress::BROTLI_COMPRESSOR, compress::BROTLI_DECOMPRESSOR))
        }
    }
}

/// The most that rustls puts in a record.
pub(super) fn fragment_bytes(settings: &TlsSettings) -> usize {
    (settings.record_size).map_or(MAX_RECORD_BYTES, |size| {
        SMALLEST_FRAGMENT.max(size as usize)
    })
}

fn protocols(names: &[&str]) -> Vec<Vec<u8>> {
    names.iter().map(|name| name.as_bytes().to_vec()).collect()
}

/// Sends a key share for the first group alone, as OpenSSL does with groups that a case names.
#[derive(Debug)]
struct FirstGroup;

impl KeyShareSelector for FirstGroup {
    fn select_key_shares(
        &self,
        _hint: Option<usize>,
        _groups: &[&'static dyn SupportedKxGroup],
    ) -> KeyShareSelection {
        KeyShareSelection::new().with(0)
    }
}

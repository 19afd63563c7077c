//! What libraries that were asked for the same handshake still did differently.

use std::collections::{BTreeMap, BTreeSet};

use crate::settings::{Connection, Settings};
use crate::summary::CaseSummary;
use crate::trace::{Message, Side};
use crate::units::format_bytes;

/// How many kinds of handshake get a sentence.
const MAX_SENTENCES: usize = 2;

/// From IANA's registry of TLS extensions.
const EXTENSIONS: [(u16, &str); 24] = [
    (0, "server_name"),
    (1, "max_fragment_length"),
    (5, "status_request"),
    (10, "supported_groups"),
    (11, "ec_point_formats"),
    (13, "signature_algorithms"),
    (16, "ALPN"),
    (19, "client_certificate_type"),
    (20, "server_certificate_type"),
    (21, "padding"),
    (22, "encrypt_then_mac"),
    (23, "extended_master_secret"),
    (27, "compress_certificate"),
    (28, "record_size_limit"),
    (35, "session_ticket"),
    (41, "pre_shared_key"),
    (42, "early_data"),
    (43, "supported_versions"),
    (45, "psk_key_exchange_modes"),
    (49, "post_handshake_auth"),
    (50, "signature_algorithms_cert"),
    (51, "key_share"),
    (57, "quic_transport_parameters"),
    (0xff01, "renegotiation_info"),
];

/// A client's library, and the hello that it sent.
type Hello<'a> = (String, &'a Message);

/// A sentence for each kind of handshake that several clients' libraries made.
pub fn write<'a>(cases: impl IntoIterator<Item = &'a CaseSummary>) -> Vec<String> {
    let mut kinds: Vec<(Settings, &CaseSummary, Vec<Hello>)> = Vec::new();
    for case in cases {
        let Some((kind, hello)) = kind_of(case).zip(hello_of(case)) else {
            continue;
        };
        match kinds.iter_mut().find(|(known, ..)| *known == kind) {
            Some((.., hellos)) if hellos.iter().any(|(name, _)| *name == hello.0) => {}
            Some((.., hellos)) => hellos.push(hello),
            None => kinds.push((kind, case, vec![hello])),
        }
    }
    kinds.retain(|(.., hellos)| hellos.len() > 1);
    kinds.sort_by_key(|(kind, ..)| kind.workload.connection != Connection::Full);
    let sentences = kinds.iter().map(|(_, case, hellos)| sentence(case, hellos));
    sentences.take(MAX_SENTENCES).collect()
}

/// The handshake that a case asks for, whichever library makes it.
fn kind_of(case: &CaseSummary) -> Option<Settings> {
    let mut tls = case.settings.tls()?.clone();
    tls.library.take()?;
    (tls.library_config, tls.server_library) = (None, None);
    let mut kind = Settings::from(tls);
    kind.workload.connection = case.settings.workload.connection;
    Some(kind)
}

fn hello_of(case: &CaseSummary) -> Option<Hello<'_>> {
    let hello = (case.detail.messages.iter()).find(|message| message.name == "ClientHello")?;
    let tls = case.settings.tls()?;
    let library = tls.library_at(Side::Client);
    let name = match (&tls.library_config, &library.dir) {
        (Some(config), Some(_)) => format!("{library} with {config}"),
        _ => library.to_string(),
    };
    Some((name, hello))
}

fn sentence(case: &CaseSummary, hellos: &[Hello]) -> String {
    let mut sizes: BTreeMap<u16, Vec<u32>> = BTreeMap::new();
    for extension in hellos.iter().flat_map(|(_, hello)| &hello.extensions) {
        sizes.entry(extension.id).or_default().push(extension.bytes);
    }
    let is_shared = |id: &u16| sizes[id].len() >= hellos.len();
    let describe = |(name, hello): &Hello| {
        let ids = hello.extensions.iter().map(|extension| extension.id);
        let size = format_bytes(hello.bytes as f64);
        match names(ids.filter(|id| !is_shared(id))) {
            Some(own) => format!("{name} sends {size} and adds {own}"),
            None => format!("{name} sends {size}"),
        }
    };
    let varies = |id: &u16| is_shared(id) && BTreeSet::from_iter(&sizes[id]).len() > 1;
    let varying = names(sizes.keys().copied().filter(varies));
    let version = (case.detail.negotiated.as_ref()).map_or("", |agreed| &agreed.version);
    let kind = case.settings.workload.connection;
    let start =
        format!("The libraries were given the same offer for a {kind} TLS {version} handshake");
    let is_alike = |(_, hello): &Hello| hello.bytes == hellos[0].1.bytes;
    if varying.is_none() && sizes.keys().all(is_shared) && hellos.iter().all(is_alike) {
        return format!("{start}, and their hellos have the same size and extensions.");
    }
    format!(
        "{start}, but their hellos differ: {}.{}",
        Vec::from_iter(hellos.iter().map(describe)).join("; "),
        varying.map_or(String::new(), |names| format!(
            " All send {names}, in different sizes."
        ))
    )
}

fn names(ids: impl Iterator<Item = u16>) -> Option<String> {
    let name = |id| match EXTENSIONS.iter().find(|(known, _)| *known == id) {
        Some((_, name)) => (*name).to_owned(),
        None => format!("extension {id}"),
    };
    ids.map(name).reduce(|all, more| format!("{all}, {more}"))
}

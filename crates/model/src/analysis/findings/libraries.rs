//! What libraries that were asked for the same handshake still did differently.

use std::collections::{BTreeMap, BTreeSet};

use crate::sample::Detail;
use crate::settings::{Connection, Offer, Settings};
use crate::summary::CaseSummary;
use crate::trace::{Message, Side, version_title};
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

/// A hello with a session ID and one suite has this much outside its extensions. A pinned offer
/// without the ID has far less.
const WITH_SESSION_ID_BYTES: u64 = 79;

/// A library's name, and its handshake.
type Rival<'a> = (String, &'a Detail);
/// A client's library, and the hello that it sent.
type Hello<'a> = (&'a str, &'a Message);

/// Sentences for the kinds of handshake that several libraries made.
pub fn write<'a>(cases: impl IntoIterator<Item = &'a CaseSummary>) -> Vec<String> {
    let cases = Vec::from_iter(cases);
    let [clients, labs] = [Side::Client, Side::Server].map(|side| rivals(&cases, side));
    let hellos = (clients.iter())
        .map(|(case, rivals)| disagreement(rivals).unwrap_or_else(|| hellos(case, rivals)));
    let tickets = labs
        .iter()
        .filter_map(|(case, rivals)| tickets(case, rivals));
    (hellos.take(MAX_SENTENCES))
        .chain(tickets.take(MAX_SENTENCES))
        .collect()
}

/// For each kind of handshake with several libraries at this end, its first case and those.
fn rivals<'a>(cases: &[&'a CaseSummary], side: Side) -> Vec<(&'a CaseSummary, Vec<Rival<'a>>)> {
    let mut kinds: Vec<(Settings, &CaseSummary, Vec<Rival>)> = Vec::new();
    for case in cases.iter().filter(|it| !it.detail.messages.is_empty()) {
        let Some(tls) = case.settings.tls() else {
            continue;
        };
        let library = tls.library_at(side);
        let name = match (&tls.library_config, &library.dir) {
            (Some(config), Some(_)) => format!("{library} with {config}"),
            _ => library.to_string(),
        };
        let mut tls = tls.clone();
        (tls.library, tls.library_config, tls.server_library) = (None, None, None);
        let mut kind = Settings::from(tls);
        kind.workload.url.clone_from(&case.settings.workload.url);
        kind.workload.connection = case.settings.workload.connection;
        let rival = (name, &case.detail);
        match kinds.iter_mut().find(|(known, ..)| *known == kind) {
            Some((.., rivals)) if rivals.iter().any(|(name, _)| *name == rival.0) => {}
            Some((.., rivals)) => rivals.push(rival),
            None => kinds.push((kind, case, vec![rival])),
        }
    }
    kinds.retain(|(.., rivals)| rivals.len() > 1);
    kinds.sort_by_key(|(kind, ..)| kind.workload.connection != Connection::Full);
    Vec::from_iter(kinds.into_iter().map(|(_, case, rivals)| (case, rivals)))
}

/// As in "a full TLS 1.3 handshake".
fn handshake(case: &CaseSummary) -> String {
    let version = (case.detail.negotiated.as_ref()).map_or("", |agreed| &agreed.version);
    let kind = case.settings.workload.connection;
    format!("a {kind} {} handshake", version_title(version))
}

/// A real server chooses from what each library is able to offer.
fn disagreement(clients: &[Rival]) -> Option<String> {
    let agreed = |(_, detail): &Rival| {
        let it = detail.negotiated.as_ref()?;
        let group = it.group.as_ref().map(|group| format!(" and {group}"));
        let group = group.unwrap_or_default();
        Some(format!(
            "{} with {}{group}",
            version_title(&it.version),
            it.cipher
        ))
    };
    let listed = (clients.iter()).filter_map(|it| Some(format!("{} got {}", it.0, agreed(it)?)));
    let differ = clients.iter().any(|it| agreed(it) != agreed(&clients[0]));
    differ.then(|| {
        format!(
            "The libraries did not make the same handshake: {}. To compare the libraries alone, \
             give --tls, --cipher and --group.",
            Vec::from_iter(listed).join("; ")
        )
    })
}

/// Only a full handshake's number can be set.
fn tickets(case: &CaseSummary, labs: &[Rival]) -> Option<String> {
    let count = |(_, detail): &Rival| {
        let names = detail.messages.iter().map(|it| &it.name);
        names.filter(|name| *name == "NewSessionTicket").count()
    };
    let listed = labs
        .iter()
        .map(|lab| format!("{} sends {}", lab.0, count(lab)));
    let differ = labs.iter().any(|lab| count(lab) != count(&labs[0]));
    differ.then(|| {
        format!(
            "After {}, the labs send different numbers of new tickets, which count in the bytes \
             and the CPU: {}.",
            handshake(case),
            Vec::from_iter(listed).join("; ")
        )
    })
}

fn hellos(case: &CaseSummary, clients: &[Rival]) -> String {
    let hellos =
        Vec::<Hello>::from_iter(clients.iter().map(|(name, it)| (&**name, &it.messages[0])));
    let is_pinned = (case.settings.tls()).is_some_and(|tls| tls.offer == Offer::Pinned);
    let has_id = |hello: &Message| {
        let extensions = hello.extensions.iter().map(|it| u64::from(it.bytes));
        is_pinned && hello.bytes >= WITH_SESSION_ID_BYTES + extensions.sum::<u64>()
    };
    let is_id_shared = hellos.iter().all(|(_, hello)| has_id(hello));
    let mut sizes: BTreeMap<u16, Vec<u32>> = BTreeMap::new();
    for extension in hellos.iter().flat_map(|(_, hello)| &hello.extensions) {
        sizes.entry(extension.id).or_default().push(extension.bytes);
    }
    let is_shared = |id: &u16| sizes[id].len() >= hellos.len();
    let describe = |(name, hello): &Hello| {
        // Sorted, since rustls shuffles them.
        let ids = BTreeSet::from_iter(hello.extensions.iter().map(|it| it.id)).into_iter();
        let size = format_bytes(hello.bytes as f64);
        let id = (has_id(hello) && !is_id_shared).then(|| "a session ID".to_owned());
        let own = id.into_iter().chain(names(ids.filter(|id| !is_shared(id))));
        match own.reduce(|all, more| format!("{all}, {more}")) {
            Some(own) => format!("{name} sends {size} and adds {own}"),
            None => format!("{name} sends {size}"),
        }
    };
    let varies = |id: &u16| is_shared(id) && BTreeSet::from_iter(&sizes[id]).len() > 1;
    let varying = names(sizes.keys().copied().filter(varies));
    let start = format!(
        "The libraries were given the same offer for {}",
        handshake(case)
    );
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

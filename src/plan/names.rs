//! Names for people: the main settings, and whichever others tell the cases apart.

use std::collections::{HashMap, HashSet};

use tlscost_model::plan::Case;
use tlscost_model::settings::link::{LinkSettings, format_delay, format_loss, format_rate};
use tlscost_model::settings::{Auth, Connection, Offer, Settings, TlsSettings};
use tlscost_model::units::format_size;
use tlscost_tls::suites;

/// Words for one setting, where it applies.
type Words = fn(&Settings) -> Option<String>;

/// Each is shown only if it differs between cases.
const DISTINGUISHING: [Words; 10] = [
    |settings| tls(settings)?.key_type.map(|key| key.to_string()),
    |settings| {
        tls(settings)?
            .chain_size
            .map(|size| format!("chain {}", format_size(size)))
    },
    |settings| tls(settings)?.auth.map(|auth| auth.to_string()),
    |settings| tls(settings)?.resume_by.map(|means| format!("by {means}")),
    |settings| {
        tls(settings)?
            .record_size
            .map(|size| format!("records {}", format_size(size)))
    },
    |settings| {
        tls(settings)?
            .recorder
            .map(|switch| format!("recorder {switch}"))
    },
    |settings| Some(settings.protocol.to_string()),
    |settings| settings.workload.size.map(format_size),
    |settings| Some(settings.workload.direction.to_string()),
    |settings| {
        settings
            .workload
            .connections
            .map(|count| format!("-c {count}"))
    },
];

type LinkWords = fn(&LinkSettings) -> Option<String>;

/// Each is shown only if it differs between cases of the same preset.
const DISTINGUISHING_LINKS: [LinkWords; 9] = [
    |link| {
        Some(
            link.first_hop
                .as_ref()
                .map_or("direct".to_owned(), |hop| format!("via {}", hop.hop)),
        )
    },
    |link| Some(format!("rtt {}", format_delay(link.rtt_s))),
    |link| {
        let mut rates = vec![
            format_rate(link.down_bits_per_s),
            format_rate(link.up_bits_per_s),
        ];
        rates.dedup();
        Some(rates.join("/"))
    },
    |link| Some(format!("loss {}", format_loss(link.loss))),
    |link| Some(format!("jitter {}", format_delay(link.jitter_s))),
    |link| link.initcwnd.map(|packets| format!("initcwnd {packets}")),
    |link| link.mtu.map(|bytes| format!("mtu {bytes}")),
    |link| link.congestion.clone(),
    |link| link.queue.map(|packets| format!("queue {packets}")),
];

pub(super) fn give(cases: &mut [Case]) {
    let varies = |words: &&Words| {
        cases
            .iter()
            .filter_map(|case| words(&case.settings))
            .collect::<HashSet<_>>()
            .len()
            > 1
    };
    let shown: Vec<&Words> = DISTINGUISHING.iter().filter(varies).collect();
    let link_words = link_words(cases);
    let mut uses: HashMap<String, usize> = HashMap::new();
    for case in cases {
        let mut words = main_words(&case.settings);
        for more in shown.iter().filter_map(|words| words(&case.settings)) {
            if !words.contains(&more) {
                words.push(more);
            }
        }
        words.extend(
            link_words
                .iter()
                .filter_map(|words| words(case.settings.link.as_ref()?)),
        );
        let name = words.join(" ");
        let count = uses
            .entry(name.clone())
            .and_modify(|count| *count += 1)
            .or_insert(1);
        case.name = if *count == 1 {
            name
        } else {
            format!("{name} #{count}")
        };
    }
}

fn link_words(cases: &[Case]) -> Vec<LinkWords> {
    let links = || cases.iter().filter_map(|case| case.settings.link.as_ref());
    let presets = HashSet::<_>::from_iter(links().map(|link| &link.preset)).len();
    let preset: LinkWords = |link| link.preset.clone();
    let varying = DISTINGUISHING_LINKS.into_iter().filter(|words| {
        HashSet::<_>::from_iter(links().map(|link| (&link.preset, words(link)))).len() > presets
    });
    (presets > 1)
        .then_some(preset)
        .into_iter()
        .chain(varying)
        .collect()
}

fn tls(settings: &Settings) -> Option<&TlsSettings> {
    settings.tls()
}

fn main_words(settings: &Settings) -> Vec<String> {
    let mut words = Vec::from_iter(settings.workload.url.clone());
    let is_pinned = tls(settings).is_some_and(|tls| tls.offer == Offer::Pinned);
    match settings.tls() {
        None if words.is_empty() => words.push("plaintext".to_owned()),
        None => {}
        Some(tls) => {
            words.extend(tls.version.map(|version| format!("TLS {version}")));
            words.extend(suite_names(tls).filter(|_| !(is_pinned && has_usual_suite(tls))));
            words.extend(tls.group.clone());
            words.extend(tls.dh_bits.map(|bits| format!("DH-{bits}")));
            words.extend(
                tls.auth
                    .filter(|auth| *auth != Auth::Server)
                    .map(|auth| auth.to_string()),
            );
        }
    }
    if is_pinned || settings.workload.connection != Connection::Full {
        words.push(settings.workload.connection.to_string());
    }
    words
}

/// OpenSSL's names are the shorter.
fn suite_names(tls: &TlsSettings) -> Option<String> {
    let names = tls
        .ciphers()
        .filter_map(suites::by_name)
        .map(|suite| suite.openssl_name);
    tls.cipher
        .as_ref()
        .map(|_| names.collect::<Vec<_>>().join(":"))
}

fn has_usual_suite(tls: &TlsSettings) -> bool {
    matches!(
        tls.cipher.as_deref(),
        Some("TLS_AES_128_GCM_SHA256" | "TLS_ECDHE_ECDSA_WITH_AES_128_GCM_SHA256")
    )
}

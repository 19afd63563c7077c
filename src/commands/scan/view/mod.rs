//! A scan as text, as a page and as a table.

mod facts;
mod terminal;

use anyhow::Result;
use tlscost_model::summary::Summary;
use tlscost_model::units::format_bytes;
use tlscost_report::{csv, html};

pub use self::terminal::terminal;
use super::summary::{Profile, Scan, VERSIONS, version_title};

/// A row for each accepted suite, and one for each version that has none.
pub fn csv(hosts: &[Profile]) -> Result<Vec<u8>> {
    let columns = "host port label version status cipher cipher_id groups chain_bytes key_bits";
    let mut rows = Vec::new();
    for (host, version) in hosts.iter().flat_map(|h| VERSIONS.map(|v| (h, v))) {
        let offer = host.versions.get(version).cloned().unwrap_or_default();
        let chain = host.certificate.as_ref();
        for index in 0..offer.ciphers.len().max(1) {
            let cipher = offer.ciphers.get(index).cloned().unwrap_or_default();
            rows.push(vec![
                csv::text(&host.host),
                csv::number(f64::from(host.port)),
                csv::text(host.label.as_deref().unwrap_or_default()),
                csv::text(version),
                facts::status(offer.answer.status),
                csv::text(&cipher.name),
                csv::text(&cipher.id),
                csv::text(&offer.groups.join(":")),
                csv::number(chain.map(|chain| chain.chain_bytes as f64)),
                csv::number(chain.map(|chain| f64::from(chain.key_bits))),
            ]);
        }
    }
    csv::table(columns.split(' '), rows)
}

pub fn html(summary: &Summary<Scan>, repeat: Option<&str>) -> String {
    let all = summary.body.hosts();
    let sentences = all.iter().flat_map(|host| {
        let findings = host.findings.iter();
        let findings = findings.map(|f| format!("{} Price: {}.", f.message, facts::price(f)));
        let sentences = host.error.clone().into_iter().chain(findings);
        sentences.map(|sentence| format!("{}: {sentence}", host.name()))
    });
    let hosts = profiled(all);
    let names = Vec::from_iter(hosts.iter().map(|host| host.name()));
    let headings = Vec::from_iter([""].into_iter().chain(names.iter().map(String::as_str)));
    let overview = (!hosts.is_empty()).then(|| html::table(&headings, side_by_side(&hosts, true)));
    let page = html::Page::new("What the servers offer")
        .findings(&Vec::from_iter(sentences))
        .warnings(&summary.warnings)
        .section("Overview", overview);
    let page = (hosts.iter()).fold(page, |page, host| page.section(&host.name(), details(host)));
    page.environment(&summary.environment, repeat).render()
}

fn details(host: &Profile) -> [html::Markup; 4] {
    let suites = host.accepted().flat_map(|(version, offer)| {
        offer.ciphers.iter().map(move |cipher| {
            let secrecy = facts::yes_or_no(cipher.forward_secrecy);
            vec![
                cipher.name.clone(),
                cipher.id.clone(),
                version_title(version),
                secrecy,
            ]
        })
    });
    let groups = host.accepted().map(|(version, offer)| {
        (
            format!("Groups in {}", version_title(version)),
            facts::groups(offer),
        )
    });
    let links = host.certificate.iter().flat_map(|chain| &chain.chain);
    let links = links.map(|link| {
        let one = &link.certificate;
        vec![
            one.subject.clone(),
            format_bytes(one.bytes as f64),
            facts::key(link),
            one.signature.clone(),
            one.not_after.clone(),
        ]
    });
    [
        html::paragraph(&facts::heading(host)),
        html::table(&["Suite", "ID", "Version", "Forward secrecy"], suites),
        html::facts(groups),
        html::table(
            &["Certificate", "Size", "Key", "Signature", "Expires"],
            links,
        ),
    ]
}

fn profiled(hosts: &[Profile]) -> Vec<&Profile> {
    hosts.iter().filter(|host| host.error.is_none()).collect()
}

/// Rows that hold a fact's name, then its value for each host.
fn side_by_side(hosts: &[&Profile], with_reasons: bool) -> Vec<Vec<String>> {
    let mut rows: Vec<Vec<String>> = Vec::new();
    for host in hosts {
        for (index, (name, value)) in facts::overview(host, with_reasons).into_iter().enumerate() {
            match rows.get_mut(index) {
                Some(row) => row.push(value),
                None => rows.push(vec![name, value]),
            }
        }
    }
    rows
}

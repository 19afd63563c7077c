//! Profiles as text.

use textwrap::core::display_width;
use tlscost_model::text::printable;
use tlscost_model::units::format_bytes;
use tlscost_report::layout::{WIDTH, paragraph};

use super::{facts, profiled};
use crate::commands::scan::summary::{Profile, version_title};

const LABEL_WIDTH: usize = 28;
const HOSTS_ABREAST: usize = 3;
const GAP: usize = 2;

pub fn terminal(hosts: &[Profile], verbose: bool) -> String {
    let hosts = profiled(hosts);
    let mut sections = Vec::new();
    if let [host] = hosts[..] {
        sections.push(paragraph(&facts::heading(host), 0));
        sections.push(overview(&hosts, true));
    } else {
        for some in hosts.chunks(HOSTS_ABREAST) {
            let names = Vec::from_iter(some.iter().map(|host| host.name()));
            sections.push(row("", &names) + &overview(some, verbose));
        }
    }
    for host in &hosts {
        if hosts.len() > 1 {
            sections.push(paragraph(&facts::heading(host), 0));
        }
        if hosts.len() == 1 || verbose {
            sections.extend([suites(host), chain(host, verbose)]);
        }
        sections.push(findings(host));
    }
    if hosts.len() > 1 && !verbose {
        sections.push("-v adds the reasons, and each host's suites, groups and chain.\n".into());
    }
    sections.retain(|section| !section.is_empty());
    sections.join("\n")
}

fn overview(hosts: &[&Profile], with_reasons: bool) -> String {
    let rows = super::side_by_side(hosts, with_reasons);
    rows.iter()
        .map(|cells| row(&cells[0], &cells[1..]))
        .collect()
}

/// The cells share the width equally, and wrap within their share.
fn row(label: &str, cells: &[String]) -> String {
    let share = (WIDTH - LABEL_WIDTH + GAP) / cells.len();
    let cells = Vec::from_iter(cells.iter().map(|cell| printable(cell)));
    let cells = Vec::from_iter(cells.iter().map(|cell| textwrap::wrap(cell, share - GAP)));
    let mut text = String::new();
    for index in 0..cells.iter().map(Vec::len).max().unwrap_or(0) {
        let label = if index == 0 {
            printable(label)
        } else {
            String::new()
        };
        let mut line = format!("  {label:width$}", width = LABEL_WIDTH - GAP);
        for cell in &cells {
            let part = cell.get(index).map_or("", AsRef::as_ref);
            line += part;
            line += &" ".repeat(share.saturating_sub(display_width(part)));
        }
        text += line.trim_end();
        text.push('\n');
    }
    text
}

fn suites(host: &Profile) -> String {
    let sections = host.accepted().map(|(version, offer)| {
        let mut text = format!("{}\n", version_title(version));
        for cipher in &offer.ciphers {
            let notes = [
                (!cipher.forward_secrecy).then_some("no forward secrecy"),
                (!cipher.measurable).then_some("not in this build"),
            ];
            let notes = Vec::from_iter(notes.into_iter().flatten()).join(", ");
            let line = format!("{}  {:48}  {notes}", cipher.id, cipher.name);
            text += &paragraph(line.trim_end(), 2);
        }
        text + &paragraph(&format!("groups: {}", facts::groups(offer)), 2)
    });
    sections.collect()
}

fn chain(host: &Profile, verbose: bool) -> String {
    let Some(chain) = &host.certificate else {
        return String::new();
    };
    let mut text = "Chain\n".to_owned();
    for link in &chain.chain {
        let one = &link.certificate;
        text += &paragraph(&one.subject, 2);
        let (size, key) = (format_bytes(one.bytes as f64), facts::key(link));
        let (signature, expiry) = (&one.signature, &one.not_after);
        text += &paragraph(&format!("{size}; {key}; {signature}; until {expiry}"), 4);
        if verbose {
            text += &paragraph(&format!("issuer: {}", one.issuer), 4);
        }
        if verbose && !one.names.is_empty() {
            text += &paragraph(&format!("names: {}", one.names.join(", ")), 4);
        }
    }
    text
}

fn findings(host: &Profile) -> String {
    let mut text = "Findings\n".to_owned();
    for finding in &host.findings {
        text += &paragraph(&finding.message, 2);
        text += &paragraph(&format!("Price: {}", facts::price(finding)), 4);
    }
    if host.findings.is_empty() {
        text += "  None in what could be tested.\n";
    }
    text
}

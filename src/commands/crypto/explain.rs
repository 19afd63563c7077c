//! `run --explain`: times the public-key operations that each case's handshake was seen to do.

use std::collections::BTreeMap;

use anyhow::Result;

use crate::model::cpu_split::{CpuSplit, Shares};
use crate::model::entry::{Entry, Header};
use crate::model::plan::Sampling;
use crate::model::sample::{Detail, Stage};
use crate::model::settings::{Connection, Settings};
use crate::model::summary::Source;
use crate::model::trace::{Certificate, Side};
use crate::primitives::record::Operation;
use crate::primitives::summary::Cost;
use crate::primitives::{self, Keyring, Tally};

const BLOCKS: u32 = 15;
const TURN_S: f64 = 0.002;

/// An algorithm's name and an operation. A name that is no algorithm's says what is unknown.
type Step = (String, Operation);

/// A side's steps of key exchange, signing and verifying.
#[derive(Default)]
struct Steps {
    exchange: Vec<Step>,
    signing: Vec<Step>,
    verifying: Vec<Step>,
}

/// Keeps one handshake of each case.
#[derive(Default)]
pub struct Explainer(BTreeMap<usize, Detail>);

impl Explainer {
    /// Takes each entry of a run, and gives the entries that go before it: none until the end.
    pub fn before(&mut self, header: &Header, entry: &Entry) -> Result<Vec<Entry>> {
        match entry {
            Entry::End { .. } if header.plan.explain => self.splits(header),
            _ => {
                self.note(header, entry);
                Ok(Vec::new())
            }
        }
    }

    pub fn note(&mut self, header: &Header, entry: &Entry) {
        if let Entry::Sample(sample) = entry
            && header.plan.explain
            && sample.stage == Stage::Counted
            && sample.fault.is_none()
            && let Some(detail) = sample.detail.as_deref()
            && !detail.messages.is_empty()
        {
            self.0.entry(sample.case).or_insert_with(|| detail.clone());
        }
    }

    fn splits(&self, header: &Header) -> Result<Vec<Entry>> {
        let checks_chain = !header.flags.contains_key("insecure");
        let cases: Vec<(usize, [Steps; 2])> = (header.plan.cases.iter())
            .filter(|case| case.settings.connection != Connection::KeptAlive)
            .filter_map(|case| {
                let detail = self.0.get(&case.id)?;
                Some((case.id, steps(&case.settings, detail, checks_chain)))
            })
            .collect();
        let sides = cases.iter().flat_map(|(_, sides)| sides);
        let costs = time(&sides.flat_map(Steps::all).collect::<Vec<_>>())?;

        let here = &header.environment;
        let is_like_here = (header.lab_environment.as_ref())
            .is_some_and(|lab| (&lab.cpu, &lab.architecture) == (&here.cpu, &here.architecture));
        let split = |(case, [client, server]): &(usize, [Steps; 2])| {
            let untimed = client.all().filter(|step| time_of(&costs, step).is_none());
            let split = CpuSplit {
                case: *case,
                source: Source::Modelled,
                client: client.shares(&costs),
                server: is_like_here.then(|| server.shares(&costs)),
                untimed: untimed
                    .map(|(name, doing)| format!("{doing} with {name}"))
                    .collect(),
            };
            Ok(Entry::record(CpuSplit::RECORD, &split)?)
        };
        cases.iter().map(split).collect()
    }
}

impl Steps {
    fn all(&self) -> impl Iterator<Item = &Step> {
        self.exchange
            .iter()
            .chain(&self.signing)
            .chain(&self.verifying)
    }

    fn shares(&self, costs: &[Cost]) -> Shares {
        let sum = |steps: &[Step]| {
            let times = steps.iter().filter_map(|step| time_of(costs, step));
            times
                .reduce(|a, b| a + b)
                .or(steps.is_empty().then_some(0.0))
        };
        Shares {
            key_exchange_s: sum(&self.exchange),
            signing_s: sum(&self.signing),
            verifying_s: sum(&self.verifying),
            rest_s: None,
        }
    }
}

/// The client's steps, and the server's.
fn steps(settings: &Settings, detail: &Detail, checks_chain: bool) -> [Steps; 2] {
    let (mut client, mut server) = (Steps::default(), Steps::default());
    let sent = |side, name| (detail.messages.iter()).any(|m| m.from == side && m.name == name);
    let keys: Vec<String> = detail.certificates.iter().map(signature_scheme).collect();
    // All of the lab's keys are of one type. Elsewhere only those of the chain are seen.
    let unseen = |whose: &str| match keys.first() {
        Some(key) if settings.url.is_none() => key.clone(),
        _ => format!("{whose} key"),
    };

    [client.exchange, server.exchange] = exchange(settings, detail, keys.first());
    if let Some(leaf) = keys.first().filter(|_| sent(Side::Server, "Certificate")) {
        if sent(Side::Server, "CertificateVerify") || has_signed_parameters(detail) {
            server.signing.push((leaf.clone(), Operation::Sign));
            client.verifying.push((leaf.clone(), Operation::Verify));
        }
        for (index, certificate) in detail.certificates.iter().enumerate() {
            if checks_chain && certificate.issuer != certificate.subject {
                let issuer = keys
                    .get(index + 1)
                    .cloned()
                    .unwrap_or_else(|| unseen("the root's"));
                client.verifying.push((issuer, Operation::Verify));
            }
        }
    }
    if sent(Side::Client, "CertificateVerify") {
        let key = unseen("the client's");
        client.signing.push((key.clone(), Operation::Sign));
        // The client's signature, and the one on its certificate.
        server.verifying = vec![(key, Operation::Verify); 2];
    }
    [client, server]
}

fn has_signed_parameters(detail: &Detail) -> bool {
    let is_psk = (detail.negotiated.as_ref()).is_some_and(|agreed| agreed.cipher.contains("PSK"));
    !is_psk
        && detail
            .messages
            .iter()
            .any(|m| m.name == "ServerKeyExchange")
}

fn exchange(settings: &Settings, detail: &Detail, leaf: Option<&String>) -> [Vec<Step>; 2] {
    use Operation::{Agree, Decapsulate, Decrypt, Encapsulate, Encrypt, Keygen};
    let Some(agreed) = &detail.negotiated else {
        return Default::default();
    };
    let dh_bits = settings.tls.as_ref().and_then(|tls| tls.dh_bits);
    let (name, client, server): (String, &[_], &[_]) = match (&agreed.group, leaf) {
        _ if agreed.resumed && agreed.version != "1.3" => return Default::default(),
        (Some(group), _) if group.contains("MLKEM") => {
            (group.clone(), &[Keygen, Decapsulate], &[Encapsulate])
        }
        (Some(group), _) => (
            group.replace("tls13", ""),
            &[Keygen, Agree],
            &[Keygen, Agree],
        ),
        (None, Some(key)) if agreed.cipher.starts_with("TLS_RSA_") => {
            (key.clone(), &[Encrypt], &[Decrypt])
        }
        // Only the named finite-field groups are known to be what the server used.
        (None, _) if agreed.cipher.contains("DHE_") => {
            let name = match dh_bits {
                Some(bits @ 2048..) => format!("ffdhe{bits}"),
                _ => "the server's own group".to_owned(),
            };
            (name, &[Keygen, Agree], &[Keygen, Agree])
        }
        (None, _) => return Default::default(),
    };
    // A curve's bare name would find its signatures too.
    let is_curve = name.starts_with("P-") || name.starts_with("brainpool");
    let name = if is_curve {
        format!("ECDH-{name}")
    } else {
        name
    };
    [client, server].map(|side| side.iter().map(|&doing| (name.clone(), doing)).collect())
}

/// PSS costs what plain RSA does, within a few percent.
fn signature_scheme(certificate: &Certificate) -> String {
    let bits = certificate.key_bits;
    match certificate.key.as_str() {
        "RSA" | "RSA-PSS" => format!("RSA-{bits}"),
        "DSA" => format!("DSA-{bits}"),
        "EC" => format!("ECDSA-P-{bits}"),
        other => other.to_owned(),
    }
}

fn algorithm_of(name: &str) -> Option<&'static primitives::catalog::Algorithm> {
    match primitives::select(&[name]).ok()?[..] {
        [only] => Some(only),
        _ => None,
    }
}

fn time(steps: &[&Step]) -> Result<Vec<Cost>> {
    let mut wanted: BTreeMap<&str, Vec<Operation>> = BTreeMap::new();
    for (name, operation) in steps {
        wanted.entry(name).or_default().push(*operation);
    }
    let (mut jobs, mut keyring) = (Vec::new(), Keyring::default());
    for (name, operations) in wanted {
        let Some(algorithm) = algorithm_of(name) else {
            continue;
        };
        for mut job in primitives::jobs(algorithm, &[], &mut keyring)? {
            if operations.contains(&job.row.operation) {
                job.row.algorithm = name.to_owned();
                jobs.push(job);
            }
        }
    }
    let sampling = Sampling {
        blocks: Some(BLOCKS),
        duration_s: Some(TURN_S * f64::from(BLOCKS) * jobs.len() as f64),
        ..Sampling::default()
    };
    let mut tally = Tally::new(Header::default());
    primitives::measure(jobs, &sampling, None, &mut |entry| tally.add(entry))?;
    Ok(tally.summary().body.results)
}

fn time_of(costs: &[Cost], (name, operation): &Step) -> Option<f64> {
    let is_step = |cost: &&Cost| cost.row.algorithm == *name && cost.row.operation == *operation;
    costs.iter().find(is_step)?.operation_s()
}

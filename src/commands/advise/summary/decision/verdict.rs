//! The decision in sentences.

use tlscost_model::settings::{Auth, LibraryName, Protocol, Settings, Version};
use tlscost_model::text::in_words;
use tlscost_model::trace::Side;
use tlscost_model::units::{format_count, format_number, format_seconds};

use super::words::{self, percent};
use super::{Decision, Point, measured, service};
use crate::commands::advise::scenario::Reckoner;
use crate::commands::advise::scenario::choice::{Entry, Question};
use crate::commands::advise::scenario::ledger::{Ledger, Part, channel};
use crate::commands::advise::scenario::limits::{Checked, Limit};
use crate::commands::advise::scenario::what_if::main_figure;
use crate::commands::advise::summary::{Objective, Protection, Ranked, protection};

const MOST_REMEDIES: usize = 3;

pub struct Verdict<'a> {
    pub reckoner: &'a Reckoner<'a>,
    pub choice: &'a Entry,
    pub ranked: &'a Ranked,
    pub plain: Option<&'a Entry>,
    pub post_quantum: &'a [Entry],
    /// The best with each other proof of identity.
    pub other_proofs: Vec<&'a Entry>,
}

impl Verdict<'_> {
    pub fn opening(&self, decision: &Decision, limits: &[Checked]) -> Vec<String> {
        let changes = (!decision.changes.is_empty()).then(|| {
            format!(
                "This answer assumes {}, and nothing was measured again.",
                in_words(&decision.changes)
            )
        });
        let mut outcome = match decision.is_service {
            true => self.of_service(decision),
            false => vec![self.of_device()],
        };
        outcome.extend(service::overload(
            self.reckoner.scenario,
            &self.choice.ledger,
        ));
        outcome.extend(measured::sentences(self.reckoner, &self.choice.ledger));
        let standing = self.standing(decision, limits);
        let all = match decision.binding_limit {
            None => [vec![self.order()], outcome, standing].concat(),
            Some(_) => {
                let nearest = format!("This comes nearest. {}", self.order());
                [&standing[..1], &[nearest], &outcome, &standing[1..]].concat()
            }
        };
        let all = all.into_iter().chain(self.on_server(self.choice));
        all.chain(self.given_up(true)).chain(changes).collect()
    }

    /// Where the usual server cannot do what the lab did.
    fn on_server(&self, entry: &Entry) -> Option<String> {
        let routes = &self.reckoner.catalogue.routes;
        let mut all = entry.candidate.iter().map(|it| &routes[*it].settings);
        let settings = all.find(|it| it.protocol == Protocol::Coap)?;
        let tls = settings.tls()?;
        let need = match () {
            () if tls.version == Some(Version::Tls13) => {
                "has DTLS 1.3. The usual builds of libcoap lack it"
            }
            () if tls.connection_id_bytes().is_some() => {
                "has connection IDs. The usual builds of libcoap lack them"
            }
            () if settings.workload.connection.resumes() && tls.auth == Some(Auth::Mutual) => {
                "resumes the session of a client that has a certificate. That of libcoap 4.3.1 refuses to"
            }
            () => return None,
        };
        Some(format!("Check first that your CoAP server {need}."))
    }

    /// Unless it is the built-in one, and there is no other to choose.
    fn library(&self) -> Option<&'static str> {
        let of = |it: &Settings| Some(it.tls()?.library_at(Side::Client).name);
        let routes = self.reckoner.catalogue.routes.iter();
        let mut all = routes
            .filter(|it| it.purpose.is_none())
            .filter_map(|it| of(&it.settings));
        let own = of(self.settings(self.choice))?;
        all.any(|it| it != LibraryName::OpenSsl)
            .then(|| own.title())
    }

    /// Whoever decides must know of a grave loss. The others are for the engineer.
    fn given_up(&self, is_grave: bool) -> impl Iterator<Item = String> {
        let is_slight =
            |it: &Protection| [Protection::Tls13, Protection::CertificateChain].contains(it);
        let lost = (self.ranked.gives_up.iter()).filter(move |it| is_slight(it) != is_grave);
        lost.map(|it| protection::explain("The choice", *it, &self.ranked.settings))
    }

    pub fn further(&self, decision: &Decision) -> Vec<String> {
        let lost = self.given_up(false);
        let is_predicted = !self.choice.ledger.is_confirmed;
        let unconfirmed = is_predicted.then(|| "This choice was predicted and not measured: run advise with these assumptions to confirm it.".to_owned());
        let plain = self.plain.filter(|_| !decision.is_service);
        let plain = plain.map(|it| self.against(&it.ledger));
        let plain = plain.map(|it| format!("With the same protocols and no encryption, {it}."));
        let proofs = self.other_proofs.iter().map(|it| {
            format!(
                "With {}, {}.{}",
                words::proof(self.settings(it)),
                self.against(&it.ledger),
                self.on_server(it)
                    .filter(|it| self.on_server(self.choice).as_ref() != Some(it))
                    .map_or(String::new(), |it| format!(" {it}"))
            )
        });
        let post_quantum = self.post_quantum.iter().map(|it| self.of_post_quantum(it));
        let crossovers = decision.crossovers.iter().map(|it| it.sentence.clone());
        (lost
            .chain(unconfirmed)
            .chain(proofs)
            .chain(plain)
            .chain(post_quantum))
        .chain(self.sensitivity(decision))
        .chain(crossovers)
        .collect()
    }

    pub(super) fn settings(&self, entry: &Entry) -> &Settings {
        &self.reckoner.main_route(&entry.candidate).settings
    }

    /// What to do.
    fn order(&self) -> String {
        let (scenario, candidate) = (self.reckoner.scenario, &self.choice.candidate);
        let main = self.settings(self.choice);
        let version = main.tls().and_then(|tls| tls.version).unwrap_or_default();
        let secure = format!("TLS {version} and {}", words::proof(main));
        if scenario.is_service() {
            let resumes = match main.workload.connection.resumes() {
                true => ", and let clients resume their sessions",
                false => "",
            };
            return format!(
                "Serve {} with {secure}{resumes}.",
                words::protocol(main.protocol)
            );
        }
        let link = words::link(main).filter(|_| scenario.paths.len() > 1);
        let mut sentences = Vec::from_iter(link.map(|link| format!("Use {link}.")));
        for first in (0..candidate.len()).filter(|job| channel(candidate, *job) == *job) {
            let own = scenario
                .jobs
                .iter()
                .zip(candidate)
                .filter(|it| *it.1 == candidate[first]);
            let names = in_words(own.map(|(job, _)| format!("'{}'", job.name)));
            let settings = &self.reckoner.catalogue.routes[candidate[first]].settings;
            let (protocol, reuse) = (words::protocol(settings.protocol), words::reuse(settings));
            sentences.push(format!("Carry {names} by {protocol}, and {reuse}."));
        }
        let library = self
            .library()
            .map_or(String::new(), |it| format!(", using {it}"));
        sentences.push(format!("Secure it with {secure}{library}."));
        sentences.join(" ")
    }

    fn of_device(&self) -> String {
        let (ledger, whole) = (&self.choice.ledger, self.ranked.whole.as_ref());
        let data = format!(
            "{} of data a month",
            Limit::MonthlyBytes.format(ledger.bytes_per_month())
        );
        let range = whole.and_then(|it| it.battery_life_range_s);
        let mut sentence = match ledger.battery_life_s.zip(range) {
            Some((life_s, range)) => format!(
                "{}, the battery then lasts {} ({} to {}), and the device uses {data}.",
                measured::source(ledger),
                Limit::BatteryLife.format(life_s),
                Limit::BatteryLife.format(range.low),
                Limit::BatteryLife.format(range.high)
            ),
            None => format!(
                "By the models, the device then uses {data}, and 99 in 100 transactions take at most {}.",
                Limit::Latency.format(ledger.latency_s)
            ),
        };
        let watts = ledger.watts.filter(|_| ledger.battery_life_s.is_some());
        let largest = watts.and_then(|watts| {
            let part = Part::ALL
                .into_iter()
                .max_by(|a, b| watts[*a as usize].total_cmp(&watts[*b as usize]))?;
            Some((part, watts[part as usize] / watts.iter().sum::<f64>()))
        });
        if let Some((part, share)) = largest {
            sentence += &format!(
                " The largest share of the battery, {}, goes to {}.",
                percent(share),
                words::part(part)
            );
        }
        if let Some((cores, devices)) = ledger.cores.zip(self.reckoner.scenario.traffic.devices) {
            sentence += &format!(
                " {} such devices keep {} of the server's cores busy.",
                format_count(devices),
                format_number(cores)
            );
        }
        sentence
    }

    fn of_service(&self, decision: &Decision) -> Vec<String> {
        let given = self.reckoner.scenario.traffic.requests_per_connection;
        let mut counts = Vec::from(given.unwrap_or([1.0; 2]));
        counts.dedup();
        let at = |curve: usize, count: f64| -> Option<&Point> {
            let mut points = decision.curves.get(curve)?.points.iter();
            points.find(|it| it.requests_per_connection == count)
        };
        let sentence = |count: f64| {
            let (own, plain) = (
                at(0, count)?,
                at(1, count).filter(|_| self.plain.is_some())?,
            );
            // Both are measured, so noise can make a small difference negative.
            let cores = match own.cores? - plain.cores? {
                ..=0.0 => "too little to measure".to_owned(),
                more => format!("{} cores", format_number(more)),
            };
            let time = match own.latency_s - plain.latency_s {
                ..=0.0 => "too little to measure".to_owned(),
                more_s => format_seconds(more_s),
            };
            Some(format!(
                "With {} on a connection, TLS takes {cores}, beside {} cores for the requests alone, and adds {time} to the time within which 99 in 100 requests end.",
                if count == 1.0 {
                    "one request".to_owned()
                } else {
                    format!("{count} requests")
                },
                format_number(plain.cores?)
            ))
        };
        counts.into_iter().filter_map(sentence).collect()
    }

    /// One sentence on the limits, and then what would do where they are missed.
    fn standing(&self, decision: &Decision, limits: &[Checked]) -> Vec<String> {
        let Some(binding) = limits
            .iter()
            .find(|it| Some(it.name) == decision.binding_limit)
        else {
            let tightest = limits
                .iter()
                .max_by(|a, b| a.strain().total_cmp(&b.strain()));
            return Vec::from_iter(tightest.map(|it| match limits.len() {
                1 => format!(
                    "It meets the limit on {}, with {} to spare.",
                    it.name.noun(),
                    percent(it.gap())
                ),
                _ => format!(
                    "It meets every limit. The tightest is {}, with {} to spare.",
                    it.name.noun(),
                    percent(it.gap())
                ),
            }));
        };
        let (noun, limit) = (
            binding.name.noun(),
            binding.name.format_limit(binding.limit),
        );
        let miss = match binding.value {
            Some(value) => format!(
                "Nothing meets every limit. The one that binds is {noun}, at {} against a limit of {limit}.",
                binding.name.format(value)
            ),
            None => format!(
                "Nothing is known to meet every limit, since there is no figure for {noun}."
            ),
        };
        let remedies = decision.remedies.iter().take(MOST_REMEDIES).enumerate();
        let remedies = remedies.map(|(place, it)| match place {
            0 => format!("The smallest change that would do: {}", it.sentence),
            _ => format!("This would also do: {}", it.sentence),
        });
        let none = decision
            .remedies
            .is_empty()
            .then(|| "No change of one assumption or one limit would do.".to_owned());
        let buffers = (binding.name == Limit::Ram).then(|| {
            "A library's two buffers for records take much of its memory. Mbed TLS and wolfSSL can be built with smaller ones: give the source tree as library, and its header as library_config.".to_owned()
        });
        [miss]
            .into_iter()
            .chain(remedies)
            .chain(none)
            .chain(buffers)
            .collect()
    }

    /// Another candidate's figures, beside the choice's.
    fn against(&self, other: &Ledger) -> String {
        let (own, is_service) = (&self.choice.ledger, self.reckoner.scenario.is_service());
        let clause = |limit: Limit| {
            let (value, old) = (limit.of(other)?, limit.of(own)?);
            let sign = if value < old { "-" } else { "+" };
            let amount = format!(
                "{} ({sign}{})",
                limit.format(value),
                percent(value / old - 1.0)
            );
            Some(match limit {
                Limit::BatteryLife => format!("the battery would last {amount}"),
                Limit::MonthlyBytes => format!("a month would take {amount}"),
                Limit::Cores => format!("the busy cores would be {amount}"),
                _ => format!("99 in 100 would end within {amount}"),
            })
        };
        let shown = match (is_service, own.battery_life_s) {
            (true, _) => [Limit::Cores, Limit::Latency],
            (false, Some(_)) => [Limit::BatteryLife, Limit::MonthlyBytes],
            (false, None) => [Limit::MonthlyBytes, Limit::Latency],
        };
        Vec::from_iter(shown.into_iter().filter_map(clause)).join(", and ")
    }

    fn of_post_quantum(&self, entry: &Entry) -> String {
        let settings = self.settings(entry);
        let what = match settings
            .tls()
            .is_some_and(|tls| tls.key_type.is_some_and(|it| it.is_post_quantum()))
        {
            true => "With post-quantum certificates as well (ML-DSA)",
            false => "With a post-quantum key exchange (ML-KEM)",
        };
        let count = self.reckoner.scenario.traffic.requests_per_connection;
        let at = count
            .filter(|[fewest, most]| fewest < most)
            .map(|[fewest, _]| format!(", at {fewest} on a connection"));
        let how = self.differences_in(entry, Question::OF_DESIGN);
        let how = (!how.is_empty()).then(|| format!(" For that, {how}."));
        let [at, how] = [at, how].map(Option::unwrap_or_default);
        format!("{what}, {}{at}.{how}", self.against(&entry.ledger))
    }

    fn sensitivity(&self, decision: &Decision) -> Option<String> {
        let (scenario, ledger) = (self.reckoner.scenario, &self.choice.ledger);
        let most = decision.sensitivities.first()?;
        main_figure(scenario, ledger)?;
        let figure = match scenario.objective {
            Objective::ModelledEnergy if ledger.battery_life_s.is_some() => "the battery's life",
            Objective::ServerCpu if ledger.cores.is_some() => "the number of cores",
            other => &format!("the {}", other.noun()),
        };
        let (way, change) = match most.if_higher.abs() >= most.if_lower.abs() / 2.0 {
            true => ("a quarter more", most.if_higher),
            false => ("a fifth less", most.if_lower),
        };
        let verb = if change < 0.0 { "lowers" } else { "raises" };
        Some(format!(
            "The answer is most sensitive to {}: {way} of that {verb} {figure} by {}.",
            most.assumption,
            percent(change)
        ))
    }
}

//! From a brief to the summary.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::{Context, Result, ensure};
use tlscost_model::analysis::Analysis;
use tlscost_model::entry::{self, Header};
use tlscost_model::settings::dimension::distinct;
use tlscost_model::settings::{Connection, Settings};
use tlscost_model::summary::{Comparison, Source, Summary};
use tlscost_model::warning::{Code, Warning};
use tlscost_predict::Level;
use tlscost_predict::calendar::Step;

use super::verdict::Verdict;
use super::{
    Alternative, Bounds, Brief, Curve, Decision, Point, Saved, Share, StepCount, Way, Whole,
};
use super::{assumptions, measured, words};
use crate::commands::advise::scenario::choice::{Entry, Question};
use crate::commands::advise::scenario::ledger::{Ledger, Part, channel};
use crate::commands::advise::scenario::what_if::Search;
use crate::commands::advise::scenario::{DAY_S, MONTH_S, Reckoner, limits};
use crate::commands::advise::summary::configuration::{self, Choice};
use crate::commands::advise::summary::{
    Advice, Advised, Counts, Objective, Ranked, naming, protection,
};

/// Beside the best of each answer to each question.
const LISTED: usize = 5;
const USUAL_REQUESTS_PER_CONNECTION: [f64; 10] =
    [1.0, 2.0, 5.0, 10.0, 20.0, 50.0, 100.0, 1e3, 1e4, 1e5];
const LEAST_SURE_PERIOD_S: f64 = 20.0;
const SLOW_WAKING_S: f64 = 0.1;
/// The confirming run compares no cases, so these do not bear on it.
const IDLE_WARNINGS: [Code; 4] = [
    Code::NoBaseline,
    Code::FewBlocks,
    Code::Outliers,
    Code::Insecure,
];

/// Builds the advice from entries alone, live or saved.
pub struct Builder {
    analysis: Analysis,
    brief: Option<Brief>,
    pub notes: Vec<Warning>,
}

impl Builder {
    pub fn new(header: &Header) -> Self {
        Self {
            analysis: Analysis::new(header.clone()),
            brief: None,
            notes: Vec::new(),
        }
    }

    pub fn add(&mut self, entry: &entry::Entry) -> Result<()> {
        if let Some(Saved::Brief(brief)) = entry.read()? {
            let (jobs, paths) = (brief.scenario.jobs.len(), brief.scenario.paths.len());
            let is_whole = jobs > 0 && paths > 0 && brief.catalogue.is_whole(jobs);
            ensure!(
                is_whole && brief.scenario.is_within_bounds(),
                "the saved scenario is damaged"
            );
            self.brief = Some(brief);
        }
        self.analysis.add(entry);
        Ok(())
    }

    /// For a change of its assumptions, with the notes on that.
    pub fn brief(&mut self) -> Result<(&mut Brief, &mut Vec<Warning>)> {
        let brief = self
            .brief
            .as_mut()
            .context("the results end before the advice")?;
        Ok((brief, &mut self.notes))
    }

    pub fn finish(mut self) -> Result<Summary<Advised>> {
        let brief = std::mem::take(self.brief()?.0);
        let summary = self.analysis.finish();
        let (mut warnings, mut comparison) = (summary.warnings, summary.body);
        let reckoner = Reckoner::new(&brief.scenario, &brief.catalogue);
        let (advice, findings) = advise(&brief, &reckoner, &comparison)?;
        comparison.findings = findings;
        let is_of_use = |code: &Code| {
            reckoner.is_timed()
                || ![Code::BusyMachine, Code::Noisy].contains(code)
                    && (brief.is_real_time || ![Code::Drift, Code::TcpStall].contains(code))
        };
        warnings.retain(|it| !IDLE_WARNINGS.contains(&it.code) && is_of_use(&it.code));
        let radios = brief
            .scenario
            .paths
            .iter()
            .filter_map(|it| brief.scenario.radio(it));
        let of_radios = radios
            .filter_map(|radio| radio.warning())
            .filter(|_| !advice.hides_energy);
        for warning in (self.notes.into_iter().chain(brief.doubts.clone())).chain(of_radios) {
            warnings.extend((!warnings.contains(&warning)).then_some(warning));
        }
        warnings.extend(assumptions::gaps(&brief.scenario));
        warnings.extend(rough_radio(&reckoner).filter(|_| !advice.hides_energy));
        let binding = advice.decision.as_ref().and_then(|it| it.binding_limit);
        warnings.extend(binding.map(|limit| {
            let message = format!(
                "No candidate meets every limit. The one that binds is {}.",
                limit.key()
            );
            Warning::new(Code::OverBudget, message)
        }));
        Ok(Summary {
            format: summary.format,
            command: summary.command,
            environment: summary.environment,
            warnings,
            body: Advised { comparison, advice },
        })
    }
}

/// The models take a radio to be up at once, which matters where it has only just fallen asleep.
fn rough_radio(reckoner: &Reckoner) -> Option<Warning> {
    let scenario = reckoner.scenario;
    let mut radios = scenario
        .paths
        .iter()
        .filter_map(|path| scenario.radio(path));
    let every_s = scenario.jobs[scenario.main_job()].every_s?;
    (every_s < LEAST_SURE_PERIOD_S && radios.any(|radio| radio.wake_s() > SLOW_WAKING_S)).then(|| {
        let message = "The jobs are so close together that the radio may wake again just after it has left the network. Its modelled energy may then be off by half.";
        Warning::new(Code::NearRadioTimer, message)
    })
}

/// The main job's settings, and how each other connection is made.
pub fn name(reckoner: &Reckoner, candidate: &[usize]) -> String {
    let (scenario, main) = (reckoner.scenario, reckoner.scenario.main_job());
    let mut name = naming::whole_name(
        &reckoner.main_route(candidate).settings,
        scenario.paths.len() > 1,
    );
    for (job, route) in candidate
        .iter()
        .enumerate()
        .filter(|it| *it.1 != candidate[main])
    {
        let settings = &reckoner.catalogue.routes[*route].settings;
        let reuse = Question::Reuse
            .answer(settings)
            .unwrap_or(settings.workload.connection.to_string());
        name += &format!(
            ", {} by {} {reuse}",
            scenario.jobs[job].name, settings.protocol
        );
    }
    name
}

fn advise(brief: &Brief, reckoner: &Reckoner, run: &Comparison) -> Result<(Advice, Vec<String>)> {
    let (scenario, all) = (&brief.scenario, reckoner.ranking()?);
    let (choice, limits) = (&all[0], scenario.all_limits());
    let mut alternatives = Vec::new();
    for (question, job) in reckoner.questions() {
        let best = reckoner.best_of_each(&all, question, job);
        if best.len() > 1 {
            alternatives.extend(best.into_iter().map(|(answer, place)| Alternative {
                question,
                job: scenario.jobs[job].name.clone(),
                answer,
                place,
            }));
        }
    }
    let proofs =
        (alternatives.iter()).filter(|it| it.question == Question::Authentication && it.place > 0);
    let other_proofs = Vec::from_iter(proofs.map(|it| &all[it.place]));
    let first = (0..all.len().min(LISTED)).filter(|it| *it == 0 || all[*it].ledger.is_confirmed);
    let listed = Vec::from_iter(BTreeSet::from_iter(
        first.chain(alternatives.iter().map(|it| it.place)),
    ));
    for alternative in &mut alternatives {
        alternative.place = listed.partition_point(|place| *place < alternative.place);
    }
    let plain = (reckoner.plaintext_twin(&choice.candidate))
        .and_then(|it| reckoner.entry(&it, &limits).ok());
    let post_quantum = reckoner.post_quantum();
    let references = Vec::from_iter(plain.iter().chain(&post_quantum));

    let search = Search::new(reckoner, choice, &reckoner.candidates(None)?);
    let checked = Vec::from_iter(limits::check(&limits, &choice.ledger));
    // An overload misses any response time, but the cores are its cause.
    let is_cause = |limit| limit != limits::Limit::Latency || !choice.ledger.is_overloaded;
    let missed = checked.iter().filter(|it| !it.met && is_cause(it.name));
    let compared = [choice].into_iter().chain(references.iter().copied());
    let mut decision = Decision {
        jobs: scenario.jobs.clone(),
        candidates: brief.candidates,
        binding_limit: missed
            .max_by(|a, b| a.strain().total_cmp(&b.strain()))
            .map(|it| it.name),
        breakdown: breakdown(&choice.ledger),
        steps: steps(reckoner, &choice.ledger),
        alternatives,
        curves: compared
            .filter(|_| scenario.is_service())
            .map(|it| curve(reckoner, it, choice))
            .collect(),
        sensitivities: search.sensitivities(),
        measured: brief.catalogue.calibration.replacements.clone(),
        changes: brief.changes.clone(),
        is_service: scenario.is_service(),
        ..Decision::default()
    };
    let row = |entry: &Entry| measured::label(ranked(brief, reckoner, entry, &all), &entry.ledger);
    let ranking = Vec::from_iter(listed.iter().map(|place| row(&all[*place])));
    let verdict = Verdict {
        reckoner,
        choice,
        ranked: &ranking[0],
        plain: plain.as_ref(),
        post_quantum: &post_quantum,
        other_proofs,
    };
    let crossovers = search.crossovers().into_iter();
    decision.crossovers = crossovers.map(|it| verdict.crossover(&it)).collect();
    if choice.misses > 0 {
        decision.remedies = verdict.remedies(search.remedies(), &checked);
    }
    decision.verdict = verdict.opening(&decision, &checked);
    let findings = [decision.verdict.clone(), verdict.further(&decision)].concat();
    let plain_words = assumptions::plain(brief, reckoner, choice);
    decision.plain_assumptions = plain_words.len();
    let advice = Advice {
        minimise: match scenario.objective {
            Objective::ModelledEnergy if ranking[0].value(Objective::Energy).is_some() => {
                Objective::Energy
            }
            other => other,
        },
        policy: brief.policy.clone(),
        every_s: 1.0 / choice.ledger.transactions_per_s,
        assumptions: [plain_words, assumptions::technical(brief, reckoner, choice)].concat(),
        configuration: settings(brief, reckoner, choice, run),
        references: references.into_iter().map(row).collect(),
        ranking,
        screened_by: scenario.objective,
        screened: brief.screened.clone(),
        hides_energy: scenario.models.battery.is_none()
            && !scenario.measured.has_energy()
            && scenario.objective != Objective::ModelledEnergy,
        limits: checked,
        decision: Some(decision),
    };
    Ok((advice, findings))
}

fn ranked(brief: &Brief, reckoner: &Reckoner, entry: &Entry, all: &[Entry]) -> Ranked {
    let (
        scenario,
        Entry {
            candidate, ledger, ..
        },
    ) = (&brief.scenario, entry);
    let (routes, main) = (&brief.catalogue.routes, reckoner.main_route(candidate));
    let jobs = Vec::from_iter(scenario.jobs.iter().zip(candidate).map(|(job, route)| {
        let mut settings: Settings = routes[*route].settings.clone();
        (settings.workload.size, settings.workload.direction) =
            (Some(job.size_bytes), job.direction);
        Way {
            name: job.name.clone(),
            settings,
        }
    }));
    let values = Objective::ALL.map(|objective| Some((objective, ledger.value(objective)?)));
    let values = values.into_iter().flatten();
    let a_day = values
        .clone()
        .filter(|(objective, _)| *objective != Objective::Memory);
    let count = |is_wanted: &dyn Fn(Step) -> bool| ledger.per_s(is_wanted) * DAY_S;
    let of_kind = |kind: Connection| count(&|step| matches!(step, Step::Job(_, it) if it == kind));
    let is_secure = f64::from(main.settings.tls().is_some());
    let ends = [Level::Low, Level::High].map(|level| reckoner.ledger(candidate, level).ok());
    let bounds = |of: &dyn Fn(&Ledger) -> Option<f64>| {
        let [a, b] = ends.each_ref().map(|end| of(end.as_ref()?));
        let (value, margin) = (of(ledger)?, 1.0 + reckoner.margin());
        Some(Bounds {
            low: a?.min(b?).min(value / margin),
            high: a?.max(b?).max(value * margin),
        })
    };
    let lost = jobs
        .iter()
        .flat_map(|it| protection::given_up(None, &it.settings, brief.expects_client_auth));
    let beats = |other: &Entry| {
        let pairs = || {
            values
                .clone()
                .filter_map(|(it, own)| Some((other.ledger.value(it)?, own)))
        };
        pairs().all(|(a, b)| a <= b) && pairs().any(|(a, b)| a < b)
    };
    let own_step = Step::Job(scenario.main_job(), main.connection());
    Ranked {
        case: main
            .price_of(own_step)
            .and_then(|it| brief.catalogue.prices[it].case),
        name: name(reckoner, candidate),
        settings: jobs[scenario.main_job()].settings.clone(),
        purposes: Vec::from_iter(main.purpose),
        per_transaction: values
            .clone()
            .map(|(it, value)| (it.key().to_owned(), value))
            .collect(),
        per_day: (a_day.map(|(it, value)| {
            (
                it.key().to_owned(),
                value * ledger.transactions_per_s * DAY_S,
            )
        }))
        .collect(),
        counts_per_day: Counts {
            requests: ledger.transactions_per_s * DAY_S,
            connections: of_kind(Connection::Full) + of_kind(Connection::Resumed),
            full_handshakes: of_kind(Connection::Full) * is_secure,
            resumptions: of_kind(Connection::Resumed),
            probes: count(&|step| matches!(step, Step::Probe(_))),
        },
        gives_up: distinct(&Vec::from_iter(lost)),
        bytes_per_month: Some(ledger.bytes_per_month()),
        battery_life_s: None,
        modelled_battery_life_s: ledger.battery_life_s,
        tied: entry.is_tied && main.purpose.is_none(),
        unbeaten: main.purpose.is_none() && !all.iter().any(beats),
        source: Source::Modelled,
        whole: Some(Whole {
            jobs,
            limits: limits::check(&scenario.all_limits(), ledger).collect(),
            latency_s: ledger.latency_s,
            ram_bytes: ledger.ram_bytes,
            cores: ledger.cores,
            latency_cores: ledger.queue_cores,
            energy_basis: ledger.energy_basis(),
            server_cpu_basis: ledger.server_cpu_basis(),
            range: bounds(&|it| it.value(scenario.objective)),
            battery_life_range_s: bounds(&|it| it.battery_life_s),
            confirmed: ledger.is_confirmed,
        }),
    }
}

fn breakdown(ledger: &Ledger) -> Vec<Share> {
    let is_measured = ledger.is_measured(Objective::ModelledEnergy);
    let joules = |part: Part| ledger.watts.map(|watts| watts[part as usize] * DAY_S);
    let share = |part: Part| Share {
        part,
        energy_per_day_j: joules(part).filter(|_| is_measured),
        modelled_energy_per_day_j: joules(part).filter(|_| !is_measured),
        bytes_per_month: ledger.bytes_per_s[part as usize] * MONTH_S,
    };
    Part::ALL.map(share).into()
}

fn steps(reckoner: &Reckoner, ledger: &Ledger) -> Vec<StepCount> {
    let count = |&(step, price, per_s): &(Step, usize, f64)| {
        let price = &reckoner.catalogue.prices[price];
        StepCount {
            job: match step {
                Step::Job(job, _) => Some(reckoner.scenario.jobs[job].name.clone()),
                Step::Probe(_) => None,
            },
            settings: Some(price.settings.clone()).filter(|it| *it != Settings::default()),
            per_month: per_s * MONTH_S,
            bytes: price.median.bytes(),
            time_s: price.median.time_s,
            client_cpu_s: price.median.client_cpu_s,
            server_cpu_s: (reckoner.catalogue.calibration)
                .server_cpu_s(price, price.server_cpu_s.map(|it| it.median)),
        }
    };
    ledger.steps.iter().map(count).collect()
}

fn curve(reckoner: &Reckoner, entry: &Entry, choice: &Entry) -> Curve {
    let given = reckoner
        .scenario
        .traffic
        .requests_per_connection
        .unwrap_or([1.0; 2]);
    let (fewest, most) = match given[0] < given[1] {
        true => (given[0], given[1]),
        false => (1.0, given[1].max(100.0)),
    };
    let usual = USUAL_REQUESTS_PER_CONNECTION
        .into_iter()
        .filter(|it| (fewest..most).contains(it));
    let mut counts = Vec::from_iter(usual.chain(given).chain([most]));
    counts.sort_by(f64::total_cmp);
    counts.dedup();
    let point = |count: f64| {
        let mut other = reckoner.scenario.clone();
        other.traffic.requests_per_connection = Some([count; 2]);
        // Where the choice gets more cores than the limit, so does what it is compared with.
        let chosen = reckoner
            .under(&other)
            .ledger(&choice.candidate, Level::Median);
        if chosen.ok()?.is_overloaded {
            other.limits.remove(&limits::Limit::Cores);
        }
        let ledger = reckoner
            .under(&other)
            .ledger(&entry.candidate, Level::Median)
            .ok()?;
        Some(Point {
            requests_per_connection: count,
            cores: ledger.cores,
            latency_s: ledger.latency_s,
        })
    };
    Curve {
        name: words::role(reckoner.main_route(&entry.candidate)).to_owned(),
        points: counts.into_iter().filter_map(point).collect(),
    }
}

/// For each connection of the choice. Where two differ in a program's lines, the main job's keep its name.
fn settings(
    brief: &Brief,
    reckoner: &Reckoner,
    choice: &Entry,
    run: &Comparison,
) -> BTreeMap<String, Vec<String>> {
    let (scenario, candidate) = (&brief.scenario, &choice.candidate);
    let main = channel(candidate, scenario.main_job());
    let others =
        (0..candidate.len()).filter(|job| channel(candidate, *job) == *job && *job != main);
    let of_job = |job: usize| {
        let settings = &reckoner.catalogue.routes[candidate[job]].settings;
        let library = |it: &Settings| it.tls().map(|tls| tls.library.clone());
        let measured = run
            .cases
            .iter()
            .find(|case| library(&case.settings) == library(settings));
        configuration::of(&Choice {
            settings,
            library_version: measured.and_then(|it| Some(&*it.libraries.library.as_ref()?.version)),
            today: None,
            allowed: &brief.allowed,
            schedule: scenario.schedule(job),
            sets_tickets: true,
        })
    };
    let mut all = of_job(main);
    for job in others {
        for (program, lines) in of_job(job) {
            match all.get(&program) {
                None => all.insert(program, lines),
                Some(own) if *own == lines => None,
                Some(_) => all.insert(format!("{program}:{}", scenario.jobs[job].name), lines),
            };
        }
    }
    all
}

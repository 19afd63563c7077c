//! `tlscost advise`: look at the real server if there is one, screen, confirm, rank.

use std::time::Instant;

use anyhow::{Context, Result};
use tlscost_energy::meter::Meter;
use tlscost_engine::client::{LabChoice, Options, Probe};
use tlscost_engine::link;
use tlscost_engine::schedule::{self, Sampler, Sink};
use tlscost_host::store::Reader;
use tlscost_model::analysis::Analysis;
use tlscost_model::entry::{Entry, Header};
use tlscost_model::metric::{self, Metrics};
use tlscost_model::plan::{Plan, Sampling};
use tlscost_model::sample::Sample;
use tlscost_model::settings::Connection;
use tlscost_model::summary::{CaseSummary, Environment, Summary};
use tlscost_model::warning::Warning;

use super::summary::{Advised, Brief, Objective};
use super::{Extra, Field, Job, Ledger, Today};
use crate::commands::advise;
use crate::measurement::energy::Metered;
use crate::plan::{Choices, TlsChoices};

pub const MAX_PAYLOAD_BYTES: u64 = 1 << 30;
const BRIEF: &str = "advice_brief";
const TODAY_BLOCKS: u32 = 4;
const SCREEN_S: f64 = 6.0;
const MOST_SCREEN_BLOCKS: u32 = 20;
/// Bytes and memory are all but the same in each block.
const EXACT_SCREEN_BLOCKS: u32 = 3;
/// On a busy machine it takes about this many blocks to tell times apart as an idle one would.
const STEADY_BLOCKS: u32 = 60;
const MOST_STEADY_S: f64 = 20.0;

/// Sees each entry of one stage. It is made for the number of cases in that stage.
pub type Watch = Box<dyn Fn(&Entry)>;

/// Measures the one URL in `options` a few times, first as a browser would. Then it offers only
/// what the server chose, to the server and to the lab, to learn how their bytes differ.
pub fn look_at_server(options: &dyn Fn() -> Options, sampling: &Sampling) -> Result<Today> {
    let plan = |tls, options: &Options, sizes| -> Result<Plan> {
        let choices = Choices {
            targets: options.targets.clone(),
            tls,
            sizes,
            ..Choices::default()
        };
        let sampling = Sampling {
            blocks: Some(TODAY_BLOCKS),
            warmup: Some(0),
            duration_s: None,
            ..sampling.clone()
        };
        Ok(crate::commands::run::run::plan(&choices, sampling, Default::default())?.0)
    };
    let of_server = |tls| measure(&plan(tls, &options(), Vec::new())?, options());
    let open = of_server(TlsChoices {
        connections: vec![Connection::Full, Connection::Resumed],
        ..TlsChoices::default()
    })?;
    let mut today = Today::of(&open[0], &open[1])?;
    let real = of_server(today.offer())?;
    // The quickest of all, since a busy machine only ever adds to it.
    let connects = (open.iter().chain(&real)).filter_map(|case| case.metric(metric::CONNECT));
    let quickest_s = connects.map(|time| time.min).reduce(f64::min);
    today.round_trip_s = quickest_s.unwrap_or(0.0);
    let sizes = vec![today.body_bytes.min(MAX_PAYLOAD_BYTES)];
    let mut rebuilt = plan(today.rebuilt(), &Options::default(), sizes)?;
    for tls in (rebuilt.cases.iter_mut()).filter_map(|case| case.settings.tls_mut()) {
        tls.tickets = today.tickets;
    }
    today.extra = Extra::of(&real, &measure(&rebuilt, Options::default())?);
    Ok(today)
}

fn measure(plan: &Plan, options: Options) -> Result<Vec<CaseSummary>> {
    let mut analysis = Analysis::new(Header {
        plan: plan.clone(),
        ..Header::default()
    });
    schedule::run(plan, 0.0, &mut Probe::new(plan, options)?, &mut |entry| {
        analysis.add(entry);
        Ok(())
    })?;
    Ok(analysis.finish().body.cases)
}

/// What the screen leaves for the confirming run.
pub struct Screening {
    pub plan: Plan,
    pub brief: Brief,
    pub lab_environment: Option<Environment>,
}

/// Measures every candidate without the emulated link, and plans to confirm the leaders.
pub fn screen(
    job: &Job,
    lab: &LabChoice,
    sampling: Sampling,
    watch: &dyn Fn(usize) -> Watch,
) -> Result<Screening> {
    let all = Field::of_policy(job)?;
    let quick = Sampling {
        blocks: Some(match job.objective {
            Objective::Bytes | Objective::Memory => {
                EXACT_SCREEN_BLOCKS.min(sampling.blocks.unwrap_or(u32::MAX))
            }
            _ => MOST_SCREEN_BLOCKS,
        }),
        warmup: Some(sampling.warmup.unwrap_or(1).min(1)),
        duration_s: Some(SCREEN_S),
        ..sampling.clone()
    };
    let plan = Plan {
        cases: all.cases.clone(),
        sampling: quick,
        ..Plan::default()
    };
    let mut probe = Screen {
        probe: probe(&plan, lab)?,
        counts_heap: job.objective == Objective::Memory,
    };
    let (mut ledger, watch) = (Ledger::new(plan.cases.len()), watch(plan.cases.len()));
    let (start, mut samples) = (Instant::now(), 0);
    schedule::run(&plan, 0.0, &mut probe, &mut |entry| {
        watch(entry);
        if let Entry::Sample(sample) = entry {
            samples += 1;
            let mut sample = sample.clone();
            job.project(&mut sample);
            ledger.add(&sample);
        }
        Ok(())
    })?;
    let sample_s = start.elapsed().as_secs_f64() / f64::from(samples);
    let brief = job.brief();
    let (field, screened) = advise::shortlist(job, &all, &ledger, &brief)?;
    let mut plan = Plan {
        command: "advise".to_owned(),
        sampling: steady(sampling, job, sample_s * field.cases.len() as f64),
        cases: field.cases,
        ..Plan::default()
    };
    for (case, role) in plan.cases.iter_mut().zip(&field.roles) {
        let is_held = case.settings.holds_connection_over_link();
        case.interval_s = is_held.then_some(job.every_s * role.batch);
    }
    link::annotate(&mut plan);
    Ok(Screening {
        plan,
        brief: Brief {
            roles: field.roles,
            screened,
            ..brief
        },
        lab_environment: probe.probe.lab_environment.take(),
    })
}

/// Counts every candidate's heap only if that is what ranks them.
struct Screen {
    probe: Probe,
    counts_heap: bool,
}

impl Sampler for Screen {
    fn sample(&mut self, case: usize, _with_detail: bool) -> Result<Sample> {
        self.probe.sample(case, false)
    }

    fn count_heap(&mut self, case: usize) -> Result<Option<Metrics>> {
        match self.counts_heap {
            true => self.probe.count_heap(case),
            false => Ok(None),
        }
    }
}

/// More blocks than a run's default, where that would give too few for the answer to repeat.
fn steady(sampling: Sampling, job: &Job, block_s: f64) -> Sampling {
    let is_timed = !matches!(
        job.objective,
        Objective::Bytes | Objective::Memory | Objective::Energy
    );
    let is_open = sampling.blocks.is_none() && sampling.duration_s.is_none();
    let plan = Plan {
        sampling,
        ..Plan::default()
    };
    let (_, usual, _) = schedule::predict(&plan, block_s);
    let wanted = STEADY_BLOCKS.min((MOST_STEADY_S / block_s) as u32);
    Sampling {
        blocks: (is_timed && is_open && wanted > usual)
            .then_some(wanted)
            .or(plan.sampling.blocks),
        ..plan.sampling
    }
}

/// Takes fresh samples, so that the winner of the screen is not its luck.
pub fn confirm(
    job: &Job,
    lab: &LabChoice,
    meter: Option<Meter>,
    plan: &Plan,
    brief: &Brief,
    notes: Vec<Warning>,
    sink: Sink,
) -> Result<()> {
    sink(&Entry::record(BRIEF, brief)?)?;
    notes
        .into_iter()
        .try_for_each(|note| sink(&Entry::Warning(note)))?;
    let start = Instant::now();
    let mut probe = Metered::with_meter(probe(plan, lab)?, plan.cases.len(), meter);
    schedule::run(
        plan,
        start.elapsed().as_secs_f64(),
        &mut probe,
        &mut |entry| match entry {
            Entry::Sample(sample) => {
                let mut sample = sample.clone();
                let batch = brief.roles[sample.case].batch;
                job.model(&mut sample, batch);
                sink(&Entry::Sample(sample))
            }
            other => sink(other),
        },
    )
}

fn probe(plan: &Plan, lab: &LabChoice) -> Result<Probe> {
    let options = Options {
        lab: lab.clone(),
        ..Options::default()
    };
    Probe::new(plan, options)
}

/// Builds the advice from entries alone, live or saved.
pub struct Verdict {
    analysis: Analysis,
    ledger: Ledger,
    brief: Option<Brief>,
}

impl Verdict {
    pub fn new(header: &Header) -> Self {
        Self {
            analysis: Analysis::new(header.clone()),
            ledger: Ledger::new(header.plan.cases.len()),
            brief: None,
        }
    }

    pub fn of_file(reader: Reader) -> Result<Self> {
        let mut verdict = Self::new(&reader.header);
        for entry in reader {
            verdict.add(&entry?)?;
        }
        Ok(verdict)
    }

    pub fn add(&mut self, entry: &Entry) -> Result<()> {
        match entry {
            Entry::Sample(sample) => self.ledger.add(sample),
            Entry::Record { kind, value } if kind == BRIEF => {
                self.brief = Some(serde_json::from_value(value.clone())?)
            }
            _ => {}
        }
        self.analysis.add(entry);
        Ok(())
    }

    pub fn finish(self) -> Result<Summary<Advised>> {
        let brief = self
            .brief
            .context("the results end before the first sample")?;
        Ok(advise::conclude(
            self.analysis.finish(),
            &self.ledger,
            &brief,
        ))
    }
}

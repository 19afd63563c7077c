//! Checks the algorithms, times them and saves each turn.

pub mod files;

use std::path::PathBuf;
use std::time::Instant;

use anyhow::Result;
use tlscost_energy::meter::{self, Meter};
use tlscost_host::interrupt;
use tlscost_model::entry::{Entry, Header};
use tlscost_model::plan::Sampling;
use tlscost_model::warning::{Code, Warning};

use self::files::Experiment;
use super::summary::Tally;
use crate::measurement::journal::{Journal, Outcome};
use crate::primitives::catalogue::Algorithm;
use crate::primitives::record::{Model, Operation, Saved};
use crate::primitives::{self, Build, Job, Keyring, cpu};

/// What to measure, and where to save it.
pub struct Request {
    pub sampling: Sampling,
    pub output: Option<PathBuf>,
    pub overwrites: bool,
    pub algorithms: Vec<&'static Algorithm>,
    pub builds: Vec<Build>,
    pub subject: Subject,
    pub meter: Option<meter::Kind>,
    pub model: Option<Model>,
}

impl Request {
    /// Each algorithm in each library, but tlscost's own only once.
    fn pairs(&self) -> Vec<(&'static Algorithm, &Build)> {
        let pairs = self.algorithms.iter().flat_map(|&algorithm| {
            let count = if algorithm.is_own() { 1 } else { usize::MAX };
            (self.builds.iter().take(count)).map(move |build| (algorithm, build))
        });
        pairs.collect()
    }
}

pub enum Subject {
    Memory {
        sizes: Vec<usize>,
        slow_keygen: bool,
    },
    Files(Experiment),
}

/// `watch` sees each entry between turns.
pub fn measure(
    request: &Request,
    mut header: Header,
    mut watch: impl FnMut(&Entry),
) -> Result<Outcome<Tally>> {
    let start = Instant::now();
    let meter = request.meter.map(Meter::open).transpose();
    interrupt::check()?;
    let meter = meter?;
    let jobs = prepare(request)?;
    header.setup_s = start.elapsed().as_secs_f64();

    let mut journal = Journal::create(request.output.as_deref(), request.overwrites, &header)?;
    let mut tally = Tally::new(header);
    let mut emit = |entry: &Entry| {
        tally.add(entry)?;
        watch(entry);
        journal.save(entry)
    };
    conditions(request, meter.as_ref())?
        .iter()
        .try_for_each(&mut emit)?;
    let stopped_by = primitives::measure(jobs, &request.sampling, meter.as_ref(), &mut emit).err();
    Ok(Outcome {
        results: tally,
        stopped_by,
    })
}

fn prepare(request: &Request) -> Result<Vec<Job>> {
    let (sizes, slow_keygen) = match &request.subject {
        Subject::Files(experiment) => return files::jobs(experiment, &request.pairs()),
        Subject::Memory { sizes, slow_keygen } => (sizes, *slow_keygen),
    };
    let (mut jobs, mut keyring) = (Vec::new(), Keyring::default());
    for (algorithm, build) in request.pairs() {
        interrupt::check()?;
        let mut own = primitives::jobs(build, algorithm, sizes, &mut keyring)?;
        if algorithm.has_slow_keygen() && !slow_keygen {
            own.retain(|job| job.row.operation != Operation::Keygen);
        }
        jobs.extend(own);
    }
    Ok(jobs)
}

/// The entries that say what the figures were taken under.
fn conditions(request: &Request, meter: Option<&Meter>) -> Result<Vec<Entry>> {
    let mut entries = vec![
        Entry::of(&Saved::Cpu(cpu::instructions()))?,
        Entry::of(&Saved::Meter(meter.map(|meter| meter.description.clone())))?,
        Entry::of(&Saved::Model(request.model.clone()))?,
    ];
    for build in &request.builds {
        entries.push(Entry::of(&Saved::Library(build.describe()))?);
    }
    if let Some(name) = cpu::foreign_restriction() {
        let message = format!("{name} is set, so the library may not use all of this CPU.");
        entries.push(Entry::Warning(Warning::new(Code::CpuMasked, message)));
    }
    Ok(entries)
}

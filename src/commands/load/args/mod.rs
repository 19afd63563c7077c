//! The flags of `load`.

mod flags;
mod shard;

use anyhow::Result;
use tlscost_engine::client::Options;
use tlscost_engine::load::Watched;
use tlscost_engine::load::record::{Shape, Shard};
use tlscost_host::{clock, machine};
use tlscost_model::UsageError;
use tlscost_model::plan::Plan;
use tlscost_model::settings::Connection;
use tlscost_model::settings::dimension::offered;
use tlscost_model::units::format_seconds;
use tlscost_model::warning::{Code, Warning};

use super::run::{Request, timetable};
use super::summary::figures;
use crate::cli::require;
use crate::flags::energy::EnergyFlags;
use crate::flags::{ReportFlags, ResultFlags, SamplingFlags, TargetFlags, check_place, token_for};
use crate::plan;
use crate::study::Invocation;
use flags::LoadFlags;

const CLOSED_LOOP_CONNECTIONS: u32 = 8;
const OPEN_LOOP_CONNECTIONS: u32 = 64;
const LONGEST_WAIT_S: f64 = 7.0 * 86_400.0;

/// Measure what TLS costs a server under many clients
///
/// It takes the targets and cases of `run`. The cases take turns in short windows, and each gets
/// its rates, latencies and errors, and the server's CPU, memory, disk and network.
/// Load only servers that you may load.
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
#[command(mut_arg("blocks", |arg| arg.help("Blocks to count; a block is one window of every case [default: as many as fit the duration]")))]
#[command(mut_arg("warmup", |arg| arg.help("Blocks to run first, uncounted [default: 0]")))]
#[command(mut_arg("duration", |arg| arg.help("How long the whole run should take [default: 10s, but at least 10 blocks]")))]
#[command(mut_arg("csv", |arg| arg.help("Write a table with a row for each window")))]
#[command(mut_arg("interval", |arg| arg.hide(true)))]
pub struct Args {
    #[command(flatten)]
    load: LoadFlags,

    #[command(flatten)]
    target: TargetFlags<{ offered::LOAD }>,

    #[command(flatten)]
    sampling: SamplingFlags,

    #[command(flatten)]
    pub results: ResultFlags,
}

const EXAMPLES: &str = "\
Examples:
  tlscost load --tls 1.3 --connection full,resumed,kept-alive -c 32
  tlscost load http://localhost/a https://localhost/a --cacert ca.pem --watch $(cat nginx.pid)
  tlscost load https://localhost/ -k --rate 500 --duration 1m
  tlscost load --connection full,resumed --traffic 20000 --resumed-share 60%
  tlscost load --tls 1.3 --rate 200 --budget total_s.p99=500ms
  mpirun -n 5 tlscost load URL --shard auto --start-at $(($(date +%s) + 9)) -o 'r{rank}.jsonl'";

impl Args {
    /// Finds which shard this is, and puts its rank into the names of the files.
    pub fn take_shard(&mut self) -> Result<Option<Shard>> {
        let shard = self.load.shard.map(shard::Choice::resolve).transpose()?;
        let ReportFlags { files, output, .. } = &mut self.results.report;
        let reports = &mut output.reports;
        let paths = [
            &mut files.output,
            &mut reports.csv,
            &mut reports.html,
            &mut reports.markdown,
        ];
        for path in paths.into_iter().flatten() {
            shard::name_file(path, shard);
        }
        Ok(shard)
    }

    pub fn request(&self, shard: Option<Shard>, invocation: &Invocation) -> Result<Request<'_>> {
        let (choices, options, mut notes) = self.target.resolve(|choices| {
            let counts = &mut choices.workload.concurrencies;
            counts.extend(counts.is_empty().then_some(match self.load.rate {
                None => CLOSED_LOOP_CONNECTIONS,
                Some(_) => OPEN_LOOP_CONNECTIONS,
            }));
        })?;
        require(
            !options.follows_redirects,
            "load follows no redirects, so it takes no -L: give the final URL",
        )?;
        require(
            options.steps.is_empty(),
            "load makes one request a case, so it takes no journey: use `tlscost run --users`",
        )?;
        let most = choices.most_connections();
        // Connections share an emulated link, so each transfer takes as long as all of them.
        let sharers = if choices.has_link() { most } else { 1 };
        let payload = choices.heaviest_payload();
        let mut sampling = self
            .sampling
            .sampling(payload.saturating_mul(u64::from(sharers)));
        if shard.is_some() && self.sampling.seed.is_none() {
            sampling.seed = self.load.start_at.unwrap_or(0.0) as u64;
        }
        let mut plan = plan::make("load", &choices, sampling, &mut notes)?;
        plan.unavailable.clear();
        notes.extend(self.check_start(shard)?);
        self.check_outputs(shard)?;
        let common = self.results.request(plan, notes, invocation)?;
        require(
            shard.is_none() || (common.meter.is_none() && common.rest.is_none()),
            "shards keep to a timetable with no idle time, so they take no --meter, --power or --sync",
        )?;
        let watched = self.watched()?;
        self.check_traffic(&common.header.plan, &options, watched.is_some())?;
        let shape = self.shape(&common.header.plan, shard, most)?;
        Ok(Request {
            common,
            shape,
            options,
            watched,
        })
    }

    fn shape(&self, plan: &Plan, shard: Option<Shard>, connections: u32) -> Result<Shape> {
        let (load, cases) = (&self.load, plan.cases.len());
        let window_s = load.window.map(|window| window.as_secs_f64());
        let has_gaps = shard.is_some() && cases > 1;
        let (window_s, blocks) = timetable(&plan.sampling, window_s, cases, has_gaps)?;
        let half_the_cores = machine::cores().map_or(1, |cores| (cores / 2).max(1));
        let threads = load
            .threads
            .map_or(half_the_cores, |threads| threads as usize);
        Ok(Shape {
            window_s,
            blocks,
            warmup: plan.sampling.warmup.unwrap_or(0),
            rate_per_s: load.rate,
            threads: threads.min(connections as usize),
            shard,
            start_at_unix_s: load.start_at,
            counters: None,
            traffic_per_s: load.traffic,
            resumed_share: load.resumed_share.unwrap_or(0.0),
        })
    }

    fn watched(&self) -> Result<Option<Watched>, UsageError> {
        let Some(place) = self.load.counters.clone() else {
            return Ok(self.load.watch.map(Watched::Process));
        };
        check_place("--counters", &place)?;
        let token = token_for("--counters", &self.target.token)?;
        Ok(Some(Watched::Remote { place, token }))
    }

    fn check_outputs(&self, shard: Option<Shard>) -> Result<()> {
        let report = &self.results.report;
        refuse_interval(&report.energy)?;
        if shard.is_some() {
            require(
                !self.results.resume.resume,
                "shards keep to one timetable, so they take no --resume: start them all again",
            )?;
            report.files.check()?;
        }
        let names = [&figures::names()[..], &figures::OF_A_CASE].concat();
        Ok(report.gate.check_spelling(&names)?)
    }

    fn check_traffic(
        &self,
        plan: &Plan,
        options: &Options,
        is_watched: bool,
    ) -> Result<(), UsageError> {
        require(
            self.load.traffic.is_none() || is_watched || options.targets.is_empty(),
            "--traffic needs the server's CPU: pass --watch or --counters",
        )?;
        let has = |kind| {
            plan.cases.iter().any(|case| {
                case.settings.tls().is_some() && case.settings.workload.connection == kind
            })
        };
        require(
            self.load.resumed_share.unwrap_or(0.0) == 0.0
                || (has(Connection::Full) && has(Connection::Resumed)),
            "--resumed-share needs --connection full,resumed",
        )
    }

    fn check_start(&self, shard: Option<Shard>) -> Result<Option<Warning>, UsageError> {
        let wait_s = self.load.start_at.map(|at| at - clock::unix_s());
        require(
            wait_s.is_none_or(|wait_s| wait_s < LONGEST_WAIT_S),
            "--start-at is more than a week away",
        )?;
        Ok(match (wait_s, shard) {
            (None, Some(Shard { size: 2.., .. })) => Some(Warning::new(
                Code::NoStartTime,
                "Without --start-at, shards do not run the same case at the same time.",
            )),
            (Some(wait_s @ ..0.0), None) => Some(Warning::new(
                Code::LateStart,
                format!(
                    "--start-at passed {} ago, so the run began at once.",
                    format_seconds(-wait_s)
                ),
            )),
            _ => None,
        })
    }
}

pub fn refuse_interval(energy: &EnergyFlags) -> Result<(), UsageError> {
    require(
        energy.models.interval.is_none(),
        "under load the requests set the radio's pace, so it takes no --interval: use --rate",
    )
}

//! Fixes the timetable, sets up, and generates the load.

mod journal;
mod metering;

use std::path::PathBuf;
use std::time::{Duration, Instant};

use anyhow::Result;
use tlscost_energy::meter::{self, Metering};
use tlscost_engine::client::{LabChoice, Options, Setup};
use tlscost_engine::load::record::{Counters, Record, Shape};
use tlscost_engine::load::{self, Sink, Source, Timetable, Watched};
use tlscost_host::store::Writer;
use tlscost_model::UsageError;
use tlscost_model::entry::{Entry, Header};
use tlscost_model::plan::Sampling;
use tlscost_model::summary::Summary;
use tlscost_model::units::format_seconds;
use tlscost_model::warning::{Code, Warning};

use self::journal::Journal;
use super::summary::Load;
use crate::measurement::energy;
use crate::measurement::reopened::Reopened;

const DEFAULT_DURATION_S: f64 = 10.0;
const DEFAULT_BLOCKS: f64 = 10.0;
/// The bounds of a window that the user did not give.
const SHORTEST_WINDOW_S: f64 = 0.05;
const USUAL_SHORTEST_WINDOW_S: f64 = 0.2;
const LONGEST_WINDOW_S: f64 = 1.0;
const MAX_BLOCKS: f64 = 1e8;
const MAX_RUN_S: f64 = 366.0 * 86_400.0;

/// The load to apply, and where to save its windows.
pub struct Request {
    pub header: Header,
    pub shape: Shape,
    pub notes: Vec<Warning>,
    pub options: Options,
    pub watched: Option<Watched>,
    pub energy: energy::Request,
    pub meter: Option<meter::Kind>,
    /// Before each window, for an outside meter.
    pub rest: Option<Duration>,
    pub result_file: Option<PathBuf>,
    pub overwrites: bool,
    /// The result file holds the first part of this run.
    pub is_begun: bool,
}

pub struct Outcome {
    pub summary: Summary<Load>,
    /// Why it ended early. The summary holds what was measured until then.
    pub stopped_by: Option<anyhow::Error>,
}

/// The window's length and the number of blocks, from whichever of them and the duration are given.
/// Shards leave gaps between windows, and those come out of the duration.
pub fn timetable(
    sampling: &Sampling,
    window_s: Option<f64>,
    cases: usize,
    has_gaps: bool,
) -> Result<(f64, u32), UsageError> {
    let warmup = f64::from(sampling.warmup.unwrap_or(0));
    let each_s = sampling.duration_s.unwrap_or(DEFAULT_DURATION_S) / cases as f64;
    let slot_s = |window_s| {
        if has_gaps {
            load::slot_s(window_s)
        } else {
            window_s
        }
    };
    let blocks = sampling.blocks.map(f64::from);
    let window_s = window_s.unwrap_or_else(|| {
        let share_s = each_s / (blocks.unwrap_or(DEFAULT_BLOCKS) + warmup);
        let fitting_s = share_s * share_s / slot_s(share_s);
        match (sampling.duration_s, blocks) {
            (None, _) => fitting_s.clamp(USUAL_SHORTEST_WINDOW_S, LONGEST_WINDOW_S),
            (Some(_), None) => fitting_s.clamp(SHORTEST_WINDOW_S, LONGEST_WINDOW_S),
            (Some(_), Some(_)) => fitting_s.max(SHORTEST_WINDOW_S),
        }
    });
    let fitting = (each_s / slot_s(window_s) - warmup).round();
    let blocks = blocks.unwrap_or(match sampling.duration_s {
        None => fitting.max(DEFAULT_BLOCKS),
        Some(_) => fitting.max(1.0),
    });
    if blocks > MAX_BLOCKS || (blocks + warmup) * window_s > MAX_RUN_S {
        let limits = "a run may have at most 100 million blocks, and last at most a year";
        return Err(UsageError(limits.to_owned()));
    }
    Ok((window_s, blocks as u32))
}

/// `on_window` is called as each counted window ends.
pub fn measure(mut request: Request, on_window: impl FnMut()) -> Result<Outcome> {
    let start = Instant::now();
    let begun = request.result_file.clone().filter(|_| request.is_begun);
    let reopened = begun.map(|path| Reopened::new(&path, &mut request.header));
    let (mut journal, mut prepared, first) = match reopened.transpose()? {
        Some(reopened) => {
            let notes = reopened.notes_of_break(&request.header)?;
            let journal = Journal::reopen(reopened, &request.energy, on_window)?;
            if journal.has_ended() {
                return Ok(journal.finish(None));
            }
            let prepared = Prepared::new(&mut request)?;
            (journal, prepared, notes)
        }
        None => {
            let prepared = Prepared::new(&mut request)?;
            let create = |path| Writer::create(path, request.overwrites, &request.header);
            let writer = request.result_file.as_deref().map(create).transpose()?;
            let journal = Journal::new(&request.header, writer, &request.energy, on_window)?;
            (journal, prepared, Vec::new())
        }
    };
    let run = || {
        match &journal.shape {
            // A meter may have lengthened the windows, and all must be alike.
            Some(before) => {
                request.shape.window_s = request.shape.window_s.max(before.window_s.min(MAX_RUN_S))
            }
            None => journal.record(Record::Shape(request.shape.clone()))?,
        }
        let notes = request.notes.into_iter().map(Entry::Warning);
        (first.into_iter().chain(notes)).try_for_each(|entry| journal.enter(entry))?;
        let timetable = Timetable {
            plan: &request.header.plan,
            shape: &request.shape,
            next_slot: journal.next_slot,
        };
        load::generate(
            &timetable,
            &mut prepared.setup,
            &request.options,
            prepared.source,
            &mut metering::Batches::new(&prepared.metering),
            &mut journal,
        )?;
        (prepared.setup.warnings().into_iter()).try_for_each(|warning| journal.warn(warning))?;
        let elapsed_s = journal.earlier_s + start.elapsed().as_secs_f64();
        journal.enter(Entry::End { elapsed_s })
    };
    let stopped_by = run().err();
    Ok(journal.finish(stopped_by))
}

struct Prepared {
    source: Option<Source>,
    setup: Setup,
    metering: Metering,
}

impl Prepared {
    /// Notes in the request what the set-up finds.
    fn new(request: &mut Request) -> Result<Self> {
        let start = Instant::now();
        let source = request.watched.as_ref().map(Watched::open).transpose()?;
        let mut setup = Setup::new(&request.header.plan, &request.options)?;
        request.header.setup_s = start.elapsed().as_secs_f64();
        request.header.lab_environment = setup.lab_environment.take();
        let lab = setup.lab.as_ref().map(|_| match request.options.lab {
            LabChoice::Local => Counters::OwnLab,
            LabChoice::Remote { .. } => Counters::RemoteLab,
        });
        request.shape.counters = request.watched.as_ref().map(Watched::kind).or(lab);
        let metering = energy::begin_metering(
            &mut request.header,
            &request.energy,
            request.meter,
            request.rest,
        )?;
        if let Some(meter) = &metering.meter {
            request.notes.extend(fit_window(&mut request.shape, meter));
        }
        Ok(Self {
            source,
            setup,
            metering,
        })
    }
}

/// Lengthens a window that the meter could not resolve.
fn fit_window(shape: &mut Shape, meter: &meter::Meter) -> Option<Warning> {
    let least_s = meter.batch_length().as_secs_f64();
    (shape.window_s < least_s).then(|| {
        shape.window_s = least_s;
        let length = format_seconds(least_s);
        let message = format!("The meter is slow, so each window was lengthened to {length}.");
        Warning::new(Code::SlowMeter, message)
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_timetable_fills_the_duration() {
        let table = |duration_s, blocks, window_s, cases| {
            let sampling = Sampling {
                duration_s,
                blocks,
                ..Sampling::default()
            };
            timetable(&sampling, window_s, cases, false).unwrap()
        };
        assert_eq!(table(None, None, None, 2), (0.5, 10));
        assert_eq!(table(None, None, None, 100), (0.2, 10));
        assert_eq!(table(Some(60.0), None, None, 2), (1.0, 30));
        assert_eq!(table(Some(3.0), None, Some(0.25), 2), (0.25, 6));
        assert_eq!(table(Some(8.0), Some(2), None, 1), (4.0, 2));
    }
}

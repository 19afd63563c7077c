//! Saved results back into summaries. Shards of one run are merged, window by window.

use std::cell::RefCell;
use std::rc::Rc;

use anyhow::{Result, bail, ensure};
use tlscost_engine::load::record::{Counters, Record, Shape, Window};
use tlscost_host::store::Reader;
use tlscost_model::entry::{Entry, Header};
use tlscost_model::summary::Summary;
use tlscost_model::units::format_seconds;
use tlscost_model::warning::{Code, Warning};

use super::{Analysis, Load, Shards, parse};
use crate::measurement::energy::{Request, WindowAccounts};

/// A shard is late once it misses this much of a window.
const LATE_SHARE: f64 = 0.25;
const RANKS_NAMED: usize = 20;
pub const MAX_SHARDS: u32 = 100_000;

/// One result file.
pub struct Saved {
    header: Header,
    shape: Shape,
    entries: Box<dyn Iterator<Item = Result<Entry>>>,
    next: Option<Box<Window>>,
    elapsed_s: Option<f64>,
    late_s: f64,
}

impl Saved {
    pub fn new(
        header: Header,
        mut entries: impl Iterator<Item = Result<Entry>> + 'static,
    ) -> Result<Self> {
        let first = match entries.next().transpose()? {
            Some(Entry::Record { kind, value }) => parse(&kind, value)?,
            _ => Record::Unknown,
        };
        let Record::Shape(shape) = first else {
            bail!("the result file ends before its first window");
        };
        Ok(Self {
            header,
            shape,
            entries: Box::new(entries),
            next: None,
            elapsed_s: None,
            late_s: 0.0,
        })
    }

    pub fn is_shard(&self) -> bool {
        self.shape.shard.is_some()
    }

    fn rank(&self) -> u32 {
        self.shape.shard.map_or(0, |shard| shard.rank)
    }

    /// Reads on to its next window.
    fn advance(&mut self, analysis: &mut Analysis) -> Result<()> {
        while self.next.is_none() {
            match self.entries.next().transpose()? {
                None => break,
                Some(Entry::End { elapsed_s }) => self.elapsed_s = Some(elapsed_s),
                Some(Entry::Record { kind, value }) => match parse(&kind, value)? {
                    Record::Window(window) if window.elapsed_s > 0.0 => self.next = Some(window),
                    record => analysis.add_record(record),
                },
                Some(entry) => analysis.add(entry)?,
            }
        }
        Ok(())
    }
}

/// One summary for all the shards, and one for each other file.
pub fn read(readers: Vec<Reader>, energy: &Request) -> Result<Vec<Summary<Load>>> {
    let mut runs: Vec<(Vec<Saved>, _, String)> = Vec::new();
    for reader in readers {
        let header = reader.header.clone();
        let name = reader
            .path()
            .file_stem()
            .unwrap_or_default()
            .to_string_lossy()
            .into_owned();
        let accounts = Rc::new(RefCell::new(WindowAccounts::new(&header, energy)?));
        let saved = Saved::new(header, with_joules(reader, accounts.clone()))?;
        match runs
            .iter_mut()
            .find(|(files, ..)| saved.is_shard() && files[0].is_shard())
        {
            Some((shards, ..)) => shards.push(saved),
            None => runs.push((vec![saved], accounts, name)),
        }
    }
    let needs_names = runs.len() > 1;
    let summarise = |(files, accounts, name): (_, Rc<RefCell<WindowAccounts>>, _)| {
        let mut summary = summarise_run(files)?;
        accounts.borrow().conclude(&mut summary);
        summary.body.label = summary.body.label.or(needs_names.then_some(name));
        Ok(summary)
    };
    runs.into_iter().map(summarise).collect()
}

fn with_joules(
    reader: Reader,
    accounts: Rc<RefCell<WindowAccounts>>,
) -> impl Iterator<Item = Result<Entry>> {
    let at_end = accounts.clone();
    let waited = std::iter::once_with(move || at_end.borrow_mut().flush());
    let add = move |entry| match entry? {
        Entry::Record { kind, value } => {
            let record = accounts.borrow_mut().add(parse(&kind, value)?);
            Ok(record.map(|record| record.to_entry()).transpose()?)
        }
        entry => Ok(Some(entry)),
    };
    (reader.map(add).filter_map(Result::transpose))
        .chain(waited.flatten().map(|record| Ok(record.to_entry()?)))
}

/// Takes one file, or the shards of one run.
pub fn summarise_run(mut files: Vec<Saved>) -> Result<Summary<Load>> {
    files.sort_by_key(Saved::rank);
    check_shards(&files)?;
    merge(files)
}

fn check_shards(files: &[Saved]) -> Result<()> {
    let first = &files[0];
    let size = |file: &Saved| file.shape.shard.map_or(1, |shard| shard.size);
    ensure!(
        size(first) <= MAX_SHARDS,
        "there are over {MAX_SHARDS} shards"
    );
    let timetable = |shape: &Shape| (shape.window_s, shape.blocks, shape.warmup);
    for (before, file) in files.iter().zip(&files[1..]) {
        let rank = file.rank();
        ensure!(before.rank() != rank, "shard {rank} is given twice");
        let (ours, theirs) = (&first.header.plan, &file.header.plan);
        let differences = [
            (size(first) != size(file), "number of shards"),
            (ours.sampling.seed != theirs.sampling.seed, "seed"),
            (starts_apart(first, file), "--start-at"),
            (ours.cases != theirs.cases, "list of cases"),
            (
                timetable(&first.shape) != timetable(&file.shape),
                "timetable",
            ),
        ];
        if let Some((_, what)) = differences.iter().find(|(differs, _)| *differs) {
            let other = first.rank();
            bail!("shards {other} and {rank} are not of one run: they have a different {what}");
        }
    }
    Ok(())
}

/// So far that they shared no window. One that is merely late is named as such.
fn starts_apart(a: &Saved, b: &Saved) -> bool {
    let windows = f64::from(a.shape.blocks) * a.header.plan.cases.len() as f64;
    let starts = a.shape.start_at_unix_s.zip(b.shape.start_at_unix_s);
    starts.is_some_and(|(ours, theirs)| (ours - theirs).abs() >= windows * a.shape.window_s)
}

fn merge(mut files: Vec<Saved>) -> Result<Summary<Load>> {
    let mut analysis = Analysis::new(files[0].header.clone());
    let shapes = || files.iter().map(|file| &file.shape);
    analysis.shape = Shape {
        rate_per_s: shapes().map(|shape| shape.rate_per_s).sum(),
        counters: shapes().find_map(|shape| shape.counters),
        ..files[0].shape.clone()
    };
    loop {
        for file in &mut files {
            file.advance(&mut analysis)?;
        }
        let slots = files.iter().filter_map(|file| file.next.as_ref());
        let Some(slot) = slots.map(|window| window.slot).min() else {
            break;
        };
        if let Some(window) = join(&mut files, slot) {
            analysis.add_record(Record::Window(window));
        }
    }
    let mut ends = files.iter().map(|file| file.elapsed_s);
    analysis.elapsed_s = ends.try_fold(0.0, |longest: f64, end| Some(longest.max(end?)));
    if let Some(shard) = analysis.shape.shard {
        judge_shards(&files, shard.size, &mut analysis);
    }
    Ok(analysis.finish())
}

/// Every shard's part of one window.
fn join(files: &mut [Saved], slot: u64) -> Option<Box<Window>> {
    let windows = files.iter().filter_map(|file| file.next.as_ref());
    let starts = windows.filter(|w| w.slot == slot).map(|w| w.started_unix_s);
    let earliest = starts.reduce(f64::min)?;
    let mut whole: Option<Box<Window>> = None;
    for file in files {
        let Some(mut part) = file.next.take_if(|window| window.slot == slot) else {
            // A shard that went on, or reached its end, has missed this one.
            if file.next.is_some() || file.elapsed_s.is_some() {
                file.late_s = file.late_s.max(file.shape.window_s);
            }
            continue;
        };
        file.late_s = (file.late_s.max(part.late_s)).max(part.started_unix_s - earliest);
        let Some(whole) = &mut whole else {
            whole = Some(part);
            continue;
        };
        whole.merge(&part);
        match (&mut whole.server, part.server.take()) {
            (Some(ours), Some(theirs)) if file.shape.counters == Some(Counters::OwnLab) => {
                if let Some((ours, theirs)) = ours.tree.as_mut().zip(theirs.tree) {
                    ours.cpu_s += theirs.cpu_s;
                    ours.user_s += theirs.user_s;
                    ours.system_s += theirs.system_s;
                    ours.resident_bytes += theirs.resident_bytes;
                }
            }
            // They watched one server, and the longest watch saw all of its work.
            (Some(ours), Some(theirs)) if theirs.elapsed_s > ours.elapsed_s => *ours = theirs,
            (ours @ None, theirs) => *ours = theirs,
            _ => {}
        }
    }
    whole
}

fn judge_shards(files: &[Saved], size: u32, analysis: &mut Analysis) {
    let merged: Vec<u32> = files.iter().map(Saved::rank).collect();
    let is_missing = |rank: &u32| merged.binary_search(rank).is_err();
    let missing: Vec<u32> = (0..size.min(MAX_SHARDS)).filter(is_missing).collect();
    if !missing.is_empty() {
        let named = missing
            .iter()
            .take(RANKS_NAMED)
            .map(|rank| format!("shard {rank}"));
        let message = format!(
            "Missing: {} ({} of {size}). The figures lack that load.",
            named.collect::<Vec<_>>().join(", "),
            missing.len()
        );
        analysis.warn(Warning::new(Code::MissingShard, message));
    }
    let mut late = Vec::new();
    for file in files {
        let rank = file.rank();
        if file.late_s > LATE_SHARE * file.shape.window_s {
            late.push(rank);
            let message = format!(
                "Shard {rank} was late by {} or more, so some windows lack its load. Check the \
                 clocks, and use a later --start-at or a longer --window.",
                format_seconds(file.late_s)
            );
            analysis.warn(Warning::new(Code::LateShard, message));
        }
        if file.elapsed_s.is_none() {
            let message = format!("Shard {rank} was cut short, so later windows lack its load.");
            analysis.warn(Warning::new(Code::UnfinishedShard, message));
        }
    }
    analysis.shape.shard.take_if(|_| files.len() > 1);
    analysis.shards = Some(Shards {
        size,
        merged,
        missing,
        late,
    });
}

//! Saved results back into summaries. Shards of one run are merged, window by window.

use anyhow::{Result, bail, ensure};
use tlscost_engine::load::record::{Counters, Record, Shape, Window};
use tlscost_host::store::Reader;
use tlscost_model::entry::Entry;
use tlscost_model::summary::Summary;
use tlscost_model::units::format_seconds;
use tlscost_model::warning::{Code, Warning};

use super::{Analysis, Load, Shards};
use crate::measurement::digest;
use crate::measurement::energy::{Request, WindowEnergy};

/// A shard is late once it misses this much of a window.
const LATE_SHARE: f64 = 0.25;
const RANKS_NAMED: usize = 20;
pub const MAX_SHARDS: u32 = 100_000;

/// One summary for all the shards, and one for each other file.
pub fn read(readers: Vec<Reader>, energy: &Request) -> Result<Vec<Summary<Load>>> {
    let mut runs: Vec<Vec<Saved>> = Vec::new();
    for reader in readers {
        let energy = WindowEnergy::new(&reader.header, energy)?;
        let file = Saved::new(reader, Some(energy))?;
        let is_its_run = |run: &&mut Vec<Saved>| file.is_shard() && run[0].is_shard();
        match runs.iter_mut().find(is_its_run) {
            Some(shards) => shards.push(file),
            None => runs.push(vec![file]),
        }
    }
    runs.iter_mut().for_each(|run| run.sort_by_key(Saved::rank));
    digest::prepare(runs.iter_mut().map(|run| &mut run[0].reader))?;
    runs.into_iter().map(merge).collect()
}

/// One file, without the joules that a model or a power log would add.
pub fn read_as_saved(reader: Reader) -> Result<Summary<Load>> {
    merge(vec![Saved::new(reader, None)?])
}

/// One result file.
struct Saved {
    reader: Reader,
    shape: Shape,
    energy: Option<WindowEnergy>,
    /// Once the file has ended: the windows that waited for the power log.
    waited: Option<std::vec::IntoIter<Record>>,
    next: Option<Box<Window>>,
    elapsed_s: Option<f64>,
    late_s: f64,
}

impl Saved {
    fn new(mut reader: Reader, mut energy: Option<WindowEnergy>) -> Result<Self> {
        let first = reader.next().transpose()?;
        let first = first.map(|entry| reader.record(&entry)).transpose()?;
        let Some(Record::Shape(shape)) = first.flatten() else {
            bail!("the result file ends before its first window");
        };
        if let Some(energy) = &mut energy {
            energy.add(Record::Shape(shape.clone()));
        }
        Ok(Self {
            reader,
            shape,
            energy,
            waited: None,
            next: None,
            elapsed_s: None,
            late_s: 0.0,
        })
    }

    fn is_shard(&self) -> bool {
        self.shape.shard.is_some()
    }

    fn rank(&self) -> u32 {
        self.shape.shard.map_or(0, |shard| shard.rank)
    }

    /// Reads on to its next window.
    fn advance(&mut self, analysis: &mut Analysis) -> Result<()> {
        while self.next.is_none() {
            match self.next_record(analysis)? {
                Some(Record::Window(window)) if window.elapsed_s > 0.0 => self.next = Some(window),
                Some(record) => analysis.add(record),
                None => break,
            }
        }
        Ok(())
    }

    fn next_record(&mut self, analysis: &mut Analysis) -> Result<Option<Record>> {
        while self.waited.is_none() {
            match self.reader.next().transpose()? {
                Some(Entry::End { elapsed_s }) => self.elapsed_s = Some(elapsed_s),
                Some(Entry::Warning(warning)) => analysis.warn(warning),
                Some(entry) => {
                    let record = match (self.reader.record(&entry)?, &mut self.energy) {
                        (Some(record), Some(energy)) => energy.add(record),
                        (record, _) => record,
                    };
                    if record.is_some() {
                        return Ok(record);
                    }
                }
                None => {
                    let waited = self.energy.as_mut().map(WindowEnergy::flush);
                    self.waited = Some(waited.unwrap_or_default().into_iter());
                }
            }
        }
        Ok(self.waited.as_mut().and_then(Iterator::next))
    }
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
        let (ours, theirs) = (&first.reader.header.plan, &file.reader.header.plan);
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
    let windows = f64::from(a.shape.blocks) * a.reader.header.plan.cases.len() as f64;
    let starts = a.shape.start_at_unix_s.zip(b.shape.start_at_unix_s);
    starts.is_some_and(|(ours, theirs)| (ours - theirs).abs() >= windows * a.shape.window_s)
}

/// Takes one file, or the shards of one run in order of rank.
fn merge(mut files: Vec<Saved>) -> Result<Summary<Load>> {
    check_shards(&files)?;
    let mut analysis = Analysis::new(files[0].reader.header.clone());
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
            analysis.add(Record::Window(window));
        }
    }
    let mut ends = files.iter().map(|file| file.elapsed_s);
    analysis.elapsed_s = ends.try_fold(0.0, |longest: f64, end| Some(longest.max(end?)));
    if let Some(shard) = analysis.shape.shard {
        judge_shards(&files, shard.size, &mut analysis);
    }
    let mut summary = analysis.finish();
    if let Some(energy) = &files[0].energy {
        energy.conclude(&mut summary);
    }
    Ok(summary)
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

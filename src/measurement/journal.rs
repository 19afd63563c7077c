//! The result file of a measurement, from its start or after a break.

use std::path::Path;

use anyhow::{Result, bail};
use tlscost_host::store::{Reader, Writer};
use tlscost_model::UsageError;
use tlscost_model::entry::{Entry, Header};
use tlscost_model::record::{Record, RunRecord};
use tlscost_model::warning::{Code, Warning};

use super::plan_difference;
use super::run::ResultFile;
use super::several::{environment_differences, library_differences};

/// Saves entries, if there is a file for them.
pub struct Journal {
    writer: Option<Writer>,
    /// What tells of a break. These go before the next sample.
    pub notes: Vec<Entry>,
}

/// Whatever gathers a measurement's entries for its outputs.
pub trait Recall {
    /// Takes an entry that the file held before a break.
    fn recall(&mut self, entry: Entry) -> Result<()>;
}

/// What came of a measurement that got past its set-up.
pub struct Outcome<Results> {
    pub results: Results,
    /// Why it ended early. The results hold what was measured until then.
    pub stopped_by: Option<anyhow::Error>,
}

impl Journal {
    /// Begins a new file, if there is a path for one.
    pub fn create(path: Option<&Path>, overwrites: bool, header: &Header) -> Result<Self> {
        let writer = path.map(|path| Writer::create(path, overwrites, header));
        Ok(Self {
            writer: writer.transpose()?,
            notes: Vec::new(),
        })
    }

    /// Begins the file, or reads back what it holds. `gather` gets the file's header, and `set_up`
    /// may add to that of a new file. A run that has ended gets no journal and no set-up.
    pub fn open<R: Recall, S>(
        file: ResultFile,
        header: &mut Header,
        gather: impl FnOnce(&Header) -> Result<R>,
        set_up: impl FnOnce(&mut Header) -> Result<S>,
    ) -> Result<(R, Option<(Self, S)>)> {
        let path = match file {
            ResultFile::Begun(path) => path,
            ResultFile::New { path, overwrites } => {
                let prepared = set_up(header)?;
                let journal = Self::create(path, overwrites, header)?;
                return Ok((gather(header)?, Some((journal, prepared))));
            }
        };
        let (mut writer, mut reader) = (Writer::reopen(path)?, Reader::open(path)?);
        check_same_run(path, &reader.header, header)?;
        let (mut gathered, mut has_ended) = (gather(&reader.header)?, false);
        reader.replay(|entry| {
            has_ended |= matches!(entry, Entry::End { .. });
            match entry {
                // The torn line is cut off below.
                Entry::Warning(note) if note.code == Code::TornLine => Ok(()),
                entry => gathered.recall(entry),
            }
        })?;
        writer.cut_to(reader.whole_bytes())?;
        if has_ended {
            return Ok((gathered, None));
        }
        // The set-up finds which builds of the libraries there are now.
        let (writer, prepared) = (Some(writer), set_up(header)?);
        let notes = notes_of_break(&reader.header, header)?;
        Ok((gathered, Some((Self { writer, notes }, prepared))))
    }

    pub fn save(&mut self, entry: &Entry) -> Result<()> {
        (self.writer.iter_mut()).try_for_each(|writer| writer.append(entry))
    }

    /// Like [`Self::save`], but makes no entry where there is no file.
    pub fn save_record(&mut self, record: &impl Record) -> Result<()> {
        (self.writer.iter_mut()).try_for_each(|writer| writer.append(&Entry::of(record)?))
    }
}

/// Fails unless the saved run is the one that `asked` describes. That gets its seed.
fn check_same_run(path: &Path, saved: &Header, asked: &mut Header) -> Result<()> {
    if !asked.flags.contains_key("seed") {
        asked.plan.sampling.seed = saved.plan.sampling.seed;
    }
    if let Some(difference) = plan_difference::find(saved, asked) {
        bail!(UsageError(format!(
            "cannot resume {}, which is from another plan: {difference}. It was begun with: {}",
            path.display(),
            saved.repeat
        )));
    }
    if asked.label.is_some() && asked.label != saved.label {
        let advice = "leave out --label, and rename the results with `tlscost report --label`";
        bail!(UsageError(format!(
            "{} has another label: {advice}",
            path.display()
        )));
    }
    Ok(())
}

fn notes_of_break(saved: &Header, now: &Header) -> Result<Vec<Entry>> {
    let message = "The run was resumed after a break, so its samples were not all taken in one go.";
    let mut notes = vec![
        Entry::of(&RunRecord::Resumed(now.environment.clone()))?,
        Entry::Warning(Warning::new(Code::Resumed, message)),
    ];
    let mut changes = environment_differences(&saved.environment, &now.environment);
    for (old, new) in saved.plan.cases.iter().zip(&now.plan.cases) {
        let both = old.libraries.as_ref().zip(new.libraries.as_ref());
        let found = both.map(|(old, new)| library_differences(old, new));
        for change in found.into_iter().flatten() {
            changes.extend((!changes.contains(&change)).then_some(change));
        }
    }
    if !changes.is_empty() {
        let message = format!(
            "The run went on in another environment, so its figures mix two: {}. Run it again in one.",
            changes.join("; ")
        );
        notes.push(Entry::Warning(Warning::new(
            Code::EnvironmentDiffers,
            message,
        )));
    }
    Ok(notes)
}

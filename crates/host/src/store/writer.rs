//! Appends entries so that a crash, a power cut or a full disk costs no more than the last ones.

use std::fs::{File, OpenOptions, TryLockError};
use std::io::{self, ErrorKind, Write};
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, anyhow, bail};
use serde::Serialize;
use tlscost_model::entry::{Entry, Header};
use tlscost_model::sample::Sample;
use tlscost_model::{FORMAT, UsageError};

/// The most work that a power cut can lose. Syncing each sample would take longer than taking it.
const SYNC_INTERVAL: Duration = Duration::from_secs(5);
/// A run that was just killed may hold its lock a moment longer.
const LOCK_PATIENCE: Duration = Duration::from_millis(500);

pub struct Writer {
    file: File,
    path: PathBuf,
    /// False for a pipe or a device, which can be neither cut nor synced.
    is_regular: bool,
    whole_bytes: u64,
    synced: Instant,
    line: Vec<u8>,
}

impl Writer {
    /// Without `overwrite`, it takes only a file that holds nothing to keep.
    pub fn create(path: &Path, overwrite: bool, header: &Header) -> Result<Self> {
        let opened = OpenOptions::new().append(true).create(true).open(path);
        let mut writer = Self::lock(opened, path)?;
        // Asked under the lock, since another run may have saved its results during our set-up.
        if writer.is_regular && !overwrite && !super::is_unstarted(path) {
            bail!(Self::exists(path));
        }
        writer.cut_to(0)?;
        writer.write_line(&Header {
            format: FORMAT,
            ..header.clone()
        })?;
        writer.sync()?;
        // A new file survives a power cut only once its folder is synced, where that can be done.
        if let Some(folder) = path.canonicalize().ok().as_deref().and_then(Path::parent) {
            let _ = File::open(folder).and_then(|folder| folder.sync_all());
        }
        Ok(writer)
    }

    /// Takes an existing file, to go on with it. Read it, then call [`Self::cut_to`].
    pub fn reopen(path: &Path) -> Result<Self> {
        Self::lock(OpenOptions::new().read(true).append(true).open(path), path)
    }

    /// The refusal to overwrite `path`.
    pub fn exists(path: &Path) -> UsageError {
        UsageError(format!(
            "{} already exists. Choose another name, or pass --force to overwrite it",
            path.display()
        ))
    }

    /// Drops all but the first `bytes`, which are whole lines but may lack the last line feed.
    pub fn cut_to(&mut self, bytes: u64) -> Result<()> {
        let mut cut = || -> io::Result<u64> {
            let mut last = [b'\n'];
            self.file.set_len(bytes)?;
            if let Some(offset) = bytes.checked_sub(1) {
                self.file.read_exact_at(&mut last, offset)?;
            }
            let ending: &[u8] = if last == *b"\n" { b"" } else { b"\n" };
            self.file.write_all(ending)?;
            Ok(bytes + ending.len() as u64)
        };
        if self.is_regular {
            self.whole_bytes = cut().map_err(|error| self.explain(error))?;
        }
        Ok(())
    }

    pub fn append(&mut self, entry: &Entry) -> Result<()> {
        match entry {
            Entry::Sample(sample) if sample.metrics.iter().any(|(_, value)| !value.is_finite()) => {
                self.write_line(&Entry::Sample(finite_part(sample)))?
            }
            _ => self.write_line(entry)?,
        }
        if matches!(entry, Entry::End { .. }) || self.synced.elapsed() >= SYNC_INTERVAL {
            self.sync()?;
        }
        Ok(())
    }

    fn lock(opened: io::Result<File>, path: &Path) -> Result<Self> {
        let file = opened.with_context(|| format!("cannot write {}", path.display()))?;
        let is_regular = file.metadata()?.is_file();
        if is_regular && is_locked_by_another(&file) {
            bail!("another run is writing {}", path.display());
        }
        Ok(Self {
            file,
            path: path.to_owned(),
            is_regular,
            whole_bytes: 0,
            synced: Instant::now(),
            line: Vec::new(),
        })
    }

    /// One write a line and no buffer, so that a killed process loses nothing that it had.
    fn write_line(&mut self, value: &impl Serialize) -> Result<()> {
        self.line.clear();
        serde_json::to_writer(&mut self.line, value)?;
        self.line.push(b'\n');
        if let Err(error) = self.file.write_all(&self.line) {
            // If this fails too, readers pass over the torn line.
            let _ = self.file.set_len(self.whole_bytes);
            return Err(self.explain(error));
        }
        self.whole_bytes += self.line.len() as u64;
        Ok(())
    }

    fn sync(&mut self) -> Result<()> {
        if self.is_regular {
            self.file.sync_data().map_err(|error| self.explain(error))?;
        }
        self.synced = Instant::now();
        Ok(())
    }

    fn explain(&self, error: io::Error) -> anyhow::Error {
        let cause = match error.kind() {
            ErrorKind::StorageFull => "the disk is full (no space left on the device)".to_owned(),
            _ => error.to_string(),
        };
        let comfort = if self.is_regular && self.whole_bytes > 0 {
            ". What was saved before is safe"
        } else {
            ""
        };
        anyhow!("cannot write {}: {cause}{comfort}", self.path.display())
    }
}

impl Drop for Writer {
    fn drop(&mut self) {
        // A run that ends well has synced already, and one that does not has its own error.
        let _ = self.sync();
    }
}

/// Takes the lock if it can. A file system without locks is no reason to refuse the run.
fn is_locked_by_another(file: &File) -> bool {
    let start = Instant::now();
    while matches!(file.try_lock(), Err(TryLockError::WouldBlock)) {
        if start.elapsed() > LOCK_PATIENCE {
            return true;
        }
        std::thread::sleep(LOCK_PATIENCE / 50);
    }
    false
}

/// JSON has no infinity and no NaN, and the analysis takes them for absent anyway.
fn finite_part(sample: &Sample) -> Sample {
    let finite = sample.metrics.iter().filter(|(_, value)| value.is_finite());
    Sample {
        metrics: finite
            .map(|(name, value)| (name.to_owned(), value))
            .collect(),
        ..sample.clone()
    }
}

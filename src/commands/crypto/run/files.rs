//! Reading, transforming and writing files, with the cryptography's share timed apart.

use std::fs::File;
use std::hint::black_box;
use std::io::{Read, Seek, Write};
use std::path::{Path, PathBuf};
use std::rc::Rc;

use anyhow::{Context, Result, ensure};
use tlscost_host::interrupt;
use tlscost_model::units::format_bytes;
use tlscost_tls::primitives::{Transform, Way};

use crate::primitives::Build;
use crate::primitives::catalogue::{Algorithm, Recipe};
use crate::primitives::job::{Job, Purpose, noise, timed};
use crate::primitives::record::{FileSet, Operation, Row, Timing};
use crate::primitives::symmetric::{Checked, MAX_GROWTH};

const FILL_BYTES: usize = 1 << 20;

/// The lists multiply into rows.
pub struct Experiment {
    pub folder: PathBuf,
    /// Shared equally among the files.
    pub total_bytes: u64,
    pub counts: Vec<u64>,
    pub buffers: Vec<usize>,
    pub key_per_file: Vec<bool>,
    pub bypass_cache: bool,
}

pub fn jobs(experiment: &Experiment, pairs: &[(&Algorithm, &Build)]) -> Result<Vec<Job>> {
    let mut jobs = Vec::new();
    for &count in &experiment.counts {
        let files = Rc::new(Files::create(experiment, count)?);
        for &buffer in &experiment.buffers {
            for operation in [Operation::Read, Operation::ReadWrite] {
                let row = Row {
                    algorithm: "none".to_owned(),
                    operation,
                    ..Row::default()
                };
                jobs.push(Pass::new(&files, buffer, None).into_job(row));
            }
            for (algorithm, build) in pairs {
                let made =
                    algorithm_jobs(build, algorithm, &files, buffer, &experiment.key_per_file);
                jobs.extend(build.claim(algorithm, made)?);
            }
        }
    }
    Ok(jobs)
}

fn algorithm_jobs(
    build: &Build,
    algorithm: &Algorithm,
    files: &Rc<Files>,
    buffer: usize,
    key_per_file: &[bool],
) -> Result<Vec<Job>> {
    let Recipe::Symmetric(recipe) = &algorithm.recipe else {
        return Ok(Vec::new());
    };
    let checked = Checked::new(build.primitives(), algorithm, recipe)?;
    let row = checked.row.doing(match checked.encrypts() {
        true => Operation::ReadEncryptWrite,
        false => Operation::ReadHashWrite,
    });
    let keys_matter = !checked.key.is_empty() && files.pairs.len() > 1;
    let mut jobs = Vec::new();
    for &key_per_file in if keys_matter { key_per_file } else { &[false] } {
        let keys = if key_per_file { files.pairs.len() } else { 1 };
        let crypto = Crypto {
            transform: checked.open(Way::Forward)?,
            keys: (0..keys).map(|_| noise(checked.key.len())).collect(),
        };
        let job = Pass::new(files, buffer, Some(crypto)).into_job(row.clone());
        jobs.push(match checked.misfit(buffer)? {
            Some(reason) => Job::skipped(job.row, reason),
            None => job,
        });
    }
    Ok(jobs)
}

/// The files have no names, so they cannot clash with others, and go however the process ends.
struct Files {
    folder: PathBuf,
    /// Each input, and its output.
    pairs: Vec<(File, File)>,
    file_bytes: u64,
    bypass_cache: bool,
}

impl Files {
    fn create(experiment: &Experiment, count: u64) -> Result<Self> {
        let (folder, file_bytes) = (&experiment.folder, experiment.total_bytes / count);
        let create_all = || {
            ensure_room(folder, experiment.total_bytes.saturating_mul(2))?;
            let pair = |_| Ok((filled(folder, file_bytes)?, tempfile::tempfile_in(folder)?));
            (0..count).map(pair).collect::<Result<_>>()
        };
        Ok(Self {
            pairs: create_all().with_context(|| format!("cannot write in {}", folder.display()))?,
            folder: folder.clone(),
            file_bytes,
            bypass_cache: experiment.bypass_cache,
        })
    }

    /// Empties the outputs, and goes back to the start of every file.
    fn reset(&self) -> Result<()> {
        for (input, output) in &self.pairs {
            if output.metadata()?.len() > 0 {
                output.set_len(0)?;
            }
            for mut file in [input, output] {
                file.rewind()?;
            }
            if self.bypass_cache {
                evict(input);
            }
        }
        Ok(())
    }
}

struct Crypto {
    transform: Box<dyn Transform>,
    /// One for each file, or one for all.
    keys: Vec<Vec<u8>>,
}

/// One walk through all the files.
struct Pass {
    files: Rc<Files>,
    buffer: usize,
    crypto: Option<Crypto>,
}

#[derive(Clone, Copy, PartialEq)]
enum Io {
    Without,
    Read,
    ReadWrite,
}

impl Pass {
    fn new(files: &Rc<Files>, buffer: usize, crypto: Option<Crypto>) -> Self {
        Self {
            files: files.clone(),
            buffer,
            crypto,
        }
    }

    fn into_job(mut self, mut row: Row) -> Job {
        row.block_bytes = Some(self.buffer as u64);
        row.files = Some(FileSet {
            count: self.files.pairs.len() as u64,
            file_bytes: self.files.file_bytes,
            key_per_file: self.crypto.as_ref().is_some_and(|c| c.keys.len() > 1),
        });
        let io = match row.operation {
            Operation::Read => Io::Read,
            _ => Io::ReadWrite,
        };
        let work = move |repetitions, purpose| {
            self.repeat(io, repetitions, purpose)
                .with_context(|| format!("cannot work in {}", self.files.folder.display()))
        };
        Job::new(row, Box::new(work))
    }

    /// A clock read around each buffer would cost more than a small buffer's cryptography, so
    /// that is timed in a second walk without the I/O.
    fn repeat(&mut self, io: Io, repetitions: u64, purpose: Purpose) -> Result<Timing> {
        let mut total = Timing::default();
        let mut buffers = [(); 2].map(|()| vec![1; self.buffer + MAX_GROWTH]);
        let read_before = device_read_bytes();
        for _ in 0..repetitions {
            self.files.reset()?;
            let whole = timed(1, || self.walk(io, &mut buffers))?;
            total.repetitions += 1;
            total.cpu_s += whole.cpu_s;
            total.wall_s += whole.wall_s;
            if self.crypto.is_some() && purpose == Purpose::Time {
                let apart = timed(1, || self.walk(Io::Without, &mut buffers))?;
                *total.crypto_s.get_or_insert(0.0) += apart.cpu_s;
            }
        }
        let wanted = repetitions * self.files.pairs.len() as u64 * self.files.file_bytes;
        let read = device_read_bytes().zip(read_before);
        total.from_device = read.map(|(after, before)| after - before >= wanted);
        Ok(total)
    }

    fn walk(&mut self, io: Io, [input, output]: &mut [Vec<u8>; 2]) -> Result<()> {
        let block = self
            .crypto
            .as_ref()
            .map_or(1, |c| c.transform.block_bytes());
        for (index, (source, sink)) in self.files.pairs.iter().enumerate() {
            let (mut source, mut sink) = (source, sink);
            let mut write = |bytes: &[u8]| match io {
                Io::ReadWrite => sink.write_all(bytes),
                Io::Read | Io::Without => black_box((bytes, Ok(()))).1,
            };
            if let Some(Crypto { transform, keys }) = &mut self.crypto
                && let Some(key) = keys.get(index)
            {
                transform.set_key(key)?;
            }
            let mut left = self.files.file_bytes;
            while left > 0 {
                interrupt::check()?;
                let length = left.min(self.buffer as u64) as usize;
                left -= length as u64;
                if io != Io::Without {
                    source.read_exact(&mut input[..length])?;
                }
                match &mut self.crypto {
                    Some(Crypto { transform, .. }) => {
                        // A block cipher's last piece is padded.
                        let piece = if left > 0 {
                            length
                        } else {
                            length.next_multiple_of(block)
                        };
                        let made = transform.stream(&input[..piece], output)?;
                        write(&output[..made])?;
                    }
                    None => write(&input[..length])?,
                }
            }
            if let Some(Crypto { transform, .. }) = &mut self.crypto {
                let made = transform.finish(output)?;
                write(&output[..made])?;
            }
            if io == Io::ReadWrite && self.files.bypass_cache {
                sink.sync_data()?;
            }
        }
        Ok(())
    }
}

fn ensure_room(folder: &Path, needed: u64) -> Result<()> {
    let space = rustix::fs::statvfs(folder)?;
    let free = space.f_bavail.saturating_mul(space.f_frsize);
    // A file system without a size has no blocks at all.
    ensure!(
        free >= needed || space.f_blocks == 0,
        "the folder is too full: the files need {}, and {} is free",
        format_bytes(needed as f64),
        format_bytes(free as f64)
    );
    Ok(())
}

fn filled(folder: &Path, bytes: u64) -> Result<File> {
    let mut file = tempfile::tempfile_in(folder)?;
    for start in (0..bytes).step_by(FILL_BYTES) {
        interrupt::check()?;
        file.write_all(&noise((bytes - start).min(FILL_BYTES as u64) as usize))?;
    }
    // Only pages that are on the device can leave the cache.
    file.sync_all()?;
    Ok(file)
}

/// Whether this worked shows in `device_read_bytes`.
fn evict(_file: &File) {
    #[cfg(target_os = "linux")]
    let _ = rustix::fs::fadvise(_file, 0, None, rustix::fs::Advice::DontNeed);
}

/// How much this thread has had fetched from storage. Linux only.
fn device_read_bytes() -> Option<u64> {
    let text = std::fs::read_to_string("/proc/thread-self/io").ok()?;
    let value = text
        .lines()
        .find_map(|line| line.strip_prefix("read_bytes: "))?;
    value.parse().ok()
}

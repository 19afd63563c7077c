//! Compiled drivers and libraries, kept by their content.
//!
//! What is in here gets loaded and run, so the folder must be one that only the user can write.

use std::fs::{self, DirBuilder, File, Metadata};
use std::os::unix::fs::{DirBuilderExt, MetadataExt};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};
use aws_lc_rs::digest;

use super::recipe::files_in;

/// In each entry: a digest of its other files, which shows damage.
const SEAL: &str = "seal";
const SOURCE_ENDINGS: [&str; 6] = ["c", "h", "i", "inc", "s", "S"];
/// Deeper than any source tree, so that a loop of links ends.
const MAX_DEPTH: usize = 8;
const GROUP_WRITES: u32 = 0o020;
const ALL_WRITE: u32 = 0o002;
const STICKY: u32 = 0o1000;

/// A digest of all that an entry is made from.
#[derive(Clone)]
pub struct Key(digest::Context);

impl Key {
    pub fn new() -> Self {
        Self(digest::Context::new(&digest::SHA256))
    }

    pub fn add(&mut self, part: impl AsRef<[u8]>) -> &mut Self {
        self.0.update(&part.as_ref().len().to_le_bytes());
        self.0.update(part.as_ref());
        self
    }

    /// Adds a file, or the C files in a folder and below it.
    pub fn add_path(&mut self, path: &Path) -> Result<()> {
        self.add_below(path, MAX_DEPTH)
    }

    pub fn text(&self) -> String {
        hex::encode(&self.0.clone().finish().as_ref()[..16])
    }

    fn add_below(&mut self, path: &Path, depth: usize) -> Result<()> {
        if !path.is_dir() {
            let bytes =
                fs::read(path).with_context(|| format!("cannot read {}", path.display()))?;
            let name = path.file_name().unwrap_or_default();
            self.add(name.as_encoded_bytes()).add(bytes);
            return Ok(());
        }
        for inner in files_in(path, "") {
            let ending = inner.extension().unwrap_or_default();
            let is_source = SOURCE_ENDINGS.iter().any(|it| ending == *it) && inner.is_file();
            if is_source || (depth > 0 && inner.is_dir()) {
                self.add_below(&inner, depth.saturating_sub(1))?;
            }
        }
        Ok(())
    }
}

pub struct Cache(PathBuf);

impl Cache {
    /// Makes the folder if need be, and refuses one that another user could change.
    pub fn open() -> Result<Self> {
        let absolute =
            |name| (std::env::var_os(name).map(PathBuf::from)).filter(|it| it.is_absolute());
        let base = absolute("XDG_CACHE_HOME").or_else(|| Some(absolute("HOME")?.join(".cache")));
        let base = base.context("compiled drivers need a folder: set XDG_CACHE_HOME or HOME")?;
        let folder = base.join("tlscost/drivers");
        let checked = || {
            private().recursive(true).create(&folder)?;
            let real = folder.canonicalize()?;
            check_private(&real)?;
            anyhow::Ok(Self(real))
        };
        checked().with_context(|| {
            format!(
                "compiled drivers cannot be kept in {} (XDG_CACHE_HOME names another place)",
                folder.display()
            )
        })
    }

    /// The folder of an entry. `fill` makes its files, unless they are there and whole. Other runs
    /// wait meanwhile, and never see a part of it.
    pub fn entry(
        &self,
        kind: &str,
        key: &Key,
        fill: impl FnOnce(&Path) -> Result<()>,
    ) -> Result<PathBuf> {
        let entry = self.0.join(format!("{kind}-{}", key.text()));
        if is_whole(&entry) {
            return Ok(entry);
        }
        let unwritable = || format!("cannot write to {}", self.0.display());
        let turn = File::create(entry.with_extension("lock")).with_context(unwritable)?;
        turn.lock().with_context(unwritable)?;
        if is_whole(&entry) {
            return Ok(entry);
        }
        let partial = entry.with_extension("partial");
        // Either may be left from a run that was cut short.
        let _ = [&partial, &entry].map(fs::remove_dir_all);
        private().create(&partial).with_context(unwritable)?;
        fill(&partial).inspect_err(|_| drop(fs::remove_dir_all(&partial)))?;
        fs::write(partial.join(SEAL), seal(&partial)?).with_context(unwritable)?;
        fs::rename(&partial, &entry).with_context(unwritable)?;
        Ok(entry)
    }

    /// An entry that holds these texts, each under its relative path.
    pub fn texts(&self, kind: &str, files: &[(&str, &str)]) -> Result<PathBuf> {
        let mut key = Key::new();
        for (name, text) in files {
            key.add(name).add(text);
        }
        self.entry(kind, &key, |folder| {
            for (name, text) in files {
                let path = folder.join(name);
                (private().recursive(true)).create(path.parent().unwrap_or(folder))?;
                fs::write(path, text)?;
            }
            Ok(())
        })
    }
}

fn private() -> DirBuilder {
    let mut builder = DirBuilder::new();
    builder.mode(0o700);
    builder
}

fn seal(entry: &Path) -> Result<String> {
    let mut key = Key::new();
    for path in files_in(entry, "") {
        if !path.ends_with(SEAL) {
            key.add_path(&path)?;
        }
    }
    Ok(key.text())
}

fn is_whole(entry: &Path) -> bool {
    let written = fs::read_to_string(entry.join(SEAL));
    written.is_ok_and(|written| seal(entry).is_ok_and(|found| found == written))
}

/// Whoever can write a folder above could put another in its place.
fn check_private(folder: &Path) -> Result<()> {
    let user = rustix::process::geteuid().as_raw();
    let own_group = rustix::process::getegid().as_raw();
    // In a user namespace the superuser has another number.
    let superuser = fs::metadata("/")?.uid();
    for (height, path) in folder.ancestors().enumerate() {
        let (found, is_above): (Metadata, _) = (fs::metadata(path)?, height > 1);
        if found.uid() != user && !(is_above && found.uid() == superuser) {
            bail!("{} belongs to another user", path.display());
        }
        let others = match is_above {
            true if found.mode() & STICKY != 0 => 0,
            true if found.gid() == own_group => ALL_WRITE,
            _ => ALL_WRITE | GROUP_WRITES,
        };
        if found.mode() & others != 0 {
            bail!("other users can write to {}", path.display());
        }
    }
    Ok(())
}

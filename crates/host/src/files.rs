//! Small files that users hand over or get back.

use std::fs::{File, Permissions};
use std::io::{Read, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use tlscost_model::{UsageError, text};

/// Lists, studies and certificates are read whole, so their size is limited.
const MAX_SMALL_FILE_BYTES: u64 = 16 << 20;
/// Parsed, TOML may take a hundred times its size.
const MAX_TOML_BYTES: usize = 1 << 20;

pub fn read_small(path: &Path) -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    File::open(path)
        .and_then(|file| file.take(MAX_SMALL_FILE_BYTES + 1).read_to_end(&mut bytes))
        .with_context(|| format!("cannot read {}", path.display()))?;
    ensure!(
        bytes.len() as u64 <= MAX_SMALL_FILE_BYTES,
        "{} is larger than the limit of 16 MiB",
        path.display()
    );
    Ok(bytes)
}

pub fn read_text(path: &Path) -> Result<String> {
    Ok(text::decode(&read_small(path)?))
}

/// The text of a study, policy, link or model file.
pub fn read_toml(path: &Path) -> Result<String> {
    let text = read_text(path)?;
    let message = format!(
        "{} is larger than the limit of 1 MiB for a TOML file",
        path.display()
    );
    ensure!(text.len() <= MAX_TOML_BYTES, UsageError(message));
    Ok(text)
}

#[derive(Clone, Copy)]
pub enum Readers {
    Owner = 0o600,
    Everyone = 0o644,
}

/// Replaces a file in one step, so that no reader and no crash sees half of it.
pub fn replace(path: &Path, contents: &[u8], readers: Readers) -> Result<()> {
    replace_with(path, readers, |file| Ok(file.write_all(contents)?))
}

/// As [`replace`], for contents that are too large to hold.
pub fn replace_with(
    path: &Path,
    readers: Readers,
    fill: impl FnOnce(&mut File) -> Result<()>,
) -> Result<()> {
    let write = || -> Result<()> {
        // Renaming would replace a device or a link, such as /dev/stdout, instead of writing to it.
        if path.symlink_metadata().is_ok_and(|found| !found.is_file()) {
            return fill(&mut File::create(path)?);
        }
        let folder = path
            .parent()
            .filter(|folder| !folder.as_os_str().is_empty());
        let mut file = tempfile::Builder::new()
            .permissions(Permissions::from_mode(readers as u32))
            .tempfile_in(folder.unwrap_or(Path::new(".")))?;
        fill(file.as_file_mut())?;
        file.as_file().sync_all()?;
        file.persist(path).map_err(|refusal| refusal.error)?;
        Ok(())
    };
    write().with_context(|| format!("cannot write {}", path.display()))
}

/// A temporary folder that only its owner can open.
pub fn private_folder() -> Result<tempfile::TempDir> {
    let mut builder = tempfile::Builder::new();
    let builder = builder
        .prefix("tlscost-")
        .permissions(Permissions::from_mode(0o700));
    builder.tempdir().context("cannot make a temporary folder")
}

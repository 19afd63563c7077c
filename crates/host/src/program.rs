//! Finding programs, and starting this one again: as a lab, a link's keeper or under other settings.

use std::env;
use std::io;
use std::path::{Path, PathBuf};
use std::process::Command;

/// Names an emulator that the kernel does not start by itself, such as `qemu-aarch64`.
const LAUNCHER: &str = "TLSCOST_LAUNCHER";

pub fn again() -> io::Result<Command> {
    let program = env::current_exe()?;
    let Some(launcher) = env::var_os(LAUNCHER).filter(|name| !name.is_empty()) else {
        return Ok(Command::new(program));
    };
    let mut command = Command::new(launcher);
    command.arg(program);
    Ok(command)
}

/// The file that `name` stands for: itself, or the first of that name on `PATH`.
pub fn find(name: &Path) -> Option<PathBuf> {
    let folders = env::var_os("PATH").unwrap_or_default();
    let own = (name.components().count() > 1).then(|| name.to_owned());
    let on_path = env::split_paths(&folders).map(|folder| folder.join(name));
    own.into_iter().chain(on_path).find(|file| file.is_file())
}

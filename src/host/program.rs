//! Starting this program again, as a lab, a link's keeper or under other settings.

use std::env;
use std::io;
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

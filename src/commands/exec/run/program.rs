//! One run of the user's program, from its start to its last descendant's end.

use std::io::{self, PipeWriter, Read, Write};
use std::os::fd::{AsFd, BorrowedFd};
use std::os::unix::net::UnixStream;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::{Command, ExitStatus, Stdio};
use std::sync::mpsc::{self, Receiver};
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::io::{Errno, retry_on_intr};
use rustix::process::{
    Pid, Signal, WaitId, WaitIdOptions, kill_process, kill_process_group, waitid,
};
use tlscost_engine::lab::SERVER_NAME;
use tlscost_host::interrupt;
use tlscost_model::sample::{Cause, Fault};
use tlscost_model::text::printable;
use tlscost_model::units::format_seconds;

use super::usage;

/// The phase of a fault that is the program's own.
pub const PHASE: &str = "program";
/// The end of the error output is kept, since programs say last why they gave up.
const KEPT_ERROR_BYTES: usize = 500;
/// How long to wait for error output that a descendant outside the group holds open.
const OUTPUT_LIMIT: Duration = Duration::from_millis(500);
const INTERRUPT_POLL: Duration = Duration::from_millis(100);
/// What a child may still touch between telling its size and running the program.
const INHERITED_MARGIN_BYTES: u64 = 512 << 10;

/// It does not name the program, since a mistyped first word may hold a secret.
#[derive(Debug, thiserror::Error)]
#[error(transparent)]
pub struct CannotStart(io::Error);

/// Dropping it ends the program and its process group.
pub struct Program {
    pub started: Instant,
    /// None once it has been waited for, when the number may become another's.
    pid: Option<Pid>,
    limit: Duration,
    /// Becomes readable when the program ends.
    exit_signal: UnixStream,
    exit: Receiver<Instant>,
    errors: Receiver<String>,
    inherited_bytes: u64,
    is_starting: bool,
    startup_cpu_s: Option<f64>,
}

pub struct Ended {
    pub started: Instant,
    pub fault: Option<Fault>,
    /// It may repeat a secret argument in any form, so it goes into no result.
    pub error_output: String,
    pub wall_s: f64,
    pub cpu_s: f64,
    pub startup_cpu_s: Option<f64>,
    pub peak_bytes: Option<u64>,
}

impl Program {
    pub fn start(mut command: Command, limit: Duration) -> Result<Self> {
        command
            .stdout(Stdio::null())
            .stderr(Stdio::piped())
            .process_group(0);
        bypass_proxies(&mut command);
        let (mut size_reader, size_writer) = io::pipe()?;
        // SAFETY: between fork and exec this makes only system calls: no allocation and no lock.
        unsafe { command.pre_exec(move || prepare_child(&size_writer)) };
        let (exit_signal, held_until_exit) = UnixStream::pair()?;
        let ((exit_sender, exit), (error_sender, errors)) = (mpsc::channel(), mpsc::channel());
        let started = Instant::now();
        let (pid, pipe) = (command.spawn())
            .map(|mut child| (Pid::from_child(&child), child.stderr.take()))
            .map_err(CannotStart)?;
        let mut program = Self {
            started,
            pid: Some(pid),
            limit,
            exit_signal,
            exit,
            errors,
            inherited_bytes: 0,
            is_starting: true,
            startup_cpu_s: None,
        };
        thread::Builder::new()
            .spawn(move || error_sender.send(pipe.map(error_tail).unwrap_or_default()))?;
        thread::Builder::new().spawn(move || {
            // It stays a zombie, so that its group can be ended by a number that is still its own.
            let options = WaitIdOptions::EXITED | WaitIdOptions::NOWAIT;
            let _ = retry_on_intr(|| waitid(WaitId::Pid(pid), options));
            let _ = exit_sender.send(Instant::now());
            drop(held_until_exit);
        })?;
        let mut told = [0; 8];
        drop(command);
        (0..2).try_for_each(|_| size_reader.read_exact(&mut told))?;
        program.inherited_bytes = u64::from_ne_bytes(told) + INHERITED_MARGIN_BYTES;
        Ok(program)
    }

    /// Sleeps until `socket` is readable, or for `most`. False once the program has ended or is overdue.
    pub fn wait(&self, socket: Option<BorrowedFd>, most: Option<Duration>) -> Result<bool> {
        interrupt::check()?;
        let Some(left) = self.limit.checked_sub(self.started.elapsed()) else {
            return Ok(false);
        };
        let pause = Timespec::try_from(left.min(most.unwrap_or(INTERRUPT_POLL)))?;
        let watched = [self.exit_signal.as_fd()].into_iter().chain(socket);
        let mut watched: Vec<PollFd> = watched
            .map(|fd| PollFd::from_borrowed_fd(fd, PollFlags::IN))
            .collect();
        match poll(&mut watched, Some(&pause)) {
            Ok(_) | Err(Errno::INTR) => Ok(watched[0].revents().is_empty()),
            Err(error) => Err(error.into()),
        }
    }

    pub fn is_starting(&self) -> bool {
        self.is_starting
    }

    /// The program has connected. Only the first call counts.
    pub fn end_startup(&mut self) {
        if std::mem::take(&mut self.is_starting) {
            self.startup_cpu_s = self
                .pid
                .and_then(|pid| usage::cpu_so_far_s(pid.as_raw_pid()));
        }
    }

    /// Ends whatever still runs.
    pub fn finish(mut self) -> Result<Ended> {
        let exited = self.exit.try_recv().ok();
        let (status, spent) = self.reap().context("cannot wait for the program")?;
        let error_output = self.errors.recv_timeout(OUTPUT_LIMIT).unwrap_or_default();
        let failure = match (exited, status.code(), status.signal()) {
            (None, ..) => {
                let limit = format_seconds(self.limit.as_secs_f64());
                Some((
                    Cause::Timeout,
                    format!("it timed out after {limit}, and was killed"),
                ))
            }
            (_, Some(0), _) => None,
            (_, Some(code), _) => Some((Cause::Other, format!("it ended with exit status {code}"))),
            (_, None, signal) => Some((
                Cause::Other,
                format!("signal {} ended it", signal.unwrap_or(0)),
            )),
        };
        let seconds = |time: libc::timeval| time.tv_sec as f64 + time.tv_usec as f64 / 1e6;
        let peak_bytes = usage::peak_bytes(&spent);
        Ok(Ended {
            started: self.started,
            fault: failure.map(|(cause, what)| Fault::new(PHASE, cause, what)),
            error_output,
            wall_s: exited
                .map_or(self.limit, |at| at - self.started)
                .as_secs_f64(),
            cpu_s: seconds(spent.ru_utime) + seconds(spent.ru_stime),
            startup_cpu_s: self.startup_cpu_s,
            peak_bytes: (peak_bytes > self.inherited_bytes).then_some(peak_bytes),
        })
    }

    fn reap(&mut self) -> io::Result<(ExitStatus, libc::rusage)> {
        let pid = self.pid.take().ok_or(io::ErrorKind::NotFound)?;
        // These fail only where nothing is left to end. A program may have left its group.
        let _ = (
            kill_process_group(pid, Signal::KILL),
            kill_process(pid, Signal::KILL),
        );
        let mut status = 0;
        // SAFETY: an rusage is plain numbers.
        let mut spent: libc::rusage = unsafe { std::mem::zeroed() };
        // SAFETY: the call writes only to the two locals that it is given.
        while unsafe { libc::wait4(pid.as_raw_pid(), &mut status, 0, &mut spent) } < 0 {
            let error = io::Error::last_os_error();
            if error.kind() != io::ErrorKind::Interrupted {
                return Err(error);
            }
        }
        Ok((ExitStatus::from_raw(status), spent))
    }
}

impl Drop for Program {
    fn drop(&mut self) {
        let _ = self.reap();
    }
}

/// The kernel counts the memory that the child has from us towards the program's peak, so the child
/// tells how much that is.
fn prepare_child(mut size_writer: &PipeWriter) -> io::Result<()> {
    #[cfg(target_os = "linux")]
    rustix::process::set_parent_process_death_signal(Some(Signal::KILL))?;
    // Telling maps more of our code, so only the second figure holds.
    (0..2).try_for_each(|_| size_writer.write_all(&usage::own_peak_bytes().to_ne_bytes()))
}

/// A proxy from the environment would take the lab's traffic elsewhere.
fn bypass_proxies(command: &mut Command) {
    const NAMES: [&str; 2] = ["no_proxy", "NO_PROXY"];
    let own = NAMES
        .iter()
        .find_map(|name| std::env::var(name).ok().filter(|hosts| !hosts.is_empty()));
    let hosts = match own {
        Some(all) if all == "*" => all,
        Some(hosts) => format!("{hosts},{SERVER_NAME}"),
        None => SERVER_NAME.to_owned(),
    };
    command.envs(NAMES.map(|name| (name, &hosts)));
}

/// Reads to the end, and keeps the last of it as one printable line.
fn error_tail(mut pipe: impl Read) -> String {
    let (mut kept, mut buffer, mut is_cut) = (Vec::new(), [0; 4096], false);
    while let Ok(count @ 1..) = pipe.read(&mut buffer) {
        kept.extend_from_slice(&buffer[..count]);
        is_cut |= kept.len() > KEPT_ERROR_BYTES;
        kept.drain(..kept.len().saturating_sub(KEPT_ERROR_BYTES));
    }
    let text = String::from_utf8_lossy(&kept);
    let words: Vec<&str> = is_cut
        .then_some("...")
        .into_iter()
        .chain(text.split_whitespace())
        .collect();
    printable(&words.join(" "))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_end_of_long_error_output_is_kept_as_printable_text() {
        let output = "noise\n".repeat(10_000) + "\x1b[31mthe cause\n";
        let kept = error_tail(output.as_bytes());
        assert!(kept.starts_with("...") && kept.ends_with("noise \\u{1b}[31mthe cause"));
        assert!(kept.len() < 2 * KEPT_ERROR_BYTES);
    }
}

//! Finding, starting and ending the browser. Each start has a new profile, so it is cold.

use std::fs::{self, File};
use std::io;
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use rustix::process::{Pid, Signal, WaitId, WaitIdOptions, getuid, kill_process_group, waitid};
use tempfile::TempDir;
use tlscost_host::{files, program};

use super::devtools::DevTools;
use super::failure::BrowserError;

const NAMES: [&str; 5] = [
    "chromium",
    "chromium-browser",
    "google-chrome",
    "google-chrome-stable",
    "chrome",
];
const HOW_TO_GET_ONE: &str =
    "Install Chromium (on Debian: apt install chromium), or name a browser with --browser FILE";
const PAUSE: Duration = Duration::from_millis(10);
const REMOVAL_TRIES: u32 = 50;
/// Chromium reads commands from the first and answers on the second.
const PIPE_DESCRIPTORS: [i32; 2] = [3, 4];

const FLAGS: [&str; 19] = [
    "--headless",
    "--remote-debugging-pipe",
    "--disable-gpu",
    "--no-first-run",
    "--no-default-browser-check",
    "--no-proxy-server",
    "--password-store=basic",
    // Only TCP is counted.
    "--disable-quic",
    // Lets a repeat visit drop the first one's connections.
    "--enable-benchmarking",
    "--enable-net-benchmarking",
    // The rest turn off traffic that the page did not ask for.
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-default-apps",
    "--disable-domain-reliability",
    "--disable-extensions",
    "--disable-sync",
    "--disable-breakpad",
    "--no-pings",
    // Without HttpsUpgrades off, the plaintext page would be fetched over TLS.
    "--disable-features=HttpsUpgrades,HttpsFirstBalancedModeAutoEnable,NetworkTimeServiceQuerying,\
     OptimizationHints,Translate,MediaRouter,AutofillServerCommunication,DnsOverHttpsUpgrade,\
     LocalNetworkAccessChecks,BackForwardCache",
];

pub fn find(named: Option<&Path>) -> Result<PathBuf> {
    match named {
        Some(file) => (file
            .is_file()
            .then(|| file.to_owned())
            .or_else(|| program::find(file)))
        .with_context(|| {
            format!(
                "there is no browser at {}. {HOW_TO_GET_ONE}",
                file.display()
            )
        }),
        None => (NAMES.iter().find_map(|name| program::find(Path::new(name))))
            .with_context(|| format!("no browser was found on PATH. {HOW_TO_GET_ONE}")),
    }
}

pub struct Chromium {
    pub devtools: DevTools,
    child: Child,
    folder: TempDir,
}

impl Chromium {
    /// The browser ends when its pipe closes, so it cannot outlive us.
    /// `prepare` may put the command behind a link.
    pub fn start(
        program: &Path,
        more_flags: &[String],
        prepare: impl FnOnce(&mut Command) -> Result<()>,
    ) -> Result<Self> {
        let folder = files::private_folder()?;
        let (ours, theirs) = UnixStream::pair()?;
        let mut command = Command::new(program);
        command
            .args(FLAGS)
            .args(more_flags)
            // Chromium will not start as root with its sandbox on.
            .args(getuid().is_root().then_some("--no-sandbox"))
            .arg(format!(
                "--user-data-dir={}",
                folder.path().join("profile").display()
            ))
            .arg(format!(
                "--log-net-log={}",
                folder.path().join("netlog").display()
            ))
            .arg("about:blank")
            // Whatever else it writes goes where we will remove it.
            .envs(
                ["HOME", "TMPDIR", "XDG_CONFIG_HOME", "XDG_CACHE_HOME"]
                    .map(|name| (name, folder.path())),
            )
            .stdin(OwnedFd::from(theirs))
            .stdout(Stdio::null())
            .stderr(File::create(folder.path().join("stderr"))?)
            .process_group(0);
        // First, since it may need the descriptors that the pipe is about to take.
        prepare(&mut command)?;
        // SAFETY: dup2 may be called between fork and exec.
        unsafe { command.pre_exec(connect_pipe) };
        let child = command
            .spawn()
            .with_context(|| format!("cannot start {}", program.display()))?;
        Ok(Self {
            devtools: DevTools::new(ours)?,
            child,
            folder,
        })
    }

    /// The log of its sockets, which is whole only once the browser has ended.
    pub fn close(&mut self, deadline: Instant) -> Result<File> {
        self.devtools
            .send(None, "Browser.close", serde_json::json!({}))?;
        // Not reaping it keeps its process id, and so its group's, from going to another program.
        let options = WaitIdOptions::EXITED | WaitIdOptions::NOHANG | WaitIdOptions::NOWAIT;
        while waitid(WaitId::Pid(Pid::from_child(&self.child)), options)?.is_none() {
            ensure!(Instant::now() < deadline, BrowserError::NotClosed);
            std::thread::sleep(PAUSE);
        }
        File::open(self.folder.path().join("netlog")).context(BrowserError::NoLog)
    }

    pub fn last_error(&self) -> Option<String> {
        let text = fs::read_to_string(self.folder.path().join("stderr")).ok()?;
        let line = text
            .lines()
            .rfind(|line| !line.contains("dbus") && !line.trim().is_empty())?;
        // Its lines begin with a process id and a time, which would make every fault a new kind.
        Some(line.rsplit("] ").next()?.chars().take(200).collect())
    }
}

impl Drop for Chromium {
    fn drop(&mut self) {
        // Both fail only if it has already ended.
        let _ = kill_process_group(Pid::from_child(&self.child), Signal::KILL);
        let _ = self.child.wait();
        // A dying helper process may still add a file while the profile is being removed.
        for _ in 0..REMOVAL_TRIES {
            if fs::remove_dir_all(self.folder.path()).is_ok() {
                break;
            }
            std::thread::sleep(PAUSE);
        }
    }
}

fn connect_pipe() -> io::Result<()> {
    for descriptor in PIPE_DESCRIPTORS {
        // SAFETY: this runs in the child, where nothing else uses these numbers.
        if unsafe { libc::dup2(libc::STDIN_FILENO, descriptor) } < 0 {
            return Err(io::Error::last_os_error());
        }
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;
    use std::os::unix::fs::PermissionsExt;

    #[test]
    fn other_users_cannot_read_the_log_of_what_was_loaded() {
        let browser = Chromium::start(Path::new("true"), &[], |_| Ok(())).unwrap();
        let folder = browser.folder.path().metadata().unwrap();
        assert_eq!(folder.permissions().mode() & 0o777, 0o700);
    }
}

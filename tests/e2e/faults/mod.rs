//! Every command under Ctrl-C, a closed pipe, a full disk and input past its limits.

mod findings;
mod interrupts;
mod limits;
mod outputs;

use std::fs::{self, File};
use std::ops::Deref;
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, Stdio};

use crate::capture::packets::{self, CLIENT, SERVER, Tcp};
use crate::support::{Folder, Outcome, TIME_LIMIT, eventually};

/// A working folder with a file of each kind, and a folder of its own for temporary files.
struct Desk(Folder);

/// It is killed on drop.
struct Job<'a> {
    desk: &'a Desk,
    script: String,
    child: Child,
}

impl Deref for Desk {
    type Target = Folder;

    fn deref(&self) -> &Folder {
        &self.0
    }
}

impl Desk {
    fn new() -> Self {
        let desk = Self(Folder::new());
        fs::create_dir(desk.path("tmp")).unwrap();
        let flights = [(CLIENT, b"ping".to_vec()), (SERVER, b"pong".to_vec())];
        desk.write("a.pcap", packets::pcap(&Tcp::default().whole(&flights)));
        desk.write("power.csv", "Time (s),Power (W)\n0,1\n1,1\n2,1\n");
        desk.write("a.jsonl", include_str!("../store/samples/format-1.jsonl"));
        desk
    }

    /// Runs `tlscost WORDS` through the shell.
    fn run(&self, words: &str) -> Outcome {
        self.shell(&format!("exec \"$0\" {words}"))
    }

    /// `$0` is the binary.
    fn shell(&self, script: &str) -> Outcome {
        self.start(script, |_| {}).finish()
    }

    fn start(&self, script: &str, adjust: impl FnOnce(&mut Command)) -> Job<'_> {
        let mut command = Command::new("sh");
        command
            .args(["-c", script, env!("CARGO_BIN_EXE_tlscost")])
            .current_dir(self.root())
            .env("TMPDIR", self.path("tmp"))
            .stdin(Stdio::null())
            .stdout(File::create(self.path("stdout")).unwrap())
            .stderr(File::create(self.path("stderr")).unwrap())
            .process_group(0);
        adjust(&mut command);
        Job {
            desk: self,
            script: script.to_owned(),
            child: command.spawn().unwrap(),
        }
    }

    /// Those that were started from here, however far down, known by their environment.
    fn processes(&self) -> usize {
        let mark = self.path("tmp").into_bytes();
        let all = fs::read_dir("/proc").unwrap().flatten();
        all.filter_map(|process| fs::read(process.path().join("environ")).ok())
            .filter(|variables| memchr::memmem::find(variables, &mark).is_some())
            .count()
    }

    fn temporary_files(&self) -> usize {
        let beside = fs::read_dir(self.root()).unwrap().flatten();
        let hidden = beside.filter(|file| file.file_name().to_string_lossy().starts_with('.'));
        hidden.count() + fs::read_dir(self.path("tmp")).unwrap().count()
    }
}

impl Job<'_> {
    /// Also checks that it left no process and no temporary file.
    fn finish(mut self) -> Outcome {
        let (desk, script, child) = (self.desk, &self.script, &mut self.child);
        let has_ended = eventually(TIME_LIMIT, || child.try_wait().unwrap().is_some());
        assert!(has_ended, "{script} did not end");
        let is_alone = eventually(TIME_LIMIT / 9, || desk.processes() == 0);
        assert!(is_alone, "{script} left a process");
        assert_eq!(desk.temporary_files(), 0, "{script} left a file");
        Outcome {
            status: child.wait().unwrap().code().unwrap_or(-1),
            stdout: desk.read("stdout"),
            stderr: desk.read("stderr"),
        }
    }
}

impl Drop for Job<'_> {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}

#[track_caller]
fn assert_ends(outcome: &Outcome, status: i32, cause: &str, words: &str) {
    assert!(
        outcome.status == status && outcome.stderr.contains(cause),
        "{words}: wanted {status} and '{cause}', got {} and: {}",
        outcome.status,
        outcome.stderr
    );
}

//! Energy meters in a folder that stands in for `/sys`.
//!
//! A sensor's file is a named pipe, and its value is worked out while the program waits for it.
//! So a reading is never stale, however long a busy machine keeps the test from running.

use std::fs::{self, File};
use std::io::Write;
use std::os::unix::fs::OpenOptionsExt;
use std::process::Command;
use std::thread;
use std::time::Duration;

use rustix::fs::{CWD, Mode, mkfifoat};
use serde_json::Value;

use super::{Folder, Running};

/// The folder of a processor's energy counter.
pub const ZONE: &str = "class/powercap/intel-rapl:0";

/// The summary of a command whose processor has counted `microjoules(CPU time of the program)`.
#[track_caller]
pub fn run_with_counter(
    command: &mut Command,
    sysfs: &Folder,
    mut microjoules: impl FnMut(Duration) -> u128,
) -> Value {
    sysfs.write(&format!("{ZONE}/name"), "package-0");
    let counter = format!("{ZONE}/energy_uj");
    run_with_sensor(command, sysfs, &counter, |pid| microjoules(cpu_time(pid)))
}

/// The summary of a command that finds `reading(its process id)` each time it reads `sensor`.
#[track_caller]
pub fn run_with_sensor(
    command: &mut Command,
    sysfs: &Folder,
    sensor: &str,
    mut reading: impl FnMut(u32) -> u128,
) -> Value {
    let (sensor, next) = (sysfs.path(sensor), sysfs.path("next"));
    let lay_pipe = || {
        mkfifoat(CWD, &next, Mode::RUSR | Mode::WUSR).unwrap();
        fs::rename(&next, &sensor).unwrap();
    };
    lay_pipe();
    let running = Running::start(command.env("TLSCOST_SYSFS", sysfs.root()));
    let pid = running.id();
    let mut if_awaited = File::options();
    if_awaited.write(true).custom_flags(libc::O_NONBLOCK);
    let outcome = thread::scope(|scope| {
        let waiting = scope.spawn(|| running.finish());
        while !waiting.is_finished() {
            if let Ok(mut pipe) = if_awaited.open(&sensor) {
                // Each pipe serves once, or a slow reader would get two values.
                lay_pipe();
                // The program may end in the middle of a reading.
                let _ = pipe.write_all(reading(pid).to_string().as_bytes());
            }
            thread::sleep(Duration::from_millis(1));
        }
        waiting.join().unwrap()
    });
    assert_eq!(outcome.status, 0, "{}", outcome.stderr);
    outcome.json()
}

/// Zero once the process has gone. `/proc/PID/stat` would give only hundredths of a second.
fn cpu_time(pid: u32) -> Duration {
    let mut clock = 0;
    let mut time = libc::timespec {
        tv_sec: 0,
        tv_nsec: 0,
    };
    // SAFETY: each call only writes to the variable that it is given.
    unsafe {
        if libc::clock_getcpuclockid(pid as libc::pid_t, &mut clock) == 0 {
            libc::clock_gettime(clock, &mut time);
        }
    }
    Duration::new(time.tv_sec as u64, time.tv_nsec as u32)
}

//! The kernel's count of the CPU time of some threads and all that they start (perf_event_open(2)).

use std::fs::File;
use std::io::{self, Read};

/// Each thread takes two file descriptors, which the connections need too.
const MAX_THREADS: usize = 1000;

pub struct TaskClock {
    /// For each thread: its own count, and that with the tasks that it started.
    counters: Vec<[File; 2]>,
}

/// Since the clock started.
#[derive(Clone, Copy, Default)]
pub struct Times {
    pub all_s: f64,
    /// The part of it that new threads and processes used, whether or not they still run.
    pub new_tasks_s: f64,
}

impl TaskClock {
    /// None where the kernel does not allow it for every thread.
    pub fn start(threads: &[u32]) -> Option<Self> {
        if threads.len() > MAX_THREADS {
            return None;
        }
        let mut counters = Vec::new();
        for &thread in threads {
            // Its own count begins first and is read last, so no skew passes for a new task's time.
            match open(thread, false).and_then(|own| Ok([own, open(thread, true)?])) {
                Ok(pair) => counters.push(pair),
                Err(error) if error.raw_os_error() == Some(libc::ESRCH) => {}
                Err(_) => return None,
            }
        }
        Some(Self { counters })
    }

    pub fn read(&self) -> Option<Times> {
        let seconds = |mut counter: &File| {
            let mut nanoseconds = [0; 8];
            counter.read_exact(&mut nanoseconds).ok()?;
            Some(u64::from_ne_bytes(nanoseconds) as f64 / 1e9)
        };
        let mut times = Times::default();
        for [own, inherited] in &self.counters {
            let all_s = seconds(inherited)?;
            times.all_s += all_s;
            times.new_tasks_s += (all_s - seconds(own)?).max(0.0);
        }
        Some(times)
    }
}

#[cfg(all(target_os = "linux", target_endian = "little"))]
fn open(thread: u32, is_inherited: bool) -> io::Result<File> {
    use std::os::fd::FromRawFd;

    /// The first version of `perf_event_attr`, which every kernel takes.
    #[repr(C)]
    #[derive(Default)]
    struct Attributes {
        kind: u32,
        size: u32,
        config: u64,
        sampling: [u64; 3],
        flags: u64,
        unused: [u64; 2],
    }
    const SOFTWARE: u32 = 1;
    const TASK_CLOCK: u64 = 1;
    const INHERIT: u64 = 1 << 1;
    /// Ordinary users must set it. This clock runs on in the kernel all the same.
    const EXCLUDE_KERNEL: u64 = 1 << 5;
    const CLOSE_ON_EXEC: libc::c_ulong = 1 << 3;
    const ANY_CPU: libc::c_long = -1;
    const NO_GROUP: libc::c_long = -1;

    let attributes = Attributes {
        kind: SOFTWARE,
        size: size_of::<Attributes>() as u32,
        config: TASK_CLOCK,
        flags: EXCLUDE_KERNEL | if is_inherited { INHERIT } else { 0 },
        ..Attributes::default()
    };
    // SAFETY: the kernel reads `size` bytes of a local, and the descriptor that it gives is new.
    unsafe {
        let (call, thread) = (libc::SYS_perf_event_open, thread as libc::c_long);
        match libc::syscall(
            call,
            &raw const attributes,
            thread,
            ANY_CPU,
            NO_GROUP,
            CLOSE_ON_EXEC,
        ) {
            ..0 => Err(io::Error::last_os_error()),
            descriptor => Ok(File::from_raw_fd(descriptor as i32)),
        }
    }
}

#[cfg(not(all(target_os = "linux", target_endian = "little")))]
fn open(_: u32, _: bool) -> io::Result<File> {
    Err(io::ErrorKind::Unsupported.into())
}

//! What the kernel says of a process's CPU time and memory.

/// The CPU time so far of a process, of its descendants, and of those they have waited for.
#[cfg(target_os = "linux")]
pub fn cpu_so_far_s(pid: i32) -> Option<f64> {
    let mut cpu_s = tlscost_engine::counters::process_cpu_s(pid.try_into().ok()?)?;
    let process = procfs::process::Process::new(pid).ok()?;
    let stat = process.stat().ok()?;
    cpu_s += (stat.cutime + stat.cstime) as f64 / procfs::ticks_per_second() as f64;
    for task in process.tasks().ok()?.flatten() {
        for child in task.children().unwrap_or_default() {
            cpu_s += cpu_so_far_s(child.try_into().ok()?)?;
        }
    }
    Some(cpu_s)
}

#[cfg(not(target_os = "linux"))]
pub fn cpu_so_far_s(_pid: i32) -> Option<f64> {
    None
}

pub fn peak_bytes(spent: &libc::rusage) -> u64 {
    spent.ru_maxrss as u64 * if cfg!(target_os = "macos") { 1 } else { 1024 }
}

/// It makes one system call, so it is safe between fork and exec.
pub fn own_peak_bytes() -> u64 {
    // SAFETY: an rusage is plain numbers, and the call writes only to it.
    let spent = unsafe {
        let mut spent: libc::rusage = std::mem::zeroed();
        libc::getrusage(libc::RUSAGE_SELF, &mut spent);
        spent
    };
    peak_bytes(&spent)
}

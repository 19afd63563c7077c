//! Asks the scheduler to run the calling thread on time.

use std::num::NonZeroU64;

const NICENESS: i32 = -15;
const TIME_SLICE_NS: u64 = 100_000;

/// All of these are favours that the kernel may refuse. Lateness is measured either way.
pub fn ask_to_wake_promptly() {
    let _ = rustix::thread::set_current_timer_slack(NonZeroU64::new(1));
    let _ = rustix::process::setpriority_process(None, NICENESS);
    // SAFETY: all zeros is a valid `sched_attr`, for the ordinary scheduling class.
    let mut wish: libc::sched_attr = unsafe { std::mem::zeroed() };
    wish.size = size_of_val(&wish) as u32;
    wish.sched_nice = rustix::process::getpriority_process(None).unwrap_or(0);
    // Since Linux 6.12 a thread with a short slice goes first when it wakes.
    wish.sched_runtime = TIME_SLICE_NS;
    // SAFETY: the kernel only reads `wish`, which states its own size.
    unsafe { libc::syscall(libc::SYS_sched_setattr, 0, &raw const wish, 0) };
}

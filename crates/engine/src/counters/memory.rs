//! The memory of several processes, in which a page that they share counts once.

use std::fs;

use procfs_core::FromRead;
use procfs_core::process::StatM;

use super::text::kilobytes;

#[derive(Clone, Copy, Default)]
pub struct Memory {
    pub resident_bytes: u64,
    /// The part that no file backs.
    pub private_bytes: u64,
    /// Some process gave only its resident size, which holds its shared pages whole.
    pub is_upper_bound: bool,
}

pub fn of(pids: &[u32]) -> Memory {
    if let [only] = pids {
        return resident(*only);
    }
    let (mut sum, mut largest_bytes) = (Memory::default(), 0);
    for &pid in pids {
        // In this order, a process that ends meanwhile is not taken for one that is closed to us.
        let (share, whole) = (proportional(pid), resident(pid));
        sum.is_upper_bound |= share.is_none() && whole.resident_bytes > 0;
        sum.resident_bytes += share.unwrap_or(whole).resident_bytes;
        sum.private_bytes += share.unwrap_or(whole).private_bytes;
        largest_bytes = largest_bytes.max(whole.resident_bytes);
    }
    // Other programs take their share of a library's pages, but the tree holds at least this.
    sum.resident_bytes = sum.resident_bytes.max(largest_bytes);
    sum
}

fn resident(pid: u32) -> Memory {
    let Ok(StatM {
        resident, shared, ..
    }) = StatM::from_file(format!("/proc/{pid}/statm"))
    else {
        return Memory::default();
    };
    let page = rustix::param::page_size() as u64;
    Memory {
        resident_bytes: resident * page,
        private_bytes: resident.saturating_sub(shared) * page,
        is_upper_bound: false,
    }
}

/// Each page divided by the processes that map it. Only the process's owner and root may read it.
fn proportional(pid: u32) -> Option<Memory> {
    let text = fs::read_to_string(format!("/proc/{pid}/smaps_rollup")).ok()?;
    let resident_bytes = kilobytes(&text, "Pss:")?;
    Some(Memory {
        resident_bytes,
        private_bytes: kilobytes(&text, "Pss_Anon:").unwrap_or(resident_bytes),
        is_upper_bound: false,
    })
}

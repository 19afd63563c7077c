//! The few fields of /proc that the counters need (proc(5)).

use procfs_core::process;
use procfs_core::{DiskStat, FromRead};

/// A process or a thread, with its times in seconds.
pub struct Stat {
    pub name: String,
    pub has_ended: bool,
    pub parent: u32,
    pub user_s: f64,
    pub system_s: f64,
    pub reaped_user_s: f64,
    pub reaped_system_s: f64,
    /// The page faults of the children that it has waited for.
    pub reaped_faults: u64,
    /// It ignores SIGCHLD, so its children end without a wait.
    pub ignores_children: bool,
    pub started: u64,
}

impl Stat {
    pub fn of(pid: u32) -> Option<Self> {
        Self::at(&format!("/proc/{pid}/stat"))
    }

    pub fn at(path: &str) -> Option<Self> {
        let bytes = std::fs::read(path).ok()?;
        let tick_s = 1.0 / rustix::param::clock_ticks_per_second() as f64;
        Self::parse(&bytes, tick_s)
    }

    /// `line` must be the kernel's, though the name in it may be anything.
    pub fn parse(line: &[u8], tick_s: f64) -> Option<Self> {
        let stat = process::Stat::from_read(line).ok()?;
        Some(Self {
            name: stat.comm,
            has_ended: matches!(stat.state, 'Z' | 'X'),
            parent: stat.ppid as u32,
            user_s: stat.utime as f64 * tick_s,
            system_s: stat.stime as f64 * tick_s,
            reaped_user_s: stat.cutime as f64 * tick_s,
            reaped_system_s: stat.cstime as f64 * tick_s,
            reaped_faults: stat.cminflt,
            ignores_children: stat.sigignore >> (libc::SIGCHLD - 1) & 1 == 1,
            started: stat.starttime,
        })
    }
}

/// The ticks spent working, and all ticks.
pub fn busy_ticks(stat: &str) -> Option<(u64, u64)> {
    let [user, nice, system, idle, wait, irq, soft, stolen, ..] = numbers(stat.lines().next()?)[..]
    else {
        return None;
    };
    let busy = sum([user, nice, system, irq, soft])?;
    Some((busy, sum([busy, idle, wait, stolen])?))
}

/// In bytes, from a line such as `MemAvailable: 12 kB`.
pub fn kilobytes(text: &str, key: &str) -> Option<u64> {
    let line = text.lines().find(|line| line.starts_with(key))?;
    numbers(line).first()?.checked_mul(1024)
}

/// The weighted time of whole disks. Partitions and mapped devices would count a request twice.
pub fn disk_queue_s(diskstats: &str, is_disk: impl Fn(&str) -> bool) -> Option<f64> {
    let devices = diskstats.lines().flat_map(DiskStat::from_line);
    let disks = devices.filter(|device| is_disk(&device.name));
    let queued = disks.map(|disk| disk.weighted_time_in_progress as f64 / 1e3);
    queued.reduce(|a, b| a + b)
}

/// Each interface's name, and the bytes that it has received and sent.
pub fn interface_bytes(dev: &str) -> impl Iterator<Item = (&str, u64, u64)> {
    dev.lines().filter_map(|line| {
        let (name, counts) = line.split_once(':')?;
        let counts = numbers(counts);
        Some((name.trim(), *counts.first()?, *counts.get(8)?))
    })
}

/// What IPv4 and IPv6 have received and sent.
pub fn ip_bytes(netstat: &str, snmp6: &str) -> Option<u64> {
    let mut rows = netstat.lines().filter(|line| line.starts_with("IpExt:"));
    let (names, values) = (
        rows.next()?.split_whitespace(),
        rows.next()?.split_whitespace(),
    );
    let of_ipv6 = (snmp6.lines())
        .filter_map(|line| line.strip_prefix("Ip6")?.split_once(char::is_whitespace));
    let octets = (names.zip(values).chain(of_ipv6))
        .filter(|(name, _)| ["InOctets", "OutOctets"].contains(name));
    let octets: Option<Vec<u64>> = octets.map(|(_, value)| value.trim().parse().ok()).collect();
    sum(octets?)
}

fn sum(counts: impl IntoIterator<Item = u64>) -> Option<u64> {
    counts.into_iter().try_fold(0, u64::checked_add)
}

fn numbers(text: &str) -> Vec<u64> {
    let words = text.split_whitespace();
    words.filter_map(|word| word.parse().ok()).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_may_hold_brackets_and_spaces() {
        let text = "7 (a) R (b) S 1 7 7 0 -1 0 0 0 0 0 200 50 4 2 20 0 1 0 999";
        let stat = Stat::parse((text.to_owned() + &" 0".repeat(15)).as_bytes(), 0.5).unwrap();
        assert_eq!((stat.name.as_str(), stat.parent), ("a) R (b", 1));
        assert_eq!((stat.user_s, stat.system_s), (100.0, 25.0));
        assert_eq!((stat.reaped_user_s, stat.started), (2.0, 999));
    }

    #[test]
    fn nothing_is_counted_twice() {
        let disks = "8 0 sda 1 1 1 1 1 1 1 1 0 9 1500\n8 1 sda1 1 1 1 1 1 1 1 1 0 9 1500\n";
        assert_eq!(disk_queue_s(disks, |name| name == "sda"), Some(1.5));
        assert_eq!(disk_queue_s(disks, |_| false), None);
        let dev = "Inter-|\n  lo: 100 1 0 0 0 0 0 0 100 1\neth0:20 1 0 0 0 0 0 0 3 1\n";
        let interfaces = Vec::from_iter(interface_bytes(dev));
        assert_eq!(interfaces, [("lo", 100, 100), ("eth0", 20, 3)]);
        let netstat =
            "TcpExt: A\nTcpExt: 9\nIpExt: InOctets InMcastOctets OutOctets\nIpExt: 1 2 4\n";
        assert_eq!(
            ip_bytes(netstat, "Ip6InOctets 8\nIp6InMcastOctets 16\n"),
            Some(13)
        );
        assert_eq!(busy_ticks("cpu 1 2 3 40 50 6 7 8 1 1"), Some((19, 117)));
    }
}

//! What this machine is, and how busy.

use std::fs;
use std::net::IpAddr;

use rustix::process::{Resource, getrlimit, setrlimit};
use tlscost_model::summary::Environment;

use super::clock;

/// Describes the machine. The TLS library adds its own version and options.
pub fn describe() -> Environment {
    let build = if cfg!(debug_assertions) {
        "debug"
    } else {
        "release"
    };
    Environment {
        tool_version: env!("CARGO_PKG_VERSION").to_owned(),
        build: build.to_owned(),
        os: std::env::consts::OS.to_owned(),
        architecture: std::env::consts::ARCH.to_owned(),
        kernel: Some(
            rustix::system::uname()
                .release()
                .to_string_lossy()
                .into_owned(),
        ),
        cpu: fs::read_to_string("/proc/cpuinfo")
            .ok()
            .and_then(|text| cpu_name(&text)),
        cores: cores(),
        governor: fs::read_to_string("/sys/devices/system/cpu/cpu0/cpufreq/scaling_governor")
            .ok()
            .map(|text| text.trim().to_owned()),
        started_unix_s: clock::unix_s(),
        ..Environment::default()
    }
}

pub fn cores() -> Option<usize> {
    std::thread::available_parallelism().ok().map(usize::from)
}

/// How many other threads want a CPU at this instant. Linux only.
pub fn other_runnable_threads() -> Option<usize> {
    let text = fs::read_to_string("/proc/loadavg").ok()?;
    let (runnable, _) = text.split_whitespace().nth(3)?.split_once('/')?;
    Some(runnable.parse::<usize>().ok()?.saturating_sub(1))
}

/// The addresses of every network interface.
pub fn addresses() -> Vec<IpAddr> {
    let interfaces = if_addrs::get_if_addrs().unwrap_or_default();
    interfaces.iter().map(if_addrs::Interface::ip).collect()
}

/// Lets the process open as many sockets as the system allows it.
pub fn raise_open_file_limit() {
    let mut limit = getrlimit(Resource::Nofile);
    limit.current = limit.maximum;
    // If this is refused the old limit stands, and running into it is reported by name.
    let _ = setrlimit(Resource::Nofile, limit);
}

/// x86 names the processor; ARM boards name themselves instead.
fn cpu_name(cpuinfo: &str) -> Option<String> {
    ["Model", "model name", "Hardware"]
        .iter()
        .find_map(|wanted| {
            let mut fields = cpuinfo.lines().filter_map(|line| line.split_once(':'));
            let (_, value) = fields.find(|(key, _)| key.trim() == *wanted)?;
            Some(value.trim().to_owned())
        })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_cpu_is_named_on_x86_and_on_a_board() {
        let x86 = "model\t\t: 17\nmodel name\t: AMD EPYC\n";
        let board = "model name\t: ARMv7 rev 4\nModel\t\t: Raspberry Pi 3 Model B\n";
        assert_eq!(cpu_name(x86).as_deref(), Some("AMD EPYC"));
        assert_eq!(cpu_name(board).as_deref(), Some("Raspberry Pi 3 Model B"));
    }
}

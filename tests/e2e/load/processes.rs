//! A watched server of many processes, whose own accounts are the oracle.

use std::fs::{self, File};
use std::process::{Child, Command};

use serde_json::Value;
use tempfile::NamedTempFile;

use super::{finish, load, number};
use crate::peers::process::program;
use crate::support::{self, Running, has_warning, warning};

struct Server {
    process: Child,
    output: NamedTempFile,
}

impl Server {
    fn start(how: &str) -> Self {
        let output = NamedTempFile::new().unwrap();
        let mut python = Command::new("python3");
        python.args(["-c", include_str!("forking.py"), how]);
        let process = python
            .stdout(File::create(&output).unwrap())
            .spawn()
            .unwrap();
        let server = Self { process, output };
        assert!(support::eventually(support::TIME_LIMIT, || !server
            .printed()
            .is_empty()));
        server
    }

    fn printed(&self) -> Vec<f64> {
        let text = fs::read_to_string(&self.output).unwrap();
        let whole = text.rsplit_once('\n').unwrap_or_default().0;
        whole
            .split_whitespace()
            .map(|word| word.parse().unwrap())
            .collect()
    }

    fn flags(&self) -> String {
        let (port, pid) = (self.printed()[0], self.process.id());
        format!(
            "http://127.0.0.1:{port}/ --watch {pid} -c 1 --rate 10 -n 4 --window 300ms --timeout 30s"
        )
    }

    /// From a user namespace of its own, where the kernel treats the server as another user's.
    fn load_without_rights(&self) -> Value {
        let mut command = program("unshare");
        command.args(["-U", env!("CARGO_BIN_EXE_tlscost"), "load", "--json"]);
        finish(Running::start(command.args(self.flags().split(' '))), 0)
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        let _ = self.process.kill();
        let _ = self.process.wait();
    }
}

#[test]
#[ignore = "needs python3, and perf_event_open(2)"]
fn a_child_counts_whoever_reaps_it() {
    for how in ["wait", "ignore", "nocldwait", "orphan"] {
        let server = Server::start(how);
        let summary = load(&server.flags());
        let case = &summary["cases"][0];
        let own_s = server.printed()[1..].iter().sum::<f64>() / number(case, "samples/ok");
        let ratio = number(case, "metrics/server_cpu_s/mean") / own_s;
        assert!((0.85..1.5).contains(&ratio), "{how}: {ratio} of {own_s} s");
        assert_eq!(
            case["metrics"]["server_user_cores"].is_null(),
            how != "wait",
            "{how}"
        );
    }
}

#[test]
#[ignore = "needs python3 and user namespaces"]
fn children_that_cannot_be_counted_leave_no_figure() {
    for how in ["ignore", "nocldwait"] {
        let summary = Server::start(how).load_without_rights();
        warning(&summary, "unreaped_children");
        let case = &summary["cases"][0];
        assert!(case["metrics"]["server_cpu_s"].is_null());
        assert!(
            case["unavailable"]["server_cpu_s"]
                .as_str()
                .unwrap()
                .contains("children")
        );
    }
    let summary = Server::start("wait").load_without_rights();
    assert!(number(&summary, "cases/0/metrics/server_cpu_s/mean") > 0.017);
}

#[test]
#[ignore = "needs python3 and user namespaces"]
fn a_page_that_workers_share_counts_once() {
    let server = Server::start("share");
    let megabytes =
        |summary: &Value| number(summary, "cases/0/metrics/server_memory_bytes/mean") / 1e6;
    let summary = load(&server.flags());
    assert!(
        (50.0..100.0).contains(&megabytes(&summary)),
        "{}",
        megabytes(&summary)
    );
    assert!(!has_warning(&summary, "memory_upper_bound"));

    let summary = server.load_without_rights();
    assert!(megabytes(&summary) > 9.0 * 50.0);
    warning(&summary, "memory_upper_bound");
}

#[test]
#[ignore = "needs user namespaces and iproute2"]
fn bytes_count_once_however_interfaces_are_stacked() {
    for (stack, watcher) in [
        ("none", "root"),
        ("bridge", "root"),
        ("macvlan", "root"),
        ("vxlan", "root"),
        ("bridge", "user"),
    ] {
        let mut shell = program("unshare");
        shell.args([
            "-Urn",
            "sh",
            "-ec",
            include_str!("stacked.sh"),
            env!("CARGO_BIN_EXE_tlscost"),
            stack,
            watcher,
        ]);
        let summary = finish(Running::start(&mut shell), 0);
        let rate = |name| number(&summary, &format!("cases/0/metrics/{name}/mean"));
        let ratio = rate("network_bytes_per_s") / rate("throughput_bytes_per_s");
        assert!(
            (0.6..1.4).contains(&ratio),
            "{stack}, as {watcher}: {ratio}"
        );
    }
}

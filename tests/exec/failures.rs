use std::fs;
use std::path::Path;

use rustix::process::{Pid, Signal, kill_process};
use tempfile::TempDir;

use super::support::{self, Running, TIME_LIMIT, eventually};
use super::{CURL, exec};

/// Leaves a child's process id in the file that is its argument, and hangs.
const HANG: &str = r#"echo waiting >&2; sleep 80 & echo $! > "$1"; wait"#;

#[test]
fn a_failing_program_is_counted_with_its_error_output() {
    for (script, expected) in [
        ("echo 'no luck' >&2; exit 7", "exit status 7: no luck"),
        ("kill -9 $$", "signal 9"),
        ("true", "no connection"),
    ] {
        let outcome = exec(&[], &["sh", "-c", script, "{url}"]);
        assert_eq!(outcome.status, 1);
        let case = &outcome.json()["cases"][1];
        assert_eq!(case["samples"]["failed"], 2);
        assert!(
            case["errors"][0]["message"]
                .as_str()
                .unwrap()
                .contains(expected),
            "{case}"
        );
        assert!(case["metrics"]["total_s"].is_null());
    }
}

#[test]
fn a_hanging_program_is_killed_with_its_children() {
    let folder = TempDir::new().unwrap();
    let file = folder.path().join("pid");
    let outcome = exec(
        &["--timeout", "500ms"],
        &["sh", "-c", HANG, "{url}", file.to_str().unwrap()],
    );
    assert_eq!(outcome.status, 1);
    let case = &outcome.json()["cases"][0];
    assert_eq!(case["metrics"]["total_s"]["censored"], 2);
    assert!(case["errors"].to_string().contains("waiting"));
    assert!(eventually(TIME_LIMIT / 3, || has_ended(&file)));
}

#[test]
fn ctrl_c_ends_the_program_too() {
    let folder = TempDir::new().unwrap();
    let file = folder.path().join("pid");
    let running = Running::start(
        support::tlscost()
            .args(["exec", "--", "sh", "-c", HANG, "{port}"])
            .arg(&file),
    );
    assert!(eventually(TIME_LIMIT, || fs::read(&file)
        .is_ok_and(|pid| !pid.is_empty())));
    kill_process(Pid::from_raw(running.id() as i32).unwrap(), Signal::INT).unwrap();
    assert_eq!(running.finish().status, 130);
    assert!(eventually(TIME_LIMIT / 3, || has_ended(&file)));
}

#[test]
fn arguments_reach_the_program_without_a_shell() {
    let outcome = exec(
        &[],
        &[
            "sh",
            "-c",
            r#"echo "$1" >&2"#,
            "{url}",
            "$HOME; `id` {scheme} {other}",
        ],
    );
    let errors = outcome.json()["cases"][1]["errors"].to_string();
    assert!(errors.contains("$HOME; `id` https {other}"), "{errors}");
}

#[test]
fn a_missing_program_is_named() {
    let outcome = exec(&[], &["/no/such/program", "{url}"]);
    assert_eq!(outcome.status, 1);
    assert!(outcome.stderr.contains("cannot start /no/such/program"));
}

#[test]
fn flags_that_could_do_nothing_are_refused() {
    let portly = ["curl", "{port}"];
    for (flags, command, expected) in [
        (&["--connection", "resumed"][..], &CURL[..], "--connection"),
        (&["--direction", "up"], &CURL, "--direction"),
        (&["--auth", "mutual"], &CURL, "{cert}"),
        (&["--size", "1GiB"], &CURL, "limit"),
        (&["--size", "5"], &portly, "{size}"),
        (&["--stdin", "/no/such/file"], &CURL, "/no/such/file"),
        (&[], &["curl"], "{url}"),
    ] {
        let outcome = exec(flags, command);
        assert_eq!(outcome.status, 2, "{flags:?}");
        assert!(outcome.stderr.contains(expected), "{}", outcome.stderr);
    }
}

fn has_ended(pid_file: &Path) -> bool {
    let pid = fs::read_to_string(pid_file).unwrap();
    fs::read_to_string(format!("/proc/{}/stat", pid.trim()))
        .map_or(true, |stat| stat.contains(") Z "))
}

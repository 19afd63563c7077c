use std::fs;
use std::path::Path;

use rustix::process::Signal;
use tempfile::TempDir;

use super::support::{self, Running, TIME_LIMIT, eventually};
use super::{CURL, exec};

/// Leaves a child's process id in the file that is its argument, and hangs.
const HANG: &str = r#"echo "$PWD" >&2; sleep 80 & echo $! > "$1"; wait"#;

#[test]
fn a_failing_program_is_counted_with_the_cause() {
    for (script, expected) in [
        ("exit 7", "exit status 7"),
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
    assert!(outcome.stderr.contains("the program said: /"));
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
    running.signal(Signal::INT);
    assert_eq!(running.finish().status, 130);
    assert!(eventually(TIME_LIMIT / 3, || has_ended(&file)));
}

#[test]
fn arguments_reach_the_program_without_a_shell() {
    let folder = TempDir::new().unwrap();
    let file = folder.path().join("arguments");
    let argument = "$HOME; `id` {scheme} {other}";
    let script = r#"echo "$1" >> "$2""#;
    exec(
        &[],
        &[
            "sh",
            "-c",
            script,
            "{url}",
            argument,
            file.to_str().unwrap(),
        ],
    );
    let seen = fs::read_to_string(file).unwrap();
    assert!(seen.contains("$HOME; `id` https {other}"), "{seen}");
}

#[test]
fn no_argument_reaches_a_result_or_a_message() {
    // The last two repeat only a part of an argument.
    for (command, said) in [
        (
            &["curl -H 'Authorization: Bearer S3CRET' {url}"][..],
            "No shell reads",
        ),
        (&["API_TOKEN=S3CRET", "curl", "{url}"], "env NAME=VALUE"),
        (
            &["ls", "--bearer=S3CRET", "{url}"],
            "unrecognized option '--bearer=***'",
        ),
        (
            &["sh", "-c", "ls ${1#* }", "{url}", "Bearer S3CRET"],
            "cannot access '***'",
        ),
        (
            &["sh", "-c", "ls ${1#-p}", "{url}", "-pS3CRET"],
            "cannot access '***'",
        ),
    ] {
        let folder = TempDir::new().unwrap();
        let flags = "exec --json -n 1 --warmup 0 -o a.jsonl --csv a.csv --html a.html --";
        let mut tlscost = support::tlscost();
        tlscost.current_dir(folder.path()).env("LC_ALL", "C");
        let outcome = Running::start(tlscost.args(flags.split(' ')).args(command)).finish();
        assert!(
            outcome.status == 1 && outcome.stderr.contains(said),
            "{outcome:?}"
        );
        let files = fs::read_dir(folder.path()).unwrap();
        let mut texts =
            Vec::from_iter(files.map(|file| fs::read_to_string(file.unwrap().path()).unwrap()));
        assert_eq!(texts.len(), 3);
        assert!(!texts.concat().contains(said));
        texts.extend([outcome.stdout, outcome.stderr]);
        assert!(!texts.concat().contains("S3CRET"), "{command:?}");
    }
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

//! Runs the commands that the docs and `--help` show.

use std::process::Command;

#[test]
#[ignore = "needs user namespaces, iproute2, nginx, curl, chromium, mpirun, exim4, redis and tinyproxy"]
fn every_command_in_the_manual_works() {
    let status = Command::new("python3")
        .args([
            "-B",
            "tests/e2e/manual/follow.py",
            env!("CARGO_BIN_EXE_tlscost"),
        ])
        .status()
        .unwrap();
    assert!(status.success());
}

#[test]
fn each_help_groups_its_flags_and_ends_with_examples() {
    let overview = help(&["--help"]);
    let commands = overview
        .split("\n\n")
        .find(|part| part.starts_with("Commands:"));
    let names =
        (commands.unwrap().lines().skip(1)).filter_map(|line| line.split_whitespace().next());
    let names = Vec::from_iter(names.filter(|name| *name != "help"));
    assert!(names.len() >= 17, "{names:?}");
    let folder = tempfile::tempdir().unwrap();
    help(&["man", folder.path().to_str().unwrap()]);
    let completions = help(&["completions", "fish"]);
    for name in names {
        let text = help(&[name, "-h"]);
        let parts = Vec::from_iter(text.split("\n\n"));
        assert!(
            parts.last().unwrap().starts_with("Examples:\n  t"),
            "{text}"
        );
        let ungrouped = parts
            .iter()
            .find(|part| part.starts_with("Options:"))
            .unwrap();
        for line in ungrouped.lines().skip(1) {
            assert!(
                line.contains("--help") || line.contains("--version"),
                "{name}: {line}"
            );
        }
        let page = std::fs::read_to_string(folder.path().join(format!("tlscost-{name}.1")));
        let page = page.unwrap().replace("\\-", "-");
        let mut entries = page.split(".TP\n\\fB-").skip(1);
        let is_bare = |entry: &&str| entry.lines().nth(1).is_none_or(str::is_empty);
        assert_eq!(entries.find(is_bare), None, "{name}");
        let flags = text
            .lines()
            .filter_map(|line| line.strip_prefix("      --"));
        for flag in flags.filter_map(|rest| rest.split([' ', '[']).next()) {
            assert!(page.contains(&format!("--{flag}")), "{name} --{flag}");
            assert!(
                completions.contains(&format!("-l {flag}")),
                "{name} --{flag}"
            );
        }
    }
}

fn help(args: &[&str]) -> String {
    let output = Command::new(env!("CARGO_BIN_EXE_tlscost"))
        .args(args)
        .output()
        .unwrap();
    // A monitoring plugin must end its help with status 3.
    assert!(
        output.status.success() || args[0] == "check",
        "{args:?}: {output:?}"
    );
    String::from_utf8(output.stdout).unwrap()
}

//! Nothing is compiled because a result file or a remote peer names a path.

use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;
use std::process::Command;

use super::summary::{assert_mentions, run};
use crate::support::{self, Folder, Outcome, Running, Serve};

/// A folder that looks like a source tree, and a compiler that only leaves a mark.
struct Trap(Folder);

impl Trap {
    fn new() -> Self {
        let folder = Folder::new();
        folder.write("tree/library/ssl_tls.c", "");
        let script = format!("#!/bin/sh\n: > '{}'\nexit 1\n", folder.path("compiled"));
        fs::set_permissions(folder.write("cc", script), Permissions::from_mode(0o700)).unwrap();
        Self(folder)
    }

    fn library(&self) -> String {
        format!("mbedtls={}", self.0.path("tree"))
    }

    fn tlscost(&self) -> Command {
        let mut command = support::tlscost();
        command
            .env("CC", self.0.path("cc"))
            .env("XDG_CACHE_HOME", self.0.path("cache"));
        command
    }

    fn run(&self, args: &[&str]) -> Outcome {
        Running::start(self.tlscost().args(args)).finish()
    }

    fn has_sprung(&self) -> bool {
        self.0.has("compiled")
    }

    /// An unfinished run that names the tree wherever `flag` named rustls.
    fn result_file(&self, flag: &str, value: &str) -> String {
        let honest = self.0.path("honest.jsonl");
        run("--tls 1.3 --force")
            .with(flag, value)
            .with("-o", &honest)
            .succeeds();
        let mut text = self.0.read("honest.jsonl");
        for before in [r#"library":""#, r#"library":[""#, "library="] {
            text = text.replace(
                &format!("{before}rustls"),
                &format!("{before}{}", self.library()),
            );
        }
        let lines = Vec::from_iter(text.lines().take(4));
        self.0.write("crafted.jsonl", lines.join("\n") + "\n")
    }
}

#[test]
fn a_result_file_is_read_but_its_path_is_used_only_when_it_is_named_again() {
    let trap = Trap::new();
    let named = [
        ("--case", "a: library=rustls"),
        ("--server-library", "rustls"),
        ("--library", "rustls"),
    ];
    for (flag, value) in named {
        let file = trap.result_file(flag, value);
        assert_mentions(
            &trap.run(&["report", &file, "--json"]).stdout,
            &[&trap.library()],
        );
        assert_mentions(
            &trap.run(&["diff", &file, &file, "--json"]).stdout,
            &[&trap.library()],
        );
        let resumed = trap.run(&["run", "--resume", "-o", &file]);
        assert_eq!(resumed.status, 2);
        assert_mentions(&resumed.stderr, &["never compiled", flag]);
        assert!(!trap.has_sprung(), "{flag}");
    }
    let file = trap.0.path("crafted.jsonl");
    trap.run(&["run", "--resume", "-o", &file, "--library", &trap.library()]);
    assert!(trap.has_sprung());
}

#[test]
fn a_remote_run_cannot_make_the_lab_compile_a_path() {
    let trap = Trap::new();
    let serve = Serve::start_with(trap.tlscost(), &[]);
    let lab = format!(
        "--lab 127.0.0.1:{} --token {}",
        serve.control_port, serve.token
    );
    let refusal = run(&lab)
        .with("--server-library", trap.library())
        .is_refused();
    assert_mentions(&refusal, &["the lab refused", "did not name it"]);
    assert!(!trap.has_sprung());
    run(format!("{lab} --tls 1.3")).succeeds();
    trap.run(&["serve", "--library", &trap.library()]);
    assert!(trap.has_sprung());
}

#[test]
fn the_paths_of_a_study_count_from_its_folder() {
    let trap = Trap::new();
    let study = "[[case]]\nname = 'a'\nlibrary = ['openssl', 'mbedtls=tree']\n";
    trap.run(&["run", &trap.0.write("study.toml", study)]);
    assert!(trap.has_sprung());
}

//! Mbed TLS through its driver, and what every driver shares: finding, compiling and the cache.
//!
//! `.ci/run` installs three versions and a source tree, and names them in `TLSCOST_MBEDTLS*`.

mod cache;
mod refusals;
mod trees;
mod versions;

use std::path::{Path, PathBuf};
use std::process::Command;

use crate::support::{Folder, Outcome, Running, tlscost, words};

/// `tlscost run` with one sample of each case.
fn command(flags: &str) -> Command {
    let mut command = tlscost();
    command.args(["run", "--json"]).args(words(flags));
    if !flags.contains("-n ") {
        command.args(["-n", "1", "--warmup", "0"]);
    }
    command.env_remove("CC").env_remove("CFLAGS");
    command
}

fn finish(command: &mut Command) -> Outcome {
    Running::start(command).finish()
}

/// The TLS cases of a run in which every sample was good.
#[track_caller]
fn good_cases(command: &mut Command) -> Vec<serde_json::Value> {
    let mut cases = finish(command).cases();
    cases.retain(|case| !case["baseline"].is_null());
    for case in &cases {
        let samples = &case["samples"];
        let is_good = samples["ok"] != 0 && samples["failed"] == 0 && samples["mismatched"] == 0;
        assert!(is_good, "{}: {}", case["name"], case["errors"]);
    }
    cases
}

fn tree() -> String {
    std::env::var("TLSCOST_MBEDTLS_TREE").expect("TLSCOST_MBEDTLS_TREE names a source tree of 3.6")
}

/// A prefix in `folder` with copies of the system's headers, and of its files with this ending.
pub fn copy_of_system(folder: &Folder, name: &str, ending: &str) -> PathBuf {
    let prefix = folder.root().join(name);
    for part in ["include", "lib64"] {
        std::fs::create_dir_all(prefix.join(part)).unwrap();
    }
    copy(Path::new("/usr/include/mbedtls"), &prefix.join("include"));
    for library in ["tls", "x509", "crypto"] {
        let file = compiler_file(&format!("libmbed{library}.{ending}"));
        copy(&file, &prefix.join("lib64"));
    }
    prefix
}

fn copy(from: &Path, to: &Path) {
    let status = Command::new("cp").arg("-rL").args([from, to]).status();
    assert!(status.unwrap().success());
}

fn compiler_file(name: &str) -> PathBuf {
    let asked = Command::new("cc")
        .arg(format!("-print-file-name={name}"))
        .output();
    String::from_utf8(asked.unwrap().stdout)
        .unwrap()
        .trim()
        .into()
}

/// Changes the bytes `from` wherever a file has them.
fn replace_in(file: &Path, from: &str, to: &str) {
    let mut bytes = std::fs::read(file).unwrap();
    let places = Vec::from_iter(memchr::memmem::find_iter(&bytes, from));
    assert!(!places.is_empty(), "{} lacks {from}", file.display());
    for place in places.into_iter().rev() {
        bytes.splice(place..place + from.len(), to.bytes());
    }
    std::fs::write(file, bytes).unwrap();
}

//! Holds the source to those rules of `docs/architecture.md` that the crates' bounds do not keep.

use std::fs;
use std::path::Path;

#[test]
fn shared_code_uses_no_command_and_no_command_uses_another() {
    let sources = sources();
    let commands = Vec::from_iter(sources.iter().filter_map(|(path, _)| command_of(path)));
    for (path, code) in &sources {
        for other in commands.iter().filter(|it| command_of(path) != Some(it)) {
            let uses_it = code.contains(&format!("commands::{other}::"));
            assert!(!uses_it, "{path} uses the command {other}");
        }
    }
}

#[test]
fn no_later_part_of_a_command_uses_its_flags() {
    for (path, code) in sources() {
        let part = path.split(['/', '.']).nth(3);
        if command_of(&path).is_some() && matches!(part, Some("run" | "summary" | "view")) {
            let uses_flags = ["::args::", "crate::flags"];
            assert!(!mentions(&code, &uses_flags), "{path} uses the flags");
        }
    }
}

#[test]
fn only_the_adapter_names_openssl() {
    for (path, code) in sources() {
        let names_it = mentions(&code, &["use openssl::", "openssl_sys"]);
        assert!(
            !names_it || path.starts_with("crates/tls/src/openssl/"),
            "{path} names OpenSSL"
        );
    }
}

#[test]
fn only_the_command_line_prints() {
    for (path, code) in sources() {
        let prints = mentions(&code, &["print!", "println!", "dbg!", "io::stderr()"]);
        assert!(!prints || path.starts_with("src/cli/"), "{path} prints");
    }
}

fn mentions(text: &str, words: &[&str]) -> bool {
    words.iter().any(|word| text.contains(word))
}

fn command_of(path: &str) -> Option<&str> {
    Some(path.strip_prefix("src/commands/")?.split_once('/')?.0)
}

/// Each file's path from the root, and its code without comments and tests.
fn sources() -> Vec<(String, String)> {
    let root = Path::new(env!("CARGO_MANIFEST_DIR"));
    let (mut pending, mut sources) = (vec![root.join("src"), root.join("crates")], Vec::new());
    while let Some(file) = pending.pop() {
        let path = file.strip_prefix(root).unwrap().to_str().unwrap();
        if file.is_dir() {
            pending.extend(fs::read_dir(&file).unwrap().map(|it| it.unwrap().path()));
        } else if path.ends_with(".rs") && path.contains("src/") && !path.ends_with("tests.rs") {
            let text = fs::read_to_string(&file).unwrap();
            let product = text.split("#[cfg(test)]\nmod tests {").next().unwrap();
            let code = product.lines().filter(|it| !it.trim().starts_with("//"));
            sources.push((path.to_owned(), code.collect()));
        }
    }
    assert!(sources.len() > 100, "the source was not found");
    sources
}

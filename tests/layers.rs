//! Holds `src/` to the layers of `docs/architecture.md`.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::{Path, PathBuf};

/// From the bottom up.
const LAYERS: [&str; 6] = [
    "model stats",
    "tls http wire energy host analysis store primitives",
    "net capture report plan policy",
    "schedule client lab link exec browser scan advise",
    "commands",
    "cli",
];

#[test]
fn no_module_uses_a_higher_layer() {
    for (module, used) in uses() {
        let own_layer = layer(&module);
        for other in used {
            assert!(
                layer(&other) <= own_layer,
                "{module} uses {other}, which is above it"
            );
        }
    }
}

#[test]
fn modules_form_no_cycle() {
    let mut left = uses();
    while let Some(leaf) = left
        .keys()
        .find(|name| left[*name].iter().all(|used| !left.contains_key(used)))
    {
        left.remove(&leaf.clone());
    }
    assert!(left.is_empty(), "there is a cycle among {left:?}");
}

#[test]
fn only_the_adapters_name_openssl() {
    for (module, path, code) in sources() {
        let names_it = ["openssl::", "openssl_sys::"]
            .iter()
            .any(|name| code.contains(name));
        assert!(
            !names_it || module == "tls" || module == "primitives",
            "{path:?} names OpenSSL"
        );
    }
}

#[test]
fn only_the_command_line_prints() {
    for (module, path, code) in sources() {
        let product = code.split("#[cfg(test)]mod tests").next().unwrap();
        let prints = ["print!", "println!", "dbg!", "io::stderr()"]
            .iter()
            .any(|call| product.contains(call));
        assert!(
            !prints || module == "cli" || path.ends_with("tests.rs"),
            "{path:?} prints"
        );
    }
}

#[test]
fn grouped_imports_are_read() {
    let code = "use crate::{net::{self, socket}, tls}; crate::model::f(a, b);";
    assert_eq!(modules_named_in(code), ["net", "tls", "model"]);
}

fn layer(module: &str) -> usize {
    let found = LAYERS
        .iter()
        .position(|names| names.split(' ').any(|name| name == module));
    found.unwrap_or_else(|| panic!("{module} is in no layer"))
}

/// The other top-level modules that each one uses.
fn uses() -> BTreeMap<String, BTreeSet<String>> {
    let mut uses = BTreeMap::<String, BTreeSet<String>>::new();
    for (module, _, code) in sources() {
        let others = modules_named_in(&code)
            .into_iter()
            .filter(|name| *name != module);
        uses.entry(module.clone()).or_default().extend(others);
    }
    uses
}

fn modules_named_in(code: &str) -> Vec<String> {
    let mut paths = Vec::new();
    for rest in code.split("crate::").skip(1) {
        let mut depth = 0;
        paths.push(rest);
        for (at, letter) in rest.char_indices() {
            depth += i32::from(letter == '{') - i32::from(letter == '}');
            match (depth, letter) {
                (..=0, _) => break,
                (1, '{' | ',') => paths.push(rest[at + 1..].trim_start()),
                _ => {}
            }
        }
    }
    let first_word = |path: &str| {
        path.chars()
            .take_while(|c| c.is_alphanumeric() || *c == '_')
            .collect()
    };
    paths
        .into_iter()
        .map(first_word)
        .filter(|name: &String| !name.is_empty())
        .collect()
}

/// Each file's top-level module, path and code without comment lines.
fn sources() -> Vec<(String, PathBuf, String)> {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("src");
    let (mut pending, mut sources) = (vec![root.clone()], Vec::new());
    while let Some(path) = pending.pop() {
        if path.is_dir() {
            pending.extend(
                fs::read_dir(&path)
                    .unwrap()
                    .map(|entry| entry.unwrap().path()),
            );
        } else if path.extension().is_some_and(|extension| extension == "rs") {
            let top = path.strip_prefix(&root).unwrap().iter().next().unwrap();
            let module = top.to_str().unwrap().trim_end_matches(".rs").to_owned();
            let text = fs::read_to_string(&path).unwrap();
            let code = text
                .lines()
                .filter(|line| !line.trim_start().starts_with("//"))
                .collect();
            if module != "main" && module != "lib" {
                sources.push((module, path, code));
            }
        }
    }
    sources
}

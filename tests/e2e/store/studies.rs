//! Study files.

use serde_json::Value;

use super::Desk;

const STUDY: &str =
    "tls = [1.2, \"1.3\"]\nkey-type = \"rsa-2048\"\nsize = [100, \"1KiB\"]\nn = 7\njson = true\n";

fn plan(desk: &Desk, arguments: &str) -> (Value, Value) {
    let listing = desk.expect(0, &format!("run --dry-run {arguments}")).json();
    (listing["cases"].clone(), listing["blocks"].clone())
}

#[test]
fn a_study_is_its_flags_and_a_flag_overrides_it() {
    let desk = Desk::new();
    desk.write("s.toml", STUDY);
    let flags = "--tls 1.2,1.3 --key-type rsa-2048 --json";
    assert_eq!(
        plan(&desk, "s.toml"),
        plan(&desk, &format!("{flags} --size 100,1KiB -n 7"))
    );
    assert_eq!(
        plan(&desk, "--size 5 --label s.toml s.toml -n2"),
        plan(&desk, &format!("{flags} --size 5 -n 2"))
    );
}

#[test]
fn a_study_as_people_save_it_equals_a_clean_one() {
    let desk = Desk::new();
    desk.write("clean.toml", STUDY);
    let messy = "# mine\r\n\r\n  TLS = \"1.2, 1.3\"  \r\nKey_Type=\" RSA-2048 \" # old\r\n\
                 Size = [100, '1kib']\r\nBLOCKS =\u{a0}7\r\nJSON = True";
    let marked = format!("\u{feff}{messy}");
    for saved in [
        marked.clone().into_bytes(),
        marked.encode_utf16().flat_map(u16::to_le_bytes).collect(),
        marked.encode_utf16().flat_map(u16::to_be_bytes).collect(),
    ] {
        desk.write("SAVED.TOML", saved);
        assert_eq!(plan(&desk, "SAVED.TOML"), plan(&desk, "clean.toml"));
    }
}

#[test]
fn a_mistake_gets_its_line() {
    let desk = Desk::new();
    for (line, reason) in [
        (
            "ciphre = 'x'",
            "unknown key 'ciphre'. Did you mean 'cipher'?",
        ),
        ("size = '10 parsecs'", "'10 parsecs' is no value for 'size'"),
        (
            "tls = 1.4",
            "'1.4' is no value for 'tls': the values are 1.0",
        ),
        ("N = 2", "'blocks' is given twice"),
        ("seed = [1, 2]", "'seed' takes one value"),
        ("json = 'yes'", "'json' takes true or false"),
        ("url = '--force'", "'urls' takes URLs"),
        ("size = 1KiB", "not valid TOML"),
        ("[[steps]]", "a step needs a path"),
    ] {
        desk.write("s.toml", format!("n = 1\n\n{line}\n"));
        desk.refuses(2, "run s.toml", &format!("s.toml: line 3: {reason}"));
    }
    desk.refuses(1, "run missing.toml", "cannot read missing.toml");
}

#[test]
fn paths_count_from_the_study_and_a_dry_run_writes_nothing() {
    let desk = Desk::new();
    desk.write("lab/suites.txt", "TLS_AES_256_GCM_SHA384");
    desk.write("lab/body", "12345");
    desk.write(
        "lab/s.toml",
        "cipher_file = 'suites.txt'\ndata-binary = '@body'\noutput = 'r.jsonl'\nn = 1\nhtml = 'r.html'",
    );
    desk.write("lab/r.html", "an earlier report");
    let listing = desk.expect(0, "run lab/s.toml --dry-run").stdout;
    assert!(
        listing.contains("TLS_AES_256_GCM_SHA384") && listing.contains("Estimated"),
        "{listing}"
    );
    assert!(!desk.has("lab/r.jsonl"));
    assert_eq!(desk.read("lab/r.html"), "an earlier report");
    desk.expect(0, "run lab/s.toml");
    assert_eq!(
        desk.lines("lab/r.jsonl")[0]["plan"]["cases"][1]["settings"]["size"],
        5
    );
}

#[test]
fn steps_make_a_journey_and_keep_their_secrets() {
    let desk = Desk::new();
    let study = "tls = 1.3\nn = 2\n\
                 [[steps]]\nmethod = 'post'\npath = '/login?k=hush'\nbody = 'hush'\nheaders = { X-Key = 'hush' }\n\
                 [[steps]]\npath = '/dashboard'\nheaders = ['X-Key: hush']\n";
    desk.write("s.toml", study);
    let summary = desk.expect(0, "run s.toml -o r.jsonl --json").json();
    assert_eq!(summary["cases"][1]["pages"][1]["path"], "/dashboard");
    assert_eq!(
        summary["cases"][1]["metrics"]["request_body_bytes"]["max"],
        4.0
    );
    assert!(!desk.read("r.jsonl").contains("hush"));
}

#[test]
fn keys_and_flags_are_checked_against_each_other() {
    let desk = Desk::new();
    desk.write("s.toml", "pcap-keys = true\nn = 1");
    desk.refuses(
        2,
        "run s.toml --dry-run",
        "s.toml, with the flags: the following required",
    );
    desk.write("s.toml", "power = 'log.csv'\nvoltage = 5");
    desk.expect(0, "run s.toml --dry-run --offset 1s");
    desk.refuses(
        2,
        "run s.toml --dry-run --voltage-column v",
        "cannot be used with",
    );
    desk.refuses(2, "run s.toml --csv s.toml", "s.toml is an input");
}

#[test]
fn a_studys_keys_are_recorded_as_its_flags_would_be() {
    let desk = Desk::new();
    desk.write(
        "s.toml",
        "tls = 1.3\nsize = [1, 2]\nn = 1\nseed = 1\ninsecure = true\nlocation = false",
    );
    desk.expect(0, "run s.toml -o a.jsonl");
    desk.expect(0, "run --tls 1.3 --size 1,2 -n 1 --seed 1 -k -o b.jsonl");
    let (study, flags) = (&desk.lines("a.jsonl")[0], &desk.lines("b.jsonl")[0]);
    for key in ["flags", "repeat", "plan"] {
        assert_eq!(study[key], flags[key], "{key}");
    }
}

//! Cases that the user lists and names, with `--case` or a study's `[[case]]` tables.

use serde_json::{Value, json};

use super::Desk;

const OLD: &str = "old: tls=1.2 key-type=rsa-2048";
const NEW: &str = "new one: group=X25519MLKEM768 record_size=1KiB";

fn flags<'a>(cases: &[&'a str]) -> Vec<&'a str> {
    cases.iter().flat_map(|case| ["--case", case]).collect()
}

#[track_caller]
fn planned(line: &str, more: &[&str]) -> Vec<Value> {
    let line = format!("{line} --dry-run --json");
    Desk::new().expect_with(0, &line, more).cases()
}

/// Each case's name, with its baseline's.
fn pairs(cases: &[Value]) -> Vec<(&str, Option<&str>)> {
    let name = |id: u64| cases[id as usize]["name"].as_str().unwrap();
    let pair = |(id, case): (u64, &Value)| (name(id), case["baseline"].as_u64().map(name));
    (0..).zip(cases).map(pair).collect()
}

#[test]
fn listed_cases_do_not_multiply_and_share_their_plaintext() {
    let cases = planned("run --key-type ed25519", &flags(&[OLD, NEW, "usual:"]));
    let plaintext = Some("plaintext");
    let expected = [
        ("plaintext", None),
        ("old", plaintext),
        ("new one", plaintext),
        ("usual", plaintext),
    ];
    assert_eq!(pairs(&cases), expected);
    for (case, alone) in cases[1..].iter().zip([
        "--tls 1.2 --key-type rsa-2048",
        "--group X25519MLKEM768 --record-size 1KiB --key-type ed25519",
        "--key-type ed25519",
    ]) {
        assert_eq!(
            case["settings"],
            planned(&format!("run {alone}"), &[])[1]["settings"]
        );
    }
}

#[test]
fn a_list_adds_to_the_name_what_tells_its_cases_apart() {
    let cases = planned(
        "run --size 1,2",
        &flags(&["a: tls=1.2", "b: tls=1.2,1.3 size=2"]),
    );
    assert_eq!(
        pairs(&cases),
        [
            ("plaintext 1 B", None),
            ("a 1 B", Some("plaintext 1 B")),
            ("plaintext 2 B", None),
            ("a 2 B", Some("plaintext 2 B")),
            ("b TLS 1.2", Some("plaintext 2 B")),
            ("b TLS 1.3", Some("plaintext 2 B")),
        ]
    );
}

#[test]
fn each_case_has_its_own_link_and_a_baseline_on_it() {
    let listed = flags(&["near: rtt=2ms", "far: link=3g"]);
    let cases = planned("run --link-mode stream --bandwidth 9Mbit", &listed);
    for (case, rtt_s) in [(&cases[1], 0.002), (&cases[3], 0.3)] {
        let baseline = &cases[case["baseline"].as_u64().unwrap() as usize];
        assert!(baseline["settings"]["offer"].is_null());
        for settings in [&case["settings"], &baseline["settings"]] {
            assert_eq!(settings["rtt_s"], rtt_s);
            assert_eq!(settings["up_bits_per_s"], 9e6);
        }
    }
}

#[test]
fn a_baseline_is_picked_by_name_or_by_setting() {
    for rule in ["old", "case=old", "tls=1.2"] {
        let cases = planned(&format!("run --baseline {rule}"), &flags(&[NEW, OLD]));
        let expected = [("plaintext", None), ("old", None), ("new one", Some("old"))];
        assert_eq!(pairs(&cases), expected, "{rule}");
    }
    let unlike = flags(&["a: size=1", "b: size=2 connection=kept-alive"]);
    assert!(pairs(&planned("run --baseline a", &unlike)).contains(&("b", Some("a"))));
}

#[test]
fn load_exec_and_page_take_cases() {
    let loads = planned("load", &flags(&["few: c=2", "usual:"]));
    let count = |case: &Value| json!([case["name"], case["settings"]["connections"]]);
    assert_eq!(
        [count(&loads[1]), count(&loads[3])],
        [json!(["few", 2]), json!(["usual", 8])]
    );
    let pages = planned("page", &flags(&["the full page: tls=1.2 size=1MB"]));
    assert_eq!(pages[1]["name"], "the full page");
    assert_eq!(pages[1]["settings"]["size"], 1_000_000);
    let more = ["--case", OLD, "--", "true", "{url}"];
    let programs = Desk::new()
        .expect_with(0, "exec --dry-run --json", &more)
        .cases();
    assert_eq!(pairs(&programs)[1], ("old", Some("plaintext")));
}

#[test]
fn a_mistake_names_its_case() {
    let desk = Desk::new();
    for (line, cases, reason) in [
        (
            "run",
            &["a: ciphre=x"][..],
            "'a': unknown key 'ciphre'. Did you mean 'cipher'?",
        ),
        ("run", &["a: psk=hush"], "go outside it"),
        ("run", &["tls=1.2"], "needs a name"),
        ("run", &["a:", "a: tls=1.2"], "two cases are named 'a'"),
        (
            "run",
            &["a:", "b: tls=1.2 connection=0rtt"],
            "'b' is not possible: TLS 1.2 has no 0rtt",
        ),
        (
            "run --protocol raw --size 0",
            &["a: connection=0rtt"],
            "'a' is not possible",
        ),
        ("run", &["a:", "b: rtt=1ms"], "'a': it has no link"),
        (
            "run --baseline c",
            &["a:", "b:"],
            "the name of a case: a, b",
        ),
        (
            "run https://localhost/",
            &["a: key-type=ed25519"],
            "'a': --key-type sets up the lab",
        ),
        ("page", &["a: tls=1.0"], "'a': browsers speak only"),
    ] {
        let stderr = desk
            .expect_with(2, &format!("{line} --dry-run"), &flags(cases))
            .stderr;
        assert!(
            stderr.contains(reason) && !stderr.contains("hush"),
            "{cases:?}: {stderr}"
        );
    }
}

#[test]
fn a_study_lists_the_same_cases_and_places_their_mistakes() {
    let desk = Desk::new();
    let study = "size = 5\n[[case]]\nname = 'old'\ntls = 1.2\nKey_Type = 'rsa-2048'\n\
                 [[case]]\ngroup = ['x25519mlkem768']\nrecord-size = '1 KiB'\nname = 'new one'\n";
    let path = desk.write("s.toml", study);
    assert_eq!(
        planned("run", &[&path]),
        planned("run --size 5", &flags(&[OLD, NEW]))
    );
    assert_eq!(
        planned("run --case x:", &[&path]),
        planned("run --size 5 --case x:", &[])
    );
    for (more, reason) in [
        ("tls = 1.4", "line 10: '1.4' is no value for 'tls'"),
        ("n = 3", "line 10: unknown key 'n'"),
        ("[[case]]\ntls = 1.2", "line 10: a [[case]] needs a name"),
        (
            "[[case]]\nname = 'old'",
            "line 10: two cases are named 'old'",
        ),
    ] {
        desk.write("s.toml", format!("{study}{more}"));
        desk.refuses(2, "run s.toml", &format!("s.toml: {reason}"));
    }
}

#[test]
fn a_name_is_text_in_every_output_and_survives_repeat_and_resume() {
    let (desk, name) = (Desk::new(), "=<b>it's|*it*");
    let line = "run -n 2 -o r.jsonl --csv r.csv --html r.html --markdown r.md";
    let outcome = desk.expect_with(0, line, &["--case", &format!("{name}: tls=1.2")]);
    assert!(outcome.stdout.contains(name), "{}", outcome.stdout);
    assert!(desk.read("r.csv").contains(&format!("'{name}")));
    assert!(desk.read("r.html").contains("=&lt;b&gt;it"));
    assert!(desk.read("r.md").contains(r"it's\|"));
    let header = &desk.lines("r.jsonl")[0];
    let words = shlex::split(header["repeat"].as_str().unwrap()).unwrap();
    let repeated = planned(
        "run",
        &Vec::from_iter(words[2..].iter().map(String::as_str)),
    );
    assert_eq!(json!(repeated), header["plan"]["cases"]);
    let saved = desk.read("r.jsonl");
    desk.write("r.jsonl", &saved[..saved.rfind("{\"sample\"").unwrap()]);
    desk.refuses(
        2,
        "run -n 2 --resume -o r.jsonl --case other:tls=1.2",
        "another plan",
    );
    let cases = desk.expect(0, "run --resume -o r.jsonl --json").cases();
    assert_eq!(cases[1]["name"], name);
    assert_eq!(cases[1]["transport"], "tcp");
    assert_eq!(cases[1]["samples"]["ok"], 2);
}

#[test]
fn a_saved_setting_that_the_build_does_not_know_is_never_read_as_plaintext() {
    let desk = Desk::new();
    for (key, value) in [
        ("tls", "1.4"),
        ("key_type", "sqisign"),
        ("link_mode", "radio"),
        ("protocol", "sctp"),
    ] {
        desk.sample("r.jsonl", |line| {
            if let Some(settings) = line.pointer_mut("/plan/cases/1/settings") {
                settings[key] = value.into();
            }
        });
        desk.refuses(1, "report r.jsonl", &format!("\"{key}\": \"{value}\""));
    }
}

//! Naming, comparing and recording TLS libraries, with the two that are built in.

use serde_json::{Value, json};

use super::summary::{assert_mentions, number, run};
use crate::support::{self, Folder, Serve, list};

#[test]
fn several_libraries_make_the_same_two_handshakes_and_say_how_their_hellos_differ() {
    let summary = run("--library openssl,rustls").succeeds();
    assert_eq!(
        summary.each_tls("/library/name"),
        ["openssl", "rustls", "openssl", "rustls"]
    );
    assert_eq!(summary.each_tls("/server_library/name"), ["openssl"; 4]);
    assert_eq!(summary.each_tls("/baseline"), [0; 4]);
    assert!(summary.cases[0]["library"].is_null());
    let agreed = summary.each_tls("/negotiated");
    assert_eq!((&agreed[0], &agreed[2]), (&agreed[1], &agreed[3]));
    let findings = summary.json["findings"].to_string();
    for case in summary.tls_cases() {
        let (name, hello) = (
            &case["library"]["name"],
            case.message("client", "ClientHello").unwrap(),
        );
        assert_mentions(
            &findings,
            &[&format!(
                "{} sends {} B",
                name.as_str().unwrap(),
                hello["bytes"]
            )],
        );
        assert_mentions(
            &case["unavailable"]["stack_peak_bytes"].to_string(),
            &["Mbed TLS"],
        );
    }
    assert_mentions(&findings, &["encrypt_then_mac"]);
}

#[test]
fn labs_that_renew_tickets_differently_are_said_to() {
    let flags = "--server-library openssl,rustls --tls 1.3 --connection full,resumed";
    let findings = run(flags).succeeds().json["findings"].to_string();
    assert_mentions(
        &findings,
        &["After a resumed TLS 1.3", "openssl sends 1; rustls sends 2"],
    );
    assert!(!findings.contains("After a full"), "{findings}");
}

#[test]
fn a_full_handshake_for_resumption_by_id_has_no_ticket() {
    let flags = "--library openssl,rustls --server-library openssl,rustls --resume-by id";
    for case in run(flags).succeeds().tls_cases() {
        assert_eq!(case.samples(), [2, 0, 0], "{}", case["errors"]);
        assert!(case.message("server", "NewSessionTicket").is_none());
    }
}

#[test]
fn a_baseline_matches_a_case_that_leaves_the_setting_at_its_default() {
    for (flags, rule) in [
        (["a: tls=1.3", "b: library=rustls"], "library=openssl"),
        (
            ["a: tls=1.3", "b: server-library=rustls"],
            "server-library=OpenSSL",
        ),
        (["a: tls=1.3", "b: chain-depth=2"], "chain-depth=1"),
        (["a: tls=1.3", "b: max-fragment=512"], "max-fragment=off"),
    ] {
        let cases = run(format!("--baseline {rule}")).with("--case", flags[0]);
        let summary = cases.with("--case", flags[1]).succeeds();
        let baseline = number(&summary.last()["baseline"]) as usize;
        assert_eq!(summary.cases[baseline]["name"], "a", "{rule}");
    }
}

#[test]
fn what_a_library_lacks_is_skipped_by_name_or_is_an_error() {
    let summary = run("--library openssl,rustls --cipher AES128-SHA").succeeds();
    assert_eq!(summary.each_tls("/library/name"), ["openssl"]);
    let lack = "rustls has no TLS_RSA_WITH_AES_128_CBC_SHA as a";
    assert_mentions(summary.warning("skipped").unwrap(), &[lack, "client"]);
    let refusal = run("--server-library rustls --cipher AES128-SHA").is_refused();
    assert_mentions(&refusal, &["no case is possible", "rustls", "server"]);
}

#[test]
fn wrong_names_and_paths_are_refused() {
    for (flags, reason) in [
        ("--library gnutls", "mbedtls=DIR"),
        ("--library rustls=/opt", "built in"),
        ("--library mbedtls=", "empty"),
        ("--library mbedtls=/no/such/folder", "/no/such/folder"),
        ("--library rustls --library-config small.h", "source tree"),
        ("--max-fragment 300", "4096"),
        (
            "https://localhost:1/ --server-library rustls",
            "sets up the lab",
        ),
    ] {
        assert_mentions(&run(flags).is_refused(), &[reason]);
    }
}

#[test]
fn every_output_and_a_later_report_name_the_builds() {
    let folder = Folder::new();
    let [saved, csv, html] = ["run.jsonl", "run.csv", "run.html"].map(|name| folder.path(name));
    let flags = "--tls 1.3 --library rustls --server-library openssl,rustls";
    let summary = run(flags).with("-o", &saved).succeeds();
    let report = support::run(&["report", &saved, "--csv", &csv, "--html", &html]);
    let version = summary.last()["library"]["version"].as_str().unwrap();
    for text in [&report.stdout, &folder.read("run.html")] {
        assert_mentions(text, &[&format!("rustls {version}"), "heap", "aws-lc"]);
    }
    let table = folder.read("run.csv");
    let rows = Vec::from_iter(table.lines().map(|line| Vec::from_iter(line.split(','))));
    let row = rows.iter().find(|row| row[1] == "2").unwrap();
    let cell = |name| row[rows[0].iter().position(|it| *it == name).unwrap()];
    assert_eq!(cell("server_library_version"), version);
    assert_eq!(
        cell("heap_peak_bytes").parse(),
        Ok(summary.last().mean("heap_peak_bytes"))
    );

    let older = folder.write(
        "older.jsonl",
        folder.read("run.jsonl").replace(version, "0.1.2"),
    );
    let diff = support::run(&["diff", &older, &saved, "--json"]).json();
    assert_mentions(
        support::warning(&diff, "environment_differs"),
        &["was rustls 0.1.2"],
    );
    assert_eq!(
        diff["cases"][1]["new_libraries"]["library"],
        summary.last()["library"]
    );
}

#[test]
fn load_a_remote_lab_and_a_real_server_record_their_libraries() {
    let serve = Serve::start(&[]);
    let lab = format!(
        "--lab 127.0.0.1:{} --token {}",
        serve.control_port, serve.token
    );
    let line = format!("load {lab} --tls 1.3 --server-library rustls -n 1 --window 50ms --json");
    let case = support::run_line(&line).cases().pop().unwrap();
    assert_eq!(
        [&case["library"]["name"], &case["server_library"]["name"]],
        ["openssl", "rustls"]
    );
    let real = run(format!(
        "tls://localhost:{} -k --library rustls",
        serve.https_port
    ))
    .succeeds();
    assert_eq!(real.last()["library"], case["server_library"]);
    assert_eq!(real.last().get("server_library"), Some(&Value::Null));
}

#[test]
fn a_released_file_gets_its_library_and_a_later_setting_is_not_passed_over() {
    let sample = include_str!("../store/samples/format-1.jsonl");
    let later = sample.replacen(r#""offer":"#, r#""later_setting":7,"offer":"#, 1);
    let file = support::file_holding(later);
    let summary = support::run(&["report", file.to_str().unwrap(), "--json"]).json();
    assert_mentions(
        support::warning(&summary, "unknown_setting"),
        &["later_setting"],
    );
    let version = summary["cases"][1]["library"]["version"].as_str().unwrap();
    assert_eq!(
        summary["environment"]["library_version"],
        format!("OpenSSL {version}")
    );
}

#[test]
fn the_list_says_what_each_library_can_do_or_why_it_is_missing() {
    let mut command = support::tlscost();
    command
        .args(["list", "libraries", "--json"])
        .env("CC", "/no/such/compiler");
    let listing = support::Running::start(&mut command).finish().json();
    let [openssl, rustls, mbedtls, _] = list(&listing["values"]) else {
        panic!("{listing}");
    };
    assert_eq!(openssl["server"]["cert_compression"], json!([]));
    assert_eq!(rustls["client"]["tls"], json!(["1.2", "1.3"]));
    assert_eq!(mbedtls["available"], false);
    assert_mentions(mbedtls["reason"].as_str().unwrap(), &["compiler", "gcc"]);
}

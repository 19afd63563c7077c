//! `advise URL`, and the protection that advice gives up.

use std::thread;

use serde_json::Value;

use super::{
    ONE, POLICY, advise_under, answer, assert_says, bytes, choice, lines, row_for, rows, strings,
};
use crate::peers::Config;
use crate::peers::nginx::Nginx;
use crate::support::{self, Serve};

/// nginx as it comes, with a file of 100 B.
fn stock_nginx(extra: &str) -> (Nginx, String) {
    let nginx = Nginx::start(&Config {
        advised: Some(format!("ssl_protocols TLSv1.2 TLSv1.3; {extra}")),
        ..Config::default()
    });
    nginx.site.write("www/file", "x".repeat(100));
    let url = nginx.https("/file");
    (nginx, url)
}

fn url_of(lab: &Serve) -> String {
    format!("https://127.0.0.1:{}/get_response?size=100", lab.https_port)
}

fn changes(summary: &Value) -> Vec<&str> {
    let findings = strings(&summary["findings"]);
    let list = (findings.into_iter()).find_map(|text| text.strip_prefix("One change at a time: "));
    list.map_or(Vec::new(), |list| list.split("; ").collect())
}

fn given_up(summary: &Value) -> Vec<&str> {
    strings(&summary["advice"]["ranking"][0]["gives_up"])
}

#[test]
#[ignore = "needs nginx"]
fn five_runs_give_one_answer_on_a_busy_machine() {
    let (nginx, url) = stock_nginx("");
    let policy = "versions = '1.3 1.2'\ngroups = 'X25519:X25519MLKEM768'\nkey_types = 'ecdsa-p256:rsa-2048'\n\
        ciphers = 'TLS_AES_128_GCM_SHA256:TLS_CHACHA20_POLY1305_SHA256:ECDHE-ECDSA-AES128-GCM-SHA256'";
    let policy = nginx.site.write("policy.toml", policy);
    for flags in ["", "--minimise bytes --every 1d -n 6 --warmup 0"] {
        // All at once, so that each run is the others' load.
        let choices = thread::scope(|scope| {
            let run = || {
                let words = format!("advise --json -k {url} --policy {policy} {flags}");
                let summary = support::run(&Vec::from_iter(words.split_whitespace())).json();
                (
                    choice(&summary).clone(),
                    summary["advice"]["configuration"].clone(),
                )
            };
            [(); 5]
                .map(|()| scope.spawn(run))
                .map(|run| run.join().unwrap())
        });
        assert!(
            choices.iter().all(|other| *other == choices[0]),
            "{:?}",
            choices.each_ref().map(|(settings, _)| settings.to_string())
        );
        let kind = if flags.is_empty() {
            "kept-alive"
        } else {
            "full"
        };
        assert_eq!(choices[0].0["connection"], kind);
    }
}

#[test]
#[ignore = "needs nginx"]
fn each_change_is_named_once_and_with_its_price() {
    let (_nginx, url) = stock_nginx("");
    let summary = advise_under(
        "intermediate",
        &format!("-k {url} --minimise bytes --every 1d"),
    );
    let changes = changes(&summary);
    let older = Vec::from_iter(
        changes
            .iter()
            .filter(|change| change.starts_with("TLS 1.2")),
    );
    assert!(older.len() == 1 && changes.len() == 2, "{changes:?}");
    assert_says(older[0], "TLS 1.2 with ChaCha20 saves");
    assert_says(older[0], "but gives up TLS 1.3");
    assert_eq!(given_up(&summary), ["tls13"]);
    assert_says(&lines(&summary, "nginx"), "ssl_protocols TLSv1.2 TLSv1.3;");
}

#[test]
#[ignore = "needs nginx"]
fn the_servers_own_ticket_lifetime_holds() {
    let (_nginx, url) = stock_nginx("");
    let flags = format!("-k {url} --minimise bytes --every 30min --chain-size 4KB");
    let resumes =
        |summary: &Value| rows(summary).any(|row| row["settings"]["connection"] == "resumed");
    let summary = advise_under(POLICY, &flags);
    assert!(!resumes(&summary));
    assert_says(
        &summary["advice"]["assumptions"].to_string(),
        "A ticket lasts 5min",
    );

    let summary = advise_under(POLICY, &format!("{flags} --ticket-lifetime 2h"));
    assert!(resumes(&summary));
    assert_says(&answer(&summary), "tickets last 5min");
    assert_says(&answer(&summary), "raise that to 2h");

    let (_nginx, url) = stock_nginx("ssl_session_tickets off;");
    let summary = advise_under(POLICY, &format!("-k {url} --minimise bytes"));
    assert_says(&answer(&summary), "resumes no session today");
}

#[test]
#[ignore = "needs nginx"]
fn a_server_that_asks_for_a_certificate_is_not_quietly_relieved_of_it() {
    let (_nginx, url) = stock_nginx("ssl_verify_client optional; ssl_client_certificate ca.pem;");
    let summary = advise_under(ONE, &format!("-k {url} --minimise bytes"));
    assert_eq!(given_up(&summary), ["client_authentication"]);
    let summary = advise_under(ONE, &format!("-k {url} --minimise bytes --auth mutual"));
    assert!(given_up(&summary).is_empty());
    assert_eq!(row_for(&summary, "today")["settings"]["auth"], "mutual");
}

#[test]
fn todays_chain_is_counted_and_its_post_quantum_group_is_not_quietly_dropped() {
    let lab = Serve::start(&["--group", "X25519MLKEM768", "--chain-size", "5KB"]);
    let url = url_of(&lab);
    let summary = advise_under("modern", &format!("-k {url} --minimise bytes --every 1d"));
    let run = support::measure(&["-k", &url, "-n", "2"]);
    let counted = support::mean(&run["cases"][0], "total_bytes") + 364.0;
    let today = bytes(row_for(&summary, "today"));
    assert!((today / counted - 1.0).abs() < 0.02, "{today} {counted}");
    assert_eq!(choice(&summary)["chain_size"], 5000);

    assert_eq!(given_up(&summary), ["post_quantum"]);
    assert_says(&answer(&summary), "It gives up post-quantum protection");
    assert_says(changes(&summary)[0], "X25519 saves 2,2");
    assert_says(changes(&summary)[0], "but gives up post-quantum protection");
    assert_says(
        &lines(&summary, "nginx"),
        "ssl_ecdh_curve X25519MLKEM768:X25519:",
    );
}

#[test]
fn a_post_quantum_certificate_is_not_quietly_dropped() {
    let lab = Serve::start(&["--group", "X25519MLKEM768", "--key-type", "ml-dsa-44"]);
    let flags = format!("-k {} --minimise bytes --every 1d", url_of(&lab));
    let summary = advise_under("post-quantum", &flags);
    assert_eq!(choice(&summary)["key_type"], "ecdsa-p256");
    assert_eq!(given_up(&summary), ["post_quantum"]);
}

#[test]
fn advice_names_each_protection_that_it_gives_up() {
    let old = |suite| {
        format!("versions = 1.2\nciphers = '{suite}'\ngroups = 'X25519'\nkey_types = 'rsa-2048'")
    };
    let (ephemeral, fixed) = (old("ECDHE-RSA-AES128-GCM-SHA256"), old("AES128-GCM-SHA256"));
    let bytes = |flags| format!("--minimise bytes {flags}");
    for (policy, flags, lost, words) in [
        (ONE, bytes("--every 1d"), &[][..], ""),
        (&ephemeral, bytes("--every 1d"), &["tls13"], "TLS 1.3"),
        (
            &fixed,
            bytes("--every 1d"),
            &["tls13", "forward_secrecy"],
            "forward secrecy",
        ),
        (
            &ephemeral,
            bytes("--connection-lifetime 1s"),
            &["tls13", "forward_secrecy"],
            "forward secrecy",
        ),
        (
            ONE,
            bytes("--auth mutual,server"),
            &["client_authentication"],
            "client authentication",
        ),
        (
            ONE,
            super::settings::EARLY_DATA.to_owned(),
            &["replay"],
            "protection from replay",
        ),
    ] {
        let summary = advise_under(policy, &flags);
        assert_eq!(given_up(&summary), lost, "{flags}");
        let is_said = answer(&summary).contains(&format!("It gives up {words}"));
        assert_eq!(is_said, !lost.is_empty(), "{}", answer(&summary));
    }
}

#[test]
fn dhe_keeps_to_the_sizes_that_the_policy_names() {
    let policy = "versions = 1.2\nciphers = 'DHE-RSA-AES128-GCM-SHA256'\n\
        groups = 'X25519:ffdhe3072'\nkey_types = 'rsa-2048'";
    let summary = advise_under(policy, "--minimise bytes --every 1d -n 1");
    assert_eq!(choice(&summary)["dh_bits"], 3072);
}

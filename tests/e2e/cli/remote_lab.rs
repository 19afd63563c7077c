//! `run --lab`, which drives a `serve` over its control channel.

use std::io::Write;
use std::net::TcpStream;

use super::summary::{assert_mentions, run};
use crate::support::{self, CountingRelay, Running, Serve, file_holding};

fn lab(port: u16, token: &str) -> String {
    format!("--lab 127.0.0.1:{port} --token {token}")
}

#[test]
fn a_remote_lab_runs_the_same_cases_as_a_local_one() {
    let serve = Serve::start(&[]);
    let flags = "--tls 1.2,1.3 --auth server,mutual,psk --connection full,resumed";
    let remote = run(format!("{} {flags}", lab(serve.control_port, &serve.token))).succeeds();
    let local = run(flags).succeeds();
    assert_eq!(
        remote.each_tls("/negotiated"),
        local.each_tls("/negotiated")
    );
    assert!(remote.last().mean("server_cpu_s") > 0.0);
    assert!(remote.json["lab_environment"]["library_version"].is_string());
}

#[test]
fn the_token_may_be_chosen_and_may_come_from_the_environment() {
    let token = "000102030405060708090a0b0c0d0e0f";
    let serve = Serve::start(&["--token", token]);
    let flags = run(format!(
        "--lab 127.0.0.1:{} --tls 1.3 --json",
        serve.control_port
    ));
    let outcome = Running::start(
        support::tlscost()
            .args(flags.args())
            .env("TLSCOST_TOKEN", token),
    )
    .finish();
    assert_eq!(outcome.status, 0, "{outcome:?}");
    assert!(!format!("{outcome:?}").contains(token));
    assert_mentions(&flags.is_refused(), &["--token"]);
}

#[test]
fn a_wrong_token_or_junk_is_turned_away_and_the_lab_carries_on() {
    let serve = Serve::start(&[]);
    let outcome = run(lab(serve.control_port, &"0".repeat(32))).outcome();
    assert_eq!(outcome.status, 1, "{outcome:?}");
    assert_mentions(&outcome.stderr, &["token"]);
    let connect = || TcpStream::connect(("127.0.0.1", serve.control_port)).unwrap();
    connect().write_all(b"{\"hello\":1}\n").unwrap();
    let _silent = connect();
    run(format!(
        "{} --tls 1.3",
        lab(serve.control_port, &serve.token)
    ))
    .succeeds();
}

#[test]
fn the_control_channel_shows_no_plaintext() {
    let serve = Serve::start(&[]);
    let relay = CountingRelay::start(serve.control_port);
    run(format!(
        "{} --group X25519 --auth mutual",
        lab(relay.port, &serve.token)
    ))
    .succeeds();
    let seen: Vec<u8> = relay
        .transcripts()
        .into_iter()
        .flat_map(|(sent, received)| [sent, received].concat())
        .collect();
    assert!(seen.len() > 1000);
    let digits = |at| u8::from_str_radix(&serve.token[at..at + 2], 16).unwrap();
    let raw_token: Vec<u8> = (0..32).step_by(2).map(digits).collect();
    for secret in [
        serve.token.as_bytes(),
        &raw_token,
        b"X25519",
        b"mutual",
        b"BEGIN ",
        b"localhost",
    ] {
        assert!(
            !seen.windows(secret.len()).any(|window| window == secret),
            "{}",
            secret.escape_ascii()
        );
    }
}

#[test]
fn an_openssl_option_that_reads_a_file_does_not_reach_the_lab() {
    let serve = Serve::start(&[]);
    let own = super::peer::self_signed("planted", 1);
    let pem = [
        own.certificate.to_pem().unwrap(),
        own.key.private_key_to_pem_pkcs8().unwrap(),
    ];
    let file = file_holding(pem.concat());
    let outcome = run(format!(
        "{} --tls 1.3 -k --json",
        lab(serve.control_port, &serve.token)
    ))
    .with(
        "--openssl-option",
        format!("Certificate={}", file.display()),
    )
    .with("--openssl-option", format!("PrivateKey={}", file.display()))
    .outcome();
    assert!(matches!(outcome.status, 0 | 2), "{outcome:?}");
    assert!(
        !outcome.stdout.contains("planted"),
        "the lab served a certificate from its disk"
    );
}

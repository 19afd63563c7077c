//! Wrong usage exits with 2, names the value and says what would be right.

use tempfile::TempDir;

use super::peer::{HELLO, Peer};
use super::summary::{assert_mentions, run};
use crate::support::{self, file_holding};

#[test]
fn a_wrong_value_is_named_beside_the_right_ones() {
    for (flag, wrong, right) in [
        ("--tls", "1.4", "1.3"),
        ("--cipher", "AES128-SHAH", "AES128-SHA,"),
        ("--group", "X25518", "X25519MLKEM768"),
        ("--connection", "warm", "kept-alive"),
        ("--resume-by", "cookie", "ticket"),
        ("--auth", "both", "mutual"),
        ("--key-type", "rsa-1", "ml-dsa-44"),
        ("--dh-bits", "1000", "2048"),
        ("--protocol", "spdy", "http1"),
        ("--direction", "sideways", "down"),
        ("--size", "10parsecs", "KiB"),
        ("--timeout", "57", "ms"),
        ("--record-size", "16385", "384"),
    ] {
        assert_mentions(
            &run(format!("{flag} {wrong}")).is_refused(),
            &[wrong, right],
        );
    }
}

#[test]
fn values_out_of_range_are_refused() {
    for flags in [
        "-n 0",
        "--timeout 0s",
        "--timeout 1e400s",
        "--duration NaNs",
        "--size=-1",
        "--size 1099511627777",
        "--size 99999999999999999999999",
        "--size 2KiB..1KiB:1",
        "--size 1..10:0",
        "--size 1..1GiB:1",
        "--record-size 0",
        "--chain-size 10MB",
        "--openssl-option NoEqualsSign",
        "--psk xyz --auth psk",
    ] {
        run(flags).is_refused();
    }
}

#[test]
fn the_limit_on_cases_is_stated() {
    let message = run("--size 1..9000:1 --tls 1.2,1.3").is_refused();
    assert_mentions(&message.replace(',', ""), &["20000"]);
}

#[test]
fn settings_that_cannot_be_met_are_never_passed_over() {
    for (flags, named) in [
        ("--openssl-option Nonsense=1", "Nonsense"),
        ("--chain-size 17", "17"),
    ] {
        let outcome = run(flags).outcome();
        assert!(matches!(outcome.status, 1 | 2), "{outcome:?}");
        assert_mentions(&outcome.stderr, &[named]);
    }
}

#[test]
fn a_bad_request_is_refused_before_any_connection() {
    let peer = Peer::replying(HELLO);
    run(format!("ftp://127.0.0.1:{}/", peer.port)).is_refused();
    run(format!("{} --key-type rsa-2048", peer.url)).is_refused();
    for (flag, value) in [
        ("-H", "no colon"),
        ("-H", "A: b\r\nC: d"),
        ("-X", "GET /other"),
        ("--resolve", "nonsense"),
    ] {
        run(&peer.url).with(flag, value).is_refused();
    }
    assert!(peer.requests().is_empty());
}

#[test]
fn a_missing_or_unusable_file_is_named() {
    let (peer, directory) = (Peer::https(HELLO), TempDir::new().unwrap());
    let (missing, junk) = (directory.path().join("missing"), file_holding("junk\n"));
    for flag in ["--cacert", "--cert", "--cipher-file"] {
        for path in [&*missing, &*junk] {
            let outcome = run(&peer.url).with(flag, path).outcome();
            assert!(matches!(outcome.status, 1 | 2), "{flag}: {outcome:?}");
            assert_mentions(&outcome.stderr, &[path.to_str().unwrap()]);
        }
    }
}

#[test]
fn serve_takes_one_value_for_each_setting() {
    let ports = [
        "--http-port",
        "0",
        "--https-port",
        "0",
        "--control-port",
        "0",
    ];
    for flags in [["--tls", "1.2,1.3"], ["--token", "short"]] {
        let outcome = support::run(&[&["serve"][..], &ports, &flags].concat());
        assert_eq!(outcome.status, 2, "{outcome:?}");
    }
}

#[test]
fn help_lists_the_flags() {
    let help = support::run(&["run", "--help"]).stdout;
    let flags = "--tls --cipher --cipher-file --group --connection --resume-by --auth --record-size \
        --openssl-option --key-type --dh-bits --chain-size --protocol --size --direction \
        --server-delay --data-binary --cacert --cert --key --resolve --sni --psk --psk-identity \
        --warmup --duration --seed --timeout --baseline --lab --token --json";
    assert_mentions(&help, &flags.split(' ').collect::<Vec<_>>());
}

//! Which case is compared with which, and how.

use super::peer::{HELLO, Peer, redirect_to, reply_with_body};
use super::summary::{assert_mentions, assert_near, number, run};

#[test]
fn a_baseline_matches_its_case_in_all_but_tls_and_comes_first() {
    let summary =
        run("--tls 1.2,1.3 --size 1,2000 --direction down,up --connection resumed,kept-alive")
            .succeeds();
    assert_eq!(summary.tls_cases().len(), 16);
    for case in summary.tls_cases() {
        assert!(number(&case["baseline"]) < number(&case["id"]));
        let baseline = &summary.cases[number(&case["baseline"]) as usize];
        assert!(!baseline.is_tls());
        let (ours, theirs) = (&case["settings"], &baseline["settings"]);
        assert!(
            ["size", "direction", "protocol"]
                .iter()
                .all(|key| ours[key] == theirs[key])
        );
        assert_eq!(
            ours["connection"] == "kept-alive",
            theirs["connection"] == "kept-alive"
        );
    }
}

#[test]
fn cost_is_case_minus_baseline_with_an_interval() {
    let summary = run("--tls 1.3 -n 10").succeeds();
    let (plaintext, case) = (&summary.cases[0], summary.last());
    let bytes = &case["cost"]["received_bytes"];
    let (ours, theirs) = (
        case.mean("received_bytes"),
        plaintext.mean("received_bytes"),
    );
    assert_near(number(&bytes["difference"]), ours - theirs, 1e-6);
    assert_near(number(&bytes["ratio"]), ours / theirs, 1e-9);
    assert!(bytes["resolved"] == true && bytes["estimator"] == "mean" && bytes["pairs"] == 10);
    let time = &case["cost"]["total_s"];
    assert_eq!(time["estimator"], "median");
    assert!(
        ["low", "difference", "high"]
            .map(|field| number(&time[field]))
            .is_sorted()
    );
    let handshake = &case["cost"]["handshake_s"];
    assert_near(
        number(&handshake["difference"]),
        case.figure("handshake_s", "median"),
        1e-9,
    );
    assert!(handshake["ratio"].is_null());
}

#[test]
fn under_six_pairs_there_is_no_interval() {
    let summary = run("--tls 1.3 -n 5").succeeds();
    let cost = &summary.last()["cost"]["received_bytes"];
    assert!(
        cost["low"].is_null() && cost["high"].is_null() && cost["resolved"] == false,
        "{cost}"
    );
}

#[test]
fn the_baseline_flag_prices_one_group_against_another() {
    let summary = run("--group X25519MLKEM768,X25519 --baseline group=X25519").succeeds();
    let case_of = |group: &str| {
        summary
            .cases
            .iter()
            .find(|case| case["settings"]["group"] == group)
            .unwrap()
    };
    let (hybrid, classical) = (case_of("X25519MLKEM768"), case_of("X25519"));
    assert_eq!(hybrid["baseline"], classical["id"]);
    assert!(number(&classical["id"]) < number(&hybrid["id"]));
    assert_eq!(
        hybrid["cost"]["handshake_sent_bytes"]["difference"]
            .as_f64()
            .map(|bytes| bytes > 1100.0),
        Some(true)
    );
}

#[test]
fn a_baseline_flag_that_matches_no_case_is_wrong_usage() {
    assert_mentions(
        &run("--group X25519 --baseline group=P-384").is_refused(),
        &["P-384"],
    );
    assert_mentions(&run("--baseline colour=red").is_refused(), &["colour"]);
}

#[test]
fn the_plaintext_url_is_the_baseline_wherever_it_is_given() {
    let (secure, plain) = (Peer::https(HELLO), Peer::replying(HELLO));
    let summary = run(format!("{} {} -k", secure.url, plain.url)).succeeds();
    assert!(!summary.cases[0].is_tls());
    assert_eq!(summary.last()["baseline"], 0);
    assert_eq!(summary.warning("no_baseline"), None);
}

#[test]
fn without_plaintext_the_first_case_is_the_baseline_and_a_lone_case_has_none() {
    let peer = Peer::https(HELLO);
    let pair = run(format!("{} -k --tls 1.2,1.3", peer.url)).succeeds();
    assert_eq!(
        (pair.cases.len(), number(&pair.last()["baseline"])),
        (2, 0.0)
    );
    let lone = run(format!("{} -k", peer.url)).succeeds();
    assert_eq!(lone.cases.len(), 1);
    assert!(lone.last()["baseline"].is_null() && lone.last()["cost"].is_null());
}

#[test]
fn plaintext_that_redirects_or_differs_in_size_is_no_baseline() {
    let secure = Peer::https(reply_with_body(50_000));
    for (reply, reason) in [
        (redirect_to(&secure.url), "redirect"),
        (reply_with_body(200), "200"),
    ] {
        let plain = Peer::replying(reply);
        let summary = run(format!("{} {} -k", secure.url, plain.url)).exits(0);
        assert!(summary.last()["cost"].is_null(), "{reason}");
        assert_mentions(summary.warning("no_baseline").unwrap(), &[reason]);
    }
}

#[test]
fn plaintext_that_is_not_the_baseline_is_a_row_of_the_table() {
    let flags = "--group X25519,P-256 --baseline group=X25519";
    let args = Vec::from_iter(["run", "-n", "1"].into_iter().chain(flags.split(' ')));
    let text = crate::support::run(&args).stdout;
    assert!(
        text.contains("absolute") && !text.contains("share"),
        "{text}"
    );
}

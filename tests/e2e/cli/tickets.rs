//! `--tickets`.

use serde_json::Value;

use super::summary::{assert_mentions, run};
use crate::support::{list, mean, run_line};

fn tickets(case: &Value) -> Vec<f64> {
    let sent = list(&case["messages"]).iter();
    let tickets = sent.filter(|message| message["name"] == "NewSessionTicket");
    Vec::from_iter(tickets.map(|ticket| ticket["bytes"].as_f64().unwrap()))
}

#[test]
fn the_lab_sends_as_many_as_asked_and_each_is_paid_for() {
    const RECORD_OVERHEAD: f64 = 22.0;
    let summary = run("--tickets 0,1,5 --key-type ed25519").succeeds();
    assert_eq!(summary.each_tls("/settings/tickets"), [0, 1, 5]);
    let cases = summary.tls_cases();
    let without = mean(cases[0], "received_bytes");
    for (case, count) in cases.iter().zip([0, 1, 5]) {
        let sent = tickets(case);
        assert_eq!(sent.len(), count);
        let bytes: f64 = sent.iter().map(|bytes| bytes + RECORD_OVERHEAD).sum();
        assert_eq!(mean(case, "received_bytes") - without, bytes);
    }
}

#[test]
fn a_count_that_cannot_be_had_is_skipped_with_its_reason() {
    for (flags, kept, reason) in [
        ("--tls 1.2 --tickets 0,1,2", &[0, 1][..], "before TLS 1.3"),
        ("--auth psk --tickets 0,1,2", &[0, 1], "--auth psk"),
        ("--resume-by id --tickets 0,1", &[0], "--resume-by id"),
    ] {
        let summary = run(flags).succeeds();
        let sent = Vec::from_iter(summary.tls_cases().iter().map(|case| tickets(case).len()));
        assert_eq!(sent, kept, "{flags}");
        assert_mentions(summary.warning("skipped").unwrap(), &[reason]);
    }
}

#[test]
fn resumption_needs_a_ticket_or_a_session_id() {
    let summary = run("--connection resumed --tickets 0,1").succeeds();
    assert_eq!(summary.each_tls("/settings/tickets"), [1]);
    assert_mentions(summary.warning("skipped").unwrap(), &["no ticket"]);
    let by_id = run("--connection resumed --resume-by id --tickets 0").succeeds();
    assert_eq!(by_id.each_tls("/negotiated/resumed"), [true]);
}

#[test]
fn a_count_does_not_go_with_a_flag_that_would_override_it() {
    for option in ["NumTickets=1", "Options=-SessionTicket"] {
        let error = run(format!("--tickets 3 --openssl-option {option}")).is_refused();
        assert_mentions(&error, &["--tickets", "--openssl-option"]);
    }
    // The folder cannot be made, so a server that took these flags would still end.
    let serve = run_line("serve --connection full --tickets 3 --state-dir /dev/null/lab");
    assert_eq!(serve.status, 2, "{}", serve.stderr);
    assert_mentions(&serve.stderr, &["sends no ticket"]);
}

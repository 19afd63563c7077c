//! A resumed figure stands only on connections that did resume.

use std::io::{self, Read, Write};
use std::net::TcpStream;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::thread;
use std::time::Duration;

use super::peer::{self, HELLO, Peer, self_signed};
use super::summary::run;
use crate::support::Serve;

#[test]
fn tickets_and_session_ids_both_resume() {
    let summary = run("--tls 1.0,1.2 --connection resumed --resume-by ticket,id -n 5").succeeds();
    assert_eq!(summary.each_tls("/negotiated/resumed"), [true; 4]);
    let hello = |index: usize| summary.tls_cases()[index].mean("handshake_sent_bytes");
    assert_eq!(
        summary.each_tls("/settings/resume_by"),
        ["ticket", "id", "ticket", "id"]
    );
    assert!(
        hello(2) > hello(3) + 100.0,
        "a ticket is longer than a session ID"
    );
    assert!(
        summary
            .tls_cases()
            .iter()
            .all(|case| case.message("server", "Certificate").is_none())
    );
}

#[test]
fn early_data_is_accepted_and_is_not_counted_as_handshake() {
    let summary = run("--connection 0rtt --direction up --size 100,8000").succeeds();
    assert_eq!(summary.each_tls("/negotiated/early_data"), [true; 2]);
    let handshakes = summary.each_tls("/metrics/handshake_sent_bytes/mean");
    assert_eq!(handshakes[0], handshakes[1]);
}

#[test]
fn a_late_ticket_is_waited_for() {
    let context = self_signed("late", 1).server_context().build();
    let peer = Peer::start("tls", move |stream| {
        peer::answer_in_tls(
            &context,
            LateTickets {
                stream,
                flights: 0,
                has_read: false,
            },
            HELLO,
        )
    });
    let summary = run(format!(
        "{} -k --tls 1.3 --connection resumed -n 20",
        peer.url
    ))
    .succeeds();
    assert_eq!(summary.last().samples(), [20, 0, 0]);
    assert_eq!(summary.last()["negotiated"]["resumed"], true);
}

#[test]
fn with_tickets_off_there_is_no_resumed_figure() {
    let serve = Serve::start(&["--connection", "full"]);
    let url = format!("https://127.0.0.1:{}/get_response?size=1", serve.https_port);
    let summary = run(format!("{url} -k --tls 1.2,1.3 --connection full,resumed")).exits(1);
    for case in &summary.cases {
        if case["settings"]["connection"] == "full" {
            assert_eq!(case.samples(), [2, 0, 0]);
            continue;
        }
        assert_eq!(case.samples()[0], 0);
        assert!(case["metrics"]["total_s"].is_null() && case["cost"]["total_s"].is_null());
        let message = case["errors"][0]["message"].as_str().unwrap();
        assert!(
            message.contains("ticket") || message.contains("resum"),
            "{message}"
        );
    }
}

#[test]
fn single_use_tickets_resume_every_time() {
    // A server that takes early data accepts each ticket once.
    let serve = Serve::start(&["--connection", "0rtt"]);
    let target = format!("tls://127.0.0.1:{}", serve.https_port);
    let summary = run(format!("{target} -k --connection resumed -n 100")).succeeds();
    assert_eq!(summary.last().samples(), [100, 0, 0]);
    let resumed = (0..101).filter(|_| serve.next_connection()["negotiated"]["resumed"] == true);
    assert_eq!(resumed.count(), 100);
}

#[test]
fn handshakes_that_did_not_resume_are_kept_out_of_the_figures() {
    // Two servers behind one address, with ticket keys of their own.
    let identity = self_signed("pair", 1);
    let servers = [
        identity.server_context().build(),
        identity.server_context().build(),
    ];
    let arrivals = AtomicUsize::new(0);
    let peer = Peer::start("https", move |stream| {
        let server = &servers[arrivals.fetch_add(1, Ordering::SeqCst) / 4 % 2];
        peer::answer_in_tls(server, stream, HELLO)
    });
    let summary = run(format!("{} -k --connection resumed -n 10", peer.url)).exits(0);
    let [ok, failed, mismatched] = summary.last().samples();
    assert!(ok > 0 && failed == 0 && mismatched > 0 && ok + mismatched == 10);
    assert_eq!(summary.last().figure("total_s", "n"), ok as f64);
    assert!(summary.warning("mismatched_samples").is_some());
}

#[test]
fn a_server_without_early_data_gives_no_0rtt_figure() {
    let peer = Peer::https(HELLO);
    let summary = run(format!("{} -k --connection 0rtt", peer.url)).exits(1);
    assert_eq!(summary.last().samples()[0], 0);
}

/// Holds back a TLS 1.3 server's second flight, which is its tickets.
struct LateTickets {
    stream: TcpStream,
    flights: u32,
    has_read: bool,
}

impl Read for LateTickets {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.has_read = true;
        self.stream.read(buffer)
    }
}

impl Write for LateTickets {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        if std::mem::take(&mut self.has_read) {
            self.flights += 1;
            if self.flights == 2 {
                thread::sleep(Duration::from_millis(50));
            }
        }
        self.stream.write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.stream.flush()
    }
}

#[test]
fn early_data_saves_no_bytes_over_resumption() {
    let summary = crate::support::measure(&["--connection", "resumed,0rtt", "-n", "2"]);
    let [resumed, early] =
        [1, 2].map(|id| crate::support::mean(&summary["cases"][id], "total_bytes"));
    // EndOfEarlyData, and the extensions that announce it.
    assert!(
        (26.0..60.0).contains(&(early - resumed)),
        "{resumed} {early}"
    );
}

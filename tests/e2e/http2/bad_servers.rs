//! Scripted servers that stall, reset, flood or fail a call.

use std::io::{Read, Write};
use std::net::TcpStream;
use std::sync::atomic::{AtomicU32, Ordering};
use std::thread;

use serde_json::Value;

use super::frames::{self, *};
use super::{fault, once, peak_bytes};
use crate::interop::harness::assert_contains;
use crate::support::{Acceptor, Running, TIME_LIMIT, eventually, mean, tlscost, words};

const OK: (&str, &str) = (":status", "200");
const MESSAGE: &[u8] = b"\0\0\0\0\x02hi";

/// Greets with `limits`, and calls `answer` with the stream of each request that begins.
fn server(
    limits: &'static [(u16, u32)],
    answer: impl Fn(&mut TcpStream, u32) + Send + Sync + 'static,
) -> Acceptor<()> {
    Acceptor::start(move |mut peer| {
        let _ = peer.read_exact(&mut [0; PREFACE.len()]);
        let _ = peer.write_all(&[settings(limits), frame(SETTINGS, 1, 0, &[])].concat());
        while let Ok(request) = frames::read(&mut peer) {
            if request.kind == HEADERS {
                answer(&mut peer, request.stream);
            }
        }
    })
}

fn replying(reply: impl Fn(u32) -> Vec<Vec<u8>> + Send + Sync + 'static) -> Acceptor<()> {
    server(&[], move |peer, stream| {
        let _ = peer.write_all(&reply(stream).concat());
    })
}

/// Sends `start`, and then `again` without end.
fn flooding(start: Vec<u8>, again: Vec<u8>) -> Acceptor<()> {
    server(&[], move |peer, _| {
        let _ = peer.write_all(&start);
        flood(peer, &again);
    })
}

/// The only case of `run` and of `load`, each with the peak of its memory.
fn both(server: &Acceptor<()>, flags: &str) -> [(Value, u64); 2] {
    let url = format!("http://127.0.0.1:{}/a.B/C", server.port);
    ["run", "load -c 1 --window 10ms"].map(|command| {
        let line = format!("{command} {url} -n 1 --warmup 0 --json {flags}");
        let (running, mut peak) = (Running::start(tlscost().args(words(&line))), 0);
        let mut note = |bytes| peak = bytes;
        eventually(TIME_LIMIT, || {
            peak_bytes(running.id()).map(&mut note).is_none()
        });
        (running.finish().json()["cases"][0].clone(), peak)
    })
}

/// Gives the most memory that either command took.
#[track_caller]
fn assert_fails(server: &Acceptor<()>, flags: &str, [phase, cause, words]: [&str; 3]) -> u64 {
    let peaks = both(server, flags).map(|(case, peak)| {
        let found = fault(&case);
        assert_eq!(found[..2], [phase, cause], "{found:?}, not {words}");
        assert_contains(found[2], words);
        assert_eq!(case["samples"]["ok"], 0);
        assert!(case["metrics"]["requests_per_s"].is_null());
        peak
    });
    peaks[0].max(peaks[1])
}

#[test]
fn a_stream_that_stalls_or_never_ends_times_out_in_its_phase_and_in_flat_memory() {
    let begun = || head(1, 0, &[OK]);
    let shut = server(&[(INITIAL_WINDOW_SIZE, 0)], |_, _| ());
    let peers = [
        (replying(|_| vec![]), "wait", "", "timed out"),
        (replying(move |_| vec![begun()]), "receive", "", "timed out"),
        (
            shut,
            "send",
            "--direction up --size 1MB",
            "window stayed shut",
        ),
        (
            flooding(begun(), frame(DATA, 0, 1, &[0; 1000])),
            "receive",
            "",
            "timed out",
        ),
    ];
    let peaks = thread::scope(|scope| {
        let runs = peers.each_ref().map(|(peer, phase, flags, words)| {
            let flags = format!("--http2 --timeout 3s {flags}");
            scope.spawn(move || assert_fails(peer, &flags, [phase, "timeout", words]))
        });
        runs.map(|run| run.join().unwrap())
    });
    assert!(
        peaks.iter().all(|peak| *peak <= peaks[0] + 16_000_000),
        "{peaks:?}"
    );
}

#[test]
fn endless_headers_and_control_frames_fail_at_a_limit() {
    let field = block(&[("x-more", "y")]);
    let begun = frame(HEADERS, 0, 1, &block(&[OK]));
    for (start, again, phase) in [
        (begun.clone(), frame(CONTINUATION, 0, 1, &field), "receive"),
        (begun, frame(CONTINUATION, 0, 1, &[]), "receive"),
        (vec![], head(1, 0, &[(":status", "103")]), "wait"),
        (vec![], frame(PING, 0, 0, &[0; 8]), "wait"),
        (vec![], settings(&[]), "wait"),
        (vec![], frame(0xee, 0, 0, &[0; 100]), "wait"),
    ] {
        assert_fails(&flooding(start, again), "--http2", [phase, "malformed", ""]);
    }
}

#[test]
fn a_broken_reply_names_its_phase_and_cause() {
    type Reply = fn(u32) -> Vec<Vec<u8>>;
    let replies: [(Reply, _); 6] = [
        (
            |at| vec![frame(RST_STREAM, 0, at, &INTERNAL_ERROR)],
            ["wait", "closed", "reset the stream (INTERNAL_ERROR)"],
        ),
        (
            |at| vec![head(at, 0, &[OK]), frame(RST_STREAM, 0, at, &[0; 4])],
            ["receive", "closed", "reset the stream (NO_ERROR)"],
        ),
        (
            |at| vec![frame(RST_STREAM, 0, at, &REFUSED_STREAM)],
            ["wait", "closed", "refused the stream each time"],
        ),
        (
            |_| vec![frame(GOAWAY, 0, 0, &[0; 8])],
            ["wait", "closed", "refused the stream each time"],
        ),
        (
            |at| {
                vec![frame(
                    GOAWAY,
                    0,
                    0,
                    &[at.to_be_bytes(), INTERNAL_ERROR].concat(),
                )]
            },
            ["wait", "closed", "GOAWAY (INTERNAL_ERROR)"],
        ),
        (
            |at| {
                let head = head(at, 0, &[OK, ("content-length", "5")]);
                vec![head, frame(DATA, END_STREAM, at, b"four")]
            },
            ["receive", "malformed", ""],
        ),
    ];
    for (reply, expected) in replies {
        assert_fails(&replying(reply), "--http2", expected);
    }
}

#[test]
fn a_refused_stream_is_sent_again_and_counted() {
    let seen = AtomicU32::new(0);
    let peer = replying(move |at| match seen.fetch_add(1, Ordering::SeqCst) {
        2 | 4 => vec![frame(RST_STREAM, 0, at, &REFUSED_STREAM)],
        _ => vec![head(at, 0, &[OK]), frame(DATA, END_STREAM, at, b"hello")],
    });
    let flags = format!(
        "http://127.0.0.1:{} --http2 --requests-per-connection 5",
        peer.port
    );
    let case = &once("run", &flags).cases()[0];
    let figures = ["refused_streams", "response_body_bytes", "round_trips"];
    assert_eq!(figures.map(|name| mean(case, name)), [2.0, 25.0, 8.0]);
}

#[test]
fn a_call_counts_only_with_a_grpc_status_of_0_at_its_end() {
    let ending = |trailers: &'static [(&str, &str)]| {
        replying(move |at| {
            let end = match trailers {
                [] => frame(DATA, END_STREAM, at, &[]),
                _ => head(at, END_STREAM, trailers),
            };
            vec![head(at, 0, &[OK]), frame(DATA, 0, at, MESSAGE), end]
        })
    };
    for (case, _) in both(&ending(&[("grpc-status", "0")]), "--protocol grpc") {
        assert_eq!(case["samples"]["failed"], 0);
        assert_eq!(mean(&case, "response_body_bytes"), 2.0);
    }
    let in_head = replying(|at| vec![head(at, END_STREAM, &[OK, ("grpc-status", "12")])]);
    let too_soon = replying(|at| {
        let head = head(at, 0, &[OK, ("grpc-status", "0")]);
        vec![head, frame(DATA, END_STREAM, at, MESSAGE)]
    });
    for (peer, words) in [
        (
            ending(&[("grpc-status", "13")]),
            "grpc-status 13 (INTERNAL)",
        ),
        (in_head, "grpc-status 12 (UNIMPLEMENTED)"),
        (ending(&[]), "without a grpc-status"),
        (too_soon, "without a grpc-status"),
    ] {
        assert_fails(&peer, "--protocol grpc", ["receive", "status", words]);
    }
    let no_trailers = replying(|at| vec![head(at, 0, &[OK]), frame(DATA, 0, at, MESSAGE)]);
    assert_fails(
        &no_trailers,
        "--protocol grpc --timeout 2s",
        ["receive", "timeout", ""],
    );
}

#[test]
fn the_client_opens_its_windows_before_its_first_request() {
    let peer = Acceptor::start(|mut peer| {
        peer.read_exact(&mut [0; PREFACE.len()]).unwrap();
        first_windows(&mut peer)
    });
    once("run", &format!("http://127.0.0.1:{} --http2", peer.port));
    assert_eq!(peer.results()[0], [1 << 30; 2]);
}

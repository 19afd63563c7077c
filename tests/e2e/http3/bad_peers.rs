//! Peers that stall, reset, flood or vanish. Each must end in a failed sample with its phase and cause.

use std::net::{Ipv4Addr, UdpSocket};

use quinn_proto::{Connection, Dir, StreamId};
use serde_json::Value;

use super::measure;
use super::scripted::{Script, Scripted};
use crate::peers::site::{Key, Site};
use crate::support::{Serve, cases, free_port, mean, run_line, words};

/// HEADERS with the status 200, and the same with a length of 5 too.
const OK: &[u8] = &[1, 3, 0, 0, 0xd9];
const OK_5: &[u8] = &[1, 6, 0, 0, 0xd9, 0x54, 1, b'5'];
/// The start of a frame of an unknown type, and of DATA, each of which is a gigabyte long.
const UNKNOWN: &[u8] = &[0x21, 0xbf, 0xff, 0xff, 0xff];
const DATA: &[u8] = &[0, 0xbf, 0xff, 0xff, 0xff];
/// The limit where a time-out is what is tested. Other samples keep the usual one.
const SOON: &str = "--timeout 2s";

/// Writes `bytes` to each new stream, and then does `end`.
fn says(bytes: &[&[u8]], end: fn(&mut Connection, StreamId)) -> impl Script + use<> {
    let bytes = bytes.concat();
    move |quic: &mut Connection, id, is_new| {
        if is_new {
            quic.send_stream(id).write(&bytes).unwrap();
            end(quic, id);
        }
    }
}

/// Writes `start`, and then `again` for as long as the stream takes it.
fn floods(start: &[&[u8]], again: &[u8]) -> impl Script + use<> {
    let (mut unsent, again) = (start.concat(), again.repeat(4096 / again.len()));
    move |quic: &mut Connection, id, _| {
        unsent.drain(..quic.send_stream(id).write(&unsent).unwrap_or(0));
        if unsent.is_empty() {
            unsent.clone_from(&again);
        }
    }
}

fn finish(quic: &mut Connection, id: StreamId) {
    quic.send_stream(id).finish().unwrap();
}

fn stall(_: &mut Connection, _: StreamId) {}

/// The phase, the cause and the message of the one sample, which must fail.
#[track_caller]
fn fault_at(port: u16, args: &str) -> String {
    let line = format!("run --http3 -n 1 --warmup 0 --json {args} https://localhost:{port}/");
    let outcome = run_line(&line);
    assert_eq!(outcome.status, 1, "{outcome:?}");
    let error = &outcome.json()["cases"][0]["errors"][0];
    ["phase", "cause", "message"]
        .map(|key| error[key].as_str().unwrap())
        .join(" ")
}

#[track_caller]
fn assert_fault(script: impl Script, args: &str, start: &str, words: &str) {
    let server = Scripted::server(&Site::new(Key::EcdsaP256), "h3", script);
    let fault = fault_at(server.port, &format!("-k {args}"));
    assert!(fault.starts_with(start) && fault.contains(words), "{fault}");
}

#[test]
fn a_stream_that_stalls_or_never_ends_times_out_in_its_phase() {
    std::thread::scope(|scope| {
        scope.spawn(|| assert_fault(says(&[], stall), SOON, "wait timeout", ""));
        scope.spawn(|| assert_fault(says(&[OK_5], stall), SOON, "receive timeout", ""));
        scope.spawn(|| assert_fault(floods(&[UNKNOWN], &[0]), SOON, "wait timeout", ""));
        scope.spawn(|| assert_fault(floods(&[OK, DATA], &[0]), SOON, "receive timeout", ""));
    });
}

#[test]
fn a_reset_or_a_close_is_named_with_its_code() {
    let reset = |quic: &mut Connection, id| quic.send_stream(id).reset(0x102_u32.into()).unwrap();
    assert_fault(
        says(&[], reset),
        "",
        "wait closed",
        "reset the stream (H3_INTERNAL_ERROR)",
    );
    let reject = |quic: &mut Connection, id| quic.send_stream(id).reset(0x10b_u32.into()).unwrap();
    assert_fault(
        says(&[], reject),
        "",
        "wait closed",
        "refused the stream each time",
    );
    let close = |quic: &mut Connection, _| {
        quic.close(
            std::time::Instant::now(),
            0x107_u32.into(),
            "busy\x1b[2J".into(),
        );
    };
    assert_fault(
        says(&[], close),
        "",
        "wait closed",
        "(H3_EXCESSIVE_LOAD): busy",
    );
}

#[test]
fn a_reply_that_breaks_the_rules_is_no_sample() {
    let (interim, large) = ([1, 3, 0, 0, 0xd8], [1, 0x80, 0x10, 0, 0]);
    assert_fault(
        floods(&[], &interim),
        "",
        "wait malformed",
        "larger than the limit",
    );
    assert_fault(
        floods(&[&large], &[0]),
        "",
        "wait malformed",
        "larger than the limit",
    );
    let ended = |bytes: &[&[u8]]| says(bytes, finish);
    assert_fault(
        ended(&[OK_5, &[0, 1, 7]]),
        "",
        "receive malformed",
        "Content-Length says 5",
    );
    assert_fault(
        ended(&[OK, &[0, 9, 7]]),
        "",
        "receive truncated",
        "within a frame",
    );
    assert_fault(ended(&[&[0, 1, 7]]), "", "wait malformed", "out of place");
    assert_fault(
        ended(&[&[1, 3, 2, 0, 0x80]]),
        "",
        "wait malformed",
        "dynamic table",
    );
    assert_fault(ended(&[]), "", "wait malformed", "no status");
}

#[test]
fn a_request_that_meets_goaway_goes_on_a_new_connection() {
    let mut is_first = true;
    let script = move |quic: &mut Connection, id, is_new| {
        if is_new && std::mem::take(&mut is_first) {
            let control = quic.streams().open(Dir::Uni).unwrap();
            quic.send_stream(control)
                .write(&[0, 4, 0, 7, 1, 0])
                .unwrap();
        } else {
            says(&[OK], finish)(quic, id, is_new);
        }
    };
    let server = Scripted::server(&Site::new(Key::EcdsaP256), "h3", script);
    let summary = measure(&format!("-k -n 1 https://localhost:{}/", server.port));
    let counts = ["goaways", "refused_streams"].map(|name| mean(&cases(&summary)[0], name));
    assert_eq!(counts, [1.0, 1.0]);
}

#[test]
fn a_server_that_is_not_the_one_asked_for_fails_the_handshake() {
    let site = Site::new(Key::EcdsaP256);
    let other = Scripted::server(&site, "doq", says(&[], stall));
    assert!(
        fault_at(other.port, "-k").starts_with("handshake mismatch the server did not agree to h3")
    );
    let untrusted = Scripted::server(&site, "h3", says(&[OK], finish));
    let ca = Site::new(Key::EcdsaP256);
    let fault = fault_at(untrusted.port, &format!("--cacert {}", ca.path("ca.pem")));
    assert!(fault.starts_with("handshake certificate"), "{fault}");
    let fault = fault_at(untrusted.port, "-k --connection 0rtt");
    assert!(
        fault.starts_with("handshake mismatch") && fault.contains("no 0-RTT"),
        "{fault}"
    );
}

#[test]
fn a_closed_port_and_dropped_udp_are_told_apart() {
    let fault = fault_at(free_port(), "-k");
    assert!(
        fault.starts_with("handshake refused") && fault.contains("UDP"),
        "{fault}"
    );
    let silent = UdpSocket::bind((Ipv4Addr::LOCALHOST, 0)).unwrap();
    let fault = fault_at(silent.local_addr().unwrap().port(), "-k --timeout 500ms");
    assert!(
        fault.starts_with("handshake timeout") && fault.contains("drops UDP"),
        "{fault}"
    );
}

/// The lab's own account of a client that follows the script.
fn view_of(script: impl Script, args: &str) -> Value {
    let lab = Serve::start(&words(&format!("--http3-port 0 {args}")));
    let (ca, port) = (std::fs::read(&lab.ca).unwrap(), lab.http3_port.unwrap());
    let _client = Scripted::client(&ca, port, script);
    let view = lab.next_connection();
    // It still serves others.
    measure(&format!("-k -n 1 https://localhost:{port}/"));
    view
}

#[test]
fn the_lab_ends_a_client_that_floods_it_or_holds_too_much() {
    assert_eq!(
        view_of(floods(&[UNKNOWN], &[0]), SOON)["error"],
        "request: timed out"
    );
    let heads = |quic: &mut Connection, _, is_new| {
        for _ in 0..usize::from(is_new) * 20 {
            let id = quic.streams().open(Dir::Bi).unwrap();
            let unfinished = [&[1, 0x80, 0, 0xff, 0xff][..], &[0; 60_000]].concat();
            quic.send_stream(id).write(&unfinished).unwrap();
        }
    };
    let view = view_of(heads, "");
    assert!(
        view["error"].to_string().contains("larger than the limit"),
        "{view}"
    );
}

//! Scripted clients that try the lab's limits.

use std::io::Write;
use std::net::TcpStream;

use super::frames::{self, *};
use super::{once, peak_bytes};
use crate::interop::harness::{assert_contains, serve};
use crate::support::{Serve, TIME_LIMIT};

fn connect(lab: &Serve) -> TcpStream {
    let mut stream = TcpStream::connect(("127.0.0.1", lab.http_port)).unwrap();
    stream.set_read_timeout(Some(TIME_LIMIT)).unwrap();
    stream.set_write_timeout(Some(TIME_LIMIT)).unwrap();
    stream
        .write_all(&[PREFACE, &settings(&[])].concat())
        .unwrap();
    stream
}

fn request(method: &str, path: &str, content_type: &str) -> Vec<u8> {
    block(&[
        (":method", method),
        (":scheme", "http"),
        (":authority", "localhost"),
        (":path", path),
        ("content-type", content_type),
    ])
}

fn upload(stream: u32) -> Vec<u8> {
    frame(HEADERS, END_HEADERS, stream, &request("POST", "/", "a/b"))
}

fn error_of_next(lab: &Serve) -> String {
    lab.next_connection()["error"].as_str().unwrap().to_owned()
}

#[test]
fn the_lab_opens_its_windows_and_refuses_streams_past_its_limit() {
    let lab = serve("");
    assert_eq!(first_windows(&mut connect(&lab)), [1 << 30; 2]);
    let mut client = connect(&lab);
    let limit = frames::read(&mut client)
        .unwrap()
        .setting(MAX_CONCURRENT_STREAMS);
    assert_eq!(limit, Some(1000));
    let uploads = Vec::from_iter((0..1001).flat_map(|index| upload(2 * index + 1)));
    client.write_all(&uploads).unwrap();
    let reset = all(&client).find(|frame| frame.kind == RST_STREAM).unwrap();
    assert_eq!(
        (reset.stream, &reset.payload[..]),
        (2001, &REFUSED_STREAM[..])
    );
}

#[test]
fn a_stream_that_stands_still_ends_its_connection_despite_pings() {
    let lab = serve("--timeout 300ms");
    let large = request("GET", "/get_response?size=1000000", "a/b");
    // The download stops at the client's window.
    for stalled in [
        upload(1),
        frame(HEADERS, END_HEADERS | END_STREAM, 1, &large),
    ] {
        let (mut client, ping) = (connect(&lab), frame(PING, 0, 0, &[0; 8]));
        client.write_all(&[stalled, ping.clone()].concat()).unwrap();
        let started = std::time::Instant::now();
        for _ in all(&client).filter(|frame| frame.kind == PING) {
            assert!(started.elapsed() < TIME_LIMIT);
            let _ = (&client).write_all(&ping);
        }
        drop(client);
        assert_contains(&error_of_next(&lab), "timed out");
    }
}

#[test]
fn floods_end_their_connection_in_flat_memory_and_the_lab_serves_on() {
    let lab = serve("--timeout 2s");
    let url = format!(
        "http://127.0.0.1:{}/get_response?size=1 --http2",
        lab.http_port
    );
    once("run", &url).cases();
    lab.next_connection();
    let before = peak_bytes(lab.id());
    let reset = |index: u32| {
        [
            upload(2 * index + 1),
            frame(RST_STREAM, 0, 2 * index + 1, &CANCEL),
        ]
    };
    let begun = frame(HEADERS, 0, 1, &request("GET", "/", "a/b"));
    for (start, again) in [
        (begun, frame(CONTINUATION, 0, 1, &block(&[("x-more", "y")]))),
        (vec![], frame(PING, 0, 0, &[0; 8])),
        (vec![], settings(&[])),
        (upload(1), frame(DATA, 0, 1, &[])),
        (
            (0..50_000).flat_map(reset).flatten().collect(),
            frame(DATA, 0, 0, &[]),
        ),
    ] {
        let mut client = connect(&lab);
        let _ = client.write_all(&start);
        flood(&mut client, &again);
        drop(client);
        let error = error_of_next(&lab);
        assert!(
            error.contains("rules of HTTP/2") || error.contains("timed out"),
            "{error}"
        );
    }
    assert!(peak_bytes(lab.id()) <= before.map(|bytes| bytes + 16_000_000));
    once("run", &url).cases();
}

#[test]
fn a_streaming_call_to_another_method_is_refused_before_it_ends() {
    let lab = serve("");
    let mut client = connect(&lab);
    let call = request("POST", "/a.B/Stream", "application/grpc");
    let begun = [
        frame(HEADERS, END_HEADERS, 1, &call),
        frame(DATA, 0, 1, &[0; 5]),
    ];
    client.write_all(&begun.concat()).unwrap();
    let answer = all(&client).find(|frame| frame.stream == 1).unwrap();
    assert_eq!(
        (answer.kind, answer.flags),
        (HEADERS, END_HEADERS | END_STREAM)
    );
}

//! Servers that do more or less than answer, which `load` judges as `run` does.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpStream;
use std::thread::sleep;
use std::time::Duration;

use super::{REPLY, answer, finish, load, number, start};
use crate::support::{Acceptor, warning};

const FEW: &str = "-c 1 --rate 100 -n 1 --window 500ms";

/// It reads one more request than it answers, and then closes without a word.
fn closing_after(replies: u32) -> Acceptor<()> {
    Acceptor::start(move |stream| {
        let mut served = 0..replies;
        answer(stream, || served.next().map(|_| REPLY));
    })
}

#[test]
fn a_request_that_a_reused_connection_drops_is_sent_again() {
    let server = closing_after(2);
    let summary = load(&format!(
        "http://127.0.0.1:{}/ --connection kept-alive {FEW}",
        server.port
    ));
    warning(&summary, "retried_requests");
    let case = &summary["cases"][0];
    assert_eq!(case["errors"], serde_json::json!([]));
    let ok = number(case, "samples/ok");
    let retries = ((ok - 1.0) / 2.0).floor();
    assert_eq!(number(case, "counted/connections"), retries);
    assert_eq!(number(case, "counted/requests"), ok + retries);
    assert_eq!(number(case, "metrics/retried_requests/mean"), retries / ok);

    let server = closing_after(1);
    let summary = load(&format!(
        "http://127.0.0.1:{}/ --connection kept-alive {FEW}",
        server.port
    ));
    assert!(warning(&summary, "mismatched_samples").contains("cannot be kept alive"));
}

#[test]
fn bytes_past_the_end_of_a_reply_are_named() {
    let server = Acceptor::start(|stream| {
        answer(stream, || {
            Some(b"HTTP/1.1 200 OK\r\nContent-Length: 2\r\n\r\nok and more")
        })
    });
    let line = format!("load http://127.0.0.1:{}/ {FEW}", server.port);
    let summary = finish(start(&line), 0);
    assert!(warning(&summary, "excess_bytes").contains("9 B"));
    let summary = finish(start(&format!("{line} --connection kept-alive")), 1);
    assert!(warning(&summary, "mismatched_samples").contains("past the end"));
}

/// Replies to the head, and only later reads the body.
fn answer_early(mut stream: TcpStream, reply: &[u8]) {
    let mut reader = BufReader::new(stream.try_clone().unwrap());
    let _ = reader
        .by_ref()
        .lines()
        .map_while(Result::ok)
        .find(String::is_empty);
    let _ = stream.write_all(reply);
    sleep(Duration::from_millis(200));
    let _ = std::io::copy(&mut reader, &mut std::io::sink());
}

#[test]
fn an_upload_lasts_until_the_server_has_it() {
    let upload = |reply: &'static [u8]| {
        let server = Acceptor::start(move |stream| answer_early(stream, reply));
        load(&format!(
            "http://127.0.0.1:{}/ --direction up --size 1MB -c 1 -n 1 --window 100ms",
            server.port
        ))
    };
    let summary = upload(REPLY);
    warning(&summary, "early_reply");
    assert!(number(&summary, "cases/0/metrics/total_s/min") > 0.2);

    let summary = upload(b"HTTP/1.1 307 Elsewhere\r\nLocation: /a\r\nContent-Length: 0\r\n\r\n");
    let reason = &summary["cases"][0]["unavailable"]["throughput_bytes_per_s"];
    assert!(reason.as_str().unwrap().contains("redirected"));
}
